"""Runs a dataset's query. Nothing is ever committed."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.data.sources.cells import text_cells, value_at
from evalflow.data.sources.failures import cause, source_of, unreadable
from evalflow.data.sources.staging import Batch, Origin, stage
from evalflow.data.sources.table import STAND_IN, Request, Table, matches, position_of
from evalflow.errors import DataError, EvalflowError, import_extra

_BATCH_ROWS = 50_000

# The names of the result's columns, and a function that fetches its next rows.
Cursor = tuple[list[str], Callable[[int], Sequence[Sequence[Any]]]]


@contextmanager
def _sqlite(file: str, spec: DatasetSpec) -> Iterator[Cursor]:
    with (
        unreadable(source_of(spec), spec, sqlite3.Error, ValueError),
        closing(sqlite3.connect(f"{Path(file).absolute().as_uri()}?mode=ro", uri=True)) as connection,
    ):
        cursor = connection.execute(spec.query or "", spec.parameters)
        yield [column[0] for column in cursor.description or ()], cursor.fetchmany


@contextmanager
def _server(uri: str, spec: DatasetSpec) -> Iterator[Cursor]:
    sqlalchemy = import_extra("sqlalchemy", extra="sql", purpose="Querying a database server")
    scheme, _, rest = uri.partition("://")
    try:
        url = f"postgresql+psycopg://{rest}" if scheme in ("postgres", "postgresql") else uri
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    except ImportError as error:
        raise EvalflowError(f"{source_of(spec)} needs a driver: install the package for {error.name!r}.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise DataError(
            "`database` is not the URI of a known database. Write it as postgresql://user:password@host/name "
            "or sqlite:///file.db."
        ) from None
    try:
        with engine.connect() as connection:
            streaming = connection.execution_options(stream_results=True)
            with streaming.execute(sqlalchemy.text(spec.query), spec.parameters) as result:
                yield list(result.keys()), result.fetchmany
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        reason = cause(getattr(error, "orig", None) or error, spec)
        raise DataError(f"{source_of(spec)} cannot be queried: {reason}. Check `database` and `query`.") from None


@contextmanager
def _execute(spec: DatasetSpec) -> Iterator[Cursor]:
    uri = spec.database or ""
    is_sqlite = uri.startswith("sqlite:///")
    with _sqlite(uri.removeprefix("sqlite:///"), spec) if is_sqlite else _server(uri, spec) as cursor:
        yield cursor


def names(spec: DatasetSpec) -> list[str]:
    with _execute(spec) as (columns, _):
        return columns


def _field(column: str, columns: list[str], place: str) -> tuple[int, list[str]]:
    """A column's position, and the keys to follow if the name leads into a JSON column."""
    parent, *keys = column.split(".")
    if keys and not matches(column, columns) and matches(parent, columns):
        return position_of(parent, columns, place), keys
    return position_of(column, columns, place), []


def read(request: Request) -> Table:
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
