"""Numbers each row by its step in time, so that a lag of 7 means 7 days even where some days have no row.

There are three numberings. For daily rows that never fall on a weekend, and lack one Tuesday:

                            Thu  Fri  Mon  Wed
    `Segments.positions`      0    1    2    3    each row is a step
    `by_clock`                0    1    4    6    each day is a step
    `by_calendar`             0    1    2    4    each weekday is a step

Where no segment has a gap the three agree, and the last two are None.
"""

from functools import cached_property

import numpy as np
import polars as pl

from evalflow.engine.segments import Segments, as_integers
from evalflow.engine.terms import Array

DAY_SECONDS = 86_400.0  # dates and times are measured in seconds
WEEK_SECONDS = 7 * DAY_SECONDS

# Distances within this ratio are the same step. Months differ by 3 days in 31, and a day by an hour when the clocks
# change, while a gap is at least twice the step.
SAME_STEP = 1.5
_OFF_STEP = 0.2  # of a step: a distance this near a whole number of steps is that number
_LONG_GAP = 5  # steps; a longer gap need not be a whole number of them, as the unequal lengths of months add up
_ON_GRID_SHARE = 0.9  # of the distances, for a segment to be regular; random times have well under half on any grid
# A time that is absent in each of three weeks, or days, is taken for closed. The last of them may end early, as with a
# Friday.
_FEWEST_CYCLES = 2.5


def distances_between(times: Array) -> Array:
    """From each time to the one before; NaN for the first. Whole numbers are subtracted before they are rounded."""
    distances = np.full(len(times), np.nan)
    ticks = _as_ticks(times)
    np.subtract(ticks[1:], ticks[:-1], out=distances[1:])
    if times.dtype.kind not in "Mm":
        return distances
    tick = np.array(1, f"timedelta64[{np.datetime_data(times.dtype)[0]}]")
    second = np.timedelta64(1, "s")
    return np.asarray(distances * (tick / second) if tick > second else distances / (second / tick))


def _as_ticks(times: Array) -> Array:
    return times.astype(np.float64, copy=False) if times.dtype.kind == "f" else as_integers(times)


def is_day_or_weeks(seconds: Array) -> Array:
    """A season of such a length is meant by the clock, even where some times are closed."""
    nearest_weeks = np.fmax(np.round(seconds / WEEK_SECONDS), 1) * WEEK_SECONDS
    return np.asarray(np.isclose(seconds, DAY_SECONDS) | np.isclose(seconds, nearest_weeks))


class TimeSteps:
    """The steps of each segment. One whose times lie on no grid, such as events, is counted in rows."""

    def __init__(self, segments: Segments) -> None:
        self._segments = segments
        self.is_dated = segments.times.dtype.kind == "M"
        self._distances = distances_between(segments.times)
        self._distances[segments.starts] = np.nan
        self._distances[self._distances == 0] = np.nan  # a backtest's windows may share a time
        self._shortest = np.fmin.reduceat(self._distances, segments.starts)
        longest = np.fmax.reduceat(self._distances, segments.starts)
        self._is_uneven = longest > SAME_STEP * self._shortest  # it has gaps, or no grid at all

    @cached_property
    def step(self) -> Array:
        """Each segment's usual distance between rows with no gap between them; NaN for a single row."""
        segments = self._segments
        step = self._shortest.copy()
        if self._is_uneven.any():
            rows = pl.DataFrame({"segment": segments.spread(np.arange(len(step))), "distance": self._distances})
            distance = pl.col("distance").drop_nans()
            # The lower quartile is one step even if most rows are absent; the shortest may be a stray.
            is_one_step = distance <= SAME_STEP * distance.quantile(0.25, "lower")
            uneven = rows.filter(segments.spread(self._is_uneven))
            usual = uneven.group_by("segment").agg(distance.filter(is_one_step).median())
            step[usual["segment"].to_numpy()] = usual["distance"].to_numpy()
        return step

    @cached_property
    def is_irregular(self) -> Array:
        """Whether the segment's times lie on no grid."""
        if not self._is_uneven.any():
            return self._is_uneven
        segments = self._segments
        in_steps = self._distances / segments.spread(self.step)
        nearest_whole = np.maximum(np.round(in_steps), 1)
        is_on_grid = (abs(in_steps - nearest_whole) <= _OFF_STEP) | (in_steps > _LONG_GAP)
        on_grid = segments.sum(is_on_grid.astype(np.intp))
        return np.asarray(self._is_uneven & (on_grid < _ON_GRID_SHARE * (segments.lengths - 1)))

    @cached_property
    def by_clock(self) -> Array | None:
        """Each row's steps since its segment began; None if no segment has a gap."""
        segments = self._segments
        has_gaps = self._is_uneven & ~self.is_irregular
        if not has_gaps.any():
            return None
        in_steps = np.fmax(np.round(self._distances / segments.spread(self.step)), 1)
        cumulative = np.cumsum(np.where(segments.spread(has_gaps), in_steps, 1).astype(np.int64))
        return np.asarray(cumulative - segments.spread(cumulative[segments.starts]))

    @cached_property
    def by_calendar(self) -> Array | None:
        """As `by_clock`, but times that never have a row, such as weekends or nights, are no steps."""
        clock = self.by_clock
        if clock is None or not self.is_dated:
            return clock
        segments = self._segments
        cycle = self._cycle(clock)
        # A phase is a place in the cycle, such as Monday. It is open if the segment ever has a row there.
        whole_cycles, phase = np.divmod(clock, segments.spread(cycle))
        # The segments' phases are numbered on from one another, so that one search finds the open phases of all.
        first_phase = np.cumsum(cycle) - cycle
        open_phases, rank = np.unique(segments.spread(first_phase) + phase, return_inverse=True)
        first_rank = open_phases.searchsorted(first_phase)
        open_per_cycle = np.diff(first_rank, append=len(open_phases))
        return np.asarray(whole_cycles * segments.spread(open_per_cycle) + rank - segments.spread(first_rank))

    def _cycle(self, clock: Array) -> Array:
        """The steps in a week, if the segment spans enough weeks; or else in a day, likewise; or else 1."""
        spanned = self._segments.largest(clock) + 1
        cycle = np.ones(len(self.step), dtype=np.int64)
        for length in DAY_SECONDS, WEEK_SECONDS:
            steps = np.round(length / self.step)
            repeats = (steps > 1) & (spanned >= _FEWEST_CYCLES * steps)
            cycle = np.where(repeats & ~self.is_irregular, steps, cycle).astype(np.int64)
        return cycle

    def for_season(self, season: int) -> Array | None:
        """The numbering in which `season` steps are one season: on weekdays alone, both 5 and 7 are a week."""
        clock = self.by_clock
        if clock is None or season == 1:
            return self.by_calendar
        segments = self._segments
        if not self.is_dated:
            return np.where(segments.spread(self.keeps_season_in_rows(season)), segments.positions, clock)
        return np.where(segments.spread(is_day_or_weeks(season * self.step)), clock, np.asarray(self.by_calendar))

    def keeps_season_in_rows(self, season: int) -> Array:
        """Whether rows `season` apart are always equally far apart, as months numbered 202411, 202412, 202501 are."""
        segments = self._segments
        pairs = segments.pairs(season)
        ticks = _as_ticks(segments.times)
        apart = np.where(pairs.exist, ticks - pairs.lagged(ticks), np.nan)
        is_constant = np.fmin.reduceat(apart, segments.starts) == np.fmax.reduceat(apart, segments.starts)
        return np.asarray(is_constant & (segments.lengths > 2 * season))  # or every pair might span one gap

    @property
    def gaps(self) -> int:
        """How often a row follows absent ones."""
        numbers = self.by_calendar
        if numbers is None:
            return 0
        follows_in_segment = self._segments.positions[1:] > 0
        return int((np.diff(numbers)[follows_in_segment] > 1).sum())
