"""Whether predicted probabilities mean what they say."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from evalflow.engine.remarks import OneSidedLimits
from evalflow.engine.replicates import FULL, SQUARED
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.intervals.distributions import chi_square_p
from evalflow.metrics.definition import Count, metric
from evalflow.metrics.formulas import EPSILON, normal_p
from evalflow.metrics.weighted_tests import class_weights, needs_enough_rows, refuse_counts_as_weights
from evalflow.tasks.classification.scoring import Bins, calibration_error

Groups = Annotated[int, Field(ge=3, le=100)]

_NO_FIT = "the target has only one class, or the probabilities are constant or separate the classes"
_FEW_GROUPS = "the probabilities form fewer than 3 groups, or a group expects no positives or no negatives"
_ALL_HALF = "every probability is 0, 0.5 or 1"
_NEWTON_STEPS = 30
_FEW_EVENTS = 10  # the usual least for one coefficient of a logistic regression
_BANDS = 16  # of the log-odds, one unit wide, within which weights are taken to depend on the outcome alone


@metric("binary", uses="probability", better="lower", range=(0, 1), biased=True)
def ece(data: Summary, bins: Bins = 10) -> Value:
    """Expected calibration error: the mean |outcome rate − probability| over equal-width, right-closed bins.

    It is of the positive class's probability. Noise alone makes it positive, most of all in small slices, so its
    interval reaches further down, and strict and lenient gates refuse it.
    """
    return calibration_error(data, data.probability, data.roles["thresholded"], data.target, bins)


def _log_odds(data: Summary) -> Term:
    clipped = apply(np.clip, data.probability, EPSILON, 1 - EPSILON)
    log_odds: Term = np.log(clipped / (1 - clipped))
    return log_odds


def _recalibrate(data: Summary, *, free_slope: bool) -> tuple[Value, Value]:
    """(Intercept, slope) of the logistic regression of the target on the log-odds (Cox, 1958), by Newton's method.

    Each step is a pass over the rows. The last, taken in every replicate, gives the interval.
    """
    log_odds = _log_odds(data)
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
    is_open = (rate > 0) & (rate < 1) & (variance > 0 if free_slope else True)
    for _ in range(_NEWTON_STEPS):
        step = _newton_step(data, centred, level, slope, free_slope=free_slope)
        size = np.hypot(step[0, FULL], step[1, FULL] * np.sqrt(variance))
        is_done = is_open & (size < 1e-6)  # the step after it would be about 1e-12
        solution[..., is_done] = (np.array([level, slope])[:, None] + step)[..., is_done]
        is_open = is_open & ~is_done & np.isfinite(size)
        if not is_open.any():
            break
        damped = step[:, FULL] / np.maximum(size / 2, 1)
        level, slope = np.array([level, slope]) + np.where(is_open, damped, 0)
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
    mean_log_odds = data.mean(_log_odds(data))[FULL]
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


_test = partial(metric, "binary", uses="probability", interval=False, exempt=["repeated_rows"])


def _weights_by_group(data: Summary, group: Term, groups: int) -> tuple[Value, Value]:
    """What one negative, and one positive, of each group stands for."""
    if data.grouping.own_weight is None:
        return 1.0, 1.0
    needs_enough_rows(data)
    refuse_counts_as_weights(data)
    totals = data.tally(group * 2 + data.target, groups * 2)
    by_class = totals.reshape(*totals.shape[:2], groups, 2)
    return class_weights(by_class[FULL], by_class[SQUARED])


def _hosmer_lemeshow(data: Summary, groups: int) -> tuple[Value, Value]:
    """The statistic, and the number of groups that ties leave."""
    rank = Step.true_positives * data.step_rows / Step.positives
    upper_ends = [
        data.peak(
            apply(np.where, rank > (data.step_rows - 1) * group // groups + 1e-6, Step.score, -np.inf),
            -data.probability,
        ).score
        for group in range(1, groups)
    ]
    group = sum((-data.probability < data.per_row(end) for end in upper_ends), start=0 * data.target)
    rows, observed, expected = (data.tally(group, groups, each) for each in (None, data.target, data.probability))
    rate = expected / rows
    negative_weight, positive_weight = _weights_by_group(data, group, groups)
    variance = expected * (1 - rate) * (rate * negative_weight + (1 - rate) * positive_weight)
    terms = np.where(rows > 0, (observed - expected) ** 2 / variance, 0)
    found = (rows > 0).sum(axis=-1)
    data.undefined_where(found < 3, "the probabilities form fewer than 3 groups")
    return terms.sum(axis=-1), found


@_test(better="lower", range=(0, None), undefined=_FEW_GROUPS)
def hosmer_lemeshow(data: Summary, groups: Groups = 10) -> Value:
    """The sum of (observed − expected)² / variance over quantile groups of the probability. Ties stay together.

    With weights, the variance is that of the sampling design, which may have drawn the two classes at different rates.
    """
    return _hosmer_lemeshow(data, groups)[0]


@_test(better="higher", range=(0, 1), undefined=_FEW_GROUPS)
def hosmer_lemeshow_p(data: Summary, groups: Groups = 10, df: Count | None = None) -> Value:
    """The p-value of `hosmer_lemeshow`. `df` defaults to the number of groups, less 2 for in-sample predictions."""
    statistic, found = _hosmer_lemeshow(data, groups)
    return chi_square_p(statistic, df or found - 2 * data.roles.in_sample)


@_test(ideal=0, undefined=_ALL_HALF)
def spiegelhalter_z(data: Summary) -> Value:
    """How far the Brier score is from that of a calibrated model, in standard errors."""
    probability = data.probability
    lever: Term = 1 - 2 * probability
    spread = np.square(lever) * probability * (1 - probability)
    if data.grouping.own_weight is None:
        variance = data.total(spread)
    else:
        band = np.clip(np.floor(_log_odds(data)) + _BANDS // 2, 0, _BANDS - 1)
        negative_weight, positive_weight = _weights_by_group(data, band, _BANDS)
        of_negatives = data.tally(band, _BANDS, spread * probability) * negative_weight
        of_positives = data.tally(band, _BANDS, spread * (1 - probability)) * positive_weight
        variance = np.nansum(of_negatives + of_positives, axis=-1)
    return data.total((data.target - probability) * lever) / np.sqrt(variance)


@_test(better="higher", range=(0, 1), undefined=_ALL_HALF)
def spiegelhalter_p(data: Summary) -> Value:
    """The two-sided p-value of `spiegelhalter_z`."""
    return normal_p(spiegelhalter_z(data))
