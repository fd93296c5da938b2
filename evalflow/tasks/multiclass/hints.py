"""A first config for several classes."""

from evalflow.tasks.classification.hints import gate_on_labels
from evalflow.tasks.hints import FoundColumns, Hints

_MOST_NUMBERED_CLASSES = 20  # more whole numbers than this are likelier to be a quantity


def hints(found: FoundColumns) -> Hints | None:
    if found.target.is_number and not _are_numbered_classes(found):
        return None
    return Hints(
        reason=f"the target has {found.target.distinct:,} labels",
        specificity=3,
        fitted_model={"estimator": "sklearn.ensemble.RandomForestClassifier"},
        gate=gate_on_labels(found),
    )


def _are_numbered_classes(found: FoundColumns) -> bool:
    """Whether a target of whole numbers is predicted with a score for each of them, or with one of them."""
    target = found.target
    predictions = found.predictions
    if not (target.may_be_classes and predictions):
        return False
    has_scores = any(column.is_list for column in predictions) or len(predictions) >= target.distinct
    has_few = target.distinct <= min(_MOST_NUMBERED_CLASSES, len(target.sample) / 2)
    return has_scores or (has_few and all(column.may_be_classes for column in predictions))
