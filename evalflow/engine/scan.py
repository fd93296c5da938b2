"""One pass over the rows, which serves every summary that formulas have asked for."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.core.workers import Workers, map_on_threads
from evalflow.engine.ranking import Ranking, answer
from evalflow.engine.reductions import Reduction
from evalflow.engine.runs import RunStorage, SortedRun
from evalflow.engine.terms import Array, Term, TermEvaluator, count_uses

SORT_MEMORY = 320 << 20  # bytes of sorted runs kept in memory; the rest goes to disk
BATCH_ROWS = 1 << 18
_BATCH_CELLS = 1 << 22  # a batch of class probabilities is this many numbers at most


@dataclass
class PassPlan:
    """What the next pass must compute."""

    reductions: dict[Hashable, Reduction] = field(default_factory=dict)
    rankings: dict[Hashable, Ranking] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    parts: list[Any]  # handles to lazy frames
    rows: int
    width: int  # numbers in a row's widest column
    workers: Workers
    scratch: Path
    progress: Callable[[float], None]
    keep: Term | None = None  # leaves out the rows where it is false


def scan(plan: PassPlan, source: Source) -> dict[Hashable, Any]:
    """The states of the plan's reductions by their keys, and answers by (ranking's key, grouping, query's key)."""
    workers = source.workers
    # Longer runs keep the number of pieces (runs × stretches) in hand.
    batch_rows = min(max(BATCH_ROWS, source.rows // 256 if plan.rankings else 0), 1 << 20, _BATCH_CELLS // source.width)
    reductions, rankings = list(plan.reductions.values()), list(plan.rankings.values())

    def report(rows_done: int) -> None:
        source.progress(rows_done / source.rows / (2 if rankings else 1))

    with closing(RunStorage(source.scratch, SORT_MEMORY)) as storage:
        local = (None, None) if workers.remote else (storage, report)  # a cluster spills by itself
        jobs = [(part, source.keep, reductions, rankings, batch_rows, *local) for part in source.parts]
        reduced = workers.map(_reduce_part, jobs)
        merged = None
        for handle in workers.map(getitem, [(each, 0) for each in reduced]):
            merged = _merge(reductions, merged, workers.gather([handle])[0])
        results = dict(zip(plan.reductions, merged or [], strict=True))
        for index, (ranking_key, ranking) in enumerate(plan.rankings.items()):
            runs = workers.map(getitem, [(each, index + 1) for each in reduced])
            for grouping, key, result in answer(ranking, runs, source.rows, workers):
                results[ranking_key, grouping, key] = result
            source.progress((1 + (index + 1) / len(rankings)) / 2)
    return results


def _merge(reductions: list[Reduction], first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    if first is None or second is None:
        return second if first is None else first
    return [reduction.merge(*pair) for reduction, *pair in zip(reductions, first, second, strict=True)]


def _reduce_part(
    part: pl.LazyFrame,
    keep: Term | None,
    reductions: list[Reduction],
    rankings: list[Ranking],
    batch_rows: int,
    storage: RunStorage | None,
    report: Callable[[int], None] | None,
) -> list[Any]:
    """The merged states (None if the part has no rows), followed by the runs of each ranking."""
    ranked = [ranking.terms for ranking in rankings]
    terms = [term for each in (*(r.terms for r in reductions), *ranked) for term in each if term is not None]
    uses, columns = count_uses(terms), sorted(set().union(*(term.columns for term in terms)))

    def reduce_batch(frame: pl.DataFrame) -> tuple[int, list[Any], list[SortedRun]]:
        batch = TermEvaluator(partial(_to_numpy, frame), uses)
        with np.errstate(all="ignore"):
            states = [
                each.reduce(*(None if term is None else batch[term] for term in each.terms)) for each in reductions
            ]
            return len(frame), states, [SortedRun([batch[term] for term in each], storage) for each in ranked]

    merged, runs, rows_done = None, [list[SortedRun]() for _ in rankings], 0
    frames = _batches(part, columns, keep, batch_rows)
    for rows, states, new_runs in map_on_threads(reduce_batch, (frame for frame in frames if len(frame))):
        with np.errstate(all="ignore"):
            merged = _merge(reductions, merged, states)
        for of_ranking, run in zip(runs, new_runs, strict=True):
            of_ranking.append(run)
        if report:
            report(rows_done := rows_done + rows)
    return [merged, *runs]


def _batches(part: pl.LazyFrame, columns: list[str], keep: Term | None, rows: int) -> Iterator[pl.DataFrame]:
    if keep is None:
        yield from all_batches(part.select(columns), rows)
        return
    for frame in all_batches(part.select(sorted({*columns, *keep.columns})), rows):
        with np.errstate(all="ignore"):
            kept = TermEvaluator(partial(_to_numpy, frame), count_uses([keep]))[keep]
        yield frame.filter(kept)


def _to_numpy(frame: pl.DataFrame, name: str) -> Array:
    column = frame[name]
    if column.dtype == pl.Struct:  # a column for each class
        return column.struct.unnest().to_numpy(order="fortran")
    return column.to_numpy()
