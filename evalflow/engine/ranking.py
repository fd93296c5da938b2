"""Answers questions about ranked scores, stretch by stretch, exactly and in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import getitem
from typing import Any

import numpy as np

from evalflow.core.workers import Workers
from evalflow.engine.grouping import Grouping
from evalflow.engine.runs import Piece, SortedRun, choose_bounds, sort_by_key, to_keys
from evalflow.engine.steps import StepQuery, Steps
from evalflow.engine.terms import Array, Term, TermEvaluator, apply, count_uses

_BLOCK_ROWS = 1 << 17


@dataclass(eq=False)
class Ranking:
    """One sort of all rows by a score, and what each grouping asks of it."""

    score: Term
    positive: Term | bool
    weight: Term | None
    queries: dict[Grouping, dict[str, StepQuery]] = field(default_factory=dict)

    @property
    def terms(self) -> list[Term]:
        """The columns of a run: the key, a tag for each grouping, and the weight if there is one."""
        tags = [apply(_tag, each.slot, self.positive, each.size * each.buckets) for each in self.queries]
        return [apply(to_keys, self.score), *tags, *([] if self.weight is None else [self.weight])]


def _tag(slot: Array, positive: Array, slots: int) -> Array:
    tags: Array = slot.astype(np.uint16 if slots <= 1 << 15 else np.uint32)
    tags += tags
    tags += positive
    return tags


def answer(ranking: Ranking, runs: list[Any], rows: int, workers: Workers) -> Iterator[tuple[Grouping, str, Any]]:
    """Each query's answer, with the table of weights under the key "". `runs` has a handle for each part."""
    stretch_rows, block_rows = _sizes(ranking, rows)
    marks = np.concatenate(workers.gather(workers.map(_marks, [(each,) for each in runs])))
    bounds = choose_bounds(marks, -(-rows // stretch_rows))
    cuts = workers.map(_cut, [(each, bounds) for each in runs])
    stretches = [workers.map(getitem, [(cut, index) for cut in cuts]) for index in range(len(bounds) + 1)]

    tables = workers.gather(workers.map(_weigh, [(ranking, stretch) for stretch in stretches]))
    by_grouping = list(zip(*tables, strict=True))
    reached = [
        np.cumsum([np.zeros((2, len(each[0])))] + [t.sum(axis=1).T for t in each], axis=0) for each in by_grouping
    ]
    only_keys = [
        None,
        *(int(low) if high == low + 1 else None for low, high in pairwise(bounds)),
        None,
    ]
    jobs = [
        (ranking, stretch, only_key, block_rows, [each[index] for each in reached], [each[-1] for each in reached])
        for index, (stretch, only_key) in enumerate(zip(stretches, only_keys, strict=False))
    ]
    states = workers.gather(workers.map(_scan, jobs))

    for index, (grouping, queries) in enumerate(ranking.queries.items()):
        yield grouping, "", np.sum(by_grouping[index], axis=0)
        for key, query in queries.items():
            yield grouping, key, query.join([state[index][key] for state in states], by_grouping[index])


def _sizes(ranking: Ranking, rows: int) -> tuple[int, int]:
    """The rows sorted at once, and those scanned at once. Each must outweigh the tables that it fills."""
    table = max(grouping.size * grouping.buckets for grouping in ranking.queries)
    return max(min(rows // 8, 1 << 18), rows // 256, _BLOCK_ROWS, 4 * table), max(_BLOCK_ROWS, 2 * table)


def _marks(runs: list[SortedRun]) -> Array:
    return np.concatenate([np.empty(0, np.int64), *(run.marks for run in runs)])


def _cut(runs: list[SortedRun], bounds: Array) -> list[list[Piece]]:
    cuts = [run.cut(bounds) for run in runs]
    return [[cut[index] for cut in cuts if cut[index].stop > cut[index].start] for index in range(len(bounds) + 1)]


def _read(pieces: Sequence[Piece], column: int) -> Array:
    return np.concatenate([piece.read(column) for piece in pieces])


def _weigh(ranking: Ranking, stretch: list[list[Piece]]) -> list[Array]:
    """For each grouping, the stretch's weight by slice, bucket and class."""
    tables = [np.zeros((grouping.size, grouping.buckets, 2)) for grouping in ranking.queries]
    pieces = [piece for part in stretch for piece in part]
    # A stretch of one very common score can be of any size, so it is read a few pieces at a time.
    blocks = np.cumsum([piece.stop - piece.start for piece in pieces]) // max(_BLOCK_ROWS, *(t.size for t in tables))
    for block in np.unique(blocks):
        some = pieces[blocks.searchsorted(block) : blocks.searchsorted(block, side="right")]
        weights = None if ranking.weight is None else _read(some, -1)
        for column, table in enumerate(tables, start=1):
            table += np.bincount(_read(some, column), weights, table.size).reshape(table.shape)
    return tables


def _blocks(
    ranking: Ranking, stretch: list[list[Piece]], only_key: int | None, block_rows: int
) -> Iterator[tuple[int, Array, Array, Any]]:
    """(grouping's index, keys, tags, weights) of sorted blocks. No group of tied scores is split."""
    if only_key is not None:
        for index, table in enumerate(_weigh(ranking, stretch)):
            if len(tags := np.flatnonzero(table)):
                yield index, np.full(len(tags), only_key), tags, table.take(tags)
        return
    if not (pieces := [piece for part in stretch for piece in part]):
        return
    columns = [_read(pieces, column) for column in range(len(pieces[0].columns))]
    keys, *others = sort_by_key(columns) if len(pieces) > 1 else columns
    del columns
    start = 0
    while start < len(keys):
        stop = int(keys.searchsorted(keys[min(start + block_rows, len(keys)) - 1], side="right"))
        weights = None if ranking.weight is None else others[-1][start:stop]
        for index in range(len(ranking.queries)):
            yield index, keys[start:stop], others[index][start:stop], weights
        start = stop


def _scan(
    ranking: Ranking,
    stretch: list[list[Piece]],
    only_key: int | None,
    block_rows: int,
    above: list[Array],
    totals: list[Array],
) -> list[dict[str, Any]]:
    asked = list(ranking.queries.items())
    above = [each.copy() for each in above]
    states: list[dict[str, Any]] = [
        {key: query.start(each.size, each.buckets) for key, query in queries.items()} for each, queries in asked
    ]
    uses = [
        count_uses(term for query in queries.values() for term in query.terms if isinstance(term, Term))
        for _, queries in asked
    ]
    with np.errstate(all="ignore"):
        for index, keys, tags, weights in _blocks(ranking, stretch, only_key, block_rows):
            grouping, queries = asked[index]
            steps = Steps(keys, tags, weights, above[index], totals[index], grouping.buckets)
            batch = TermEvaluator(steps.column, uses[index])
            for key, query in queries.items():
                values = [batch[term] if isinstance(term, Term) else term for term in query.terms]
                query.add(states[index][key], steps, *values)
    return states
