"""The profiled likelihood of a linear mixed model, from each group's cross-products.

This is lme4's formulation (Bates, Mächler, Bolker and Walker, 2015). statsmodels' MixedLM is not used: with random
slopes it can report convergence far from the maximum, and it passes over every group in Python at each step.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from evalflow.fitting.fits import FitFailure
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import cross_products

# The likelihood of a small sample can have several maxima.
_STARTS = (1.0, 0.15, 8.0)
# BFGS only has to come near the maximum. Newton's method finishes, and from there needs two or three steps.
_SEARCH_TOLERANCE = 1e-7
_NEWTON_STEPS = 20
_LAST_STEP = 1e-6  # as a share of theta
_SINGULAR = 1e-4  # the limit of lme4's isSingular
# As a share of theta. Near the cube root of the rounding error, where central differences are most exact.
_DIFFERENCE_STEP = 1e-5


class Profile(NamedTuple):
    """The best fixed effects and residual variance, for given random effects."""

    deviance: float
    gradient: Floats
    coefficients: Floats
    covariance: Floats
    residual_variance: float
    group_effects: Floats


@dataclass(frozen=True)
class Likelihood:
    """A function of `theta`: the lower triangle of the root of the random effects' covariance over the residual's.

    X is the design matrix of the fixed effects, Z that of the random ones, and y the target. With Λ for the root, a
    group's rows have the covariance V = I + ZΛΛᵀZᵀ, times the residual variance.
    """

    rows: int
    total: Floats  # [X y]ᵀ [X y]
    zz: Floats  # ZᵀZ, by group
    zd: Floats  # Zᵀ [X y], by group
    restricted: bool = True

    @classmethod
    def of(cls, fixed: Floats, random: Floats, target: Floats, group: Indices) -> "Likelihood":
        data = np.column_stack([fixed, target])
        return cls(len(data), data.T @ data, cross_products(group, random, random), cross_products(group, random, data))

    @property
    def df(self) -> int:
        fixed_effects = len(self.total) - 1
        return self.rows - fixed_effects if self.restricted else self.rows

    def root(self, theta: Floats) -> Floats:
        root = np.zeros(self.zz.shape[1:])
        root[np.tril_indices_from(root)] = theta
        return root

    def profile(self, theta: Floats) -> Profile:
        root = self.root(theta)
        inner = np.eye(len(root)) + root.T @ self.zz @ root  # has V's determinant
        shrink = root @ np.linalg.inv(inner) @ root.T  # V⁻¹ = I − Z shrink Zᵀ, by Woodbury's identity
        effects = shrink @ self.zd

        # Generalized least squares, from [X y]ᵀ V⁻¹ [X y].
        whitened = self.total - np.tensordot(self.zd, effects, axes=((0, 1), (0, 1)))
        inverse = np.linalg.inv(whitened[:-1, :-1])
        coefficients = inverse @ whitened[:-1, -1]
        to_residual = np.append(-coefficients, 1.0)  # [X y] times this is the residual
        variance = to_residual @ whitened @ to_residual / self.df
        deviance = np.linalg.slogdet(inner)[1].sum() + self.df * (1 + np.log(2 * np.pi * variance))

        # The deviance's derivative by ΛΛᵀ, and from that by theta.
        weighted_zd = self.zd - self.zz @ effects  # Zᵀ V⁻¹ [X y]
        residual = weighted_zd @ to_residual
        by_covariance = (self.zz - self.zz @ shrink @ self.zz).sum(axis=0) - residual.T @ residual / variance
        if self.restricted:
            deviance -= np.linalg.slogdet(inverse)[1]
            by_covariance -= np.tensordot(weighted_zd[..., :-1] @ inverse, weighted_zd[..., :-1], axes=((0, 2), (0, 2)))
        gradient = (2 * by_covariance @ root)[np.tril_indices_from(root)]
        return Profile(deviance, gradient, coefficients, variance * inverse, variance, effects @ to_residual)

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The deviance's Hessian, and the gradient of the coefficients' covariance, by central differences."""
        size = _DIFFERENCE_STEP * max(np.abs(theta).max(), 1e-2)
        pairs = [(self.profile(theta + step), self.profile(theta - step)) for step in size * np.eye(len(theta))]
        hessian = np.array([up.gradient - down.gradient for up, down in pairs]) / (2 * size)
        covariance_gradient = np.array([up.covariance - down.covariance for up, down in pairs]) / (2 * size)
        return (hessian + hessian.T) / 2, covariance_gradient

    def search(self, starts: list[Floats]) -> Floats:
        """The lowest deviance that BFGS finds from any of the starts."""
        groups = len(self.zz)

        def objective(theta: Floats) -> tuple[float, Floats]:
            deviance, gradient, *_ = self.profile(theta)
            return (deviance / groups, gradient / groups) if np.isfinite(deviance) else (np.inf, np.zeros_like(theta))

        found = [
            optimize.minimize(objective, start, jac=True, method="BFGS", tol=_SEARCH_TOLERANCE) for start in starts
        ]
        return np.asarray(min(found, key=lambda each: each.fun).x)

    def maximise(self) -> Floats:
        """Raises FitFailure unless the result is a true maximum, inside the range of the variances."""
        identity = np.eye(self.zz.shape[1])[np.tril_indices(self.zz.shape[1])]
        with np.errstate(all="ignore"):
            try:
                return self._polish(self.search([size * identity for size in _STARTS]))
            except np.linalg.LinAlgError:
                raise _no_maximum() from None

    def _polish(self, theta: Floats) -> Floats:
        for _ in range(_NEWTON_STEPS):
            if np.linalg.svd(self.root(theta), compute_uv=False).min() < _SINGULAR:
                raise FitFailure(
                    "singular_fit", "singular fit: a random effect has no variance, or two are perfectly correlated"
                )
            hessian, _ = self.derivatives(theta)
            gradient = self.profile(theta).gradient
            np.linalg.cholesky(hessian)  # raises unless this is a maximum
            step = np.linalg.solve(hessian, gradient)
            theta = theta - step
            if np.abs(step).max() < _LAST_STEP * np.abs(theta).max():
                return theta
        raise _no_maximum()


def _no_maximum() -> FitFailure:
    return FitFailure("non_convergence", "non-convergence: the data do not determine the variance components")
