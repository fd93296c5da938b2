"""Sources that have types of their own, and stay lazy: Parquet, Arrow IPC and Delta."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import groupby
from pathlib import Path

import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.config.paths import is_url
from evalflow.data.sources.failures import unreadable
from evalflow.data.sources.files import Files, fingerprint, partitions, shown
from evalflow.data.sources.table import Request, Table, position_of
from evalflow.errors import DataError, import_extra


def _fields(schema: Mapping[str, pl.DataType], parents: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, dtype in schema.items():
        yield (*parents, name)
        if isinstance(dtype, pl.Struct):
            yield from _fields(pl.Schema(dtype.to_schema()), (*parents, name))


def field_at(path: tuple[str, ...]) -> pl.Expr:
    # `pl.col` would take a name such as `^a$` or `*` as a pattern.
    column = pl.selectors.by_name(path[0]).as_expr()
    for name in path[1:]:
        column = column.struct.field(name)
    return column


def names_in(frame: pl.LazyFrame) -> list[str]:
    return [".".join(path) for path in _fields(frame.collect_schema())]


def select(frame: pl.LazyFrame, columns: Collection[str], place: str) -> pl.LazyFrame:
    paths = list(_fields(frame.collect_schema()))
    names = [".".join(path) for path in paths]
    chosen = [field_at(paths[position_of(column, names, place)]).alias(column) for column in columns]
    return frame.select(chosen) if chosen else frame


def _count(frame: pl.LazyFrame) -> int:
    return int(frame.select(pl.len()).collect().item())


def whole_table(frame: pl.LazyFrame, place: str, identify: Callable[[], str]) -> Table:
    return Table(frame, _count(frame), lambda row: f"{place}, row {row + 1}", identify)


def scan_delta(path: str, spec: DatasetSpec) -> tuple[pl.LazyFrame, str]:
    """The table at its present version, so that a write during the run changes nothing; and that version's name."""
    deltalake = import_extra("deltalake", extra="delta", purpose="Reading a Delta table")
    options = spec.storage_options or None
    with unreadable(shown(path), spec, deltalake.exceptions.DeltaError, ValueError):
        table = deltalake.DeltaTable(path, storage_options=options)
        frame = pl.scan_delta(path, version=table.version(), storage_options=options, credential_provider=None)
        return frame, f"delta-version:{table.metadata().id}@{table.version()}"


def read_delta(request: Request, path: str) -> Table:
    frame, version = scan_delta(path, request.spec)
    return whole_table(select(frame, request.columns, shown(path)), shown(path), lambda: version)


def _is_ipc_stream(path: str, file_format: str) -> bool:
    """Arrow's streaming format, which Hugging Face datasets are saved in, has no index and cannot be scanned."""
    if file_format != "ipc" or is_url(path):
        return False
    with Path(path).open("rb") as file:
        return file.read(4) == b"\xff" * 4


def scan(paths: list[str], file_format: str, spec: DatasetSpec) -> pl.LazyFrame:
    """Scan files that share a schema. Partition values stay text, so that `zip=010` keeps its zero."""
    keys = dict.fromkeys(partitions(paths[0]), pl.String)
    if _is_ipc_stream(paths[0], file_format):
        parts = ((pl.read_ipc_stream(path), partitions(path).items()) for path in paths)
        return pl.concat(
            frame.lazy().with_columns(pl.lit(value, pl.String).alias(key) for key, value in folders)
            for frame, folders in parts
        )
    scanner = pl.scan_parquet if file_format == "parquet" else pl.scan_ipc
    return scanner(
        paths,
        glob=False,
        hive_partitioning=bool(keys),
        hive_schema=keys or None,
        storage_options=spec.storage_options or None if is_url(paths[0]) else None,
        credential_provider=None,
    )


def _layout(path: str, file_format: str, spec: DatasetSpec) -> tuple[pl.Schema, list[str]]:
    with unreadable(shown(path), spec):
        return scan([path], file_format, spec).collect_schema(), list(partitions(path))


def read_files(request: Request, files: Files) -> Table:
    spec = request.spec
    # Runs of like files are scanned together. Between runs, columns may differ in order and in width.
    runs = [list(run) for _, run in groupby(files.paths, lambda path: _layout(path, files.format, spec))]
    parts = [select(scan(run, files.format, spec), request.columns, shown(run[0])) for run in runs]
    _check_types(parts, runs)
    frame = parts[0] if len(parts) == 1 else pl.concat(parts, how="diagonal_relaxed")

    def locate(row: int) -> str:
        for path in files.paths[:-1]:
            rows = _count(scan([path], files.format, spec))
            if row < rows:
                return f"{shown(path)}, row {row + 1}"
            row -= rows
        return f"{shown(files.paths[-1])}, row {row + 1}"

    return Table(frame, _count(frame), locate, lambda: fingerprint(files.paths, spec))


def _check_types(parts: list[pl.LazyFrame], runs: list[list[str]]) -> None:
    """Polars would join dates with numbers by counting the days."""
    seen: dict[str, tuple[pl.DataType, str]] = {}
    for part, run in zip(parts, runs, strict=True):
        for column, dtype in part.collect_schema().items():
            if dtype == pl.Null:
                continue
            first, path = seen.setdefault(column, (dtype, run[0]))
            if (first.is_temporal(), first.is_nested()) != (dtype.is_temporal(), dtype.is_nested()):
                raise DataError(
                    f"Column {column!r} is {first} in {shown(path)} but {dtype} in {shown(run[0])}. "
                    "Save the files with the same types."
                )
