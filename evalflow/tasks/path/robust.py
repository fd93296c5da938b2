"""Whether a path model's errors are normal and of one variance, and the covariance of its estimates if they are not.

The rows are read in batches: once for each test, and once more if the sandwich is needed.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evalflow.fitting.assumptions import FALSE_ALARMS, any_rejects, excess_p, sum_of_squares
from evalflow.fitting.fits import skewed_upper_tail
from evalflow.fitting.sample import Floats
from evalflow.fitting.sandwich import EXACT_FIT, at_least
from evalflow.tasks.path.structure import Structure

# Each call reads the rows again, with the variables in the structure's order.
Batches = Callable[[], Iterable[Floats]]

# Below this, the z tests of maximum likelihood reject more than 6% of the time at a level of 5%, even on normal data.
FEW_ROWS = 60
_CELLS_AT_ONCE = 1 << 18  # 2 MB of scores, which fit the processor's cache
_FEWEST_BLOCK_ROWS = 256  # with fewer, Python's own time would outweigh the arithmetic


class Widened(NamedTuple):
    cause: str  # the code of a finding
    covariance: Floats  # of the parameters
    df: Floats  # of each parameter
    chi2_scale: float

    @property
    def affects_effects(self) -> bool:
        """Long tails alone leave right the chi-square, and the errors of effects in the variables' own units."""
        return self.cause != "long_tails"


class _Equation(NamedTuple):
    outcome: int
    causes: list[int]
    inverse: np.ndarray  # of the causes' correlation matrix


class Residuals:
    """A fitted model's errors, row by row. `batches` gives standardized rows."""

    def __init__(self, structure: Structure, parameters: Floats, observed: Floats, rows: int, batches: Batches) -> None:
        self.structure = structure
        self.rows = rows
        self.batches = batches
        self.observed = observed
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
        chi2_scale, is_inflated = self._chi2_scale(covariance)
        has_unequal_variance, has_long_tails = self._tests()
        if has_unequal_variance or is_inflated:
            cause = "heteroscedasticity"
        elif self.rows < FEW_ROWS:
            cause = "few_rows"
        elif has_long_tails:
            cause = "long_tails"
        else:
            return None
        robust_covariance, df = self._jackknife(covariance)
        # n / (n − terms) is about Bartlett's correction, for the chi-square of a small sample.
        return Widened(cause, robust_covariance, df, chi2_scale * self.rows / self._residual_df)

    @property
    def _residual_df(self) -> int:
        """That of the longest equation."""
        return self.rows - max(len(equation.causes) for equation in self.equations) - 1

    def _blocks(self) -> Iterator[Floats]:
        step = max(_CELLS_AT_ONCE // self.structure.size, _FEWEST_BLOCK_ROWS)
        for batch in self.batches():
            yield from (batch[start : start + step] for start in range(0, len(batch), step))

    def _leverage(self, block: Floats, equation: _Equation) -> Floats:
        causes = block[:, equation.causes]
        return np.asarray((1 + np.einsum("ij,ij->i", causes @ equation.inverse, causes)) / self.rows)

    def _tests(self) -> tuple[bool, bool]:
        """Each arrow's test for unequal variance, as in least squares; and each error's test for kurtosis."""
        cumulants = np.zeros((3, len(self.structure.arrows)))
        kurtosis = np.zeros(len(self.observed))
        for block in self._blocks():
            squares = np.square(block @ self.to_errors.T) / np.diag(self.error_covariance)
            kurtosis += np.square(squares).sum(axis=0) / self.rows
            cumulants += np.hstack([self._excess(block, squares[:, each.outcome], each) for each in self.equations])
        has_unequal_variance = any_rejects(excess_p(cumulants, self.rows))
        # The sample kurtosis of normal data has a variance of about 24 / n, and a third cumulant of about 1728 / n².
        kurtosis_p = skewed_upper_tail(kurtosis - 3, np.asarray(24 / self.rows), np.asarray(1728 / self.rows**2))
        return has_unequal_variance, any_rejects(kurtosis_p)

    def _excess(self, block: Floats, squares: Floats, equation: _Equation) -> Floats:
        """How far each coefficient's robust variance exceeds its classical one, as `sum_of_squares` gives it."""
        residual_df = self.rows - len(equation.causes) - 1
        df = 1 - self._leverage(block, equation)
        beyond_pooled = self._shares(block, equation) - df[:, None] / residual_df
        return sum_of_squares(beyond_pooled, squares * residual_df / self.rows, df)

    def _scores(self, block: Floats, errors: Floats) -> Floats:
        """The derivative of each row's log-likelihood by each parameter."""
        weighted_errors = errors @ self.error_precision  # Ψ⁻¹ × errors
        to, source = np.array(self.structure.arrows).T
        one, other = np.array(self.structure.cells).T
        by_cell = (weighted_errors[:, one] * weighted_errors[:, other] - self.error_precision[one, other]) / (
            1 + (one == other)
        )
        return np.hstack([weighted_errors[:, to] * block[:, source], by_cell])

    def _chi2_scale(self, covariance: Floats) -> tuple[float, bool]:
        """Satorra and Bentler's (1994) factor, though never below 1; and whether it is clearly above 1.

        It is the mean, over the rows and the degrees of freedom, of the squared distance of a row's cross-products
        from the sample's, in the directions that no parameter can take up.
        """
        if not self.structure.df:
            return 1.0, False
        relative = self.error_precision @ self.error_covariance
        total = 0.0
        total_of_squares = 0.0
        for block in self._blocks():
            errors = block @ self.to_errors.T
            weighted_errors = errors @ self.error_precision
            distance = np.square(np.einsum("ij,ij->i", weighted_errors, errors)) + np.trace(relative @ relative)
            distance -= 2 * np.einsum("ij,ij->i", weighted_errors @ self.error_covariance, weighted_errors)
            scores = self._scores(block, errors)
            in_parameters = self.rows * np.einsum("ij,ij->i", scores @ covariance, scores)
            beyond_parameters = (distance / 2 - in_parameters) / self.structure.df
            total += beyond_parameters.sum()
            total_of_squares += beyond_parameters @ beyond_parameters
        scale = total / self.rows
        variance = np.asarray(max(total_of_squares / self.rows - scale**2, 1e-12) / self.rows)
        p_value = skewed_upper_tail(np.asarray(scale - 1), variance, np.asarray(0.0))
        return max(float(scale), 1.0), bool(p_value < FALSE_ALARMS)

    def _jackknife(self, covariance: Floats) -> tuple[Floats, Floats]:
        """The sandwich, with each error enlarged for its row's leverage as in HC3; and each parameter's df."""
        robust = np.zeros_like(covariance)
        fourth_powers = np.zeros(len(covariance))
        squared_shares = np.zeros(len(self.structure.arrows))
        for block in self._blocks():
            errors = block @ self.to_errors.T
            for equation in self.equations:
                row_df = 1 - self._leverage(block, equation)
                errors[:, equation.outcome] /= np.where(row_df < EXACT_FIT, np.inf, row_df)
            influence = self._scores(block, errors) @ covariance
            robust += influence.T @ influence
            fourth_powers += np.square(np.square(influence)).sum(axis=0)
            shares = np.hstack([self._shares(block, equation) for equation in self.equations])
            squared_shares += np.square(shares).sum(axis=0)

        # As for a regression in sandwich.py: the least of the df that the residuals and the design allow.
        df = np.fmin(3 * np.square(np.diag(robust)) / fourth_powers - 1, self._residual_df)
        arrows = slice(len(squared_shares))
        df[arrows] = np.fmin(df[arrows], 1 / squared_shares - 1)
        return at_least(robust, covariance * self.rows / self._residual_df), np.maximum(df, 1)

    def _shares(self, block: Floats, equation: _Equation) -> Floats:
        """Each row's share of the variance of each of the equation's coefficients."""
        return np.asarray(
            np.square(block[:, equation.causes] @ equation.inverse) / np.diag(equation.inverse) / self.rows
        )
