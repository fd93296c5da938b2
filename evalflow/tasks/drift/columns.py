"""Reads one column alike from both datasets, however each stores it, or says why that cannot be done."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from evalflow.core.columns import ROW
from evalflow.data.inputs import Input
from evalflow.data.rows import Rows
from evalflow.errors import DataError, counted
from evalflow.sources import numbers
from evalflow.sources.column import SAMPLED_ROWS, holds_text
from evalflow.sources.missing import is_missing
from evalflow.tasks.drift.distributions import ColumnKind

Family = Literal["numbers", "true and false", "text", "times", "lists or records"]

_NO_VALUES = pl.when(pl.col(ROW) < 0).then(0.0)  # a null for every row
_PREFIX = Input("", "any").name
# Text with this many different numbers and at most a few other spellings is a damaged column of numbers. Codes such
# as V45 come in many spellings, and bands such as 5+ stand among few numbers.
_MANY_NUMBERS = 50
_FEW_SPELLINGS = 3


class Stored(NamedTuple):
    """A column as one dataset has it."""

    cells: pl.Expr
    dtype: pl.DataType
    rows: Rows
    is_declared: bool = False  # the dataset's `missing` has said what is missing

    @classmethod
    def of(cls, column: str, rows: Rows) -> "Stored":
        name = Input(column, "any").name
        return cls(pl.col(name), rows.table.schema[name], rows, name in rows.table.declared)

    @property
    def has_types(self) -> bool:
        return not self.rows.table.is_text

    @property
    def family(self) -> Family:
        if self.dtype.is_numeric() or self.dtype in (pl.Duration, pl.Null):
            return "numbers"
        if self.dtype == pl.Boolean:
            return "true and false"
        if holds_text(self.dtype):
            return "text"
        return "times" if self.dtype.is_temporal() else "lists or records"

    @property
    def is_present(self) -> pl.Expr:
        if self.dtype.is_float():
            return self.cells.is_not_nan().fill_null(False)
        if self.family != "text":
            return self.cells.is_not_null()
        text = self.cells.cast(pl.String)
        if self.has_types or self.is_declared:
            return (text.str.strip_chars() != "").fill_null(False)
        return ~is_missing(text)

    def emptied(self, *, as_numbers: bool) -> "Stored":
        dtype = pl.Float64() if as_numbers else pl.String()
        return self._replace(cells=_NO_VALUES.cast(dtype), dtype=dtype)

    def as_zero_and_one(self) -> "Stored":
        return self._replace(cells=self.cells.cast(pl.UInt8), dtype=pl.UInt8()) if self.dtype == pl.Boolean else self

    def has_any(self, condition: pl.Expr) -> bool:
        (found,) = self.rows.table.ask(lambda part: part.filter(condition).select(ROW).head(1))
        return not found.is_empty()

    def find(self, condition: pl.Expr) -> tuple[int, str]:
        """The rows that meet a condition, and where the first one is."""
        (found,) = self.rows.table.ask(lambda part: part.filter(condition).select(pl.len(), pl.col(ROW).min()))
        count, first = found.select(pl.col("len").cast(pl.Int64).sum(), pl.col(ROW).min()).row(0)
        return count, self.rows.locate(first) if count else ""


@dataclass(frozen=True)
class ColumnPair:
    name: str
    today: Stored
    reference: Stored
    fault: str | None = None  # today's values are then left empty

    @property
    def kind(self) -> ColumnKind:
        """As far as the types tell. Text may yet prove to have too many levels."""
        kinds: dict[Family, ColumnKind] = {"numbers": "numbers", "text": "levels", "true and false": "levels"}
        return kinds.get(self.reference.family, "presence")

    def numbers_of(self, stored: Stored) -> pl.Expr:
        """If either dataset has 32-bit floats, both are rounded to them: such a 0.1 is not the 64-bit 0.1."""
        values = stored.cells.dt.total_microseconds() / 1e6 if stored.dtype == pl.Duration else stored.cells
        if pl.Float32 in (self.today.dtype, self.reference.dtype):
            values = values.cast(pl.Float64).cast(pl.Float32)
        return values.cast(pl.Float64)

    def without_today(self) -> "ColumnPair":
        return replace(self, today=self.today.emptied(as_numbers=self.kind == "numbers"))

    def with_fault(self, fault: str) -> "ColumnPair":
        return replace(self.without_today(), fault=fault)

    def with_changed_type(self) -> "ColumnPair":
        return self.with_fault(
            f"{self.name} has changed its type: it holds {self.today.family}, against {self.reference.family}"
        )


def columns_read(rows: Rows) -> list[str]:
    return [name.removeprefix(_PREFIX) for name in rows.table.schema if name.startswith(_PREFIX)]


def pair_up(name: str, today: Rows, reference: Rows) -> ColumnPair:
    usual = Stored.of(name, reference)
    if usual.family == "text" and not usual.has_types:
        _refuse_damaged_numbers(name, usual)
    if name not in columns_read(today):
        return ColumnPair(name, usual._replace(rows=today), usual).with_fault(f"the column {name} is absent")
    pair = ColumnPair(name, Stored.of(name, today), usual)
    return pair if pair.today.family == usual.family else _across_types(pair)


def _across_types(pair: ColumnPair) -> ColumnPair:
    today = pair.today
    reference = pair.reference
    # A column without values has whatever type its writer guessed.
    if not today.find(today.is_present)[0]:
        return pair.without_today()
    if not reference.find(reference.is_present)[0]:
        return replace(pair, reference=reference.emptied(as_numbers=today.family == "numbers"))
    families = {today.family, reference.family}
    if families == {"numbers", "true and false"}:
        return ColumnPair(pair.name, today.as_zero_and_one(), reference.as_zero_and_one())
    if "text" not in families or (today.has_types and reference.has_types):
        return pair.with_changed_type()
    if reference.family == "numbers":
        return _with_text_for_numbers(pair)
    return pair  # a file without types cannot say that 12 is a level, or 2030-01-15 a date


def _with_text_for_numbers(pair: ColumnPair) -> ColumnPair:
    today = pair.today
    text = today.cells.cast(pl.String)
    if today.has_types:  # the reference has none, and what looked like numbers there may have been codes
        whole = text.cast(pl.Int64, strict=False)
        if today.find(today.is_present & whole.is_null())[0]:
            return pair.with_changed_type()
        return replace(pair, today=today._replace(cells=whole, dtype=pl.Int64()))
    count, place = today.find(_is_no_number(text))
    if not count:
        return pair.with_changed_type()
    return pair.with_fault(
        f"{pair.name} has changed its type: it holds text in place of a number in {counted(count, 'row')}, "
        f"first in {place}"
    )


def _is_no_number(text: pl.Expr) -> pl.Expr:
    return ~is_missing(text) & numbers.in_either_style(text).is_null()


def _refuse_damaged_numbers(name: str, stored: Stored) -> None:
    """Taken for levels or ids, they would go unwatched."""
    text = stored.cells.cast(pl.String)
    table = stored.rows.table
    (first,) = table.ask(lambda part: part.select(text=text).drop_nulls().head(SAMPLED_ROWS).unique())
    plain = first["text"].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if plain.count() < _MANY_NUMBERS or first.select(numbers.is_code(pl.col("text")).any()).item():
        return
    (others,) = table.ask(lambda part: part.select(text).filter(_is_no_number(pl.first())).head(SAMPLED_ROWS))
    if 0 < others.n_unique() <= _FEW_SPELLINGS:
        count, place = stored.find(_is_no_number(text))
        raise DataError(
            f"In the reference, column {name!r} holds numbers, but text in {counted(count, 'row')}, first in {place}. "
            "Mend that, or list its spelling under the dataset's `missing`."
        )
