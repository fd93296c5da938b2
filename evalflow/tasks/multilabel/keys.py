"""A multilabel evaluation's own keys, and its forms of model."""

from pydantic import Field

from evalflow.spec.section import key
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.classification.forms import ClassColumns, DistinctLabels, Probabilities, ScoresByClass


class PredictedTags(ScoresByClass):
    form = "prediction"
    gives_only_labels = True

    prediction: ClassColumns = Field(description="The predicted tags, as `label` gives them.")


class TagLabels(ScoresByClass):
    form = "label"
    gives_only_labels = True

    label: ClassColumns = Field(description='A column of lists of tags; or 0 and 1 in columns such as "new_{class}".')


class ScoredTags(ScoresByClass):
    threshold: float | None = key(None, "This model's own threshold.")


class TagProbabilities(ScoredTags, Probabilities):
    pass


class TagScores(ScoredTags):
    form = "score"

    score: ClassColumns = Field(description="As `probabilities`, whatever their values.")


MODEL_FORMS = (PredictedTags, TagLabels, TagProbabilities, TagScores)


class MultilabelSpec(EvaluationSpec):
    classes: DistinctLabels | None = key(None, "Every tag there is. Default: those of the target.")
    threshold: float | None = key(None, "A tag with a score at or above it is predicted.")

    def threshold_of(self, model: str) -> float | None:
        declared = self.models[model]
        if not isinstance(declared, ScoredTags):
            return None
        return self.threshold if declared.threshold is None else declared.threshold
