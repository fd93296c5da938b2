"""A first config for two classes."""

from evalflow.data.profile import correlation, sums_to_one
from evalflow.tasks.binary.two_classes import usual_pair
from evalflow.tasks.classification.hints import gate_on_labels
from evalflow.tasks.hints import FirstGate, FoundColumns, Guess, Hints


def hints(found: FoundColumns) -> Hints | None:
    target = found.target
    if not target.may_be_classes or target.distinct > 2:
        return None
    is_usual = target.distinct == 2 and usual_pair(target.labels)
    gives_labels = any(column.may_be_classes for column in found.predictions if column.name in found.models)
    on_scores = FirstGate("roc_auc", {"min": 0.5}, overall_margin=0.01, slice_margin=0.02)
    return Hints(
        reason="the target has two values",
        specificity=4,
        keys=[] if is_usual else [_positive(found)],
        fitted_model={"fit": "logistic"},
        gate=gate_on_labels(found) if gives_labels else on_scores,
    )


def _positive(found: FoundColumns) -> Guess:
    labels = sorted(found.target.labels)
    scores = [column for column in found.predictions if column.is_fractional]
    has_one_for_each_class = len(found.predictions) == 2 and sums_to_one(found.predictions)
    if scores and not has_one_for_each_class:
        label = max(labels, key=lambda label: correlation(found.target, scores[0], label))
        return Guess("positive", label, "the label with the higher scores")
    sample = found.target.sampled_labels()
    return Guess("positive", min(labels, key=lambda label: (sample == label).sum()), "the rarer label")
