"""Stacks the files of a dataset whose columns differ in type."""

from collections.abc import Callable

import polars as pl

from evalflow.errors import DataError
from evalflow.spec.sections import DatasetSpec

_NAMES_OF_UTC = ("UTC", "Etc/UTC", "GMT", "Etc/GMT")


def stack(parts: dict[str, pl.LazyFrame], spec: DatasetSpec) -> pl.LazyFrame:
    """The rows of all parts, each of which is given under the name of its first file."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    schemas = {place: part.collect_schema() for place, part in parts.items()}
    casts: dict[str, pl.DataType] = {}
    for column in dict.fromkeys(column for schema in schemas.values() for column in schema):
        types = {place: schema[column] for place, schema in schemas.items() if schema.get(column, pl.Null) != pl.Null}
        if len(set(types.values())) > 1 and (shared := _shared_type(column, types, spec)):
            casts[column] = shared
    alike = [
        part.with_columns(
            pl.selectors.by_name(column, require_all=False).cast(dtype) for column, dtype in casts.items()
        )
        for part in parts.values()
    ]
    return pl.concat(alike, how="diagonal_relaxed")


def _shared_type(column: str, types: dict[str, pl.DataType], spec: DatasetSpec) -> pl.DataType | None:
    """The type to cast to, or None where Polars finds it by itself, as for integers of different widths."""
    _refuse_unlike(column, types, _family, "Save the files with the same types.")
    if any(dtype in (pl.Enum, pl.Categorical) for dtype in types.values()):
        return pl.String()  # each file lists only the levels that it has
    zoned = [dtype for dtype in types.values() if isinstance(dtype, pl.Datetime) and dtype.time_zone]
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


def _refuse_unlike(
    column: str, types: dict[str, pl.DataType], aspect: Callable[[pl.DataType], str], remedy: str
) -> None:
    (first_place, first_type), *others = types.items()
    for place, dtype in others:
        if aspect(dtype) != aspect(first_type):
            raise DataError(f"Column {column!r} is {first_type} in {first_place} but {dtype} in {place}. {remedy}")
