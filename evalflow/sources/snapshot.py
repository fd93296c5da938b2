"""Makes a run see one version of each dataset, so that its numbers and its fingerprint are of the same rows.

A run reads a file several times: for its columns, and in each pass over the rows. So the files are listed once, and
the run is refused if one of them is no longer what it was.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import polars as pl

from evalflow.errors import DataError, NotArrivedError
from evalflow.sources.file_contents import shown
from evalflow.sources.files import Files, find_files
from evalflow.sources.stamps import present_stamps
from evalflow.spec.sections import DatasetSpec


@dataclass
class Snapshot:
    """What the run has seen so far, by the name of the dataset."""

    files: dict[str, Files] = field(default_factory=dict)
    # The source's columns, by those that were expected when it was looked at.
    names: dict[str, dict[frozenset[str], list[str]]] = field(default_factory=dict)
    delta_tables: dict[str, tuple[pl.LazyFrame, str]] = field(default_factory=dict)
    # The datasets that are read for as long as the run lasts. Text is done with once it is parsed.
    watched: dict[str, DatasetSpec] = field(default_factory=dict)

    def files_of(self, name: str, spec: DatasetSpec) -> Files:
        if name not in self.files:
            self.files[name] = find_files(spec)
        return self.files[name]


_OF_THE_RUN: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


def current() -> Snapshot:
    """Outside a run, each opening of a dataset stands alone."""
    return _OF_THE_RUN.get() or Snapshot()


@contextmanager
def one_version_of_each() -> Iterator[None]:
    """Wrap all the evaluations of a run."""
    snapshot = Snapshot()

    def check() -> None:
        for name, spec in snapshot.watched.items():
            refuse_changes(name, spec, snapshot.files[name])

    token = _OF_THE_RUN.set(snapshot)
    try:
        with checked_afterwards(check):
            yield
    finally:
        _OF_THE_RUN.reset(token)


@contextmanager
def checked_afterwards(check: Callable[[], None]) -> Iterator[None]:
    """Check after a failure too: a file that changes under its reader can cause any error, and is the true cause."""
    try:
        yield
    except (Exception, pl.exceptions.PanicException):
        try:
            check()
        except _ChangedError:
            raise
        except DataError:
            pass  # the store has stopped answering, which the first error says already
        raise
    check()


class _ChangedError(NotArrivedError):
    pass


def refuse_changes(name: str, spec: DatasetSpec, files: Files) -> None:
    present = present_stamps(list(files.stamps), spec)
    for path, before in files.stamps.items():
        now = present.get(path)
        if now == before:
            continue
        if now is None:
            change = "was removed"
        elif now.size < before.size:
            change = "was cut short or replaced"
        else:
            change = "was changed or replaced"
        raise _ChangedError(
            f"Dataset {name!r}: {shown(path)} {change} during the run. "
            "Run again once the step that writes it has finished, or evaluate a copy."
        ) from None
