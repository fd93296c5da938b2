"""Whether predicted probabilities mean what they say."""

import numpy as np

from evalflow.engine.remarks import OneSidedLimits
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value, apply
from evalflow.metrics.definition import metric
from evalflow.tasks.binary.log_odds import log_odds_of
from evalflow.tasks.binary.recalibration import recalibrate
from evalflow.tasks.classification.scoring import Bins, calibration_error

_NO_FIT = "the target has only one class, or the probabilities are constant or separate the classes"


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
    return recalibrate(data, free_slope=True)[1]


@metric("binary", uses="probability", ideal=0, undefined=_NO_FIT)
def calibration_intercept(data: Summary) -> Value:
    """a in the logistic fit target ~ a + b × log-odds."""
    return recalibrate(data, free_slope=True)[0]


@metric("binary", uses="probability", ideal=0, undefined="the target has only one class")
def calibration_in_the_large(data: Summary) -> Value:
    """a in the logistic fit target ~ a + log-odds. Above 0, the probabilities are too low on the whole."""
    data.remarks.limits_if_infinite = _limits_with_one_class(data)
    return recalibrate(data, free_slope=False)[0]
