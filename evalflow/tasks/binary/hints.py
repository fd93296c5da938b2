"""A first config for two classes."""

import math

import numpy as np

from evalflow.data.labels import canonical
from evalflow.data.profile import ColumnProfile, both_finite, correlation
from evalflow.data.vocabulary import says, words_of
from evalflow.errors import ConfigError, listing
from evalflow.tasks.binary.two_classes import usual_pair
from evalflow.tasks.classification.hints import (
    FLOOR_OF_LABELS,
    MARGIN_OF_LABELS,
    MARGIN_OF_PROBABILITIES,
    class_outputs,
)
from evalflow.tasks.hints import Floor, FoundColumns, Guess, Hints, Margin, Model, Plan

_FLOOR = Floor("roc_auc", guessing=0.5, perfect=1, holds_in_slices=True)
# Wide enough for a base rate that moves, and far too narrow for a wrong scale.
_CALIBRATION = {"name": "calibrated", "metric": "observed_over_expected", "min": 0.67, "max": 1.5, "mode": "lenient"}
_FEWEST_TO_TRUST_A_CUT = 20  # fewer confidences may part the labels by chance

Scored = dict[ColumnProfile, ColumnProfile | None]  # each column of scores, with the same model's labels


def hints(found: FoundColumns) -> Hints | None:
    target = found.target
    if not (target and target.may_be_classes and target.distinct <= 2):
        return None
    return Hints(reason="the target has two values", specificity=4, plan=lambda: _plan(target, found))


def _plan(target: ColumnProfile, found: FoundColumns) -> Plan:
    outputs = class_outputs(target, found)
    scored = {score: outputs.label_beside(score) for score in outputs.scores}
    confident = {score: label for score, label in scored.items() if label and _is_confidence(score, label)}
    one_sided: Scored = {score: label for score, label in scored.items() if score not in confident}
    positive = _positive(target, one_sided, found)
    models = dict(outputs.models)
    for score, label in scored.items():
        if score in confident:
            models[score.name] = {"label": confident[score].name, "confidence": score.name}
        else:
            models[score.name] = _of_score(score, label, target, positive.value, found)
    models |= {column.name: {"label": column.name} for column in outputs.labels}
    are_probabilities = not outputs.labels and all(map(_is_within_unit_or_logits, one_sided))
    margins = [MARGIN_OF_LABELS] if outputs.labels else [Margin("roc_auc", 0.01)]
    is_usual = (pair := usual_pair(target.labels)) and pair[1] == positive.value
    return Plan(
        models=models,
        keys=[] if is_usual else [positive],
        columns=outputs.derived,
        used=outputs.used,
        fitted_model={"fit": "logistic"},
        floors=[FLOOR_OF_LABELS if outputs.labels else _FLOOR],
        margins=[*margins, MARGIN_OF_PROBABILITIES] if are_probabilities else margins,
        gates=[_CALIBRATION] if are_probabilities else [],
    )


def _is_within_unit_or_logits(score: ColumnProfile) -> bool:
    return score.says("logits") or (score.low >= 0 and score.high <= 1)


def _class_above(score: ColumnProfile, label: ColumnProfile | None) -> str | None:
    """The predicted label of the high scores, if the labels are the scores cut at a threshold."""
    if label is None or label.distinct != 2:
        return None
    for name in label.labels:
        scores, is_named = both_finite(score.numbers, label.is_label(name))
        if scores[is_named == 1].min(initial=np.inf) >= scores[is_named == 0].max(initial=-np.inf):
            return name
    return None


def _is_confidence(score: ColumnProfile, label: ColumnProfile) -> bool:
    """A confidence is never under one half, and both labels have high ones."""
    if score.low < 0.5 or score.high > 1:
        return False
    return _class_above(score, label) is None or len(score.sample) < _FEWEST_TO_TRUST_A_CUT


def _class_named(score: ColumnProfile, target: ColumnProfile) -> str | None:
    """As in p_spam, or p0. In score_1 or pred_v1 the number may as well count models."""
    words = list(words_of(score.name))
    is_of_a_class = words[:-1] in (["p"], ["prob"], ["proba"], ["probability"]) and words[-1] != "2"
    named = [
        label
        for label in target.labels
        if words_of(label) and set(words_of(label)) <= set(words) and (is_of_a_class or not target.is_number)
    ]
    return named[0] if len(named) == 1 else None


def _class_of_high_scores(score: ColumnProfile, label: ColumnProfile | None, target: ColumnProfile) -> str | None:
    """From the model's own outputs and their names. The target is not asked, or an inverted model would pass."""
    above = _class_above(score, label)
    return above if above in target.labels else _class_named(score, target)


def _positive(target: ColumnProfile, one_sided: Scored, found: FoundColumns) -> Guess:
    if found.choices.positive is not None:
        return Guess("positive", canonical(found.choices.positive), "as you named it")
    if pair := usual_pair(target.labels):
        return Guess("positive", pair[1], "the usual one")
    told = {_class_of_high_scores(score, label, target) for score, label in one_sided.items()} - {None}
    if len(told) == 1:
        return Guess("positive", told.pop(), "the class that high scores stand for")
    events = [label for label in target.labels if says(label, "event")]
    if len(events) == 1 and len(words_of(events[0])) == 1:
        return Guess("positive", events[0], "the label that names an event")
    if one_sided:
        raise ConfigError(
            f"It is not clear which of {listing(sorted(target.labels))} a high {next(iter(one_sided)).name!r} stands "
            "for. Name that label with --positive."
        )
    rarer = min(sorted(target.labels), key=lambda label: np.nansum(target.is_label(label)))
    return Guess("positive", rarer, "the rarer label; every model names its classes")


def _of_score(
    score: ColumnProfile, label: ColumnProfile | None, target: ColumnProfile, positive: str, found: FoundColumns
) -> Model:
    higher = found.choices.higher
    if higher is None and (told := _class_of_high_scores(score, label, target)):
        higher = "positive" if told == positive else "negative"
    if higher == "negative":
        return {"score": score.name, "higher": "negative"}
    if score.says("logits"):
        return {"logits": score.name}
    if score.low >= 0 and score.high <= 1:
        return {"score": score.name} if higher and score.low >= 0.5 else score.name
    is_inverted = correlation(score.numbers, target.is_label(positive)) < -2 / math.sqrt(len(target.sample))
    if is_inverted and higher is None:
        raise ConfigError(
            f"{score.name!r} is lower where the target is {positive!r}. If a high score is meant to point to the other "
            "class, as credit points do, say --higher negative. If not, say --higher positive."
        )
    return {"score": score.name}
