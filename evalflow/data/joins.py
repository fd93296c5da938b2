"""Joins two datasets on their ids, and tells ids apart, on one machine or on a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from evalflow.core.columns import ID_HASH, KEPT, ROW
from evalflow.data import cluster_joins, id_hashes, matching
from evalflow.data.hashing import stable_hash
from evalflow.data.ids import aliases_of, as_read, comparable
from evalflow.data.matching import IdTally
from evalflow.data.table import LazyTable
from evalflow.sources.column import holds_text

if TYPE_CHECKING:
    from evalflow.data.inputs import Opened


class Identified(NamedTuple):
    hashes: LazyTable  # ID_HASH, to stand beside the rows that pass the filter
    tally: IdTally


class Joined(NamedTuple):
    columns: LazyTable  # to stand beside the own rows that pass the filter
    own: IdTally
    other: IdTally


def identify(dataset: "Opened", key: list[str], scratch: Path) -> Identified:
    """The hash of each row's id, and which ids are blank or repeated."""
    found = _identify(dataset, dataset.kept.select(*aliases_of(key)), None, key, scratch)
    assert found
    return found


def _identify(
    dataset: "Opened", ids: LazyTable, twin: LazyTable | None, key: list[str], scratch: Path
) -> Identified | None:
    """None if the `twin` does not have the same `ids` in the same places of the same parts."""
    if ids.workers.remote:
        if twin and len(twin.parts) != len(ids.parts):
            return None
        found = cluster_joins.hash_ids(ids, twin.parts if twin else [None] * len(ids.parts), aliases_of(key))
        if found is None:
            return None
        hashes, tally = found
        may_repeat = cluster_joins.repeats_a_hash(hashes)
    else:
        of_twin = pl.concat(twin.parts) if twin else None
        hashed = id_hashes.hash_ids(pl.concat(ids.parts), of_twin, aliases_of(key), scratch)
        if hashed is None:
            return None
        hashes = replace(ids, parts=[hashed.hashes])
        tally = IdTally(hashed.rows, hashed.has_blanks)
        may_repeat = id_hashes.repeats_a_hash(hashed.hashes, hashed.rows, scratch)
    if may_repeat:
        rows = dataset.kept.select(ROW, *as_read(key))
        tally = _match(rows, rows.pipe(pl.LazyFrame.clear), tally.rows, scratch).own
    return Identified(hashes, tally._replace(unmatched=matching.FaultyIds()))


def join(
    own: "Opened", other: "Opened", key: list[str], columns: dict[str, str], scratch: Path, *, with_hash: bool
) -> Joined:
    """The other dataset's columns, renamed. They are null where it has no row, or its filter drops the row.

    `with_hash` adds the column ID_HASH.
    """
    carried = [pl.col(old).alias(new) for old, new in columns.items()]
    if joined := _side_by_side(own, other, key, carried, scratch, with_hash=with_hash):
        return joined
    is_remote = own.table.workers.remote
    # Text and whole numbers keep their hash in the type that they are compared in.
    types = [own.table.schema[alias] for alias in aliases_of(key)]
    on_the_way = with_hash and not is_remote and all(holds_text(each) or each.is_integer() for each in types)
    own_ids, other_ids = comparable(key, own.table.schema, other.table.schema)
    tables = _with_left_out(own, own_ids), _with_left_out(other, [*other_ids, *carried])
    most_rows = max(_rows_with_left_out(own), _rows_with_left_out(other))
    found, own_tally, other_tally = _match(*tables, most_rows, scratch, with_hash=on_the_way)
    if is_remote:
        found = cluster_joins.in_parts_of(own.kept, found)
    if with_hash and not on_the_way:
        found = found.beside(own.kept.select(stable_hash(as_read(key)).alias(ID_HASH)))
    return Joined(found, own_tally, other_tally)


def _side_by_side(
    own: "Opened", other: "Opened", key: list[str], carried: list[pl.Expr], scratch: Path, *, with_hash: bool
) -> Joined | None:
    """The join of datasets that have the same ids in the same order, so that no row need move; or else None."""
    # Two filters may pick the same ids from one file. With only the own one, it is the whole files that may agree.
    filters_later = KEPT in own.table.schema and KEPT not in other.table.schema
    own_ids, other_ids = comparable(key, own.table.schema, other.table.schema)
    compared = own.table if filters_later else own.kept
    ids = compared.select(*aliases_of(key), *own_ids, *([KEPT] if filters_later else []))
    identified = _identify(own, ids, other.kept.select(*other_ids), key, scratch)
    if identified is None:
        return None
    hashes, tally = identified
    found = other.kept.select(*carried)
    if filters_later:
        found = compared.select(KEPT).beside(found).pipe(matching.kept_rows)
    # The other's ids need a look of their own if it has more of them, or to say where they are repeated.
    of_other = identify(other, key, scratch).tally if filters_later or tally.repeated.ids else tally
    return Joined(found.beside(hashes) if with_hash else found, tally, of_other)


def _match(own: LazyTable, other: LazyTable, rows: int, scratch: Path, *, with_hash: bool = False) -> Joined:
    if own.workers.remote:
        return Joined(*cluster_joins.match(own, other))
    matched = matching.match(pl.concat(own.parts), pl.concat(other.parts), rows, scratch, with_hash=with_hash)
    return Joined(replace(own, parts=[matched.columns]), matched.own, matched.other)


def _rows_with_left_out(dataset: "Opened") -> int:
    """At most. Widened `long` data counts only the ids that pass its filter."""
    return dataset.rows if dataset.unfiltered is None else dataset.unfiltered.length()


def _with_left_out(dataset: "Opened", columns: Sequence[pl.Expr]) -> LazyTable:
    """All rows, with KEPT if a filter leaves some out."""
    if dataset.unfiltered is None:
        return dataset.table.select(ROW, *columns, *([KEPT] if KEPT in dataset.table.schema else []))
    kept = dataset.table.select(ROW, *columns, pl.lit(True).alias(KEPT))
    left_out = dataset.unfiltered.filter(~pl.col(KEPT)).select(ROW, *columns, KEPT)
    return replace(kept, parts=[*kept.parts, *left_out.parts])
