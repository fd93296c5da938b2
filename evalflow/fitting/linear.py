"""What OLS, logistic and Poisson regression share: predictions, deviances and the choice of standard errors."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.assumptions import Evidence
from evalflow.fitting.basis import Basis
from evalflow.fitting.clustered import Clustered
from evalflow.fitting.design import Design
from evalflow.fitting.families import Family
from evalflow.fitting.fits import FitFailure, LinearFit, OlsFit
from evalflow.fitting.forms import RegressionModel
from evalflow.fitting.regressors import Regressors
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
    failure: str  # the code of the finding, where the rows vary more than the family allows

    def __init__(self, spec: RegressionModel, design: Design, sample: Sample, confidence: float) -> None:
        self.spec = spec
        self.design = design
        self.sample = sample
        self.confidence = confidence
        self.weight = sample.relative_weight
        self.weights = blocks.constant(1.0, len(sample)) if self.weight is None else self.weight
        self.basis, self.matrix = Basis.of(design, sample, self.weight)
        with np.errstate(all="ignore"):
            self.solution = self._solve()

    def predict(self, sample: Sample) -> dict[str, Floats]:
        matrix = self.basis.project(sample)
        return {"prediction": self._mean(matrix, None if sample.predicts_rate else sample.exposure)}

    def describe(self) -> LinearFit:
        target = self.sample.target
        squared_weights = len(target) if self.weight is None else blocks.dot(self.weight, self.weight)
        with np.errstate(all="ignore"):
            return self.result(
                rows=len(target),
                confidence=self.confidence,
                terms=self.design.terms,
                coefficients=self.basis.to_terms(self.solution),
                covariance=self.basis.term_covariance(self.errors.covariance),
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
                null_weight=len(target) - squared_weights / len(target),
                basis=self.matrix,
                variance=self.family.variance(self.fitted),
                deviance=self._deviance,
                null_deviance=self._deviance_of(self._null_predictor),
                parameters=len(self.solution) + (self.result is OlsFit),  # its variance is one too
                log_likelihood=self._log_likelihood(),
            )

    @cached_property
    def fitted(self) -> Floats:
        return self._mean(self.matrix, self.sample.exposure)

    @cached_property
    def residual(self) -> Floats:
        return blocks.joined(lambda at: self.sample.target[at] - self.fitted[at], self.matrix.blocks)

    @property
    def has_robust_textbook_errors(self) -> bool:
        return self.sample.cluster is not None or self.weight is not None or self.spec.errors == "hc3"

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

    @property
    def _linear_predictor(self) -> Floats:
        raise NotImplementedError

    @cached_property
    def _deviance(self) -> float:
        return self._deviance_of(self._linear_predictor)

    def _deviance_of(self, linear_predictor: Floats) -> float:
        def of_block(at: slice) -> float:
            return float(
                self._weighted(self.family.unit_deviance(self.sample.target[at], linear_predictor[at]), at).sum()
            )

        return blocks.summed(of_block, self.matrix.blocks)

    def _classical_errors(self) -> StandardErrors:
        return StandardErrors(self._dispersion * self._information.inverse, self._term_df, CLASSICAL)

    def _textbook_errors(self) -> StandardErrors:
        """R's, for the weights, the clusters and the kind of error that the config names."""
        if self._clusters:
            return self._robust.clustered(self._clusters, jackknife=self.spec.errors == "hc3")
        return self._robust.hc3() if self.has_robust_textbook_errors else self._classical_errors()

    @cached_property
    def _clusters(self) -> Clustered | None:
        return None if self.sample.cluster is None else Clustered(self._equations, self.sample.cluster.dense())

    def _errors_as_needed(self) -> StandardErrors:
        if self.sample.times and (in_time := self._robust.for_times(self.sample.times, self._clusters)):
            return in_time
        if self._clusters:
            return self._robust.for_clusters(self._clusters)
        if self.weight is not None:
            return self._robust.for_weights()
        if evidence := self._evidence_of_failure():
            return self._robust.widened_by_row(evidence.cause(self.failure))
        return self._classical_errors()

    def _evidence_of_failure(self) -> Evidence:
        """That independent rows of equal weight vary more than the classical errors allow."""
        raise NotImplementedError

    @cached_property
    def _robust(self) -> RobustErrors:
        floor = self._cautious_dispersion * self._equations.expected_covariance
        return RobustErrors(self._equations, self.design.terms, floor, self._term_df)

    @cached_property
    def _equations(self) -> EstimatingEquations:
        precision = self._precision
        return EstimatingEquations(
            basis=self.basis,
            matrix=self.matrix,
            residual=self._weighted(self.residual),
            precision=precision,
            variance=precision if self.weight is None else precision * self.weight,
            information=self._information,
        )

    @cached_property
    def _residual_weight(self) -> float:
        """n − Σ weight × leverage, which times the dispersion is the expected sum of the weighted squared residuals."""
        if self.weight is None:
            return len(self.sample) - len(self.solution)
        return len(self.sample) - blocks.dot(self.weight, 1 - self._equations.row_df)

    def _weighted(self, values: Floats, at: slice = slice(None)) -> Floats:
        return values if self.weight is None else values * self.weight[at]

    @cached_property
    def _precision(self) -> Floats:
        """Each row's weight in the information: the working weights of iteratively reweighted least squares."""
        return self._weighted(self.family.variance(self.fitted))

    @cached_property
    def _information(self) -> Arrowhead:
        return self.matrix.gram(self._precision)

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

    def _mean(self, matrix: Regressors, exposure: Floats | None = None) -> Floats:
        mean = blocks.joined(lambda at: self.family.mean(matrix[at].times(self.solution)), matrix.blocks)
        return mean if exposure is None else mean * exposure

    @cached_property
    def _null_rate(self) -> float:
        """The mean for each unit of exposure in the null model, which has only the intercept."""
        exposure = len(self.sample) if self.sample.exposure is None else self._weighted(self.sample.exposure).sum()
        return float(self._weighted(self.sample.target).sum() / exposure)

    @property
    def _null_predictor(self) -> Floats:
        if self.sample.exposure is None:
            return blocks.constant(self.family.link(np.array([self._null_rate]))[0], len(self.sample))
        return self.family.link(self._null_rate * self.sample.exposure)


def newton_step(score: Floats, information: Arrowhead) -> Floats:
    """`score` is the log-likelihood's gradient. Under separation the information is singular."""
    if not (information.is_finite and np.isfinite(score).all()):
        raise FitFailure("non_convergence", "non-convergence: the likelihood overflows")
    return information.solve_if_singular(score, negligible=1e-15)
