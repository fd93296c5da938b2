"""Runs a dataset's query. Nothing is ever committed."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from evalflow.errors import DataError
from evalflow.sources import database_server, sqlite_file
from evalflow.sources.cells import text_cells, value_at
from evalflow.sources.failures import source_of
from evalflow.sources.staging import Batch, Origin, stage
from evalflow.sources.table import STAND_IN, Request, SourceTable, matches, position_of
from evalflow.spec.sections import DatasetSpec

_BATCH_ROWS = 50_000


@contextmanager
def _execute(spec: DatasetSpec) -> Iterator[tuple[list[str], Callable[[int], Sequence[Any]]]]:
    """The names of the result's columns, and a function that fetches its next rows."""
    sqlite = sqlite_file.URI.fullmatch(spec.database or "")
    running = sqlite_file.execute(sqlite["location"] or "", spec) if sqlite else database_server.execute(spec)
    with running as (columns, fetch):
        if not columns:
            raise DataError(f"The query on {source_of(spec)} gives no columns. Write a SELECT statement.")
        yield columns, fetch


def names(spec: DatasetSpec) -> list[str]:
    with _execute(spec) as (columns, _):
        return columns


def _field(column: str, columns: list[str], place: str) -> tuple[int, list[str]]:
    """A column's position, and the keys to follow if the name leads into a JSON column."""
    parent, *keys = column.split(".")
    if keys and not matches(column, columns) and matches(parent, columns):
        return position_of(parent, columns, place), keys
    return position_of(column, columns, place), []


def read(request: Request) -> SourceTable:
    digest = hashlib.sha256()
    place = f"The query of dataset {request.name!r}"
    with _execute(request.spec) as (columns, fetch):
        fields = {column: _field(column, columns, place) for column in request.columns} or {STAND_IN: (0, [])}

        def batches() -> Iterator[Batch]:
            while True:
                rows = fetch(_BATCH_ROWS)
                frame = pl.DataFrame(
                    text_cells(column, [value_at(row[at], keys) for row in rows] if keys else [row[at] for row in rows])
                    for column, (at, keys) in fields.items()
                )
                digest.update(frame.write_csv().encode())
                yield Batch(frame, range(len(rows)), len(rows))
                if not rows:
                    return

        origin = Origin(f"the query of dataset {request.name!r}, row", 1, batches())
        return stage([origin], request.scratch, lambda: f"rows-sha256:{digest.hexdigest()}")
