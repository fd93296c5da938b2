"""How well a model of counts did on each row."""

from functools import cache

import numpy as np

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Array, Term, apply
from evalflow.metrics.losses import Bias, Loss
from evalflow.tasks.regression.deviances import unit_deviance

# Beyond these means, the expected deviance is about 0 and about 1.
_MEANS = (1e-9, 50)
_MOST_EVENTS = 150  # 14 standard deviations above the largest of those means
_STEPS = 400  # between which a straight line errs by under 0.1%


def losses(data: RowTerms) -> list[Loss]:
    exposure = _exposure(data)
    expected = apply(_expected_deviance, data.prediction * exposure) / exposure
    deviance = apply(unit_deviance, data.target, data.prediction, 1.0)
    return [Loss("poisson_deviance", deviance, expected=expected, one_event=2 / exposure)]


def bias(data: RowTerms) -> Bias:
    return Bias("observed_over_expected", data.target, data.prediction, variance=data.prediction / _exposure(data))


def _exposure(data: RowTerms) -> Term | float:
    return data.roles.terms.get("exposure", 1.0)


def _expected_deviance(mean: Array) -> Array:
    """Of a Poisson count with this mean. It is far lower where events are rare."""
    return np.asarray(np.interp(np.log(mean), *_deviance_by_log_mean()))


@cache
def _deviance_by_log_mean() -> tuple[Array, Array]:
    means = np.geomspace(*_MEANS, _STEPS)
    counts = np.arange(_MOST_EVENTS, dtype=np.float64)[:, None]
    log_factorials = np.cumsum(np.log(np.maximum(counts, 1)), axis=0)
    chances = np.exp(counts * np.log(means) - means - log_factorials)
    return np.log(means), (chances * unit_deviance(counts, means, power=1)).sum(axis=0)
