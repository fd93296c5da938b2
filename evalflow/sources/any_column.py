"""Reads a column that the config has given no role, so that nothing in it can stop a run."""

import polars as pl

from evalflow.errors import DataError
from evalflow.sources import convert, missing, sql_types
from evalflow.sources.column import Column, holds_text

LONGEST_SHOWN = 2000  # characters


def as_compared(column: Column) -> pl.Expr:
    """As a `filter` reads it beside a value. All null if it is of no type that can be compared so."""
    is_text = holds_text(column.dtype)
    kind = sql_types.suggested_type(column) if is_text else sql_types.type_of(column.dtype)
    if kind == "text":
        return convert.as_text(column)
    try:
        if kind == "number":
            return convert.as_number(column).fill_nan(None)
        if kind in ("time", "truth"):
            return sql_types.read(column, sql_types.USUAL_READING[kind])
    except DataError:
        if kind != "number":
            return _nothing(column)
    if not is_text:
        return _nothing(column)
    # Codes, and numbers with words among them. IS NULL holds for their NA too.
    return pl.when(~missing.is_missing(column.text)).then(
        sql_types.read(column, "label" if kind == "number" else "text")
    )


def as_shown(column: Column) -> pl.Expr:
    """As text, for a person to read."""
    if column.dtype in (pl.Object, pl.Binary):
        raise column.wrong_type("text, numbers or lists of them")
    if column.dtype.is_nested():
        text = pl.struct(cell=column.cells).struct.json_encode().str.strip_prefix('{"cell":').str.strip_suffix("}")
        text = pl.when(column.cells.is_not_null()).then(text)
    elif column.dtype == pl.Duration:
        text = column.cells.dt.to_string("polars")
    else:
        text = column.text
    return pl.when(text.str.len_chars() > LONGEST_SHOWN).then(text.str.head(LONGEST_SHOWN) + "…").otherwise(text)


def _nothing(column: Column) -> pl.Expr:
    return pl.when(column.cells.is_null() & False).then(0.0)
