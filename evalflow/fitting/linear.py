"""Logistic and Poisson regression, and what OLS shares with them, on the likelihoods of statsmodels' GLM."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any
from warnings import catch_warnings

import numpy as np

from evalflow.config.model import ModelSpec
from evalflow.errors import import_extra, listing
from evalflow.fitting import sandwich, serial
from evalflow.fitting.basis import Basis, involved, null_space
from evalflow.fitting.design import Design
from evalflow.fitting.fits import FitFailure, LinearFit, LogisticFit, OlsFit, PoissonFit
from evalflow.fitting.sample import Floats, Indices, Sample

MOST_ITERATIONS = 100
# Newton's method squares the error at each step, so the result of a step this small is exact to about 1e-10.
_LAST_STEP = 1e-5
# A fit to this many of the rows is a cheap start that saves about half of the passes over all of them.
_ROWS_FOR_A_START = 30_000


@dataclass(frozen=True)
class Errors:
    covariance: Floats  # on the basis
    df: float
    missing: dict[str, str]


class Linear:
    """A model with a canonical link. Making one fits it, or raises FitFailure."""

    family_name: str
    result: type[LinearFit]

    def __init__(self, spec: ModelSpec, design: Design, sample: Sample, confidence: float) -> None:
        self.spec, self.design, self.sample, self.confidence = spec, design, sample, confidence
        self.glm = import_extra(
            "statsmodels.genmod.generalized_linear_model", extra="fit", purpose=f"`fit: {spec.fit}`"
        )
        self.family = getattr(self.glm.families, self.family_name)()
        self.weight = sample.relative_weight
        matrix = design.matrix(sample)
        self.basis = Basis.of(matrix, design.terms, self.weight)
        self.matrix = self.basis.project(matrix)
        with _quietly():
            self.solution = self._solve()

    def predict(self, sample: Sample) -> dict[str, Floats]:
        return {"prediction": self._mean(self.basis.project(self.design.matrix(sample)), sample)}

    def describe(self) -> LinearFit:
        target, weight, to_terms = self.sample.target, self._weights, self.basis.to_terms
        with _quietly():
            return self.result(
                rows=len(target),
                confidence=self.confidence,
                terms=self.design.terms,
                coefficients=to_terms @ self.solution,
                covariance=to_terms @ self.errors.covariance @ to_terms.T,
                df=np.full(len(self.solution), self.errors.df),
                no_error=self.errors.missing,
                inflation=self.basis.inflation,
                target=target,
                fitted=self.fitted,
                weight=self.weight,
                clustered=self.sample.cluster is not None or self._time_blocks is not None,
                time_blocks=0 if self._time_blocks is None else int(self._time_blocks.max()) + 1,
                basis=self.matrix,
                variance=self.family.variance(self.fitted),
                deviance=float(self.family.deviance(target, self.fitted, weight)),
                null_deviance=float(self.family.deviance(target, self._null_mean(), weight)),
                parameters=len(self.solution) + (self.result is OlsFit),
                log_likelihood=self._log_likelihood(),
            )

    @cached_property
    def fitted(self) -> Floats:
        return self._mean(self.matrix, self.sample)

    @cached_property
    def errors(self) -> Errors:
        cluster, to_terms = self.sample.cluster, self.basis.to_terms
        if cluster is not None:
            return self._by_cluster(cluster.dense(), "clusters", jackknife=self.spec.errors == "hc3")
        if self._time_blocks is not None:
            return self._by_cluster(self._time_blocks, "blocks of time", jackknife=True)
        if self.weight is not None or self.spec.errors == "hc3":
            why = "one row alone determines it, so it has no robust error"
            return self._robust(sandwich.by_row(self._scores, to_terms), self._df, why)
        return Errors(self._dispersion * np.linalg.inv(self._information), self._df, self._lacking_errors())

    def _by_cluster(self, codes: Indices, noun: str, *, jackknife: bool) -> Errors:
        robust = sandwich.by_cluster(self._scores, self.basis.to_terms, codes, jackknife=jackknife)
        why = f"it rests on fewer than {sandwich.FEWEST_CLUSTERS} {noun}, in effect"
        return self._robust(robust, float(codes.max()), why)

    def _robust(self, robust: sandwich.Sandwich, df: float, why_unreliable: str) -> Errors:
        missing = dict.fromkeys(compress(self.design.terms, robust.unreliable), why_unreliable)
        return Errors(robust.covariance, df, missing | self._lacking_errors())

    @property
    def _scores(self) -> sandwich.Scores:
        residual = self._weights * (self.sample.target - self.fitted)
        return sandwich.Scores(self.matrix, residual, self._precision, self._information)

    @cached_property
    def _time_blocks(self) -> Indices | None:
        if self.sample.time is None or self.sample.cluster is not None or self._lacking_errors():
            return None
        with _quietly():
            return serial.time_blocks(self._scores, self.sample.time)

    @property
    def _weights(self) -> Floats:
        return np.ones(len(self.sample)) if self.weight is None else self.weight

    @property
    def _precision(self) -> Floats:
        return np.asarray(self._weights * self.family.variance(self.fitted))

    @cached_property
    def _information(self) -> Floats:
        return (self.matrix.T * self._precision) @ self.matrix

    @property
    def _dispersion(self) -> float:
        return 1.0

    @property
    def _df(self) -> float:
        return np.inf

    def _lacking_errors(self) -> dict[str, str]:
        return {}

    def _log_likelihood(self) -> float:
        return float(self.family.loglike(self.sample.target, self.fitted))

    def _mean(self, matrix: Floats, sample: Sample) -> Floats:
        with _quietly():
            mean: Floats = self.family.fitted(matrix @ self.solution)
        return mean if sample.exposure is None else mean * sample.exposure

    def _null_mean(self) -> Floats:
        exposure = np.ones(len(self.sample)) if self.sample.exposure is None else self.sample.exposure
        return np.asarray(exposure * (self._weights @ self.sample.target) / (self._weights @ exposure))

    def _model(self, rows: slice) -> Any:
        """statsmodels' model of some of the rows."""
        terms = self.matrix.shape[1]

        class FullRank(self.glm.GLM):  # type: ignore[name-defined,misc]
            def initialize(self) -> None:
                """The basis has full rank; finding that out again would cost as much as the fit."""
                self.df_model, self.df_resid = terms - 1, len(self.endog) - terms

        exposure = None if self.sample.exposure is None else self.sample.exposure[rows]
        target, weights = self.sample.target[rows], self._weights[rows]
        return FullRank(target, self.matrix[rows], self.family, exposure=exposure, var_weights=weights, hasconst=True)

    def _null_solution(self) -> Floats:
        exposure = 1.0 if self.sample.exposure is None else self.sample.exposure[0]
        start = np.zeros(self.matrix.shape[1])
        start[0] = self.family.link(self._null_mean()[0] / exposure)
        return start

    def _solve(self) -> Floats:
        if (stride := len(self.sample) // _ROWS_FOR_A_START) > 3:
            with suppress(FitFailure):
                return self._maximise(slice(None), self._maximise(slice(None, None, stride), self._null_solution()))
        return self._maximise(slice(None), self._null_solution())

    def _maximise(self, rows: slice, solution: Floats) -> Floats:
        """Newton's method with step halving, which unlike IRLS cannot overshoot on an outlying row."""
        model, converged = self._model(rows), False
        self._refuse_constant_target(model.endog)
        for _ in range(MOST_ITERATIONS):
            step = newton_step(model, solution, -model.hessian(solution, scale=1.0, observed=False))
            while np.abs(step).max() > 0.1 and not model.loglike(solution + step) >= model.loglike(solution):
                step /= 2
            solution = solution + step
            if converged := np.abs(step).max() < _LAST_STEP:
                break
        self._refuse_separation(model, solution)
        if not converged:
            raise FitFailure("non_convergence", f"non-convergence: no solution after {MOST_ITERATIONS} iterations")
        return solution

    def _refuse_constant_target(self, target: Floats) -> None:
        if not target.any() or (isinstance(self, Logistic) and target.all()):
            raise FitFailure("separation", "separation: every row has the same outcome")

    def _refuse_separation(self, model: Any, solution: Floats) -> None:
        """The likelihood has no maximum if some direction moves only rows that are already predicted with certainty."""
        mean, at_edge = model.predict(solution), model.endog == 0 if isinstance(self, Poisson) else True
        certain = at_edge & (np.abs(model.endog - mean) < 1e-8)
        if not certain.any():
            return
        rest = model.exog[~certain]
        free = self.basis.rotation @ null_space(rest.T @ rest / len(mean)) * self.basis.spread[:, None]
        if free.size:
            culprits = listing(involved(free[1:], self.design.terms[1:]), most=8)
            raise FitFailure(
                "separation",
                f"separation: the outcome of {certain.sum():,} of {len(mean):,} rows follows from {culprits}",
            )


class Logistic(Linear):
    family_name, result = "Binomial", LogisticFit

    def predict(self, sample: Sample) -> dict[str, Floats]:
        return {"score": super().predict(sample)["prediction"]}


class Poisson(Linear):
    family_name, result = "Poisson", PoissonFit


def newton_step(model: Any, solution: Floats, curvature: Floats) -> Floats:
    slope = model.score(solution, scale=1.0)
    if not (np.isfinite(curvature).all() and np.isfinite(slope).all()):
        raise FitFailure("non_convergence", "non-convergence: the likelihood overflows")
    return np.asarray(np.linalg.lstsq(curvature, slope, rcond=1e-15)[0])


@contextmanager
def _quietly() -> Iterator[None]:
    """Trial steps overflow on their way to a solution. What is wrong with the solution is named by the checks here."""
    with np.errstate(all="ignore"), catch_warnings(action="ignore"):
        yield
