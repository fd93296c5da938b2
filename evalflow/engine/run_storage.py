"""Where sorted runs wait for the end of the pass: in memory up to a budget, and after that on disk."""

import math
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

_ALIGNMENT = 64  # bytes: a line of the processor's cache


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
        # Large pages are only given to large arrays, and are ten times as quick to fault in. Unused ones cost nothing.
        self._free_memory = np.empty(budget, np.uint8)
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def keep(self, columns: list[Array]) -> Sequence[StoredColumn]:
        return [self._keep(column) for column in columns]

    def _keep(self, column: Array) -> StoredColumn:
        with self._lock:
            if column.nbytes > len(self._free_memory):
                return self._spill(column)
            kept = self._free_memory[: column.nbytes].view(column.dtype)
            self._free_memory = self._free_memory[math.ceil(column.nbytes / _ALIGNMENT) * _ALIGNMENT :]
        kept[:] = column
        return kept

    def _spill(self, column: Array) -> Spilled:
        with writing_temporary_file():
            self._file = self._file or TemporaryFile(dir=self._folder)  # noqa: SIM115 (closed by `close`)
            end = self._file.seek(0, os.SEEK_END)
            self._file.write(column.data)
            self._file.flush()
        return Spilled(self, end, column.dtype)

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
