"""Finds the columns that hold predictions of a target, from names first and from values second."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from evalflow.data.labels import in_order
from evalflow.data.profile import ColumnProfile, both_finite, correlation, sums_to_one
from evalflow.data.vocabulary import is_all_known, says, words_of

ClassColumns = dict[str, dict[str, ColumnProfile]]

# Rules of thumb. The less a column's name says, the more skill it needs.
_SKILL_OF_A_SCORE = 0.3
_SKILL_OF_AN_UNNAMED_PROBABILITY = 0.2
_SKILL_OF_AN_UNNAMED_COLUMN = 0.7
_MOST_CLASSES = 20  # numbers with more distinct values are taken for amounts
_OF_MODELS = ("score", "algorithm", "incumbent", "newcomer", "yardstick")  # these also name features


def is_bookkeeping(column: ColumnProfile) -> bool:
    is_named = column.says("id", "repeat", "split", "time", "cutoff", "query", "weight", "exposure")
    return column.is_time or (is_named and not column.says("prediction", "label", "target"))


def is_named_as_prediction(column: ColumnProfile) -> bool:
    return column.says("prediction") or (column.says(*_OF_MODELS) and not column.says("target"))


def class_columns(target: ColumnProfile, columns: Sequence[ColumnProfile]) -> ClassColumns:
    """Groups of columns with one for each class: named for its label, or else for its place in sorted order."""
    if not target.may_be_classes or not 2 <= target.distinct <= len(columns):
        return {}
    numbers = [column for column in columns if column.is_number and column is not target]
    labels = in_order(target.labels)
    by_place = {label: str(place) for place, label in enumerate(labels)}
    return _groups({label: label for label in labels}, numbers) or _groups(by_place, numbers)


def _groups(spellings: dict[str, str], columns: list[ColumnProfile]) -> ClassColumns:
    groups: ClassColumns = defaultdict(dict)
    for column in columns:
        name = column.name
        for label, spelling in spellings.items():
            if (at := name.lower().rfind(spelling.lower())) >= 0:
                groups[f"{name[:at]}{{class}}{name[at + len(spelling) :]}"][label] = column
    found = {}
    for pattern, group in groups.items():
        if len(group) == len(spellings) and any(column.is_fractional for column in group.values()):
            for members in group, group | _of_absent_classes(pattern, group, columns):
                if pattern not in found and (says(pattern, "logits") or sums_to_one(list(members.values()))):
                    found[pattern] = members
    return found


def _of_absent_classes(
    pattern: str, group: dict[str, ColumnProfile], columns: list[ColumnProfile]
) -> dict[str, ColumnProfile]:
    start, _, end = pattern.partition("{class}")
    return {
        column.name.removeprefix(start).removesuffix(end): column
        for column in columns
        if column.name.startswith(start) and column.name.endswith(end) and column.is_probability
        if column not in group.values()
    }


def skill(target: ColumnProfile, column: ColumnProfile) -> float | None:
    """How well the column would do as a prediction of the target, up to 1. None if it cannot be one."""
    if column is target or is_bookkeeping(column) or column.says("diagnostic", "lower", "upper"):
        return None
    if target.is_list:
        return 0.0 if column.is_list or column.is_number else None
    if column.is_list:
        return 0.0 if column.lists_numbers and target.may_be_classes else None
    has_few = not target.is_number or target.distinct <= _MOST_CLASSES
    if target.may_be_classes and column.may_be_classes and has_few:
        spelled = {label.removeprefix("LABEL_").casefold() for label in column.labels}
        shared = len(spelled & {label.casefold() for label in target.labels})
        if shared == column.distinct or (target.distinct > 2 and shared * 2 > column.distinct):
            return _agreement(target, column)
    if not column.is_number:
        return 0.0 if column.may_be_classes and target.may_be_classes and column.says("prediction") else None
    if target.may_be_classes and target.distinct == 2:
        strength = abs(correlation(target.is_label(min(target.labels)), column.numbers))
        return strength if column.is_probability else strength / 2  # other numbers are more often features
    if not target.is_number:
        return 0.0
    actual, predicted = both_finite(target.numbers, column.numbers)
    with np.errstate(all="ignore"):
        return float(1 - np.mean((actual - predicted) ** 2) / actual.var()) if len(actual) and actual.var() else 0.0


def _agreement(target: ColumnProfile, column: ColumnProfile) -> float:
    """Cohen's kappa."""
    both = (target.sampled_labels == column.sampled_labels).cast(int).to_numpy()
    shares = [
        np.nanmean(target.is_label(label)) * np.nanmean(column.is_label(label))
        for label in target.labels & column.labels
    ]
    chance = float(np.sum(shares))
    return float((np.nansum(both) / len(both) - chance) / (1 - chance)) if chance < 1 else 0.0


def predictions_of(target: ColumnProfile, columns: Sequence[ColumnProfile]) -> dict[ColumnProfile, float]:
    """With the skill of each. A column that is named as a model's is one however bad it is: it must be judged."""
    skills = {column: found for column in columns if (found := skill(target, column)) is not None}
    named = [column for column in skills if is_named_as_prediction(column) or column.says("label")]
    chosen = [column for column in named if _is_surely_predicted(column, skills[column], target)]
    chosen += [
        column for column in skills if column not in chosen and _is_another_model(column, chosen, skills[column])
    ]
    is_backtest = any(column.says("cutoff") and column.is_time for column in columns)
    if is_backtest and not any(column.says("prediction") for column in chosen):
        chosen = [column for column in skills if column.is_number]  # each model's column bears only its name
    elif not chosen:
        # Features are seldom probabilities, or close to the target.
        is_binary = target.distinct == 2
        least = _SKILL_OF_AN_UNNAMED_PROBABILITY if is_binary else _SKILL_OF_AN_UNNAMED_COLUMN
        chosen = [column for column in skills if skills[column] > least and (column.is_probability or not is_binary)]
        chosen = [column for column in chosen if not _is_derived(column, target, columns)]
    return {column: skills[column] for column in skills if column in chosen}


def _is_surely_predicted(column: ColumnProfile, its_skill: float, target: ColumnProfile) -> bool:
    if not is_named_as_prediction(column):  # a `label` that is not the target: a prediction, unless it is a recoding
        return column.may_be_classes and column.labels <= target.labels and its_skill < 1
    if column.says("prediction"):
        return True
    if column.may_be_classes and not column.is_number:
        return True  # it has the target's labels
    is_probability = column.is_probability and column.says("score", "algorithm") and target.may_be_classes
    return is_probability or is_all_known(column.name) or its_skill > _SKILL_OF_A_SCORE


def _is_another_model(column: ColumnProfile, chosen: list[ColumnProfile], its_skill: float) -> bool:
    """Whether it has values like a model's, and a name like it or, for a probability, some skill."""
    if not column.is_number:
        return False
    alike = [
        model
        for model in chosen
        if model.is_number and model.is_probability == column.is_probability
        if model.low <= column.high and column.low <= model.high
    ]
    if is_named_as_prediction(column):
        if not column.is_fractional and any(model.is_fractional for model in alike):
            return False  # a flag, such as `is_new`
        is_a_model_name = column.says("incumbent", "newcomer", "algorithm")
        return any(is_a_model_name or _share_an_end(model.name, column.name) for model in alike)
    is_beside_named_model = any(not model.says("prediction", "score") for model in alike)
    least = _SKILL_OF_AN_UNNAMED_PROBABILITY if column.is_probability else _SKILL_OF_AN_UNNAMED_COLUMN
    return is_beside_named_model and least < its_skill < 1


def _share_an_end(name: str, other: str) -> bool:
    return words_of(name)[:1] == words_of(other)[:1] or words_of(name)[-1:] == words_of(other)[-1:]


def _is_derived(column: ColumnProfile, target: ColumnProfile, columns: Sequence[ColumnProfile]) -> bool:
    """Whether it is the target itself, or the target less or over another column."""
    if not (column.is_number and target.is_number):
        return bool((column.sampled_labels == target.sampled_labels).all())
    actual = target.numbers
    numbers = [other for other in columns if other.is_number]
    exposures = [other.numbers for other in numbers if other.says("exposure")]
    # A prediction is the target less its residual, too. The residual is the one whose mean is near 0.
    is_residual = not is_named_as_prediction(column) and abs(np.nanmean(column.numbers)) < abs(np.nanmean(actual)) / 2
    subtracted = [other.numbers for other in numbers if other not in (column, target)] if is_residual else []
    with np.errstate(all="ignore"):
        forms = [actual, *(actual / each for each in exposures), *(actual - each for each in subtracted)]
    return any(np.allclose(column.numbers, form, rtol=1e-3, atol=1e-6, equal_nan=True) for form in forms)
