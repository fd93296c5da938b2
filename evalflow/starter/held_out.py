"""Finds the column that says which rows a model was trained on. An overfitted model would pass on those."""

from evalflow.data.profile import ColumnProfile
from evalflow.data.vocabulary import is_all_known, says, words_of
from evalflow.errors import ConfigError, listing
from evalflow.starter.survey import Survey
from evalflow.tasks.hints import Guess, sql_name, sql_text

_MOST_PARTS = 5
_HELD_OUT = ("test", "validation", "development")  # the better first: models are often tuned on the others
_FLAGS = ({"0", "1"}, {"false", "true"})


def held_out_filter(survey: Survey) -> Guess | None:
    for column in survey.columns:
        if column.may_be_classes and column.distinct <= _MOST_PARTS and (condition := _condition(column)):
            return Guess("filter", condition, "only rows that were held out from training")
    return None


def _condition(column: ColumnProfile) -> str | None:
    name = sql_name(column.name)
    flag = " ".join(word for word in words_of(column.name) if word not in ("is", "in", "set", "flag"))
    if column.labels in _FLAGS and len(words_of(flag)) == 1 and says(flag, "training", "test"):
        return f"NOT {name}" if says(flag, "training") else name
    parts = [label for label in sorted(column.labels) if is_all_known(label) or column.says("split")]
    has_training = any(says(label, "training") for label in parts)
    stages = [{meaning for meaning in _HELD_OUT if says(label, meaning)} for label in column.labels]
    has_only_stages = all(stages) and len(set().union(*stages)) > 1
    for meaning in _HELD_OUT:
        chosen = [label for label in parts if says(label, meaning) and not says(label, "training")]
        if chosen and (has_training or has_only_stages or column.says("split")):
            return f"{name} IN ({', '.join(map(sql_text, chosen))})"
    is_only_training = has_training and column.distinct == 1
    if (
        is_only_training
        or (column.says("split") and has_training)
        or (words_of(column.name) == ("split",) and 1 < column.distinct <= 3)
    ):
        raise ConfigError(
            f"{column.name!r} has {listing(sorted(column.labels))}, so the file may hold rows that a model was "
            "trained on. "
            f'Choose the held-out rows with --filter, as in --filter "{column.name} = {sql_text(max(column.labels))}"; '
            "or all rows, with --filter true."
        )
    return None
