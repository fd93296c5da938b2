"""A summary's rows in time order, for the metrics that need lags. segments.py says how they are laid out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.core.columns import SERIES, TIME
from evalflow.engine.grouping import ONE_SLICE
from evalflow.engine.segments import Pairs, Segments
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term
from evalflow.engine.time_steps import time_steps_of


@dataclass(frozen=True)
class Ordered:
    """A `Summary` with its rows in order."""

    data: Summary
    segments: Segments
    weights: Array | None  # in the order of the segments

    def pairs(self, lag: int) -> Pairs:
        """The rows that are `lag` of their segment's steps apart."""
        step_numbers = time_steps_of(self.segments).by_calendar if self.data.roles.timed else None
        return self.segments.pairs(lag, step_numbers)

    @property
    def whole_series(self) -> Segments:
        """The same rows, not cut into slices."""
        return _segments(self.data, ONE_SLICE)

    def by_slice(self, of_segments: Array | None = None) -> Array:
        """The sum over each slice's segments, or their number."""
        return np.bincount(self.segments.slices, of_segments, self.data.grouping.size)

    def undefined_if_any(self, of_segments: Array, reason: str) -> None:
        """A slice is undefined if the condition holds for any of its segments."""
        self.data.undefined_where(self.by_slice(of_segments) > 0, reason)

    @cached_property
    def series_weights(self) -> Array:
        """In a mean over series, each counts for the mean weight of its rows."""
        lengths = self.segments.lengths
        return np.ones(len(lengths)) if self.weights is None else self.segments.sum(self.weights) / lengths

    def by_bucket(self, slots: Array, amounts: Array | None = None) -> Array:
        """Sums by bucket and slice."""
        grouping = self.data.grouping
        return np.bincount(slots, amounts, grouping.size * grouping.buckets).reshape(grouping.size, -1).T

    @property
    def slots(self) -> Array:
        """Each row's slice and bucket."""
        slot = self.data.grouping.slot
        return self.segments.once(slot.key, lambda: self.segments.arrange(self.data.values(slot)[0]))

    def replicates(self, value: Array, influence: Callable[[], Array] | None = None) -> Array:
        """A formula's result from each slice's value and, for an interval, how far each row moves that value.

        Rows cannot be left out of a series without breaking its lags, so their influence is taken away instead.
        """
        if influence is None or self.data.grouping.bucket is None:
            return np.array([value, value])  # as FULL and as SQUARED
        buckets = (self.by_bucket(self.slots) > 0).sum(axis=0)
        # Leaving out a bucket moves a mean by more than its influence, as fewer rows remain.
        moved = self.by_bucket(self.slots, influence()) * (buckets / (buckets - 1))
        return np.vstack([value, value, value - moved])


def in_order(data: Summary, *needed: Term) -> Ordered:
    """The rows are sorted once for all metrics and models of a slicing. `needed` terms are read in the same pass."""
    grouping = data.grouping
    weight = [] if grouping.weight is None else [grouping.weight]
    # All that will be read is asked for now: whatever came a pass later would make the formula run twice.
    _ = data.occupied
    values = data.values(grouping.code, Term(SERIES), Term(TIME), grouping.slot, *needed, *weight)
    segments = _segments(data, grouping.code)
    weights = segments.once("weights", lambda: segments.arrange(values[-1])) if weight else None
    return Ordered(data, segments, weights)


def _segments(data: Summary, code: Term) -> Segments:
    """`code` is each row's slice."""

    def sort() -> Segments:
        series, times = data.values(Term(SERIES), Term(TIME))
        slices = np.zeros_like(series) if code is ONE_SLICE else data.values(code)[0]  # which spares a pass
        return Segments(slices, series, times)

    return data.once(("segments", code.key), sort)
