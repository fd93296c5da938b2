"""Finds the days of the week and the hours of the night on which a series of a backtest is closed."""

from typing import NamedTuple

import numpy as np

from evalflow.core.microseconds import DAY, HOUR
from evalflow.engine.terms import Array
from evalflow.tasks.forecast.survey import Week

_ENOUGH_FOR_A_WEEK = 13  # distinct days; of so many random ones, one sample in 80 has no Saturday or Sunday
_SHORTEST_NIGHT = 4 * HOUR  # less is a gap
_FEWEST_OPEN = 4  # steps in a day, for the rest of it to be a night
_WEEKEND = 0b1100000  # a set of weekdays has a bit for each, from Monday up


class OpenDays(NamedTuple):
    """A run of weekdays, for each series."""

    first: Array  # Monday is 0
    number: Array


def open_days(week: Week, step: Array, steps_in_a_day: Array) -> OpenDays:
    """Only one weekday, or two neighbouring ones, can be closed. Any other absent days are gaps."""
    closed = _closed_weekdays(week, step, steps_in_a_day)
    first = np.zeros(len(step), np.int64)
    number = np.full(len(step), 7)
    for day in range(7):
        next_day = (day + 1) % 7
        for days in [day], [day, next_day]:
            is_closed_then = closed == sum(1 << each for each in days)
            first[is_closed_then] = (days[-1] + 1) % 7
            number[is_closed_then] = 7 - len(days)
    return OpenDays(first, number)


def _closed_weekdays(week: Week, step: Array, steps_in_a_day: Array) -> Array:
    """The set of weekdays that windows pass over, and that never have a row."""
    passed_over = week.weekdays_within_windows & ~week.weekdays
    rows_in_a_day = np.minimum(steps_in_a_day, week.times_of_day)
    has_enough_days = week.times >= _ENOUGH_FOR_A_WEEK * rows_in_a_day

    # A short series may lack a weekend by chance. So it must pass over just that, or have no peer with weekend rows.
    has_weekend_rows = (week.weekdays & _WEEKEND) > 0
    peers_have_weekend_rows = np.isin(step, step[has_weekend_rows])
    is_no_chance = has_enough_days | (passed_over == _WEEKEND) | ~peers_have_weekend_rows
    closes_at_weekends = ~has_weekend_rows & ((passed_over & _WEEKEND) > 0) & is_no_chance

    # With weekly cutoffs, a horizon that was left out also looks like a closed weekday.
    can_tell_other_days = has_enough_days & (week.cutoff_weekdays > 1)
    return np.select([closes_at_weekends, can_tell_other_days], [_WEEKEND, passed_over], default=0)


def closes_at_night(week: Week, step: Array) -> Array:
    """Whether times and cutoffs keep to one unbroken part of the day, and windows pass over the rest."""
    open_for = week.closes - week.opens
    is_unbroken = (week.times_of_day - 1) * step == open_for
    holds_cutoffs = (week.earliest_cutoff_of_day >= week.opens) & (week.latest_cutoff_of_day <= week.closes)
    leaves_a_night = (DAY - open_for - step >= _SHORTEST_NIGHT) & (week.times_of_day >= _FEWEST_OPEN)
    windows_pass_midnight = week.weekdays_within_windows > 0
    return np.asarray(is_unbroken & holds_cutoffs & leaves_a_night & windows_pass_midnight)
