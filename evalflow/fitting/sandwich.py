"""Robust covariances of coefficients, on an orthonormal basis."""

from typing import NamedTuple

import numpy as np

from evalflow.fitting.sample import Floats, Indices

# An error estimated from fewer clusters than this is no estimate: with a cluster's own indicator it is about zero.
FEWEST_CLUSTERS = 3
_NUMBERS_AT_ONCE = 4_000_000


class Scores(NamedTuple):
    """A fit's estimating equations: Σ basis × residual = 0, whose derivative is Σ basis × basis × precision."""

    basis: Floats
    residual: Floats
    precision: Floats
    information: Floats


class Sandwich(NamedTuple):
    covariance: Floats
    unreliable: np.ndarray  # for each term


def by_row(scores: Scores, to_terms: Floats) -> Sandwich:
    """HC3. A row that the model fits exactly, whatever its value, says nothing of the terms that it moves."""
    influence = scores.basis @ np.linalg.inv(scores.information)
    unexplained = 1 - np.einsum("ij,ij->i", influence, scores.basis) * scores.precision
    exact = unexplained < 1e-9
    moved = np.square(influence[exact] @ to_terms.T).T @ scores.precision[exact]
    influence *= (scores.residual / np.where(exact, np.inf, unexplained))[:, None]
    return Sandwich(influence.T @ influence, moved > 1e-9 * _model_variance(scores, to_terms))


def by_cluster(scores: Scores, to_terms: Floats, cluster: Indices, *, jackknife: bool) -> Sandwich:
    """CR1, as Stata and R's sandwich have it for linear models; or CR3, which leaves out each cluster in turn."""
    rows, terms = scores.basis.shape
    inverse = np.linalg.inv(scores.information)
    totals = totals_by(cluster, scores.basis * scores.residual[:, None])
    count = len(totals)
    if jackknife:
        shifts, correction = _shifts_without(scores, cluster, totals), (count - 1) / count
    else:
        shifts, correction = totals @ inverse, count / max(count - 1, 1) * (rows - 1) / max(rows - terms, 1)
    variance = np.square(scores.basis @ (to_terms @ inverse).T) * scores.precision[:, None]
    shares = totals_by(cluster, variance) / _model_variance(scores, to_terms)
    effective_clusters = 1 / np.square(shares).sum(axis=0)
    return Sandwich(correction * shifts.T @ shifts, effective_clusters < FEWEST_CLUSTERS - 1e-9)


def _model_variance(scores: Scores, to_terms: Floats) -> Floats:
    return np.diag(to_terms @ np.linalg.solve(scores.information, to_terms.T))


def totals_by(cluster: Indices, matrix: Floats) -> Floats:
    return np.column_stack([np.bincount(cluster, column) for column in matrix.T])


def _shifts_without(scores: Scores, cluster: Indices, totals: Floats) -> Floats:
    """How far the coefficients move when each cluster is left out."""
    terms = scores.basis.shape[1]
    # The ridge keeps a direction that only one cluster informs from being singular; its total is zero there.
    information = scores.information + np.eye(terms) * 1e-12 * np.trace(scores.information)
    step = max(_NUMBERS_AT_ONCE // terms**2, 1)
    shifts = np.empty_like(totals)
    for first in range(0, len(totals), step):
        rows = (cluster >= first) & (cluster < first + step)
        own = cross_products(
            cluster[rows] - first, scores.basis[rows] * scores.precision[rows, None], scores.basis[rows]
        )
        shifts[first : first + step] = np.linalg.solve(information - own, totals[first : first + step, :, None])[..., 0]
    return shifts


def cross_products(group: Indices, left: Floats, right: Floats) -> Floats:
    """leftᵀ right over the rows of each group, stacked."""
    return np.stack([totals_by(group, right * column[:, None]) for column in left.T], axis=1)
