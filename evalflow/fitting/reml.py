"""The profiled likelihood of a linear mixed model, from each group's cross-products.

This is lme4's formulation (Bates, Mächler, Bolker and Walker, 2015). statsmodels' MixedLM is not used: with random
slopes it can report convergence far from the maximum, and it passes over every group in Python at each step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from evalflow.fitting.fits import FitFailure
from evalflow.fitting.regressors import Regressors
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.whitened import cross_products, totals_by_group

# The likelihood of a small sample can have several maxima.
_STARTS = (1.0, 0.15, 8.0)
# BFGS only has to come near the maximum. Newton's method finishes, and from there needs two or three steps.
_SEARCH_TOLERANCE = 1e-7
_NEWTON_STEPS = 20
_LAST_STEP = 1e-6  # as a share of theta
_SINGULAR = 1e-4  # the limit of lme4's isSingular
# As a share of theta. Near the cube root of the rounding error, where central differences are most exact.
_DIFFERENCE_STEP = 1e-5
# Up to so many groups for each fixed effect, one eigendecomposition costs less than the solves of a search.
_GROUPS_WORTH_ROTATING = 4
_NO_INFORMATION = 1e-10  # as a share of the rows of the largest group


class Profile(NamedTuple):
    """The best fixed effects, within the likelihood's span, and residual variance, for given random effects."""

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

    X is orthonormal. Only so many of its directions as there are random effects can meet Z. Along the others the fit is
    least squares, whatever theta is, so they are only counted.
    """

    rows: int
    fixed_effects: int
    span: Floats  # the directions of X that are kept, as columns
    total: Floats  # [X y]ᵀ [X y]
    zz: Floats  # ZᵀZ, by group
    zd: Floats  # Zᵀ [X y], by group
    restricted: bool = True

    @classmethod
    def of(cls, fixed: Regressors, random: Floats, target: Floats, group: Indices) -> "Likelihood":
        """`random` is effects × rows. The target is what least squares on X leaves over."""
        rows, columns = fixed.shape
        zx = totals_by_group(fixed, group, random)
        groups, effects, _ = zx.shape
        span = np.eye(columns)
        if groups * effects < columns:
            span, triangle = np.linalg.qr(zx.reshape(-1, columns).T)
            zx = triangle.T.reshape(groups, effects, -1)
        total = rows * np.eye(span.shape[1] + 1)
        total[-1, :-1] = total[:-1, -1] = fixed.totals(target) @ span
        total[-1, -1] = target @ target
        zd = np.concatenate([zx, cross_products(group, random, target[None])], axis=2)
        return cls(rows, columns, span, total, cross_products(group, random, random), zd)

    @property
    def df(self) -> int:
        return self.rows - self.fixed_effects if self.restricted else self.rows

    def covariance(self, profile: Profile) -> Floats:
        """Of all the fixed effects."""
        of_least_squares = profile.residual_variance / self.rows
        excess = profile.covariance - of_least_squares * np.eye(len(profile.covariance))
        covariance = self.span @ excess @ self.span.T
        covariance[np.diag_indices_from(covariance)] += of_least_squares
        return np.asarray(covariance)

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
            deviance += (self.fixed_effects - len(inverse)) * np.log(self.rows) - np.linalg.slogdet(inverse)[1]
            zx = weighted_zd[..., :-1]
            by_covariance -= np.tensordot(np.tensordot(zx, inverse, axes=1), zx, axes=((0, 2), (0, 2)))
        gradient = (2 * by_covariance @ root)[np.tril_indices_from(root)]
        return Profile(deviance, gradient, coefficients, variance * inverse, variance, effects @ to_residual)

    def derivatives(self, theta: Floats, of: Callable[[Profile], Floats]) -> Floats:
        """By each element of theta, stacked; from central differences."""
        size = _DIFFERENCE_STEP * max(np.abs(theta).max(), 1e-2)
        steps = size * np.eye(len(theta))
        differences = [of(self.profile(theta + step)) - of(self.profile(theta - step)) for step in steps]
        return np.array(differences) / (2 * size)

    def hessian(self, theta: Floats) -> Floats:
        """The deviance's."""
        hessian = self.derivatives(theta, lambda profile: profile.gradient)
        return (hessian + hessian.T) / 2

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
                simplest = self._simplest()
                return simplest._polish(simplest.search([size * identity for size in _STARTS]))
            except np.linalg.LinAlgError:
                raise _no_maximum() from None

    def _simplest(self) -> "Likelihood":
        """With the same restricted deviance. For a random intercept alone, that can be one without fixed effects.

        It is the likelihood of what X leaves of y and Z. The eigenvectors of that Z's cross-products take the place of
        the groups, since they are orthogonal too.
        """
        groups, effects, columns = self.zd.shape
        if effects > 1 or groups > _GROUPS_WORTH_ROTATING * (columns - 1):
            return self
        zx = self.zd[:, 0, :-1]
        xy = self.total[-1, :-1]
        sizes, vectors = np.linalg.eigh(np.diag(self.zz[:, 0, 0]) - zx @ zx.T / self.rows)
        zy = (self.zd[:, 0, -1] - zx @ xy / self.rows) @ vectors
        zz, zd = np.where(sizes > _NO_INFORMATION * self.zz.max(), [sizes, zy], 0)[..., None, None]
        total = self.total[-1:, -1:] - xy @ xy / self.rows
        return Likelihood(self.rows, self.fixed_effects, self.span[:, :0], total, zz, zd)

    def _polish(self, theta: Floats) -> Floats:
        for _ in range(_NEWTON_STEPS):
            if np.linalg.svd(self.root(theta), compute_uv=False).min() < _SINGULAR:
                raise FitFailure(
                    "singular_fit", "singular fit: a random effect has no variance, or two are perfectly correlated"
                )
            hessian = self.hessian(theta)
            gradient = self.profile(theta).gradient
            np.linalg.cholesky(hessian)  # raises unless this is a maximum
            step = np.linalg.solve(hessian, gradient)
            theta = theta - step
            if np.abs(step).max() < _LAST_STEP * np.abs(theta).max():
                return theta
        raise _no_maximum()


def _no_maximum() -> FitFailure:
    return FitFailure("non_convergence", "non-convergence: the data do not determine the variance components")
