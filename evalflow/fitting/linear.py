"""What OLS, logistic and Poisson regression share: predictions, deviances and the choice of standard errors."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from evalflow.fitting.basis import Basis
from evalflow.fitting.design import Design
from evalflow.fitting.families import Family
from evalflow.fitting.fits import FitFailure, LinearFit, OlsFit
from evalflow.fitting.forms import RegressionModel
from evalflow.fitting.sample import Floats, Sample
from evalflow.fitting.sandwich import EstimatingEquations
from evalflow.fitting.standard_errors import RobustErrors, StandardErrors

CLASSICAL = "classical, and take the rows as independent"


class Linear:
    """A generalized linear model with a canonical link. Making one fits it, or raises FitFailure.

    `matrix` is the design matrix on an orthonormal basis, and `solution` holds the coefficients on that basis.
    Overflows raise no warning here: trial steps have them, and what is wrong with a solution is named by the checks.
    """

    family: Family
    result: type[LinearFit]

    def __init__(self, spec: RegressionModel, design: Design, sample: Sample, confidence: float) -> None:
        self.spec = spec
        self.design = design
        self.sample = sample
        self.confidence = confidence
        self.weight = sample.relative_weight
        matrix = design.matrix(sample)
        self.basis = Basis.of(matrix, design.terms, self.weight)
        self.matrix = self.basis.project(matrix)
        with np.errstate(all="ignore"):
            self.solution = self._solve()

    def predict(self, sample: Sample) -> dict[str, Floats]:
        matrix = self.basis.project(self.design.matrix(sample))
        return {"prediction": self._mean(matrix, None if sample.predicts_rate else sample.exposure)}

    def describe(self) -> LinearFit:
        target = self.sample.target
        weight = self._weights
        to_terms = self.basis.to_terms
        with np.errstate(all="ignore"):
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
                deviance=self._deviance,
                null_deviance=float(weight @ self.family.unit_deviance(target, self.family.link(self._null_mean()))),
                parameters=len(self.solution) + (self.result is OlsFit),  # its variance is one too
                log_likelihood=self._log_likelihood(),
            )

    @cached_property
    def fitted(self) -> Floats:
        return self._mean(self.matrix, self.sample.exposure)

    @cached_property
    def errors(self) -> StandardErrors:
        with np.errstate(all="ignore"):
            if lacking := self._lacking_errors():
                return replace(self._classical_errors(), missing=lacking)
            return self._textbook_errors() if self.spec.errors else self._errors_as_needed()

    def _solve(self) -> Floats:
        raise NotImplementedError

    def _log_likelihood(self) -> float:
        """Reported only where the rows have no weights."""
        raise NotImplementedError

    @cached_property
    def _linear_predictor(self) -> Floats:
        offset = 0.0 if self.sample.exposure is None else np.log(self.sample.exposure)
        return np.asarray(self.matrix @ self.solution + offset)

    @cached_property
    def _deviance(self) -> float:
        return float(self._weights @ self.family.unit_deviance(self.sample.target, self._linear_predictor))

    def _classical_errors(self) -> StandardErrors:
        return StandardErrors(self._dispersion * np.linalg.inv(self._information), self._term_df, CLASSICAL)

    def _textbook_errors(self) -> StandardErrors:
        """R's, for the weights, the clusters and the kind of error that the config names."""
        if self.sample.cluster is not None:
            return self._robust.clustered(self.sample.cluster.dense(), jackknife=self.spec.errors == "hc3")
        if self.weight is not None or self.spec.errors == "hc3":
            return self._robust.hc3()
        return self._classical_errors()

    def _errors_as_needed(self) -> StandardErrors:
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
        floor = self._cautious_dispersion * self._equations.expected_covariance()
        return RobustErrors(self._equations, self.design.terms, floor, self._term_df)

    @cached_property
    def _equations(self) -> EstimatingEquations:
        precision = self._precision
        return EstimatingEquations(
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
        return float(len(self.sample) - np.trace(self._information @ self._equations.expected_covariance()))

    @property
    def _weights(self) -> Floats:
        return np.ones(len(self.sample)) if self.weight is None else self.weight

    @property
    def _precision(self) -> Floats:
        """Each row's weight in the information: the working weights of iteratively reweighted least squares."""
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
        """The terms that can have no standard error of any kind, and why."""
        return {}

    def _mean(self, matrix: Floats, exposure: Floats | None = None) -> Floats:
        with np.errstate(all="ignore"):
            mean = self.family.mean(matrix @ self.solution)
        return mean if exposure is None else mean * exposure

    def _null_mean(self) -> Floats:
        """The fitted values of the null model, which has only the intercept and the exposure."""
        exposure = np.ones(len(self.sample)) if self.sample.exposure is None else self.sample.exposure
        return np.asarray(exposure * (self._weights @ self.sample.target) / (self._weights @ exposure))

    def _null_solution(self) -> Floats:
        first_exposure = 1.0 if self.sample.exposure is None else self.sample.exposure[0]
        null_rate = self._null_mean()[:1] / first_exposure
        solution = np.zeros(self.matrix.shape[1])
        solution[:1] = self.family.link(null_rate)
        return solution


def newton_step(score: Floats, information: Floats) -> Floats:
    """`score` is the log-likelihood's gradient. Under separation the information is singular, hence `lstsq`."""
    if not (np.isfinite(information).all() and np.isfinite(score).all()):
        raise FitFailure("non_convergence", "non-convergence: the likelihood overflows")
    return np.asarray(np.linalg.lstsq(information, score, rcond=1e-15)[0])
