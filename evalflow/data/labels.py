"""Class labels: one spelling for each, whatever the type of the column that holds it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import polars as pl

from evalflow.data.inputs import Input
from evalflow.data.table import LazyTable, Question
from evalflow.errors import DataError, listing
from evalflow.sources import missing

MAX_CLASSES = 10_000

# Among words, these spellings of a missing value are also the names of classes: North America, not applicable,
# no fault.
_ALSO_CLASSES = frozenset({"NA", "N/A", "None"})

_LOWER_THE_CASE = "Settle it with a derived column under the dataset's `columns`, such as `label: lower(label)`."

_TRUTH_WORDS = ("true", "false", "yes", "no")
_FLOAT = re.compile(r"-0|-?(0|[1-9]\d*)\.0+|-?\d(\.\d+)?e\+\d\d")  # as programs write a whole number
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def canonical(value: Any) -> str:
    """1.0 is 1 and TRUE is true, but 007 is not 7."""
    text = str(value).strip()
    if text.lower() in _TRUTH_WORDS:
        return text.lower()
    if not _FLOAT.fullmatch(text):
        return text
    number = Decimal(text)
    return str(int(number)) if number == int(number) else text


def spellings(values: pl.Series) -> list[str]:
    """The canonical text of each value. A float32 has its own few digits, and a decimal no trailing zeros."""
    if values.dtype.is_float():
        return [canonical(float(str(each))) for each in values.to_numpy()]
    return [canonical(f"{each.normalize():f}" if isinstance(each, Decimal) else each) for each in values]


def is_numeric(label: str) -> bool:
    return _NUMBER.fullmatch(label) is not None


def in_order(labels: Iterable[str]) -> list[str]:
    """Numbers by their value, then text."""
    return sorted(set(labels), key=lambda label: (0, float(label), label) if is_numeric(label) else (1, 0.0, label))


def read_labels(table: LazyTable, columns: Sequence[Input]) -> dict[Input, dict[Any, str]]:
    """For each column, the label that each of its values stands for. Empty cells are left out."""
    labels = {}
    for column in columns:
        values = _distinct_values(table, column)
        if len(values) > MAX_CLASSES:
            raise DataError(
                f"Column {column.column!r} has more than {MAX_CLASSES:,} distinct values, such as "
                f"{listing(values[:3])}, so it does not hold class labels. Check the column and the task."
            )
        pairs = zip(values, spellings(values), strict=True)
        labels[column] = {value: label for value, label in pairs if value == value and label}  # NaN is not itself
    return labels


def _distinct_values(table: LazyTable, column: Input) -> pl.Series:
    def answer(values: pl.Expr) -> pl.Series:
        (found,) = table.ask_once(Question(lambda part: part.select(values), "labels", [values]))
        return found.to_series().unique().drop_nulls()

    if table.schema[column.name].is_integer():  # the ends of 0 and 1 are found in a quarter of the time
        ends = answer(column.values.min().append(column.values.max()))
        if ends.is_empty() or max(ends) - min(ends) <= 1:
            return ends
    return answer(column.values.unique().drop_nulls().head(MAX_CLASSES + 1))


def without_empty_spellings(
    labels: Mapping[Input, dict[Any, str]],
    target: Input,
    table: LazyTable,
    *,
    named: Collection[str] = (),
    most_classes: int = MAX_CLASSES,
) -> dict[Input, dict[Any, str]]:
    """Leave out the labels that spell an empty cell. Those that the config has `named` as classes are classes."""
    if target.name not in table.declared:
        _refuse_doubtful(labels, target, named, most_classes)
    present = {}
    for column, found in labels.items():
        empty = (missing.NOT_A_NUMBER if column.name in table.declared else missing.SPELLINGS).difference(named)
        present[column] = {value: label for value, label in found.items() if label not in empty}
    return present


def _refuse_doubtful(
    labels: Mapping[Input, dict[Any, str]], target: Input, named: Collection[str], most_classes: int
) -> None:
    """Read as a class, rows that lack both values would count as correct. Read as missing, a class would vanish."""
    actual = set(labels[target].values())
    others = actual - missing.SPELLINGS.difference(named)
    if len(others) >= most_classes or all(is_numeric(each) or each in _TRUTH_WORDS for each in others):
        return
    predicted = {label for column, found in labels.items() if column != target for label in found.values()}
    # R's NA in the target alone is a missing target, which `max_missing` must allow. No common tool writes None so.
    if doubtful := sorted((actual - others) & _ALSO_CLASSES & (predicted | {"None"})):
        raise DataError(
            f"{target.subject} has the label {doubtful[0]!r}, which may be a class or a missing value. Say which on "
            f"the dataset: `missing: [{doubtful[0]}]` if it is missing, or `missing: []` if it is a class."
        )


def refuse_case_twins(labels: Iterable[str], where: str, remedy: str = _LOWER_THE_CASE) -> None:
    seen: dict[str, str] = {}
    for label in sorted(set(labels)):
        if (twin := seen.setdefault(label.casefold(), label)) != label:
            raise DataError(
                f"The labels {twin!r} and {label!r} of {where} differ only in letter case, so they may be one class "
                f"or two. {remedy}"
            )


def class_index(column: Input, labels: dict[Any, str], classes: Sequence[str], dtype: pl.DataType) -> pl.Expr:
    """Each row's position in `classes`, or null."""
    index = {label: position for position, label in enumerate(classes)}
    values = pl.Series(list(labels), dtype=dtype)
    if len(classes) == 2 and len(labels) == 2 and dtype.is_integer():  # a comparison is much quicker than a lookup
        positive = next(value for value, label in labels.items() if index[label] == 1)
        return column.values.eq(positive).cast(pl.Int64)
    if not labels:
        return pl.when(column.values.is_null() & False).then(pl.lit(0, pl.Int64))
    return column.values.replace_strict(
        values, [index[label] for label in labels.values()], default=None, return_dtype=pl.Int64
    )
