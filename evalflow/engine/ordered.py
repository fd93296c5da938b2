"""Rows in time order: every series of every slice laid end to end, so that one array operation serves them all.

A *segment* is the rows of one series within one slice. Lags never leave it.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from evalflow.core.columns import ROW, SERIES, TIME
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.engine.time_steps import Pairs, TimeSteps, pairs_of

Kept = TypeVar("Kept")

_NO_SLICING = apply(np.zeros_like, Term(ROW))


class Segments:
    """One slicing's rows, sorted by slice, series and time."""

    def __init__(self, codes: Array, series: Array, times: Array) -> None:
        order = np.argsort(times)
        for key in series, codes:  # a stable sort of short integers is a radix sort
            if largest := key.max():
                order = order.take(np.argsort(key.astype(np.min_scalar_type(largest)).take(order), kind="stable"))
        self._order, self._kept = order, dict[Hashable, Any]()
        self._times, codes, series = times, self.arrange(codes), self.arrange(series)
        self.starts = np.flatnonzero(np.r_[True, (codes[1:] != codes[:-1]) | (series[1:] != series[:-1])])
        self.lengths = np.diff(self.starts, append=len(codes))
        self.slices, self.series = codes[self.starts], series[self.starts]

    def once(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Keeps what several metrics share."""
        if key not in self._kept:
            self._kept[key] = make()
        kept: Kept = self._kept[key]
        return kept

    def arrange(self, values: Array) -> Array:
        return values.take(self._order)

    def restore(self, arranged: Array) -> Array:
        """Back to the rows' own order."""
        values = np.empty_like(arranged)
        values[self._order] = arranged
        return values

    @cached_property
    def steps(self) -> TimeSteps:
        return TimeSteps(self)

    @cached_property
    def times(self) -> Array:
        return self.arrange(self._times)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The distinct times, and each row's place among them."""
        times = np.unique(self.times)
        return times, times.searchsorted(self.times)

    @cached_property
    def positions(self) -> Array:
        """Each row's place in its segment, from 0."""
        return np.arange(self.lengths.sum()) - self.spread(self.starts)

    def lagged(self, values: Array, lag: int) -> Array:
        """The value `lag` rows earlier; 0 where the segment has no such row."""
        return pairs_of(self, None, lag).lagged(values)

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def largest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def span(self, values: Array) -> Array:
        return np.asarray(self.largest(values) - np.minimum.reduceat(values, self.starts))

    def spread(self, of_segments: Array) -> Array:
        """A value for each row, from one for each segment."""
        return np.repeat(of_segments, self.lengths)


@dataclass(frozen=True)
class Ordered:
    """A `Summary` with its rows in order."""

    data: Summary
    segments: Segments
    weights: Array | None

    def pairs(self, lag: int) -> Pairs:
        """The rows that are `lag` of their segment's steps apart."""
        return pairs_of(self.segments, self.segments.steps.by_calendar if self.data.roles.timed else None, lag)

    @property
    def whole_series(self) -> Segments:
        """The same rows, not cut into slices."""
        return _segments(self.data, _NO_SLICING)

    def by_slice(self, of_segments: Array | None = None) -> Array:
        """The sum over each slice's segments, or their number."""
        return np.bincount(self.segments.slices, of_segments, self.data.grouping.size)

    def undefined_if_any(self, of_segments: Array, reason: str) -> None:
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
            return np.array([value, value])
        units = (self.by_bucket(self.slots) > 0).sum(axis=0)
        return np.vstack([value, value, value - self.by_bucket(self.slots, influence()) * (units / (units - 1))])


def in_order(data: Summary, *needed: Term) -> Ordered:
    """The rows are sorted once for all metrics and models of a slicing. `needed` terms are read in the same pass."""
    grouping = data.grouping
    weight = [] if grouping.weight is None else [grouping.weight]
    # Whatever came a pass later would make the formula run twice.
    for code in grouping.code, _NO_SLICING:
        data.store.reduced(_Shelf(code))
    data.occupied  # noqa: B018
    *_, last = data.values(grouping.code, Term(SERIES), Term(TIME), grouping.slot, *needed, *weight)
    segments = _segments(data, grouping.code)
    return Ordered(data, segments, segments.once("weights", lambda: segments.arrange(last)) if weight else None)


def _segments(data: Summary, code: Term) -> Segments:
    shelf: list[Segments] = data.store.reduced(_Shelf(code))
    if not shelf:
        series, times = data.values(Term(SERIES), Term(TIME))
        codes = np.zeros_like(series) if code is _NO_SLICING else data.values(code)[0]
        shelf.append(Segments(codes, series, times))
    return shelf[0]


@dataclass(frozen=True, eq=False)
class _Shelf:
    """A place in the store for a slicing's segments, which lasts as long as the evaluation."""

    code: Term

    @property
    def terms(self) -> Sequence[Term | None]:
        return ()

    def reduce(self) -> list[Segments]:
        return []

    def merge(self, first: list[Segments], second: list[Segments]) -> list[Segments]:
        return first
