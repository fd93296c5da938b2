"""A binary evaluation's own keys, and its forms of model."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, TypeAdapter, model_validator

from evalflow.fitting.forms import EstimatorModel, LogisticModel
from evalflow.spec.forms import Fraction, Name
from evalflow.spec.models import Prediction, SuppliedModel
from evalflow.spec.section import Section, key
from evalflow.spec.sections import EvaluationSpec
from evalflow.spec.tree import KeyPath
from evalflow.tasks.classification.forms import Confidence, Label, Logits, Probabilities

# Elsewhere a bare 1 may mean one row or 1%. Nobody asks for a recall or a precision of 1%.
_UpToAll = Annotated[Fraction, BeforeValidator(lambda share: "100%" if share == "1" else share)]


class ThresholdRule(Section):
    """Each model meets it with a threshold of its own."""

    selection_rate: Fraction | None = key(None, "Select as near to this share of the rows as the scores allow.")
    recall: _UpToAll | None = key(None, "The strictest threshold that has at least this recall.")
    precision: _UpToAll | None = key(None, "The loosest threshold that has at least this precision.")
    false_positive_rate: Fraction | None = key(None, "The loosest threshold that has at most this rate.")
    best: Name | None = key(None, "The threshold at which this metric is best, such as f1.")

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError(f"A rule has one of the keys {', '.join(type(self).model_fields)}. Give exactly one.")
        asks_for_none = 0 in (self.selection_rate, self.recall, self.precision)
        asks_for_all = 1 in (self.selection_rate, self.false_positive_rate)
        if asks_for_none or asks_for_all:
            raise ValueError(f"{self} would select every row, or none. Give a share between 0 and 1.")
        return self

    @property
    def kind(self) -> str:
        return next(iter(self.model_dump(exclude_none=True)))

    def __str__(self) -> str:
        return f"{self.kind}: {getattr(self, self.kind)}"


def _rule_or_number(value: Any) -> Any:
    """Decides which it is, so that a fault is told once and not for each."""
    if isinstance(value, dict) and value.keys() & {"negative_rate", "approval_rate"}:
        raise ValueError("A rule names the share of positive labels. To approve 70%, write {selection_rate: 0.3}.")
    if isinstance(value, dict | ThresholdRule):
        return ThresholdRule.model_validate(value)
    return TypeAdapter(FiniteFloat).validate_python(value)


Threshold = Annotated[ThresholdRule | float, BeforeValidator(_rule_or_number)]


class BinarySpec(EvaluationSpec):
    positive: str | None = key(None, "The positive label.")
    threshold: Threshold | None = key(None, "A score at or above it is positive. Or a rule, such as {recall: 0.8}.")
    grade: Name | None = key(None, "A column of rating grades, by which the report checks each model.")

    def own_threshold(self, model: str) -> ThresholdRule | float | None:
        declared = self.models[model]
        return declared.threshold if isinstance(declared, Thresholded) else None

    def threshold_of(self, model: str) -> ThresholdRule | float | None:
        own = self.own_threshold(model)
        return self.threshold if own is None else own

    @property
    def rules(self) -> dict[str, tuple[ThresholdRule, KeyPath]]:
        """By model, its rule and the place where that stands."""
        return {
            model: (rule, ("threshold",) if self.own_threshold(model) is None else ("models", model, "threshold"))
            for model in self.models
            if isinstance(rule := self.threshold_of(model), ThresholdRule)
        }

    def score_sign(self, model: str) -> int:
        declared = self.models[model]
        return -1 if isinstance(declared, Directed) and declared.higher == "negative" else 1


class Thresholded(Section):
    threshold: Threshold | None = key(None, "This model's own threshold, or its rule.")


class Directed(Thresholded):
    higher: Literal["positive", "negative"] = key("positive", "The class that a high score points to.")


class BinaryPrediction(Directed, Prediction):
    """Scores if the column is numeric, but labels if it is text or only 0 and 1."""


class BinaryScore(Directed, SuppliedModel):
    form = "score"

    score: Name = Field(description="The column of scores, whatever their values.")


class BinaryConfidence(Thresholded, Confidence):
    pass


class BinaryProbabilities(Thresholded, Probabilities):
    pass


class BinaryLogits(Thresholded, Logits):
    pass


class BinaryLogistic(Thresholded, LogisticModel):
    pass


class BinaryEstimator(Thresholded, EstimatorModel):
    gives_one_score = True


MODEL_FORMS = (
    BinaryPrediction,
    BinaryScore,
    Label,
    BinaryProbabilities,
    BinaryLogits,
    BinaryLogistic,
    BinaryEstimator,
    BinaryConfidence,
)
