"""Numbers each row by its step in time, so that a lag of 7 means 7 days even where some days have no row."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from evalflow.engine.terms import Array

if TYPE_CHECKING:
    from evalflow.engine.ordered import Segments

DAY = 86_400.0  # dates and times are measured in seconds
WEEK = 7 * DAY

# Months differ by 3 days in 31, and a day by an hour when the clocks change. A gap is at least twice the step.
SAME_STEP = 1.5
_OFF_STEP = 0.2  # of a step: a distance this near a whole number of steps is that number
_LONG_GAP = 5  # steps; over more, the unequal lengths of months add up
_MOSTLY = 0.9  # of the distances; events at random times have well under half on any grid
_FEWEST_CYCLES = 3  # weeks or days in which a time must always be absent, to be taken for closed


class Pairs(NamedTuple):
    """Which rows have a row one lag earlier in their segment, and where that is."""

    exist: Array
    earlier: Array | int  # or just the lag, where no row is absent

    def lagged(self, values: Array) -> Array:
        """The earlier row's value; 0 where there is none."""
        earlier = np.roll(values, self.earlier) if isinstance(self.earlier, int) else values.take(self.earlier)
        earlier[~self.exist] = 0
        return earlier


def pairs_of(segments: "Segments", numbers: Array | None, lag: int) -> Pairs:
    """`numbers` rise within each segment. Without them, each row is one step after the last."""
    if numbers is None:
        return Pairs(segments.positions >= lag, lag)
    room = segments.largest(numbers) + lag + 1  # between segments, so that no lag reaches into another
    keys = numbers + segments.spread(np.cumsum(room) - room)
    wanted = keys - lag
    earlier = np.maximum(np.arange(len(keys)) - lag, 0)
    past_a_gap = np.flatnonzero(keys.take(earlier) != wanted)
    earlier[past_a_gap] = keys.searchsorted(wanted[past_a_gap])
    return Pairs(keys.take(earlier) == wanted, earlier)


def as_numbers(times: Array) -> Array:
    """From the first of them, which keeps the digits of large ones."""
    elapsed = times - times.min()
    return np.asarray(elapsed / np.timedelta64(1, "s") if times.dtype.kind in "Mm" else elapsed.astype(np.float64))


class TimeSteps:
    """The steps of each segment. One whose times lie on no grid, such as events, is counted in rows."""

    def __init__(self, segments: "Segments") -> None:
        self._segments = segments
        self.is_dated = segments.times.dtype.kind == "M"
        self._times = as_numbers(segments.times)
        self._distances = np.diff(self._times, prepend=np.nan)  # from the row before
        self._distances[segments.starts] = np.nan
        self._shortest = np.fmin.reduceat(self._distances, segments.starts)
        self._is_uneven = np.fmax.reduceat(self._distances, segments.starts) > SAME_STEP * self._shortest

    @cached_property
    def step(self) -> Array:
        """The usual distance between neighbours that no gap parts; NaN for a single row."""
        step = self._shortest.copy()
        if self._is_uneven.any():
            rows = pl.DataFrame({"segment": self._segments.spread(np.arange(len(step))), "distance": self._distances})
            distance = pl.col("distance").drop_nans()
            # The lower quartile is one step even if most rows are absent; the shortest may be a stray.
            usual = distance.filter(distance <= SAME_STEP * distance.quantile(0.25, "lower")).median()
            uneven = rows.filter(self._segments.spread(self._is_uneven))
            found = uneven.group_by("segment").agg(usual)
            step[found["segment"].to_numpy()] = found["distance"].to_numpy()
        return step

    @cached_property
    def is_irregular(self) -> Array:
        """Whether the segment's times lie on no grid."""
        if not self._is_uneven.any():
            return self._is_uneven
        steps = self._distances / self._segments.spread(self.step)
        is_whole = (abs(steps - np.maximum(np.round(steps), 1)) <= _OFF_STEP) | (steps > _LONG_GAP)
        return np.asarray(self._is_uneven & (self._segments.sum(is_whole * 1) < _MOSTLY * (self._segments.lengths - 1)))

    @cached_property
    def by_clock(self) -> Array | None:
        """Each row's steps since its segment began; None if no segment has a gap."""
        segments, has_gaps = self._segments, self._is_uneven & ~self.is_irregular
        if not has_gaps.any():
            return None
        steps = np.fmax(np.round(self._distances / segments.spread(self.step)), 1)
        running = np.cumsum(np.where(segments.spread(has_gaps), steps, 1).astype(np.int64))
        return np.asarray(running - segments.spread(running[segments.starts]))

    @cached_property
    def by_calendar(self) -> Array | None:
        """As `by_clock`, but times that never have a row, such as weekends or nights, are no steps."""
        if (clock := self.by_clock) is None or not self.is_dated:
            return clock
        segments = self._segments
        cycle = np.ones(len(self.step), dtype=np.int64)  # in steps
        for length in DAY, WEEK:
            steps = np.round(length / self.step)
            repeats = (steps > 1) & (segments.largest(clock) + 1 >= (_FEWEST_CYCLES - 0.5) * steps)
            cycle = np.where(repeats & ~self.is_irregular, steps, cycle).astype(np.int64)
        cycles, phases = np.divmod(clock, segments.spread(cycle))
        firsts = np.cumsum(cycle) - cycle
        open_phases, ranks = np.unique(segments.spread(firsts) + phases, return_inverse=True)
        first_ranks = open_phases.searchsorted(firsts)
        open_per_cycle = np.diff(first_ranks, append=len(open_phases))
        return np.asarray(cycles * segments.spread(open_per_cycle) + ranks - segments.spread(first_ranks))

    def for_season(self, season: int) -> Array | None:
        """The numbering in which `season` steps are one season: on weekdays alone, both 5 and 7 are a week."""
        if (clock := self.by_clock) is None or season == 1:
            return self.by_calendar
        segments = self._segments
        if self.is_dated:
            length = season * self.step
            is_day_or_weeks = np.isclose(length, DAY) | np.isclose(length, np.fmax(np.round(length / WEEK), 1) * WEEK)
            return np.where(segments.spread(is_day_or_weeks), clock, np.asarray(self.by_calendar))
        return np.where(segments.spread(self.keeps_season_in_rows(season)), segments.positions, clock)

    def keeps_season_in_rows(self, season: int) -> Array:
        """Whether rows `season` apart are always equally far apart, as months numbered 202411, 202412, 202501 are."""
        segments = self._segments
        pairs = pairs_of(segments, None, season)
        apart = np.where(pairs.exist, self._times - pairs.lagged(self._times), np.nan)
        is_constant = np.fmin.reduceat(apart, segments.starts) == np.fmax.reduceat(apart, segments.starts)
        return np.asarray(is_constant & (segments.lengths > 2 * season))  # or every pair might span one gap

    @property
    def gaps(self) -> int:
        """How often a row follows absent ones."""
        numbers = self.by_calendar
        return 0 if numbers is None else int((np.diff(numbers)[self._segments.positions[1:] > 0] > 1).sum())
