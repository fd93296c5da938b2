"""Metrics of predicted counts, under the Poisson distribution."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import metric
from evalflow.metrics.formulas import target_variance

# In a supplied column this is a data error, but a fitted straight line can predict anything.
_IMPOSSIBLE = "a predicted mean is 0 or less"


@metric("count", better="lower", range=(0, None), undefined=_IMPOSSIBLE)
def poisson_deviance(data: Summary) -> Value:
    """Mean of 2(y ln(y / μ) − (y − μ)) for a count y and its predicted mean μ, with 0 ln 0 = 0."""
    return data.mean(apply(_deviance, data.target, data.prediction))


@metric("count", better="higher", range=(None, 1), undefined=f"the target is constant, or {_IMPOSSIBLE}")
def d2(data: Summary) -> Value:
    """1 − poisson_deviance / that of predicting the target's mean: the share of the deviance explained."""
    deviance, mean = poisson_deviance(data), data.mean(data.target)
    target_variance(data)
    # A replicate's own mean lowers the deviance about the slice's mean by the deviance between the two.
    about_slice_mean = data.mean(apply(_deviance, data.target, data.per_row(mean)))
    return 1 - deviance / (about_slice_mean - _deviance(mean, data.settled(mean)))


@metric("count", better="lower", range=(0, None), interval=False, undefined=_IMPOSSIBLE)
def pearson_chi2(data: Summary) -> Value:
    """The sum of (y − μ)² / μ. Being a sum, it grows with the rows and with their weights."""
    return data.total(_squared_pearson_residual(data))


@metric("count", ideal=1, range=(0, None), undefined=_IMPOSSIBLE)
def dispersion(data: Summary) -> Value:
    """pearson_chi2 for each row: 1 if counts vary about their means as Poisson counts do, more if overdispersed.

    For a model scored on the n rows that it was fitted to, it is multiplied by n / (n − coefficients).
    """
    rows = data.grouping.rows.sum()
    free = rows - ((data.roles.n_features or 0) + 1 if data.roles.in_sample else 0)
    data.undefined_where(free <= 0, "the model has as many coefficients as rows")
    return data.mean(_squared_pearson_residual(data)) * (rows / free)


def _squared_pearson_residual(data: Summary) -> Term:
    squared: Term = np.square(data.error) / apply(_where_positive, data.prediction)
    return squared


def _deviance(count: Array, mean: Array) -> Array:
    excess = count - mean
    # log1p keeps the digits of large counts near their means; log keeps those of means far above their counts.
    log_ratio = np.where(count < mean / 2, np.log(count / mean), np.log1p(excess / mean))
    return np.where(mean > 0, 2 * np.maximum(np.where(count > 0, count * log_ratio, 0) - excess, 0), np.nan)


def _where_positive(mean: Array) -> Array:
    return np.where(mean > 0, mean, np.nan)
