"""What an expression's columns and quoted values can be read as."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Literal, get_args

import polars as pl

from evalflow.errors import DataError
from evalflow.sources import arithmetic, convert, dates, missing, numbers
from evalflow.sources.column import Column, holds_text
from evalflow.sources.convert_time import as_clock, follows_date_format, read_times

# A `code` is text that could be a number, as 007 could. A time of day counts as a `duration`. `other` is a list
# or the like.
Type = Literal["number", "code", "text", "time", "duration", "truth", "other"]
# `clock` and `utc` are the two values of a time. `stored` leaves a number as narrow as it is. A `label` is text in
# which 2.0 is 2. `presence` tells only whether a cell is missing.
Reading = Literal["number", "stored", "text", "label", "clock", "utc", "truth", "presence"]

USUAL_READING: dict[Type | None, Reading] = {"number": "number", "time": "clock", "truth": "truth"}
_NUMBER = re.compile(r" *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *")
_WHOLE_WITH_POINT = r"^(-?\d+)\.0+$"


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
    if dtype in (pl.Duration, pl.Time):
        return "duration"
    if dtype == pl.Boolean:
        return "truth"
    return "text" if holds_text(dtype) else "other"


def suggested_type(column: Column) -> Type | None:
    """What the cells of a column of text look like. None if they are all missing."""
    sample = [cell for cell in column.sample() if not missing.spells_missing(cell)]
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
    if own in (None, "duration", "other"):
        return column.cells
    may_spell_times = own == "text" or follows_date_format(column)
    if own == "time" or (may_spell_times and reading in ("clock", "utc")):
        return _as_time(column, reading)
    if reading == "label":
        return _as_labels(column)
    if reading == "text":
        return convert.as_text(column).cast(pl.String) if own == "text" else _as_stored(column).cast(pl.String)
    if reading == "presence" and own == "text":
        return pl.when(~missing.is_missing(column.text)).then(column.cells)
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
    if reading != "text":
        return as_clock(column)
    has_zone = isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone
    return (convert.as_text(column) if has_zone else as_clock(column)).cast(pl.String)


def _as_number(column: Column) -> pl.Expr:
    """Whole numbers stay whole, so that long ids keep every digit and 7 is not written as 7.0."""
    if all(cell.lstrip("+-").isdigit() or missing.spells_missing(cell) for cell in column.sample()):
        for dtype in (pl.Int64, pl.Int128):
            whole = column.text.str.strip_chars().cast(dtype, strict=False)
            if not column.any(column.is_unread(whole)):
                return whole
    return convert.as_number(column).fill_nan(None)


def _as_truth(column: Column) -> pl.Expr:
    """SQLite and many files write true and false as 1 and 0."""
    number = convert.as_number(column).fill_nan(None)
    truth = pl.when((number == 0) | (number == 1)).then(number == 1)
    return column.checked(truth, "is neither true nor false. Compare the column with a value, as in `age > 30`.")


def is_readable(column: Column, reading: Reading) -> pl.Expr:
    """Whether a cell, taken alone, could be read in this way."""
    if reading == "truth":
        return column.text.str.strip_chars().str.to_lowercase().is_in(["true", "false", "0", "1"])
    if reading not in ("clock", "utc"):
        return numbers.in_either_style(column.text).is_not_null()
    cells = column.distinct_text()
    readings = [dates.to_datetime(cells, order) for order in get_args(dates.Order)]
    if column.spec.date_format:
        readings.append(pl.select(dates.with_format(pl.lit(cells), column.spec.date_format)).to_series())
    is_time = pl.select(pl.coalesce(readings).is_not_null()).to_series()
    return column.text.is_in(cells.filter(is_time).implode())


def has_instants(column: Column) -> bool:
    """Whether a column of times says their zone or offset. Its other cells are refused where they are needed."""
    with suppress(DataError):
        return read_times(column).utc is not None
    readable = replace(column, rows=column.rows.filter(is_readable(column, "clock")))
    return read_times(readable).utc is not None


def as_label(quoted: str) -> str:
    return re.sub(_WHOLE_WITH_POINT, r"\1", quoted)


def _as_labels(column: Column) -> pl.Expr:
    """pandas writes 2 as 2.0 in any column that has a gap."""
    return convert.as_text(column).cast(pl.String).str.replace(_WHOLE_WITH_POINT, "$1")


def refuse_other_spellings(column: Column, quoted_numbers: list[str]) -> None:
    """If '0.50' is sought and the cells say 0.5, they differ as text but would be equal in a source that has types."""
    labels = _as_labels(column)
    number = numbers.in_either_style(column.text)
    sought = [float(quoted) for quoted in quoted_numbers]
    equal = column.values.filter(number.is_in(sought)).select(label=labels, number=number)
    equal_cells = equal.then(pl.LazyFrame.unique).of_each_part()
    for quoted in quoted_numbers:
        spellings = equal_cells.filter(pl.col("number") == float(quoted))["label"].to_list()
        if as_label(quoted) in spellings:
            continue
        # Two long ids may be equal as floats, and are different numbers all the same.
        others = [cell for cell in spellings if not (_is_plain_whole(cell) and _is_plain_whole(as_label(quoted)))]
        if others:
            raise column.refuse(
                labels.is_in(others),
                f"equals {quoted!r} as a number, but not as text. Leave out the quotes to compare numbers, or write "
                f'`"{column.name}"::text` to compare text.',
            )


def _is_plain_whole(text: str) -> bool:
    return re.fullmatch(r"-?[1-9]\d*", text) is not None
