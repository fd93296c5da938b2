"""Hands out the summaries through which formulas see an evaluation's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from evalflow.core.columns import FOUND, FREQUENCY, SERIES, WEIGHT
from evalflow.data.slicing import Slicing
from evalflow.engine.grouping import ONE_SLICE, Grouping
from evalflow.engine.reductions import Sums
from evalflow.engine.roles import Roles
from evalflow.engine.scan import Source
from evalflow.engine.store import ReductionStore
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term
from evalflow.errors import ConfigError
from evalflow.intervals.buckets import plan_buckets
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.whole_series import in_whole_series, series_of_row

MAX_SLICES_BY_CLASSES = 500_000


@dataclass(frozen=True)
class Summariser:
    store: ReductionStore
    roles: dict[str | None, Roles]
    plain: dict[Slicing, Grouping]  # without buckets
    resampled: dict[Slicing, list[Grouping]]  # one for each kind of bucket

    def summaries(
        self, model: str | None, slicing: Slicing, *, resampled: bool, threshold: float | None = None
    ) -> list[Summary]:
        """One for each kind of bucket; a single one without buckets if there are to be no intervals."""
        groupings = (resampled and self.resampled[slicing]) or [self.plain[slicing]]
        return [Summary(self.store, grouping, self.roles[model], threshold) for grouping in groupings]

    def count(self, slicing: Slicing, condition: Term | None = None) -> Array:
        """In each slice, the number of rows that meet the condition, whatever their weights."""
        grouping = self.plain[slicing]
        amount = grouping.frequency
        if condition is not None:
            amount = condition if amount is None else condition * amount
        counts = self.store.reduced(Sums(grouping.code, amount, grouping.size))
        return np.zeros(grouping.size) if counts is None else np.round(counts / grouping.copies, 6)

    def of_some_rows(self, slicing: Slicing, keep: Term) -> "Summariser":
        """One slicing's summaries of the rows where `keep` holds. They stay in their buckets."""
        some = replace(self, store=ReductionStore(replace(self.store.source, keep=keep)))
        rows = some.store.settle({"rows": lambda: some.count(slicing)})["rows"]
        plain = replace(self.plain[slicing], rows=rows)
        resampled = [replace(each, rows=rows, finer=None) for each in self.resampled[slicing]]
        return replace(some, plain={slicing: plain}, resampled={slicing: resampled})


def open_summariser(sliced: Sliced, scratch: Path, progress: Callable[[float], None]) -> Summariser:
    rows = sliced.rows
    intervals = sliced.plan.spec.intervals
    plans = plan_buckets(rows, intervals.seed) if intervals.enabled or rows.cluster_name else []
    columns = {name: values for plan in plans for name, values in plan.columns.items()}
    columns[SERIES] = series_of_row(sliced)
    frequency = Term(FREQUENCY) if FREQUENCY in rows.table.schema else None
    weight = Term(WEIGHT) if WEIGHT in rows.table.schema else None
    if frequency is not None:
        weight = frequency if weight is None else weight * frequency
    classes = len(rows.classes) if len(rows.classes) > 2 else 1

    plain: dict[Slicing, Grouping] = {}
    resampled: dict[Slicing, list[Grouping]] = {}
    for index, slicing in enumerate(sliced.slicings):
        _refuse_huge_table(slicing, classes)
        code = ONE_SLICE
        if len(slicing.slices) > 1:
            code = Term(SERIES if slicing is sliced.series else f"slice:{index}")
            columns[code.key] = slicing.code
        plain[slicing] = Grouping(
            code, None, 1, slicing.rows, weight, frequency, copies=slicing.copies, is_found=FOUND in slicing.spec.names
        )
        resampled[slicing] = []
        has_intervals = intervals.enabled and not sliced.is_only_summed_up(slicing)
        if not (has_intervals or rows.cluster_name):
            continue
        for plan in plans:
            bucket, count, time_layout = plan.of(slicing, code, classes)
            resampled[slicing].append(
                replace(plain[slicing], bucket=bucket, buckets=count, unit=plan.unit, time_layout=time_layout)
            )
        if rows.cluster_name:  # that kind of bucket comes first
            plain[slicing] = replace(plain[slicing], by_cluster=resampled[slicing][0])
        if not has_intervals:
            resampled[slicing] = []
    _share_whole(list(resampled.values()))

    table = rows.table.pipe(lambda part: part.with_columns(**columns))
    if rows.summed_by_cluster:
        from evalflow.pipeline.cluster_totals import with_cluster_totals

        codes = [each.code.key for each in plain.values() if each.code is not ONE_SLICE]
        table = with_cluster_totals(table, rows, codes, scratch)
    width = classes if any("class_scores" in roles.terms for roles in sliced.roles.values()) else rows.width
    whole_series = cache(partial(in_whole_series, sliced, table, scratch))
    source = Source(table.parts, rows.stored, width, table.workers, scratch, progress, whole_series=whole_series)
    return Summariser(ReductionStore(source), sliced.roles, plain, resampled)


def _refuse_huge_table(slicing: Slicing, classes: int) -> None:
    if len(slicing.slices) * classes > MAX_SLICES_BY_CLASSES:
        raise ConfigError(
            f"{len(slicing.slices):,} slices by {' and '.join(slicing.spec.names)} of {classes:,} classes are "
            f"more than the {MAX_SLICES_BY_CLASSES:,} allowed. Slice more coarsely."
        )


def _share_whole(by_slicing: list[list[Grouping]]) -> None:
    """Spares the whole dataset, which comes first, a count of its own where a slicing has the same buckets."""
    of_whole, *of_others = by_slicing
    for kind, whole in enumerate(of_whole):
        for finer in (each[kind] for each in of_others if each):
            if whole.unit != "time" and (finer.buckets, finer.copies) == (whole.buckets, whole.copies):
                of_whole[kind] = replace(whole, finer=finer)
                break
