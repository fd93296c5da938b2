"""Reads workbooks."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import fastexcel
import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.data.sources.failures import unreadable
from evalflow.data.sources.files import fingerprint, open_bytes, shown
from evalflow.data.sources.header import SEARCHED_ROWS, Fitness, find_header, says_total
from evalflow.data.sources.staging import Batch, Origin, cells_with_commas, stage
from evalflow.data.sources.table import STAND_IN, Request, Table, matches, position_of, tidy
from evalflow.errors import DataError, listing, suggest


@dataclass(frozen=True)
class _Sheet:
    name: str
    cells: pl.DataFrame  # as text, from the sheet's first row
    fitness: Fitness
    header_row: int

    @property
    def names(self) -> list[str]:
        return [tidy(cell or "") for cell in self.cells.row(self.header_row)] if self.cells.height else []


def _load(book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _sheet(book: fastexcel.ExcelReader, name: str, expected: Collection[str]) -> _Sheet:
    cells = _load(book, name, "string")
    rows = cells.head(SEARCHED_ROWS).fill_null("").rows()
    return _Sheet(name, cells, *find_header(rows, expected))


def _choose(book: fastexcel.ExcelReader, path: str, spec: DatasetSpec, expected: Collection[str]) -> _Sheet:
    """The named sheet, or the one that has the config's columns."""
    if spec.sheet is not None:
        if not (found := matches(spec.sheet, book.sheet_names)):
            raise DataError(f"{shown(path)} has no sheet {spec.sheet!r}. {suggest(spec.sheet, book.sheet_names)}")
        return _sheet(book, book.sheet_names[found[0]], expected)
    sheets = [_sheet(book, name, expected) for name in book.sheet_names]
    complete = [sheet.name for sheet in sheets if expected and sheet.fitness[0] == len(expected)]
    if len(complete) > 1:
        raise DataError(f"Several sheets of {shown(path)} have these columns: {listing(complete)}. Set `sheet`.")
    if not sheets:
        raise DataError(f"{shown(path)} has no sheet.")
    return max(sheets, key=lambda sheet: (sheet.fitness[0], sheet.cells.height * sheet.cells.width))


def _book(path: str, spec: DatasetSpec) -> fastexcel.ExcelReader:
    with open_bytes(path, spec) as stream:
        return fastexcel.read_excel(stream.read())


def names(path: str, spec: DatasetSpec, expected: Collection[str]) -> list[str]:
    with unreadable(shown(path), spec, fastexcel.FastExcelError):
        return _choose(_book(path, spec), path, spec, expected).names


def read(request: Request, paths: list[str]) -> Table:
    sample: list[str] = []
    origins = (_open(request, path, sample) for path in paths)
    table = stage(origins, request.scratch, lambda: fingerprint(paths, request.spec))
    return replace(table, sample=sample)


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Expr:
    """The reader writes numbers to nine decimals, which would turn a score of 1e-12 into 0."""
    was_rounded = text.cast(pl.Float64, strict=False) != numbers
    days = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return pl.when(was_rounded).then(numbers.cast(pl.String)).otherwise(days)


def _beyond_doubt(text: pl.Expr, spec: DatasetSpec) -> pl.Expr:
    """Write a column of real numbers so that 1.234 cannot be taken for thousands, as the same text could be."""
    if spec.decimal == ",":
        return text.str.replace(".", ",", literal=True)
    return text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")


def _open(request: Request, path: str, sample: list[str]) -> Origin:
    with unreadable(shown(path), request.spec, fastexcel.FastExcelError):
        book = _book(path, request.spec)
        sheet = _choose(book, path, request.spec, request.columns)
        numbers = _load(book, sheet.name, "float")
        below = book.load_sheet(sheet.name, header_row=None, skip_rows=sheet.header_row + 1, schema_sample_rows=None)
        is_real = [column.dtype in ("int", "float") for column in below.selected_columns]
    place = f"{shown(path)}, sheet {sheet.name!r}"
    if sheet.cells.is_empty():
        raise DataError(f"{place} is empty.")
    positions = {column: position_of(column, sheet.names, place) for column in request.columns} or {STAND_IN: 0}
    sample += cells_with_commas(sheet.cells)

    def cells(column: str, at: int) -> pl.Expr:
        text = _exact(sheet.cells[:, at], numbers[:, at]).alias(column)
        is_measure = bool({"number", "auto"}.intersection(request.columns.get(column, ())))
        return _beyond_doubt(text, request.spec) if is_measure and is_real[at : at + 1] == [True] else text

    frame = pl.select(cells(column, at) for column, at in positions.items())
    is_filled = sheet.cells.select(pl.any_horizontal(pl.all().fill_null("").str.strip_chars() != "")).to_series()
    lines = [row for row in is_filled.arg_true() if row > sheet.header_row]
    is_totalled = bool(lines) and says_total([cell or "" for cell in sheet.cells.row(lines[-1])])
    rows = frame[lines] if lines else frame.clear()
    return Origin(f"{place}, row", 1, [Batch(rows, lines, sheet.cells.height, ends_in_total=is_totalled)])
