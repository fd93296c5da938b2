"""The deviances of the Tweedie family, in which the variance is a power of the mean (Jørgensen, 1997)."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from evalflow.core.effective_size import effective_size
from evalflow.engine.replicates import FULL, SQUARED
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value, apply
from evalflow.metrics.definition import metric
from evalflow.metrics.rare_events import one_event, unseen_mean

_POISSON = 1
_GAMMA = 2


def _of_a_distribution(power: float) -> float:
    if 0 < power < _POISSON:
        raise ValueError("No Tweedie distribution has a power between 0 and 1. Claim costs usually take 1.5")
    return power


@metric(
    "regression",
    better="lower",
    range=(0, None),
    undefined="a prediction is 0 or less, or a target is outside the range that the power allows",
)
def tweedie_deviance(data: Summary, power: Annotated[float, AfterValidator(_of_a_distribution)]) -> Value:
    """The mean deviance where the variance is the mean to that `power`: 0 gives mse, 1 Poisson's and 2 the gamma's.

    Powers between 1 and 2 suit totals that are often 0, such as claim costs. From 1 up a target must not be negative,
    and from 2 up it must be above 0.
    """
    deviance = data.mean(apply(unit_deviance, data.target, data.prediction, float(power)))
    if power == _POISSON and data.roles.counts_events:
        _allow_for_unseen_counts(data)
    elif _POISSON <= power < _GAMMA:
        _allow_for_unseen_amounts(data, power)
    return deviance


@metric("regression", better="lower", range=(0, None), undefined="a target or a prediction is 0 or less")
def gamma_deviance(data: Summary) -> Value:
    """Mean of 2(ln(μ / y) + y / μ − 1) for a target y and its predicted mean μ. It suits the sizes of claims."""
    return tweedie_deviance(data, _GAMMA)


def unit_deviance(target: Array, mean: Array, power: float) -> Array:
    """NaN where the distribution has no such target, or no such mean."""
    if power == 0:
        return np.asarray(np.square(target - mean))
    if power == _POISSON:
        half = _half_poisson_deviance(target, mean)
    elif power == _GAMMA:
        half = target / mean - 1 - np.log(target / mean)
    else:
        of_target = np.maximum(target, 0) ** (2 - power) / ((1 - power) * (2 - power))
        half = of_target + mean ** (1 - power) * (mean / (2 - power) - target / (1 - power))
    has_target = (power < 0) | (target > 0) | ((target == 0) & (power < _GAMMA))
    deviance = 2 * np.maximum(half, 0) * (target != mean)  # so that rounding leaves an exact prediction at 0
    return np.where(has_target & (mean > 0), deviance, np.nan)


def _half_poisson_deviance(count: Array, mean: Array) -> Array:
    excess = count - mean
    # log1p keeps the digits of large counts near their means; log keeps those of means far above their counts.
    log_ratio = np.where(count < mean / 2, np.log(count / mean), np.log1p(excess / mean))
    return np.asarray(np.where(count > 0, count * log_ratio, 0) - excess)


def worth_of_an_event(data: Summary) -> Value:
    """A difference in total deviance is twice a log likelihood ratio. Only rows without an event can hide one."""
    return 2 * one_event(data) * data.mean(data.target == 0)


def _allow_for_unseen_counts(data: Summary) -> None:
    data.rests_on_events(worth_of_an_event(data))
    deviance_of_an_event = 2 * np.log(data.rows + 1)  # where about one was expected in all
    data.widen(above=unseen_mean(data) * deviance_of_an_event)


def _allow_for_unseen_amounts(data: Summary, power: float) -> None:
    """As `worth_of_an_event`, for one as large as those that were seen. With none, it could be of any size.

    An amount y at the mean μ moves a difference in deviance by 2 y μ^(1 − power) times the log of the models' ratio.
    """
    without = data.mean(data.target == 0)
    # So many equal amounts would vary as much: Kish's number again.
    events = effective_size(data.total(data.target)[FULL], data.total(np.square(data.target))[SQUARED])
    worth = 2 * data.mean(data.target) ** (2 - power) / events * without
    data.rests_on_events(np.where(events > 0, worth, np.inf))
    data.widen(above=np.where(events > 0, 0, np.inf))
