"""A backtest's times and cutoffs as numbers, on each of the scales that a series' steps may be even on."""

from enum import IntEnum
from typing import NamedTuple

import polars as pl

from evalflow.core.microseconds import DAY

# Dates and times are measured in microseconds.
_LONGEST_MONTH = 31  # days
MONTH = _LONGEST_MONTH * DAY
FIRST_MONDAY = 4 * DAY  # of 1970


class TimeScale(IntEnum):
    ELAPSED = 0  # time as it passes; also times that are plain numbers
    CLOCK = 1  # every day has 24 hours, even when the clocks change
    MONTHS = 2  # every month has 31 days, and its last day is the 31st


class BacktestTimes(NamedTuple):
    """Columns of one row: its time and its cutoff, as instants and on the clock."""

    time: pl.Expr
    cutoff: pl.Expr
    time_clock: pl.Expr
    cutoff_clock: pl.Expr
    is_dated: bool

    @classmethod
    def of(cls, instants: tuple[str, str], clocks: tuple[str, str], schema: pl.Schema) -> "BacktestTimes":
        """From the names of the time's and the cutoff's columns. Both hold dates, or both numbers."""
        types = [schema[name] for name in instants]
        if not types[0].is_temporal():
            common = pl.Int64 if all(each.is_integer() for each in types) else pl.Float64
            time, cutoff = (pl.col(name).cast(common) for name in instants)
            return cls(time, cutoff, time, cutoff, is_dated=False)
        if len({bool(getattr(each, "time_zone", None)) for each in types}) > 1:
            instants = clocks  # the one without a zone is read on the other's clock
        time, cutoff, time_clock, cutoff_clock = (pl.col(name).dt.epoch("us") for name in (*instants, *clocks))
        return cls(time, cutoff, time_clock, cutoff_clock, is_dated=True)

    @property
    def scales(self) -> list[TimeScale]:
        return list(TimeScale) if self.is_dated else [TimeScale.ELAPSED]

    def position(self, scale: TimeScale) -> pl.Expr:
        """Of the time."""
        return _on(scale, self.time, self.time_clock)

    def lead(self, scale: TimeScale) -> pl.Expr:
        """From the cutoff to the time."""
        return self.position(scale) - _on(scale, self.cutoff, self.cutoff_clock)

    def with_later_cutoff(self) -> "BacktestTimes":
        """A cutoff that is written in UTC beside local times would seem earlier on their clock than it is."""
        on_time_s_clock = self.cutoff + (self.time_clock - self.time)
        return self._replace(cutoff_clock=pl.max_horizontal(self.cutoff_clock, on_time_s_clock))


def _on(scale: TimeScale, instant: pl.Expr, clock: pl.Expr) -> pl.Expr:
    if scale != TimeScale.MONTHS:
        return clock if scale == TimeScale.CLOCK else instant
    date = (clock // DAY).cast(pl.Int32).cast(pl.Date)
    months = date.dt.year().cast(pl.Int64) * 12 + date.dt.month()
    day = pl.when(date.dt.day() == date.dt.days_in_month()).then(_LONGEST_MONTH).otherwise(date.dt.day())
    return months * MONTH + day.cast(pl.Int64) * DAY + clock % DAY
