"""Columns that are only searched may differ within a group of rows that becomes one. They are then of no use."""

import polars as pl

from evalflow.core.columns import COMPARED
from evalflow.data.inputs import Input
from evalflow.data.table import LazyTable

_VARIES = "varies:"


def may_vary(column: Input) -> bool:
    return column.kind == COMPARED and column.dataset is None


def varying_mark(column: Input) -> str:
    """The name of a further column, which holds a true value somewhere if this one varies."""
    return _VARIES + column.name


def without_varying(table: LazyTable) -> LazyTable:
    """Drops the marks. A column that varies gets the type Null, since no filter on it would select whole groups."""
    marks = [name for name in table.schema if name.startswith(_VARIES)]
    if not marks:
        return table
    (found,) = table.ask(lambda part: part.select(pl.col(mark).any() for mark in marks))
    varying = [mark.removeprefix(_VARIES) for mark in marks if found[mark].any()]
    return table.pipe(lambda part: part.drop(marks).with_columns(pl.lit(None).alias(name) for name in varying))
