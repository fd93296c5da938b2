"""A fit's estimating equations, and the robust covariance of its coefficients where its rows are independent.

Covariances are on an orthonormal basis. HC3 is MacKinnon and White's (1985).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.basis import Basis
from evalflow.fitting.regressors import Matrix, Multiplier
from evalflow.fitting.sample import Floats

# A leverage this near to 1 is 1, but for rounding.
EXACT_FIT = 1e-9
# The samples that mislead are those that lack the long tail, so they understate the skewness. With this allowance, a
# one-sided test at 2.5% on 50 lognormal rows rejects under 5% of the time (benchmarks/uncertainty/coefficients.py).
_UNSEEN_SKEW = 1.5
_FEWEST_BLOCK_ROWS = 8192
_ALL = slice(None)


@dataclass(frozen=True, kw_only=True)
class EstimatingEquations:
    """Σ row × residual = 0 over the rows of the matrix, whose derivative is Σ row × rowᵀ × precision."""

    basis: Basis
    matrix: Matrix
    residual: Floats  # times the row's weight
    precision: Floats  # the row's weight times the family's variance
    variance: Floats  # of each `residual`, if the model is right and its dispersion is 1
    information: Arrowhead

    @cached_property
    def row_df(self) -> Floats:
        """Each row's share of the residual degrees of freedom: 1 − leverage."""
        leverage = self.matrix.distances(self.information)
        leverage *= self.precision
        return np.subtract(1, leverage, out=leverage)

    @cached_property
    def term_errors(self) -> Floats:
        """The classical ones, at a dispersion of 1."""
        return np.sqrt(self.basis.term_variances(self.information.inverse))

    @cached_property
    def influence(self) -> Multiplier:
        """How far a residual of 1 in each row moves each term, in units of `term_errors`."""
        by_term = self.basis.to_terms(self.information.inverse).T
        return self.matrix.multiplier(np.divide(by_term, self.term_errors[:, None], order="C"))

    def summed(self, function: Callable[[slice], Floats]) -> Floats:
        """Over blocks of rows, for a function that reads their influences."""
        rows, terms = self.matrix.shape
        _ = self.influence  # made once, before the threads ask for it
        return blocks.summed(function, blocks.row_blocks(rows, terms, fewest=max(_FEWEST_BLOCK_ROWS, 2 * terms)))

    def influences(self, at: slice, terms: slice = _ALL) -> Iterator[tuple[slice, Floats]]:
        """Terms × rows, for as many terms at a time as fit the cache."""
        first, last, _ = terms.indices(self.matrix.shape[1])
        for part in blocks.slices(last - first, blocks.BLOCK_CELLS // (at.stop - at.start)):
            some = slice(first + part.start, first + part.stop)
            yield some, self.influence(some, at)

    def sandwich(self, variances: Floats) -> Floats:
        """The coefficients' covariance, for independent residuals with these variances."""
        return self.information.solve(self.information.solve(self.matrix.gram(variances).dense()).T)

    @cached_property
    def expected_covariance(self) -> Floats:
        """For independent rows with a dispersion of 1."""
        return self.information.inverse if self.variance is self.precision else self.sandwich(self.variance)

    @property
    def left_out_residual(self) -> Floats:
        """What each residual would be without its row. A row that the model fits exactly, whatever its value, has 0."""
        return self.residual / np.where(self.row_df < EXACT_FIT, np.inf, self.row_df)


class Sandwich(NamedTuple):
    """All but the covariance have an entry for each term."""

    covariance: Floats
    unreliable: np.ndarray  # the term rests on too few rows or clusters to have an error
    design_df: Floats  # how many rows or clusters the error rests on in effect, less one
    df: Floats  # fewer still, where a few large residuals make up the error


def hc3_covariance(equations: EstimatingEquations) -> Floats:
    return equations.sandwich(np.square(equations.left_out_residual))


def by_row(equations: EstimatingEquations) -> Sandwich:
    """HC3. A row that the model fits exactly says nothing of the terms that it moves."""
    left_out = equations.left_out_residual
    left_out /= np.abs(left_out).max()  # so that no power overflows

    def power_sums(at: slice) -> Floats:
        variance = equations.variance[at]
        residual = left_out[at]
        squared = np.square(residual)
        of_exact_rows = variance * (equations.row_df[at] < EXACT_FIT)
        cubed = squared * residual
        for_fourths = np.square([variance, squared])
        sums = []
        for _, influence in equations.influences(at):
            power = np.square(influence)
            of_squares = [power @ each for each in (variance, of_exact_rows, squared)]
            influence *= power
            power *= power
            sums.append([*of_squares, influence @ cubed, *(power @ each for each in for_fourths)])
        return np.hstack(sums)

    expected, of_exact_rows, squares, cubes, expected_squares, fourths = equations.summed(power_sums)
    by_design = design_df(expected, expected_squares)
    return Sandwich(
        covariance=hc3_covariance(equations),
        unreliable=of_exact_rows / expected > EXACT_FIT,
        design_df=by_design,
        df=np.fmin.reduce([by_design, observed_df(squares, fourths), _df_for_skewness(cubes / squares**1.5)]),
    )


def at_least(covariance: Floats, floor: Floats) -> Floats:
    """Raises the covariance to the floor in each direction where it is lower. The floor is positive definite."""
    from scipy import linalg

    ratios, vectors = linalg.eigh(covariance, floor, check_finite=False)
    too_low = np.searchsorted(ratios, 1)
    shortfall = floor @ vectors[:, :too_low] * np.sqrt(1 - ratios[:too_low])
    return np.asarray(covariance + shortfall @ shortfall.T)


def design_df(variances: Floats, squared_variances: Floats) -> Floats:
    """The effective number of units, less one (Carter, Schnepel and Steigerwald, 2017), from sums over the units."""
    return np.asarray(np.square(variances) / squared_variances - 1)


def observed_df(squares: Floats, fourths: Floats) -> Floats:
    """Satterthwaite's, with each unit's squared variance estimated by a third of its influence's fourth power."""
    return np.asarray(3 * np.square(squares) / fourths - 1)


def _df_for_skewness(skewness: Floats) -> Floats:
    """The df whose t is as far beyond z as the longer tail of a skewed estimate's statistic is, at 95%.

    That tail is longer by (2z² + 1) / 6 times the skewness (Johnson, 1978), and Student's by z(z² + 1) / 4 over the df.
    """
    z = 1.96
    return np.asarray(z * (z**2 + 1) / 4 / ((2 * z**2 + 1) / 6 * _UNSEEN_SKEW * np.abs(skewness)))
