"""The error of repeating the target of one season earlier, by which mase and rmsse are scaled."""

from typing import NamedTuple

import numpy as np

from evalflow.engine.ordered import Ordered, in_order, whole_series
from evalflow.engine.roles import Roles
from evalflow.engine.segments import Pairs, Segments
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.engine.time_steps import is_day_or_weeks
from evalflow.errors import counted
from evalflow.tasks.forecast.seasons import has_no_season, season_pairs

# The roles of a backtest that place a row on its series' grid. It has the last two only where some times are closed.
BY_CLOCK = "step by clock"
BY_CALENDAR = "step by calendar"
STEP_SECONDS = "step in seconds"
STEP_ROLES = BY_CLOCK, BY_CALENDAR, STEP_SECONDS


class Scale(NamedTuple):
    """What a batch's errors are divided by."""

    value: Array  # by segment: the mean size of the naive errors, to the power
    relative_move: Array | None  # by row: its influence, as a share of the value
    faults: list[tuple[Array, str]]  # the segments that have no scale, and why


class MeanSize:
    """Each segment's weighted mean of |error| to the power."""

    def __init__(self, segments: Segments, errors: Array, weights: Array | None, power: int) -> None:
        self._segments = segments
        self._sizes = abs(errors) if power == 1 else np.square(errors)
        self._weights = weights
        self._total = segments.lengths if weights is None else segments.sum(weights)
        self.value: Array = segments.sum(self._sizes if weights is None else weights * self._sizes) / self._total

    def influence(self, times: Array) -> Array:
        """How far each row moves the mean, `times` a factor for each segment. A lone row moves nothing."""
        spread = self._segments.spread
        moved = self._sizes - spread(self.value)
        if self._weights is None:
            moved *= spread(np.where(self._total > 1, times / (self._total - 1), 0))
            return np.asarray(moved)
        rest = spread(self._total) - self._weights
        return np.where(rest > 0, moved * self._weights * spread(times) / rest, 0)


def is_backtest(roles: Roles) -> bool:
    return BY_CLOCK in roles.terms


def scale_of(data: Summary, season: int, power: int) -> Term:
    """A `Scale` for the segments of `in_order`. It is the same for every model."""
    whole = whole_series(data)
    if not is_backtest(data.roles):
        return apply(_of_own_rows, in_order(data), whole, data.target, season, power)
    steps = [data.roles[role] for role in STEP_ROLES if role in data.roles.terms]
    return apply(
        _of_whole_series, in_order(data), whole, apply(_of_time_points, whole, data.target, season, power, *steps)
    )


def given_scale(rows: Ordered, scales: Array) -> Scale:
    """Where the errors are already divided by a column of scales."""
    segments = rows.segments
    has_none = segments.largest(segments.arrange(scales) <= 0)
    return Scale(np.ones(len(has_none)), None, [(has_none, "a `scale` is 0 or less")])


def _of_own_rows(rows: Ordered, whole: Ordered, targets: Array, season: int, power: int) -> Scale:
    segments = rows.segments
    pairs = season_pairs(rows, whole, season)
    scale = _naive_error(segments, pairs, segments.arrange(targets), rows.weights, season, power)
    is_uneven = has_no_season(whole, season)[segments.series]
    return scale._replace(
        faults=[(is_uneven, "a series' times are uneven, so it has no season; give `scale`"), *scale.faults]
    )


def _naive_error(
    segments: Segments, pairs: Pairs, targets: Array, weights: Array | None, season: int, power: int
) -> Scale:
    of_pairs = pairs.exist.astype(np.float64) if weights is None else weights * pairs.exist
    size = MeanSize(segments, targets - pairs.lagged(targets), of_pairs, power)
    is_unpaired = ~segments.largest(pairs.exist)
    remedy = "so it has no scale; filter it out, or give `scale`"
    faults = [
        (is_unpaired & (segments.lengths <= season), f"a series has fewer than {season + 1:,} rows, {remedy}"),
        (is_unpaired, f"a series has no two rows {counted(season, 'step')} apart, {remedy}"),
        (size.value == 0, f"a series' naive forecast is never wrong, {remedy}"),
    ]
    return Scale(size.value, size.influence(times=1 / size.value), faults)


def _of_whole_series(rows: Ordered, whole: Ordered, of_points: Scale) -> Scale:
    """In a backtest, a series has one scale for all its slices, so that horizons can be compared."""
    assert of_points.relative_move is not None
    points = whole.segments.time_points
    if rows is whole:
        return of_points._replace(relative_move=points.spread(of_points.relative_move / points.lengths))

    # A slice may lack some times. Their influence goes to its next one, or else to its last.
    series = rows.segments.series
    own = rows.segments.time_points
    point_of_row = whole.segments.restore(points.of_row)
    point = rows.segments.arrange(point_of_row)[own.starts]
    first_point = points.segments.starts[series]
    point[own.segments.starts + own.segments.lengths - 1] = first_point + points.segments.lengths[series] - 1
    after_previous = np.roll(point, 1) + 1
    after_previous[own.segments.starts] = first_point
    before = np.append(0, np.cumsum(np.nan_to_num(of_points.relative_move, posinf=0, neginf=0)))
    moved = own.spread((before[point + 1] - before[after_previous]) / own.lengths)
    return Scale(of_points.value[series], moved, [(where[series], why) for where, why in of_points.faults])


def _of_time_points(whole: Ordered, targets: Array, season: int, power: int, *step_roles: Array) -> Scale:
    """Each time counts once, however many windows hold it."""
    arrange = whole.segments.arrange
    points = whole.segments.time_points
    segments = points.segments

    steps, *of_closed = (arrange(each)[points.starts] for each in step_roles)
    if of_closed:  # on weekdays alone, both 5 and 7 are a week
        by_calendar, seconds = of_closed
        steps = np.where(is_day_or_weeks(season * seconds) & (season > 1), steps, by_calendar)
    distances = np.maximum(np.round(np.diff(steps, prepend=steps[0])), 1)
    distances[segments.starts] = 0
    numbers = np.cumsum(distances.astype(np.int64))
    pairs = segments.pairs(season, numbers - segments.spread(numbers[segments.starts]))

    # The mean is taken about the first, so that equal targets stay exactly equal.
    targets = arrange(targets)
    firsts = targets[points.starts]
    targets = firsts + points.mean(targets - points.spread(firsts))
    weights = None if whole.weights is None else points.mean(whole.weights)
    return _naive_error(segments, pairs, targets, weights, season, power)
