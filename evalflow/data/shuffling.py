"""Deals rows to numbered destinations, on one machine or between workers. Rows that meet keep their order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.core.exchange import exchange
from evalflow.core.workers import map_on_threads
from evalflow.data.table import LazyTable, bytes_of_row
from evalflow.engine.run_storage import RunStorage, StoredColumn, read_rows
from evalflow.sources.staging import size_in_memory

MEMORY_BYTES = 512 << 20  # of dealt rows; the rest wait on disk


class _Written(NamedTuple):
    """A piece on disk, in Arrow's file format."""

    content: StoredColumn
    length: int  # in bytes


_Piece = pl.DataFrame | _Written


def map_portions(
    function: Callable[[list[pl.DataFrame]], pl.DataFrame],
    frames: Sequence[pl.LazyFrame],
    destination: pl.Expr,
    count: int,
    batch_bytes: int,
    scratch: Path,
) -> Iterator[pl.DataFrame]:
    """For each destination in turn, `function` of every frame's rows that go there. The frames are read once."""
    with closing(RunStorage(scratch, budget=0)) as disk:
        room: float = MEMORY_BYTES
        dealt = []
        for frame in frames:
            schema = frame.collect_schema()
            piles: list[list[_Piece]] = [[pl.DataFrame(schema=schema)] for _ in range(count)]
            batches = all_batches(frame, max(batch_bytes // bytes_of_row(schema), 1))
            for pieces in map_on_threads(partial(_split, destination=destination, count=count), batches):
                room -= sum(map(size_in_memory, pieces))
                for pile, piece in zip(piles, pieces, strict=True):
                    if len(piece):
                        pile.append(piece if room >= 0 else _write(piece, disk))
            dealt.append(piles)

        def apply(index: int) -> pl.DataFrame:
            return function([pl.concat(map(_read, piles[index]), rechunk=True) for piles in dealt])

        yield from map_on_threads(apply, range(count))


def _split(frame: pl.DataFrame, destination: pl.Expr, count: int) -> list[pl.DataFrame]:
    # NumPy sorts narrow integers by radix, in one or two passes.
    where = frame.select(destination).to_series().to_numpy().astype(np.min_scalar_type(count))
    ordered = frame.rechunk()[np.argsort(where, kind="stable")]
    ends = np.bincount(where, minlength=count).cumsum().tolist()
    return [ordered.slice(start, end - start) for start, end in pairwise([0, *ends])]


def _write(piece: pl.DataFrame, disk: RunStorage) -> _Written:
    # In the newer layout, a piece's text would bring along that of its whole batch.
    content = piece.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getbuffer()
    (stored,) = disk.keep([np.frombuffer(content, np.uint8)])
    return _Written(stored, len(content))


def _read(piece: _Piece) -> pl.DataFrame:
    if isinstance(piece, pl.DataFrame):
        return piece
    return pl.read_ipc(read_rows(piece.content, 0, piece.length).tobytes())


def between_workers(table: LazyTable, destination: pl.Expr, count: int) -> list[Any]:
    """A handle to a lazy frame for each destination."""
    arrived = exchange(table.parts, partial(_split_parts, destination=destination), range(count), table.workers)
    return table.workers.map(_stacked, [(parts,) for parts in arrived])


def _stacked(parts: list[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(part.collect() for part in parts).lazy()


def _split_parts(parts: list[pl.LazyFrame], spans: Sequence[range], destination: pl.Expr) -> list[pl.LazyFrame]:
    span_of_row = (destination - spans[0].start) // len(spans[0])
    return [piece.lazy() for piece in _split(_stacked(parts).collect(), span_of_row, len(spans))]
