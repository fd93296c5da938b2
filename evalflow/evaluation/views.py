"""Hands out the summaries through which formulas see an evaluation's rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from evalflow.context import Context
from evalflow.data.dataset import ROW
from evalflow.data.rows import SERIES, WEIGHT
from evalflow.data.slices import Slicing
from evalflow.engine.grouping import Grouping
from evalflow.engine.reductions import Sums
from evalflow.engine.scan import Source
from evalflow.engine.store import Store
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import ConfigError
from evalflow.evaluation.subject import Subject
from evalflow.intervals.buckets import plan_buckets

MAX_SLICES_BY_CLASSES = 500_000


class Views:
    def __init__(self, subject: Subject, context: Context, progress: Callable[[float], None]) -> None:
        rows, intervals, self._roles = subject.rows, subject.spec.intervals, subject.roles
        plans = plan_buckets(rows, intervals.seed) if intervals.enabled else []
        columns = {name: values for plan in plans for name, values in plan.columns.items()}
        columns[SERIES] = subject.series.code if subject.series else pl.col(ROW) * 0
        weight = Term(WEIGHT) if WEIGHT in rows.table.schema else None
        classes = len(rows.classes) if len(rows.classes) > 2 else 1
        self._plain: dict[Slicing, Grouping] = {}
        self._resampled: dict[Slicing, list[Grouping]] = {}
        for index, slicing in enumerate(subject.slicings):
            if len(slicing.slices) * classes > MAX_SLICES_BY_CLASSES:
                raise ConfigError(
                    f"{len(slicing.slices):,} slices by {' and '.join(slicing.spec.names)} of {classes:,} classes are "
                    f"more than the {MAX_SLICES_BY_CLASSES:,} allowed. Slice more coarsely."
                )
            code = apply(np.zeros_like, Term(ROW))
            if len(slicing.slices) > 1:
                code, columns[f"slice:{index}"] = Term(f"slice:{index}"), slicing.code
            plain = self._plain[slicing] = Grouping(code, None, 1, slicing.rows, weight, copies=slicing.copies)
            self._resampled[slicing] = [
                replace(plain, bucket=bucket, buckets=count, unit=plan.unit)
                for plan in plans
                for bucket, count in [plan.of(slicing, code, classes)]
            ]
        self._share_whole(subject.slicings)
        table = rows.table.pipe(lambda part: part.with_columns(**columns))
        width = classes if any("class_scores" in roles.terms for roles in subject.roles.values()) else 1
        self.store = Store(
            Source(table.parts, rows.count * rows.copies, width, table.workers, context.scratch, progress)
        )

    def _share_whole(self, slicings: list[Slicing]) -> None:
        """Spares the whole dataset a count of its own where a slicing has the same buckets."""
        for index, whole in enumerate(self._resampled[slicings[0]]):
            for finer in (self._resampled[slicing][index] for slicing in slicings[1:]):
                if whole.unit != "time" and (finer.buckets, finer.copies) == (whole.buckets, whole.copies):
                    self._resampled[slicings[0]][index] = replace(whole, finer=finer)
                    break

    def summaries(
        self, model: str | None, slicing: Slicing, *, resampled: bool, threshold: float | None = None
    ) -> list[Summary]:
        """One for each kind of bucket; a single one without buckets if there are to be no intervals."""
        groupings = (resampled and self._resampled[slicing]) or [self._plain[slicing]]
        return [Summary(self.store, grouping, self._roles[model], threshold) for grouping in groupings]

    def count(self, slicing: Slicing, condition: Term) -> Array:
        """In each slice, the number of rows that meet the condition, whatever their weights."""
        grouping = self._plain[slicing]
        counts = self.store.reduced(Sums(grouping.code, condition, grouping.size))
        return np.zeros(grouping.size) if counts is None else counts / grouping.copies
