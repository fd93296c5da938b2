"""An exact sort that fits any memory: batches become sorted runs, which are cut into stretches of the score's range."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from evalflow.core.spill import writing_temporary_file
from evalflow.engine.terms import Array

_MARK_STEP = 128  # a run keeps every so-manieth key at hand, to plan stretches and to find them on disk
_LARGEST = np.iinfo(np.int64).max


def to_keys(scores: Array) -> Array:
    """Integers that ascend as the scores descend."""
    return _flip_negatives(np.subtract(0.0, scores, dtype=np.float64).view(np.int64))  # 0.0 − x is never −0.0


def to_scores(keys: Array) -> Array:
    scores: Array = 0.0 - _flip_negatives(keys).view(np.float64)
    return scores


def _flip_negatives(bits: Array) -> Array:
    flipped: Array = bits >> 63
    flipped &= _LARGEST
    flipped ^= bits
    return flipped


def sort_by_key(columns: Sequence[Array]) -> list[Array]:
    """Sort columns by the first. Sorting keys with the row number packed in is twice as fast as argsort."""
    keys = columns[0]
    if len(keys) < 2:
        return list(columns)
    lowest, row_bits = keys.min(), (len(keys) - 1).bit_length()
    lost_bits = max((int(keys.max()) - int(lowest)).bit_length() + row_bits - 64, 0)
    packed = (keys - lowest).view(np.uint64)
    packed >>= lost_bits
    packed <<= row_bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= (1 << row_bits) - 1
    order = packed.view(np.int64)
    keys = keys.take(order)
    if lost_bits and (keys[1:] < keys[:-1]).any():  # keys that differ in the lost bits alone
        mended = np.argsort(keys, kind="stable")
        keys, order = keys.take(mended), order.take(mended)
    return [keys, *(column.take(order) for column in columns[1:])]


class RunStorage:
    """Keeps arrays in memory up to a budget, and after that in a nameless file, which no error can leave behind."""

    def __init__(self, folder: Path, budget: int) -> None:
        self._folder = folder
        self._room = budget
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def keep(self, columns: list[Array]) -> "Sequence[Array | _Spilled]":
        with self._lock:
            self._room -= sum(column.nbytes for column in columns)
            if self._room >= 0:
                return columns
            spilled = []
            with writing_temporary_file():
                self._file = self._file or TemporaryFile(dir=self._folder)  # noqa: SIM115 (closed by `close`)
                for column in columns:
                    spilled.append(_Spilled(self, self._file.seek(0, 2), column.dtype))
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


class _Spilled(NamedTuple):
    storage: RunStorage
    offset: int
    dtype: np.dtype[Any]


def _read(column: Array | _Spilled, start: int, stop: int) -> Array:
    if not isinstance(column, _Spilled):
        return column[start:stop]
    values = np.empty(stop - start, column.dtype)
    column.storage.read_into(values, column.offset + start * column.dtype.itemsize)
    return values


@dataclass(frozen=True)
class Piece:
    """Some consecutive rows of a run."""

    columns: Sequence[Array | _Spilled]
    start: int
    stop: int

    def read(self, column: int) -> Array:
        return _read(self.columns[column], self.start, self.stop)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the piece's own rows travel between workers."""
        return Piece, ([self.read(index) for index in range(len(self.columns))], 0, self.stop - self.start)

    def __sizeof__(self) -> int:
        return (self.stop - self.start) * sum(column.dtype.itemsize for column in self.columns)


class SortedRun:
    """A batch, sorted by its first column."""

    def __init__(self, columns: Sequence[Array], storage: RunStorage | None) -> None:
        ordered = sort_by_key(columns)
        self.rows, self.marks = len(ordered[0]), ordered[0][::_MARK_STEP].copy()
        self._columns = storage.keep(ordered) if storage else ordered

    def cut(self, bounds: Array) -> list[Piece]:
        """The pieces before, between and after ascending keys."""
        positions = [0]
        for bound, mark in zip(bounds.tolist(), self.marks.searchsorted(bounds).tolist(), strict=True):
            start = max(mark - 1, 0) * _MARK_STEP
            nearby = _read(self._columns[0], start, min(start + _MARK_STEP, self.rows))
            positions.append(start + int(nearby.searchsorted(bound)))
        return [Piece(self._columns, start, stop) for start, stop in pairwise([*positions, self.rows])]

    def __sizeof__(self) -> int:
        return Piece(self._columns, 0, self.rows).__sizeof__()


def choose_bounds(marks: Array, stretches: int) -> Array:
    """Keys that cut the rows into stretches of about equal size. A very common key gets a stretch to itself."""
    marks = np.sort(marks)
    bounds = np.unique(marks[np.arange(1, stretches) * len(marks) // stretches])
    repeats = marks.searchsorted(bounds, side="right") - marks.searchsorted(bounds)
    return np.union1d(bounds, bounds[repeats > len(marks) / stretches / 2] + 1)
