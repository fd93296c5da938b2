"""Reads the live rows of a Delta table."""

import polars as pl

from evalflow.errors import DataError, import_extra
from evalflow.sources.failures import cause, unreadable
from evalflow.sources.file_contents import shown
from evalflow.sources.scans import select, whole_table
from evalflow.sources.snapshot import current
from evalflow.sources.storage_options import StorageOptions
from evalflow.sources.table import Request, SourceTable
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec


def scan(name: str, spec: DatasetSpec) -> tuple[pl.LazyFrame, str]:
    """The table as the run first saw it, so that a write during the run changes nothing; and that version's name."""
    tables = current().delta_tables
    if name not in tables:
        tables[name] = _scan_latest(spec.path[0], spec)
    return tables[name]


def _scan_latest(path: str, spec: DatasetSpec) -> tuple[pl.LazyFrame, str]:
    deltalake = import_extra("deltalake", extra="delta", purpose="Reading a Delta table")
    options = StorageOptions.of(spec) if is_url(path) else None
    with unreadable(shown(path), spec, deltalake.exceptions.DeltaError, ValueError):
        try:
            table = deltalake.DeltaTable(path, storage_options=options.for_deltalake() if options else None)
            frame = pl.scan_delta(
                table,
                version=table.version(),  # the workers of a cluster open the table anew
                storage_options=options.for_polars() if options else None,
                credential_provider=None,
            )
            frame.collect_schema()  # only now does Polars look at the table's features
        except (deltalake.exceptions.DeltaProtocolError, pl.exceptions.ComputeError) as error:
            raise DataError(
                f"The Delta table {shown(path)} cannot be read: {cause(error, spec)}. "
                "Copy its rows to Parquet, or to a Delta table without that feature."
            ) from None
        return frame, f"delta-version:{table.metadata().id}@{table.version()}"


def read(request: Request) -> SourceTable:
    place = shown(request.spec.path[0])
    frame, version = scan(request.name, request.spec)
    return whole_table(select(frame, request.columns, place), place, lambda: version)
