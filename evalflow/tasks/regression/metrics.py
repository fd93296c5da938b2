"""Metrics of predicted numbers."""

from typing import Annotated

import numpy as np
from pydantic import Field

from evalflow.engine.remarks import OVERFLOW
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value
from evalflow.errors import ConfigError
from evalflow.metrics.definition import metric
from evalflow.metrics.formulas import target_variance
from evalflow.metrics.quantiles import quantile
from evalflow.metrics.rare_events import unseen_mean

_CONSTANT = "the target is constant"
_SMALLEST_SQUARE = 1e-290  # floats lose digits below 1e-308, and then round to 0


@metric("regression", better="lower", range=(0, None))
def mse(data: Summary) -> Value:
    """Mean squared error."""
    data.widen(above=unseen_mean(data))
    return mean_square_error(data)


def mean_square_error(data: Summary) -> Value:
    """This and `mean_absolute_error` make no remark on the interval, so values in other units can build on them."""
    value = data.mean(np.square(data.error))
    data.undefined_where(np.isinf(value), OVERFLOW)
    if (is_tiny := value < _SMALLEST_SQUARE).any():  # rare, so only then is the second sum asked for
        data.undefined_where(
            is_tiny & (mean_absolute_error(data) > 0), "the errors are too small to square; rescale them"
        )
    return value


def mean_absolute_error(data: Summary) -> Value:
    return data.mean(abs(data.error))


@metric("regression", better="lower", range=(0, None))
def rmse(data: Summary) -> Value:
    """Root mean squared error, in the target's units."""
    value = np.sqrt(mean_square_error(data))
    data.widen(above=np.hypot(value, np.sqrt(unseen_mean(data))) - value)
    return value


@metric("regression", better="lower", range=(0, None))
def mae(data: Summary) -> Value:
    """Mean absolute error."""
    data.widen(above=unseen_mean(data))
    return mean_absolute_error(data)


@metric("regression", better="higher", range=(None, 1), undefined=_CONSTANT)
def r2(data: Summary) -> Value:
    """1 − mse / the target's variance: 0 is no better than the mean, and less is worse."""
    return 1 - mean_square_error(data) / target_variance(data)


@metric(
    "regression",
    better="higher",
    range=(None, 1),
    undefined=f"{_CONSTANT}, or rows ≤ features + 1",
    exempt=["repeated_rows"],
)
def adjusted_r2(data: Summary, features: Annotated[int, Field(ge=0)] | None = None) -> Value:
    """1 − (1 − r2)(n − 1) / (n − features − 1). `features` defaults to the model's `n_features`."""
    features = data.roles.n_features if features is None else features
    if features is None:
        reason = "its number of features is unknown; write adjusted_r2(features=...), or set the model's `n_features`"
        raise NotApplicableError(reason, refuse_as=ConfigError)
    data.undefined_where(data.rows <= features + 1, f"{features} features need more than {features + 1} rows")
    return 1 - (1 - r2(data)) * (data.rows - 1) / (data.rows - features - 1)


@metric("regression", better="higher", range=(None, 1), undefined=_CONSTANT)
def explained_variance(data: Summary) -> Value:
    """1 − the errors' variance / the target's variance. Unlike r2, it forgives a constant bias."""
    return 1 - data.variance(data.error) / target_variance(data)


@metric("regression", better="lower", range=(0, None), undefined="the target's mean is 0")
def nrmse(data: Summary) -> Value:
    """rmse divided by the absolute value of the target's mean."""
    return np.sqrt(mean_square_error(data)) / abs(data.mean(data.target))


@metric("regression", better="lower", range=(0, None), undefined="a target or a prediction is −1 or less")
def rmsle(data: Summary) -> Value:
    """rmse between log(1 + prediction) and log(1 + target)."""
    return np.sqrt(data.mean(np.square(np.log1p(data.prediction) - np.log1p(data.target))))


@metric("regression", better="lower", range=(0, None), undefined="a target is 0")
def mape(data: Summary) -> Value:
    """Mean of |error| / |target|, as a fraction."""
    return data.mean(abs(data.error) / abs(data.target))


@metric("regression", better="lower", range=(0, 2))
def smape(data: Summary) -> Value:
    """Mean of 2|error| / (|target| + |prediction|), from 0 to 2. Predicting 0 for 0 counts as 0."""
    data.remarks.has_remote_end = True
    size = abs(data.target) + abs(data.prediction)
    return data.mean(2 * abs(data.error) / (size + (size == 0)))


@metric("regression", better="lower", range=(0, None), undefined="every target is 0")
def wape(data: Summary) -> Value:
    """The sum of |error| over the sum of |target|."""
    return mean_absolute_error(data) / data.mean(abs(data.target))


@metric("regression", ideal=0)
def bias(data: Summary) -> Value:
    """Mean of prediction − target."""
    data.widen(below=unseen_mean(data))
    return data.mean(data.error)


@metric("regression", better="lower", range=(0, None))
def median_absolute_error(data: Summary) -> Value:
    """Median of |error|."""
    return quantile(data, abs(data.error), 0.5, midway=True)


@metric("regression", better="lower", range=(0, None), interval=False)
def max_error(data: Summary) -> Value:
    """The largest |error|."""
    return data.maximum(abs(data.error))
