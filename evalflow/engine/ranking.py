"""Answers queries about ranked scores, such as ROC AUC, exactly and in bounded memory.

1. The pass over the rows (scan.py) has made a sorted run of each batch. All are cut into the same stretches
   (runs.py, stretches.py).
2. Each stretch is weighed. That gives the weight above each stretch, after which the stretches are independent.
3. Each stretch is sorted and read in chunks. A chunk's steps (steps.py) are added to each query (step_queries.py).
4. Each query joins the stretches' states into its answer.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from evalflow.core.workers import Workers
from evalflow.engine.grouping import Grouping
from evalflow.engine.reductions import sums_by_cell
from evalflow.engine.runs import choose_bounds
from evalflow.engine.sorting import sort_by_key, to_keys
from evalflow.engine.step_queries import StepQuery
from evalflow.engine.steps import SortedRows, Steps, to_cells, without_slices
from evalflow.engine.stretches import Stretch, cut_into_stretches, map_stretches, sample_of
from evalflow.engine.terms import Array, Term, TermEvaluator, apply, count_uses

# These sizes bear on speed and memory. Of a result they can move only the rounding.
_CHUNK_ROWS = 1 << 18  # 2 MiB an array: small enough for the processor's cache, large enough to hide Python's overhead
_STRETCH_ROWS = 1 << 19  # a stretch is sorted at once, which slows down as it outgrows the cache
_FEWEST_STRETCHES = 8  # one for each thread, unless a stretch would then be less than a chunk
_MOST_STRETCHES = 256  # every stretch cuts a piece from every run, and each piece costs time


@dataclass(eq=False)
class Ranking:
    """One sort of all rows by a score, and what each grouping asks of it."""

    score: Term
    positive: Term | bool
    weight: Term | None
    queries: dict[Grouping, dict[str, StepQuery]] = field(default_factory=dict)

    @property
    def stored(self) -> list[Grouping]:
        """The groupings whose cells are sorted with the score. The others' follow from those of a finer one."""
        return [each for each in self.queries if each.finer not in self.queries]

    @property
    def terms(self) -> list[Term]:
        """The columns of a run: the key, the row's cell in each stored grouping, and the weight if there is one."""
        key = apply(to_keys, self.score)
        cells = [apply(to_cells, each.slot, self.positive, each.size * each.buckets) for each in self.stored]
        return [key, *cells] if self.weight is None else [key, *cells, self.weight]


class RankedAnswer(NamedTuple):
    value: Any  # what the query's `join` gives
    weights: Array  # by slice, bucket and class


class _Position(NamedTuple):
    """What a stretch needs to know of the others. The lists hold, for each grouping, weights by class and slice."""

    above: list[Array]  # of the stretches of higher scores
    totals: list[Array]  # of all stretches
    only_key: int | None  # if all of the stretch's rows are tied


class _Chunk(NamedTuple):
    """Consecutive rows of a sorted stretch, as one grouping sees them."""

    grouping: int  # its place in the ranking's queries
    rows: SortedRows


def answer(ranking: Ranking, runs: list[Any], workers: Workers) -> Iterator[tuple[Grouping, str, RankedAnswer]]:
    """Each query's grouping, key and answer. `runs` has a handle to the sorted runs of each part of the dataset."""
    sample = sample_of(runs, workers)  # a row of the dataset may bring several, one for each class
    stretch_rows, chunk_rows = _sizes(ranking, sample.rows)
    bounds = choose_bounds(sample.keys, math.ceil(sample.rows / stretch_rows))
    stretches = cut_into_stretches([runs], bounds, workers)

    weights_by_stretch = map_stretches(_weigh, stretches, dict.fromkeys(range(len(bounds) + 1), (ranking,)))
    weights_by_grouping = list(zip(*weights_by_stretch, strict=True))

    positions = _positions(weights_by_grouping, bounds)
    arguments = {index: (ranking, position, chunk_rows) for index, position in enumerate(positions)}
    states_by_stretch = map_stretches(_scan, stretches, arguments)

    for index, (grouping, queries) in enumerate(ranking.queries.items()):
        weights = weights_by_grouping[index]
        all_weights = np.sum(weights, axis=0)
        for key, query in queries.items():
            states = [of_stretch[index][key] for of_stretch in states_by_stretch]
            yield grouping, key, RankedAnswer(query.join(states, weights), all_weights)


def _sizes(ranking: Ranking, rows: int) -> tuple[int, int]:
    """The rows of a stretch, and those of a chunk."""
    # Each stretch fills a table of all cells, and each chunk visits every slice. Neither must cost more than the rows.
    cells = 2 * max(grouping.size * grouping.buckets for grouping in ranking.queries)
    chunk_rows = max(_CHUNK_ROWS, cells)
    preferred = min(rows // _FEWEST_STRETCHES, _STRETCH_ROWS)
    stretch_rows = max(preferred, rows // _MOST_STRETCHES, _CHUNK_ROWS, 2 * cells)
    return stretch_rows, chunk_rows


def _read(pieces: Stretch, column: int) -> Array:
    return np.concatenate([piece.read(column) for piece in pieces])


def _weigh(pieces: Stretch, ranking: Ranking) -> list[Array]:
    """For each grouping, the stretch's weight by slice, bucket and class."""
    tables = {grouping: np.zeros((grouping.size, grouping.buckets, 2)) for grouping in ranking.stored}
    # A stretch of one very common score can be of any size, so it is read a few pieces at a time.
    chunk_rows = max(_CHUNK_ROWS, *(table.size for table in tables.values()))
    chunk_of_piece = np.cumsum([piece.rows for piece in pieces]) // chunk_rows
    for chunk in np.unique(chunk_of_piece):
        in_chunk = pieces[chunk_of_piece.searchsorted(chunk) : chunk_of_piece.searchsorted(chunk, side="right")]
        weights = None if ranking.weight is None else _read(in_chunk, -1)
        for column, table in enumerate(tables.values(), start=1):
            table += sums_by_cell(_read(in_chunk, column), weights, table.size).reshape(table.shape)
    for grouping in ranking.queries:
        if grouping.finer in tables:
            tables[grouping] = tables[grouping.finer].sum(axis=0, keepdims=True)
    return [tables[grouping] for grouping in ranking.queries]


def _positions(weights_by_grouping: Sequence[Sequence[Array]], bounds: Array) -> Iterator[_Position]:
    """Each stretch's position, from what `_weigh` found in all of them."""
    cumulative = []  # for each grouping, the weight above each stretch and then in all, by class and slice
    for tables in weights_by_grouping:
        by_class_and_slice = [table.sum(axis=1).T for table in tables]
        cumulative.append(np.cumsum([np.zeros_like(by_class_and_slice[0]), *by_class_and_slice], axis=0))
    totals = [of_grouping[-1] for of_grouping in cumulative]
    for index, (low, high) in enumerate(pairwise([None, *bounds.tolist(), None])):
        above = [of_grouping[index] for of_grouping in cumulative]
        is_one_key = low is not None and high == low + 1
        yield _Position(above, totals, only_key=low if is_one_key else None)


def _scan(stretch: Stretch, ranking: Ranking, position: _Position, chunk_rows: int) -> list[dict[str, Any]]:
    """For each grouping, the state of each of its queries over one stretch."""
    asked = list(ranking.queries.items())
    states: list[dict[str, Any]] = []
    uses = []
    for grouping, queries in asked:
        states.append({key: query.start(grouping.size, grouping.buckets) for key, query in queries.items()})
        uses.append(count_uses(term for query in queries.values() for term in query.terms))
    above = [weights.copy() for weights in position.above]  # `Steps` adds each chunk to them

    if position.only_key is None:
        chunks = _sorted_chunks(ranking, stretch, chunk_rows)
    else:
        chunks = _tied_chunks(ranking, stretch, position.only_key)
    with np.errstate(all="ignore"):
        for index, rows in chunks:
            grouping, queries = asked[index]
            steps = Steps(rows, above[index], position.totals[index], grouping.buckets)
            evaluator = TermEvaluator(steps.column, uses[index])
            for key, query in queries.items():
                query.add(states[index][key], steps, evaluator)
    return states


def _sorted_chunks(ranking: Ranking, pieces: Stretch, chunk_rows: int) -> Iterator[_Chunk]:
    if not pieces:
        return
    columns = [_read(pieces, column) for column in range(len(pieces[0].columns))]
    if len(pieces) > 1:
        columns = sort_by_key(columns)
    keys = columns[0]
    start = 0
    while start < len(keys):
        last_key = keys[min(start + chunk_rows, len(keys)) - 1]
        stop = int(keys.searchsorted(last_key, side="right"))  # tied rows stay in one chunk
        has_ties = bool((keys[start + 1 : stop] == keys[start : stop - 1]).any())
        weights = None if ranking.weight is None else columns[-1][start:stop]
        cells = {grouping: column[start:stop] for grouping, column in zip(ranking.stored, columns[1:], strict=False)}
        for index, grouping in enumerate(ranking.queries):
            own_cells = (
                without_slices(cells[grouping.finer], grouping.buckets) if grouping.finer in cells else cells[grouping]
            )
            yield _Chunk(index, SortedRows(keys[start:stop], own_cells, weights, has_ties))
        start = stop


def _tied_chunks(ranking: Ranking, stretch: Stretch, key: int) -> Iterator[_Chunk]:
    """Where all rows have one score, those of a cell count as one row with all their weight."""
    for index, table in enumerate(_weigh(stretch, ranking)):
        cells = np.flatnonzero(table)
        if len(cells):
            yield _Chunk(index, SortedRows(np.full(len(cells), key), cells, table.take(cells), has_ties=True))
