"""Whether a path model's errors are normal and of one variance, and the covariance of its estimates if they are not.

The rows are read in batches: once for the tests, and once more if the sandwich is needed.
"""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.assumptions import Evidence, evidence_in, excess_p, sum_of_squares
from evalflow.fitting.fits import PRECAUTION, skewed_upper_tail
from evalflow.fitting.sample import Floats
from evalflow.fitting.sandwich import EXACT_FIT, at_least, design_df, observed_df
from evalflow.tasks.path.moments import Moments
from evalflow.tasks.path.structure import Structure

# Each call reads the rows again, with the variables in the structure's order.
Batches = Callable[[], Iterable[Floats]]

# Below this, the z tests of maximum likelihood reject more than 6% of the time at a level of 5%, even on normal data.
FEW_ROWS = 60
_FEWEST_BLOCK_ROWS = 4096  # each equation takes several steps of Python for a block


class Widened(NamedTuple):
    cause: str  # the code of a finding, or PRECAUTION
    covariance: Floats  # of the parameters
    df: Floats  # of each parameter
    chi2_scale: float
    # Long tails alone leave right the chi-square, and the errors of effects in the variables' own units.
    affects_effects: bool


class _Equation(NamedTuple):
    outcome: int
    causes: list[int]
    inverse: np.ndarray  # of the causes' correlation matrix


class Residuals:
    """A fitted model's errors, row by row. A block holds some standardized rows, as variables × rows."""

    def __init__(self, structure: Structure, parameters: Floats, moments: Moments, batches: Batches) -> None:
        self.structure = structure
        self.moments = moments
        self.rows = moments.rows
        self.batches = batches
        observed = moments.correlation
        direct, errors = structure.matrices(parameters)
        self.to_errors = np.eye(len(direct)) - direct
        self.error_precision = np.linalg.inv(errors)
        self.error_covariance = self.to_errors @ observed @ self.to_errors.T
        self.equations = []
        for outcome in sorted({to for to, _ in structure.arrows}):
            causes = structure.causes_of(outcome)
            self.equations.append(_Equation(outcome, causes, np.linalg.inv(observed[np.ix_(causes, causes)])))

    def widened(self, covariance: Floats) -> Widened | None:
        """None if the data show nothing against the normal theory, whose covariance is given."""
        cumulants, fourth_powers, distances = self._sum_over_rows(lambda block: self._test_sums(block, covariance))
        chi2_scale, of_inflation = self._chi2_scale(*distances / self.rows)
        against_effects = {
            "heteroscedasticity": max(of_inflation, evidence_in(excess_p(cumulants, self.rows))),
            "few_rows": Evidence.CLEAR if self.rows < FEW_ROWS else Evidence.NONE,
        }
        evidence = against_effects | {"long_tails": self._long_tails(fourth_powers / self.rows)}
        if not any(evidence.values()):
            return None
        cause = next((code for code, each in evidence.items() if each is Evidence.CLEAR), PRECAUTION)
        robust_covariance, df = self._jackknife(covariance)
        # n / (n − terms) is about Bartlett's correction, for the chi-square of a small sample.
        chi2_scale *= self.rows / self._residual_df
        return Widened(cause, robust_covariance, df, chi2_scale, affects_effects=any(against_effects.values()))

    @property
    def _residual_df(self) -> int:
        """That of the longest equation."""
        return self.rows - max(len(equation.causes) for equation in self.equations) - 1

    def _sum_over_rows(self, function: Callable[[Floats], list[Floats]]) -> list[Floats]:
        """The function gives several sums over a block."""
        mean = self.moments.mean[:, None]
        spread = self.moments.spread[:, None]

        def of_rows(rows: Floats) -> list[Floats]:
            return function(np.subtract(rows.T, mean, order="C") / spread)

        parts = (
            batch[at]
            for batch in self.batches()
            for at in blocks.row_blocks(len(batch), self.structure.size, fewest=_FEWEST_BLOCK_ROWS)
        )
        return reduce(lambda total, more: list(map(operator.add, total, more)), blocks.each(of_rows, parts))

    def _shares_and_df(self, block: Floats, equation: _Equation) -> tuple[Floats, Floats]:
        """Each row's share of the variance of each of the equation's coefficients; and 1 − its leverage."""
        causes = block[equation.causes]
        influence = np.dot(equation.inverse, causes)
        leverage = (1 + np.einsum("ij,ij->j", influence, causes)) / self.rows
        return np.square(influence) / (np.diag(equation.inverse)[:, None] * self.rows), 1 - leverage

    def _test_sums(self, block: Floats, covariance: Floats) -> list[Floats]:
        """For each arrow's test for unequal variance, each error's test for kurtosis, and the chi-square's scale."""
        errors = self.to_errors @ block
        squares = np.square(errors) / np.diag(self.error_covariance)[:, None]
        cumulants = np.hstack([self._excess(block, squares[each.outcome], each) for each in self.equations])
        distances = self._distances(block, errors, covariance) if self.structure.df else np.zeros(0)
        fourth_powers = np.einsum("ij,ij->i", squares, squares)
        return [cumulants, fourth_powers, np.array([distances.sum(), blocks.dot(distances, distances)])]

    def _long_tails(self, kurtosis: Floats) -> Evidence:
        # The sample kurtosis of normal data has a variance of about 24 / n, and a third cumulant of about 1728 / n².
        return evidence_in(skewed_upper_tail(kurtosis - 3, np.asarray(24 / self.rows), np.asarray(1728 / self.rows**2)))

    def _excess(self, block: Floats, squares: Floats, equation: _Equation) -> Floats:
        """How far each coefficient's robust variance exceeds its classical one, as `sum_of_squares` gives it."""
        residual_df = self.rows - len(equation.causes) - 1
        shares, df = self._shares_and_df(block, equation)
        return sum_of_squares(shares - df / residual_df, squares * (residual_df / self.rows), df)

    def _scores(self, block: Floats, weighted_errors: Floats) -> Floats:
        """The derivative of each row's log-likelihood by each parameter, given Ψ⁻¹ × errors."""
        heads, tails = self.structure.ends
        arrows = len(self.structure.arrows)
        one, other = heads[arrows:], tails[arrows:]
        scores = weighted_errors[heads]
        scores[:arrows] *= block[tails[:arrows]]
        by_cell = scores[arrows:]
        by_cell *= weighted_errors[other]
        by_cell -= self.error_precision[one, other][:, None]
        by_cell[: len(block)] /= 2  # the variances come first
        return np.asarray(scores)

    def _distances(self, block: Floats, errors: Floats, covariance: Floats) -> Floats:
        """The squared distance of each row's cross-products from the sample's, for each degree of freedom.

        Only the directions count that no parameter can take up.
        """
        relative = self.error_precision @ self.error_covariance
        weighted_errors = self.error_precision @ errors
        distance = np.square(np.einsum("ij,ij->j", weighted_errors, errors)) + (relative * relative.T).sum()
        distance -= 2 * np.einsum("ij,ij->j", self.error_covariance @ weighted_errors, weighted_errors)
        scores = self._scores(block, weighted_errors)
        in_parameters = self.rows * np.einsum("ij,ij->j", covariance @ scores, scores)
        return np.asarray((distance / 2 - in_parameters) / self.structure.df)

    def _chi2_scale(self, mean: float, mean_square: float) -> tuple[float, Evidence]:
        """Satorra and Bentler's (1994) factor is the mean of `_distances`, though never below 1 here.

        Also gives the evidence that it is above 1.
        """
        variance = np.asarray(max(mean_square - mean**2, 1e-12) / self.rows)
        p_value = skewed_upper_tail(np.asarray(mean - 1), variance, np.asarray(0.0))
        return max(float(mean), 1.0), evidence_in(np.atleast_1d(p_value))

    def _jackknife(self, covariance: Floats) -> tuple[Floats, Floats]:
        """The sandwich, with each error enlarged for its row's leverage as in HC3; and each parameter's df."""

        def sums(block: Floats) -> list[Floats]:
            errors = self.to_errors @ block
            squared_shares = []
            for equation in self.equations:
                shares, row_df = self._shares_and_df(block, equation)
                errors[equation.outcome] /= np.where(row_df < EXACT_FIT, np.inf, row_df)
                squared_shares.append(np.einsum("ij,ij->i", shares, shares))
            influence = covariance @ self._scores(block, self.error_precision @ errors)
            squares = np.square(influence)
            return [influence @ influence.T, np.einsum("ij,ij->i", squares, squares), np.concatenate(squared_shares)]

        robust, fourth_powers, squared_shares = self._sum_over_rows(sums)
        # As for a regression: the least of the df that the residuals and the design allow.
        df = np.fmin(observed_df(np.diag(robust), fourth_powers), self._residual_df)
        arrows = slice(len(squared_shares))
        df[arrows] = np.fmin(df[arrows], design_df(np.ones(1), squared_shares))
        return at_least(robust, covariance * self.rows / self._residual_df), np.maximum(df, 1)
