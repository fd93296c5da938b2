"""Gives a column the type of the `time` role."""

import warnings

import polars as pl

from evalflow.data.sources import dates
from evalflow.data.sources.column import Column, holds_text
from evalflow.data.sources.convert import as_number, as_number_if_numeric
from evalflow.data.sources.failures import cause
from evalflow.errors import ConfigError


def as_time(column: Column) -> pl.Expr:
    dtype, spelling = column.dtype, column.spec.date_format
    if dtype in (pl.Date, pl.Datetime):
        return column.cells
    if spelling and (holds_text(dtype) or dtype.is_integer()):
        return _as_days_if_whole(column, _in_named_format(column, spelling))
    if dtype.is_integer():
        return column.cells  # nanoseconds since 1970 do not fit a float
    if dtype.is_numeric():
        return as_number(column)
    if not holds_text(dtype):
        raise column.wrong_type("dates, times or numbers")
    sample = column.sample()
    if sample and (spelling := dates.iso_format(sample[0])):
        time = dates.with_format(pl.when(column.text.str.contains(r"^\d{4}")).then(column.text), spelling)
        if not column.ask(column.is_unread(time).any()):
            return _as_days_if_whole(column, time)
    whole = column.text.cast(pl.Int64, strict=False)
    if not column.ask(column.is_unread(whole).any()):
        return whole
    number = None if any(map(dates.looks_like_date, sample[:5])) else as_number_if_numeric(column)
    return _as_days_if_whole(column, _in_any_format(column, sample[0])) if number is None else number


def _as_days_if_whole(column: Column, time: pl.Expr) -> pl.Expr:
    return time if column.ask((time != time.dt.truncate("1d")).any()) else time.dt.date()


def _in_named_format(column: Column, spelling: str) -> pl.Expr:
    text = column.text.str.strip_chars()
    try:
        with warnings.catch_warnings(action="ignore"):
            named = dates.with_format(text, spelling.replace(".%f", "%.f"))
            column.values.head(1).select(named).collect()
    except (ValueError, pl.exceptions.ComputeError) as error:
        raise ConfigError(f"`date_format: {spelling}` is not a usable format: {cause(error, column.spec)}.") from None
    # A workbook's real dates, and other columns of the same dataset, come in ISO form whatever the format says.
    day = pl.when(text.str.contains(r"^\d{4}-")).then(text)
    iso = (dates.with_format(day, form) for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"))
    time = pl.coalesce(pl.when(named.dt.year() >= 100).then(named), *iso)
    return column.checked(time, f"does not fit `date_format: {spelling}`. Mend the cell or the format.")


def _in_any_format(column: Column, example: str) -> pl.Expr:
    """Take the order of day and month that reads every cell, and refuse to choose between two that do."""
    cells = column.values.select(column.text.drop_nulls().unique()).collect().to_series()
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
