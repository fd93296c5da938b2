"""The normal, binomial and Poisson families, each with its canonical link (McCullagh and Nelder, 1989, chapter 2).

`linear_predictor` is the design matrix times the coefficients, plus any offset. All values are by row.
"""

from typing import Protocol

import numpy as np
from scipy import special

from evalflow.fitting.sample import Floats

# A fitted mean can round to the edge of its range, where the variance is 0. Residuals are divided by the variance, so
# it is kept above 0, by too little to move a coefficient or an error.
_LEAST_BINOMIAL_VARIANCE = float(np.finfo(np.float64).eps)
_LEAST_POISSON_MEAN = 1e-100  # the cube of its inverse is still a number


class Family(Protocol):
    def link(self, mean: Floats) -> Floats:
        """The linear predictor that gives this mean."""

    def mean(self, linear_predictor: Floats) -> Floats:
        """The inverse of the link."""

    def variance(self, mean: Floats) -> Floats:
        """The variance function: the target's variance at a dispersion of 1."""

    def unit_deviance(self, target: Floats, linear_predictor: Floats) -> Floats:
        """Twice the log-likelihood that a row loses against a perfect prediction, at a dispersion of 1."""


class NormalFamily:
    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, linear_predictor: Floats) -> Floats:
        return linear_predictor

    def variance(self, mean: Floats) -> Floats:
        return np.broadcast_to(1.0, len(mean))

    def unit_deviance(self, target: Floats, linear_predictor: Floats) -> Floats:
        return np.square(target - linear_predictor)


class BinomialFamily:
    """Each row is one trial, with a target of 0 or 1."""

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def mean(self, linear_predictor: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-linear_predictor)))

    def variance(self, mean: Floats) -> Floats:
        return np.maximum(mean * (1 - mean), _LEAST_BINOMIAL_VARIANCE)

    def unit_deviance(self, target: Floats, linear_predictor: Floats) -> Floats:
        # From the log odds, which stay exact where the probability rounds to 0 or 1.
        log_odds_of_outcome = (2 * target - 1) * linear_predictor
        return np.asarray(-2 * special.log_expit(log_odds_of_outcome))


class PoissonFamily:
    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, linear_predictor: Floats) -> Floats:
        return np.maximum(np.exp(linear_predictor), _LEAST_POISSON_MEAN)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def unit_deviance(self, target: Floats, linear_predictor: Floats) -> Floats:
        """2 (y log(y / mean) − y + mean), where 0 log 0 is 0."""
        return np.asarray(2 * special.kl_div(target, np.exp(linear_predictor)))
