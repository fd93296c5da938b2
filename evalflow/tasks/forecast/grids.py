"""Chooses each series' *grid*: the length of its time steps, and which times of the week are no steps at all."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from evalflow.core.microseconds import DAY, HOUR, WEEK
from evalflow.engine.terms import Array
from evalflow.errors import counted, listing
from evalflow.tasks.forecast.times import FIRST_MONDAY, MONTH, TimeScale

_ENOUGH_FOR_A_STEP = 4  # distinct times; of fewer, gaps can well leave only every second one
_ENOUGH_FOR_A_WEEK = 13  # distinct days; of so many random ones, one sample in 80 has no Saturday or Sunday
_SHORTEST_NIGHT = 4 * HOUR  # less is a gap
_FEWEST_OPEN = 4  # steps in a day, for the rest of it to be a night
_WEEKEND = 0b1100000
_CLOSED_DAYS = {  # by the set of one or two neighbouring weekdays: the first day after them, and their number
    sum(1 << (first + day) % 7 for day in range(count)): ((first + count) % 7, count)
    for first in range(7)
    for count in (1, 2)
}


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
        kinds = zip(self.scale, self.step, self.open_days, self.open_in_a_day < self.steps_in_a_day, strict=True)
        words = Counter[str]()
        for (scale, step, open_days, has_nights), count in Counter(kinds).items():
            length = _duration(scale, step) if is_dated else f"{step:g}"
            days = f" on {open_days} days of the week" if open_days < 7 else ""
            words[f"{length}{days}{' but not at night' if has_nights else ''}"] += count
        return listing((text for text, _ in words.most_common()), most=3)


def choose_grids(survey: pl.DataFrame, *, is_dated: bool) -> Grids:
    """`survey` has the rows of `survey_series` for all series."""
    found = {column.name: column.to_numpy() for column in survey}
    scale, step, is_exact = _with_borrowed_steps(*_own_steps(found, is_dated), found["times"])
    ones = np.ones(len(step), np.int64)
    if not is_dated:
        return Grids(scale, step, is_exact, 0 * ones, ones, ones, 7 * ones)

    divides_a_day = is_exact & (DAY % step == 0)
    steps_in_a_day = np.where(divides_a_day, DAY // step, 1).astype(np.int64)
    first_day, closed_days = _closed_days(found, step, steps_in_a_day) * divides_a_day
    open_in_a_day = np.where(divides_a_day & _has_nights(found, step), found["times of day"], steps_in_a_day)
    has_nights = open_in_a_day < steps_in_a_day
    is_closed = has_nights | (closed_days > 0)
    return Grids(
        scale=np.where(is_closed, TimeScale.CLOCK, scale),
        step=step,
        is_exact=is_exact,
        opens_at=FIRST_MONDAY + first_day * DAY + np.where(has_nights, found["opens"], 0),
        steps_in_a_day=np.where(is_closed, steps_in_a_day, 1),
        open_in_a_day=np.where(is_closed, open_in_a_day, 1),
        open_days=7 - closed_days,
    )


def _own_steps(found: dict[str, Array], is_dated: bool) -> tuple[Array, Array, Array]:
    """Each series' scale, the longest step that fits its times there, and whether that fits exactly."""
    scale = np.full(len(found["times"]), TimeScale.ELAPSED)
    if is_dated:
        # A lone time has only its lead to go by.
        elapsed, clock, months = (
            np.where(found["times"] > 1, found[f"step {at}"], found[f"lead {at}"]) for at in TimeScale
        )
        scale[(clock > elapsed) | (clock % DAY == 0)] = TimeScale.CLOCK
        scale[(months > 0) & (months % MONTH == 0)] = TimeScale.MONTHS
    scales = list(TimeScale) if is_dated else [TimeScale.ELAPSED]
    step, lead = (np.choose(scale, [found[f"{name} {at}"] for at in scales]) for name in ("step", "lead"))
    is_exact = np.isnan(found["usual step"]) | (scale == TimeScale.MONTHS)

    # Windows of one row show only how often the model was run, so their cutoffs count as times too. But a forecast
    # that is made during a day, or a month, does not shorten those steps.
    whole_unit = np.where(scale == TimeScale.MONTHS, MONTH, DAY) if is_dated else 1
    joins = (found["windows"] == found["rows"]) & (lead % whole_unit == 0)
    step = np.where(joins, np.gcd(step, lead.astype(np.int64)), step)
    step = np.where(is_exact, np.where(step > 0, step, lead), found["usual step"])
    return np.where(is_exact, scale, TimeScale.ELAPSED), step, is_exact


def _with_borrowed_steps(scale: Array, step: Array, is_exact: Array, times: Array) -> tuple[Array, Array, Array]:
    """A series with very few times takes the shorter step of the longest series, unless its own is a usual one."""
    longest = np.lexsort((step, -times))[0]
    is_usual = (times > 1) & ((scale == TimeScale.MONTHS) | np.isin(step, [HOUR, DAY, WEEK]))
    borrows = (times < min(_ENOUGH_FOR_A_STEP, times[longest])) & ~is_usual & (step > step[longest])
    scale, step, is_exact = (np.where(borrows, each[longest], each) for each in (scale, step, is_exact))
    return scale, step, is_exact


def _closed_days(found: dict[str, Array], step: Array, steps_in_a_day: Array) -> Array:
    """By series, as two rows: the first open weekday, and the number of closed ones.

    A weekday is closed if windows pass over it and it never has a row. With weekly cutoffs, that is also how a horizon
    looks that was left out, so only a weekend is then taken for closed.
    """
    absent = found["weekdays within windows"] & ~found["weekdays"]
    has_enough = found["times"] >= _ENOUGH_FOR_A_WEEK * np.minimum(steps_in_a_day, found["times of day"])
    has_weekend_rows = found["weekdays"] & _WEEKEND > 0
    others_have = np.isin(step, step[has_weekend_rows])
    lacks_weekend = ~has_weekend_rows & (absent & _WEEKEND > 0) & (has_enough | (absent == _WEEKEND) | ~others_have)
    closed = np.where(lacks_weekend, _WEEKEND, absent * (has_enough & (found["weekdays of cutoffs"] > 1)))
    by_set = np.array([_CLOSED_DAYS.get(days, (0, 0)) for days in range(1 << 7)])
    return np.asarray(by_set[closed].T)


def _has_nights(found: dict[str, Array], step: Array) -> Array:
    """Whether times and cutoffs keep to one unbroken part of the day, and windows pass over the rest."""
    opens = found["opens"]
    closes = found["closes"]
    is_unbroken = (found["times of day"] - 1) * step == closes - opens
    holds_cutoffs = (found["earliest cutoff of day"] >= opens) & (found["latest cutoff of day"] <= closes)
    is_night = (DAY - (closes - opens) - step >= _SHORTEST_NIGHT) & (found["times of day"] >= _FEWEST_OPEN)
    return np.asarray(is_unbroken & holds_cutoffs & is_night & (found["weekdays within windows"] > 0))


def _duration(scale: int, step: float) -> str:
    if scale == TimeScale.MONTHS:
        return counted(round(step / MONTH), "month")
    if step >= DAY:
        return f"{step / DAY:.3g} day{'s' if step > DAY else ''}"
    return str(timedelta(seconds=float(f"{step / 1e6:.6g}")))
