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
_NEWTON_STEPS = 20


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
    """A function of `theta`: the lower triangle of the root of the random effects' covariance over the residual's."""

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
        return self.rows - (len(self.total) - 1) * self.restricted

    def root(self, theta: Floats) -> Floats:
        root = np.zeros(self.zz.shape[1:])
        root[np.tril_indices_from(root)] = theta
        return root

    def profile(self, theta: Floats) -> Profile:
        root = self.root(theta)
        inner = np.eye(len(root)) + root.T @ self.zz @ root
        shrink = root @ np.linalg.inv(inner) @ root.T
        effects = shrink @ self.zd
        whitened = self.total - np.tensordot(self.zd, effects, axes=((0, 1), (0, 1)))
        inverse = np.linalg.inv(whitened[:-1, :-1])
        coefficients = inverse @ whitened[:-1, -1]
        to_residual = np.append(-coefficients, 1.0)
        variance = to_residual @ whitened @ to_residual / self.df
        deviance = np.linalg.slogdet(inner)[1].sum() + self.df * (1 + np.log(2 * np.pi * variance))

        left = self.zd - self.zz @ effects
        residual = left @ to_residual
        slope = (self.zz - self.zz @ shrink @ self.zz).sum(axis=0) - residual.T @ residual / variance
        if self.restricted:
            deviance -= np.linalg.slogdet(inverse)[1]
            slope -= np.tensordot(left[..., :-1] @ inverse, left[..., :-1], axes=((0, 2), (0, 2)))
        gradient = (2 * slope @ root)[np.tril_indices_from(root)]
        return Profile(deviance, gradient, coefficients, variance * inverse, variance, effects @ to_residual)

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The deviance's Hessian, and the gradient of the coefficients' covariance, by central differences."""
        size = 1e-5 * max(np.abs(theta).max(), 1e-2)
        pairs = [(self.profile(theta + step), self.profile(theta - step)) for step in size * np.eye(len(theta))]
        hessian = np.array([up.gradient - down.gradient for up, down in pairs]) / (2 * size)
        return (hessian + hessian.T) / 2, np.array([up.covariance - down.covariance for up, down in pairs]) / (2 * size)

    def search(self, starts: list[Floats]) -> Floats:
        """The lowest deviance that BFGS finds from any of the starts."""
        groups = len(self.zz)

        def objective(theta: Floats) -> tuple[float, Floats]:
            deviance, gradient, *_ = self.profile(theta)
            return (deviance / groups, gradient / groups) if np.isfinite(deviance) else (np.inf, np.zeros_like(theta))

        found = [optimize.minimize(objective, start, jac=True, method="BFGS", tol=1e-7) for start in starts]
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
            if np.linalg.svd(self.root(theta), compute_uv=False).min() < 1e-4:  # the limit of lme4's isSingular
                raise FitFailure(
                    "singular_fit", "singular fit: a random effect has no variance, or two are perfectly correlated"
                )
            hessian, gradient = self.derivatives(theta)[0], self.profile(theta).gradient
            np.linalg.cholesky(hessian)  # raises unless this is a maximum
            step = np.linalg.solve(hessian, gradient)
            theta = theta - step
            if np.abs(step).max() < 1e-6 * np.abs(theta).max():
                return theta
        raise _no_maximum()


def _no_maximum() -> FitFailure:
    return FitFailure("non_convergence", "non-convergence: the data do not determine the variance components")
