"""Types that pandas and Arrow store as something else: periods as counts, intervals as structs, UUIDs as bytes."""

import json

import polars as pl
from polars.datatypes import DataTypeClass

from evalflow.errors import DataError

_SAMPLED_ROWS = 1000
_UUID_BYTES = 16
_UUID_GROUPS = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# The second spellings are those of pandas before 2.2.
_MILLISECONDS_IN = {"h": 3_600_000, "H": 3_600_000, "min": 60_000, "T": 60_000, "s": 1000, "S": 1000, "ms": 1, "L": 1}


def as_meant(cells: pl.Expr, dtype: pl.DataType | DataTypeClass, frame: pl.LazyFrame, place: str) -> pl.Expr:
    """The cells as the tool that wrote them shows them. Ordinary types stay as they are."""
    if dtype == pl.Binary and _holds_uuids(cells, frame):
        return cells.bin.encode("hex").str.replace(_UUID_GROUPS, "$1-$2-$3-$4-$5")
    if not isinstance(dtype, pl.Extension):
        return cells
    stored = cells.ext.storage()
    if dtype.ext_name() == "pandas.period":
        return _period(stored, json.loads(dtype.ext_metadata() or "")["freq"], place)
    if dtype.ext_name() == "pandas.interval":
        return _interval(stored, json.loads(dtype.ext_metadata() or "")["closed"])
    if dtype.ext_name() == "arrow.bool8":
        return stored != 0
    return as_meant(stored, dtype.ext_storage(), frame, place)


def _holds_uuids(cells: pl.Expr, frame: pl.LazyFrame) -> bool:
    """Polars drops the annotation that marks a UUID, so the length has to tell."""
    sizes = frame.select(cells.bin.size()).drop_nulls().head(_SAMPLED_ROWS).collect().to_series()
    return bool((sizes == _UUID_BYTES).all())


def _period(count: pl.Expr, frequency: str, place: str) -> pl.Expr:
    """pandas counts periods from the one that holds the start of 1970."""
    unit, _, last = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return (1970 + count).cast(pl.String)
    if unit == "Q":
        return pl.format("{}Q{}", 1970 + count // 4, count % 4 + 1)
    if unit == "M":
        return pl.date(1970 + count // 12, count % 12 + 1, 1).dt.strftime("%Y-%m")
    if unit == "W":
        # Week 0 ends on that weekday in the week from Sunday 28 December 1969, which is day -4.
        last_day = 7 * count - 4 + _WEEKDAYS.index(last)
        return pl.format("{}/{}", (last_day - 6).cast(pl.Date), last_day.cast(pl.Date))
    if unit == "D":
        return count.cast(pl.Date)
    if unit in _MILLISECONDS_IN:
        return (count * _MILLISECONDS_IN[unit]).cast(pl.Datetime("ms"))
    raise DataError(
        f"{place} holds pandas periods of the frequency {frequency!r}, which cannot be read. "
        "Save the column as dates, with `.dt.to_timestamp()`."
    )


def _interval(ends: pl.Expr, closed: str) -> pl.Expr:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return pl.format(opening + "{}, {}" + closing, ends.struct.field("left"), ends.struct.field("right"))
