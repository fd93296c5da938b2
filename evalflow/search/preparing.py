"""Sets the search up: shares the error rate among the signals, and keeps the rows as bins for its several passes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evalflow.core.columns import FREQUENCY, ROW, WEIGHT
from evalflow.data.rows import Rows
from evalflow.data.slicing import Slicing
from evalflow.engine.grouping import ONE_SLICE
from evalflow.engine.scan import Source
from evalflow.engine.terms import Term
from evalflow.intervals.buckets import BucketPlan, plan_buckets
from evalflow.search.conditions import BinnedColumn
from evalflow.search.finder import Buckets, Finder
from evalflow.search.row_sample import RowSample
from evalflow.search.signals import Signal
from evalflow.search.totals import Weighting
from evalflow.sources.staging import keep
from evalflow.spec.sections import IntervalSpec

# The shares of the error rate, by the kind of slice.
# Bias is seldom the only sign of a bad slice, and the baseline is not the model that would ship.
_OF_KINDS = {"regressed": 0.35, "biased": 0.15, "weak": 0.5}
_OF_BASELINE = 0.15  # beside 1 for each candidate
# A few years are no sample of years, but the very ones that are asked about. Their rows then count as independent.
_FEWEST_TIME_POINTS = 20


def with_shares(signals: Sequence[Signal], baseline: str | None) -> list[Signal]:
    """They add up to 1."""
    alike = Counter((each.model, each.kind) for each in signals)
    weights = [
        _OF_KINDS[each.kind] / alike[each.model, each.kind] * (_OF_BASELINE if each.model == baseline else 1)
        for each in signals
    ]
    return [replace(each, share=weight / sum(weights)) for each, weight in zip(signals, weights, strict=True)]


def open_finder(
    sample: RowSample,
    columns: list[BinnedColumn],
    signals: Sequence[Signal],
    whole: Slicing,
    intervals: IntervalSpec,
    source: Source,
) -> Finder:
    """`source` is that of the metrics."""
    rows = sample.rows
    plans = _bucket_plans(rows, whole, intervals.seed)
    buckets = [Buckets(plan.unit, *plan.of(whole, ONE_SLICE, 1)[:2]) for plan in plans]
    weighting = _weighting(rows, depends_on_target=sample.weights_depend_on_target)

    terms = [*(each.bucket for each in buckets), *(term for each in signals for term in each.terms), *weighting[:2]]
    names = {ROW, *(name for term in terms if isinstance(term, Term) for name in term.columns)}
    kept = {name: pl.col(name) for name in sorted(names)}
    kept |= {name: values for plan in plans for name, values in plan.columns.items()}
    kept |= {column.key: column.bin for column in columns}
    binned = rows.table.pipe(lambda part: part.select(**kept))
    binned = binned.in_memory() if binned.workers.remote else binned.pipe(keep, rows.stored, source.scratch)
    return Finder(replace(source, parts=binned.parts), columns, weighting, buckets, 1 - intervals.confidence)


def _bucket_plans(rows: Rows, whole: Slicing, seed: int) -> list[BucketPlan]:
    def is_long_enough(plan: BucketPlan) -> bool:
        if plan.timeline is None:
            return True
        return bool(plan.timeline.time_points_between(*whole.times[plan.timeline.column].T) >= _FEWEST_TIME_POINTS)

    plans = plan_buckets(rows, seed)
    return list(filter(is_long_enough, plans)) or [replace(plans[0], unit="row", timeline=None, columns={})]


def _weighting(rows: Rows, *, depends_on_target: bool) -> Weighting:
    weight, frequency = (Term(name) if name in rows.table.schema else None for name in (WEIGHT, FREQUENCY))
    if rows.copies > 1:  # fitted models have no pieces, so there is no frequency
        frequency = Term(ROW) * 0 + 1 / rows.copies
    return Weighting(weight, frequency, depends_on_target)
