"""The `fit.` values that only multilevel models have."""

import numpy as np

from evalflow.fitting.fits import RESIDUAL, Component, MultilevelFit
from evalflow.fitting.metrics import POSITIVE, SHARE, fit_metric


@fit_metric(range=POSITIVE)
def variance(fit: MultilevelFit, term: Component) -> float:
    """The variance between groups of the `intercept` or of a random slope, or the `residual` variance."""
    if term == RESIDUAL:
        return fit.residual_variance
    return float(np.diag(fit.random_covariance)[fit.random_terms.index(term)])


@fit_metric(range=SHARE)
def icc(fit: MultilevelFit) -> float:
    """The intraclass correlation: the groups' share of the variance that the features leave.

    With random slopes, the groups' variance is its mean over the rows (Johnson, 2014).
    """
    return fit.group_variance / (fit.group_variance + fit.residual_variance)


@fit_metric(better="higher", range=SHARE)
def r2_marginal(fit: MultilevelFit) -> float:
    """The share of the variance that the features explain (Nakagawa and Schielzeth, 2013)."""
    return fit.fixed_variance / (fit.fixed_variance + fit.group_variance + fit.residual_variance)


@fit_metric(better="higher", range=SHARE)
def r2_conditional(fit: MultilevelFit) -> float:
    """The share of the variance that the features and the groups explain together."""
    return 1 - fit.residual_variance / (fit.fixed_variance + fit.group_variance + fit.residual_variance)
