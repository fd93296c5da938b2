"""Sources that have types of their own, and stay lazy: Parquet and Arrow IPC."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from evalflow.core.batches import length_of
from evalflow.core.columns import ROW
from evalflow.errors import DataError
from evalflow.sources import remote
from evalflow.sources.arrow_types import as_meant
from evalflow.sources.file_contents import open_bytes, shown
from evalflow.sources.partitions import partitions
from evalflow.sources.storage_options import StorageOptions
from evalflow.sources.table import SourceTable, matches, position_of
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec

_FILE = "evalflow:file"
_STREAM_START = b"\xff" * 4

FieldPath = tuple[str, ...]


def _fields(schema: Mapping[str, pl.DataType], parents: FieldPath = ()) -> Iterator[tuple[FieldPath, pl.DataType]]:
    for name, dtype in schema.items():
        yield (*parents, name), dtype
        if isinstance(dtype, pl.Struct):
            yield from _fields(pl.Schema(dtype.to_schema()), (*parents, name))


def field_at(path: FieldPath) -> pl.Expr:
    # `pl.col` would take a name such as `^a$` or `*` as a pattern.
    column = pl.selectors.by_name(path[0]).as_expr()
    for name in path[1:]:
        column = column.struct.field(name)
    return column


def names_in(frame: pl.LazyFrame) -> list[str]:
    return [".".join(path) for path, _ in _fields(frame.collect_schema())]


def select(frame: pl.LazyFrame, columns: Collection[str], place: str) -> pl.LazyFrame:
    return selected(frame, columns_of(frame, columns, place))


def selected(frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    """Without columns a frame would have no rows to count, so then it stays whole."""
    return frame.select(cells.alias(name) for name, cells in columns.items()) if columns else frame


def columns_of(frame: pl.LazyFrame, columns: Collection[str], place: str) -> dict[str, pl.Expr]:
    fields = list(_fields(frame.collect_schema()))
    names = [".".join(path) for path, _ in fields]
    chosen = {}
    for column in columns:
        path, dtype = fields[position_of(column, names, place)]
        chosen[column] = as_meant(field_at(path), dtype, frame, f"{place}, column {column!r}")
    return chosen


def whole_table(frame: pl.LazyFrame, place: str, identify: Callable[[], str]) -> SourceTable:
    def rows_in(span: range) -> pl.LazyFrame:
        return frame.slice(span.start, len(span))

    return SourceTable(frame, length_of(frame), lambda row: f"{place}, row {row + 1}", identify, rows_in=rows_in)


def _is_ipc_stream(path: str, spec: DatasetSpec) -> bool:
    """Arrow's streaming format, which Hugging Face datasets are saved in, has no index and cannot be scanned."""
    if is_url(path):
        return remote.first_bytes(path, len(_STREAM_START), spec) == _STREAM_START
    with Path(path).open("rb") as file:
        return file.read(len(_STREAM_START)) == _STREAM_START


def _read_ipc_stream(path: str, spec: DatasetSpec) -> pl.LazyFrame:
    with open_bytes(path, spec) as stream:
        return pl.read_ipc_stream(stream.read()).lazy()


def _storage_options(path: str, spec: DatasetSpec) -> dict[str, Any] | None:
    return StorageOptions.of(spec).for_polars() if is_url(path) else None


def scan_stored(paths: list[str], file_format: str, spec: DatasetSpec, *, named: bool = False) -> pl.LazyFrame:
    """The columns that the files hold themselves and, if `named`, the file of each row."""
    if file_format == "ipc" and _is_ipc_stream(paths[0], spec):
        rows = pl.concat(_read_ipc_stream(path, spec).with_columns(pl.lit(path).alias(_FILE)) for path in paths)
        return rows if named else rows.drop(_FILE)
    scanner = pl.scan_parquet if file_format == "parquet" else pl.scan_ipc
    return scanner(
        paths,
        glob=False,
        hive_partitioning=False,  # Polars would take every folder up to the root, and let it overwrite a column
        include_file_paths=_FILE if named else None,
        storage_options=_storage_options(paths[0], spec),
        credential_provider=None,
    )


def scan(paths: list[str], file_format: str, spec: DatasetSpec, expected: Collection[str]) -> pl.LazyFrame:
    """Scan files that share a schema. pandas' index is looked for only if an `expected` column is not stored."""
    frame = _scan_with_partitions(paths, file_format, spec)
    names = names_in(frame)
    absent = [column for column in expected if not matches(column, names)]
    if not absent or file_format != "parquet":
        return frame
    indexes = []
    for path in paths:
        index = _range_indexes(path, spec, absent)
        if not index:
            return frame
        indexes.append(index)
    files = (_scan_with_partitions([path], file_format, spec) for path in paths)
    return pl.concat(map(_with_ranges, files, indexes), how="diagonal")


def _range_indexes(path: str, spec: DatasetSpec, columns: Collection[str]) -> dict[str, range]:
    """Those of the columns that pandas saved as an evenly spaced index: in the file's metadata, and not in its rows."""
    metadata = pl.read_parquet_metadata(path, storage_options=_storage_options(path, spec), credential_provider=None)
    try:
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in json.loads(metadata["pandas"])["index_columns"]
            if isinstance(index, dict) and index["name"] is not None
        }
    except (KeyError, TypeError, ValueError):  # pandas did not write the file
        return {}
    ranges = {name: values for name, values in ranges.items() if matches(name, list(columns))}
    for name, values in ranges.items():
        if len(values) != length_of(scan_stored([path], "parquet", spec)):
            raise DataError(
                f"{shown(path)} has {name!r} only as a pandas index, which no longer fits its rows. "
                "Save it as a column, with `reset_index()`."
            )
    return ranges


def _with_ranges(frame: pl.LazyFrame, ranges: Mapping[str, range]) -> pl.LazyFrame:
    position = pl.col(ROW).cast(pl.Int64)
    columns = [(values.start + values.step * position).alias(name) for name, values in ranges.items()]
    return frame.with_row_index(ROW).with_columns(columns).drop(ROW)


def _scan_with_partitions(paths: list[str], file_format: str, spec: DatasetSpec) -> pl.LazyFrame:
    """Partition values stay text, so that `zip=010` keeps its zero."""
    keys = list(partitions(paths[0], spec))
    if keys:  # a file's own column wins
        stored = names_in(scan_stored(paths[:1], file_format, spec))
        keys = [key for key in keys if not matches(key, stored)]
    if not keys:
        return scan_stored(paths, file_format, spec)
    folders = [partitions(path, spec) for path in paths]
    columns = [
        pl.col(_FILE).replace_strict(paths, [each[key] for each in folders], return_dtype=pl.String).alias(key)
        for key in keys
    ]
    return scan_stored(paths, file_format, spec, named=True).with_columns(columns).drop(_FILE)
