"""Deals rows to numbered destinations, on one machine or between workers. Rows that meet keep their order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from evalflow.core.batches import all_batches
from evalflow.core.exchange import exchange
from evalflow.core.workers import map_on_threads
from evalflow.data.piles import Piece, Piles, split
from evalflow.data.table import LazyTable, bytes_of_row
from evalflow.engine.terms import Array
from evalflow.sources.staging import size_in_memory

MEMORY_BYTES = 512 << 20  # of dealt rows; the rest wait on disk


def map_portions(
    function: Callable[[list[pl.DataFrame]], pl.DataFrame],
    frames: Sequence[pl.LazyFrame],
    destination: pl.Expr,
    count: int,
    batch_bytes: int,
    scratch: Path,
) -> Iterator[pl.DataFrame]:
    """For each destination in turn, `function` of every frame's rows that go there. The frames are read once."""
    schemas = [frame.collect_schema() for frame in frames]
    with closing(Piles(scratch, MEMORY_BYTES)) as piles:

        def cut(batch: pl.DataFrame) -> dict[int, Piece]:
            return piles.cut(batch, _of_each_row(batch, destination), count)

        def rows_of(table: int, pile: int) -> pl.DataFrame:
            return pl.concat([pl.DataFrame(schema=schemas[table]), *piles.take(table, pile)], rechunk=True)

        def apply(pile: int) -> pl.DataFrame:
            return function([rows_of(table, pile) for table in range(len(frames))])

        for table, frame in enumerate(frames):
            batches = all_batches(frame, max(batch_bytes // bytes_of_row(schemas[table]), 1))
            piles.add(table, map_on_threads(cut, batches))
        yield from map_on_threads(apply, range(count))


def _of_each_row(frame: pl.DataFrame, destination: pl.Expr) -> Array:
    return frame.select(destination).to_series().to_numpy()


@dataclass(frozen=True)
class Parcel:
    """Rows on their way between workers. A lazy frame takes six times as long to pickle, and hides its size."""

    rows: pl.DataFrame

    def __sizeof__(self) -> int:
        """By this Dask runs a task where most of its rows lie, and decides what to spill."""
        return round(size_in_memory(self.rows))


def between_workers(table: LazyTable, destination: pl.Expr, count: int) -> list[Any]:
    """A handle to a lazy frame for each destination."""
    return table.workers.map(stacked, [(arrived,) for arrived in in_parcels(table, destination, count)])


def in_parcels(table: LazyTable, destination: pl.Expr, count: int) -> list[list[Any]]:
    """For each destination, handles to what is to be `stacked`. A task that reads two tables stacks them itself."""
    return exchange(table.parts, partial(_split_parts, destination=destination), range(count), table.workers)


def stacked(arrived: list[Parcel | pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(each.rows if isinstance(each, Parcel) else each.collect() for each in arrived).lazy()


def _split_parts(parts: list[Parcel | pl.LazyFrame], spans: Sequence[range], destination: pl.Expr) -> list[Parcel]:
    span_of_row = (destination - spans[0].start) // len(spans[0])
    rows = stacked(parts).collect()
    return [Parcel(piece) for piece in split(rows, _of_each_row(rows, span_of_row), len(spans))]
