"""A multiclass evaluation's own keys."""

from evalflow.spec.section import key
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.classification.forms import DistinctLabels


class MulticlassSpec(EvaluationSpec):
    class_order: DistinctLabels | None = key(None, "Every class, from the lowest to the highest.")
