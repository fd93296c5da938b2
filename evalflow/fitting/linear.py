"""Logistic and Poisson regression, and what OLS shares with them, on the likelihoods of statsmodels' GLM."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any
from warnings import catch_warnings

import numpy as np

from evalflow.errors import import_extra, listing
from evalflow.fitting import assumptions
from evalflow.fitting.basis import Basis, involved, null_space
from evalflow.fitting.design import Design
from evalflow.fitting.fits import FitFailure, LinearFit, LogisticFit, OlsFit, PoissonFit, are_whole
from evalflow.fitting.forms import RegressionModel
from evalflow.fitting.sample import Floats, Sample
from evalflow.fitting.sandwich import Scores
from evalflow.fitting.standard_errors import Errors, RobustErrors

CLASSICAL = "classical, and take the rows as independent"
MOST_ITERATIONS = 100
# Newton's method squares the error at each step, so the result of a step this small is exact to about 1e-10.
_LAST_STEP = 1e-5
# A fit to this many of the rows is a cheap start that saves about half of the passes over all of them.
_ROWS_FOR_A_START = 30_000


class Linear:
    """A model with a canonical link. Making one fits it, or raises FitFailure."""

    family_name: str
    result: type[LinearFit]

    def __init__(self, spec: RegressionModel, design: Design, sample: Sample, confidence: float) -> None:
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
        matrix = self.basis.project(self.design.matrix(sample))
        return {"prediction": self._mean(matrix, None if sample.predicts_rate else sample.exposure)}

    def describe(self) -> LinearFit:
        target, weight, to_terms = self.sample.target, self._weights, self.basis.to_terms
        with _quietly():
            return self.result(
                rows=len(target),
                confidence=self.confidence,
                terms=self.design.terms,
                coefficients=to_terms @ self.solution,
                covariance=to_terms @ self.errors.covariance @ to_terms.T,
                df=self.errors.df,
                no_error=self.errors.missing,
                inflation=self.basis.inflation,
                target=target,
                fitted=self.fitted,
                weight=self.weight,
                clusters=self.errors.clusters,
                time_blocks=self.errors.time_blocks,
                textbook=self.spec.errors is not None,
                widened=self.errors.widened_for is not None,
                robust=self.errors.method != CLASSICAL,
                residual_weight=self._residual_weight,
                null_weight=float(len(target) - weight @ weight / len(target)),
                basis=self.matrix,
                variance=self.family.variance(self.fitted),
                deviance=float(self.family.deviance(target, self.fitted, weight)),
                null_deviance=float(self.family.deviance(target, self._null_mean(), weight)),
                parameters=len(self.solution) + (self.result is OlsFit),
                log_likelihood=self._log_likelihood(),
            )

    @cached_property
    def fitted(self) -> Floats:
        return self._mean(self.matrix, self.sample.exposure)

    @cached_property
    def errors(self) -> Errors:
        with _quietly():
            if lacking := self._lacking_errors():
                return replace(self._classical_errors(), missing=lacking)
            return self._textbook_errors() if self.spec.errors else self._errors_as_needed()

    def _classical_errors(self) -> Errors:
        return Errors(self._dispersion * np.linalg.inv(self._information), self._term_df, CLASSICAL)

    def _textbook_errors(self) -> Errors:
        """R's, for the weights, the clusters and the kind of error that the config names."""
        if self.sample.cluster is not None:
            return self._robust.clustered(self.sample.cluster.dense(), jackknife=self.spec.errors == "hc3")
        if self.weight is not None or self.spec.errors == "hc3":
            return self._robust.hc3()
        return self._classical_errors()

    def _errors_as_needed(self) -> Errors:
        cluster = None if self.sample.cluster is None else self.sample.cluster.dense()
        if self.sample.times and (in_time := self._robust.for_times(self.sample.times, cluster)):
            return in_time
        if cluster is not None:
            return self._robust.for_clusters(cluster)
        if self.weight is not None:
            return self._robust.for_weights()
        if failed := self._failed_assumption():
            return self._robust.widened_by_row(failed)
        return self._classical_errors()

    def _failed_assumption(self) -> str | None:
        """The code of the finding, if independent rows of equal weight vary more than the classical errors allow."""
        raise NotImplementedError

    @cached_property
    def _robust(self) -> RobustErrors:
        floor = self._cautious_dispersion * self._scores.expected_covariance()
        return RobustErrors(self._scores, self.design.terms, floor, self._term_df)

    @cached_property
    def _scores(self) -> Scores:
        precision = self._precision
        return Scores(
            basis=self.matrix,
            residual=self._weights * (self.sample.target - self.fitted),
            precision=precision,
            variance=precision if self.weight is None else precision * self.weight,
            information=self._information,
            to_terms=self.basis.to_terms,
        )

    @cached_property
    def _residual_weight(self) -> float:
        """n − Σ weight × leverage, which times the dispersion is the expected sum of the weighted squared residuals."""
        if self.weight is None:
            return len(self.sample) - len(self.solution)
        return float(len(self.sample) - np.trace(self._information @ self._scores.expected_covariance()))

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
    def _cautious_dispersion(self) -> float:
        """The least that widened errors assume."""
        return self._dispersion

    @property
    def _df(self) -> float:
        return np.inf

    @property
    def _term_df(self) -> Floats:
        return np.full(len(self.solution), float(self._df))

    def _lacking_errors(self) -> dict[str, str]:
        return {}

    def _log_likelihood(self) -> float:
        return float(self.family.loglike(self.sample.target, self.fitted))

    def _mean(self, matrix: Floats, exposure: Floats | None = None) -> Floats:
        with _quietly():
            mean: Floats = self.family.fitted(matrix @ self.solution)
        return mean if exposure is None else mean * exposure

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

    def _failed_assumption(self) -> str | None:
        return "misfit" if assumptions.misses_probabilities(self._scores, self.fitted) else None


class Poisson(Linear):
    family_name, result = "Poisson", PoissonFit

    def _failed_assumption(self) -> str | None:
        return "overdispersion" if assumptions.is_overdispersed(self._scores) else None

    @property
    def _cautious_dispersion(self) -> float:
        """As for quasi-Poisson errors, since a small group can lack the large counts that would show its spread."""
        squares = self._weights @ np.square(self.sample.target - self.fitted)
        dispersion = float(squares / (self._weights @ self.fitted)) * len(self.sample) / max(self._residual_weight, 1)
        # A target that is no count has no natural scale.
        return max(dispersion, 1.0) if are_whole(self.sample.target) or not dispersion else dispersion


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
