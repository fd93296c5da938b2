"""Names and values as a dataset's `filter` reads them."""

import re
from datetime import date, datetime, time

import numpy as np
import polars as pl

from evalflow.sources.sql_tree import with_plain_names

# SQL gives these a meaning of their own where a column could stand.
_RESERVED = re.compile(
    "all|and|any|array|as|asc|between|by|case|cast|current_.*|desc|distinct|else|end|exists|false|from|group|having"
    "|in|interval|is|join|like|limit|local.*|not|null|on|or|order|select|some|table|then|true|union|.*user|when|where"
    "|with",
    re.IGNORECASE,
)
_POSITIONAL = (1e-6, 1e15)  # numbers of other sizes are written with an exponent


def column_sql(name: str) -> str | None:
    """In quotes only where it needs them. None for a name that Polars takes for a pattern, as it does `*`."""
    is_plain = re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) and not _RESERVED.fullmatch(name)
    quoted = '"' + name.replace('"', '""') + '"'
    spellings = [name, quoted] if is_plain else [quoted]
    return next((each for each in spellings if _columns_read(f"{each} < 1 AND {each} IS NULL") == {name}), None)


def _columns_read(condition: str) -> set[str]:
    try:
        return set(pl.sql_expr(with_plain_names(condition)).meta.root_names())
    except pl.exceptions.PolarsError:
        return set()


def value_sql(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        # In a config, these braces would begin a template.
        pieces = re.split(r"(?<=\{)(?=[{%#])", value)
        return " || ".join("'" + piece.replace("'", "''") + "'" for piece in pieces)
    if isinstance(value, datetime):
        return value_sql(value.date()) if value.time() == time() else f"TIMESTAMP '{value}'"
    if isinstance(value, date):
        return f"DATE '{value}'"
    assert isinstance(value, float | np.floating)
    if value == 0 or _POSITIONAL[0] <= abs(float(value)) < _POSITIONAL[1]:
        return np.format_float_positional(value + 0, trim="-")  # adding 0 takes the sign off −0
    return np.format_float_scientific(value, trim="-")
