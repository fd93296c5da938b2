"""Reads workbooks."""

import struct
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import fastexcel
import numpy as np
import polars as pl

from evalflow.errors import DataError, listing, suggest
from evalflow.sources import sheet_layout
from evalflow.sources.failures import unreadable
from evalflow.sources.file_contents import fingerprint, open_bytes, shown
from evalflow.sources.header import SEARCHED_ROWS, Fitness, find_header, names_and_start, says_total
from evalflow.sources.sheet_layout import Merge, SheetLayout, cell_name
from evalflow.sources.staging import Batch, Origin, cells_with_commas, stage
from evalflow.sources.table import STAND_IN, Request, SourceTable, matches, position_of
from evalflow.spec.sections import DatasetSpec

# A sheet is loaded as one rectangle, at about 80 bytes a cell, empty or not. Past this size, a tenth must be filled.
_MOST_SPARSE_CELLS = 8_000_000
_CELLS_PER_VALUE = 10
_MEASURES = {"number", "auto", "any"}  # the kinds that need a clear decimal mark
_DAMAGE = (fastexcel.FastExcelError, BadZipFile, ParseError, struct.error, KeyError, ValueError, RuntimeError)


@dataclass(frozen=True)
class _Sheet:
    name: str
    cells: pl.DataFrame  # as text, from the sheet's first row and its first column that holds a value
    first_column: int
    fitness: Fitness
    header_row: int
    names: list[str]

    def with_header(self, spec: DatasetSpec, expected: Collection[str]) -> "_Sheet":
        """Without a header, `header_row` is the row above the first."""
        rows = self.cells.head(SEARCHED_ROWS).fill_null("").rows()
        names, start = names_and_start(rows, self.header_row, spec, expected)
        return replace(self, names=names, header_row=start - 1)


class _Book:
    def __init__(self, path: str, spec: DatasetSpec) -> None:
        self._path = path
        with open_bytes(path, spec) as stream:
            self._content = stream.read()
        self._is_xls = not sheet_layout.is_zipped(self._content)
        self._layouts = {} if self._is_xls else sheet_layout.layouts(self._content)
        if b"opendocument" in self._content[:100]:  # opening it loads every sheet
            for name in self._layouts:
                self._refuse_stray_cells(name)
        self.reader = fastexcel.read_excel(self._content)

    def _refuse_stray_cells(self, name: str) -> None:
        layout = self._layouts.get(name, SheetLayout())
        if layout.height * layout.width > max(_MOST_SPARSE_CELLS, _CELLS_PER_VALUE * layout.filled):
            raise DataError(
                f"{shown(self._path)}, sheet {name!r} reaches to {cell_name(layout.height - 1, layout.width - 1)}, but "
                f"only {layout.filled:,} cells hold a value. The limit for so empty a sheet is {_MOST_SPARSE_CELLS:,} "
                "cells. Delete the stray cells in its last row and column, or copy the table to a new workbook."
            )

    def load(self, name: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
        self._refuse_stray_cells(name)
        return self.reader.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

    def _sheet(self, name: str, expected: Collection[str]) -> _Sheet:
        loaded = self.load(name, "string")
        cells = loaded.to_polars()
        first_column = loaded.selected_columns[0].absolute_index if cells.width else 0
        rows = cells.head(SEARCHED_ROWS).fill_null("").rows()
        return _Sheet(name, cells, first_column, *find_header(rows, expected), names=[])

    def choose(self, wanted: str | None, expected: Collection[str]) -> _Sheet:
        """The named sheet, or the one that has the config's columns."""
        place = shown(self._path)
        names = self.reader.sheet_names
        if wanted is not None:
            if not (found := matches(wanted, names)):
                raise DataError(f"{place} has no sheet {wanted!r}. {suggest(wanted, names)}")
            return self._sheet(names[found[0]], expected)
        sheets = [self._sheet(name, expected) for name in names]
        complete = [sheet.name for sheet in sheets if expected and sheet.fitness.named_columns == len(expected)]
        if len(complete) > 1:
            raise DataError(f"Several sheets of {place} have these columns: {listing(complete)}. Set `sheet`.")
        if not sheets:
            raise DataError(f"{place} has no sheet.")
        return max(sheets, key=lambda sheet: (sheet.fitness.named_columns, sheet.cells.height * sheet.cells.width))

    def merges(self, sheet: _Sheet, at: int) -> list[Merge]:
        """Those below the header that cover the column at this position."""
        if self._is_xls:
            merges = sheet_layout.possible_xls_merges(self._content)
        else:
            merges = self._layouts.get(sheet.name, SheetLayout()).merges
        column = sheet.first_column + at
        merges = [
            merge
            for merge in merges
            if sheet.header_row < merge.top < sheet.cells.height
            and sheet.first_column <= merge.left <= column <= merge.right
        ]
        if self._is_xls:
            self._refuse_xls_merges(sheet, at, merges)
            return []
        return merges

    def _refuse_xls_merges(self, sheet: _Sheet, at: int, merges: list[Merge]) -> None:
        """It is not known which sheet they belong to, so they cannot be filled in."""
        for merge in merges:
            has_value = sheet.cells[merge.top, merge.left - sheet.first_column] is not None
            if has_value and sheet.cells[merge.top : merge.bottom + 1, at].has_nulls():
                raise DataError(
                    f"{shown(self._path)}, sheet {sheet.name!r} has merged cells at "
                    f"{cell_name(merge.top, merge.left)}, which cannot be read from an xls file. Save it as xlsx."
                )


def names(path: str, spec: DatasetSpec, expected: Collection[str]) -> list[str]:
    with unreadable(shown(path), spec, *_DAMAGE):
        return _Book(path, spec).choose(spec.sheet, expected).with_header(spec, expected).names


@dataclass
class _Seen:
    """What the workbooks have shown so far, for the fields of `SourceTable` with these names."""

    sample: list[str] = field(default_factory=list)
    depends_on_request: bool = False


def read(request: Request, paths: list[str]) -> SourceTable:
    seen = _Seen()
    origins = (_open(request, path, seen) for path in paths)
    table = stage(origins, request.scratch, lambda: fingerprint(paths, request.spec))
    return replace(table, sample=seen.sample, depends_on_request=seen.depends_on_request)


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The reader writes numbers to nine decimals, which would turn a score of 1e-12 into 0."""
    was_rounded = text.cast(pl.Float64, strict=False) != numbers
    days = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return pl.select(pl.when(was_rounded).then(numbers.cast(pl.String)).otherwise(days)).to_series()


def _column(sheet: _Sheet, numbers: pl.DataFrame, at: int, merges: list[Merge]) -> pl.Series:
    """A merged cell keeps its value at its top left, and shows it in every row and column that it covers."""
    height = sheet.cells.height
    # The columns that may hold a row's value are set end to end, and each row gets its place among their cells.
    positions = {at, *(merge.left - sheet.first_column for merge in merges)}
    starts = {position: height * index for index, position in enumerate(positions)}
    places = starts[at] + np.arange(height)
    for merge in merges:
        places[merge.top : merge.bottom + 1] = starts[merge.left - sheet.first_column] + merge.top
    return pl.concat(_exact(sheet.cells[:, position], numbers[:, position]) for position in starts).gather(places)


def _with_clear_decimal_mark(text: pl.Expr, spec: DatasetSpec) -> pl.Expr:
    """Write a column of real numbers so that 1.234 cannot be taken for thousands, as the same text could be."""
    if spec.decimal == ",":
        return text.str.replace(".", ",", literal=True)
    return text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")


def _open(request: Request, path: str, seen: _Seen) -> Origin:
    with unreadable(shown(path), request.spec, *_DAMAGE):
        book = _Book(path, request.spec)
        sheet = book.choose(request.spec.sheet, request.columns).with_header(request.spec, request.columns)
        numbers = book.load(sheet.name, "float").to_polars()
        first_row = sheet.header_row + 1
        below = book.reader.load_sheet(sheet.name, header_row=None, skip_rows=first_row, schema_sample_rows=None)
        is_real = [column.dtype in ("int", "float") for column in below.selected_columns]
    place = f"{shown(path)}, sheet {sheet.name!r}"
    if sheet.cells.is_empty():
        raise DataError(f"{place} is empty.")
    positions = {column: position_of(column, sheet.names, place) for column in request.columns} or {STAND_IN: 0}
    seen.sample += cells_with_commas(sheet.cells)
    had_choice_of_sheet = request.spec.sheet is None and len(book.reader.sheet_names) > 1
    seen.depends_on_request |= had_choice_of_sheet or sheet.header_row > 0

    def cells(column: str, at: int) -> pl.Series:
        text = _column(sheet, numbers, at, book.merges(sheet, at)).alias(column)
        kinds = set(request.columns.get(column, ()))
        if not kinds & _MEASURES or is_real[at : at + 1] != [True]:
            return text
        respelled = pl.select(_with_clear_decimal_mark(pl.lit(text), request.spec)).to_series()
        seen.depends_on_request |= bool(kinds - _MEASURES) and not respelled.equals(text)
        return respelled

    frame = pl.DataFrame([cells(column, at) for column, at in positions.items()])
    is_filled = sheet.cells.select(pl.any_horizontal(pl.all().fill_null("").str.strip_chars() != "")).to_series()
    lines = [row for row in is_filled.arg_true() if row > sheet.header_row]
    is_totalled = bool(lines) and says_total([cell or "" for cell in sheet.cells.row(lines[-1])])
    rows = frame[lines] if lines else frame.clear()
    return Origin(f"{place}, row", 1, [Batch(rows, lines, sheet.cells.height, ends_in_total=is_totalled)])
