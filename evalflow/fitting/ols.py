"""Least squares, which needs one step and estimates its own residual variance."""

from functools import cached_property

import numpy as np

from evalflow.fitting import assumptions
from evalflow.fitting.families import NormalFamily
from evalflow.fitting.fits import PERFECT_FIT, FitFailure, OlsFit
from evalflow.fitting.linear import Linear, newton_step
from evalflow.fitting.sample import Floats, Sample
from evalflow.intervals.distributions import critical


class Ols(Linear):
    family = NormalFamily()
    result = OlsFit

    def predict(self, sample: Sample) -> dict[str, Floats]:
        """With a prediction interval, which allows for the residual spread and for the coefficients' errors."""
        matrix = self.basis.project(self.design.matrix(sample))
        mean = self._mean(matrix)
        variance = self._dispersion + np.einsum("ij,ij->i", matrix @ self._textbook_errors().covariance, matrix)
        half_width = critical(1 - self.confidence, self._df) * np.sqrt(variance)
        return {"prediction": mean, "lower": mean - half_width, "upper": mean + half_width}

    def _solve(self) -> Floats:
        if self._df < 1:
            raise FitFailure("collinearity", f"too few rows: {len(self.sample):,} for as many terms")
        # Starting from the mean keeps a large mean from costing precision.
        start = self._null_solution()
        score = self.matrix.T @ (self._weights * (self.sample.target - start[0]))
        return start + newton_step(score, self._information)

    def _failed_assumption(self) -> str | None:
        return "heteroscedasticity" if assumptions.has_unequal_variance(self._equations, self._dispersion) else None

    @property
    def _precision(self) -> Floats:
        return self._weights

    @cached_property
    def _information(self) -> Floats:
        return self.matrix.T @ self.matrix if self.weight is None else super()._information

    @property
    def _dispersion(self) -> float:
        return float(self._deviance / self._df)

    @property
    def _df(self) -> float:
        return len(self.sample) - len(self.design.products)

    @property
    def _is_perfect(self) -> bool:
        return bool(np.sqrt(self._dispersion) <= PERFECT_FIT * np.abs(self.sample.target).max())

    def _lacking_errors(self) -> dict[str, str]:
        return dict.fromkeys(self.design.terms, "the fit is perfect: no residuals are left") if self._is_perfect else {}

    def _log_likelihood(self) -> float:
        rows = len(self.sample)
        return np.inf if self._is_perfect else float(-rows / 2 * (np.log(2 * np.pi * self._deviance / rows) + 1))
