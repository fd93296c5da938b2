"""The one pass over ids that is enough where no rows need matching: there is no other file, or it has their order."""

from collections.abc import Iterable
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches, length_of
from evalflow.core.columns import ID_HASH, KEPT
from evalflow.core.workers import map_on_threads
from evalflow.data.hashing import hash_rows
from evalflow.data.piles import Piece, Piles, budget_for, pile_count, scaled_to
from evalflow.data.table import bytes_of_row
from evalflow.engine.sorting import are_distinct
from evalflow.sources.staging import RowStore

_FIRST_ROWS = 1000  # where the order of two files differs, it nearly always does so here already
_IDS_AT_ONCE = 1 << 17
_HASHES_AT_ONCE = 1 << 19


class Hashed(NamedTuple):
    """Of the rows that pass the filter."""

    hashes: pl.LazyFrame  # ID_HASH
    rows: int
    has_blanks: bool


def hash_ids(own: pl.LazyFrame, twin: pl.LazyFrame | None, columns: list[str], scratch: Path) -> Hashed | None:
    """Hashes these columns. None unless each column of the `twin` is equal to the own one of that name, row by row."""
    twins: Iterable[pl.DataFrame | None] = repeat(None)
    if twin is not None:
        if not _are_equal(own.head(_FIRST_ROWS).collect(), twin.head(_FIRST_ROWS).collect()):
            return None
        if length_of(own) != length_of(twin):
            return None
        twins = all_batches(twin, _IDS_AT_ONCE)

    def hashed(pair: tuple[pl.DataFrame, pl.DataFrame | None]) -> tuple[pl.Series, bool] | None:
        batch, of_twin = pair
        if of_twin is not None and not _are_equal(batch, of_twin):
            return None
        if KEPT in batch:
            batch = batch.filter(KEPT)
        ids = [batch[name] for name in columns]
        return hash_rows(ids), any(column.has_nulls() for column in ids)

    store = RowStore(scratch)
    rows = 0
    has_blanks = False
    for found in map_on_threads(hashed, zip(all_batches(own, _IDS_AT_ONCE), twins, strict=False)):
        if found is None:
            return None
        store.add(found[0].to_frame(ID_HASH))
        rows += len(found[0])
        has_blanks |= found[1]
    return Hashed(store.frame(), rows, has_blanks)


def _are_equal(own: pl.DataFrame, twin: pl.DataFrame) -> bool:
    return all(column.equals(own[column.name]) for column in twin)


def repeats_a_hash(hashes: pl.LazyFrame, rows: int, scratch: Path) -> bool:
    """If not, no id is repeated. That settles the usual case far sooner than a match."""
    size = rows * bytes_of_row(hashes.collect_schema())
    count = pile_count(size)
    with closing(Piles(scratch, budget_for(size) // 2)) as piles:

        def cut(batch: pl.DataFrame) -> dict[int, Piece]:
            return piles.cut(batch, scaled_to(batch.to_series().to_numpy(), count), count)

        def has_repeats(pile: int) -> bool:
            pieces = [piece.to_series().to_numpy() for piece in piles.take(ID_HASH, pile)]
            return not are_distinct(np.concatenate([np.empty(0, np.uint64), *pieces]))

        piles.add(ID_HASH, map_on_threads(cut, all_batches(hashes, _HASHES_AT_ONCE)))
        return any(map_on_threads(has_repeats, range(count)))
