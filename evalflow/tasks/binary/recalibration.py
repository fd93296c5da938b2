"""The logistic regression of the target on a model's log-odds (Cox, 1958), by Newton's method.

Each step on the rows is a pass over them. So the steps are first taken on a histogram of the log-odds, which ends so
near the solution that one step on the rows is mostly enough. That last step, in every replicate, gives the interval.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.remarks import OneSidedLimits
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.tasks.binary.log_odds import log_odds_of

_NEWTON_STEPS = 30  # a fit that has not settled by then is running off to infinity
_SETTLED = 1e-6  # in log-odds; Newton's method squares its error, so the step after such a one would be about 1e-12
_LONGEST_STEP = 2  # in log-odds; over more the likelihood is far from a parabola, and a full step would overshoot
_FEW_EVENTS = 10  # the usual least for one coefficient of a logistic regression
_BINS = 256
_BINNED_LOG_ODDS = 10  # on each side of 0. More extreme probabilities share the outer bins, and may cost a further pass
_ROWS_PER_BIN = 16  # with fewer in the average slice, a step on the histograms would cost as much as one on the rows


class _Sample(NamedTuple):
    """Rows as terms, or the points of a histogram as arrays."""

    target: Any
    centred: Any  # the log-odds, less their mean in the slice
    per_row: Callable[[Array], Any]  # from a value for each slice
    mean: Callable[[Any], Value]  # by replicate and slice
    wait: Callable[[], None]


def recalibrate(data: Summary, *, free_slope: bool) -> tuple[Value, Value]:
    """The intercept and the slope."""
    log_odds = log_odds_of(data)
    of_rate = data.mean(data.target)
    of_centre = data.mean(log_odds)
    is_large = data.grouping.rows.mean() >= _BINS * _ROWS_PER_BIN
    power_sums = _power_sums(data, log_odds) if is_large else None
    variance = data.settled(data.variance(log_odds))
    rate = data.settled(of_rate)
    centre = data.settled(of_centre)
    can_be_fitted = (rate > 0) & (rate < 1) & (variance > 0 if free_slope else True)
    solve = partial(_solve, spread=np.sqrt(variance), is_moving=can_be_fitted, free_slope=free_slope)

    # Start near a calibrated model, but flat enough for the likelihood to be curved, so that steps do not overshoot.
    slope = np.minimum(2 / np.sqrt(variance), 1) if free_slope else np.ones_like(rate)
    start = np.array([np.log(rate / (1 - rate)), slope])
    if power_sums is not None:
        nearby = solve(_histogram(power_sums, centre), start)[0][:, FULL]
        start = np.where(np.isfinite(nearby), nearby, start)
    rows = _Sample(data.target, log_odds - data.per_row(centre), data.per_row, data.mean, data.wait)
    solution, (_, last_slope) = solve(rows, start)
    level, slope = np.broadcast_to(solution, (2, *data.shape))

    data.remarks.is_near_normal = True
    if free_slope:
        data.remarks.limits_if_infinite = _limits_if_separated(data, rate, rises=(variance > 0) & (last_slope > 0))
    return level - slope * centre, slope.copy()


def _solve(sample: _Sample, start: Array, spread: Array, is_moving: Array, *, free_slope: bool) -> tuple[Value, Array]:
    """The solution in each replicate, NaN if there is none; and where the steps ended. Both are a level and a slope."""
    position = start
    solution = np.full((2, 1, len(spread)), np.nan)
    for _ in range(_NEWTON_STEPS):
        step = _newton_step(sample, *position, free_slope=free_slope)
        size = np.hypot(step[0, FULL], step[1, FULL] * spread)
        is_done = is_moving & (size < _SETTLED)
        solution = np.where(is_done, position[:, None] + step, solution)
        is_moving = is_moving & ~is_done & np.isfinite(size)
        if not is_moving.any():
            break
        damped = step[:, FULL] / np.maximum(size / _LONGEST_STEP, 1)
        position = position + np.where(is_moving, damped, 0)
    return solution, position


def _newton_step(sample: _Sample, level: Array, slope: Array, *, free_slope: bool) -> Value:
    """In the level and in the slope, as the first axis."""
    centred = sample.centred
    fitted = 1 / (1 + np.exp(-sample.per_row(level) - sample.per_row(slope) * centred))
    residual = sample.target - fitted
    curvature = fitted * (1 - fitted)
    level_score = sample.mean(residual)
    level_information = sample.mean(curvature)
    if not free_slope:
        sample.wait()
        return np.array([level_score / level_information, 0 * level_score])
    slope_score = sample.mean(residual * centred)
    shared_information = sample.mean(curvature * centred)
    slope_information = sample.mean(curvature * centred * centred)
    sample.wait()
    in_level = slope_information * level_score - shared_information * slope_score
    in_slope = level_information * slope_score - shared_information * level_score
    return np.array([in_level, in_slope]) / (level_information * slope_information - shared_information**2)


def _power_sums(data: Summary, log_odds: Term) -> list[Array]:
    """Of the log-odds to the power 0, 1 and 2, by slice and cell. A cell is one class in one bin."""
    without_buckets = Summary(data.store, replace(data.grouping, bucket=None, buckets=1), data.roles)
    cell = apply(_bin_of, log_odds) * 2 + data.target
    return [without_buckets.tally(cell, 2 * _BINS, power)[FULL] for power in (None, log_odds, np.square(log_odds))]


def _bin_of(log_odds: Array) -> Array:
    position = (log_odds + _BINNED_LOG_ODDS) * (_BINS / 2 / _BINNED_LOG_ODDS)
    return np.asarray(position.clip(0, _BINS - 1).astype(np.intp))


def _histogram(power_sums: list[Array], centre: Array) -> _Sample:
    """Two points stand for each cell, a standard deviation either side of its mean. So they have its variance too."""
    weight, total, squares = power_sums
    mean = np.nan_to_num(total / weight)
    deviation = np.sqrt(np.maximum(np.nan_to_num(squares / weight) - mean**2, 0))
    points = np.hstack([mean - deviation, mean + deviation])
    shares = np.hstack([weight, weight]) / (2 * weight.sum(axis=1, keepdims=True))
    return _Sample(
        target=np.arange(points.shape[1]) % 2,
        centred=points - centre[:, None],
        per_row=lambda by_slice: by_slice[:, None],
        mean=lambda values: (shares * values).sum(axis=1)[None],
        wait=lambda: None,
    )


def _limits_if_separated(data: Summary, rate: Array, rises: Array) -> OneSidedLimits:
    """A sound model may well rank a handful of positives above all negatives. That rules out no slope."""
    is_chance = rises & (np.minimum(rate, 1 - rate) * data.rows[FULL] < _FEW_EVENTS)
    limits = np.where(is_chance, -np.inf, np.nan), np.where(is_chance, np.inf, np.nan)
    return lambda _trials, _alpha: limits
