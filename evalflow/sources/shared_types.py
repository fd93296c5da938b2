"""Gives one type to a column whose files store it in several, so that equal values stay equal and others apart."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import polars as pl

from evalflow.errors import DataError
from evalflow.sources.dataset import Kind
from evalflow.spec.sections import DatasetSpec

_NAMES_OF_UTC = ("UTC", "Etc/UTC", "GMT", "Etc/GMT")
_MEASURED: set[Kind] = {"number", "vector", "scored"}  # the values of any other kind may name a slice, class or row
_LARGEST_EXACT = 2**53  # whole number in a float
_REMEDY = "Save the files with the same types."


class StoredColumn(NamedTuple):
    """A column, as some like files hold it."""

    place: str  # the first of these files
    frame: pl.LazyFrame
    cells: pl.Expr
    dtype: pl.DataType

    def has_any(self, condition: pl.Expr) -> bool:
        return not self.frame.select(condition).filter(pl.first()).head(1).collect().is_empty()

    def has_values(self) -> bool:
        return self.has_any(self.cells.is_not_nan() if self.dtype.is_float() else self.cells.is_not_null())


def made_alike(name: str, stored: list[StoredColumn], kinds: Collection[Kind], spec: DatasetSpec) -> list[pl.Expr]:
    """The cells of each, in types that Polars stacks without harm."""
    if len({each.dtype for each in stored}) == 1:
        return [each.cells for each in stored]
    # Where a column has no values, its type is a writer's guess: pandas takes floats.
    has_values = [each.has_values() for each in stored]
    deciding = [each for each, is_filled in zip(stored, has_values, strict=True) if is_filled] or stored[:1]
    _refuse_unlike(name, deciding, _family, _REMEDY)
    names_things = not _MEASURED.issuperset(kinds)
    if names_things:
        _refuse_other_spellings(name, deciding)
        _refuse_rounding(name, deciding)
    shared = _shared_type(name, deciding, spec)
    is_widened = names_things and any(each.dtype != pl.Float32 for each in deciding)

    def converted(column: StoredColumn) -> pl.Expr:
        if is_widened and column.dtype == pl.Float32:  # a plain cast would turn 0.2 into 0.20000000298
            return column.cells.cast(pl.String).cast(pl.Float64)
        return column.cells.cast(shared) if shared else column.cells

    def blank(column: StoredColumn) -> pl.Expr:
        """As long as the cells, which a plain null would not be."""
        null = pl.lit(None, shared or deciding[0].dtype)
        return pl.when(column.cells.is_null()).then(null).otherwise(null)

    return [converted(each) if is_filled else blank(each) for each, is_filled in zip(stored, has_values, strict=True)]


def _shared_type(name: str, stored: list[StoredColumn], spec: DatasetSpec) -> pl.DataType | None:
    """The type to cast to, or None where Polars finds it by itself, as for integers of different widths."""
    types = [each.dtype for each in stored]
    if len(set(types)) == 1:
        return None
    if any(dtype in (pl.Enum, pl.Categorical) for dtype in types):
        return pl.String()  # each file lists only the levels that it has
    zoned = [dtype for dtype in types if isinstance(dtype, pl.Datetime) and dtype.time_zone]
    if not zoned:
        return None
    if spec.timezone is None:
        # On each file's own clock, one instant would fall in different days and months.
        _refuse_unlike(name, stored, _zone, "Set the dataset's `timezone` to the zone in which days are to be cut.")
    finest = max((dtype.time_unit for dtype in zoned), key=["ms", "us", "ns"].index)
    return pl.Datetime(finest, spec.timezone or zoned[0].time_zone)


def _family(dtype: pl.DataType) -> str:
    """Polars would join dates with numbers by counting the days."""
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return "instant"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype.is_temporal() or dtype == pl.Struct:
        return dtype.base_type().__name__
    return "list" if dtype.is_nested() else "plain"


def _zone(dtype: pl.DataType) -> str:
    zone = str(getattr(dtype, "time_zone", None))
    return "UTC" if zone in _NAMES_OF_UTC else zone


def _refuse_unlike(name: str, stored: list[StoredColumn], aspect: Callable[[pl.DataType], str], remedy: str) -> None:
    first, *others = stored
    for other in others:
        if aspect(other.dtype) != aspect(first.dtype):
            raise _unlike(name, first, other, remedy)


def _refuse_other_spellings(name: str, stored: list[StoredColumn]) -> None:
    """Beside text, a float could be written 1 or 1.0, and a truth value 1, true or True."""
    text = [each for each in stored if each.dtype in (pl.String, pl.Categorical, pl.Enum)]
    unclear = [each for each in stored if each.dtype.is_float() or each.dtype in (pl.Boolean, pl.Decimal)]
    if text and unclear:
        raise _unlike(name, text[0], unclear[0], f"One value could be taken for two. {_REMEDY}")


def _refuse_rounding(name: str, stored: list[StoredColumn]) -> None:
    if floats := [each for each in stored if each.dtype.is_float()]:
        for each in stored:
            if each.dtype.is_integer() and each.has_any(each.cells.cast(pl.Int128).abs() > _LARGEST_EXACT):
                raise _unlike(name, each, floats[0], f"Floats cannot tell its largest numbers apart. {_REMEDY}")


def _unlike(name: str, one: StoredColumn, other: StoredColumn, remedy: str) -> DataError:
    return DataError(f"Column {name!r} is {one.dtype} in {one.place} but {other.dtype} in {other.place}. {remedy}")
