"""The `fit.` values of path models. The definitions are lavaan's defaults."""

import numpy as np

from evalflow.fitting.fits import (
    Ancestor,
    Cause,
    Inferred,
    Outcome,
    Partner,
    PathFit,
    Undefined,
    Variable,
    chi_square_p,
    two_sided_p,
    wald,
)
from evalflow.fitting.metrics import POSITIVE, SHARE, fit_metric


@fit_metric(interval=True)
def coefficient(fit: PathFit, from_: Cause, to: Outcome) -> Inferred:
    """The arrow's coefficient, in the variables' own units."""
    return fit.read("direct", from_, to)


@fit_metric(range=POSITIVE)
def std_error(fit: PathFit, from_: Cause, to: Outcome) -> float:
    """The standard error of the arrow's coefficient."""
    return float(coefficient(fit, from_, to).std_error)


@fit_metric()
def statistic(fit: PathFit, from_: Cause, to: Outcome) -> float:
    """The arrow's coefficient over its standard error: z, or t where errors are robust."""
    return float(coefficient(fit, from_, to).value / std_error(fit, from_, to))


@fit_metric(range=SHARE)
def p_value(fit: PathFit, from_: Cause, to: Outcome) -> float:
    """The two-sided p-value for a coefficient of zero."""
    return two_sided_p(statistic(fit, from_, to), coefficient(fit, from_, to).df)


@fit_metric(interval=True)
def standardized(fit: PathFit, from_: Cause, to: Outcome) -> Inferred:
    """The arrow's coefficient, in the standard deviations that the model implies."""
    return fit.read("standardized_direct", from_, to)


@fit_metric(interval=True)
def direct_effect(fit: PathFit, from_: Ancestor, to: Outcome) -> Inferred:
    """The coefficient of the arrow between the two, or 0 if only longer chains join them."""
    return fit.read("direct", from_, to)


@fit_metric(interval=True)
def indirect_effect(fit: PathFit, from_: Ancestor, to: Outcome) -> Inferred:
    """The effect through other variables: the sum, over the chains of two arrows or more, of their products."""
    return fit.read("indirect", from_, to)


@fit_metric(interval=True)
def total_effect(fit: PathFit, from_: Ancestor, to: Outcome) -> Inferred:
    """The direct and the indirect effect together."""
    return fit.read("total", from_, to)


@fit_metric(interval=True)
def standardized_indirect_effect(fit: PathFit, from_: Ancestor, to: Outcome) -> Inferred:
    """The indirect effect, in the standard deviations that the model implies."""
    return fit.read("standardized_indirect", from_, to)


@fit_metric(interval=True)
def standardized_total_effect(fit: PathFit, from_: Ancestor, to: Outcome) -> Inferred:
    """The total effect, in the standard deviations that the model implies."""
    return fit.read("standardized_total", from_, to)


@fit_metric(range=(-1, 1), interval=True)
def implied_correlation(fit: PathFit, from_: Variable, to: Variable) -> Inferred:
    """The correlation that the model implies: the sum of the products of the chains that Wright's rules allow."""
    return _within_one(fit.read("correlation", from_, to), fit.confidence)


@fit_metric(interval=True)
def residual_covariance(fit: PathFit, from_: Partner, to: Partner) -> Inferred:
    """The covariance of two variables' errors, for a pair listed under `covariances`."""
    return fit.read("error_covariance", from_, to)


@fit_metric(range=(-1, 1), interval=True)
def residual_correlation(fit: PathFit, from_: Partner, to: Partner) -> Inferred:
    """The correlation of two variables' errors, for a pair listed under `covariances`."""
    return _within_one(fit.read("error_correlation", from_, to), fit.confidence)


@fit_metric(range=POSITIVE)
def residual_variance(fit: PathFit, to: Outcome) -> float:
    """The variance of the variable's error."""
    return fit.read("error_covariance", to, to).value


@fit_metric(better="higher", range=(None, 1))
def r2(fit: PathFit, to: Outcome) -> float:
    """The share of the variable's variance that its causes explain."""
    return 1 - fit.read("standardized_error", to, to).value


@fit_metric(better="lower", range=POSITIVE)
def chi2(fit: PathFit) -> float:
    """The likelihood-ratio statistic against the saturated model."""
    return fit.chi2


@fit_metric(range=POSITIVE)
def df(fit: PathFit) -> float:
    """The number of variances and covariances less the number of parameters."""
    return fit.df


@fit_metric(range=SHARE, undefined="the model is saturated")
def chi2_p(fit: PathFit) -> float:
    """The p-value of the chi-square test. A small one says that the data contradict the diagram."""
    if fit.df == 0:
        raise Undefined("the model is saturated, so there is nothing to test")
    return chi_square_p(fit.chi2 / fit.chi2_scale, fit.df)


@fit_metric(better="higher", range=SHARE)
def cfi(fit: PathFit) -> float:
    """The comparative fit index, against a model in which only the exogenous variables covary."""
    misfit = max(fit.chi2 - fit.df, 0)
    return 1 - misfit / max(fit.baseline_chi2 - fit.baseline_df, misfit) if misfit else 1.0


@fit_metric(better="higher", undefined="the variables are no more related than by chance")
def tli(fit: PathFit) -> float:
    """The Tucker-Lewis index, which penalises parameters. It can exceed 1, and is 1 for a saturated model."""
    if fit.df == 0:
        return 1.0
    if fit.baseline_chi2 <= fit.baseline_df:
        # The denominator turns negative here, and the worse the model the higher its index would be.
        raise Undefined("the variables are no more related than by chance")
    return 1 - (fit.chi2 / fit.df - 1) / (fit.baseline_chi2 / fit.baseline_df - 1)


@fit_metric(better="lower", range=POSITIVE, interval=True)
def rmsea(fit: PathFit) -> Inferred:
    """The root mean square error of approximation, with an interval from the noncentral chi-square."""
    from scipy import special

    if fit.df == 0:
        return Inferred(0.0, 0.0, 0.0)
    tails = np.array([1 + fit.confidence, 1 - fit.confidence]) / 2
    scaled = fit.chi2 / fit.chi2_scale  # Brosseau-Liard, Savalei and Li (2012)
    # The noncentralities at which the statistic is each tail's quantile; 0 where even the central one lies above it.
    limits = np.where(special.chdtr(fit.df, scaled) > tails, special.chndtrinc(scaled, fit.df, tails), 0.0)
    misfit = fit.chi2_scale * np.array([max(scaled - fit.df, 0), *limits])
    value, low, high = np.sqrt(misfit / (fit.df * fit.rows))
    return Inferred(value, low, high)


@fit_metric(better="lower", range=POSITIVE)
def srmr(fit: PathFit) -> float:
    """The root mean square of the standardized differences between observed and implied (co)variances."""
    differences = (fit.observed - fit.implied)[np.tril_indices_from(fit.observed)]
    return float(np.sqrt(np.square(differences).mean()))


def _within_one(correlation: Inferred, confidence: float) -> Inferred:
    """An interval on Fisher's z scale."""
    std_error_of_z = (correlation.std_error or 0.0) / (1 - correlation.value**2)
    z = wald(np.arctanh(correlation.value), std_error_of_z, confidence, correlation.df or np.inf)
    return correlation._replace(low=np.tanh(np.float64(z.low)), high=np.tanh(np.float64(z.high)))
