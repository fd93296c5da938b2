"""The error of repeating the target of one season earlier, by which mase and rmsse are scaled."""

from typing import NamedTuple

import numpy as np

from evalflow.engine.ordered import Ordered
from evalflow.engine.roles import Roles
from evalflow.engine.segments import Pairs, Segments
from evalflow.engine.terms import Array, Term
from evalflow.engine.time_steps import is_day_or_weeks
from evalflow.errors import counted
from evalflow.tasks.forecast.seasons import has_no_season, season_pairs

# The roles of a backtest that place a row on its series' grid. It has the last two only where some times are closed.
BY_CLOCK = "step by clock"
BY_CALENDAR = "step by calendar"
STEP_SECONDS = "step in seconds"
STEP_ROLES = BY_CLOCK, BY_CALENDAR, STEP_SECONDS


class NaiveError(NamedTuple):
    """By segment, but for `relative_move`."""

    value: Array  # the mean size of the naive errors, to the power
    relative_move: Array  # each row's influence, as a share of the value
    is_paired: Array
    lengths: Array
    has_no_season: Array

    def faults(self, season: int) -> list[tuple[Array, str]]:
        remedy = "so it has no scale; filter it out, or give `scale`"
        return [
            (self.has_no_season, "a series' times are uneven, so it has no season; give `scale`"),
            (~self.is_paired & (self.lengths <= season), f"a series has fewer than {season + 1:,} rows, {remedy}"),
            (~self.is_paired, f"a series has no two rows {counted(season, 'step')} apart, {remedy}"),
            (self.value == 0, f"a series' naive forecast is never wrong, {remedy}"),
        ]


def is_backtest(roles: Roles) -> bool:
    return BY_CLOCK in roles.terms


def step_terms(roles: Roles) -> list[Term]:
    return [roles[role] for role in STEP_ROLES if role in roles.terms]


def size_of(errors: Array, power: int) -> Array:
    return np.asarray(abs(errors) if power == 1 else np.square(errors))


def mean_with_influence(segments: Segments, values: Array, weights: Array) -> tuple[Array, Array]:
    """Each segment's mean, and how far each row moves it."""
    total = segments.sum(weights)
    mean = segments.sum(weights * values) / total
    rest = segments.spread(total) - weights
    return mean, np.where(rest > 0, weights * (values - segments.spread(mean)) / rest, 0)


def error_of_segments(rows: Ordered, targets: Array, weights: Array, season: int, power: int) -> NaiveError:
    """`targets` are in the dataset's order. The result is the same for every model."""

    def make() -> NaiveError:
        if is_backtest(rows.data.roles):
            return _of_whole_series(rows, season, power)
        found = _naive_error(rows.segments, season_pairs(rows, season), rows.segments.arrange(targets), weights, power)
        return found._replace(has_no_season=has_no_season(rows, season))

    return rows.segments.once(("naive", season, power), make)


def _naive_error(segments: Segments, pairs: Pairs, targets: Array, weights: Array, power: int) -> NaiveError:
    value, moved = mean_with_influence(segments, size_of(targets - pairs.lagged(targets), power), weights * pairs.exist)
    is_paired = segments.largest(pairs.exist)
    return NaiveError(value, moved / segments.spread(value), is_paired, segments.lengths, np.zeros_like(is_paired))


def _of_whole_series(rows: Ordered, season: int, power: int) -> NaiveError:
    """In a backtest, a series has one scale for all its slices, so that horizons can be compared."""
    whole = rows.whole_series
    points = whole.time_points
    of_points = whole.once(("naive of time points", season, power), lambda: _of_time_points(rows, season, power))
    series = whole.series.searchsorted(rows.segments.series)

    # A slice may lack some times. Their influence goes to its next one, or else to its last.
    own = rows.segments.time_points
    point = rows.segments.arrange(whole.restore(points.spread(np.arange(len(points.starts)))))[own.starts]
    first_point = points.segments.starts[series]
    point[own.segments.starts + own.segments.lengths - 1] = first_point + points.segments.lengths[series] - 1
    after_previous = np.roll(point, 1) + 1
    after_previous[own.segments.starts] = first_point
    before = np.append(0, np.cumsum(np.nan_to_num(of_points.relative_move, posinf=0, neginf=0)))
    moved = own.spread((before[point + 1] - before[after_previous]) / own.lengths)
    value, _, *facts = of_points
    return NaiveError(value[series], moved, *(each[series] for each in facts))


def _of_time_points(rows: Ordered, season: int, power: int) -> NaiveError:
    """Each time counts once, however many windows hold it."""
    data = rows.data
    whole = rows.whole_series
    points = whole.time_points
    segments = points.segments

    def mean_of(term: Term) -> Array:
        return points.mean(whole.arrange(data.values(term)[0]))

    def first_of(term: Term) -> Array:
        return np.asarray(whole.arrange(data.values(term)[0])[points.starts])

    steps, *of_closed = map(first_of, step_terms(data.roles))
    if of_closed:  # on weekdays alone, both 5 and 7 are a week
        by_calendar, seconds = of_closed
        steps = np.where(is_day_or_weeks(season * seconds) & (season > 1), steps, by_calendar)
    distances = np.maximum(np.round(np.diff(steps, prepend=steps[0])), 1)
    distances[segments.starts] = 0
    numbers = np.cumsum(distances.astype(np.int64))
    pairs = segments.pairs(season, numbers - segments.spread(numbers[segments.starts]))

    # The mean is taken about the first, so that equal targets stay exactly equal.
    targets = whole.arrange(data.values(data.target)[0])
    firsts = targets[points.starts]
    targets = firsts + points.mean(targets - points.spread(firsts))
    weight = data.grouping.weight
    return _naive_error(segments, pairs, targets, np.ones(len(targets)) if weight is None else mean_of(weight), power)
