"""Rows that are dealt onto numbered piles, and wait there: in memory up to a budget, and after that on disk."""

import math
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.engine.run_storage import RunStorage, StoredColumn, read_rows
from evalflow.engine.terms import Array
from evalflow.sources.staging import size_in_memory

MEMORY_BYTES = 768 << 20  # of dealt rows; the rest wait on disk
PILE_BYTES = 12 << 20  # so little is matched within the processor's cache
MOST_PILE_BYTES = 64 << 20  # every thread holds a pile and what is made of it, so this bounds the memory
_MANY_PILES = 128  # each takes a piece of every batch, so beyond this many they grow instead
_PLAIN_NUMBERS = (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.UInt64, pl.UInt32)


class _Written(NamedTuple):
    """A piece on disk, in Arrow's streaming format. Its file format takes 20 times as long for a small piece."""

    content: StoredColumn
    length: int  # in bytes


Piece = pl.DataFrame | _Written


def pile_count(size: int) -> int:
    return count_for(size, usual_bytes=PILE_BYTES, many=_MANY_PILES, most_bytes=MOST_PILE_BYTES)


def count_for(size: int, *, usual_bytes: int, many: int, most_bytes: int) -> int:
    """Into how many shares to deal so many bytes. Once they are `many`, they grow from the usual size to the most."""
    few = min(math.ceil(size / usual_bytes), many)
    return max(few, math.ceil(size / most_bytes), 1)


def budget_for(size: int) -> int:
    """Where most rows go to disk anyway, the memory is better left free."""
    return MEMORY_BYTES if size <= 2 * MEMORY_BYTES else 0


def scaled_to(hashes: Array, count: int) -> Array:
    """A number below `count`, without the cost of a division."""
    scaled: Array = hashes >> 32
    scaled *= np.uint64(count)
    scaled >>= 32
    return scaled


def split(frame: pl.DataFrame, destinations: Array, count: int) -> list[pl.DataFrame]:
    """The rows for each of so many destinations, in their order."""
    where = destinations.astype(np.min_scalar_type(count), copy=False)
    if (where[1:] < where[:-1]).any():
        order = np.argsort(where, kind="stable")  # NumPy sorts narrow integers by radix, in one or two passes
        frame = pl.DataFrame([_in_order(column, order) for column in frame])
        where = where.take(order)
    ends = where.searchsorted(np.arange(count, dtype=where.dtype), side="right").tolist()
    return [frame.slice(start, end - start) for start, end in pairwise([0, *ends])]


def _in_order(column: pl.Series, order: Array) -> pl.Series:
    """NumPy gathers numbers faster, and the engine can use its memory again, unlike that of Polars."""
    if column.dtype in _PLAIN_NUMBERS and not column.has_nulls():
        return pl.Series(column.name, column.to_numpy().take(order, mode="wrap"))
    return column.rechunk().gather(order)


class Piles:
    """Each table has piles of its own, and all share the budget. Only `add` is not for several threads at once."""

    def __init__(self, scratch: Path, budget: float) -> None:
        self._disk = RunStorage(scratch, budget=0)
        self._room = budget
        self._lock = threading.Lock()
        self._pieces: dict[tuple[Hashable, int], list[Piece]] = defaultdict(list)

    def cut(self, frame: pl.DataFrame, destinations: Array, count: int) -> dict[int, Piece]:
        """The frame's pieces by their pile, ready to be added."""
        with self._lock:
            self._room -= size_in_memory(frame)
            fits = self._room >= 0
        pieces = enumerate(split(frame, destinations, count))
        return {pile: piece if fits else self._write(piece) for pile, piece in pieces if piece.height}

    def add(self, table: Hashable, cuts: Iterable[dict[int, Piece]]) -> None:
        for pieces in cuts:
            for pile, piece in pieces.items():
                self._pieces[table, pile].append(piece)

    def take(self, table: Hashable, pile: int) -> list[pl.DataFrame]:
        """Its pieces in the order in which they were added. The pile is then empty."""
        return [self._read(piece) for piece in self._pieces.pop((table, pile), [])]

    def close(self) -> None:
        self._disk.close()

    def _write(self, piece: pl.DataFrame) -> _Written:
        # In the newer layout, a piece's text would bring along that of its whole batch.
        content = piece.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getbuffer()
        (stored,) = self._disk.keep([np.frombuffer(content, np.uint8)])
        return _Written(stored, len(content))

    @staticmethod
    def _read(piece: Piece) -> pl.DataFrame:
        if isinstance(piece, pl.DataFrame):
            return piece
        return pl.read_ipc_stream(read_rows(piece.content, 0, piece.length).tobytes())
