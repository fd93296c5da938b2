"""Stacks the files of a dataset whose columns differ in type."""

from collections import defaultdict
from collections.abc import Callable

import polars as pl

from evalflow.errors import DataError
from evalflow.spec.sections import DatasetSpec

_NAMES_OF_UTC = ("UTC", "Etc/UTC", "GMT", "Etc/GMT")

_TypePlaces = dict[pl.DataType, str]  # the types that one column has, each with a file that has it


def stack(parts: list[tuple[str, pl.LazyFrame]], spec: DatasetSpec) -> pl.LazyFrame:
    """The rows of all parts. Each comes with the name of its first file."""
    if len(parts) == 1:
        return parts[0][1]
    types_by_column: dict[str, _TypePlaces] = defaultdict(dict)
    for place, part in parts:
        for column, dtype in part.collect_schema().items():
            if dtype != pl.Null:
                types_by_column[column].setdefault(dtype, place)
    casts: dict[str, pl.DataType] = {}
    for column, types in types_by_column.items():
        if len(types) > 1 and (shared := _shared_type(column, types, spec)):
            casts[column] = shared
    alike = [
        part.with_columns(
            pl.selectors.by_name(column, require_all=False).cast(dtype) for column, dtype in casts.items()
        )
        for _, part in parts
    ]
    return pl.concat(alike, how="diagonal_relaxed")


def _shared_type(column: str, types: _TypePlaces, spec: DatasetSpec) -> pl.DataType | None:
    """The type to cast to, or None where Polars finds it by itself, as for integers of different widths."""
    _refuse_unlike(column, types, _family, "Save the files with the same types.")
    if any(dtype in (pl.Enum, pl.Categorical) for dtype in types):
        return pl.String()  # each file lists only the levels that it has
    zoned = [dtype for dtype in types if isinstance(dtype, pl.Datetime) and dtype.time_zone]
    if not zoned:
        return None
    if spec.timezone is None:
        # On each file's own clock, one instant would fall in different days and months.
        _refuse_unlike(column, types, _zone, "Set the dataset's `timezone` to the zone in which days are to be cut.")
    finest = max((dtype.time_unit for dtype in zoned), key=["ms", "us", "ns"].index)
    return pl.Datetime(finest, spec.timezone or zoned[0].time_zone)


def _family(dtype: pl.DataType) -> str:
    """Polars would join dates with numbers by counting the days."""
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return "instant"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype.is_temporal():
        return dtype.base_type().__name__
    return "nested" if dtype.is_nested() else "plain"


def _zone(dtype: pl.DataType) -> str:
    zone = str(getattr(dtype, "time_zone", None))
    return "UTC" if zone in _NAMES_OF_UTC else zone


def _refuse_unlike(column: str, types: _TypePlaces, aspect: Callable[[pl.DataType], str], remedy: str) -> None:
    (first_type, first_place), *others = types.items()
    for dtype, place in others:
        if aspect(dtype) != aspect(first_type):
            raise DataError(f"Column {column!r} is {first_type} in {first_place} but {dtype} in {place}. {remedy}")
