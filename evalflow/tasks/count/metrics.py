"""Metrics of predicted counts, under the Poisson distribution."""

import numpy as np

from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.errors import ConfigError
from evalflow.metrics.definition import metric
from evalflow.metrics.formulas import target_variance
from evalflow.metrics.rare_events import unseen_mean
from evalflow.tasks.regression import deviances

# In a supplied column this is a data error, but a fitted straight line can predict anything.
_IMPOSSIBLE = "a predicted mean is 0 or less"
_ROUNDED = 0.005  # an exposure of a third may be saved as 0.333
_FLOAT_ERROR = 1e-6  # a count may have been computed, or stored as a float32


@metric("count", better="lower", range=(0, None), undefined=_IMPOSSIBLE)
def poisson_deviance(data: Summary) -> Value:
    """Mean of 2(y ln(y / μ) − (y − μ)) for a count y and its predicted mean μ, with 0 ln 0 = 0."""
    return deviances.tweedie_deviance(data, power=1)


@metric("count", better="higher", range=(None, 1), undefined=f"the target is constant, or {_IMPOSSIBLE}")
def d2(data: Summary) -> Value:
    """1 − poisson_deviance / that of predicting the target's mean: the share of the deviance explained."""
    deviance = poisson_deviance(data)
    mean = data.mean(data.target)
    target_variance(data)  # marks a constant target as undefined
    # A replicate's own mean lowers the deviance about the slice's mean by the deviance between the two.
    about_slice_mean = data.mean(apply(deviances.unit_deviance, data.target, data.per_row(mean), 1.0))
    null_deviance = about_slice_mean - deviances.unit_deviance(mean, data.settled(mean), 1.0)
    data.rests_on_events(deviances.worth_of_an_event(data) / null_deviance)
    return 1 - deviance / null_deviance


@metric("count", better="lower", range=(0, None), interval=False, undefined=_IMPOSSIBLE)
def pearson_chi2(data: Summary) -> Value:
    """The sum of (y − μ)² / μ. Being a sum, it grows with the rows and with their weights."""
    _refuse_weighted_rates(data)
    return data.total(_squared_pearson_residual(data))


@metric("count", ideal=1, range=(0, None), undefined=_IMPOSSIBLE)
def dispersion(data: Summary) -> Value:
    """pearson_chi2 for each row: 1 if counts vary about their means as Poisson counts do, more if overdispersed.

    For a model scored on the n rows that it was fitted to, it is multiplied by n / (n − coefficients).
    """
    rows = data.grouping.rows.sum()
    coefficients = (data.roles.n_features or 0) + 1 if data.roles.in_sample else 0
    free = rows - coefficients
    data.undefined_where(free <= 0, "the model has as many coefficients as rows")
    _refuse_weighted_rates(data)
    mean = data.mean(_squared_pearson_residual(data))
    if "exposure" in data.roles.terms:  # that is a mean over units of exposure, and this is one over rows
        mean = mean / data.mean(1 / data.roles["exposure"])
    # An event adds 1 / μ to its row. The mean of that over rows, weighted by μ, is 1 / their mean count.
    data.widen(above=unseen_mean(data) / data.mean(data.prediction))
    return mean * (rows / free)


def _refuse_weighted_rates(data: Summary) -> None:
    """A rate varies more than its count, the shorter its exposure. A sampling weight says nothing of that."""
    weight = data.grouping.own_weight
    if weight is None or "exposure" in data.roles.terms:
        return
    has_fractions = data.total(apply(_is_fraction, data.target, _FLOAT_ERROR))
    # Over half a year, rates are whole numbers too. What tells then is that the rate times the weight always is.
    has_fractional_weights = data.total(apply(_is_fraction, (data.target > 0) * weight, _ROUNDED))
    has_fractional_totals = data.total(apply(_is_fraction, data.target * weight, _ROUNDED))
    data.wait()
    if has_fractions.any() or (has_fractional_weights.any() and not has_fractional_totals.any()):
        raise NotApplicableError(
            "its target seems to hold rates, with their exposure as `weight`; give the counts as the `target`, and "
            "name that column under `exposure`",
            refuse_as=ConfigError,
        )


def _is_fraction(numbers: Array, tolerance: float) -> Array:
    return np.asarray(abs(numbers - np.round(numbers)) > tolerance)


def _squared_pearson_residual(data: Summary) -> Term:
    squared: Term = np.square(data.error) / apply(_where_positive, data.prediction)
    return squared


def _where_positive(mean: Array) -> Array:
    return np.where(mean > 0, mean, np.nan)
