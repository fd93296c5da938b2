"""Whether predicted probabilities mean what they say."""

import numpy as np

from evalflow.engine.remarks import OneSidedLimits
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import metric
from evalflow.tasks.binary.log_odds import log_odds_of
from evalflow.tasks.classification.scoring import Bins, calibration_error

_NO_FIT = "the target has only one class, or the probabilities are constant or separate the classes"
_NEWTON_STEPS = 30  # a fit that has not settled by then is running off to infinity
_SETTLED = 1e-6  # in log-odds; Newton's method squares its error, so the step after such a one would be about 1e-12
_LONGEST_STEP = 2  # in log-odds; over more the likelihood is far from a parabola, and a full step would overshoot
_FEW_EVENTS = 10  # the usual least for one coefficient of a logistic regression


@metric("binary", uses="probability", better="lower", range=(0, 1), biased=True)
def ece(data: Summary, bins: Bins = 10) -> Value:
    """Expected calibration error: the mean |outcome rate − probability| over equal-width, right-closed bins.

    It is of the positive class's probability. Noise alone makes it positive, most of all in small slices, so its
    interval reaches further down, and strict and lenient gates refuse it.
    """
    probability = data.probability  # first, as it says why a model has none
    stored = data.roles["thresholded"]
    if data.roles.score_sign < 0:
        stored = apply(_plus_one, stored)
    return calibration_error(data, probability, stored, data.target, bins)


def _plus_one(negated: Array) -> Array:
    """1 − the negative class's probability, to the decimals that it was stored with, so that 1 − 0.9 is on an edge."""
    return np.round(negated.astype(np.float64) + 1, np.finfo(negated.dtype).precision)


def _recalibrate(data: Summary, *, free_slope: bool) -> tuple[Value, Value]:
    """(Intercept, slope) of the logistic regression of the target on the log-odds (Cox, 1958), by Newton's method.

    Each step is a pass over the rows. The last, taken in every replicate, gives the interval.
    """
    log_odds = log_odds_of(data)
    of_rate = data.mean(data.target)
    of_centre = data.mean(log_odds)
    variance = data.settled(data.variance(log_odds))
    rate = data.settled(of_rate)
    centre = data.settled(of_centre)
    centred = log_odds - data.per_row(centre)

    # Start near a calibrated model, but flat enough for the likelihood to be curved, so that steps do not overshoot.
    slope = np.minimum(2 / np.sqrt(variance), 1) if free_slope else np.ones_like(rate)
    level = np.log(rate / (1 - rate))
    solution = np.full((2, *data.shape), np.nan)
    is_moving = (rate > 0) & (rate < 1) & (variance > 0 if free_slope else True)
    for _ in range(_NEWTON_STEPS):
        step = _newton_step(data, centred, level, slope, free_slope=free_slope)
        size = np.hypot(step[0, FULL], step[1, FULL] * np.sqrt(variance))
        is_done = is_moving & (size < _SETTLED)
        solution[..., is_done] = (np.array([level, slope])[:, None] + step)[..., is_done]
        is_moving = is_moving & ~is_done & np.isfinite(size)
        if not is_moving.any():
            break
        damped = step[:, FULL] / np.maximum(size / _LONGEST_STEP, 1)
        level, slope = np.array([level, slope]) + np.where(is_moving, damped, 0)
    data.remarks.is_near_normal = True
    if free_slope:
        data.remarks.limits_if_infinite = _limits_if_separated(data, rate, rises=(variance > 0) & (slope > 0))
    return solution[0] - solution[1] * centre, solution[1]


def _newton_step(data: Summary, centred: Term, level: Array, slope: Array, *, free_slope: bool) -> Value:
    """In the level and in the slope, as the first axis."""
    fitted = 1 / (1 + np.exp(-data.per_row(level) - data.per_row(slope) * centred))
    residual = data.target - fitted
    curvature = fitted * (1 - fitted)
    level_score = data.mean(residual)
    level_information = data.mean(curvature)
    if not free_slope:
        data.wait()
        return np.array([level_score / level_information, 0 * level_score])
    slope_score = data.mean(residual * centred)
    shared_information = data.mean(curvature * centred)
    slope_information = data.mean(curvature * centred * centred)
    data.wait()
    in_level = slope_information * level_score - shared_information * slope_score
    in_slope = level_information * slope_score - shared_information * level_score
    return np.array([in_level, in_slope]) / (level_information * slope_information - shared_information**2)


def _limits_if_separated(data: Summary, rate: Array, rises: Array) -> OneSidedLimits:
    """A sound model may well rank a handful of positives above all negatives. That rules out no slope."""
    is_chance = rises & (np.minimum(rate, 1 - rate) * data.rows[FULL] < _FEW_EVENTS)
    limits = np.where(is_chance, -np.inf, np.nan), np.where(is_chance, np.inf, np.nan)
    return lambda _trials, _alpha: limits


def _limits_with_one_class(data: Summary) -> OneSidedLimits:
    """With no positives the intercept is −∞. Yet one so high that positives would surely have come is ruled out."""
    rate = data.mean(data.target)[FULL]
    mean_log_odds = data.mean(log_odds_of(data))[FULL]
    mean_probability = data.mean(data.probability)[FULL]

    def highest(trials: Array, alpha: float, log_odds: Array, probability: Array) -> Array:
        due = -np.log(alpha / 2) / trials  # −log of the chance that a row is negative, at which none is just plausible
        # Each of these is a limit whatever the spread of the probabilities: the first by Jensen's inequality.
        by_log_odds = np.log(np.expm1(due)) - log_odds
        by_probability = np.log(due / probability)
        return np.asarray(np.where(by_probability <= 0, np.minimum(by_log_odds, by_probability), by_log_odds))

    def limits(trials: Array, alpha: float) -> tuple[Array, Array]:
        low = -highest(trials, alpha, -mean_log_odds, 1 - mean_probability)
        high = highest(trials, alpha, mean_log_odds, mean_probability)
        return np.where(rate == 1, low, np.nan), np.where(rate == 0, high, np.nan)

    return limits


@metric("binary", uses="probability", ideal=1, undefined=_NO_FIT)
def calibration_slope(data: Summary) -> Value:
    """b in the logistic fit target ~ a + b × log-odds. Below 1, the probabilities are too extreme."""
    return _recalibrate(data, free_slope=True)[1]


@metric("binary", uses="probability", ideal=0, undefined=_NO_FIT)
def calibration_intercept(data: Summary) -> Value:
    """a in the logistic fit target ~ a + b × log-odds."""
    return _recalibrate(data, free_slope=True)[0]


@metric("binary", uses="probability", ideal=0, undefined="the target has only one class")
def calibration_in_the_large(data: Summary) -> Value:
    """a in the logistic fit target ~ a + log-odds. Above 0, the probabilities are too low on the whole."""
    data.remarks.limits_if_infinite = _limits_with_one_class(data)
    return _recalibrate(data, free_slope=False)[0]
