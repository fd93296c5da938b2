"""Without `cutoff`: which rows a seasonal naive forecast pairs, and when a season cannot be told from the rows."""

from datetime import timedelta

import numpy as np
import polars as pl

from evalflow.engine.ordered import Ordered
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.segments import Pairs, Segments
from evalflow.engine.terms import Array
from evalflow.engine.time_steps import DAY_SECONDS, SAME_STEP, WEEK_SECONDS, as_numbers, time_steps_of
from evalflow.errors import ConfigError

_HOUR_SECONDS = DAY_SECONDS / 24
# With these steps, these seasons are slips for a single step: nothing repeats every 7 weeks, or every 24 days.
_SEASONS_OF_ONE_STEP = {(WEEK_SECONDS, 7), (WEEK_SECONDS, 168), (DAY_SECONDS, 24)}
_MOST_HORIZONS = 1000  # series whose times differ by less than this part of their step are merely out of phase
_STEP_TOLERANCE = 0.1  # of a step, which allows for the lengths of months
_SHARED_STEP = 0.2  # of the distances; series that are stamped a few random seconds apart have fewer of any one length


def season_pairs(rows: Ordered, season: int) -> Pairs:
    """Steps are those of the whole series: in a slice of Mondays, 7 days earlier is still the Monday before."""
    segments = rows.segments
    if not rows.data.roles.timed:
        return segments.pairs(season)
    whole = rows.whole_series
    _refuse_backtest(whole, season)
    steps = time_steps_of(whole)

    def pair() -> Pairs:
        numbers = steps.for_season(season)
        if segments is whole or (numbers is None and len(segments.starts) == len(whole.starts)):
            return segments.pairs(season, numbers)
        in_whole_series = whole.positions if numbers is None else numbers
        return segments.pairs(season, segments.arrange(whole.restore(in_whole_series)))

    return segments.once(("season", season), pair)


def has_no_season(rows: Ordered, season: int) -> Array:
    """By segment: whether its series' times lie on no grid."""
    whole = rows.whole_series
    if season == 1 or not rows.data.roles.timed or not (steps := time_steps_of(whole)).is_irregular.any():
        return np.zeros(len(rows.segments.starts), dtype=bool)
    return np.isin(rows.segments.series, whole.series[steps.is_irregular & ~steps.keeps_season_in_rows(season)])


def _refuse_backtest(whole: Segments, season: int) -> None:
    """With weekly cutoffs, each horizon is a series of weeks. A season in its steps would be 7 times too long."""
    time_steps = time_steps_of(whole)
    steps = time_steps.step[whole.lengths > 1]
    if not len(steps):
        return
    step = float(np.median(steps))
    finest = whole.once("finest step", lambda: _step_across_series(whole))
    if time_steps.is_dated and (round(step / _HOUR_SECONDS) * _HOUR_SECONDS, season) in _SEASONS_OF_ONE_STEP:
        finest = step / season
    if not SAME_STEP * finest < step <= _MOST_HORIZONS * finest:
        return
    spell = _duration if time_steps.is_dated else "{:g}".format
    raise NotApplicableError(
        f"the rows of a series are {spell(step)} apart, as in a backtest with cutoffs, so `season` would look back "
        f"{spell(season * step)} and not {spell(season * finest)}; name the column of cutoffs as `cutoff`, and take "
        "the horizon out of `series`; or put each series' naive error in a column and write mase(scale=column)",
        refuse_as=ConfigError,
    )


def _step_across_series(whole: Segments) -> float:
    """The usual short distance between the times of all series together; infinite if there is none."""
    if len(whole.starts) == 1:
        return np.inf
    times: Array = pl.Series(as_numbers(whole.times)).unique().sort().to_numpy()
    distances = np.diff(times)
    step = float(np.quantile(distances, 0.25, method="lower"))
    is_that_step = np.isclose(distances, step, rtol=_STEP_TOLERANCE, atol=0)
    return step if is_that_step.mean() > _SHARED_STEP else np.inf


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removesuffix(", 0:00:00")
