"""Brings all rows with the same key together, and applies a function to whole groups.

The rows are handled a portion at a time, and no group is ever cut. Rows that already stand together are cut between
groups. Otherwise they are dealt into portions by a hash of the key, as in a Grace hash join.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import polars as pl

from evalflow.core.columns import ROW
from evalflow.core.workers import map_on_threads
from evalflow.data import adjacent, shuffling
from evalflow.data.piles import count_for
from evalflow.data.table import LazyTable, bytes_of_row
from evalflow.sources.staging import RowStore, size_in_memory

PORTION_BYTES = 24 << 20  # sorts and joins of so little stay near the processor's cache; less costs more calls
_MOST_PORTION_BYTES = 96 << 20  # every thread holds a portion and what is made of it, so this bounds the memory
_MANY_PORTIONS = 256  # each portion takes a piece of every batch, so beyond this many they grow instead
_PORTIONS_SORTED_AT_ONCE = 4  # one sort of a result this small costs less than dealing it again
_MOST_PART_BYTES = 256 << 20  # for one task of a cluster
# A part of a cluster is dealt into portions again, which needs a hash that is independent of the first.
_SEED_OF_PARTS = 1
_SEED_OF_PORTIONS = 2

# Takes a frame for each table, and gives a frame that has ROW.
GroupFunction = Callable[..., pl.DataFrame]


class CountedTable(NamedTuple):
    table: LazyTable
    rows: int  # at most; it only decides how many portions there are

    @property
    def size(self) -> int:
        return self.rows * bytes_of_row(self.table.schema)


def map_groups(function: GroupFunction, key: Sequence[str], tables: Sequence[CountedTable], scratch: Path) -> LazyTable:
    """The stacked results of `function` on portions of the tables, in the order of their ROW.

    Every table has the columns of `key`, in the same types. A null is a value like any other. A portion holds, of each
    table, all rows of some keys in their original order; it may have none. `function` must treat each group by itself.
    It may give each group one row, with the ROW of the group's first, or keep the rows and add columns.
    """
    first = tables[0].table
    size = sum(each.size for each in tables)
    if not first.workers.remote:
        frames = [pl.concat(each.table.parts) for each in tables]
        return replace(first, parts=[_on_one_machine(function, key, frames, size, scratch)])

    workers = first.workers
    if len(tables) == 1 and (parts := adjacent.parts_of_whole_groups(first, key)):
        jobs = [(function, key, size // len(parts), part) for part in parts]
        return replace(first, parts=workers.map(_on_worker, jobs))
    count = _part_count(size, sum(len(each.table.parts) for each in tables))
    destination = adjacent.hash_of(key, _SEED_OF_PARTS) % count
    shuffled = [shuffling.in_parcels(each.table, destination, count) for each in tables]
    calls = [(function, key, size // count, *parcels) for parcels in zip(*shuffled, strict=True)]
    return _parts_in_row_order(replace(first, parts=workers.map(_on_arrival, calls)))


def in_parts_of_whole_groups(counted: CountedTable, key: Sequence[str]) -> LazyTable:
    """No group lies in two of its parts. Within a part, read them with `portions_of_whole_groups`."""
    table = counted.table
    if len(table.parts) == 1:
        return table
    if parts := adjacent.parts_of_whole_groups(table, key):
        return replace(table, parts=parts)
    count = _part_count(counted.size, len(table.parts))
    destination = adjacent.hash_of(key, _SEED_OF_PARTS) % count
    return replace(table, parts=shuffling.between_workers(table, destination, count))


def portions_of_whole_groups(
    frame: pl.LazyFrame, key: Sequence[str], rows: int, scratch: Path, *, are_known_together: bool
) -> Iterator[pl.DataFrame]:
    """For a pass that keeps nothing by row, and so needs no order. The frame has about so many `rows`."""
    size = rows * bytes_of_row(frame.collect_schema())
    count = _portion_count(size)
    if count == 1:
        return iter([frame.collect()])
    if are_known_together or adjacent.stand_together(frame, key):
        return adjacent.portions(frame, key, size // count)
    destination = adjacent.hash_of(key, _SEED_OF_PORTIONS) % count
    return shuffling.map_portions(itemgetter(0), [frame], destination, count, size // count, scratch)


def _part_count(size: int, parts_now: int) -> int:
    return count_for(size, usual_bytes=PORTION_BYTES, many=parts_now, most_bytes=_MOST_PART_BYTES)


def _portion_count(size: int) -> int:
    return count_for(size, usual_bytes=PORTION_BYTES, many=_MANY_PORTIONS, most_bytes=_MOST_PORTION_BYTES)


def _on_arrival(function: GroupFunction, key: Sequence[str], size: int, *parcels_by_table: list[Any]) -> pl.LazyFrame:
    return _on_worker(function, key, size, *map(shuffling.stacked, parcels_by_table))


def _on_worker(function: GroupFunction, key: Sequence[str], size: int, *frames: pl.LazyFrame) -> pl.LazyFrame:
    """The result is held in memory, since a file cannot travel to another worker."""
    return _on_one_machine(function, key, frames, size, Path(gettempdir())).collect().lazy()


def _on_one_machine(
    function: GroupFunction, key: Sequence[str], frames: Sequence[pl.LazyFrame], size: int, scratch: Path
) -> pl.LazyFrame:
    def apply(portion: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return _sorted(function(*portion))

    count = _portion_count(size)
    if count == 1:
        return apply([frame.collect() for frame in frames]).lazy()
    if len(frames) == 1 and adjacent.stand_together(frames[0], key):
        portions = ([portion] for portion in adjacent.portions(frames[0], key, size // count))
        return _stored(map_on_threads(apply, portions), scratch)
    destination = adjacent.hash_of(key, _SEED_OF_PORTIONS) % count
    results = shuffling.map_portions(apply, frames, destination, count, size // count, scratch)
    return _in_row_order(results, scratch)


def _stored(frames: Iterable[pl.DataFrame], scratch: Path) -> pl.LazyFrame:
    store = RowStore(scratch)
    for frame in frames:
        store.add(frame)
    return store.frame()


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    return frame if frame[ROW].is_sorted() else frame.sort(ROW, maintain_order=True)


def _span_of_rows(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.select(first=pl.col(ROW).min(), last=pl.col(ROW).max())


def _range_of_row(spans: pl.DataFrame, count: int) -> pl.Expr:
    """In which of so many equal ranges a row's ROW lies."""
    first, last = spans.select(pl.col("first").min(), pl.col("last").max()).fill_null(0).row(0)
    position: pl.Expr = (pl.col(ROW) - first) // ((last - first) // count + 1)
    return position


def _in_row_order(results: Iterable[pl.DataFrame], scratch: Path) -> pl.LazyFrame:
    """A distribution sort. With the same order, later sums have the same digits however the rows were dealt."""
    store = RowStore(scratch)
    size = 0
    for result in results:
        store.add(result)
        size += round(size_in_memory(result))
    frame = store.frame()
    if size <= PORTION_BYTES * _PORTIONS_SORTED_AT_ONCE:
        return _sorted(frame.collect()).lazy()
    count = _portion_count(size)
    destination = _range_of_row(_span_of_rows(frame).collect(), count)
    ranges = shuffling.map_portions(lambda each: _sorted(each[0]), [frame], destination, count, size // count, scratch)
    return _stored(ranges, scratch)


def _parts_in_row_order(table: LazyTable) -> LazyTable:
    count = len(table.parts)
    if count == 1:
        return table
    (spans,) = table.ask(_span_of_rows)
    parts = shuffling.between_workers(table, _range_of_row(spans, count), count)
    return replace(table, parts=parts).pipe(lambda part: _sorted(part.collect()).lazy())
