"""Fits an evaluation's regressions and estimators, and gathers their out-of-fold predictions."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
import polars as pl

from evalflow.core.columns import ROW, model_column
from evalflow.errors import DataError
from evalflow.fitting import remarks, unsound_gates
from evalflow.fitting.columns import Columns
from evalflow.fitting.design import Design
from evalflow.fitting.estimator import Estimator
from evalflow.fitting.figures import regression_figures
from evalflow.fitting.fits import RESIDUAL, FitFailure
from evalflow.fitting.fold_sums import FoldSums
from evalflow.fitting.folds import Fold
from evalflow.fitting.forms import EstimatorModel, FeatureModel, MultilevelModel, RegressionModel
from evalflow.fitting.glm import Logistic, Poisson
from evalflow.fitting.held_out import HeldOut, known
from evalflow.fitting.interface import FitRequest, Fitted
from evalflow.fitting.linear import Linear
from evalflow.fitting.ols import Ols
from evalflow.fitting.plan import plan_folds
from evalflow.fitting.sample import Factor, Floats, Sample
from evalflow.fitting.values import MOST_LISTED, FitValues, Subjects
from evalflow.result.records import Finding

if TYPE_CHECKING:
    from evalflow.fitting.multilevel import Multilevel

_MOST_WARNINGS = 3  # of one estimator; more would bury the other findings
_LINEAR: dict[str, type[Linear]] = {"ols": Ols, "logistic": Logistic, "poisson": Poisson}


class TrainedModel(Protocol):
    def predict(self, sample: Sample) -> dict[str, Floats]:
        """By role: prediction, score, probabilities, label, lower or upper."""


def cross_validate(request: FitRequest) -> Fitted:
    """Fit each fitted model to all rows, and predict each fold from the rows outside it."""
    validation = _Validation(request)
    for name, model in request.spec.models.items():
        if isinstance(model, FeatureModel):
            validation.add(name, model)
    return validation.finish()


class _Validation:
    def __init__(self, request: FitRequest) -> None:
        spec = request.spec
        self.request = request
        self.confidence = spec.intervals.confidence
        self.scored = Columns(request.rows, spec)
        self.plan = plan_folds(self.scored, spec, request.training)
        unsound_gates.refuse_leaks(request, self.plan.leaks)
        self.predictions: dict[str, Floats] = {}
        self.fitted = Fitted(
            repeats=self.plan.repeats,
            # A class that only the training rows hold can still be predicted.
            classes=max(request.rows.classes, self.plan.training.rows.classes, key=len),
            in_sample=not spec.cross_validation.enabled,
            findings=list(self.plan.leaks),
            method=[self.plan.description, *remarks.on_validation(spec, self.plan.draw is not None)],
        )

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut(self.plan.folds, len(self.scored.frame), self.plan.repeats)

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
        self.predictions |= {model_column(name, role): values for role, values in predicted.items()}

    def finish(self) -> Fitted:
        columns = [
            *self.held_out.labels(self.scored.frame[ROW]),
            *map(pl.Series, self.predictions, self.predictions.values()),
        ]
        predictions = pl.DataFrame(columns)
        self.fitted.predictions = predictions.sort(ROW, maintain_order=True) if self.request.spec.id else predictions
        return self.fitted

    def _regression(self, name: str, model: RegressionModel, training: Sample, scored: Sample) -> dict[str, Floats]:
        kind = _kind_of(model)
        design = Design.for_regression(model.features, training)
        components = [RESIDUAL]
        if isinstance(model, MultilevelModel):
            components[:0] = Design.for_regression(model.random_slopes, training, absorb=False).terms
        listed = design.terms_of_features_up_to(MOST_LISTED)
        subjects = _subjects(design.terms, components), _subjects(listed, components)
        self.fitted.n_features[name] = len(design.terms) - 1
        try:
            on_all_rows = kind(model, design, training, self.confidence)
            fit = on_all_rows.describe()
        except FitFailure as failure:
            self.fitted.values[name] = FitValues(self.request, kind.result, failure).stated(*subjects)
            raise
        if isinstance(model, MultilevelModel) and (cause := on_all_rows.errors.widened_for):
            unsound_gates.refuse_own_errors(self.request, name, remarks.CAUSES[cause])
        values = FitValues(self.request, kind.result, fit)
        self.fitted.values[name] = values.stated(*subjects)
        self.fitted.figures += regression_figures(name, fit, values, listed)
        self.fitted.method.append(remarks.on_method(name, model, fit, on_all_rows.errors))
        if len(listed) < len(design.terms):
            self.fitted.method.append(remarks.on_unlisted(name, f"the terms of a feature that has over {MOST_LISTED}"))
        self.fitted.findings += remarks.on_fit(name, fit, on_all_rows.errors, values, training.times)
        if not self.plan.folds:
            return on_all_rows.predict(scored)

        def train(sample: Sample) -> TrainedModel:
            return kind(model, Design.for_regression(model.features, sample), sample, self.confidence)

        sums = FoldSums(on_all_rows, self.plan.folds) if isinstance(on_all_rows, Ols) else None
        return self._out_of_fold(name, train, scored, sums)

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

    def _out_of_fold(
        self, name: str, train: Callable[[Sample], TrainedModel], sample: Sample, sums: FoldSums | None = None
    ) -> dict[str, Floats]:
        by_fold = []
        for done, fold in enumerate(self.plan.folds):
            self.request.progress(f"Cross-validating {name}", done / len(self.plan.folds))
            by_fold.append((sums and sums.predictions(fold)) or known(_predict_fold(fold, train, sample)))
        return self.held_out.gather(by_fold)


def _kind_of(model: RegressionModel) -> "type[Linear] | type[Multilevel]":
    if not isinstance(model, MultilevelModel):
        return _LINEAR[model.fit]
    from evalflow.fitting.multilevel import Multilevel  # its optimiser is slow to import

    return Multilevel


def _subjects(terms: list[str], components: list[str]) -> Subjects:
    named = {"term": terms, "predictor": terms[1:], "component": components}
    return {scope: [(term,) for term in each] for scope, each in named.items()}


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
