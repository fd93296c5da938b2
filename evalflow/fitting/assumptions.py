"""Tests of whether a fit's classical errors are too small.

Each is White's (1980, 1982) comparison of the robust variance with the classical one, made for one term at a time and
on one side. So it looks only for the failures that would let a gate pass, and has more power against them than an
omnibus test such as Breusch and Pagan's.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.clustered import Clustered
from evalflow.fitting.collinearity import NEGLIGIBLE
from evalflow.fitting.fits import PRECAUTION, skewed_upper_tail
from evalflow.fitting.regressors import Regressors
from evalflow.fitting.sample import Floats
from evalflow.fitting.sandwich import EXACT_FIT, EstimatingEquations
from evalflow.intervals.distributions import chi_square_p

# benchmarks/uncertainty/coefficients.py simulates how often a true 0 passes with these two levels.
# Generous, since a false alarm only widens the intervals, and a miss narrows them.
FALSE_ALARMS = 0.1
# The terms share the false alarms, but only down to this level: many terms must not hide one term's failure.
_LOWEST_LEVEL = 0.01
# A finding states a failure as a fact, so all the terms together may raise a false one only this often.
FALSE_FINDINGS = 0.01
_TERMS_AT_ONCE = 256  # the tests may stop between two batches


class Evidence(IntEnum):
    """Against an assumption."""

    NONE = 0
    HINT = 1  # enough to widen the errors, though chance may explain it
    CLEAR = 2

    def cause(self, failure: str) -> str:
        """Why the errors are widened. `failure` is the code of a finding, which only clear evidence gives."""
        return failure if self is Evidence.CLEAR else PRECAUTION


def evidence_in(p_values: Floats, *, first_is_intercept: bool = False) -> Evidence:
    return _evidence(p_values, _levels(len(p_values), first_is_intercept), len(p_values))


def _evidence(p_values: Floats, levels: Floats, tests: int) -> Evidence:
    """From some of so many tests."""
    if (p_values < FALSE_FINDINGS / tests).any():  # Bonferroni's level
        return Evidence.CLEAR
    return Evidence.HINT if (p_values < levels).any() else Evidence.NONE


def _levels(tests: int, first_is_intercept: bool) -> Floats:
    """The intercept's error seldom fails alone, so its test takes the least share of the false alarms."""
    levels = np.full(tests, FALSE_ALARMS / max(tests - first_is_intercept, 1))  # Bonferroni's
    if first_is_intercept:
        levels[0] = 0
    return np.asarray(np.maximum(levels, _LOWEST_LEVEL))


def excess_p(cumulants: Floats, rows: int) -> Floats:
    """The one-sided p-value of each sum. `cumulants` holds the sums, their variances and their third cumulants."""
    # Where the robust variance is the classical one whatever the residuals, as for a mean, only rounding is left.
    variance = cumulants[1]
    testable = variance > NEGLIGIBLE / rows
    p_values = np.ones(len(testable))
    p_values[testable] = skewed_upper_tail(*cumulants[:, testable])
    return p_values


def _evidence_of_terms(equations: EstimatingEquations, cumulants_of: Callable[[slice], Floats], tests: int) -> Evidence:
    """`cumulants_of` takes a slice of the terms. The false alarms are shared among so many tests, the terms' first."""
    rows, terms = equations.matrix.shape
    levels = _levels(tests, first_is_intercept=True)
    absorbed = equations.basis.design.absorbed
    evidence = Evidence.NONE
    for some in blocks.slices(terms, _TERMS_AT_ONCE):
        # A hint has settled the errors, and a finding alone is not worth a test for each of thousands of levels.
        has_only_levels = some.start in absorbed and some.stop - 1 in absorbed
        if evidence is Evidence.CLEAR or (evidence is Evidence.HINT and has_only_levels):
            continue
        evidence = max(evidence, _evidence(excess_p(cumulants_of(some), rows), levels[some], tests))
    return evidence


def _power_sums(weights: Floats, factors: tuple[Floats, Floats, Floats]) -> Floats:
    """For each row of weights, Σ weight × first factor, Σ weight² × second factor and Σ weight³ × third factor."""
    first = weights @ factors[0]
    powers = np.square(weights)
    second = powers @ factors[1]
    powers *= weights
    return np.array([first, second, powers @ factors[2]])


def _chi_square_factors(squares: Floats, df: Floats) -> tuple[Floats, Floats, Floats]:
    """The value, the variance and the third cumulant of square / df − 1, if the square is a chi-square on that df."""
    per_df = 1 / np.where(df < EXACT_FIT, np.inf, df)
    return (squares - df) * per_df, 2 * per_df, 8 * np.square(per_df)


def sum_of_squares(weights: Floats, squares: Floats, df: Floats) -> Floats:
    """Σ weight × (square / df − 1) for each row of weights, with its second and third cumulant. Batches add up."""
    return _power_sums(weights, _chi_square_factors(squares, df))


def unequal_variance(equations: EstimatingEquations, dispersion: float) -> Evidence:
    """For least squares without weights: whether the rows that decide some coefficient vary more than the others do."""
    rows, terms = equations.matrix.shape
    row_df = equations.row_df

    def of_block(some: slice, at: slice) -> Floats:
        factors = _chi_square_factors(np.square(equations.residual[at]) / dispersion, row_df[at])
        pooled = row_df[at] / (rows - terms)
        sums = []
        for _, shares in equations.influences(at, some):
            shares *= shares  # each row's share of each term's classical variance
            shares -= pooled
            sums.append(_power_sums(shares, factors))
        return np.hstack(sums)

    return _evidence_of_terms(equations, lambda some: equations.summed(partial(of_block, some)), terms)


def overdispersion(equations: EstimatingEquations) -> Evidence:
    """For Poisson's counts, by Dean and Lawless's (1989) statistic: over all rows, and over those of each term."""
    rows, terms = equations.matrix.shape
    if rows == terms:
        return Evidence.NONE
    row_df = equations.row_df
    mean = equations.precision

    def factors_of(at: slice) -> tuple[Floats, Floats, Floats]:
        residual = equations.residual[at]
        value, variance, third_cumulant = _chi_square_factors(residual * (residual - 1) / mean[at], row_df[at])
        return value, variance, third_cumulant + 4 / mean[at]  # small counts are more skewed than a normal variable

    def of_block(some: slice, at: slice) -> Floats:
        factors = factors_of(at)
        return np.hstack(
            [_power_sums(np.square(each) * mean[at], factors) for _, each in equations.influences(at, some)]
        )

    tests = terms + 1
    cumulants = equations.summed(lambda at: _power_sums(row_df[None, at] / (rows - terms), factors_of(at)))
    overall = _evidence(excess_p(cumulants, rows), _levels(tests, first_is_intercept=True)[-1:], tests)
    if overall is Evidence.CLEAR:
        return overall
    return max(overall, _evidence_of_terms(equations, lambda some: equations.summed(partial(of_block, some)), tests))


def wrong_probabilities(equations: EstimatingEquations, matrix: Regressors, probability: Floats) -> Evidence:
    """For a logistic fit, whose variance can be wrong only where its probabilities are.

    A squared residual less its variance is (1 − 2p) times the residual, so the statistic is linear in the residuals.
    The fit forces the part of it that lies along the terms to be zero, so that part is taken out first.
    """
    variance = equations.precision
    variance_slope = 1 - 2 * probability  # the derivative of p(1 − p)

    def products(some: slice, at: slice) -> Floats:
        factor = variance[at] * variance_slope[at]
        return np.vstack([matrix[at].totals(np.square(each) * factor) for _, each in equations.influences(at, some)])

    def cumulants_of(some: slice) -> Floats:
        along_terms = equations.information.solve(equations.summed(partial(products, some)))

        def of_block(at: slice) -> Floats:
            factors = equations.residual[at], variance[at], variance[at] * variance_slope[at]
            sums = []
            for terms, weights in equations.influences(at, some):
                weights *= weights
                weights *= variance_slope[at]
                weights -= matrix[at].times(along_terms[terms.start - some.start : terms.stop - some.start])
                sums.append(_power_sums(weights, factors))
            return np.hstack(sums)

        return equations.summed(of_block)

    return _evidence_of_terms(equations, cumulants_of, matrix.shape[1])


def group_differences(groups: Clustered, covariance: Floats) -> Evidence:
    """For a multilevel fit: whether some coefficient varies between the groups more than its error allows."""
    term_variances = groups.equations.basis.term_variances
    plain = groups.plain
    # CR1 errs low about as far as CR3 errs high.
    observed = np.sqrt(term_variances(plain.covariance) * term_variances(groups.jackknife.covariance))
    ratio = observed / term_variances(covariance)
    p_values = np.where(plain.unreliable, 1.0, chi_square_p(ratio * plain.design_df, plain.design_df))
    return evidence_in(p_values, first_is_intercept=True)
