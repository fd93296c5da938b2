"""Robust covariances of coefficients, on an orthonormal basis.

HC3 is MacKinnon and White's (1985). CR1 and CR3 are as in MacKinnon, Nielsen and Webb (2023).
"""

from typing import NamedTuple

import numpy as np

from evalflow.fitting.sample import Floats, Indices

# An error estimated from fewer clusters than this is no estimate: with a cluster's own indicator it is about zero.
FEWEST_CLUSTERS = 3
# A leverage this near to 1 is 1, but for rounding.
EXACT_FIT = 1e-9
# The samples that mislead are those that lack the long tail, so they understate the skewness. With this allowance, a
# one-sided test at 2.5% on 50 lognormal rows rejects under 5% of the time (benchmarks/uncertainty/coefficients.py).
_UNSEEN_SKEW = 1.5
_NUMBERS_AT_ONCE = 4_000_000  # 32 MB of the clusters' information matrices


class EstimatingEquations(NamedTuple):
    """A fit's estimating equations: Σ basis × residual = 0, whose derivative is Σ basis × basis × precision."""

    basis: Floats
    residual: Floats  # times the row's weight
    precision: Floats  # the row's weight times the family's variance
    variance: Floats  # of each `residual`, if the model is right and its dispersion is 1
    information: Floats
    to_terms: Floats  # turns coefficients on the basis into coefficients on the terms

    def term_variances(self, covariance: np.ndarray) -> Floats:
        return np.asarray(((self.to_terms @ covariance) * self.to_terms).sum(axis=1))

    def expected_covariance(self) -> Floats:
        """For independent rows with a dispersion of 1. Without weights, it is the inverse of the information."""
        inverse = np.linalg.inv(self.information)
        return np.asarray(inverse @ ((self.basis.T * self.variance) @ self.basis) @ inverse)


class Sandwich(NamedTuple):
    """All but the covariance have an entry for each term."""

    covariance: Floats
    unreliable: np.ndarray  # the term rests on too few rows or clusters to have an error
    design_df: Floats  # how many rows or clusters the error rests on in effect, less one
    df: Floats  # fewer still, where a few large residuals make up the error


def by_row(equations: EstimatingEquations) -> Sandwich:
    """HC3. A row that the model fits exactly, whatever its value, says nothing of the terms that it moves."""
    influence = equations.basis @ np.linalg.inv(equations.information)
    leverage = np.einsum("ij,ij->i", influence, equations.basis) * equations.precision
    residual_df = 1 - leverage
    exact = residual_df < EXACT_FIT
    shares = _as_shares(np.square(influence @ equations.to_terms.T) * equations.variance[:, None])
    influence *= (equations.residual / np.where(exact, np.inf, residual_df))[:, None]
    design_df = _design_df(shares)
    on_terms = influence @ equations.to_terms.T
    return Sandwich(
        covariance=influence.T @ influence,
        unreliable=shares[exact].sum(axis=0) > EXACT_FIT,
        design_df=design_df,
        df=np.fmin.reduce([design_df, _observed_df(on_terms), _df_for_skewness(on_terms)]),
    )


def by_cluster(equations: EstimatingEquations, cluster: Indices, *, jackknife: bool) -> Sandwich:
    """CR1, as Stata and R's sandwich have it for linear models; or CR3, which leaves out each cluster in turn."""
    rows, terms = equations.basis.shape
    inverse = np.linalg.inv(equations.information)
    totals = totals_by(cluster, equations.basis * equations.residual[:, None])
    count = len(totals)
    if jackknife:
        shifts = _shifts_without(equations, cluster, totals)
        correction = (count - 1) / count
    else:
        shifts = totals @ inverse
        correction = count / max(count - 1, 1) * (rows - 1) / max(rows - terms, 1)
    row_variances = np.square(equations.basis @ (equations.to_terms @ inverse).T) * equations.variance[:, None]
    design_df = _design_df(_as_shares(totals_by(cluster, row_variances)))
    return Sandwich(
        covariance=correction * shifts.T @ shifts,
        unreliable=design_df < FEWEST_CLUSTERS - 1 - 1e-9,  # less a margin for rounding
        design_df=design_df,
        df=np.fmin(design_df, _observed_df(shifts @ equations.to_terms.T)),
    )


def at_least(covariance: Floats, floor: Floats) -> Floats:
    """Raises the covariance to the floor in each direction where it is lower. The floor is positive definite."""
    root = np.linalg.cholesky(floor)
    whiten = np.linalg.inv(root)
    ratios, directions = np.linalg.eigh(whiten @ covariance @ whiten.T)
    directions = root @ directions
    return np.asarray((directions * np.maximum(ratios, 1)) @ directions.T)


def _as_shares(variances: Floats) -> Floats:
    return np.asarray(variances / variances.sum(axis=0))


def _design_df(shares: Floats) -> Floats:
    """The effective number of units, less one (Carter, Schnepel and Steigerwald, 2017)."""
    return np.asarray(1 / np.square(shares).sum(axis=0) - 1)


def _observed_df(influence: Floats) -> Floats:
    """Satterthwaite's, with each unit's squared variance estimated by a third of its influence's fourth power."""
    return np.asarray(3 / np.square(_as_shares(np.square(influence))).sum(axis=0) - 1)


def _df_for_skewness(influence: Floats) -> Floats:
    """The df whose t is as far beyond z as the longer tail of a skewed estimate's statistic is, at 95%.

    That tail is longer by (2z² + 1) / 6 times the skewness (Johnson, 1978), and Student's by z(z² + 1) / 4 over the df.
    """
    scaled = influence / np.linalg.norm(influence, axis=0)
    skewness = _UNSEEN_SKEW * np.abs((np.square(scaled) * scaled).sum(axis=0))
    z = 1.96
    return np.asarray(z * (z**2 + 1) / 4 / ((2 * z**2 + 1) / 6 * skewness))


def totals_by(cluster: Indices, matrix: Floats) -> Floats:
    return np.column_stack([np.bincount(cluster, column) for column in matrix.T])


def _shifts_without(equations: EstimatingEquations, cluster: Indices, totals: Floats) -> Floats:
    """How far the coefficients move when each cluster is left out."""
    terms = equations.basis.shape[1]
    # The ridge keeps a direction that only one cluster informs from being singular; its total is zero there.
    information = equations.information + np.eye(terms) * 1e-12 * np.trace(equations.information)
    step = max(_NUMBERS_AT_ONCE // terms**2, 1)
    shifts = np.empty_like(totals)
    for first in range(0, len(totals), step):
        rows = (cluster >= first) & (cluster < first + step)
        own = cross_products(
            cluster[rows] - first, equations.basis[rows] * equations.precision[rows, None], equations.basis[rows]
        )
        shifts[first : first + step] = np.linalg.solve(information - own, totals[first : first + step, :, None])[..., 0]
    return shifts


def cross_products(group: Indices, left: Floats, right: Floats) -> Floats:
    """leftᵀ right over the rows of each group, stacked."""
    return np.stack([totals_by(group, right * column[:, None]) for column in left.T], axis=1)
