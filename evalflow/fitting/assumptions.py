"""Tests of whether a fit's classical errors are too small.

Each is White's (1980, 1982) comparison of the robust variance with the classical one, made for one term at a time and
on one side. So it looks only for the failures that would let a gate pass, and has more power against them than an
omnibus test such as Breusch and Pagan's.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalflow.fitting.basis import NEGLIGIBLE, row_blocks
from evalflow.fitting.fits import skewed_upper_tail
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import EXACT_FIT, EstimatingEquations, by_cluster
from evalflow.intervals.distributions import chi_square_p

# benchmarks/uncertainty/coefficients.py simulates how often a true 0 passes with these two levels.
# Generous, since a false alarm only widens the intervals, and a miss narrows them.
FALSE_ALARMS = 0.1
# The terms share the false alarms, but only down to this level: many terms must not hide one term's failure.
_LOWEST_LEVEL = 0.01


def any_rejects(p_values: Floats, *, first_is_intercept: bool = False) -> bool:
    """The intercept's error seldom fails alone, so its test takes the least share of the false alarms."""
    tests = len(p_values) - 1 if first_is_intercept else len(p_values)
    levels = np.full(len(p_values), FALSE_ALARMS / max(tests, 1))  # Bonferroni's
    if first_is_intercept:
        levels[0] = 0
    return bool((p_values < np.maximum(levels, _LOWEST_LEVEL)).any())


def excess_p(cumulants: Floats, rows: int) -> Floats:
    """The one-sided p-value of each sum. `cumulants` holds the sums, their variances and their third cumulants."""
    # Where the robust variance is the classical one whatever the residuals, as for a mean, only rounding is left.
    variance = cumulants[1]
    testable = variance > NEGLIGIBLE / rows
    p_values = np.ones(len(testable))
    p_values[testable] = skewed_upper_tail(*cumulants[:, testable])
    return p_values


class _RowBlock(NamedTuple):
    """Some rows of a fit without weights."""

    at: slice
    shares: Floats  # each row's share of each term's classical variance
    df: Floats  # each row's share of the residual degrees of freedom: 1 − leverage


def _blocks_of(equations: EstimatingEquations) -> Iterator[_RowBlock]:
    inverse = np.linalg.inv(equations.information)
    variances = equations.term_variances(inverse)
    for at in row_blocks(equations.basis):
        influence = equations.basis[at] @ inverse
        leverage = np.einsum("ij,ij->i", influence, equations.basis[at]) * equations.precision[at]
        shares = np.square(influence @ equations.to_terms.T) * equations.precision[at, None] / variances
        yield _RowBlock(at, shares, 1 - leverage)


def sum_of_squares(weights: Floats, squares: Floats, df: Floats) -> Floats:
    """Σ weight × (square / df − 1) for each column of weights, with its second and third cumulant. Batches add up.

    Each square is taken as a chi-square on its `df` degrees of freedom.
    """
    scaled = weights / np.where(df < EXACT_FIT, np.inf, df)[:, None]
    squared = np.square(scaled)
    return np.array([(squares - df) @ scaled, 2 * df @ squared, 8 * df @ (squared * scaled)])


def has_unequal_variance(equations: EstimatingEquations, dispersion: float) -> bool:
    """For least squares: whether the rows that decide some coefficient vary more than the others do."""
    rows, terms = equations.basis.shape
    cumulants = np.zeros((3, terms))
    for block in _blocks_of(equations):
        beyond_pooled = block.shares - block.df[:, None] / (rows - terms)
        cumulants += sum_of_squares(beyond_pooled, np.square(equations.residual[block.at]) / dispersion, block.df)
    return any_rejects(excess_p(cumulants, rows), first_is_intercept=True)


def is_overdispersed(equations: EstimatingEquations) -> bool:
    """For Poisson's counts, by Dean and Lawless's (1989) statistic: over all rows, and over those of each term."""
    rows, terms = equations.basis.shape
    if rows == terms:
        return False
    cumulants = np.zeros((3, terms + 1))
    for block in _blocks_of(equations):
        residual = equations.residual[block.at]
        mean = equations.precision[block.at]
        weights = np.column_stack([block.shares, block.df / (rows - terms)])
        cumulants += sum_of_squares(weights, residual * (residual - 1) / mean, block.df)
        cumulants[2] += 4 / mean @ (np.square(weights) * weights)  # small counts are more skewed than a normal variable
    return any_rejects(excess_p(cumulants, rows), first_is_intercept=True)


def misses_probabilities(equations: EstimatingEquations, probability: Floats) -> bool:
    """For a logistic fit, whose variance can be wrong only where its probabilities are.

    A squared residual less its variance is (1 − 2p) times the residual, so the statistic is linear in the residuals.
    The fit forces the part of it that lies along the terms to be zero, so that part is taken out first.
    """
    terms = equations.basis.shape[1]
    variance_slope = 1 - 2 * probability  # the derivative of p(1 − p)
    products = np.zeros((terms, terms))
    for block in _blocks_of(equations):
        products += equations.basis[block.at].T @ (block.shares * variance_slope[block.at, None])
    along_terms = np.linalg.solve(equations.information, products)

    cumulants = np.zeros((3, terms))
    for block in _blocks_of(equations):
        variance = equations.precision[block.at]
        weights = (
            block.shares * (variance_slope[block.at] / variance)[:, None] - equations.basis[block.at] @ along_terms
        )
        squared = np.square(weights)
        third_cumulant = variance * variance_slope[block.at]
        cumulants += np.array(
            [equations.residual[block.at] @ weights, variance @ squared, third_cumulant @ (squared * weights)]
        )
    return any_rejects(excess_p(cumulants, len(probability)), first_is_intercept=True)


def groups_differ_more(equations: EstimatingEquations, group: Indices, covariance: Floats) -> bool:
    """For a multilevel fit: whether some coefficient varies between the groups more than its error allows."""
    plain = by_cluster(equations, group, jackknife=False)
    jackknife = by_cluster(equations, group, jackknife=True)
    # CR1 errs low about as far as CR3 errs high.
    observed = np.sqrt(equations.term_variances(plain.covariance) * equations.term_variances(jackknife.covariance))
    ratio = observed / equations.term_variances(covariance)
    p_values = np.where(plain.unreliable, 1.0, chi_square_p(ratio * plain.design_df, plain.design_df))
    return any_rejects(p_values, first_is_intercept=True)
