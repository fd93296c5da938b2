"""Least squares, which needs one step and estimates its own residual variance."""

from functools import cached_property

import numpy as np

from evalflow.fitting import assumptions
from evalflow.fitting.fits import FitFailure, OlsFit
from evalflow.fitting.linear import Linear, newton_step
from evalflow.fitting.sample import Floats, Sample
from evalflow.intervals.distributions import critical


class Ols(Linear):
    family_name, result = "Gaussian", OlsFit

    def predict(self, sample: Sample) -> dict[str, Floats]:
        """With a prediction interval, which allows for the residual spread and for the coefficients' errors."""
        matrix = self.basis.project(self.design.matrix(sample))
        mean = self._mean(matrix)
        variance = self._dispersion + np.einsum("ij,ij->i", matrix @ self._textbook_errors().covariance, matrix)
        reach = critical(1 - self.confidence, self._df) * np.sqrt(variance)
        return {"prediction": mean, "lower": mean - reach, "upper": mean + reach}

    def _solve(self) -> Floats:
        if self._df < 1:
            raise FitFailure("collinearity", f"too few rows: {len(self.sample):,} for as many terms")
        start = self._null_solution()
        return start + newton_step(self._model(slice(None)), start, self._information)

    def _failed_assumption(self) -> str | None:
        return "heteroscedasticity" if assumptions.has_unequal_variance(self._scores, self._dispersion) else None

    @property
    def _precision(self) -> Floats:
        return self._weights

    @cached_property
    def _information(self) -> Floats:
        return self.matrix.T @ self.matrix if self.weight is None else super()._information

    @cached_property
    def _squared_error(self) -> float:
        return float(self._weights @ np.square(self.sample.target - self.fitted))

    @property
    def _dispersion(self) -> float:
        return float(self._squared_error / self._df)

    @property
    def _df(self) -> float:
        return len(self.sample) - len(self.design.products)

    @property
    def _is_perfect(self) -> bool:
        return bool(np.sqrt(self._dispersion) <= 1e-13 * np.abs(self.sample.target).max())

    def _lacking_errors(self) -> dict[str, str]:
        return dict.fromkeys(self.design.terms, "the fit is perfect: no residuals are left") if self._is_perfect else {}

    def _log_likelihood(self) -> float:
        rows = len(self.sample)
        return np.inf if self._is_perfect else float(-rows / 2 * (np.log(2 * np.pi * self._squared_error / rows) + 1))
