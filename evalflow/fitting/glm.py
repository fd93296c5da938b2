"""Logistic and Poisson regression, by maximum likelihood."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from evalflow.errors import listing
from evalflow.fitting import assumptions, blocks, families
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.collinearity import NEGLIGIBLE, involved
from evalflow.fitting.fits import FitFailure, LogisticFit, PoissonFit, are_whole
from evalflow.fitting.linear import Linear, newton_step
from evalflow.fitting.regressors import Regressors
from evalflow.fitting.sample import Floats, Sample

MOST_ITERATIONS = 100
# A step's size is how far it moves a level or a column of the basis, so it does not depend on the features' units.
# Newton's method squares the error at each step, so the result of a step this small is exact to about 1e-10.
_LAST_STEP = 1e-5
# A step this small is taken without checking the deviance, which would cost a pass over the rows.
_SAFE_STEP = 0.1
# A fit to this many of the rows is a cheap start that saves about half of the passes over all of them.
_ROWS_FOR_A_START = 30_000
_ROWS_FOR_A_TERM = 100  # of that fit, at least
# That start pays for itself only if it reads at most one row in this many.
_LEAST_STRIDE = 4
# A mean this near to the edge of its range is taken to be on its way there.
_CERTAIN = 1e-8


@dataclass(frozen=True)
class _GlmLikelihood:
    """The likelihood of some rows, as a function of the coefficients on the basis."""

    family: families.Family
    matrix: Regressors
    target: Floats
    weight: Floats
    offset: Floats

    def linear_predictor(self, solution: Floats, at: slice = slice(None)) -> Floats:
        return self.matrix[at].times(solution) + self.offset[at]

    def deviance(self, solution: Floats) -> float:
        def of_block(at: slice) -> float:
            return blocks.dot(
                self.weight[at], self.family.unit_deviance(self.target[at], self.linear_predictor(solution, at))
            )

        return blocks.summed(of_block, self.matrix.blocks)

    def misses(self, solution: Floats) -> Floats:
        """How far each row's mean is from its target."""

        def of_block(at: slice) -> Floats:
            return np.abs(self.target[at] - self.family.mean(self.linear_predictor(solution, at)))

        return blocks.joined(of_block, self.matrix.blocks)

    def size(self, step: Floats) -> float:
        levels = self.matrix.levels
        return float(np.abs(np.append(step[:levels] * self.matrix.scale, step[levels:])).max())

    def step_from(self, solution: Floats) -> Floats:
        """Newton's step, halved until it lowers the deviance, so that an outlying row cannot make it overshoot."""

        def derivatives(at: slice) -> tuple[Floats, Arrowhead]:
            rows = self.matrix[at]
            mean = self.family.mean(self.linear_predictor(solution, at))
            score = rows.totals(self.weight[at] * (self.target[at] - mean))
            return score, rows.gram(self.weight[at] * self.family.variance(mean))

        parts = blocks.each(derivatives, self.matrix.blocks)
        score, information = next(parts)
        for more_score, more_information in parts:
            score += more_score
            information += more_information
        step = newton_step(score, information)
        if self.size(step) <= _SAFE_STEP:
            return step
        deviance = self.deviance(solution)
        # `not <=` also holds for NaN, which an overflow gives.
        while _SAFE_STEP < self.size(step) < np.inf and not self.deviance(solution + step) <= deviance:
            step /= 2
        return step


class Glm(Linear):
    def _is_at_edge(self, target: Floats) -> np.ndarray:
        """Which targets the mean can approach but never reach."""
        raise NotImplementedError

    @cached_property
    def _linear_predictor(self) -> Floats:
        return self._likelihood().linear_predictor(self.solution)

    def _solve(self) -> Floats:
        all_rows = self._likelihood()
        start = self._means_of_levels()
        stride = len(self.sample) // max(_ROWS_FOR_A_START, _ROWS_FOR_A_TERM * len(start))
        if stride >= _LEAST_STRIDE:
            with suppress(FitFailure):  # some of the rows can be separated although all of them are not
                return self._maximise(all_rows, self._maximise(self._likelihood(stride), start))
        return self._maximise(all_rows, start)

    def _means_of_levels(self) -> Floats:
        """A start. Each level gets one more row, an average one, which keeps its mean inside the range."""
        exposure = self.weights if self.sample.exposure is None else self._weighted(self.sample.exposure)
        totals = self.matrix.by_level(self._weighted(self.sample.target)) + self._null_rate * exposure.mean()
        return self.basis.constant(self.family.link(totals / (self.matrix.by_level(exposure) + exposure.mean())))

    def _likelihood(self, stride: int = 1) -> _GlmLikelihood:
        """Of one row in every `stride`."""
        rows = slice(None) if stride == 1 else np.arange(0, len(self.sample), stride)
        target = self.sample.target[rows]
        exposure = self.sample.exposure
        offset = blocks.constant(0.0, len(target)) if exposure is None else np.log(exposure[rows])
        return _GlmLikelihood(self.family, self.matrix[rows], target, self.weights[rows], offset)

    def _maximise(self, likelihood: _GlmLikelihood, solution: Floats) -> Floats:
        self._refuse_one_outcome(likelihood)
        converged = False
        for _ in range(MOST_ITERATIONS):
            step = likelihood.step_from(solution)
            solution = solution + step
            converged = likelihood.size(step) < _LAST_STEP
            if converged:
                break
        is_near = likelihood.misses(solution) < _CERTAIN
        self._refuse_separation(likelihood.matrix, self._is_at_edge(likelihood.target) & is_near)
        if not converged:
            raise FitFailure("non_convergence", f"non-convergence: no solution after {MOST_ITERATIONS} iterations")
        return solution

    def _refuse_one_outcome(self, likelihood: _GlmLikelihood) -> None:
        """Of all rows, or of a level's. That is the commonest separation, and it takes no fit to see it."""
        target = likelihood.target
        matrix = likelihood.matrix
        if np.ptp(target) == 0 and self._is_at_edge(target).all():
            raise FitFailure("separation", "separation: every row has the same outcome")
        means = matrix.by_level(target) / matrix.sizes()
        is_certain = self._is_at_edge(means) & np.isin(means, (0, 1))
        if is_certain.any():
            self._refuse_separation(matrix, is_certain[matrix.level])

    def _refuse_separation(self, matrix: Regressors, certain: np.ndarray) -> None:
        """The likelihood has no maximum if some direction moves only rows that are already predicted with certainty.

        That is complete or quasi-complete separation (Albert and Anderson, 1984).
        """
        if not certain.any():
            return
        directions = matrix.gram(~certain / len(matrix)).null_space(NEGLIGIBLE)
        if len(directions):
            on_standardized_terms = self.basis.to_terms(directions) * self.basis.spread
            culprits = listing(involved(on_standardized_terms[:, 1:], self.design.terms[1:]), most=8)
            raise FitFailure(
                "separation",
                f"separation: the outcome of {certain.sum():,} of {len(matrix):,} rows follows from {culprits}",
            )


class Logistic(Glm):
    family = families.BinomialFamily()
    result = LogisticFit
    failure = "misfit"

    def predict(self, sample: Sample) -> dict[str, Floats]:
        return {"score": super().predict(sample)["prediction"]}

    def _is_at_edge(self, target: Floats) -> np.ndarray:
        return np.ones(len(target), dtype=bool)

    def _log_likelihood(self) -> float:
        """A perfect prediction of 0s and 1s has a log-likelihood of 0."""
        return -self._deviance / 2

    def _evidence_of_failure(self) -> assumptions.Evidence:
        return assumptions.wrong_probabilities(self._equations, self.matrix, self.fitted)


class Poisson(Glm):
    family = families.PoissonFamily()
    result = PoissonFit
    failure = "overdispersion"

    def _is_at_edge(self, target: Floats) -> np.ndarray:
        return np.asarray(target == 0)

    def _log_likelihood(self) -> float:
        target = self.sample.target
        return float(np.sum(target * self._linear_predictor - self.fitted - special.gammaln(target + 1)))

    def _evidence_of_failure(self) -> assumptions.Evidence:
        return assumptions.overdispersion(self._equations)

    @property
    def _cautious_dispersion(self) -> float:
        """As for quasi-Poisson errors, since a small group can lack the large counts that would show its spread."""
        squares = self._weighted(np.square(self.residual)).sum()
        expected = self._weighted(self.fitted).sum()
        dispersion = float(squares / expected) * len(self.sample) / max(self._residual_weight, 1)
        # A target that is no count has no natural scale, so its dispersion may be below 1.
        return max(dispersion, 1.0) if are_whole(self.sample.target) or not dispersion else dispersion
