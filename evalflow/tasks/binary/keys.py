"""A binary evaluation's own keys, and its forms of model."""

from typing import Literal

from pydantic import Field

from evalflow.fitting.forms import EstimatorModel, LogisticModel
from evalflow.spec.forms import Name
from evalflow.spec.models import Prediction, SuppliedModel
from evalflow.spec.section import Section, key
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.classification.forms import Label, Logits, Probabilities


class BinarySpec(EvaluationSpec):
    positive: str | None = key(None, "The positive label.")
    threshold: float | None = key(None, "A score at or above it is positive.")
    grade: Name | None = key(None, "A column of rating grades, by which the report checks each model.")

    def own_threshold(self, model: str) -> float | None:
        declared = self.models[model]
        return declared.threshold if isinstance(declared, Thresholded) else None

    def threshold_of(self, model: str) -> float | None:
        own = self.own_threshold(model)
        return self.threshold if own is None else own

    def score_sign(self, model: str) -> int:
        declared = self.models[model]
        return -1 if isinstance(declared, BinaryScore) and declared.higher == "negative" else 1


class Thresholded(Section):
    threshold: float | None = key(None, "This model's own threshold.")


class BinaryPrediction(Thresholded, Prediction):
    """Scores if the column is numeric, but labels if it is text or only 0 and 1."""


class BinaryScore(Thresholded, SuppliedModel):
    form = "score"

    score: Name = Field(description="The column of scores, whatever their values.")
    higher: Literal["positive", "negative"] = key("positive", "The class that a high score points to.")


class BinaryProbabilities(Thresholded, Probabilities):
    pass


class BinaryLogits(Thresholded, Logits):
    pass


class BinaryLogistic(Thresholded, LogisticModel):
    pass


class BinaryEstimator(Thresholded, EstimatorModel):
    gives_one_score = True


MODEL_FORMS = (BinaryPrediction, BinaryScore, Label, BinaryProbabilities, BinaryLogits, BinaryLogistic, BinaryEstimator)
