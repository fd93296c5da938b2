"""Cuts the reference into periods that are as long as today's rows last.

A period is a run of *steps*: days, hours, or the values of a numeric `time`. A longer stretch of time strays less from
the whole than a shorter one, so periods that are too short only make the test cautious. They are never too long.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from evalflow.core import microseconds
from evalflow.data.design import refuse_dates_beside_numbers
from evalflow.data.inputs import Input
from evalflow.data.rows import Rows
from evalflow.errors import DataError, counted
from evalflow.tasks.comparing import BothDatasets
from evalflow.tasks.drift.keys import DriftSpec

FEWEST_PERIODS = 10  # fewer do not show how much periods differ, whatever a gate's bound
_ENOUGH_PERIODS = 40  # steps are joined only while so many are left: with fewer, one odd period hides all drift at 5%
_MOST_PERIODS = 1_000  # the latest; they allow a p-value of 0.001
_MOST_STEPS = 5_000  # a numeric `time` with more values is a clock, such as seconds, and not a count of days
_SLACK = 0.1  # of a step: a day's rows that run a little past midnight are still one day
_MICROSECONDS = {"day": microseconds.DAY, "hour": microseconds.HOUR}


@dataclass(frozen=True)
class ReferencePeriods:
    number: pl.Expr  # of each reference row's period; `count` if it lies in none
    count: int
    description: str  # `60 days`, `40 periods of 3 days`


class _Steps(NamedTuple):
    step: pl.Expr  # what the rows of one step have in common
    noun: str
    in_today: int  # how many of them today's rows last


def cut_into_periods(both: BothDatasets[DriftSpec], subject: pl.Expr) -> ReferencePeriods:
    """`subject` numbers today's slices of time, of which the shortest decides."""
    steps = _choose_steps(both, subject)
    (found,) = both.reference.rows.table.ask(lambda part: part.select(step=steps.step).unique())
    starts = found["step"].unique().sort()
    length = max(min(steps.in_today, len(starts) // _ENOUGH_PERIODS), 1)
    count = min(len(starts) // length, _MOST_PERIODS)
    description = counted(count, steps.noun) if length == 1 else f"{count:,} periods of {length:,} {steps.noun}s"
    if count < FEWEST_PERIODS:
        raise DataError(
            f"The reference has too few periods to show how much they differ: {description} in {both.spec.time!r}. "
            f"drift_p needs {FEWEST_PERIODS}, and a gate at 0.05 needs 20. Use a longer reference, set a shorter "
            "`period`, or remove `time` to take the rows as independent."
        )
    numbers = pl.int_range(count * length, eager=True) // length
    number = steps.step.replace_strict(starts.tail(count * length), numbers, default=count, return_dtype=pl.Int64)
    return ReferencePeriods(number, count, description)


def _choose_steps(both: BothDatasets[DriftSpec], subject: pl.Expr) -> _Steps:
    spec = both.spec
    clock = Input(spec.time or "", "clock")
    today = both.own.rows
    reference = both.reference.rows
    types = [rows.table.schema[clock.name] for rows in (today, reference)]
    refuse_dates_beside_numbers(clock, *types)
    if not types[0].is_temporal():
        if spec.period:
            raise DataError(f"{clock.subject} holds numbers, not dates, so `period` cannot cut it. Remove `period`.")
        return _numeric_steps(clock, today, reference, subject)
    time = clock.values.cast(pl.Datetime("us"))
    if spec.period:
        return _Steps(time.dt.truncate(spec.period), "period", 1)
    moment = time.to_physical()
    span = _spans(today, subject, moment).min()
    usual_day = _spans(reference, time.dt.date(), moment).median()
    # Rows from 9 to 5 are a whole day's, if the reference's days are no longer.
    is_whole_day = pl.Date in types or span >= usual_day / 2  # type: ignore[operator]
    noun = "day" if is_whole_day else "hour"
    step = time.dt.truncate(f"1{noun[0]}")
    touched = _fewest_steps(today, subject, step)
    if types[0] == pl.Date:
        return _Steps(step, noun, touched)
    lasted = math.ceil(span / _MICROSECONDS[noun] - _SLACK)  # type: ignore[operator]
    return _Steps(step, noun, min(touched, lasted))


def _numeric_steps(clock: Input, today: Rows, reference: Rows, subject: pl.Expr) -> _Steps:
    time = clock.values
    (found,) = reference.table.ask(lambda part: part.select(values=time.approx_n_unique(), last=time.max()))
    span = _spans(today, subject, time).min()
    if not span or found["values"].max() <= _MOST_STEPS:  # type: ignore[operator]
        return _Steps(time, "value", _fewest_steps(today, subject, time))
    spans_ago = (found["last"].max() - time.cast(pl.Float64)) // span
    return _Steps(-spans_ago, "period", 1)


def _spans(rows: Rows, group: pl.Expr, moment: pl.Expr) -> pl.Series:
    """From the first to the last moment of each group."""
    ends = [pl.col("first").min(), pl.col("last").max()]
    (found,) = rows.table.ask(
        lambda part: part.select(group=group, first=moment, last=moment).group_by("group").agg(ends)
    )
    return found.group_by("group").agg(ends).select(pl.col("last") - pl.col("first")).to_series().cast(pl.Float64)


def _fewest_steps(rows: Rows, group: pl.Expr, step: pl.Expr) -> int:
    (found,) = rows.table.ask(lambda part: part.select(group=group, step=step).unique())
    return min(found.unique().group_by("group").len()["len"].to_list())  # type: ignore[no-any-return]
