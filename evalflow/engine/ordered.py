"""A summary's rows in time order, for the metrics that need lags. They come a batch of whole series at a time.

The terms made here stand for a whole batch, and not for a value in each row. Like any terms, equal ones are computed
once, so all metrics and models share one sort. A function of such terms reduces the batch to a state of
series_states.py, and the formula goes on from the merged states.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from evalflow.core.columns import SERIES, TIME
from evalflow.engine.grouping import ONE_SLICE
from evalflow.engine.segments import LaggedProducts, Pairs, Segments
from evalflow.engine.series_states import OverSeries, SliceSums, State, TimeSums
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.engine.time_steps import TimeSteps

Merged = TypeVar("Merged", bound=State)
Faults = Iterable[tuple[Array, str]]  # the segments that leave their slice undefined, and why


class Ordered:
    """A batch's segments, with their weights and their steps of time."""

    def __init__(self, segments: Segments, weights: Array | None, *, timed: bool) -> None:
        """`weights` are in the order of the segments."""
        self.segments = segments
        self.weights = weights
        self.timed = timed

    def cut(self, slices: Array) -> "Ordered":
        return self._with(self.segments.cut(slices))

    def among(self, are_chosen: Array) -> "Ordered":
        return self if are_chosen.all() else self._with(self.segments.among(are_chosen))

    def _with(self, segments: Segments) -> "Ordered":
        if segments is self.segments:
            return self
        weights = None if self.weights is None else segments.arrange(self.segments.restore(self.weights))
        return Ordered(segments, weights, timed=self.timed)

    @cached_property
    def time_steps(self) -> TimeSteps:
        return TimeSteps(self.segments)

    @property
    def step_numbers(self) -> Array | None:
        """None where each row is a step."""
        return self.time_steps.by_calendar if self.timed else None

    def pairs(self, lag: int) -> Pairs:
        """The rows that are `lag` of their segment's steps apart."""
        return self.segments.pairs(lag, self.step_numbers)

    def pair_count(self, lag: int) -> Array:
        """By segment."""
        if self.step_numbers is None:
            return np.asarray(np.maximum(self.segments.lengths - lag, 0))
        return self._presence.at(lag)

    @cached_property
    def _presence(self) -> LaggedProducts:
        return LaggedProducts(self.segments, np.ones(len(self.segments.times)), self.step_numbers)

    @cached_property
    def series_weights(self) -> Array:
        """In a mean over series, each counts for the mean weight of its rows."""
        lengths = self.segments.lengths
        return np.ones(len(lengths)) if self.weights is None else self.segments.sum(self.weights) / lengths


class Tally:
    """Adds up a batch's segments by slice, and its rows by bucket or time. It knows only the slices in the batch."""

    def __init__(self, rows: Ordered, slices: Array | None, size: int, buckets: Array | None, count: int) -> None:
        """Each row's slice, of `size`, and its bucket, of `count`, in the batch's order."""
        self.rows = rows
        self._size = size
        self._buckets = buckets
        self._bucket_count = count
        segments = rows.segments
        # By segment: its slice among all of them, and among those of the batch.
        self.slices = np.zeros(len(segments.starts), np.intp) if slices is None else segments.first(slices)
        self._present, self._places = np.unique(self.slices, return_inverse=True)

    @property
    def has_buckets(self) -> bool:
        return self._buckets is not None

    @property
    def first_buckets(self) -> Array:
        """That of each segment's first row."""
        return np.zeros_like(self.slices) if self._buckets is None else self.rows.segments.first(self._buckets)

    def by_slice(self, of_segments: Array | None = None) -> Array:
        """The sum over each slice's segments, or their number."""
        return np.bincount(self._places, of_segments)

    def for_segments(self, of_slices: Array) -> Array:
        return of_slices.take(self._places)

    def by_bucket(self, of_rows: Array) -> Array:
        """Sums by bucket and slice."""
        shape = len(self._present), self._bucket_count
        return np.bincount(self._slots, of_rows, shape[0] * shape[1]).reshape(shape).T

    @cached_property
    def series_weights_by_bucket(self) -> Array:
        """Each series' weight is made up of its rows'."""
        shares = self.rows.segments.spread(1 / self.rows.segments.lengths)
        return self.by_bucket(shares if self.rows.weights is None else shares * self.rows.weights)

    def sums(self, faults: Faults = (), **of_slices: Array) -> SliceSums:
        """The batch's state, from results of `by_slice` and `by_bucket`."""
        return SliceSums(self._size, self._present, of_slices, {why: self.by_slice(where) for where, why in faults})

    def by_time(self, amounts: Iterable[Array | None]) -> TimeSums:
        """None counts the rows."""
        slices, times, cell_of_row = self._cells
        counts = np.bincount(cell_of_row)
        sums = (counts if each is None else np.bincount(cell_of_row, each) for each in amounts)
        return TimeSums.of(slices, times, sums, halvings=np.zeros(self._size, np.int8))

    @cached_property
    def _slots(self) -> Array:
        assert self._buckets is not None
        segments = self.rows.segments
        buckets = segments.arrange(self._buckets)
        return buckets if len(self._present) == 1 else buckets + segments.spread(self._places * self._bucket_count)

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array]:
        """Numbers the distinct times of each slice: each number's slice and time, and each row's number."""
        segments = self.rows.segments
        times, time_of_row = segments.distinct_times
        if len(self._present) == 1:
            return np.repeat(self._present, len(times)), times, time_of_row
        cells, cell_of_row = np.unique(segments.spread(self._places * len(times)) + time_of_row, return_inverse=True)
        return self._present[cells // len(times)], times[cells % len(times)], cell_of_row


# Terms for a batch


def whole_series(data: Summary) -> Term:
    """An `Ordered` that is not cut into slices."""
    return apply(_of_series, Term(SERIES), Term(TIME), data.grouping.weight, data.roles.timed)


def in_order(data: Summary) -> Term:
    """An `Ordered` of the summary's slicing."""
    is_uncut = data.grouping.code is ONE_SLICE or is_by_series(data)
    return whole_series(data) if is_uncut else apply(Ordered.cut, whole_series(data), data.grouping.code)


def tally_of(data: Summary) -> Term:
    """A `Tally` of the summary's slices and buckets."""
    grouping = data.grouping
    code = None if grouping.code is ONE_SLICE else grouping.code
    return apply(Tally, in_order(data), code, grouping.size, grouping.bucket, grouping.buckets)


def is_by_series(data: Summary) -> bool:
    """Whether each slice is known to be one whole series."""
    return data.grouping.code.key == SERIES


def _of_series(series: Array, times: Array, weights: Array | None, timed: bool) -> Ordered:
    segments = Segments.of_series(series, times)
    return Ordered(segments, None if weights is None else segments.arrange(weights), timed=timed)


# Reductions


def over_series(data: Summary, reduce: Callable[..., Merged], *arguments: Any) -> Merged | None:
    """The merged states that `reduce` gives for batches of whole series; None until the next pass."""
    state: Merged | None = data.replicates.reduced(OverSeries(apply(reduce, *arguments)))
    return state


def sums_by_slice(data: Summary, reduce: Callable[..., SliceSums], *arguments: Any) -> SliceSums | None:
    """`reduce` is given a `Tally` first. Its faults leave their slices undefined."""
    if (state := over_series(data, reduce, tally_of(data), *arguments)) is None:
        return None
    sums = state.of_all_slices()
    for reason, segments in sums.faults.items():
        data.undefined_where(segments > 0, reason)
    return sums


def replicates_of(data: Summary, value: Array, influence: Array | None = None) -> Value:
    """A formula's result from each slice's value and, for an interval, how far each bucket's rows move that value.

    Rows cannot be left out of a series without breaking its lags, so their influence is taken away instead.
    """
    if influence is None or data.grouping.bucket is None:
        return np.array([value, value])  # as FULL and as SQUARED
    buckets = data.occupied.sum(axis=0)
    # Leaving out a bucket moves a mean by more than its influence, as fewer rows remain.
    moved = np.broadcast_to(influence, data.occupied.shape) * (buckets / (buckets - 1))
    return np.vstack([value, value, value - moved])
