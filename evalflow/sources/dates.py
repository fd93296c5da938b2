"""Reads dates and times as people write them."""

import re
from datetime import datetime
from typing import Literal

import polars as pl

Order = Literal["ymd", "dmy", "mdy"]

# Machines write these, in great numbers: they are tried before the slow patterns.
_ISO = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?": "%Y-%m-%dT%H:%M:%S%.f",
}
ISO_OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)$"
_OFFSET = (
    r"(?i)(?:\d:\d\d|T\d{4})[\d:.]* ?(?:[ap]m)? ?(?<utc>Z\b|UTC|GMT)?"
    r"(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?"
)
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<day>.+?)"
    r"(?:[T, ]+(?<hour>\d{1,2}):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:[+-]\d\d:?(?:\d\d)?)?)?$"
)
# Each format has a guard, because %Y would also take 26 as the year 26.
_UNAMBIGUOUS = {
    r"^\d{4}-\d\d?-\d\d?$": "%Y-%m-%d",
    r"^\d\d?-[a-z]{3}-\d{4}$": "%d-%b-%Y",
    r"^\d\d?-[a-z]{3}-\d\d$": "%d-%b-%y",
    r"^[a-z]{3}-\d\d?-\d{4}$": "%b-%d-%Y",
    r"^\d{4}-[a-z]{3}-\d\d?$": "%Y-%b-%d",
}
_MONTHS = {r"^\d{4}-\d\d?$": "%Y-%m", r"^[a-z]{3}-\d{4}$": "%b-%Y", r"^\d\d?-\d{4}$": "%m-%Y"}
_WEEKS = {r"^\d{4}-w\d\d$": "%G-w%V"}
_QUARTERS = {"q1": "-01", "q2": "-04", "q3": "-07", "q4": "-10"}
_BY_ORDER: dict[Order, dict[str, str]] = {
    "ymd": {r"^\d\d-\d\d-\d\d$": "%y-%m-%d"},
    "dmy": {r"^\d\d?-\d\d?-\d{4}$": "%d-%m-%Y", r"^\d\d?-\d\d?-\d\d$": "%d-%m-%y"},
    "mdy": {r"^\d\d?-\d\d?-\d{4}$": "%m-%d-%Y", r"^\d\d?-\d\d?-\d\d$": "%m-%d-%y"},
}
_MONTH_NAME = (
    r"(jan)uary|(feb)ruary|(mar)ch|(apr)il|(jun)e|(jul)y|(aug)ust|(sep)t(?:ember)?|(oct)ober|(nov)ember|(dec)ember"
)


def looks_like_date(cell: str) -> bool:
    day = r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d{4}/\d\d?/\d|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?,? \d{4}"
    return re.match(rf"\s*({day})($|[T ,])", cell, re.IGNORECASE) is not None


def iso_format(cell: str) -> str | None:
    """The format of the cell's date and time, without any offset."""
    for pattern, form in _ISO.items():
        if re.fullmatch(f"{pattern}({ISO_OFFSET})?" if "%H" in form else pattern, cell):
            return form
    return None


def offset_of(text: pl.Expr) -> pl.Expr:
    """How far each cell's clock is ahead of UTC; null where the cell does not say."""
    parts = text.str.normalize("NFKC").str.extract_groups(_OFFSET).struct
    minutes = parts["hours"].cast(pl.Int64) * 60 + parts["minutes"].cast(pl.Int64).fill_null(0)
    signed = pl.when(parts["sign"] == "-").then(-minutes).otherwise(minutes)
    return pl.duration(minutes=pl.coalesce(signed, pl.when(parts["utc"].is_not_null()).then(0)))


def fits(cell: str, form: str) -> bool:
    try:
        datetime.strptime(cell, form)
    except (ValueError, re.error):
        return False
    return True


def likely_orders(cell: str) -> list[Order]:
    """Dates with dots have the day first wherever they are used, and only dates with dashes start with a short year."""
    if re.match(r"\d\d?\.\d\d?\.", cell):
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if re.match(r"\d\d-\d\d-\d\d\b", cell) else ["dmy", "mdy"]


def spelling(cell: str, order: Order) -> str:
    """The `date_format` that reads cells like this one in that order."""
    found = re.match(r"\d+(\D)\d+\D(\d+)(?:(\D+)\d+:\d+(:\d+)?( ?[AaPp][Mm])?)?", cell)
    mark, year, gap, seconds, half = found.groups() if found else ("/", "2026", None, None, None)
    day = mark.join(f"%{part}" for part in order).replace("%y", "%Y" if len(year) == 4 else "%y")
    if not gap:
        return day
    clock = "%I:%M" if half else "%H:%M"
    if seconds:
        clock += ":%S"
    if half:  # AM or PM, with or without a space before it
        clock += half[:-2] + "%p"
    return day + gap + clock


def with_format(text: pl.Expr, spelling: str) -> pl.Expr:
    return text.str.to_datetime(spelling, time_unit="us", strict=False).dt.replace_time_zone(None)


def to_datetime(cells: pl.Series, order: Order) -> pl.Series:
    """Times as they are written, whatever their offset; null where a cell is no date in that order."""
    parts = cells.str.normalize("NFKC").str.strip_chars().str.extract_groups(_PARTS).struct.unnest()
    day = pl.col("day").str.to_lowercase().str.replace_all(r"[-/., ]+", "-").str.replace(r"(\d)(st|nd|rd|th)", "$1")
    day = day.str.replace(_MONTH_NAME, "".join(f"${{{group}}}" for group in range(1, 12)))
    # A period stands for its first day. pandas writes a week as its first and its last.
    day = day.str.replace(r"^(\d{4})-q", "${1}q").str.replace_many(_QUARTERS)
    day = day.str.replace(r"^(\d{4}-\d\d-\d\d)-\d{4}-\d\d-\d\d$", "$1")
    midnight = pl.coalesce(
        *_guarded(_UNAMBIGUOUS | _BY_ORDER[order]), *_guarded(_MONTHS, "%d"), *_guarded(_WEEKS, "%u")
    )
    clock = pl.duration(microseconds=(_seconds() * 1e6).round().cast(pl.Int64))
    return parts.with_columns(day).select(midnight + clock).to_series()


def _guarded(formats: dict[str, str], unwritten: str = "") -> list[pl.Expr]:
    """`unwritten` is the field that the formats lack, which is taken to be 1."""
    day = pl.col("day")
    first = "-1" if unwritten else ""
    field = f"-{unwritten}" if unwritten else ""
    return [
        with_format(pl.when(day.str.contains(guard)).then(day + first), spelling + field)
        for guard, spelling in formats.items()
    ]


def _seconds() -> pl.Expr:
    hour, minute, second = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0) for name in ("hour", "minute", "second")
    )
    half = pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    return pl.when(hour <= 24).then((hours * 60 + minute) * 60 + second)
