"""Least squares, which needs one step and estimates its own residual variance."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.fitting import assumptions, blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.clustered import Clustered
from evalflow.fitting.families import NormalFamily
from evalflow.fitting.fits import PERFECT_FIT, FitFailure, OlsFit
from evalflow.fitting.linear import Linear, newton_step
from evalflow.fitting.regressors import Regressors
from evalflow.fitting.sample import Factor, Floats, Sample
from evalflow.fitting.sandwich import EstimatingEquations, hc3_covariance
from evalflow.intervals.distributions import critical


class Ols(Linear):
    family = NormalFamily()
    result = OlsFit
    failure = "heteroscedasticity"

    def predict(self, sample: Sample) -> dict[str, Floats]:
        if self.has_robust_textbook_errors:
            covariance = self.robust_covariance(self._equations, self.sample.cluster)
        else:
            covariance = self._information.inverse_part * self._dispersion
        critical_t = float(critical(1 - self.confidence, self._df))
        return Predictor(self.solution, covariance, self._dispersion, critical_t).predict(self.basis.project(sample))

    def robust_covariance(self, equations: EstimatingEquations, cluster: Factor | None) -> Arrowhead:
        """The textbook's, as far as a prediction needs it."""
        if cluster is None:
            covariance = hc3_covariance(equations)
        else:
            covariance = Clustered(equations, cluster.dense()).covariance(jackknife=self.spec.errors == "hc3")
        return Arrowhead.within(covariance, self.matrix.levels)

    def _solve(self) -> Floats:
        if self._df < 1:
            raise FitFailure("collinearity", f"too few rows: {len(self.sample):,} for as many terms")

        def score(at: slice) -> Floats:
            # Starting from the mean keeps a large mean from costing precision.
            return self.matrix[at].totals(self._weighted(self.sample.target[at] - self._null_rate, at))

        step = newton_step(blocks.summed(score, self.matrix.blocks), self._information)
        return self.basis.constant(self._null_rate) + step

    def _evidence_of_failure(self) -> assumptions.Evidence:
        return assumptions.unequal_variance(self._equations, self._dispersion)

    @cached_property
    def _precision(self) -> Floats:
        return self.weights

    @cached_property
    def _information(self) -> Arrowhead:
        return self.matrix.gram(self.weight)

    @property
    def _linear_predictor(self) -> Floats:
        return self.fitted

    @property
    def _dispersion(self) -> float:
        return float(self._deviance / self._df)

    @property
    def _df(self) -> float:
        return len(self.sample) - len(self.design.products)

    @cached_property
    def _is_perfect(self) -> bool:
        target = self.sample.target
        return bool(np.sqrt(self._dispersion) <= PERFECT_FIT * max(target.max(), -target.min()))

    def _lacking_errors(self) -> dict[str, str]:
        return dict.fromkeys(self.design.terms, "the fit is perfect: no residuals are left") if self._is_perfect else {}

    def _log_likelihood(self) -> float:
        rows = len(self.sample)
        return np.inf if self._is_perfect else float(-rows / 2 * (np.log(2 * np.pi * self._deviance / rows) + 1))


class Predictor(NamedTuple):
    """Its interval allows for the residual spread and for the coefficients' errors."""

    solution: Floats
    covariance: Arrowhead
    dispersion: float
    critical_t: float

    def predict(self, rows: Regressors) -> dict[str, Floats]:
        mean = rows.times(self.solution)
        half_width = self.critical_t * np.sqrt(self.dispersion + rows.quadratic(self.covariance))
        return {"prediction": mean, "lower": mean - half_width, "upper": mean + half_width}
