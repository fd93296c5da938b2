"""Matches the ids of two tables on one machine, within a budget of memory: a Grace hash join.

1. Each table is read once. Its ids are packed, and dealt onto piles by a hash, so that equal ones meet.
2. Each pile is matched by itself, which also shows the ids that are blank, repeated or unmatched.
3. What the own rows have found is dealt back, and put in their order.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.core.columns import ID_HASH, KEPT, ROW
from evalflow.core.workers import map_on_threads
from evalflow.data import packed_ids
from evalflow.data.hashing import hash_rows, quick_hash
from evalflow.data.piles import MOST_PILE_BYTES, Piece, Piles, budget_for, pile_count, scaled_to
from evalflow.data.table import bytes_of_row
from evalflow.data.text_words import TextWords
from evalflow.engine.terms import Array
from evalflow.sources.staging import RowStore

EXAMPLES = 5
ID_PREFIX = "id:"  # of the columns that are matched
IDS = pl.selectors.starts_with(ID_PREFIX)
_PLACE = "match:place"  # a row's position among those that pass the filter
_TABLES = ("own left out", "own", "other left out", "other")  # that have piles in step 1
_FOUND = "found"  # the piles of step 3


class FaultyIds(NamedTuple):
    ids: int = 0  # how many
    first: pl.LazyFrame = pl.LazyFrame()  # ROW and the ids, of a few; reading them takes a pass


class IdTally(NamedTuple):
    """Of the rows of one table that pass its filter."""

    rows: int
    has_blanks: bool = False
    repeated: FaultyIds = FaultyIds()
    unmatched: FaultyIds = FaultyIds()  # the other table lacks these, even among the rows that its filter leaves out


class Matched(NamedTuple):
    columns: pl.LazyFrame  # for each own row that passes the filter; null where no row of the other does
    own: IdTally
    other: IdTally


class _Faults(NamedTuple):
    """Of one table's pile: for each fault, how many ids have it, and the places of the first."""

    has_blanks: bool
    repeated: tuple[int, list[int]]
    unmatched: tuple[int, list[int]]


def match(own: pl.LazyFrame, other: pl.LazyFrame, rows: int, scratch: Path, *, with_hash: bool = False) -> Matched:
    """Both have ROW, ids of the same types, and perhaps KEPT. The other's further columns are given to the own rows.

    Neither has more than so many `rows`. `with_hash` adds the column ID_HASH, while the own ids are at hand.
    """
    carried = pl.DataFrame(schema=other.drop(IDS, ROW, KEPT, strict=False).collect_schema())
    size = rows * (bytes_of_row(own.collect_schema()) + bytes_of_row(other.collect_schema()))
    count = pile_count(size)
    hashes = RowStore(scratch, on_disk=not budget_for(size))
    hashes.add(pl.DataFrame(schema={ID_HASH: pl.UInt64}))
    with closing(Piles(scratch, budget_for(size))) as piles:
        dealer = _Dealer(piles, count, rows, size)
        own_rows = dealer.deal("own", kept_rows(own), hashes if with_hash else None)
        other_rows = dealer.deal("other", kept_rows(other))
        for name, table in ("own left out", own), ("other left out", other):
            if KEPT in table.collect_schema():
                dealer.deal(name, table.filter(~pl.col(KEPT)).select(IDS))
        span = own_rows // count + 1  # of the places on one pile of step 3

        def match_pile(pile: int) -> tuple[dict[int, Piece], _Faults, _Faults]:
            tables = [piles.take(name, pile) for name in _TABLES]
            found, *faults = _match_pile(tables, carried)
            cut = piles.cut(found, found[_PLACE].to_numpy() // span, count) if carried.width else {}
            return cut, faults[0], faults[1]

        def in_order(pile: int) -> pl.DataFrame:
            return _by_place(piles.take(_FOUND, pile), pile * span, carried)

        cuts, own_faults, other_faults = zip(*map_on_threads(match_pile, range(count)), strict=True)
        piles.add(_FOUND, cuts)
        del cuts  # so that a pile is freed once it is taken
        columns = RowStore(scratch)
        for frame in map_on_threads(in_order, range(count)):
            columns.add(frame)
    frames = [*([columns.frame()] if carried.width else []), *([hashes.frame()] if with_hash else [])]
    return Matched(
        pl.concat(frames, how="horizontal") if frames else pl.LazyFrame(),
        _tally(kept_rows(own), own_rows, own_faults),
        _tally(kept_rows(other), other_rows, other_faults),
    )


def kept_rows(table: pl.LazyFrame) -> pl.LazyFrame:
    return table.filter(KEPT).drop(KEPT) if KEPT in table.collect_schema() else table


class _Dealer:
    def __init__(self, piles: Piles, count: int, rows: int, size: int) -> None:
        self._piles = piles
        self._count = count
        self._place_type = np.min_scalar_type(rows + 1)  # a span of places may be that long
        self._batch_rows = max(min(rows // count, MOST_PILE_BYTES * rows // max(size, 1)), 1)

    def deal(self, name: str, table: pl.LazyFrame, hashes: RowStore | None = None) -> int:
        """Gives the number of rows."""
        rows = 0

        def numbered(batches: Iterator[pl.DataFrame]) -> Iterator[tuple[int, pl.DataFrame]]:
            nonlocal rows
            for batch in batches:
                yield rows, batch
                rows += len(batch)

        def cut(job: tuple[int, pl.DataFrame]) -> tuple[dict[int, Piece], pl.Series | None]:
            return self._cut(*job, with_hash=hashes is not None)

        types = table.select(IDS).collect_schema()
        packable = table.with_columns(packed_ids.packable(pl.col(column), dtype) for column, dtype in types.items())
        batches = all_batches(packable.drop(ROW, strict=False), self._batch_rows)
        for pieces, of_batch in map_on_threads(cut, numbered(batches)):
            self._piles.add(name, [pieces])
            if hashes is not None and of_batch is not None:
                hashes.add(of_batch.to_frame(ID_HASH))
        return rows

    def _cut(self, first: int, batch: pl.DataFrame, *, with_hash: bool) -> tuple[dict[int, Piece], pl.Series | None]:
        ids = [column for column in batch if column.name.startswith(ID_PREFIX)]
        words = {column.name: TextWords(column) for column in ids if column.dtype == pl.String}
        places = pl.Series(_PLACE, np.arange(first, first + len(batch), dtype=self._place_type))
        packed = packed_ids.pack(ids, words).hstack([places, *batch.drop(IDS)])
        pieces = self._piles.cut(packed, scaled_to(quick_hash(ids), self._count), self._count)
        return pieces, hash_rows(ids, words) if with_hash else None


def _match_pile(tables: list[list[pl.DataFrame]], carried: pl.DataFrame) -> tuple[pl.DataFrame, _Faults, _Faults]:
    """Takes the pieces of `_TABLES`. In their order, the last row with an id is the best match for it."""
    nothing = carried.with_columns(pl.Series(_PLACE, [], pl.UInt32))
    frames = [pl.concat(pieces, how="diagonal") if pieces else nothing for pieces in tables]
    _, own, _, other = frames
    _, own_start, own_end, other_start, _ = accumulate(map(len, frames), initial=0)
    # From here on, an id is the position of its last row.
    ids = packed_ids.last_alike([each for each in frames if len(each)] or [nothing])
    own_ids = ids[own_start:own_end]
    other_ids = ids[other_start:]

    is_own = np.zeros(len(ids), bool)
    is_own[own_ids] = True
    own_repeats = _repeats(own_ids) if np.count_nonzero(is_own) < len(own) else own_ids[:0]
    is_own[ids[:own_start]] = True
    other_repeats = np.unique(other_ids[other_ids != np.arange(other_start, len(ids))]) - other_start

    found = pl.DataFrame()
    if carried.width:
        matches = pl.Series(own_ids - other_start).cast(pl.UInt32, strict=False)  # null where negative
        found = pl.DataFrame([other[name].rechunk().gather(matches) for name in carried.columns])
        found = found.hstack([own[_PLACE].rechunk()])
    return (
        found,
        _faults(own, own_repeats, np.flatnonzero(own_ids < own_end)),
        _faults(other, other_repeats, np.flatnonzero(~is_own.take(other_ids))),
    )


def _repeats(ids: Array) -> Array:
    """The last row of each id that has several."""
    last = np.empty(ids.max() + 1, np.int64)
    last[ids] = np.arange(len(ids))
    return np.sort(last[np.bincount(ids) > 1])


def _faults(table: pl.DataFrame, repeated: Array, unmatched: Array) -> _Faults:
    def counted(rows: Array) -> tuple[int, list[int]]:
        return len(rows), [table[_PLACE][row] for row in rows[:EXAMPLES].tolist()]

    return _Faults(packed_ids.has_blanks(table), counted(repeated), counted(unmatched))


def _by_place(pieces: list[pl.DataFrame], first: int, carried: pl.DataFrame) -> pl.DataFrame:
    """The pieces hold each place of a range once."""
    if not pieces:
        return carried
    rows = pl.concat(pieces, rechunk=True)
    order = np.empty(len(rows), np.uint32)
    order[rows[_PLACE].to_numpy().astype(np.int64) - first] = np.arange(len(rows), dtype=np.uint32)
    return rows.drop(_PLACE)[order]


def _tally(table: pl.LazyFrame, rows: int, of_piles: Sequence[_Faults]) -> IdTally:
    def found(faults: list[tuple[int, list[int]]]) -> FaultyIds:
        places = sorted(place for _, first in faults for place in first)[:EXAMPLES]
        first = table.select(ROW, IDS).with_row_index(_PLACE).filter(pl.col(_PLACE).is_in(places)).drop(_PLACE)
        return FaultyIds(sum(count for count, _ in faults), first.head(len(places)))

    return IdTally(
        rows,
        any(each.has_blanks for each in of_piles),
        found([each.repeated for each in of_piles]),
        found([each.unmatched for each in of_piles]),
    )
