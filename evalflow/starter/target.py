"""Finds the column of true values, or says why none is surely it."""

from collections.abc import Callable, Sequence

import numpy as np

from evalflow.data.profile import ColumnProfile, both_finite
from evalflow.data.vocabulary import is_all_known, words_of
from evalflow.errors import ConfigError, DataError, EvalflowError, listing, suggest
from evalflow.starter import roles
from evalflow.starter.survey import Survey
from evalflow.tasks.hints import Guess

_MOST_RIVALS = 40  # with very many columns, trying every pair would take minutes
_LEAST_SKILL = 0.2  # by which an unnamed column shows that it is what the models predict
_MOST_IMBALANCE = 1.3  # a probability's mean is within this factor of the share of its own event
_FEWEST_TO_SUSPECT = 30  # rows. A score may part fewer true labels exactly


def named_column(survey: Survey, name: str) -> ColumnProfile:
    known = {column.name: column for column in survey.columns}
    if name in survey.unreadable:
        raise survey.unreadable[name]
    if name not in known:
        raise ConfigError(f"The data has no column {name!r} with values in it. {suggest(name, known)}")
    return known[name]


def find_target(columns: Sequence[ColumnProfile]) -> tuple[ColumnProfile, Guess] | EvalflowError:
    """The error is for when no task can do without a target."""
    outputs = [column for column in columns if _is_named_as_output(column)]
    candidates = [column for column in columns if _may_be_true(column) and not _is_named_as_output(column)]
    signs_in_names: list[Callable[[ColumnProfile], bool]] = [
        lambda column: _is_named_by_a_prediction(column, outputs),
        lambda column: column.says("target"),
        lambda column: _is_true_label(column, outputs),
        lambda column: column.says("outcome") and len(words_of(column.name)) <= 2,
    ]
    for sign in signs_in_names:
        if named := list(filter(sign, candidates)):
            return _only(named, "by its name", columns)
    candidates = [
        column
        for column in candidates
        if column.distinct > 1 and not (column.says("label") and is_all_known(column.name))
        if not column.says("entity", "better_higher", "better_lower")
    ]
    at_the_ends = dict.fromkeys([*candidates[:_MOST_RIVALS], *candidates[-_MOST_RIVALS:]])
    if predicted := [column for column in at_the_ends if _is_predicted(column, outputs, columns)]:
        return _only(predicted, "the column that the predictions follow", columns)
    has_scores = any(column.says("better_higher", "better_lower") for column in columns)
    if len(candidates) == 1 and not (outputs or has_scores) and candidates[0].is_number:
        return _only(candidates, "the only column of numbers", columns)
    return DataError(
        f"No column is surely the target, among {listing((column.name for column in columns), most=12)}. Name the "
        "true values with --target, and a header that is lacking with --header. "
        "If the rows have scores and no target, name each as in --score correct=higher."
    )


def _is_named_as_output(column: ColumnProfile) -> bool:
    return column.says("prediction") or (roles.is_named_as_prediction(column) and not column.says("model_name"))


def _may_be_true(column: ColumnProfile) -> bool:
    has_values = column.is_number or (bool(column.labels) and not _is_free_text(column))
    return has_values and not (roles.is_bookkeeping(column) or column.says("diagnostic", "rank"))


def _only(
    found: list[ColumnProfile], reason: str, columns: Sequence[ColumnProfile]
) -> tuple[ColumnProfile, Guess] | EvalflowError:
    single = [column for column in found if not column.is_list] or found
    if len(single) > 1 and all(_is_recoding(column, single[0]) for column in single):
        # As a label beside its index. The models' columns are in the terms of one of them.
        rivals = [column for column in columns if column not in single][:_MOST_RIVALS]

        def fit(column: ColumnProfile) -> tuple[bool, float, bool]:
            skills = roles.predictions_of(column, rivals).values()
            return bool(roles.class_columns(column, columns)), sum(skills), column.is_number

        single = [max(single, key=fit)]
    if len(single) > 1:
        return ConfigError(
            f"Any of {listing(repr(column.name) for column in single)} may be the target. Name it with --target."
        )
    return single[0], Guess("target", single[0].name, reason)


def _is_recoding(column: ColumnProfile, other: ColumnProfile) -> bool:
    if not (column.may_be_classes and other.may_be_classes):
        return False
    pairs = column.sampled_labels.alias("one").to_frame().with_columns(other=other.sampled_labels).drop_nulls()
    return pairs.n_unique() == column.distinct == other.distinct


def _is_named_by_a_prediction(column: ColumnProfile, outputs: list[ColumnProfile]) -> bool:
    """As `species` is by BigQuery's `predicted_species`."""
    if column.is_list or column.says("label"):  # `predicted_label` stands beside a target of any name
        return False
    return ("predicted", *words_of(column.name)) in (words_of(output.name) for output in outputs)


def _is_free_text(column: ColumnProfile) -> bool:
    """As a language model's `response`, or its `gold` answer."""
    return (
        not column.is_list and len(column.sample) >= _FEWEST_TO_SUSPECT and column.distinct > len(column.sample) * 0.9
    )


def _is_true_label(column: ColumnProfile, outputs: list[ColumnProfile]) -> bool:
    return column.says("label") and is_all_known(column.name) and not _is_output(column, outputs)


def _is_output(label: ColumnProfile, outputs: list[ColumnProfile]) -> bool:
    """Whether a column named `label` is a model's: beside one score, which is its confidence or is cut to give it."""
    if len(outputs) != 1 or not (outputs[0].is_probability and label.may_be_classes):
        return False
    score = outputs[0]
    if score.low >= 0.5:
        return True
    if label.distinct > 2:
        return score.low >= 1 / label.distinct and not label.is_number
    scores, is_first = both_finite(score.numbers, label.is_label(min(label.labels)))
    return len(scores) >= _FEWEST_TO_SUSPECT and len(set((scores >= 0.5) == is_first)) == 1


def _is_predicted(column: ColumnProfile, outputs: list[ColumnProfile], columns: Sequence[ColumnProfile]) -> bool:
    """A model's scores follow its features too, so following is not enough: the values must be in the same terms."""
    if not column.is_number and roles.class_columns(column, columns):
        return True
    rivals = (outputs or [each for each in columns if each.is_probability])[:_MOST_RIVALS]
    for rival, skill in roles.predictions_of(column, rivals).items():
        if rival.may_be_classes and not rival.is_number and rival.labels <= column.labels:
            return True
        if (
            skill > _LEAST_SKILL
            and (outputs or column.distinct == 2)
            and (column.distinct > 2 or _is_balanced(column, rival))
        ):
            return True
    return bool(column.is_number and column.distinct > 2 and roles.class_columns(column, columns))


def _is_balanced(column: ColumnProfile, rival: ColumnProfile) -> bool:
    if not rival.is_probability:
        return rival.may_be_classes and rival.labels <= column.labels
    shares = [np.nanmean(column.is_label(label)) for label in column.labels]
    return any(1 / _MOST_IMBALANCE < np.nanmean(rival.numbers) / share < _MOST_IMBALANCE for share in shares if share)
