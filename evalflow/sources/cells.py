"""Python values, as JSON and database drivers give them, written as text cells."""

import json
from collections.abc import Sequence

import polars as pl


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        # JSON can hold half of an emoji, where a logger cut a text short.
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return str(value)


def text_cells(name: str, values: Sequence[object]) -> pl.Series:
    """One column may mix types. As text, each value is judged by the role that the column has."""
    if set(map(type, values)) <= {float, type(None)}:
        return pl.Series(name, values, pl.Float64).cast(pl.String).str.strip_suffix(".0")
    return pl.Series(name, [_as_text(value) for value in values], pl.String)


def value_at(record: object, path: Sequence[str]) -> object:
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record
