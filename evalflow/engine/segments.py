"""Some whole series laid end to end in time order, so that one array operation serves them all.

A *segment* is the rows of one series within one slice. A lag never leaves its segment.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evalflow.engine.sorting import are_distinct, sort_by_key, starts_of_groups, to_keys, to_scores
from evalflow.engine.terms import Array

_MOST_CELLS_FOR_A_ROW = 4  # of a table of segments by steps; an emptier one would waste too much memory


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
    of_row: Array  # each row's time point

    def sum(self, values: Array) -> Array:
        return np.bincount(self.of_row, values)  # on such short runs, far quicker than reduceat

    def mean(self, values: Array) -> Array:
        return np.asarray(self.sum(values) / self.lengths)

    def spread(self, of_points: Array) -> Array:
        return of_points.take(self.of_row)


class Segments:
    """Arrays by row are in the order of the segments, and of time within each: see `arrange`."""

    def __init__(self, starts: Array, series: Array, times: Array, order: Array | None = None) -> None:
        """`order` is each row's place in the batch, unless the rows came in this order."""
        self._order = order
        self.times = times
        # By segment.
        self.starts = starts
        self.lengths = np.diff(starts, append=len(times))
        self.series = series  # its position among the batch's series

    @classmethod
    def of_series(cls, series: Array, times: Array) -> "Segments":
        """A segment for each series. The arguments are in the batch's order."""
        starts = starts_of_groups(series)
        order = None
        if not _are_in_order(series, times, starts):
            _, order = sort_by_key([as_integers(times), np.arange(len(times))])
            series, order = sort_by_key([series.take(order), order])  # which keeps the order of the times
            starts = starts_of_groups(series)
            times = times.take(order)
        return cls(starts, np.arange(len(starts)), times, order)

    def cut(self, slices: Array) -> "Segments":
        """These whole series, parted by each row's slice. `slices` is in the batch's order."""
        slices = self.arrange(slices).astype(np.int64, copy=False)
        if not self.span(slices).any():
            return self
        slices, order = sort_by_key([slices, np.arange(len(slices))])
        series = self.spread(self.series).take(order)
        starts = starts_of_groups(slices, series)
        in_batch = order if self._order is None else self._order.take(order)
        return Segments(starts, series[starts], self.times.take(order), in_batch)

    def among(self, are_chosen: Array) -> "Segments":
        """Only some of them, and at least one."""
        rows = np.flatnonzero(self.spread(are_chosen))
        lengths = self.lengths[are_chosen]
        in_batch = rows if self._order is None else self._order.take(rows)
        return Segments(np.cumsum(lengths) - lengths, self.series[are_chosen], self.times.take(rows), in_batch)

    def arrange(self, values: Array) -> Array:
        """From the batch's order to that of the segments."""
        return values if self._order is None else values.take(self._order)

    def restore(self, arranged: Array) -> Array:
        """Back to the batch's order."""
        if self._order is None:
            return arranged
        values = np.empty_like(arranged)
        values[self._order] = arranged
        return values

    def first(self, values: Array) -> Array:
        """Each segment's first value, from values in the batch's order."""
        return values.take(self.starts if self._order is None else self._order.take(self.starts))

    @cached_property
    def distinct_times(self) -> tuple[Array, Array]:
        """The distinct times of all segments, and each row's place among them."""
        keys = as_integers(self.times)
        # Most series have only times that the longest has, and all of those from their first on.
        longest = self.lengths.argmax()
        distinct = keys[self.starts[longest] :][: self.lengths[longest]]
        distinct = distinct[starts_of_groups(distinct)]
        places = self.positions + self.spread(distinct.searchsorted(keys[self.starts]))
        np.minimum(places, len(distinct) - 1, out=places)
        astray = np.flatnonzero(distinct.take(places) != keys)
        if len(astray):
            of_all = np.sort(np.concatenate([distinct, keys[astray]]))
            of_all = of_all[starts_of_groups(of_all)]
            places = of_all.searchsorted(distinct).take(places)
            places[astray] = of_all.searchsorted(keys[astray])
            distinct = of_all
        return _as_times(distinct, self.times.dtype), places

    @cached_property
    def time_points(self) -> TimePoints:
        is_first = np.r_[True, self.times[1:] != self.times[:-1]]
        is_first[self.starts] = True
        starts = np.flatnonzero(is_first)
        segments = Segments(starts.searchsorted(self.starts), self.series, self.times[starts])
        return TimePoints(segments, starts, np.diff(starts, append=len(is_first)), np.cumsum(is_first) - 1)

    @cached_property
    def positions(self) -> Array:
        """Each row's place in its segment, from 0."""
        return np.arange(len(self.times)) - self.spread(self.starts)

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

    # From a value for each row to one for each segment, and back

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def largest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def span(self, values: Array) -> Array:
        """The largest value less the smallest."""
        return np.asarray(self.largest(values) - np.minimum.reduceat(values, self.starts))

    def median(self, values: Array) -> Array:
        """Segments of one length are sorted together, as the rows of a table."""
        medians = np.empty(len(self.starts))
        lengths, by_length = sort_by_key([self.lengths, np.arange(len(self.starts))])
        for alike in np.split(by_length, starts_of_groups(lengths)[1:]):
            length = self.lengths[alike[0]]
            table = sliding_window_view(values, length)[self.starts[alike]]
            table.sort()
            medians[alike] = (table[:, (length - 1) // 2] + table[:, length // 2]) / 2
        return medians

    def spread(self, of_segments: Array) -> Array:
        return np.repeat(of_segments, self.lengths)


class LaggedProducts:
    """Sums each value times the one a lag earlier, by segment, and for many lags.

    In a table of segments by steps, with 0 where no row is, a lag is a mere shift. That is ten times as fast as pairs.
    """

    def __init__(self, segments: Segments, values: Array, step_numbers: Array | None = None) -> None:
        self._segments = segments
        self._values = values
        self._step_numbers = step_numbers
        self._table = self._as_table()
        self._sums: dict[int, Array] = {}

    def at(self, lag: int) -> Array:
        if lag not in self._sums:
            self._sums[lag] = self._sum(lag)
        return self._sums[lag]

    def _sum(self, lag: int) -> Array:
        if self._table is None:
            return self._segments.sum(self._values * self._segments.pairs(lag, self._step_numbers).lagged(self._values))
        overlap = max(self._table.shape[1] - lag, 0)
        return np.asarray(np.einsum("ij,ij->i", self._table[:, lag:], self._table[:, :overlap]))

    def _as_table(self) -> Array | None:
        segments = self._segments
        count = len(segments.starts)
        width = int(segments.lengths.max() if self._step_numbers is None else self._step_numbers.max() + 1)
        if count * width == len(self._values):
            return self._values.reshape(count, width)
        if count * width > _MOST_CELLS_FOR_A_ROW * len(self._values):
            return None
        steps = segments.positions if self._step_numbers is None else self._step_numbers
        table = np.zeros(count * width)
        table[segments.spread(np.arange(count) * width) + steps] = self._values
        return table.reshape(count, width)


def as_integers(times: Array) -> Array:
    """In the order of the times, and equal only where those are."""
    if times.dtype.kind in "Mm":  # NumPy's dates and durations
        return times.view(np.int64)
    return to_keys(-times) if times.dtype.kind == "f" else times.astype(np.int64, copy=False)


def _as_times(integers: Array, dtype: np.dtype[Any]) -> Array:
    """The reverse of `as_integers`."""
    return (0 - to_scores(integers) if dtype.kind == "f" else integers).astype(dtype)


def _are_in_order(series: Array, times: Array, starts: Array) -> bool:
    """Whether each series is one run of rows, in which time never goes back."""
    keys = as_integers(times)
    goes_back = keys[1:] < keys[:-1]
    goes_back[starts[1:] - 1] = False
    return not goes_back.any() and are_distinct(series[starts])
