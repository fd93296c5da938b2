"""Where sorted runs wait for the end of the pass: in memory up to a budget, and after that on disk."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from evalflow.core.spill import writing_temporary_file
from evalflow.engine.terms import Array


class Spilled(NamedTuple):
    """A column on disk."""

    storage: "RunStorage"
    offset: int  # in bytes
    dtype: np.dtype[Any]


StoredColumn = Array | Spilled


class RunStorage:
    """Shared by the threads of a pass. Its file has no name, so no error can leave it behind."""

    def __init__(self, folder: Path, budget: int) -> None:
        self._folder = folder
        self._bytes_left = budget
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def keep(self, columns: list[Array]) -> Sequence[StoredColumn]:
        with self._lock:
            self._bytes_left -= sum(column.nbytes for column in columns)
            if self._bytes_left >= 0:
                return columns
            spilled = []
            with writing_temporary_file():
                self._file = self._file or TemporaryFile(dir=self._folder)  # noqa: SIM115 (closed by `close`)
                for column in columns:
                    end = self._file.seek(0, os.SEEK_END)
                    spilled.append(Spilled(self, end, column.dtype))
                    self._file.write(column.data)
                self._file.flush()
            return spilled

    def read_into(self, values: Array, offset: int) -> None:
        file: Any = self._file
        with self._lock:
            file.seek(offset)
            file.readinto(values.data)

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # closing repeats a write that has failed
                self._file.close()


def read_rows(column: StoredColumn, start: int, stop: int) -> Array:
    if not isinstance(column, Spilled):
        return column[start:stop]
    values = np.empty(stop - start, column.dtype)
    column.storage.read_into(values, column.offset + start * column.dtype.itemsize)
    return values
