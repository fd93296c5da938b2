"""Every series of every slice laid end to end in time order, so that one array operation serves them all.

A *segment* is the rows of one series within one slice. A lag never leaves its segment.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evalflow.engine.terms import Array

Shared = TypeVar("Shared")


class Pairs(NamedTuple):
    """Which rows have a row one lag earlier in their segment, and where that is."""

    exist: Array
    earlier: Array | int  # or just the lag, where no row is absent

    def lagged(self, values: Array) -> Array:
        """The earlier row's value; 0 where there is none."""
        earlier = np.roll(values, self.earlier) if isinstance(self.earlier, int) else values.take(self.earlier)
        earlier[~self.exist] = 0
        return earlier


class TimePoints(NamedTuple):
    """The rows of a segment that share a time, as in a backtest whose windows overlap."""

    segments: "Segments"  # the same segments, with a row for each time point
    starts: Array
    lengths: Array

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def mean(self, values: Array) -> Array:
        return np.asarray(self.sum(values) / self.lengths)

    def spread(self, of_points: Array) -> Array:
        return np.repeat(of_points, self.lengths)


class Segments:
    """One slicing's rows, sorted by slice, series and time. Arrays by row are in that order: see `arrange`."""

    def __init__(self, slices: Array, series: Array, times: Array, *, are_sorted: bool = False) -> None:
        """The arguments are in the dataset's order."""
        self._order = np.arange(len(times)) if are_sorted else _order_by(slices, series, times)
        self._unsorted_times = times
        self._shared: dict[Hashable, Any] = {}

        slices = self.arrange(slices)
        series = self.arrange(series)
        is_first = np.r_[True, (slices[1:] != slices[:-1]) | (series[1:] != series[:-1])]
        # By segment.
        self.starts = np.flatnonzero(is_first)
        self.lengths = np.diff(self.starts, append=len(slices))
        self.slices = slices[self.starts]
        self.series = series[self.starts]

    def once(self, key: Hashable, make: Callable[[], Shared]) -> Shared:
        """Keeps what several metrics derive from these segments."""
        if key not in self._shared:
            self._shared[key] = make()
        shared: Shared = self._shared[key]
        return shared

    def arrange(self, values: Array) -> Array:
        """From the dataset's order to that of the segments."""
        return values.take(self._order)

    def restore(self, arranged: Array) -> Array:
        """Back to the dataset's order."""
        values = np.empty_like(arranged)
        values[self._order] = arranged
        return values

    @cached_property
    def times(self) -> Array:
        return self.arrange(self._unsorted_times)

    @cached_property
    def distinct_times(self) -> tuple[Array, Array]:
        """The distinct times of all segments, and each row's place among them."""
        times = np.unique(self.times)
        return times, times.searchsorted(self.times)

    @cached_property
    def time_points(self) -> TimePoints:
        is_first = np.r_[True, self.times[1:] != self.times[:-1]]
        is_first[self.starts] = True
        starts = np.flatnonzero(is_first)
        segments = Segments(
            self.spread(self.slices)[starts], self.spread(self.series)[starts], self.times[starts], are_sorted=True
        )
        return TimePoints(segments, starts, np.diff(starts, append=len(is_first)))

    @cached_property
    def positions(self) -> Array:
        """Each row's place in its segment, from 0."""
        return np.arange(self.lengths.sum()) - self.spread(self.starts)

    def pairs(self, lag: int, step_numbers: Array | None = None) -> Pairs:
        """The rows `lag` steps apart. `step_numbers` rise within each segment; without them, each row is a step."""
        if step_numbers is None:
            return Pairs(self.positions >= lag, lag)
        # All segments are put on one rising scale, so far apart that no lag reaches from one into another.
        room = self.largest(step_numbers) + lag + 1
        on_scale = step_numbers + self.spread(np.cumsum(room) - room)
        wanted = on_scale - lag
        # The partner is mostly `lag` rows back. Only where a gap lies between must it be searched for.
        earlier = np.maximum(np.arange(len(on_scale)) - lag, 0)
        past_a_gap = np.flatnonzero(on_scale.take(earlier) != wanted)
        earlier[past_a_gap] = on_scale.searchsorted(wanted[past_a_gap])
        return Pairs(on_scale.take(earlier) == wanted, earlier)

    def lagged(self, values: Array, lag: int) -> Array:
        """The value `lag` rows earlier; 0 where the segment has no such row."""
        return self.pairs(lag).lagged(values)

    # From a value for each row to one for each segment, and back

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def largest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def span(self, values: Array) -> Array:
        """The largest value less the smallest."""
        return np.asarray(self.largest(values) - np.minimum.reduceat(values, self.starts))

    def spread(self, of_segments: Array) -> Array:
        return np.repeat(of_segments, self.lengths)


def _order_by(slices: Array, series: Array, times: Array) -> Array:
    order = np.argsort(times.view(np.int64) if times.dtype.kind == "M" else times)  # integers sort far faster
    for key in series, slices:  # each stable sort keeps the order of those before it
        if largest := key.max():
            short_key = key.astype(np.min_scalar_type(largest))  # short integers get a radix sort
            order = order.take(np.argsort(short_key.take(order), kind="stable"))
    return order
