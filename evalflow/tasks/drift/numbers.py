"""Compares a numeric column: sorts it, finds the reference's quantiles, and counts both datasets in their bins."""

import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from evalflow.engine.run_storage import RunStorage
from evalflow.engine.runs import SortedRun
from evalflow.engine.terms import Array
from evalflow.tasks.drift.columns import ColumnPair
from evalflow.tasks.drift.distances import Distances, measure_distances
from evalflow.tasks.drift.distributions import MISSING, BinTotals, Distributions, EvenBins, Landmarks, OfNumbers
from evalflow.tasks.drift.pairing import CellLayout, Pairing
from evalflow.tasks.drift.sorted_column import SortedColumn, SortedRows, keys_of, sort_column

_SORT_MEMORY = 17 << 20  # bytes of a column's runs that stay in memory: a million plain rows of each dataset
_HISTOGRAM_BINS = 24
_AROUND_INFINITIES = (-np.inf, np.finfo(np.float64).max, np.inf)  # these edges give each a bin


def compare_numbers(pair: ColumnPair, pairing: Pairing, scratch: Path) -> Iterator[Distributions]:
    """For each of today's slices."""
    partners = pairing.partners.tolist()
    with closing(RunStorage(scratch, _SORT_MEMORY)) as storage:
        today = sort_column(pairing.today, pair.numbers_of(pair.today), storage)
        reference = sort_column(pairing.reference, pair.numbers_of(pair.reference), storage)
        distances = measure_distances(today, reference, pairing.partners)
        usual = distances.reference
        edges = list(map(_edges, usual.landmarks, *usual.extremes))
        of_today = _count(today, [edges[partner] for partner in partners])
        of_reference = _count(reference, edges)
        histogram = None if pairing.slicing.spec.columns else _histogram(today, reference, distances)

    for index, partner in enumerate(partners):
        landmarks = usual.landmarks[partner]
        ends = edges[partner]
        totals = of_reference[partner].over_periods()
        is_outside = ~((ends >= landmarks.lowest) & (ends <= landmarks.highest))
        deciles = _deciles(landmarks)
        yield Distributions(
            today=of_today[index].over_periods(),
            reference=totals,
            is_unseen=np.append(is_outside & (totals.present.weight == 0), False),  # it may have infinities itself
            groups=np.append(deciles.searchsorted(ends), len(deciles) + 1),
            numbers=OfNumbers(
                edges=ends,
                today=distances.today.landmarks[index],
                reference=landmarks,
                largest_gap=float(distances.largest_gap[index]),
                area=float(distances.area[index]),
                histogram=histogram,
            ),
            by_period=of_reference[partner],
        )


def _just_below(values: Array | float) -> Array:
    return np.nextafter(values, -np.inf)


def _deciles(usual: Landmarks) -> Array:
    """The inner edges of right-closed bins, as of pandas' `qcut`.

    If the highest value is an edge, it gets a bin to itself. Or a column of 95% ones would have one bin for 0 and 1.
    """
    edges = usual.quantiles[1:-1]
    if edges[-1] == usual.highest:
        edges = np.append(edges, _just_below(usual.highest))
    return np.unique(edges[~np.isnan(edges)])


def _edges(usual: Landmarks, lowest: Array, highest: Array) -> Array:
    """The deciles, cut further at the 1% tails and at the ends of the range.

    There is also an edge where the range would end without its most extreme period. Beyond it lies what that period
    would have shown as unseen.
    """
    lower = [usual.quantile(1), *np.sort(lowest)[:2]]
    upper = [usual.quantile(99), *-np.sort(-highest)[:2]]
    edges = np.concatenate([_deciles(usual), _just_below(np.array(lower)), upper, _AROUND_INFINITIES])
    return np.unique(edges[~np.isnan(edges)])


def _count(column: SortedColumn, edges: list[Array]) -> list[BinTotals]:
    """For each slice, by period and bin. The last edge is +inf, beyond which lie the missing values."""
    workers = column.side.workers
    jobs = [(runs, column.side.layout, edges) for runs in column.runs]
    by_part = workers.gather(workers.map(_count_part, jobs))
    return [BinTotals(*np.sum(of_slice, axis=0)) for of_slice in zip(*by_part, strict=True)]


def _count_part(runs: list[SortedRun], layout: CellLayout, edges: list[Array]) -> list[Array]:
    tables = [np.zeros((2, layout.width, len(each) + 1)) for each in edges]
    for run in runs:
        (whole_run,) = run.cut(np.empty(0, np.int64))
        for index, rows in SortedRows.read(whole_run, layout).by_slice(layout):
            tables[index] += _count_rows(rows, edges[index], layout.width)
    return tables


def _count_rows(rows: SortedRows, edges: Array, periods: int) -> Array:
    """The weights and their squares; or the counts, which are both."""
    counts = np.diff(rows.keys.searchsorted(keys_of(edges), side="right"), prepend=0, append=len(rows.keys))
    if rows.cell is None and rows.weight is None:
        return counts
    cells = np.repeat(np.arange(len(counts)), counts)
    if rows.cell is not None:
        cells += rows.cell * len(counts)
    amounts = [None] if rows.weight is None else [rows.weight, rows.squares]
    return np.array([np.bincount(cells, each, periods * len(counts)).reshape(periods, -1) for each in amounts])


def _histogram(today: SortedColumn, reference: SortedColumn, distances: Distances) -> EvenBins | None:
    """Over the middle 98% of either dataset, as one far value would squeeze all others into a single bin."""
    both = [each.landmarks[0] for each in (distances.today, distances.reference) if each.landmarks[0].distinct]
    if not both:
        return None
    low = min(each.quantile(1) for each in both)
    high = max(each.quantile(99) for each in both)
    if low == high:
        low = min(each.lowest for each in both)
        high = max(each.highest for each in both)
    width = (high - low) / (_HISTOGRAM_BINS - 1)
    if not math.isfinite(width):
        return None
    if all(each.are_whole for each in both) or not width:  # each bin holds as many whole numbers
        width = max(math.ceil(width), 1)
        start = math.floor(low) - 0.5 if low < high else low - 0.5
    else:
        start = low - width / 2
    inner = start + width * np.arange(math.floor((high - start) / width) + 2, dtype=np.float64)
    if not (np.diff(inner) > 0).all():  # the numbers are too large for so narrow a bin
        return None
    edges = np.append(inner, np.inf)
    shares = [_count(column, [edges])[0].over_periods().shares[1 : MISSING - 1] for column in (today, reference)]
    return EvenBins(inner[:-1] + width / 2, *shares)
