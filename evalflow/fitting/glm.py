"""Logistic and Poisson regression, by maximum likelihood."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import special

from evalflow.errors import listing
from evalflow.fitting import assumptions, families
from evalflow.fitting.basis import involved, null_space
from evalflow.fitting.fits import FitFailure, LogisticFit, PoissonFit, are_whole
from evalflow.fitting.linear import Linear, newton_step
from evalflow.fitting.sample import Floats, Sample

MOST_ITERATIONS = 100
# Steps are on the orthonormal basis, so their sizes do not depend on the features' units.
# Newton's method squares the error at each step, so the result of a step this small is exact to about 1e-10.
_LAST_STEP = 1e-5
# A step this small is taken without checking the deviance, which would cost a pass over the rows.
_SAFE_STEP = 0.1
# A fit to this many of the rows is a cheap start that saves about half of the passes over all of them.
_ROWS_FOR_A_START = 30_000
# That start pays for itself only if it reads at most one row in this many.
_LEAST_STRIDE = 4
# A mean this near to the edge of its range is taken to be on its way there.
_CERTAIN = 1e-8


@dataclass(frozen=True)
class _GlmLikelihood:
    """The likelihood of some rows, as a function of the coefficients on the basis."""

    family: families.Family
    matrix: Floats
    target: Floats
    weight: Floats
    offset: Floats | float

    def mean(self, solution: Floats) -> Floats:
        return self.family.mean(self.matrix @ solution + self.offset)

    def deviance(self, solution: Floats) -> float:
        return float(self.weight @ self.family.unit_deviance(self.target, self.matrix @ solution + self.offset))

    def step_from(self, solution: Floats) -> Floats:
        """Newton's step, halved until it lowers the deviance, so that an outlying row cannot make it overshoot."""
        mean = self.mean(solution)
        score = self.matrix.T @ (self.weight * (self.target - mean))
        information = (self.matrix.T * (self.weight * self.family.variance(mean))) @ self.matrix
        step = newton_step(score, information)
        if np.abs(step).max() <= _SAFE_STEP:
            return step
        deviance = self.deviance(solution)
        # `not <=` also holds for NaN, which an overflow gives.
        while np.abs(step).max() > _SAFE_STEP and not self.deviance(solution + step) <= deviance:
            step /= 2
        return step


class Glm(Linear):
    def _is_at_edge(self, target: Floats) -> np.ndarray:
        """Which targets the mean can approach but never reach."""
        raise NotImplementedError

    def _solve(self) -> Floats:
        all_rows = self._likelihood()
        stride = len(self.sample) // _ROWS_FOR_A_START
        if stride >= _LEAST_STRIDE:
            with suppress(FitFailure):  # some of the rows can be separated although all of them are not
                start = self._maximise(self._likelihood(stride), self._null_solution())
                return self._maximise(all_rows, start)
        return self._maximise(all_rows, self._null_solution())

    def _likelihood(self, stride: int = 1) -> _GlmLikelihood:
        """Of one row in every `stride`."""
        return _GlmLikelihood(
            self.family,
            matrix=np.asfortranarray(self.matrix[::stride]),
            target=self.sample.target[::stride],
            weight=self._weights[::stride],
            offset=0.0 if self.sample.exposure is None else np.log(self.sample.exposure[::stride]),
        )

    def _maximise(self, likelihood: _GlmLikelihood, solution: Floats) -> Floats:
        target = likelihood.target
        if np.ptp(target) == 0 and self._is_at_edge(target).all():
            raise FitFailure("separation", "separation: every row has the same outcome")
        converged = False
        for _ in range(MOST_ITERATIONS):
            step = likelihood.step_from(solution)
            solution = solution + step
            converged = np.abs(step).max() < _LAST_STEP
            if converged:
                break
        self._refuse_separation(likelihood, solution)
        if not converged:
            raise FitFailure("non_convergence", f"non-convergence: no solution after {MOST_ITERATIONS} iterations")
        return solution

    def _refuse_separation(self, likelihood: _GlmLikelihood, solution: Floats) -> None:
        """The likelihood has no maximum if some direction moves only rows that are already predicted with certainty.

        That is complete or quasi-complete separation (Albert and Anderson, 1984).
        """
        target = likelihood.target
        certain = self._is_at_edge(target) & (np.abs(target - likelihood.mean(solution)) < _CERTAIN)
        if not certain.any():
            return
        uncertain_rows = likelihood.matrix[~certain]
        directions = null_space(uncertain_rows.T @ uncertain_rows / len(target))
        if directions.size:
            on_standardized_terms = self.basis.rotation @ directions * self.basis.spread[:, None]
            culprits = listing(involved(on_standardized_terms[1:], self.design.terms[1:]), most=8)
            raise FitFailure(
                "separation",
                f"separation: the outcome of {certain.sum():,} of {len(target):,} rows follows from {culprits}",
            )


class Logistic(Glm):
    family = families.BinomialFamily()
    result = LogisticFit

    def predict(self, sample: Sample) -> dict[str, Floats]:
        return {"score": super().predict(sample)["prediction"]}

    def _is_at_edge(self, target: Floats) -> np.ndarray:
        return np.ones(len(target), dtype=bool)

    def _log_likelihood(self) -> float:
        """A perfect prediction of 0s and 1s has a log-likelihood of 0."""
        return -self._deviance / 2

    def _failed_assumption(self) -> str | None:
        return "misfit" if assumptions.misses_probabilities(self._equations, self.fitted) else None


class Poisson(Glm):
    family = families.PoissonFamily()
    result = PoissonFit

    def _is_at_edge(self, target: Floats) -> np.ndarray:
        return np.asarray(target == 0)

    def _log_likelihood(self) -> float:
        target = self.sample.target
        return float(np.sum(target * self._linear_predictor - self.fitted - special.gammaln(target + 1)))

    def _failed_assumption(self) -> str | None:
        return "overdispersion" if assumptions.is_overdispersed(self._equations) else None

    @property
    def _cautious_dispersion(self) -> float:
        """As for quasi-Poisson errors, since a small group can lack the large counts that would show its spread."""
        squares = self._weights @ np.square(self.sample.target - self.fitted)
        dispersion = float(squares / (self._weights @ self.fitted)) * len(self.sample) / max(self._residual_weight, 1)
        # A target that is no count has no natural scale, so its dispersion may be below 1.
        return max(dispersion, 1.0) if are_whole(self.sample.target) or not dispersion else dispersion
