"""The history file: its format, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from evalflow.errors import EvalflowError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"evfl")
_BUSY_SECONDS = 120  # a writer holds the file only briefly, so this lets many concurrent runs take their turns

# `key` tells the configs that share a file apart: it is a digest of the name and the values of `vars`.
_SCHEMA = (
    """CREATE TABLE runs (
        run INTEGER PRIMARY KEY, key TEXT NOT NULL, name TEXT NOT NULL, run_date TEXT NOT NULL, started TEXT NOT NULL,
        status TEXT NOT NULL, reason TEXT NOT NULL, pinned INTEGER NOT NULL, only TEXT NOT NULL, folder TEXT)""",
    "CREATE INDEX runs_by_date ON runs (key, run_date, run)",
    "CREATE TABLE results (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, zlib_json BLOB NOT NULL)",
    """CREATE TABLE evaluations (
        key TEXT, evaluation TEXT, run_date TEXT, run INTEGER REFERENCES runs ON DELETE CASCADE,
        status TEXT NOT NULL, pinned INTEGER NOT NULL, PRIMARY KEY (key, evaluation, run_date, run)) WITHOUT ROWID""",
    "CREATE INDEX pinned_evaluations ON evaluations (key, evaluation, run) WHERE pinned",
    """CREATE TABLE points (
        run INTEGER REFERENCES runs ON DELETE CASCADE, evaluation TEXT, metric TEXT, position INTEGER, model TEXT,
        value REAL, low REAL, high REAL, bounds TEXT NOT NULL,
        PRIMARY KEY (run, evaluation, metric, position)) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# A file of format 1 may lack this table, and any run its row. So the first release can still use the same file.
_ORIGINS = """origins (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, config_file TEXT NOT NULL, supplied TEXT NOT NULL)"""


@contextmanager
def transaction(file: Path, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """All or nothing. Reading creates no file: a history that is not there yet reads as an empty one."""
    try:
        if writing:
            file.parent.mkdir(parents=True, exist_ok=True)
        if file.exists() and file.stat().st_size == 1:  # SQLite takes a file of one byte for an empty one
            raise _not_ours(file)
        with ExitStack() as stack:
            database = stack.enter_context(_begin(file if writing or file.exists() else ":memory:", writing=writing))
            if _is_blank(database, file):
                if not writing:
                    database = stack.enter_context(_begin(":memory:", writing=True))
                for statement in _SCHEMA:
                    database.execute(statement)
            if writing:
                database.execute(f"CREATE TABLE IF NOT EXISTS {_ORIGINS}")
            yield database
            database.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise _not_ours(file) from None
        raise EvalflowError(
            f"Cannot {'write' if writing else 'read'} the history {file}: {getattr(error, 'strerror', error)}. "
            "Check that it is a sound file, in a folder that is writable and has room."
        ) from None


@contextmanager
def _begin(file: Path | str, *, writing: bool) -> Iterator[sqlite3.Connection]:
    # SQLite's default journal, not WAL: between runs the history is one file, which can be copied and cached.
    with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)) as database:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield database


def _is_blank(database: sqlite3.Connection, file: Path) -> bool:
    """Whether the file holds nothing yet. Raises if what it holds is not for this version to touch."""
    owner, version, changes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "schema_version")
    )
    if not (owner or version or changes):
        return True
    if owner != _APPLICATION_ID:
        raise _not_ours(file)
    if version > FORMAT_VERSION:
        raise EvalflowError(
            f"The history {file} has format version {version}, from a newer evalflow; this one reads up to "
            f"{FORMAT_VERSION}. It was left untouched. Upgrade evalflow, or name another file under `history`."
        )
    return False


def _not_ours(file: Path) -> EvalflowError:
    return EvalflowError(
        f"{file} is not an evalflow history. It was left untouched. Name another file under `history`."
    )
