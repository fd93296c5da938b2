"""Chooses each series' *grid*: the length of its time steps, and which times of the week are no steps at all.

docs/forecasts.md lists the rules under Horizons.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.microseconds import DAY, HOUR, WEEK
from evalflow.engine.terms import Array
from evalflow.errors import counted, listing
from evalflow.tasks.forecast.closed_times import closes_at_night, open_days
from evalflow.tasks.forecast.survey import Spacing, Week
from evalflow.tasks.forecast.times import FIRST_MONDAY, MONTH, BacktestTimes, TimeScale

_ENOUGH_FOR_A_STEP = 4  # distinct times; of fewer, gaps can well leave only every second one


class _Steps(NamedTuple):
    """The first fields of `Grids`."""

    scale: Array
    length: Array
    is_exact: Array


@dataclass(frozen=True)
class Grids:
    """Arrays have a value for each series."""

    scale: Array
    step: Array  # on that scale
    is_exact: Array  # if not, times are near their steps, and distances are rounded
    opens_at: Array  # on the clock: the start of the first open step of some week
    steps_in_a_day: Array  # 1 where nothing is closed
    open_in_a_day: Array
    open_days: Array

    @property
    def has_closed_times(self) -> Array:
        return np.asarray((self.open_days < 7) | (self.open_in_a_day < self.steps_in_a_day))

    def describe(self, *, is_dated: bool) -> str:
        """The steps in words, the most common first."""
        has_nights = self.open_in_a_day < self.steps_in_a_day
        kinds = pl.DataFrame({"scale": self.scale, "step": self.step, "days": self.open_days, "nights": has_nights})
        words = Counter[str]()
        for scale, step, days, nights, count in kinds.group_by(pl.all(), maintain_order=True).len().rows():
            text = _duration(scale, step) if is_dated else f"{step:g}"
            if days < 7:
                text += f" on {days} days of the week"
            if nights:
                text += " but not at night"
            words[text] += count
        return listing((text for text, _ in words.most_common()), most=3)


def choose_grids(survey: pl.DataFrame, times: BacktestTimes) -> Grids:
    """`survey` has the rows of `survey_series` for all series."""
    spacing = Spacing.of(survey, times.scales)
    steps = _own_steps(spacing, is_dated=times.is_dated)
    steps = _with_borrowed_steps(steps, spacing.times)
    return _with_closed_times(steps, Week.of(survey)) if times.is_dated else _always_open(steps)


def _own_steps(spacing: Spacing, *, is_dated: bool) -> _Steps:
    """The longest step that fits a series' times; or its usual one, where they are a little off."""
    scale = _scale_of_dates(spacing) if is_dated else np.full(len(spacing.times), TimeScale.ELAPSED)
    step = np.choose(scale, spacing.step)
    lead = np.choose(scale, spacing.lead)

    # Windows of one row show only how often the model was run, so their cutoffs count as times too. But a forecast
    # that is made during a day, or a month, does not shorten those steps.
    whole_unit = np.where(scale == TimeScale.MONTHS, MONTH, DAY) if is_dated else 1
    cutoffs_count = (spacing.windows == spacing.rows) & (lead % whole_unit == 0)
    step = np.where(cutoffs_count, np.gcd(step, lead.astype(np.int64)), step)
    step = np.where(step > 0, step, lead)  # a lone time has only its lead to go by

    is_exact = np.isnan(spacing.usual_step) | (scale == TimeScale.MONTHS)
    return _Steps(
        scale=np.where(is_exact, scale, TimeScale.ELAPSED),
        length=np.where(is_exact, step, spacing.usual_step),
        is_exact=is_exact,
    )


def _scale_of_dates(spacing: Spacing) -> Array:
    """Whole months if they fit; or else the clock, if it gives whole days or a longer step than elapsed time does."""

    def step_on(scale: TimeScale) -> Array:
        return np.where(spacing.times > 1, spacing.step[scale], spacing.lead[scale])

    in_months = step_on(TimeScale.MONTHS)
    on_clock = step_on(TimeScale.CLOCK)
    fits_months = (in_months > 0) & (in_months % MONTH == 0)
    fits_clock = (on_clock % DAY == 0) | (on_clock > step_on(TimeScale.ELAPSED))
    return np.select([fits_months, fits_clock], [TimeScale.MONTHS, TimeScale.CLOCK], default=TimeScale.ELAPSED)


def _with_borrowed_steps(steps: _Steps, times: Array) -> _Steps:
    """A series with very few times takes the shorter step of the longest series, unless its own is a usual one."""
    longest = np.lexsort((steps.length, -times))[0]  # of equally long ones, that with the shortest step
    has_few_times = times < min(_ENOUGH_FOR_A_STEP, times[longest])
    is_usual = (times > 1) & ((steps.scale == TimeScale.MONTHS) | np.isin(steps.length, [HOUR, DAY, WEEK]))
    borrows = has_few_times & ~is_usual & (steps.length > steps.length[longest])
    return _Steps(*(np.where(borrows, field[longest], field) for field in steps))


def _always_open(steps: _Steps) -> Grids:
    ones = np.ones(len(steps.length), np.int64)
    return Grids(*steps, opens_at=0 * ones, steps_in_a_day=ones, open_in_a_day=ones, open_days=7 * ones)


def _with_closed_times(steps: _Steps, week: Week) -> Grids:
    """Only a series whose steps divide a day can be closed, and its steps then follow the clock."""
    divides_a_day = steps.is_exact & (DAY % steps.length == 0)
    steps_in_a_day = np.where(divides_a_day, DAY // steps.length, 1).astype(np.int64)

    days = open_days(week, steps.length, steps_in_a_day)
    has_closed_days = divides_a_day & (days.number < 7)
    has_nights = divides_a_day & closes_at_night(week, steps.length)
    is_closed = has_closed_days | has_nights
    steps_in_a_day = np.where(is_closed, steps_in_a_day, 1)
    return Grids(
        scale=np.where(is_closed, TimeScale.CLOCK, steps.scale),
        step=steps.length,
        is_exact=steps.is_exact,
        opens_at=FIRST_MONDAY + np.where(has_closed_days, days.first * DAY, 0) + np.where(has_nights, week.opens, 0),
        steps_in_a_day=steps_in_a_day,
        open_in_a_day=np.where(has_nights, week.times_of_day, steps_in_a_day),
        open_days=np.where(has_closed_days, days.number, 7),
    )


def _duration(scale: int, step: float) -> str:
    if scale == TimeScale.MONTHS:
        return counted(round(step / MONTH), "month")
    if step >= DAY:
        return f"{step / DAY:.3g} day{'s' if step > DAY else ''}"
    return str(timedelta(seconds=float(f"{step / 1e6:.6g}")))
