"""The forms of models that are fitted here. A setting that cannot be honoured is refused, never ignored."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalflow.errors import suggest
from evalflow.fitting.fits import INTERCEPT, RESIDUAL, Fit, LogisticFit, MultilevelFit, OlsFit, PoissonFit
from evalflow.fitting.terms import columns_of, split_feature
from evalflow.sources.dataset import Wanted
from evalflow.spec.forms import Name, Names
from evalflow.spec.models import ModelSpec
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EvaluationSpec

LIKELIHOODS = ("fit.log_likelihood", "fit.aic", "fit.bic")
ONLY_ROBUST = "This model has robust errors wherever the data need them. Remove `errors: hc3`."
_RESERVED = f"{INTERCEPT!r} and {RESIDUAL!r} are reserved names. Rename the column with the dataset's `columns`."

ErrorKind = Literal["classical", "hc3"]
ERRORS_KEY: Any = key(None, "The kind of standard error. Default: as the data need.")


class FittedModel(ModelSpec):
    is_fitted = True
    fit_kind: ClassVar[type[Fit] | None] = None  # what its `fit.` formulas receive

    @property
    def wanted(self) -> list[Wanted]:
        """The columns that it is fitted on."""
        return []


class FeatureModel(FittedModel):
    """One that predicts the target from features."""

    features: Names = key([], "The columns to fit on. `a:b` is an interaction.")
    categorical: Names = key([], "Features that are categories, although they are numbers.")

    @property
    def terms(self) -> list[str]:
        return self.features

    @property
    def wanted_features(self) -> list[Wanted]:
        return [Wanted(name, "label" if name in self.categorical else "auto") for name in columns_of(self.terms)]

    @property
    def wanted(self) -> list[Wanted]:
        return self.wanted_features

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        target = evaluation.target
        used = [each.column.casefold() for each in self.wanted]
        if target and target.dataset is None and target.column.casefold() in used:
            yield Problem(f"The target {target.column!r} cannot help to predict itself. Remove it from the model.")
        yield from _repeated(self.features)
        if INTERCEPT in self.features:
            yield Problem(_RESERVED)
        columns = columns_of(self.terms)
        for index, column in enumerate(self.categorical):
            if column in columns:
                continue
            if column in self.terms:
                message = f"{column!r} is an interaction. List those of its columns that are categories."
            else:
                message = f"There is no feature {column!r}. {suggest(column, columns)}"
            yield Problem(message, ("categorical", index), is_absence=True)


class EstimatorModel(FeatureModel):
    form = "estimator"
    gives_one_score: ClassVar[bool] = False  # of the positive class, in place of a probability for each class

    estimator: Name = Field(description="A scikit-learn-style class to fit here: package.module.Class.")
    params: dict[str, Any] = key({}, "The estimator's arguments.")

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        if not self.features:
            yield Problem("`estimator` needs `features`. Add it.", is_absence=True)
        yield from super().problems(evaluation)


class RegressionModel(FeatureModel):
    has_fit_values = True
    fit_kind: ClassVar[type[Fit]]

    fit: str
    errors: ErrorKind | None = ERRORS_KEY

    def why_incomparable(self, metric: str, baseline: ModelSpec) -> str | None:
        if not isinstance(baseline, RegressionModel):
            return None
        only_one_is_poisson = isinstance(self, PoissonModel) != isinstance(baseline, PoissonModel)
        if metric in (*LIKELIHOODS, "fit.deviance") and only_one_is_poisson:
            return "one is of counts and the other of a normal variable. Gate an out-of-fold metric."
        if metric == "fit.log_likelihood" and _restricted_to(self) != _restricted_to(baseline):
            return "a restricted likelihood compares only multilevel models with the same features. Gate fit.aic."
        return None


class OlsModel(RegressionModel):
    form = "fit: ols"
    fit_kind = OlsFit

    fit: Literal["ols"] = Field(description="A linear regression, fitted here by least squares.")

    def nominal_level(self, confidence: float) -> float:
        return confidence


class LogisticModel(RegressionModel):
    form = "fit: logistic"
    fit_kind = LogisticFit

    fit: Literal["logistic"] = Field(description="A logistic regression, fitted here.")


class PoissonModel(RegressionModel):
    form = "fit: poisson"
    fit_kind = PoissonFit
    defining_keys = ("exposure",)

    fit: Literal["poisson"] = Field(description="A Poisson regression, fitted here.")
    exposure: Name | None = key(None, "The column of exposures.")

    @property
    def wanted(self) -> list[Wanted]:
        if self.exposure:
            return [*self.wanted_features, Wanted(self.exposure, "number")]
        return self.wanted_features

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        yield from super().problems(evaluation)
        if self.exposure and evaluation.exposure:
            yield Problem(
                f"The evaluation has the exposure {evaluation.exposure!r}, which every model uses. Remove the model's "
                "own."
            )


class MultilevelModel(RegressionModel):
    form = "fit: multilevel"
    fit_kind = MultilevelFit

    fit: Literal["multilevel"] = Field(description="A linear model with random effects, fitted here by REML.")
    group: str = key("", "The column of groups.")
    random_slopes: Names = key([], "The features whose slope varies by group.")

    @property
    def terms(self) -> list[str]:
        return [*self.features, *self.random_slopes]

    @property
    def wanted(self) -> list[Wanted]:
        return [*self.wanted_features, Wanted(self.group, "text")]

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        if not self.group:
            yield Problem("`fit: multilevel` needs `group`. Add it.", is_absence=True)
        yield from super().problems(evaluation)
        yield from _repeated(self.random_slopes)
        if {INTERCEPT, RESIDUAL} & set(self.random_slopes):
            yield Problem(_RESERVED)
        if self.errors == "hc3":
            yield Problem(ONLY_ROBUST, ("errors",))
        if evaluation.weight:
            remedy = "Remove `weight`, or use `fit: ols` with `cluster`."
            yield Problem(f"A multilevel fit cannot honour sampling weights. {remedy}")
        if evaluation.exposure:
            yield Problem("A multilevel fit cannot weigh rates by their `exposure`. Use `fit: poisson` with `cluster`.")
        if self.group and evaluation.cluster not in (None, self.group):
            yield Problem(
                f"A multilevel fit allows for dependence within its group {self.group!r} only, not within "
                f"{evaluation.cluster!r}. Make the two the same, or use `fit: ols`."
            )
        if self.group in self.terms:
            yield Problem(f"The group {self.group!r} has its own effects already. Remove it from the features.")


def wanted_for_fitting(spec: EvaluationSpec) -> list[Wanted]:
    """The columns that an evaluation's fitted models and their folds need."""
    wanted = [each for model in spec.models.values() if isinstance(model, FittedModel) for each in model.wanted]
    if spec.cross_validation.column:
        wanted.append(Wanted(spec.cross_validation.column, "text"))
    return list(dict.fromkeys(wanted))


def _restricted_to(model: RegressionModel) -> set[frozenset[tuple[str, bool]]] | None:
    """The fixed effects that a REML likelihood depends on: each term's columns, and whether each is `categorical`."""
    if not isinstance(model, MultilevelModel):
        return None
    return {
        frozenset((column, column in model.categorical) for column in split_feature(feature))
        for feature in model.features
    }


def _repeated(features: list[str]) -> Iterator[Problem]:
    terms = [sorted(split_feature(feature)) for feature in features]
    for index, feature in enumerate(features):
        if terms[index] in terms[:index]:
            yield Problem(f"The feature {feature!r} is listed twice. Remove one.")
        if "" in terms[index]:
            yield Problem(f"{feature!r} lacks a column's name. Write an interaction as `a:b`.")
