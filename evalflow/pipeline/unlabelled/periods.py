"""Cuts the reference into periods as long as the rows that are estimated, since days differ more than months do.

They are lengths of the calendar, and a few suffice for a variance. Those of tasks/drift/periods.py must give a rank, so
they are many, and count only the days that have rows.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from evalflow.core import microseconds
from evalflow.core.wording import number
from evalflow.data.rows import Rows
from evalflow.data.slicing import Slicing
from evalflow.engine.terms import Array
from evalflow.errors import counted

# Fewer would say little of how periods differ. To get so many they are shortened, which errs on the safe side.
_ENOUGH_PERIODS = 8
_TIMES_SAMPLED = 8192  # enough to find the ends of each of a few hundred slices
_STRAYS = 0.05  # the share of rows at each end that do not count in a span, so that a few old rows do not stretch it
_HOUR = 1 / 24  # times are counted in days here
_PART_OF_A_DAY = 0.25  # rows that span more are a day's, as of office hours
_ROUNDING = 1e-6  # of a unit


@dataclass(frozen=True)
class Periods:
    of_row: Array  # from 0, in the order of time
    starts: list[str] | list[float]  # empty where the rows are dealt out at random
    length: str  # in words

    @property
    def count(self) -> int:
        return int(self.of_row.max()) + 1


def as_number(column: str, dtype: pl.DataType) -> pl.Expr:
    """Dates and times are counted in days."""
    if not dtype.is_temporal():
        return pl.col(column).cast(pl.Float64)
    return microseconds.since_1970(pl.col(column)) / microseconds.DAY


def spans(rows: Rows, column: str, slicings: list[Slicing]) -> dict[Slicing, float]:
    """The time that a slice typically covers. The whole dataset comes first, and only `every` cuts its time."""
    cut_in_time = [slicings[0], *(each for each in slicings if each.spec != each.spec.without_periods)]
    codes = {f"code {index}": each.code for index, each in enumerate(cut_in_time)}
    time = as_number(column, rows.table.schema[column])
    is_sampled = rows.in_sample_of(_TIMES_SAMPLED)
    (sample,) = rows.table.ask(lambda part: part.filter(is_sampled).select(time=time, **codes))
    span = pl.col("time").quantile(1 - _STRAYS) - pl.col("time").quantile(_STRAYS)
    typical = [sample.group_by(code).agg(span).select(pl.median("time").fill_null(0)).item() for code in codes]
    return dict.fromkeys(slicings, typical[0]) | dict(zip(cut_in_time, typical, strict=True))


def in_time(times: Array, span: float, *, are_dates: bool) -> Periods:
    """Rows without a time join the first period."""
    times = np.where(np.isnan(times), np.nanmin(times), times)
    distinct = np.unique(times)
    unit = _unit(distinct, span, are_dates=are_dates)
    first = np.floor(distinct[0] / unit + _ROUNDING)

    def period_of(moments: Array, length: int) -> Array:
        return np.asarray((np.floor(moments / unit + _ROUNDING) - first) // length)

    covered = int(period_of(distinct[-1], 1)) + 1
    length = max(min(int(span / unit + _ROUNDING) + 1, covered // _ENOUGH_PERIODS), 1)
    while length > 1 and len(np.unique(period_of(distinct, length))) < _ENOUGH_PERIODS:  # the reference has gaps
        length //= 2
    occurring, of_row = np.unique(period_of(times, length), return_inverse=True)
    starts = (first + occurring * length) * unit
    if not are_dates:
        return Periods(of_row, starts.tolist(), number(length * unit))
    moments = [datetime(1970, 1, 1) + timedelta(hours=round(24 * start)) for start in starts]
    if unit == _HOUR:
        return Periods(of_row, [each.isoformat() for each in moments], counted(length, "hour"))
    return Periods(of_row, [each.date().isoformat() for each in moments], counted(length, "day"))


def _unit(distinct: Array, span: float, *, are_dates: bool) -> float:
    """A period is a whole number of these."""
    if not are_dates:
        return float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1.0
    has_times_of_day = bool((distinct % 1).any())
    return _HOUR if has_times_of_day and span < _PART_OF_A_DAY else 1.0


def at_random(bits: Array, count: int) -> Periods:
    """Rows with equal `bits` stay together."""
    _, rank = np.unique(bits, return_inverse=True)
    return Periods(rank % count, [], "")
