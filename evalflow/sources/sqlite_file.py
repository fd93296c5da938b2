"""Runs a query on a SQLite file, which is opened read-only and never created."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode

from evalflow.errors import DataError, NotArrivedError
from evalflow.sources.failures import cause, source_of, unreadable
from evalflow.sources.file_contents import shown
from evalflow.spec import sql
from evalflow.spec.sections import DatasetSpec

# Both drivers' names mean the SQLite that comes with Python.
URI = re.compile(r"sqlite(?:\+pysqlite|\+aiosqlite)?://(?:/(?P<location>.*))?", re.DOTALL)
# The options that bear on reading. The others are for writers, or for SQLAlchemy.
_PASSED_ON = ("immutable", "nolock", "vfs")
_LOCK_SECONDS = 4  # the wait for a writer cannot be interrupted, and SIGTERM is to end a run within 5 s

Outcome = TypeVar("Outcome")


@contextmanager
def execute(location: str, spec: DatasetSpec) -> Iterator[tuple[list[str], Callable[[int], Sequence[Any]]]]:
    sql.check_placeholders(spec.query or "", spec.parameters, "sqlite")
    with (
        unreadable(source_of(spec), spec, sqlite3.Error, ValueError),
        closing(_connect(location)) as connection,
        ThreadPoolExecutor(1) as thread,
    ):

        def interruptibly(call: Callable[..., Outcome], *arguments: Any) -> Outcome:
            # Python handles Ctrl-C and SIGTERM only in the main thread, and only while that is not inside SQLite.
            running = thread.submit(call, *arguments)
            try:
                return running.result()
            finally:
                while not running.done():  # a statement that has not begun yet does not hear the first call
                    connection.interrupt()
                    wait([running], timeout=0.1)

        try:
            interruptibly(_check_quoted_names, connection, spec)
            cursor = interruptibly(connection.execute, spec.query or "", spec.parameters)
        except sqlite3.Error as error:
            reason = cause(error, spec)
            raise DataError(f"{source_of(spec)} cannot be queried: {reason}. Check `database` and `query`.") from None
        yield [column[0] for column in cursor.description or ()], lambda rows: interruptibly(cursor.fetchmany, rows)


def _connect(location: str) -> sqlite3.Connection:
    file, _, query = location.partition("?")
    options = dict(parse_qsl(query))
    if not options:  # the question mark is part of the name
        file = location
    if file.startswith("file:"):
        file = unquote(file.removeprefix("file:"))
    if file in ("", ":memory:"):
        return sqlite3.connect(":memory:", check_same_thread=False)
    if not os.path.isfile(file):  # noqa: PTH113 (unlike Path, it accepts any text)
        raise NotArrivedError(f"There is no SQLite file at {shown(file)}. Check `database`.")
    passed_on = urlencode({"mode": "ro"} | {name: options[name] for name in _PASSED_ON if name in options})
    timeout = float(options.get("timeout", _LOCK_SECONDS))
    uri = f"{Path(file).absolute().as_uri()}?{passed_on}"
    return sqlite3.connect(uri, timeout=timeout, uri=True, check_same_thread=False)


def _check_quoted_names(connection: sqlite3.Connection, spec: DatasetSpec) -> None:
    """SQLite takes an unknown "name" for text, so `"regoin" <> 'x'` holds on every row. It never does so for `name`."""
    quoted: list[str] = []

    def in_backticks(token: re.Match[str]) -> str:
        if not token[0].startswith('"'):
            return token[0]
        quoted.append(token[0][1:-1].replace('""', '"'))
        return "`" + quoted[-1].replace("`", "``") + "`"

    strict = sql.tokens("sqlite").sub(in_backticks, spec.query or "")
    if not quoted:
        return
    try:
        connection.execute(f"EXPLAIN {strict}", spec.parameters).close()  # compiles the query, and runs nothing
    except sqlite3.OperationalError as error:
        name = str(error).removeprefix("no such column: ")
        if name not in quoted:
            raise
        raise DataError(
            f'The query on {source_of(spec)} names "{name}", but there is no such column. '
            "Mend the name; if it is text, put it in single quotes."
        ) from None
