"""One pass over the rows, which serves every reduction that formulas have asked for."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from operator import getitem
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.core.workers import Workers, map_on_threads
from evalflow.engine.margins import margins_among
from evalflow.engine.ranking import Ranking, answer
from evalflow.engine.reductions import Reduction
from evalflow.engine.run_storage import RunStorage
from evalflow.engine.runs import SortedRun
from evalflow.engine.series_states import OverSeries
from evalflow.engine.terms import Array, Term, TermEvaluator, count_uses

# Bytes of sorted runs that stay in memory; the rest goes to disk. A row of a run takes 10 bytes or more, so this holds
# 10 million rows for two models with a few slicings.
SORT_MEMORY = 320 << 20
BATCH_ROWS = 1 << 18  # 2 MiB a column: small enough for the processor's cache, large enough to hide Python's overhead
_MOST_RUNS = 256  # each batch becomes a run, and every stretch cuts a piece from it, so many rows take longer batches
_MOST_BATCH_ROWS = 1 << 20  # every thread holds a batch and its terms, so this bounds the memory
_MOST_BATCH_NUMBERS = 1 << 22  # the same bound for class probabilities, which are many numbers a row: 32 MiB
_VERY_WIDE = 400  # classes. Every batch costs Python some time for each class, so these take longer batches
_LONGER_IF_VERY_WIDE = 4  # times
_MERGED_AT_ONCE = 8  # parts' states, which one task then holds

# Cuts a part into batches, of so many rows unless it has a reason not to.
Reader = Callable[[pl.LazyFrame, int], Iterator[pl.DataFrame]]


@dataclass
class PassPlan:
    """What the next pass must compute."""

    reductions: dict[Hashable, Reduction] = field(default_factory=dict)
    rankings: dict[Hashable, Ranking] = field(default_factory=dict)


class Expansion(Protocol):
    """Turns each batch into others, which may have more rows."""

    @property
    def columns(self) -> set[str]:
        """Those that it reads."""

    @property
    def rows_at_once(self) -> int:
        """The longest batch that it should be given."""

    def __call__(self, batch: pl.DataFrame, most_rows: int) -> Iterator[pl.DataFrame]: ...


@dataclass(frozen=True)
class Source:
    """The rows that a pass reads, and where it runs."""

    parts: list[Any]  # handles to lazy frames
    rows: int
    width: int  # numbers in a row's widest column
    workers: Workers
    scratch: Path  # the folder for sorted runs that outgrow the memory
    progress: Callable[[float], None]  # is told the share of the pass that is done
    keep: Term | None = None  # leaves out the rows where it is false
    expand: Expansion | None = None
    # Gives the same rows as parts of whole series, and a reader that keeps them whole. Only some passes need that.
    whole_series: Callable[[], tuple[list[Any], Reader]] | None = None


def scan(plan: PassPlan, source: Source) -> dict[Hashable, Any]:
    """The states of the plan's reductions by their keys, and answers by (ranking's key, grouping, query's key)."""
    workers = source.workers
    margins = margins_among(plan.reductions)
    needed = {key: each for key, each in plan.reductions.items() if key not in margins}
    reductions = list(needed.values())
    rankings = list(plan.rankings.values())
    batch_rows = _batch_rows(plan, source)
    parts, read = _parts_for(reductions, source)
    reading_share = 0.5 if rankings else 1.0  # of the time; answering the rankings takes about as long again

    def report(rows_done: int) -> None:
        source.progress(reading_share * rows_done / source.rows)

    with closing(RunStorage(source.scratch, SORT_MEMORY)) as storage:
        # Neither a file nor a callback can travel to a cluster, which spills by itself.
        local = (None, None) if workers.remote else (storage, report)
        jobs = [(part, read, source.keep, source.expand, reductions, rankings, batch_rows, *local) for part in parts]
        reduced_parts = workers.map(_reduce_part, jobs)

        def from_each_part(index: int) -> list[Any]:
            """Handles to one item of what `_reduce_part` gives, so that the runs stay where they are."""
            return workers.map(getitem, [(part, index) for part in reduced_parts])

        merged = _merge_parts(reductions, from_each_part(0), workers)
        results = dict(zip(needed, merged or [], strict=True))
        for key, (finer, cells) in margins.items():
            results[key] = results[finer].reshape(cells, -1).sum(axis=1)

        for number, (ranking_key, ranking) in enumerate(plan.rankings.items(), start=1):
            for grouping, query_key, result in answer(ranking, from_each_part(number), workers):
                results[ranking_key, grouping, query_key] = result
            source.progress(reading_share + (1 - reading_share) * number / len(rankings))
    return results


def _parts_for(reductions: list[Reduction], source: Source) -> tuple[list[Any], Reader]:
    if not any(isinstance(each, OverSeries) for each in reductions):
        return source.parts, all_batches
    assert source.whole_series
    return source.whole_series()


def _batch_rows(plan: PassPlan, source: Source) -> int:
    rows = max(BATCH_ROWS, source.rows // _MOST_RUNS) if plan.rankings else BATCH_ROWS
    numbers = _MOST_BATCH_NUMBERS * (_LONGER_IF_VERY_WIDE if source.width > _VERY_WIDE else 1)
    return min(rows, _MOST_BATCH_ROWS, max(numbers // source.width, 1))


def _merge_parts(reductions: list[Reduction], states: list[Any], workers: Workers) -> list[Any] | None:
    """The workers merge a few at a time, as the states of thousands of parts would swamp the client."""
    while len(states) > 1:
        groups = [states[start : start + _MERGED_AT_ONCE] for start in range(0, len(states), _MERGED_AT_ONCE)]
        states = workers.map(_merge_group, [(reductions, group) for group in groups])
    merged: list[Any] | None = workers.gather(states)[0]
    return merged


def _merge_group(reductions: list[Reduction], group: list[Any]) -> list[Any] | None:
    merged = None
    with np.errstate(all="ignore"):
        for states in group:
            # A merge may change its first state, which the cluster would need again if it lost this worker.
            merged = deepcopy(states) if merged is None else _merge(reductions, merged, states)
    return merged


def _merge(reductions: list[Reduction], first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    """Each reduction's state over two sets of rows. None stands for no rows."""
    if first is None or second is None:
        return second if first is None else first
    return [reduction.merge(*pair) for reduction, *pair in zip(reductions, first, second, strict=True)]


def _reduce_part(
    part: pl.LazyFrame,
    read: Reader,
    keep: Term | None,
    expand: Expansion | None,
    reductions: list[Reduction],
    rankings: list[Ranking],
    batch_rows: int,
    storage: RunStorage | None,
    report: Callable[[int], None] | None,
) -> list[Any]:
    """The merged states (None if the part has no rows), followed by the sorted runs of each ranking."""
    terms_by_ranking = [ranking.terms for ranking in rankings]
    terms = [term for reduction in reductions for term in reduction.terms if term is not None]
    terms += [term for of_ranking in terms_by_ranking for term in of_ranking]
    uses = count_uses(terms)
    columns = sorted({column for term in terms for column in term.columns} | (expand.columns if expand else set()))

    def reduce_batch(batch: pl.DataFrame) -> tuple[int, list[Any] | None, list[list[SortedRun]]]:
        rows = 0
        merged = None
        new_runs: list[list[SortedRun]] = [[] for _ in rankings]
        for frame in expand(batch, batch_rows) if expand else [batch]:
            evaluator = TermEvaluator(partial(_to_numpy, frame), uses)
            with np.errstate(all="ignore"):
                states = [reduction.reduce(*_values_of(reduction.terms, evaluator)) for reduction in reductions]
                merged = _merge(reductions, merged, states)
                for runs, of_ranking in zip(new_runs, terms_by_ranking, strict=True):
                    runs.append(SortedRun(_values_of(of_ranking, evaluator), storage))
            rows += len(frame)
        return rows, merged, new_runs

    merged = None
    runs_by_ranking: list[list[SortedRun]] = [[] for _ in rankings]
    rows_done = 0
    frames = (frame for frame in _batches(part, read, columns, keep, batch_rows) if len(frame))
    if expand:
        frames = (piece for frame in frames for piece in frame.iter_slices(expand.rows_at_once))
    for rows, states, new_runs in map_on_threads(reduce_batch, frames):
        with np.errstate(all="ignore"):
            merged = _merge(reductions, merged, states)
        for runs, new in zip(runs_by_ranking, new_runs, strict=True):
            runs += new
        rows_done += rows
        if report:
            report(rows_done)
    return [merged, *runs_by_ranking]


def _values_of(terms: Sequence[Term | None], evaluator: TermEvaluator) -> list[Any]:
    return [None if term is None else evaluator[term] for term in terms]


def _batches(
    part: pl.LazyFrame, read: Reader, columns: list[str], keep: Term | None, rows: int
) -> Iterator[pl.DataFrame]:
    if keep is None:
        yield from read(part.select(columns), rows)
        return
    for frame in read(part.select(sorted({*columns, *keep.columns})), rows):
        yield frame.filter(values_in(frame, keep))


def values_in(frame: pl.DataFrame, term: Term) -> Array:
    with np.errstate(all="ignore"):
        return TermEvaluator(partial(_to_numpy, frame), count_uses([term]))[term]


def _to_numpy(frame: pl.DataFrame, name: str) -> Array:
    column = frame[name]
    if column.dtype == pl.Struct:  # a column for each class
        return column.struct.unnest().to_numpy(order="fortran")
    if column.dtype == pl.List:  # lists are ragged, so their terms take them as they are
        return cast(Array, column)
    return column.to_numpy()
