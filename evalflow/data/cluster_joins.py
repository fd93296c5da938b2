"""Joins on a cluster: ids are dealt to the workers by a hash, and each matches its part as one machine would."""

from collections.abc import Sequence
from dataclasses import replace
from operator import getitem
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import polars as pl

from evalflow.core.batches import length_of
from evalflow.core.columns import ID_HASH, ROW
from evalflow.data import id_hashes, matching
from evalflow.data.adjacent import hash_of
from evalflow.data.matching import EXAMPLES, IDS, FaultyIds, IdTally
from evalflow.data.shuffling import between_workers, in_parcels, stacked
from evalflow.data.table import LazyTable

_SEED_OF_PARTS = 1000  # a worker deals its part onto piles, which needs a hash that is independent of this one


def hash_ids(own: LazyTable, twins: Sequence[Any], columns: list[str]) -> tuple[LazyTable, IdTally] | None:
    """As `id_hashes.hash_ids`, with a twin or None for each part."""
    workers = own.workers
    hashed = workers.map(_hash_part, [(part, twin, columns) for part, twin in zip(own.parts, twins, strict=True)])
    tallies = workers.gather(workers.map(getitem, [(part, 1) for part in hashed]))
    if None in tallies:
        return None
    hashes = replace(own, parts=workers.map(getitem, [(part, 0) for part in hashed]))
    return hashes, IdTally(sum(each.rows for each in tallies), any(each.has_blanks for each in tallies))


def _hash_part(
    own: pl.LazyFrame, twin: pl.LazyFrame | None, columns: list[str]
) -> tuple[pl.LazyFrame, IdTally] | tuple[None, None]:
    found = id_hashes.hash_ids(own, twin, columns, Path(gettempdir()))
    return (None, None) if found is None else (found.hashes.collect().lazy(), IdTally(found.rows, found.has_blanks))


def repeats_a_hash(hashes: LazyTable) -> bool:
    count = len(hashes.parts)
    parts = between_workers(hashes, pl.col(ID_HASH) % count, count)
    return any(hashes.workers.gather(hashes.workers.map(_repeats_a_hash, [(part,) for part in parts])))


def _repeats_a_hash(hashes: pl.LazyFrame) -> bool:
    return id_hashes.repeats_a_hash(hashes, length_of(hashes), Path(gettempdir()))


def match(own: LazyTable, other: LazyTable) -> tuple[LazyTable, IdTally, IdTally]:
    """As `matching.match`. The columns have ROW, and are in no order yet."""
    workers = own.workers
    count = max(len(own.parts), len(other.parts))
    destination = hash_of(pl.selectors.expand_selector(own.schema, IDS), _SEED_OF_PARTS) % count
    dealt = [in_parcels(table, destination, count) for table in (own, other)]
    matched = workers.map(_match_part, list(zip(*dealt, strict=True)))
    own_tallies, other_tallies = zip(
        *workers.gather(workers.map(getitem, [(part, 1) for part in matched])), strict=True
    )
    columns = replace(own, parts=workers.map(getitem, [(part, 0) for part in matched]))
    return columns, _added(own_tallies), _added(other_tallies)


def _match_part(own_parcels: list[Any], other_parcels: list[Any]) -> tuple[pl.LazyFrame, list[IdTally]]:
    """All is held in memory, since neither a file nor the whole part should travel with it."""
    own = stacked(own_parcels)
    other = stacked(other_parcels)
    columns, *tallies = matching.match(own, other, max(length_of(own), length_of(other)), Path(gettempdir()))
    rows = matching.kept_rows(own).select(ROW)
    if columns.collect_schema():
        rows = pl.concat([rows, columns], how="horizontal")

    def read(found: FaultyIds) -> FaultyIds:
        # Text that is filtered out still lies in the buffers of the rest. A copy leaves it behind.
        first = found.first.collect()
        return found._replace(first=pl.DataFrame(first.to_dict(as_series=False), first.schema).lazy())

    tallies = [each._replace(repeated=read(each.repeated), unmatched=read(each.unmatched)) for each in tallies]
    return rows.collect().lazy(), tallies


def _added(tallies: Sequence[IdTally]) -> IdTally:
    def together(found: list[FaultyIds]) -> FaultyIds:
        return FaultyIds(
            sum(each.ids for each in found), pl.concat(each.first for each in found).sort(ROW).head(EXAMPLES)
        )

    return IdTally(
        sum(each.rows for each in tallies),
        any(each.has_blanks for each in tallies),
        together([each.repeated for each in tallies]),
        together([each.unmatched for each in tallies]),
    )


def in_parts_of(table: LazyTable, columns: LazyTable) -> LazyTable:
    """`columns` has the table's rows in any order. They are dealt back to stand beside its parts, and lose ROW."""
    (found,) = table.ask(lambda part: part.select(pl.col(ROW).max()))
    last_rows = found[ROW].fill_null(-1).cum_max()  # a part may be empty
    part_of_row = pl.lit(last_rows).search_sorted(pl.col(ROW), side="left")
    parts = between_workers(columns, part_of_row, len(table.parts))
    return replace(columns, parts=parts).pipe(lambda part: part.sort(ROW).drop(ROW).collect().lazy())
