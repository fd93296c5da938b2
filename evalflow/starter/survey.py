"""What each column of a dataset holds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from evalflow.core.columns import KEPT, ROW
from evalflow.data.labels import canonical
from evalflow.data.profile import ColumnProfile
from evalflow.errors import DataError
from evalflow.sources import column_names, convert, open_dataset, read_cells, reading
from evalflow.sources.column import Column, holds_text
from evalflow.sources.convert_time import as_clock
from evalflow.sources.dates import looks_like_date
from evalflow.sources.label_lists import as_labels
from evalflow.sources.numbers import is_plain_number
from evalflow.sources.scored_classes import as_scored_classes
from evalflow.sources.source_rows import SourceRows
from evalflow.spec.sections import DatasetSpec

_SAMPLED_ROWS = 50_000  # ample for a guess, and quick
_SAMPLED_CELLS = 10_000_000
_MOST_LABELS = 1000  # a column with more distinct values is not taken for classes
_CELLS = "cells"
_LIST = re.compile(r"""\[|(?:\w+)\(\[|\{"type"|c\(""")


@dataclass(frozen=True)
class Survey:
    rows: int
    columns: list[ColumnProfile]
    unreadable: dict[str, DataError]
    cells: dict[str, pl.LazyFrame]  # each whole column, as the source has it

    @property
    def blank(self) -> list[str]:
        """The names of the columns without any value."""
        known = {column.name for column in self.columns} | set(self.unreadable)
        return [name for name in self.cells if name not in known]

    def count_distinct(self, columns: Sequence[ColumnProfile]) -> int:
        """Of the combinations of these columns, in all rows."""
        frames = [self.cells[column.name].select(pl.col(_CELLS).alias(str(at))) for at, column in enumerate(columns)]
        together = pl.concat(frames, how="horizontal")
        return int(together.select(pl.struct(pl.all()).hash().n_unique()).collect().item())


def survey(spec: DatasetSpec, scratch: Path) -> Survey:
    names = _leaves(column_names("data", spec))
    table = read_cells("data", spec, names, scratch=scratch)
    with reading("data", spec):
        frame = table.frame.rename({name: str(at) for at, name in enumerate(names)}).with_row_index(ROW)
        rows = table.rows
        if spec.filter:
            kept = open_dataset("data", spec, [], scratch=scratch).frame.select(KEPT).collect().to_series()
            frame = frame.filter(pl.lit(kept).gather(ROW))
            rows = int(kept.sum())
        if not (rows and names):
            raise DataError("The data has no rows, so there is nothing to guess from.")
        size = min(_SAMPLED_ROWS, max(1000, _SAMPLED_CELLS // len(names)))
        whole = frame.collect() if rows <= size else None
        # At random: every tenth row of long data may be one model's.
        picked = np.sort(np.random.default_rng(0).choice(rows, size, replace=False)) if whole is None else None
        schema = frame.collect_schema()
        found = Survey(rows, [], {}, {})
        for at, name in enumerate(names):
            key = str(at)
            if whole is None:
                cells = frame.select(ROW, pl.col(key).alias(_CELLS))
            else:
                cells = pl.LazyFrame({ROW: whole[ROW], _CELLS: whole[key]})
            column = Column(name, _CELLS, schema[key], SourceRows(cells), table, spec)
            if spec.missing:
                cells = cells.with_columns(convert.without_missing(column).alias(_CELLS))
                column = Column(name, _CELLS, schema[key], SourceRows(cells), table, spec)
            found.cells[name] = cells
            at_hand = None if whole is None or spec.missing else whole[key]
            try:
                values = _typed(column, at_hand)
            except DataError as error:
                found.unreadable[name] = error
                continue
            if values.null_count() < rows:
                found.columns.append(_profile(name, values, values if picked is None else values[picked]))
    return found


def _leaves(names: list[str]) -> list[str]:
    """A record is known by its fields, but a Spark vector is one value."""
    known = set(names)
    vectors = {name for name in names if {f"{name}.type", f"{name}.values"} <= known}
    parents = {name.rpartition(".")[0] for name in names} - vectors
    # R names the repeats of a column x.1 and x.2, beside x.
    parents -= {
        name.rpartition(".")[0] for name in names if re.search(r"\.\d$", name) and f"{name[:-2]}.0" not in known
    }
    return [name for name in names if name not in parents and name.rpartition(".")[0] not in vectors]


def _typed(column: Column, at_hand: pl.Series | None) -> pl.Series:
    """Columns that are `at_hand` and plainly numbers need no query, which thousands of them could not afford."""
    if at_hand is not None and at_hand.dtype in (pl.Float32, pl.Float64, pl.Int64, pl.Int32):
        return at_hand.fill_nan(None) if at_hand.dtype.is_float() and np.isnan(at_hand.to_numpy()).any() else at_hand
    has_points = column.table.separator is None and column.spec.decimal is None
    if at_hand is not None and at_hand.dtype == pl.String and has_points:
        numbers = at_hand.cast(pl.Float64, strict=False)
        if numbers.null_count() == at_hand.null_count() and all(map(is_plain_number, at_hand.drop_nulls().head(20))):
            return numbers.fill_nan(None)
    values = column.rows.select(_reading(column)).of_each_part().to_series()
    return values.fill_nan(None) if values.dtype.is_float() else values


def _reading(column: Column) -> pl.Expr:
    first = next(iter(column.sample()), "") if holds_text(column.dtype) else ""
    if column.dtype in (pl.Date, pl.Datetime) or looks_like_date(first):
        return as_clock(column)
    if column.dtype.is_nested() or _LIST.match(first):
        inner = getattr(column.dtype, "inner", None)
        holds_words = holds_text(inner) if inner else re.match(r"""\[\s*["']""", first)
        for read in (as_labels,) if holds_words else (as_scored_classes, as_labels):
            with suppress(DataError):
                return read(column)
    separator = column.spec.list_separator
    if separator and holds_text(column.dtype) and any(separator in cell for cell in column.sample()):
        return as_labels(column)
    number = convert.as_number_if_numeric(column)
    return convert.as_label(column) if number is None else number


def _profile(name: str, values: pl.Series, sample: pl.Series) -> ColumnProfile:
    if values.dtype == pl.Struct:
        missing = values.struct.field("values").null_count() / len(values)
        return ColumnProfile(name, sample, missing, len(values), frozenset(), None, None)
    missing = values.null_count() / len(values)
    if values.dtype.is_nested():
        items = sample.explode().drop_nulls()
        are_scores = items.dtype.is_float() and bool((items % 1 != 0).any())
        labels = frozenset() if are_scores else frozenset(map(canonical, items.unique()))
        return ColumnProfile(name, sample, missing, len(values), labels, None, None)
    if values.dtype.is_float():  # in NumPy, as a query for each of thousands of columns would take long
        numbers = values.to_numpy()
        numbers = np.unique(numbers[~np.isnan(numbers)])
        are_whole = len(numbers) <= _MOST_LABELS and not np.modf(numbers)[0].any() and np.isfinite(numbers).all()
        labels = frozenset(str(int(number)) for number in numbers) if are_whole else frozenset()
        return ColumnProfile(name, sample, missing, len(numbers), labels, float(numbers[0]), float(numbers[-1]))
    present = values.drop_nulls()
    distinct = present.n_unique()
    if values.dtype in (pl.Date, pl.Datetime):
        days = present.dt.date().to_physical()
        return ColumnProfile(name, sample, missing, distinct, frozenset(), days.min(), days.max())
    low, high = (present.min(), present.max()) if values.dtype.is_numeric() else (None, None)
    labels = frozenset(map(canonical, present.unique())) if distinct <= _MOST_LABELS else frozenset()
    return ColumnProfile(name, sample, missing, len(labels) or distinct, labels, low, high)
