"""Opens a dataset, wherever it is kept and however it was saved, as clean typed columns."""

import importlib
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Protocol, cast

import polars as pl

from evalflow.core.columns import ROW
from evalflow.errors import ConfigError
from evalflow.result.records import DatasetInfo
from evalflow.sources import delta, frames, scanned_files, scans, snapshot
from evalflow.sources.assembly import Assembly
from evalflow.sources.dataset import Dataset, Wanted
from evalflow.sources.failures import reading, source_of
from evalflow.sources.files import Files, find_files
from evalflow.sources.snapshot import one_version_of_each
from evalflow.sources.source_rows import SourceRows, Step, after
from evalflow.sources.staging import keep
from evalflow.sources.table import Request, SourceTable, matches
from evalflow.spec.sections import DatasetSpec

__all__ = [
    "column_names",
    "describer",
    "is_scanned_lazily",
    "one_version_of_each",
    "open_dataset",
    "read_cells",
    "read_share",
    "reading",
    "watched_files",
]

# Imported when needed, since a run seldom uses more than one.
_TEXT_READERS = {"csv": "delimited", "json": "json_records", "excel": "excel", "trec": "trec"}


class _TextReader(Protocol):
    def names(self, path: str, spec: DatasetSpec, expected: Collection[str]) -> list[str]: ...
    def read(self, request: Request, paths: list[str]) -> SourceTable: ...


def _text_reader(files: Files) -> _TextReader:
    return cast(_TextReader, importlib.import_module(f"{__name__}.{_TEXT_READERS[files.format]}"))


def _files(name: str, spec: DatasetSpec) -> Files:
    if not spec.path:
        raise ConfigError(f"Dataset {name!r} needs a `path`, or a `database` and a `query`.")
    return snapshot.current().files_of(name, spec)


def watched_files(name: str, spec: DatasetSpec) -> Files:
    """The dataset's files, which must stay as they are until the run ends."""
    files = _files(name, spec)
    snapshot.current().watched[name] = spec
    return files


def _read(request: Request, frame: object, files: Files | None) -> SourceTable:
    if frame is not None:
        return frames.read(request, frame)
    if files is None:
        from evalflow.sources import database

        return database.read(request)
    if files.format == "delta":
        return delta.read(request)
    if files.format in _TEXT_READERS:
        return _text_reader(files).read(request, files.paths)
    return scanned_files.read(request, files)


def open_dataset(
    name: str, spec: DatasetSpec, wanted: Collection[Wanted], *, scratch: Path, frame: object = None
) -> Dataset:
    """Typed sources stay lazy. Text is parsed here, once, into memory or into nameless files under `scratch`."""
    if frame is not None:
        spec = spec.model_copy(update={"path": [], "database": None})
    assembly = Assembly(name, spec, wanted)
    files = None
    if frame is None and spec.database is None:
        with reading(name, spec):
            files = _files(name, spec)
        if files.format not in _TEXT_READERS:
            snapshot.current().watched[name] = spec

    with _unchanged(name, spec, files), reading(name, spec):
        table = _read(Request(name, spec, assembly.needs, scratch), frame, files)
        assembled, is_computed = assembly.build(SourceRows(assembly.numbering(table.frame, 0)), table)
        columns = assembled.frame
        if table.is_text and is_computed and (wanted or spec.filter):
            columns = keep(columns.drop(ROW), table.rows, scratch).with_row_index(ROW).cast({ROW: pl.Int64})
    describe = describer(name, spec, table, files)
    rows_in = partial(_assembled_rows, table.rows_in, assembly, assembled.steps) if table.rows_in else None
    return Dataset(name, columns, table.rows, table.locate, describe, rows_in, table.is_text, table.depends_on_request)


def _assembled_rows(
    source_rows_in: Callable[[range], pl.LazyFrame], assembly: Assembly, steps: Sequence[Step], span: range
) -> pl.LazyFrame:
    """Cut first, and then numbered. To cut rows that are numbered, Polars would decode all that come before them."""
    return after(assembly.numbering(source_rows_in(span), span.start), steps)


def _unchanged(name: str, spec: DatasetSpec, files: Files | None) -> AbstractContextManager[None]:
    """Text is done with once it is parsed, so it is checked here. Other files are watched until the run ends."""
    if files and files.format in _TEXT_READERS:
        return snapshot.checked_afterwards(lambda: snapshot.refuse_changes(name, spec, files))
    return nullcontext()


def describer(name: str, spec: DatasetSpec, table: SourceTable, files: Files | None) -> Callable[[], DatasetInfo]:
    """A fingerprint takes time, so it is made when it is asked for."""
    rows = table.rows
    fingerprint = table.fingerprint  # `describe` must not keep the table's cells alive
    file_count = len(files.paths) if files and files.format != "delta" else 0

    def describe() -> DatasetInfo:
        with _unchanged(name, spec, files), reading(name, spec):
            source = source_of(spec)
            return DatasetInfo(name=name, source=source, rows=rows, fingerprint=fingerprint(), files=file_count)

    return describe


def read_share(request: Request, files: Files | None) -> SourceTable:
    """The cells of some of a dataset's files, or of its query."""
    with reading(request.name, request.spec):
        return _read(request, None, files)


def read_cells(name: str, spec: DatasetSpec, columns: Collection[str], *, scratch: Path) -> SourceTable:
    """A file's cells before any role gives them a type, but that a CSV's plain numbers are parsed."""
    with reading(name, spec):
        return _read(Request(name, spec, {column: ["auto"] for column in columns}, scratch), None, _files(name, spec))


def _source_names(name: str, spec: DatasetSpec, frame: object, expected: Collection[str]) -> list[str]:
    if frame is not None:
        return frames.names(frame)
    if spec.database is not None:
        from evalflow.sources import database

        return database.names(spec)
    files = _files(name, spec)
    if files.format == "delta":
        return scans.names_in(delta.scan(name, spec)[0])
    if files.format in _TEXT_READERS:
        return _text_reader(files).names(files.paths[0], spec, expected)
    return scans.names_in(scans.scan(files.paths[:1], files.format, spec, expected))


def _listed_once(name: str, spec: DatasetSpec, frame: object, expected: Collection[str]) -> list[str]:
    """A look at the columns may take a download or a query, so an earlier one serves if it has those expected."""
    listed = snapshot.current().names.setdefault(name, {})
    key = frozenset(expected)
    if key not in listed:
        # JSON is read only as far as the expected keys, and with none a header or a sheet is a mere guess.
        is_json = frame is None and spec.database is None and _files(name, spec).format == "json"
        earlier = [names for sought, names in listed.items() if sought and key and key.issubset(names)]
        listed[key] = earlier[0] if earlier and not is_json else _source_names(name, spec, frame, expected)
    return listed[key]


def column_names(name: str, spec: DatasetSpec, *, frame: object = None, expected: Collection[str] = ()) -> list[str]:
    """The columns of the dataset's first file, nested fields by dotted name, and the derived ones.

    The `expected` names help to find a header below title rows, and come back as they were spelled.
    """
    needs = Assembly(name, spec, [Wanted(column, "text") for column in expected]).needs
    with reading(name, spec):
        names = _listed_once(name, spec, frame, needs)
    for column in expected:
        if (found := matches(column, names)) and column not in names:
            position = found[0]
            if names[position] in expected:  # the config spells this column in two ways
                names = [*names, column]
            else:
                names = [*names[:position], column, *names[position + 1 :]]
    return [column for column in dict.fromkeys([*names, *spec.columns]) if column]


def is_scanned_lazily(spec: DatasetSpec) -> bool:
    """Whether the dataset's frame reads the source itself, so that a worker elsewhere can collect a slice of it."""
    return bool(spec.path) and find_files(spec).format not in _TEXT_READERS
