"""The `fit.` values of OLS, logistic, Poisson and multilevel models.

A formula is reported for each fit of the class that its first argument is annotated with.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.fits import (
    Array,
    Fit,
    GlmFit,
    Inferred,
    LinearFit,
    LogisticFit,
    MultilevelFit,
    OlsFit,
    PoissonFit,
    Predictor,
    RegressionFit,
    Term,
    Undefined,
    are_whole,
    chi_square_p,
    f_test_p,
    skewed_upper_tail,
    two_sided_p,
    wald,
)
from evalflow.metrics.definition import SHARED, Metric, metric

SHARE = (0, 1)
POSITIVE = (0, None)
_FAILED = "the fit fails, by collinearity, separation, a singular fit or non-convergence"
_WEIGHTED = "rows are weighted"
# A statistic whose variance is larger by this share rejects 5.4% of the time at a level of 5%.
_NEGLIGIBLE_VARIANCE = 0.05
# A share of a sum that is this small is rounding.
_ROUNDING = 1e-9
_SHARE_OF_CLEAREST_TERM = 0.01  # of the joint test's level, so it raises 5% to at most 5.05%
_WEIGHTED_RATES = "rows are weighted and the target is no count"
_DEPENDENT = "rows are weighted, clustered or correlated in time"


def fit_metric(*, undefined: str = "", interval: bool = False, **facts: Any) -> Callable[[Callable[..., Any]], Metric]:
    """`@metric` with what all `fit.` values share."""

    def declare(formula: Callable[..., Any]) -> Metric:
        when = f"{undefined}, or {_FAILED}" if undefined else _FAILED
        name = f"fit.{formula.__name__}"
        return metric(SHARED, name=name, uses="fit", undefined=when, interval=interval, **facts)(formula)

    return declare


def _once_for_each_fit(compute: Callable[[LinearFit], float]) -> Callable[[LinearFit], float]:
    """For a costly statistic that its p-value needs again."""
    known = WeakKeyDictionary[LinearFit, float]()

    @wraps(compute)
    def remembering(fit: LinearFit) -> float:
        if fit not in known:
            known[fit] = compute(fit)
        return known[fit]

    return remembering


@fit_metric(interval=True)
def coefficient(fit: RegressionFit, term: Term) -> Inferred:
    """The term's coefficient, with its Wald confidence interval."""
    at = fit.position[term]
    if term in fit.no_error:
        return Inferred(fit.coefficients[at])
    return wald(fit.coefficients[at], _error(fit, term), fit.confidence, fit.df[at])


@fit_metric(range=POSITIVE, undefined="a robust error would rest on one row or too few clusters or blocks of time")
def std_error(fit: RegressionFit, term: Term) -> float:
    """The standard error of the term's coefficient.

    For a multilevel fit it is the model's own, as in lme4, also where the interval and the p-value use a robust one.
    """
    if isinstance(fit, MultilevelFit):
        return float(np.sqrt(np.diag(fit.model_covariance)[fit.position[term]]))
    return _error(fit, term)


@fit_metric(undefined="the term has no standard error")
def statistic(fit: RegressionFit, term: Term) -> float:
    """The coefficient over its standard error: t or z."""
    return float(fit.coefficients[fit.position[term]] / std_error(fit, term))


@fit_metric(range=SHARE, undefined="the term has no standard error")
def p_value(fit: RegressionFit, term: Term) -> float:
    """The two-sided p-value for a coefficient of zero."""
    at = fit.position[term]
    return two_sided_p(fit.coefficients[at] / _error(fit, term), fit.df[at])


@fit_metric(range=POSITIVE, interval=True)
def odds_ratio(fit: LogisticFit, term: Term) -> Inferred:
    """The factor by which the odds change for each unit of the term: exp(coefficient)."""
    return _exponential(coefficient(fit, term))


@fit_metric(range=POSITIVE, interval=True)
def rate_ratio(fit: PoissonFit, term: Term) -> Inferred:
    """The factor by which the rate changes for each unit of the term: exp(coefficient)."""
    return _exponential(coefficient(fit, term))


@fit_metric(better="lower", range=(1, None))
def vif(fit: RegressionFit, term: Predictor) -> float:
    """The variance inflation factor: 1 / (1 − R²), for the regression of this term on the others."""
    return max(float(fit.inflation[fit.position[term]]), 1.0)


@fit_metric(better="higher", range=SHARE, undefined="the target is constant")
def r2(fit: OlsFit) -> float:
    """The share of the target's variance that the fit explains, on the rows that it was fitted to."""
    if np.ptp(fit.target) == 0:
        raise Undefined("the target is constant")
    return max(1 - fit.deviance / fit.null_deviance, 0.0)


@fit_metric(better="higher", range=(None, 1), undefined="the target is constant")
def adjusted_r2(fit: OlsFit) -> float:
    """R² with a penalty for each term: 1 − (1 − R²)(n − 1) / (n − terms). Uneven weights raise the penalty."""
    return float(1 - (1 - r2(fit)) * fit.null_weight / _residual_weight(fit))


@fit_metric(better="lower", range=POSITIVE)
def residual_sd(fit: OlsFit) -> float:
    """The residual standard deviation, on n − terms degrees of freedom."""
    return float(np.sqrt(fit.deviance / _residual_weight(fit)))


@fit_metric(range=POSITIVE, undefined="there are no features, or too few clusters or blocks of time to test them all")
def f(fit: OlsFit) -> float:
    """The F statistic for all coefficients but the intercept being zero; a Wald test where errors are robust."""
    return _wald_f(fit)


@fit_metric(range=SHARE, undefined="fit.f is")
def f_p(fit: OlsFit) -> float:
    """The p-value of the F test. A small one says that the features explain something."""
    return _wald_p(fit)


@fit_metric(range=POSITIVE, undefined=_DEPENDENT)
def breusch_pagan(fit: OlsFit) -> float:
    """Koenker's studentized Breusch-Pagan statistic: n R², for the squared residuals on the model's terms."""
    return _breusch_pagan(fit)


@fit_metric(range=SHARE, undefined=_DEPENDENT)
def breusch_pagan_p(fit: OlsFit) -> float:
    """The p-value of the Breusch-Pagan test. A small one says that the residuals' variance depends on the features."""
    return chi_square_p(breusch_pagan(fit), len(fit.terms) - 1)


@fit_metric(range=SHARE, undefined=_DEPENDENT)
def jarque_bera_p(fit: OlsFit) -> float:
    """The p-value of the Jarque-Bera test on the fit's residuals. A small one says that they are not normal."""

    def power_sums(residuals: Array, _: slice) -> Array:
        squares = np.square(residuals)
        return np.array([blocks.dot(squares, residuals), blocks.dot(squares, squares)])

    skewness, kurtosis = _sum_over_plain_residuals(fit, power_sums) / fit.rows
    excess_kurtosis = kurtosis - 3
    return chi_square_p(fit.rows / 6 * (skewness**2 + excess_kurtosis**2 / 4), 2)


@fit_metric(better="higher", undefined=_WEIGHTED)
def log_likelihood(fit: Fit) -> float:
    """The log-likelihood. A multilevel model's is the restricted one, which its AIC and BIC do not use.

    That one compares only models with the same features. A path model's is that of the other variables given the
    exogenous ones.
    """
    if isinstance(fit, RegressionFit) and fit.weight is not None:
        raise Undefined("weighted rows have no likelihood")
    if np.isinf(fit.log_likelihood):
        raise Undefined("the fit is perfect: no residuals are left")
    return fit.log_likelihood


@fit_metric(better="lower", undefined=_WEIGHTED)
def aic(fit: Fit) -> float:
    """Akaike's criterion: −2 log-likelihood + 2 × parameters.

    Variances count as parameters, as in R. A multilevel model is refitted by maximum likelihood for it, so that
    models with different features can be compared.
    """
    return 2 * fit.parameters - 2 * _unrestricted_likelihood(fit)


@fit_metric(better="lower", undefined=_WEIGHTED)
def bic(fit: Fit) -> float:
    """The Bayesian information criterion: as fit.aic, with ln(rows) for each parameter in place of 2."""
    return float(np.log(fit.rows) * fit.parameters - 2 * _unrestricted_likelihood(fit))


@fit_metric(better="lower", range=POSITIVE)
def deviance(fit: LinearFit) -> float:
    """The residual deviance. For OLS it is the sum of the squared residuals."""
    return max(fit.deviance, 0.0)


@fit_metric(range=POSITIVE)
def null_deviance(fit: LinearFit) -> float:
    """The deviance of a model with only the intercept, and the exposure if there is one."""
    return fit.null_deviance


@fit_metric(range=POSITIVE)
def df_residual(fit: LinearFit) -> float:
    """Rows less terms."""
    return fit.df_residual


@fit_metric(range=SHARE, undefined="there are no features, or too few clusters or blocks of time to test them all")
def likelihood_ratio_p(fit: GlmFit) -> float:
    """The p-value of the likelihood-ratio test against the null model. A small one says that the features matter.

    Where errors are robust that test does not hold, and the Wald test takes its place.
    """
    if fit.robust:
        return _wald_p(fit)
    return chi_square_p(fit.null_deviance - fit.deviance, len(fit.terms) - 1)


@fit_metric(better="higher", range=SHARE)
def mcfadden_r2(fit: LogisticFit) -> float:
    """1 − deviance / null deviance, on the rows that the model was fitted to."""
    return max(1 - fit.deviance / fit.null_deviance, 0.0)


@fit_metric(range=POSITIVE, undefined=_WEIGHTED_RATES)
def pearson_chi2(fit: GlmFit) -> float:
    """The sum of the squared Pearson residuals."""
    if fit.weight is not None and not are_whole(fit.target):
        raise Undefined(f"{_WEIGHTED_RATES}; give the totals as the target, and set `exposure`")
    return float(fit.rows * np.average(np.square(fit.target - fit.fitted) / fit.variance, weights=fit.weight))


@fit_metric(ideal=1, range=POSITIVE, undefined=f"there are as many terms as rows, or {_WEIGHTED_RATES}")
def dispersion(fit: PoissonFit) -> float:
    """Pearson's chi-square over the residual degrees of freedom. Above 1, counts vary more than Poisson's do."""
    return float(pearson_chi2(fit) / _residual_weight(fit))


@fit_metric(range=SHARE, undefined=_DEPENDENT)
def pearson_chi2_p(fit: PoissonFit) -> float:
    """The p-value of Pearson's goodness-of-fit test. A small one says that the model fits badly.

    Small expected counts make the statistic vary more than a chi-square. Where they do, its variance is McCullagh's
    (1985), which is conditional on the coefficients.
    """
    _refuse_dependent(fit)
    df = fit.df_residual
    # A small count adds residual / mean to the statistic. The fit forces the part of that sum which lies along the
    # terms to be zero, so only the residuals of 1 / mean on the terms add to the variance.
    along_terms = fit.basis.times(fit.basis.gram(fit.fitted).solve(fit.basis.totals(np.ones(fit.rows))))
    beyond_terms = 1 / fit.fitted - along_terms
    extra_variance = fit.fitted @ np.square(beyond_terms)
    if fit.textbook or df < 1 or extra_variance < _NEGLIGIBLE_VARIANCE * 2 * df:
        return chi_square_p(pearson_chi2(fit), df)
    third_cumulant = 8 * df + fit.fitted @ beyond_terms**3
    return float(skewed_upper_tail(pearson_chi2(fit) - df, 2 * df + extra_variance, third_cumulant))


def _error(fit: RegressionFit, term: str) -> float:
    if term in fit.no_error:
        raise Undefined(fit.no_error[term])
    return float(np.sqrt(np.diag(fit.covariance)[fit.position[term]]))


def _residual_weight(fit: LinearFit) -> float:
    if fit.residual_weight < _ROUNDING * fit.rows:
        raise Undefined("there are as many terms as rows, in effect")
    return fit.residual_weight


@_once_for_each_fit
def _breusch_pagan(fit: LinearFit) -> float:
    def sums(residuals: Array, at: slice) -> Array:
        excess = np.square(residuals) - 1
        return np.append(blocks.dot(excess, excess), fit.basis[at].totals(excess))

    means = _sum_over_plain_residuals(fit, sums) / fit.rows
    variance, explained = means[0], means[1:]
    if len(fit.terms) == 1 or variance <= _ROUNDING**2:
        raise Undefined("the model has no features, or its residuals are all of one size")
    return float(fit.rows * (explained @ explained) / variance)  # the basis is orthonormal


@_once_for_each_fit
def _wald_f(fit: LinearFit) -> float:
    if len(fit.terms) == 1:
        raise Undefined("the model has no features")
    errors = np.array([_error(fit, term) for term in fit.terms[1:]])
    if fit.clustered and fit.clusters <= len(errors):
        raise Undefined("there are too few clusters or blocks of time to test this many terms")
    correlation = fit.covariance[1:, 1:] / np.outer(errors, errors)
    scaled = fit.coefficients[1:] / errors
    return float(scaled @ np.linalg.solve(correlation, scaled) / len(errors))


def _wald_p(fit: LinearFit) -> float:
    """The noise in a robust covariance inflates a test of several terms. Hotelling's T² allows for that."""
    statistic = _wald_f(fit)
    tested = len(fit.terms) - 1
    if fit.textbook or not fit.robust:
        return f_test_p(statistic, tested, fit.df[0])
    most_df = fit.clusters - tested if fit.clustered else fit.df_residual
    df = tested / max(np.sum(1 / fit.df[1:]), tested / most_df)  # the harmonic mean of the terms' df
    jointly = f_test_p(statistic * df / (df + tested - 1), tested, df)
    # Among hundreds of rare levels that test has no power left, however clear one term is. Bonferroni's still has.
    statistics = fit.coefficients[1:] / np.sqrt(np.diag(fit.covariance)[1:])
    by_clearest_term = tested * min(map(two_sided_p, statistics, fit.df[1:]))
    return float(min(jointly, by_clearest_term / _SHARE_OF_CLEAREST_TERM))


def _exponential(estimate: Inferred) -> Inferred:
    with np.errstate(over="ignore"):
        value, low, high = (None if each is None else float(np.exp(each)) for each in estimate[:3])
    assert value is not None
    std_error = None if estimate.std_error is None else estimate.std_error * value  # by the delta method
    return Inferred(value, low, high, std_error, estimate.df)


def _unrestricted_likelihood(fit: Fit) -> float:
    return fit.unrestricted_log_likelihood if isinstance(fit, MultilevelFit) else float(log_likelihood(fit))


def _refuse_dependent(fit: RegressionFit) -> None:
    if fit.weight is not None or fit.clustered:
        raise Undefined("this test does not hold for weighted or clustered rows, or rows correlated in time")


def _sum_over_plain_residuals(fit: LinearFit, function: Callable[[Array, slice], Array]) -> Array:
    """The function takes a block of the residuals, scaled to a mean square of 1, and the slice of their rows."""
    _refuse_dependent(fit)
    log_likelihood(fit)  # undefined for a perfect fit, whose residuals are only rounding
    spread = np.sqrt(fit.deviance / fit.rows)
    return blocks.summed(lambda at: function((fit.target[at] - fit.fitted[at]) / spread, at), fit.basis.blocks)
