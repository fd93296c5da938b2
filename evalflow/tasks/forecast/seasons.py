"""Without `cutoff`: which rows a seasonal naive forecast pairs, and when a season cannot be told from the rows."""

from datetime import timedelta

import numpy as np

from evalflow.core.columns import SERIES
from evalflow.engine.ordered import Ordered, over_series, whole_series
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.segments import Pairs
from evalflow.engine.series_states import Records
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term
from evalflow.engine.time_steps import DAY_SECONDS, SAME_STEP, WEEK_SECONDS, distances_between
from evalflow.errors import ConfigError

_HOUR_SECONDS = DAY_SECONDS / 24
# With these steps, these seasons are slips for a single step: nothing repeats every 7 weeks, or every 24 days.
_SEASONS_OF_ONE_STEP = {(WEEK_SECONDS, 7), (WEEK_SECONDS, 168), (DAY_SECONDS, 24)}
_MOST_HORIZONS = 1000  # series whose times differ by less than this part of their step are merely out of phase
_STEP_TOLERANCE = 0.1  # of a step, which allows for the lengths of months
_SHARED_STEP = 0.2  # of the distances; series that are stamped a few random seconds apart have fewer of any one length
_MOST_TIMES = 100_000  # the earliest so many show how far apart the times of all series are


def season_pairs(rows: Ordered, whole: Ordered, season: int) -> Pairs:
    """Steps are those of the whole series: in a slice of Mondays, 7 days earlier is still the Monday before."""
    segments = rows.segments
    if not rows.timed:
        return segments.pairs(season)
    numbers = whole.time_steps.for_season(season)
    if rows is whole:
        return segments.pairs(season, numbers)
    in_whole_series = whole.segments.positions if numbers is None else numbers
    return segments.pairs(season, segments.arrange(whole.segments.restore(in_whole_series)))


def has_no_season(whole: Ordered, season: int) -> Array:
    """By series: whether its times lie on no grid."""
    if season == 1 or not whole.timed or not whole.time_steps.is_irregular.any():
        return np.zeros(len(whole.segments.starts), dtype=bool)
    return np.asarray(whole.time_steps.is_irregular & ~whole.time_steps.keeps_season_in_rows(season))


def refuse_hidden_backtest(data: Summary, season: int) -> None:
    """With weekly cutoffs, each horizon is a series of weeks. A season in its steps would be 7 times too long."""
    of_series = over_series(data, _steps, whole_series(data), Term(SERIES))
    of_times = over_series(data, _earliest_times, whole_series(data))
    if of_series is None or of_times is None:
        return
    steps = data.once("steps of series", lambda: of_series.columns()["step"])
    times = data.once("earliest times", lambda: of_times.columns()["time"])
    if np.isnan(steps).all():  # every series is a single row
        return
    step = float(np.nanmedian(steps))
    finest = _step_across_series(times) if len(steps) > 1 else np.inf
    is_dated = times.dtype.kind == "M"
    if is_dated and (round(step / _HOUR_SECONDS) * _HOUR_SECONDS, season) in _SEASONS_OF_ONE_STEP:
        finest = step / season
    if not SAME_STEP * finest < step <= _MOST_HORIZONS * finest:
        return
    spell = _duration if is_dated else "{:g}".format
    raise NotApplicableError(
        f"the rows of a series are {spell(step)} apart, as in a backtest with cutoffs, so `season` would look back "
        f"{spell(season * step)} and not {spell(season * finest)}; name the column of cutoffs as `cutoff`, and take "
        "the horizon out of `series`; or put each series' naive error in a column and write mase(scale=column)",
        refuse_as=ConfigError,
    )


def _steps(whole: Ordered, series: Array) -> Records:
    return Records([{"series": whole.segments.first(series), "step": whole.time_steps.step}])


def _earliest_times(whole: Ordered) -> Records:
    times, _ = whole.segments.distinct_times
    return Records([{"time": times[:_MOST_TIMES].copy()}], _MOST_TIMES)


def _step_across_series(times: Array) -> float:
    """The usual short distance between the times of all series together; infinite if there is none."""
    distances = distances_between(times)[1:]
    step = float(np.quantile(distances, 0.25, method="lower"))
    is_that_step = np.isclose(distances, step, rtol=_STEP_TOLERANCE, atol=0)
    return step if is_that_step.mean() > _SHARED_STEP else np.inf


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removesuffix(", 0:00:00")
