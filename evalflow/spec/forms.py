"""The short forms that users write, and the kinds of value that keys take."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from evalflow.errors import suggest

CUTS = ("bins", "quantiles", "every")  # the keys that cut a slice column into ranges
SWITCHES = ("true", "false", "yes", "no", "on", "off")
_ON = ("true", "yes", "on")
_DURATION = re.compile(r"([1-9]\d*)(s|min|h|d|w|mo|q|y|m)")


def listed(value: Any) -> Any:
    """One entry stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def short_for(key: str) -> Callable[[Any], Any]:
    """A bare value stands for a mapping with only this key."""
    return lambda value: value if isinstance(value, dict | BaseModel) else {key: value}


def switch(value: Any) -> Any:
    """`false` or `true` in place of a section's settings."""
    if isinstance(value, dict | BaseModel):
        return value
    if str(value).lower() not in SWITCHES:
        raise ValueError(f"Expected true, false or a mapping of settings, found {value!r}.")
    return {"enabled": value}


def _is_percentage(value: Any) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def _fraction(value: Any) -> Any:
    if not _is_percentage(value):
        return value
    try:
        return float(Decimal(value.rstrip()[:-1]) / 100)
    except ArithmeticError:
        raise ValueError(f"Expected a number or a percentage such as 2%, found {value!r}.") from None


def _within_unit(share: float) -> float:
    if not 0 <= share <= 1:
        raise ValueError(f"Expected a share from 0 to 1, such as 0.95 or 95%, found {share:g}.")
    return share


def _share(value: Any) -> Any:
    """A bare 1 may mean one row, one slice or 1%, so the whole has to be written as 100%."""
    if value == "1":
        raise ValueError("1 is ambiguous here. Write 1% or 100%.")
    return _fraction(value)


def _whole(value: Any) -> Any:
    """Read `1e3` as 1000."""
    try:
        return float(Decimal(value)) if isinstance(value, str) and "e" in value.lower() else value
    except InvalidOperation:
        return value


def allowance(value: Any) -> Any:
    return value if isinstance(value, BaseModel) else {"amount": _fraction(value), "relative": _is_percentage(value)}


def slicing(value: Any) -> Any:
    if value == []:
        raise ValueError("This names no column. Add one, or remove the entry.")
    return value if isinstance(value, BaseModel) else {"columns": listed(value)}


def gate_slices(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value
    if not value:
        raise ValueError("This names no slice. Write `all`, a list of slicings or {column: value}, or remove the key.")
    if value in ("all", "found"):
        return {value: True}
    is_slicing = not isinstance(value, dict) or ("column" in value and any(cut in value for cut in CUTS))
    return {"slicings": listed(value)} if is_slicing else {"one": value}


def search(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value
    if not value or isinstance(value, dict) or str(value).lower() in SWITCHES:
        raise ValueError("Expected `all` or a list of columns. For no search, remove the key.")
    return {"all": True} if value == "all" else {"columns": value}


def examples(value: Any) -> Any:
    """`true` stands for the defaults."""
    settings = switch(value)
    if settings is value:
        return value
    return {} if str(value).lower() in _ON else None


def class_columns(value: Any) -> Any:
    is_mapping = isinstance(value, dict) and value and all(isinstance(column, str) for column in value.values())
    if not (is_mapping or isinstance(value, str)):
        raise ValueError('Expected a column, a pattern such as "p_{class}", or a mapping such as {cat: p1, dog: p2}.')
    return value


def rising(bins: list[float]) -> list[float]:
    if any(left >= right for left, right in pairwise(bins)):
        raise ValueError(f"Bins must rise. Write [{', '.join(f'{edge:g}' for edge in sorted(set(bins)))}].")
    return bins


def duration(text: str) -> str:
    """A period in Polars' spelling, in which `m` is a minute."""
    match = _DURATION.fullmatch(text.replace(" ", ""))
    if not match:
        raise ValueError(f"Expected a period such as 15min, 1h, 1d, 1w, 1mo, 1q or 1y, found {text!r}.")
    count, unit = match.groups()
    if unit == "m":
        raise ValueError(f"{text} is ambiguous. Write {count}mo for months or {count}min for minutes.")
    return count + ("m" if unit == "min" else unit)


def header(value: Any) -> Any:
    if isinstance(value, list | tuple) and value and all(isinstance(name, str) and name for name in value):
        return value
    if str(value).lower() not in SWITCHES:
        raise ValueError(f"Expected false, true or a list of names such as [label, score], found {value!r}.")
    return str(value).lower() in _ON


def separator(text: str) -> str:
    character = "\t" if text in ("\\t", "tab") else text
    if len(character.encode()) != 1:
        raise ValueError(f"Expected one character such as ';', or the word tab, found {text!r}.")
    return character


def iso_date(value: Any) -> date:
    """Only the ISO spelling: pydantic alone would read a number as a timestamp."""
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"Expected a date such as 2030-12-31, found {value!r}.") from None


def cron_line(text: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        next(CronSim(text, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f"{text!r} is not a cron line that ever fires ({str(error).lower() or 'no such date'}). "
            'Write "minute hour day month weekday", such as "0 6 * * *".'
        ) from None
    return text


def time_zone(name: str) -> str:
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = sorted(zoneinfo.available_timezones())
        raise ValueError(f"There is no time zone {name!r}. {suggest(name, known, most=3)}") from None
    return name


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(listed)]
Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_whole)]
NumberOrPercentage = Annotated[float, BeforeValidator(_fraction)]
Fraction = Annotated[float, BeforeValidator(_share), AfterValidator(_within_unit)]
