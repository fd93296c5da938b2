"""What an expression's columns and quoted values can be read as."""

import re
from contextlib import suppress
from datetime import datetime, timezone
from typing import Literal

import polars as pl

from evalflow.sources import arithmetic, convert, dates, numbers
from evalflow.sources.column import Column, holds_text
from evalflow.sources.convert_time import as_clock, read_times
from evalflow.spec.sections import DatasetSpec

# A `code` is text that could be a number, as 007 could. `other` is a list, a duration or the like.
Type = Literal["number", "code", "text", "time", "truth", "other"]
# `clock` and `utc` are the two values of a time. `stored` leaves a number as narrow as it is.
Reading = Literal["number", "stored", "text", "clock", "utc", "truth", "presence"]

USUAL_READING: dict[Type | None, Reading] = {"number": "number", "time": "clock", "truth": "truth"}
_NUMBER = re.compile(r" *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_truth(text: str) -> bool:
    return text.lower() in ("true", "false")


def type_of(dtype: pl.DataType) -> Type | None:
    if dtype == pl.Null:
        return None
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "time"
    return "truth" if dtype == pl.Boolean else "text" if holds_text(dtype) else "other"


def suggested_type(column: Column) -> Type | None:
    """What the cells of a column of text look like. None if they are all missing."""
    sample = [cell for cell in column.sample() if cell.lower() not in numbers.MISSING]
    if not sample:
        return None
    if all(map(is_truth, sample)):
        return "truth"
    spelling = column.spec.date_format
    if dates.looks_like_date(sample[0]) or (spelling and dates.fits(sample[0], spelling)):
        return "time"
    if column.table.is_text and convert.starts_as_numbers(column) and not convert.holds_codes(column):
        return "number"
    return "code" if all(map(is_number, sample)) else "text"


def read(column: Column, reading: Reading) -> pl.Expr:
    """A column that has a type of its own keeps it, where the reading would make no sense."""
    own = type_of(column.dtype)
    if own in (None, "other"):
        return column.cells
    if own == "time" or (own == "text" and reading in ("clock", "utc")):
        return _as_time(column, reading)
    if reading == "text":
        return convert.as_text(column).cast(pl.String) if own == "text" else _as_stored(column).cast(pl.String)
    if reading == "presence" and own == "text":
        return pl.when(~numbers.is_missing(column.text)).then(column.cells)
    if reading == "truth":
        return column.cells if own == "truth" else _as_truth(column)
    if own == "text":
        return _as_number(column)
    return arithmetic.widened(_as_stored(column), column.dtype) if reading == "number" else _as_stored(column)


def _as_stored(column: Column) -> pl.Expr:
    """Polars holds NaN to be greater than every number; to SQL's users it is a missing value."""
    return column.cells.fill_nan(None) if column.dtype.is_float() else column.cells


def _as_time(column: Column, reading: Reading) -> pl.Expr:
    if reading == "utc" and (instants := read_times(column).utc) is not None:
        return instants
    return as_clock(column).cast(pl.String) if reading == "text" else as_clock(column)


def _as_number(column: Column) -> pl.Expr:
    """Whole numbers stay whole, so that long ids keep every digit and 7 is not written as 7.0."""
    if all(cell.lstrip("+-").isdigit() or cell.lower() in numbers.MISSING for cell in column.sample()):
        for dtype in (pl.Int64, pl.Int128):
            whole = column.text.str.strip_chars().cast(dtype, strict=False)
            if not column.ask(column.is_unread(whole).any()):
                return whole
    return convert.as_number(column).fill_nan(None)


def _as_truth(column: Column) -> pl.Expr:
    """SQLite and many files write true and false as 1 and 0."""
    number = convert.as_number(column).fill_nan(None)
    truth = pl.when((number == 0) | (number == 1)).then(number == 1)
    return column.checked(truth, "is neither true nor false. Compare the column with a value, as in `age > 30`.")


def moment(text: str, spec: DatasetSpec) -> datetime | None:
    """A quoted date or time, with its offset if it has one. None if it is none, or could be either of two."""
    text = text.strip()
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-", text):
            return datetime.fromisoformat(text)
    if spec.date_format and dates.fits(text, spec.date_format):
        return datetime.strptime(text, spec.date_format)
    if not dates.looks_like_date(text):
        return None
    readings = {dates.to_datetime(pl.Series([text]), order).item() for order in dates.likely_orders(text)} - {None}
    if len(readings) != 1:
        return None
    clock: datetime = readings.pop()
    offset = pl.select(dates.offset_of(pl.lit(text))).item()
    return clock if offset is None else clock.replace(tzinfo=timezone(offset))
