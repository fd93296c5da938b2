"""Guesses which column is the target and which hold predictions, from names first and from values second."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from evalflow.data.profile import ColumnProfile, correlation, sums_to_one, words_of

_TARGET = {"target", "truth", "true", "actual", "actuals", "observed", "obs", "gold", "outcome", "label", "response"}
_WEAK_TARGET = {"y", "class"}
_SCORES = {"prob", "probs", "proba", "probability", "probabilities", "logit", "logits"}
_ESTIMATES = {"pred", "preds", "prediction", "predictions", "predicted", "yhat", "hat", "forecast", "fitted"}
_PREDICTION = _SCORES | _ESTIMATES | {"champion", "candidate", "challenger"}
# These also name features (credit_score, baseline_weight), so the values have to agree.
_WEAK_PREDICTION = {"score", "scores", "p", "model", "baseline", "estimate", "output", "risk"}
_NOT_A_MEASURE = {"id", "uuid", "key", "index", "unnamed", "rownames", "fold", "resample", "split", "seed"}
_BOUNDS = {"lower", "upper", "lo", "hi", "lwr", "upr", "std", "se", "error", "residual"}

# Rules of thumb for a first draft. The less a column's name says, the more skill it needs.
_SKILL_BESIDE_A_SURE_ONE = 0.3
_SKILL_OF_AN_UNNAMED_PROBABILITY = 0.2
_SKILL_OF_AN_UNNAMED_COLUMN = 0.7
_MOST_CLASSES = 20  # numbers with more distinct values are taken for amounts
_MOST_RIVALS = 40  # with very many columns, trying every pair would take minutes

Model = str | dict[str, Any]


def is_named_for_a_role(name: str) -> bool:
    return bool(words_of(name) & (_TARGET | _PREDICTION | {"y", "score"}))


def is_bookkeeping(column: ColumnProfile) -> bool:
    return bool(column.words & _NOT_A_MEASURE) or column.is_time


def _is_named_as_prediction(column: ColumnProfile) -> bool:
    return bool(column.words & (_PREDICTION | _WEAK_PREDICTION)) and not column.words & (_TARGET - {"label"})


def _class_columns(target: ColumnProfile, columns: Sequence[ColumnProfile]) -> dict[str, list[ColumnProfile]]:
    """Groups of columns with one for each of the target's classes, by their pattern, such as p_{class}."""
    if not target.may_be_classes or not 2 <= target.distinct <= len(columns):
        return {}
    groups: dict[str, dict[str, ColumnProfile]] = defaultdict(dict)
    for column in columns:
        if not column.is_fractional:
            continue
        for label in target.labels:
            at = column.name.lower().rfind(label.lower())
            if at >= 0:
                groups[f"{column.name[:at]}{{class}}{column.name[at + len(label) :]}"][label] = column
    complete = {pattern: list(group.values()) for pattern, group in groups.items() if len(group) == target.distinct}
    return {pattern: group for pattern, group in complete.items() if "logit" in pattern or sums_to_one(group)}


def skill(target: ColumnProfile, column: ColumnProfile) -> float | None:
    """How well the column would do as a prediction of the target, up to 1. None if it cannot be one."""
    if column is target or is_bookkeeping(column) or column.words & _BOUNDS or target.is_list or target.distinct < 2:
        return None
    if column.is_list:
        width = column.sample.drop_nulls().first()
        return 0.5 if target.may_be_classes and width is not None and len(width) == target.distinct else None  # type: ignore[arg-type]
    has_few = not target.is_number or target.distinct <= _MOST_CLASSES
    if target.may_be_classes and column.may_be_classes and has_few:
        shared = len(column.labels & target.labels)
        if shared == column.distinct or (target.distinct > 2 and shared * 2 > column.distinct):
            return _agreement(target, column)
    if not column.is_number:
        return None
    if target.may_be_classes and target.distinct == 2:
        return abs(correlation(target, column, min(target.labels))) * (1 if column.is_probability else 0.5)
    if not target.is_number:
        return None
    r2 = pl.select(1 - ((pl.lit(target.sample) - column.sample) ** 2).mean() / pl.lit(target.sample).var(0)).item()
    return float(r2) if r2 is not None and not math.isnan(r2) else None


def _agreement(target: ColumnProfile, column: ColumnProfile) -> float:
    """Accuracy, rescaled so that guessing among equally likely classes gives 0."""
    share = pl.select(pl.lit(target.sampled_labels() == column.sampled_labels()).mean()).item() or 0
    return float((share - 1 / target.distinct) / (1 - 1 / target.distinct))


def _prediction_columns(target: ColumnProfile, columns: Sequence[ColumnProfile]) -> dict[str, float]:
    skills = {column.name: found for column in columns if (found := skill(target, column)) is not None}
    candidates = [column for column in columns if column.name in skills]
    named = [column for column in candidates if _is_named_as_prediction(column)]
    sure = [column for column in named if column.words & _PREDICTION or column.is_probability]
    least_skill = _SKILL_BESIDE_A_SURE_ONE if sure else 0
    chosen = [column for column in named if column in sure or skills[column.name] > least_skill]
    if not chosen:
        # Models are often named for their algorithms. Features are seldom probabilities, or close to the target.
        if target.distinct == 2:
            probabilities = [column for column in candidates if column.is_probability]
            chosen = [column for column in probabilities if skills[column.name] > _SKILL_OF_AN_UNNAMED_PROBABILITY]
        else:
            chosen = [column for column in candidates if skills[column.name] > _SKILL_OF_AN_UNNAMED_COLUMN]
    return {column.name: skills[column.name] for column in chosen}


def models_of(target: ColumnProfile, columns: Sequence[ColumnProfile]) -> tuple[dict[str, Model], set[str]]:
    """The models as the config writes them, and the columns that they use."""
    if groups := _class_columns(target, columns):
        models: dict[str, Model] = {
            pattern.replace("{class}", "").strip(" ._-") or "model": {_scores_key(pattern): pattern}
            for pattern in groups
        }
        if len(models) == 1:
            models = {"model": next(iter(models.values()))}
        return models, {column.name for group in groups.values() for column in group}
    names = _prediction_columns(target, columns)
    chosen = [column for column in columns if column.name in names]
    # Predicted labels beside scores are nearly always the same model's, cut at a threshold.
    scores = [column for column in chosen if column.is_list or (column.is_fractional and target.distinct == 2)]
    return {column.name: _model(target, column) for column in scores or chosen}, set(names)


def _scores_key(name: str) -> str:
    return "logits" if "logit" in name.lower() else "probabilities"


def _model(target: ColumnProfile, column: ColumnProfile) -> Model:
    if column.is_list:
        classes = {} if target.is_number and target.low == 0 else {"classes": sorted(target.labels)}
        return {_scores_key(column.name): column.name, **classes}
    if target.distinct == 2 and column.is_number and column.labels and column.labels <= target.labels:
        return {"label": column.name}
    return {"logits": column.name} if target.distinct == 2 and "logit" in column.name.lower() else column.name


class _SignsOfTarget(NamedTuple):
    """Columns are ranked by these, the weightiest first."""

    has_class_columns: bool
    is_named_as_target: bool
    is_not_named_as_prediction: bool
    is_predicted: bool
    best_skill: float


def guess_target(columns: Sequence[ColumnProfile]) -> ColumnProfile | None:
    candidates = [
        column
        for column in columns
        if column.distinct > 1 and (column.is_number or column.may_be_classes) and not is_bookkeeping(column)
    ]
    candidates = [column for column in candidates if not column.words & (_PREDICTION - {"logit"})] or candidates
    named = [column for column in columns if _is_named_as_prediction(column)]
    rivals = named or (columns if len(columns) <= _MOST_RIVALS else [])

    def signs_of(column: ColumnProfile) -> _SignsOfTarget:
        best_skill = max(_prediction_columns(column, rivals[:_MOST_RIVALS]).values(), default=0)
        return _SignsOfTarget(
            has_class_columns=bool(_class_columns(column, columns)),
            is_named_as_target=bool(column.words & _TARGET) or column.words <= _WEAK_TARGET,
            is_not_named_as_prediction=column not in named,
            is_predicted=best_skill > 0,
            # Rounded to make ties: of two columns that follow each other, the first is more often the truth.
            best_skill=round(best_skill, 1),
        )

    if not candidates:
        return None
    best = max(candidates, key=signs_of)
    signs = signs_of(best)
    if signs.has_class_columns or signs.is_named_as_target or signs.is_predicted:
        return best
    # Without predictions this is training data, which has its outcome last or first.
    ends_in_labels = not candidates[-1].is_number and all(column.is_fractional for column in candidates[:-1])
    if ends_in_labels or (
        candidates[-1].distinct == 2 and not (candidates[0].is_number and candidates[0].distinct > _MOST_CLASSES)
    ):
        return candidates[-1]
    return next((column for column in candidates if column.is_number), candidates[-1])
