"""Reads a column of times. Each has two values: the instant, which orders rows, and the clock, which dates them."""

import re
import warnings
from dataclasses import dataclass

import polars as pl

from evalflow.errors import ConfigError
from evalflow.sources import dates
from evalflow.sources.column import Column, holds_text
from evalflow.sources.convert import as_number, as_number_if_numeric, as_text
from evalflow.sources.failures import cause

# The fields of a `date_format` with which Polars gives UTC: an offset, a whole ISO time, and seconds since 1970.
_GIVES_UTC = re.compile(r"%[:#]*z|%\+|%s")


@dataclass(frozen=True)
class Times:
    """Neither value has a zone in its type."""

    clock: pl.Expr  # as the data give it, or in the dataset's `timezone`
    utc: pl.Expr | None = None  # None if the data give no zone or offset


def utc_key(key: str) -> str:
    """Where a derived column of times keeps its instants. Its own cells hold the clock."""
    return f"{key}:utc"


def as_time(column: Column) -> pl.Expr:
    if (steps := _as_steps(column)) is not None:
        return steps
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return as_text(column)  # its type keeps the instant
    times = read_times(column)
    return _as_days_if_whole(column, times.clock if times.utc is None else times.utc)


def as_clock(column: Column) -> pl.Expr:
    if (steps := _as_steps(column)) is not None:
        return steps
    return _as_days_if_whole(column, read_times(column).clock)


def follows_date_format(column: Column) -> bool:
    """Whole numbers do too, since 20260131 may be stored as one."""
    return bool(column.spec.date_format) and (holds_text(column.dtype) or column.dtype.is_integer())


def _as_steps(column: Column) -> pl.Expr | None:
    """The column's numbers, if it counts time in years, steps or seconds."""
    dtype = column.dtype
    if follows_date_format(column):
        return None
    if dtype.is_integer():  # nanoseconds since 1970 do not fit a float
        return column.cells.cast(pl.Int64) if dtype == pl.Int128 else column.cells
    if dtype.is_numeric():
        return as_number(column)
    if not holds_text(dtype) or any(map(dates.looks_like_date, column.sample()[:5])):
        return None
    whole = column.text.cast(pl.Int64, strict=False)
    return as_number_if_numeric(column) if column.any(column.is_unread(whole)) else whole


def _as_days_if_whole(column: Column, time: pl.Expr) -> pl.Expr:
    if column.dtype.is_temporal() or column.any(time != time.dt.truncate("1d")):
        return time
    return time.dt.date()


def read_times(column: Column) -> Times:
    times = _as_given(column)
    if times.utc is None or column.spec.timezone is None:
        return times
    in_zone = times.utc.dt.replace_time_zone("UTC").dt.convert_time_zone(column.spec.timezone)
    return Times(in_zone.dt.replace_time_zone(None), times.utc)


def _as_given(column: Column) -> Times:
    dtype = column.dtype
    cells = column.cells
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return Times(cells.dt.replace_time_zone(None), _in_utc(cells))
    if dtype in (pl.Date, pl.Datetime):
        has_instants = utc_key(column.key) in column.rows.schema
        return Times(cells, pl.col(utc_key(column.key)) if has_instants else None)
    if column.spec.date_format and follows_date_format(column):
        return _in_named_format(column, column.spec.date_format)
    if not holds_text(dtype):
        raise column.wrong_type("dates, times or numbers")
    example = next(iter(column.sample()), "")
    return _in_iso_format(column, example) or _with_offsets(column, _in_any_format(column, example))


def _in_utc(zoned: pl.Expr) -> pl.Expr:
    return zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def _in_iso_format(column: Column, example: str) -> Times | None:
    """The quick way, if every cell is written like the example."""
    spelling = dates.iso_format(example)
    if spelling is None:
        return None
    text = pl.when(column.text.str.contains(r"^\d{4}")).then(column.text)
    if "%H" in spelling and re.search(dates.ISO_OFFSET, example):
        clock = dates.with_format(text.str.replace(dates.ISO_OFFSET, ""), spelling)
        times = Times(clock, dates.with_format(text, f"{spelling}%#z"))
    else:
        times = Times(dates.with_format(text, spelling))
    is_unread = column.is_unread(times.clock if times.utc is None else times.utc)
    return None if column.any(is_unread) else times


def _with_offsets(column: Column, clock: pl.Expr) -> Times:
    """Each cell has its own offset, since that changes when the clocks do."""
    offset = dates.offset_of(column.text)
    if not column.any(offset.is_not_null()):
        return Times(clock)
    lacks_offset = clock.is_not_null() & offset.is_null()
    if not column.spec.timezone and column.any(lacks_offset) and column.any(offset != pl.duration(minutes=0)):
        raise column.refuse(
            lacks_offset, "has no offset from UTC, but other cells have. Add it, or set `timezone` on the dataset."
        )
    local = clock.dt.replace_time_zone(column.spec.timezone or "UTC", ambiguous="earliest", non_existent="null")
    return Times(clock, column.checked(pl.coalesce(clock - offset, _in_utc(local)), "is skipped by a clock change."))


def _in_named_format(column: Column, spelling: str) -> Times:
    text = column.text.str.strip_chars()
    try:
        with warnings.catch_warnings(action="ignore"):
            named = dates.with_format(text, spelling.replace(".%f", "%.f"))
            column.values.head(1).select(named)
    except (ValueError, pl.exceptions.ComputeError) as error:
        raise ConfigError(f"`date_format: {spelling}` is not a usable format: {cause(error, column.spec)}.") from None
    # A workbook's real dates, and other columns of the same dataset, come in ISO form whatever the format says.
    unzoned = text.str.replace(rf"(:\d\d(\.\d+)?){dates.ISO_OFFSET}", "$1")
    day = pl.when(text.str.contains(r"^\d{4}-")).then(unzoned)
    iso = (dates.with_format(day, form) for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"))
    if _GIVES_UTC.search(spelling):
        named += dates.offset_of(text).fill_null(pl.duration(minutes=0))
    clock = pl.coalesce(pl.when(named.dt.year() >= 100).then(named), *iso)
    clock = column.checked(clock, f"does not fit `date_format: {spelling}`. Mend the cell or the format.")
    return Times(clock, clock) if "%s" in spelling else _with_offsets(column, clock)


def _in_any_format(column: Column, example: str) -> pl.Expr:
    """Take the order of day and month that reads every cell, and refuse to choose between two that do."""
    cells = column.distinct_text()
    readings = {order: dates.to_datetime(cells, order) for order in dates.likely_orders(example)}
    best, *others = sorted(readings, key=lambda order: readings[order].null_count())

    def read_as(order: dates.Order) -> pl.Expr:
        return column.text.replace_strict(cells, readings[order], default=None, return_dtype=pl.Datetime("us"))

    problem = "is not a date or a number" if readings[best].is_null().all() else "is not a date like the others"
    time = column.checked(read_as(best), f"{problem}. Mend the cell, or set `date_format`.")
    for other in others:
        if readings[other].null_count() == readings[best].null_count() and not readings[other].equals(readings[best]):
            formats = " or ".join(f'"{dates.spelling(example, order)}"' for order in (best, other))
            raise column.refuse(
                time != read_as(other),
                f"is ambiguous: the day or the month may come first. Set `date_format` on the dataset, to {formats}.",
            )
    return time
