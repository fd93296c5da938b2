"""Which two classes a binary task has, which is the positive one, and how each column spells them."""

from collections.abc import Collection

from evalflow.data.inputs import Input
from evalflow.data.labels import in_order, refuse_case_twins
from evalflow.errors import ConfigError, DataError, listing
from evalflow.tasks.classification.labels import Labels

_USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))  # the negative first


def settle_classes(target: Input, positive: str | None, labels: Labels) -> tuple[tuple[str, str], Labels]:
    """(Negative, positive), and the labels of each column as these two."""
    actual = in_order(labels[target].values())
    refuse_case_twins(actual, f"column {target.column!r}")
    if len(actual) > 2:
        raise DataError(
            f"{target.subject} has {len(actual):,} labels ({listing(actual)}), but a binary task has two. Use "
            "`task: multiclass`, or mend the labels. If one stands for a gap, name it under the dataset's `missing`."
        )
    usual = usual_pair(actual)
    if not positive:
        if usual is None:
            raise ConfigError(f"{target.subject} has the labels {listing(actual)}. Set `positive` to the positive one.")
        positive = usual[1]
    elif actual and usual and positive not in usual and (spelled := usual_pair([positive])):  # `positive: true` for 1
        positive = usual[spelled.index(positive)]
    if positive not in actual and (len(actual) == 2 or positive.casefold() in map(str.casefold, actual)):
        raise ConfigError(
            f"`positive` is {positive!r}, but {target.column!r} has the labels {listing(actual)}. Name one of them."
        )

    known = usual_pair([*actual, positive]) if len(actual) < 2 else usual
    labels = {column: _respelled(found, known) if column != target else found for column, found in labels.items()}
    negatives = in_order(label for found in labels.values() for label in found.values() if label != positive)
    if len(negatives) > 1:
        column = next(column for column, found in labels.items() if set(found.values()) - {*actual, positive})
        raise DataError(
            f"{column.subject} has the labels {listing(in_order(labels[column].values()))}, but the target's are "
            f"{listing(in_order([*actual, positive]))}. Use the same labels in both; a column of scores may hold only "
            "numbers."
        )
    default = next((label for label in known or () if label != positive), f"not {positive}")
    return (negatives[0] if negatives else default, positive), labels


def usual_pair(labels: Collection[str]) -> tuple[str, str] | None:
    return next((pair for pair in _USUAL_PAIRS if set(labels) <= set(pair)), None)


def _respelled(found: dict[object, str], pair: tuple[str, str] | None) -> dict[object, str]:
    """Predicted true and false, as a target of 0 and 1 spells them."""
    own = usual_pair(found.values())
    if pair is None or own is None or set(found.values()) <= set(pair):
        return found
    return {value: pair[own.index(label)] for value, label in found.items()}
