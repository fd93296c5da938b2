"""A multiclass evaluation's own keys, and its forms of model."""

from evalflow.fitting.forms import EstimatorModel
from evalflow.spec.models import Prediction
from evalflow.spec.section import key
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.classification.forms import Confidence, DistinctLabels, Label, Logits, Probabilities

MOST_NUMBERED_CLASSES = 20  # more whole numbers than this are likelier to be a quantity


class PredictedLabel(Prediction):
    """The predicted class."""

    gives_only_labels = True


MODEL_FORMS = (PredictedLabel, Label, Probabilities, Logits, EstimatorModel, Confidence)


class MulticlassSpec(EvaluationSpec):
    class_order: DistinctLabels | None = key(None, "Every class, from the lowest to the highest.")
