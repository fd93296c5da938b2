"""Fits an evaluation's regressions and estimators, and gathers their out-of-fold predictions."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import polars as pl

from evalflow.core.columns import FOLD, ROW, model_column
from evalflow.errors import DataError
from evalflow.fitting import remarks, unsound_gates
from evalflow.fitting.columns import Columns
from evalflow.fitting.design import Design
from evalflow.fitting.estimator import Estimator
from evalflow.fitting.figures import regression_figures
from evalflow.fitting.fits import RESIDUAL, FitFailure
from evalflow.fitting.folds import Fold
from evalflow.fitting.forms import EstimatorModel, FeatureModel, MultilevelModel, RegressionModel
from evalflow.fitting.glm import Logistic, Poisson
from evalflow.fitting.interface import FitRequest, Fitted
from evalflow.fitting.linear import Linear
from evalflow.fitting.multilevel import Multilevel
from evalflow.fitting.ols import Ols
from evalflow.fitting.plan import plan_folds
from evalflow.fitting.sample import Factor, Floats, Sample
from evalflow.fitting.values import Lookup, fit_values
from evalflow.result.records import Finding

_MOST_WARNINGS = 3  # of one estimator; more would bury the other findings
_REGRESSIONS: dict[str, type[Linear] | type[Multilevel]] = {
    "ols": Ols,
    "logistic": Logistic,
    "poisson": Poisson,
    "multilevel": Multilevel,
}


class TrainedModel(Protocol):
    def predict(self, sample: Sample) -> dict[str, Floats]:
        """By role: prediction, score, probabilities, label, lower or upper."""


def cross_validate(request: FitRequest) -> Fitted:
    """Fit each fitted model to all rows, and predict each fold from the rows outside it."""
    validation = _Validation(request)
    for name, model in request.spec.models.items():
        if isinstance(model, FeatureModel):
            validation.add(name, model)
    return validation.fitted


class _Validation:
    def __init__(self, request: FitRequest) -> None:
        spec = request.spec
        self.request = request
        self.confidence = spec.intervals.confidence
        self.scored = Columns(request.rows, spec)
        self.plan = plan_folds(self.scored, spec, request.training)
        unsound_gates.refuse_leaks(request, self.plan.leaks)
        self.fitted = Fitted(
            predictions=self._scored_rows(),
            repeats=self.plan.repeats,
            # A class that only the training rows hold can still be predicted.
            classes=max(request.rows.classes, self.plan.training.rows.classes, key=len),
            in_sample=not spec.cross_validation.enabled,
            findings=list(self.plan.leaks),
            method=[self.plan.description, *remarks.on_validation(spec, bool(self.plan.folds))],
        )

    def add(self, name: str, model: FeatureModel) -> None:
        self.request.progress(f"Fitting {name}", None)
        scored = self.scored.sample(model)
        training = scored if self.plan.training is self.scored else self.plan.training.sample(model)
        _refuse_other_types(training, scored)
        try:
            if isinstance(model, EstimatorModel):
                predicted = self._estimator(name, model, training, scored)
            else:
                assert isinstance(model, RegressionModel)
                predicted = self._regression(name, model, training, scored)
            if not all(np.isfinite(values).all() for values in predicted.values()):
                raise FitFailure("no_prediction", "some predictions are not finite numbers")
        except FitFailure as failure:
            self.fitted.undefined[name] = str(failure)
            self.fitted.findings.append(remarks.on_failure(name, failure))
            return
        assert self.fitted.predictions is not None
        columns = [pl.Series(model_column(name, role), values) for role, values in predicted.items()]
        self.fitted.predictions = self.fitted.predictions.hstack(columns)

    def _regression(self, name: str, model: RegressionModel, training: Sample, scored: Sample) -> dict[str, Floats]:
        kind = _REGRESSIONS[model.fit]
        design = Design.for_regression(model.features, training)
        random_slopes = model.random_slopes if isinstance(model, MultilevelModel) else []
        components = [*Design.for_regression(random_slopes, training).terms, RESIDUAL]
        named = {"term": design.terms, "predictor": design.terms[1:], "component": components}
        subjects = {scope: [(term,) for term in terms] for scope, terms in named.items()}
        metrics = self.request.metrics
        self.fitted.n_features[name] = len(design.terms) - 1

        def train(sample: Sample) -> Linear | Multilevel:
            return kind(model, Design.for_regression(model.features, sample), sample, self.confidence)

        try:
            on_all_rows = train(training)
        except FitFailure as failure:
            self.fitted.values[name] = fit_values(metrics, kind.result, failure, subjects)
            raise
        fit = on_all_rows.describe()
        if isinstance(on_all_rows, Multilevel) and (cause := on_all_rows.errors.widened_for):
            unsound_gates.refuse_own_errors(self.request, name, remarks.CAUSES[cause])
        self.fitted.values[name] = fit_values(metrics, kind.result, fit, subjects)
        values = Lookup(self.fitted.values[name])
        self.fitted.figures += regression_figures(name, fit, values)
        self.fitted.method.append(remarks.on_method(name, model, fit, on_all_rows.errors))
        self.fitted.findings += remarks.on_fit(name, fit, on_all_rows.errors, values, training.times)
        return self._out_of_fold(name, train, scored) if self.plan.folds else on_all_rows.predict(scored)

    def _estimator(self, name: str, model: EstimatorModel, training: Sample, scored: Sample) -> dict[str, Floats]:
        seed = self.request.spec.cross_validation.seed
        estimator = Estimator(name, model, classes=len(self.fitted.classes), seed=seed)
        self.fitted.n_features[name] = len(Design.for_regression(model.features, training).terms) - 1

        def train(sample: Sample) -> TrainedModel:
            return estimator.train(Design.one_hot(model.features, sample), sample)

        predicted = self._out_of_fold(name, train, scored) if self.plan.folds else train(training).predict(scored)
        self.fitted.findings += [
            Finding("estimator_warning", f"{name}: {text}", name, prominent=text.startswith("Convergence"))
            for text in list(estimator.warnings)[:_MOST_WARNINGS]
        ]
        return predicted

    def _out_of_fold(self, name: str, train: Callable[[Sample], TrainedModel], sample: Sample) -> dict[str, Floats]:
        parts = []
        for done, fold in enumerate(self.plan.folds):
            self.request.progress(f"Cross-validating {name}", done / len(self.plan.folds))
            parts.append(_predict_fold(fold, train, sample))
        return {role: np.concatenate([part[role] for part in parts]) for role in parts[0]}

    def _scored_rows(self) -> pl.DataFrame:
        rows = self.scored.frame.select(ROW)
        folds = self.plan.folds
        if not folds:
            return rows
        fold_of_row = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        names = pl.Series(FOLD, [fold.name for fold in folds]).gather(fold_of_row)
        held_out = np.concatenate([fold.test for fold in folds])
        return rows[held_out].hstack([names])


def _predict_fold(fold: Fold, train: Callable[[Sample], TrainedModel], sample: Sample) -> dict[str, Floats]:
    try:
        return train(sample[fold.train()]).predict(sample[fold.test])
    except FitFailure as failure:
        raise FitFailure(failure.code, f"in fold {fold.name}, {failure}") from None


def _refuse_other_types(training: Sample, scored: Sample) -> None:
    for name, column in training.features.items():
        if isinstance(column, Factor) != isinstance(scored.features[name], Factor):
            raise DataError(
                f"The feature {name!r} is numbers in one of the training and the scored dataset, and text in the "
                "other. Correct it, or list it under `categorical`."
            )
