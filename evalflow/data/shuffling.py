"""Deals rows to numbered destinations, on one machine or between workers. Rows that meet keep their order."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import pairwise
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.core.workers import Workers, map_on_threads
from evalflow.data.table import LazyTable, bytes_of_row
from evalflow.engine.run_storage import RunStorage, StoredColumn, read_rows
from evalflow.sources.staging import size_in_memory

MEMORY_BYTES = 512 << 20  # of dealt rows; the rest wait on disk
# The ways in which a task splits a part. Splitting into all destinations at once would take their number squared.
_FAN_OUT = 8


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
    """A handle to a lazy frame for each destination. For n parts it takes about 10 n log₈ n tasks."""
    return _route(table.parts, destination, range(count), table.workers)


def _route(parts: list[Any], destination: pl.Expr, among: range, workers: Workers) -> list[Any]:
    """Splits the destinations into a few spans, and each part likewise, until a span is one destination."""
    if len(among) == 1:
        return workers.map(_stacked, [(parts,)])
    rounds = math.ceil(math.log(len(among), _FAN_OUT))
    width = math.ceil(len(among) / math.ceil(len(among) ** (1 / rounds)))
    spans = [among[start : start + width] for start in range(0, len(among), width)]
    # Earlier rounds have left as many pieces as there were parts, so they are stacked: one part for each destination.
    together = math.ceil(len(parts) / len(among))
    span_of_row = (destination - among.start) // width
    calls = [(parts[start : start + together], span_of_row, len(spans)) for start in range(0, len(parts), together)]
    split = workers.map(_split_parts, calls)
    routed = []
    for index, span in enumerate(spans):
        routed += _route(workers.map(getitem, [(pieces, index) for pieces in split]), destination, span, workers)
    return routed


def _stacked(parts: list[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(part.collect() for part in parts).lazy()


def _split_parts(parts: list[pl.LazyFrame], destination: pl.Expr, count: int) -> list[pl.LazyFrame]:
    return [piece.lazy() for piece in _split(_stacked(parts).collect(), destination, count)]
