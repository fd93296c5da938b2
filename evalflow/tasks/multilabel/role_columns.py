"""Turns the tags of the target and of each model into one role column each, with the rules that they must keep.

A column for each tag becomes a struct, a vector an array, and a list of tags a list of their positions.
"""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from evalflow.data.checks import Check, is_absent
from evalflow.data.inputs import Input
from evalflow.data.labels import read_labels
from evalflow.data.rows import RoleColumns
from evalflow.data.table import LazyTable
from evalflow.errors import listing
from evalflow.sources import missing
from evalflow.tasks.classification.layouts import as_array
from evalflow.tasks.classification.output_kinds import PROBABILITIES
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.multilabel.outputs import Predicate, is_no_probability
from evalflow.tasks.multilabel.tag_columns import FLAGS, TagColumns
from evalflow.tasks.multilabel.vocabulary import Vocabulary

_IF_STRAY = " If the column is no tag's, list the tags under `classes`."


def role_columns(vocabulary: Vocabulary, table: LazyTable, known: Encoding | None) -> RoleColumns:
    # Another dataset's tags keep their positions, and any that only these rows have come after.
    roles = RoleColumns(classes=tuple(dict.fromkeys([*(known.classes if known else ()), *vocabulary.tags])))
    for columns in vocabulary.columns:
        tags = columns.tags
        if columns.layout == "names":
            _add_names(columns, roles, vocabulary, table.schema)
            tags = tuple(vocabulary.known)
        elif columns.form != "label":
            learned = known.outputs.get(columns.model or "") if known else None
            _add_scores(columns, roles, table.schema, were_probabilities=learned == PROBABILITIES)
        elif columns.layout == "vector":
            _add_indicators(columns, roles, table.schema)
        else:
            _add_flags(columns, roles, table)
        place = {tag: index for index, tag in enumerate(tags)}
        roles.class_positions[columns.role_column] = tuple(place.get(tag, -1) for tag in roles.classes)
    return roles


def _add(columns: TagColumns, roles: RoleColumns, values: pl.Expr, subject: str, is_missing: pl.Expr) -> None:
    roles.columns[columns.role_column] = values
    (roles.no_target if columns.model is None else roles.no_prediction)[subject] = is_missing


def _add_names(columns: TagColumns, roles: RoleColumns, vocabulary: Vocabulary, schema: pl.Schema) -> None:
    (column,) = columns.columns
    position = {tag: index for index, tag in enumerate(roles.classes)}
    allowed = set(vocabulary.tags)
    positions = {item: position[label] for item, label in columns.labels.items() if label in allowed}
    if unknown := {item: label for item, label in columns.labels.items() if label and label not in allowed}:
        fault = (
            f"has the unknown tag {listing(map(repr, sorted(set(unknown.values()))))}, which {vocabulary.closed_by},"
        )
        remedy = "Mend its spelling, or add the tag there."
        roles.checks.append(Check(_holds_any(column, list(unknown), schema), column.subject, fault, remedy))
    _check_items(columns, roles, schema)
    values = column.values.list.eval(_looked_up(column, positions, pl.Int32(), schema).drop_nulls())
    # Dropping the rows in which a model predicts nothing would flatter it, so the message says how to keep them.
    _add(columns, roles, values, f"{column.subject}, in which no tags are written as [],", column.values.is_null())


def _add_indicators(columns: TagColumns, roles: RoleColumns, schema: pl.Schema) -> None:
    (column,) = columns.columns
    _check_items(columns, roles, schema)
    flags = {item: int(FLAGS[label]) for item, label in columns.labels.items() if label}
    vector = as_array(column, len(columns.tags), schema, roles.checks)
    values = vector.arr.eval(_looked_up(column, flags, pl.UInt8(), schema).fill_null(0))
    _add(columns, roles, values, column.subject, column.values.is_null())


def _items_as_stored(column: Input, items: Sequence[Any], schema: pl.Schema) -> pl.Series:
    dtype = schema[column.name]
    assert isinstance(dtype, pl.List)
    return pl.Series(items, dtype=dtype.inner)


def _looked_up(column: Input, numbers: dict[Any, int], dtype: pl.DataType, schema: pl.Schema) -> pl.Expr:
    """For each item of a list: its number, or null."""
    items = _items_as_stored(column, list(numbers), schema)
    numbered = pl.Series(list(numbers.values()), dtype=dtype)
    return pl.element().replace_strict(items, numbered, default=None, return_dtype=dtype)


def _holds_any(column: Input, items: Sequence[Any], schema: pl.Schema) -> pl.Expr:
    wanted = _items_as_stored(column, items, schema).implode()
    return column.values.list.eval(pl.element().is_in(wanted, nulls_equal=True)).list.any()


def _check_items(columns: TagColumns, roles: RoleColumns, schema: pl.Schema) -> None:
    (column,) = columns.columns
    if lost := [item for item, label in columns.labels.items() if label is None]:
        remedy = "Write [] for a row with no tags, and leave the whole cell empty where they are not known."
        roles.checks.append(Check(_holds_any(column, lost, schema), column.subject, "has a missing item", remedy))


def _add_flags(columns: TagColumns, roles: RoleColumns, table: LazyTable) -> None:
    schema = table.schema
    of_text = [
        each for each in columns.columns if not schema[each.name].is_numeric() and schema[each.name] != pl.Boolean
    ]
    labels = read_labels(table, of_text)

    def is_spelled_as(column: Input, spellings: set[str] | frozenset[str]) -> pl.Expr:
        cells = [cell for cell, label in labels[column].items() if label in spellings]
        return column.values.is_in(pl.Series(cells, dtype=schema[column.name]).implode())

    def is_set(column: Input) -> pl.Expr:
        if column in labels:
            return is_spelled_as(column, {label for label, flag in FLAGS.items() if flag})
        return column.values if schema[column.name] == pl.Boolean else column.values == 1

    def is_missing(column: Input) -> pl.Expr:
        if column in labels:
            spelled = set(labels[column].values())
            return ~is_spelled_as(column, spelled - missing.SPELLINGS).fill_null(False)
        return is_absent(column.values) if schema[column.name].is_float() else column.values.is_null()

    def is_other(column: Input) -> pl.Expr:
        if column in labels:
            return is_spelled_as(column, set(labels[column].values()) - missing.SPELLINGS - set(FLAGS))
        if schema[column.name] == pl.Boolean:
            return pl.lit(False)
        return (column.values != 0) & (column.values != 1) & ~is_missing(column)

    remedy = "Mend the cells." if columns.model is None else "Name scores under `probabilities` or `score`."
    roles.checks.append(_check_columns(columns, is_other, "is neither 0 nor 1", remedy))
    values = pl.struct(is_set(each).cast(pl.UInt8).alias(str(at)) for at, each in enumerate(columns.columns))
    _add(columns, roles, values, _subject(columns), pl.any_horizontal(map(is_missing, columns.columns)))


def _add_scores(columns: TagColumns, roles: RoleColumns, schema: pl.Schema, *, were_probabilities: bool) -> None:
    is_wrong: Predicate = is_no_probability
    fault = "is outside [0, 1]"
    if columns.form == "probabilities":
        remedy = "Name other scores, such as logits, under `score`."
    elif were_probabilities:
        remedy = "It is within that range in the reference dataset. Give the same kind of output in both."
    else:
        is_wrong = pl.Expr.is_infinite
        fault = "is infinite"
        remedy = "Mend the values."

    if columns.layout == "columns":
        roles.checks.append(_check_columns(columns, lambda each: is_wrong(each.values), fault, remedy))
        values = pl.struct(each.values.alias(str(at)) for at, each in enumerate(columns.columns))
        is_missing = pl.any_horizontal(is_absent(each.values) for each in columns.columns)
    else:
        if columns.own:
            values = columns.own.in_one_order(_subject(columns), roles.checks)
        else:
            values = as_array(columns.columns[0], len(columns.tags), schema, roles.checks)
        roles.checks.append(Check(values.arr.eval(is_wrong(pl.element())).arr.any(), _subject(columns), fault, remedy))
        is_missing = values.arr.eval(is_absent(pl.element())).arr.any().fill_null(True)
    _add(columns, roles, values, _subject(columns), is_missing)


def _subject(columns: TagColumns) -> str:
    if len(columns.columns) == 1:
        return columns.columns[0].subject
    return f"One of the columns {listing((each.column for each in columns.columns), most=3)}"


def _check_columns(columns: TagColumns, is_wrong: Callable[[Input], pl.Expr], fault: str, remedy: str) -> Check:
    """One rule for a column for each tag. Its message shows each row's first wrong cell."""
    wrong = {column: is_wrong(column) for column in columns.columns}
    cells = (
        pl.when(where).then(pl.lit(f"{column.column}: ") + column.values.cast(pl.String))
        for column, where in wrong.items()
    )
    remedy += _IF_STRAY if columns.guessed else ""
    return Check(pl.any_horizontal(wrong.values()), _subject(columns), fault, remedy, pl.coalesce(cells))
