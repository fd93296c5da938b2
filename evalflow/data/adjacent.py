"""Rows whose groups already stand together. They need only be cut between groups, which moves next to nothing."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.data.table import LazyTable, bytes_of_row
from evalflow.engine.sorting import are_distinct, starts_of_groups
from evalflow.engine.terms import Array

_MOST_GROUPS = 16_000_000  # a hash of each is held to tell whether a key comes back: 128 MB
_USUAL_GROUP = 4096  # rows; most groups are shorter, so a cut is found without hashing a whole batch
_RUNS_AT_ONCE = 1 << 16
_PLACE = "run:place"


class _Runs(NamedTuple):
    """The stretches of neighbouring rows with one key."""

    hashes: Array  # of each run's key
    first_length: int | None  # None if it is the only one


def hash_of(key: Sequence[str], seed: int = 0) -> pl.Expr:
    """Two keys with one hash merely stay together. A category is hashed as text, as its code differs by process."""
    is_coded = pl.selectors.categorical() | pl.selectors.enum()
    hashes = []
    for column in map(pl.selectors.by_name, key):  # of each pair, one selects nothing
        hashes.append(pl.coalesce((column - is_coded).hash(seed), (column & is_coded).cast(pl.String).hash(seed)))
    # Polars' own reduce does not stream, so it would hold every row.
    return reduce(lambda so_far, following: so_far.hash(seed) ^ following, hashes).alias("hash")


def key_changes(key: Sequence[str]) -> pl.Expr:
    """Whether a row's key differs from that of the row before. The first row is compared with nulls."""
    columns = (pl.selectors.by_name(name).as_expr() for name in key)
    return pl.any_horizontal(each.ne_missing(each.shift()) for each in columns)


def stand_together(frame: pl.LazyFrame, key: Sequence[str]) -> bool:
    return _runs(frame, key, _MOST_GROUPS) is not None


def portions(frame: pl.LazyFrame, key: Sequence[str], portion_bytes: int) -> Iterator[pl.DataFrame]:
    """Consecutive rows that are cut only between groups."""
    schema = frame.collect_schema()
    hashed = hash_of(key)
    waiting = pl.DataFrame(schema=schema)
    for batch in all_batches(frame, max(portion_bytes // bytes_of_row(schema), 1)):
        cut = _start_of_last_group(batch, hashed)  # that group may go on in the next batch
        if cut or _start_of_last_group(waiting.tail(1).vstack(batch.head(1)), hashed):
            yield waiting.vstack(batch.head(cut))  # `concat` would wait for Polars' threads
            waiting = batch.slice(cut)
        else:
            waiting = waiting.vstack(batch)
    yield waiting


def _start_of_last_group(batch: pl.DataFrame, hashed: pl.Expr) -> int:
    for tail in (batch.tail(_USUAL_GROUP), batch):
        hashes = tail.select(hashed).to_series().to_numpy()
        if start := int(starts_of_groups(hashes).max(initial=0)):
            return len(batch) - len(tail) + start
    return 0


def parts_of_whole_groups(table: LazyTable, key: Sequence[str]) -> list[Any] | None:
    """Where a group runs on into the next part, its rows there are handed back. None if that is not enough."""
    workers = table.workers
    most = _MOST_GROUPS // len(table.parts)
    surveys = workers.gather(workers.map(_runs, [(part, key, most) for part in table.parts]))
    if any(runs is None for runs in surveys):
        return None
    filled = [(part, runs) for part, runs in zip(table.parts, surveys, strict=True) if len(runs.hashes)]
    parts: list[Any] = []
    hashes: list[Array] = []
    for part, runs in filled:
        if not hashes or hashes[-1][-1] != runs.hashes[0]:
            parts.append(part)
            hashes.append(runs.hashes)
            continue
        (head,) = workers.map(_head, [(part, runs.first_length)])
        parts[-1:] = workers.map(pl.concat, [([parts[-1], head],)])
        if len(runs.hashes) > 1:
            parts += workers.map(pl.LazyFrame.slice, [(part, runs.first_length)])
            hashes.append(runs.hashes[1:])
    return parts if parts and are_distinct(np.concatenate(hashes)) else None


def _head(part: pl.LazyFrame, rows: int | None) -> pl.LazyFrame:
    return part.slice(0, rows).collect().lazy()


def _runs(frame: pl.LazyFrame, key: Sequence[str], most: int) -> _Runs | None:
    """None if a key has two runs, or if there are more than `most`."""
    starts_a_run = (pl.col(_PLACE) == 0) | key_changes(key)
    starts = frame.select(map(pl.selectors.by_name, key)).with_row_index(_PLACE).filter(starts_a_run)
    found = [np.empty(0, np.uint64)]
    first_places: list[int] = []
    count = 0
    for batch in all_batches(starts.select(_PLACE, hash_of(key)), _RUNS_AT_ONCE):
        found.append(batch["hash"].to_numpy())
        first_places += batch[_PLACE].head(2 - len(first_places)).to_list()
        count += len(batch)
        if count > most or not are_distinct(found[-1]):  # shuffled rows show in the first batch
            return None
    hashes = np.concatenate(found)
    return _Runs(hashes, first_places[1] if count > 1 else None) if are_distinct(hashes) else None
