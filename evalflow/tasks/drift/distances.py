"""Reads two sorted columns side by side, for exact quantiles and the gap between their distribution functions.

As in engine/ranking.py, the range of values is cut into stretches, which are independent once each has been weighed.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.runs import Piece, choose_bounds, cut_runs, sample_keys
from evalflow.engine.sorting import sort_by_key
from evalflow.engine.terms import Array
from evalflow.tasks.drift.distributions import PERCENTS, Landmarks
from evalflow.tasks.drift.pairing import CellLayout
from evalflow.tasks.drift.sorted_column import HIGHEST_KEY, LOWEST_KEY, MISSING_KEY, SortedColumn, SortedRows

_STRETCH_ROWS = 1 << 18  # of both datasets together: small enough for the processor's cache
_MOST_STRETCHES = 512  # every stretch cuts a piece from every run, and each piece costs time
_DIGITS = 6  # of a position among the rows; beyond them it is the rounding of a sum of weights

Stretch = list[list[Piece]]  # for each part of a dataset, the pieces of its runs


class Extremes(NamedTuple):
    """The finite ones, by slice and period."""

    lowest: Array
    highest: Array


class Surveyed(NamedTuple):
    """One dataset. It has one slice more than its layout, which is empty."""

    landmarks: list[Landmarks]
    extremes: Extremes


class Distances(NamedTuple):
    today: Surveyed
    reference: Surveyed
    largest_gap: Array  # by today's slice
    area: Array


class _Surroundings(NamedTuple):
    """What a stretch needs to know of one dataset's other stretches. Arrays are by slice."""

    layout: CellLayout
    below: Array  # the weight of lower values
    total: Array
    wanted: Array  # the cumulative weights at which values are to be read off; NaN for those of other stretches


class _InStretch(NamedTuple):
    """Of one dataset in one stretch, by slice."""

    values: Array  # that were wanted
    extremes: Extremes
    rows: Array
    distinct: Array
    fractions: Array  # whether any value is not whole


def measure_distances(today: SortedColumn, reference: SortedColumn, partners: Array) -> Distances:
    workers = today.side.workers
    bounds = _bounds(today, reference)
    # The first stretch is −inf, and the last +inf. What is missing lies beyond, and is left out.
    only_keys = [low if high == low + 1 else None for low, high in pairwise([LOWEST_KEY, *bounds.tolist()])]
    stretches = [_stretches(column, bounds) for column in (today, reference)]
    weighed = [_weighed(column, of_column) for column, of_column in zip((today, reference), stretches, strict=True)]

    filled = np.flatnonzero(weighed[0].weights.any(axis=1) | weighed[1].weights.any(axis=1)).tolist()
    jobs = [
        (
            stretches[0][index],
            stretches[1][index],
            only_keys[index],
            [each.position(index) for each in weighed],
            partners,
        )
        for index in filled
    ]
    scanned = workers.gather(workers.map(_scan, jobs))
    surveys = [each.survey([found[side] for found, _ in scanned]) for side, each in enumerate(weighed)]
    largest_gap, area = _joined([gaps for _, gaps in scanned], len(partners))
    for each, slices in zip(weighed, (np.arange(len(partners)), partners), strict=True):
        of_infinities = each.weights[0] + each.weights[-1]
        area[of_infinities[slices] > 0] = np.inf
    totals = weighed[0].weights.sum(axis=0)[:-1] * weighed[1].weights.sum(axis=0)[partners]
    return Distances(surveys[0], surveys[1], np.minimum(largest_gap / totals, 1), area)


def _bounds(today: SortedColumn, reference: SortedColumn) -> Array:
    workers = today.side.workers
    sampled = np.concatenate(
        workers.gather(workers.map(sample_keys, [(runs,) for runs in (*today.runs, *reference.runs)]))
    )
    finite = sampled[(sampled > LOWEST_KEY) & (sampled < HIGHEST_KEY)]
    rows = (today.side.rows.stored + reference.side.rows.stored) * len(finite) / len(sampled)
    count = min(max(math.ceil(rows / _STRETCH_ROWS), 1), _MOST_STRETCHES)
    return np.union1d(choose_bounds(finite, count), [LOWEST_KEY + 1, HIGHEST_KEY, MISSING_KEY])


def _stretches(column: SortedColumn, bounds: Array) -> list[list[Any]]:
    workers = column.side.workers
    cut_parts = workers.map(cut_runs, [(runs, bounds) for runs in column.runs])
    return [workers.map(getitem, [(part, index) for part in cut_parts]) for index in range(len(bounds))]


# Before the scan


class _Weighed:
    """Where one dataset's quantiles lie, and what the scan's findings make of them.

    They are NumPy's, which lie between two neighbouring rows. A weighted row counts as so many of its slice's lightest.
    """

    def __init__(self, layout: CellLayout, weights: Array, lightest: Array) -> None:
        self.layout = layout
        self.weights = weights  # by stretch and slice
        self._up_to = np.cumsum(weights, axis=0)
        unit = lightest[:, None]
        last_row = weights[1:-1].sum(axis=0)[:, None] / unit - 1
        rank = np.round(last_row * np.array(PERCENTS) / 100, _DIGITS)
        self._fraction = rank % 1
        neighbours = np.minimum(np.hstack([np.floor(rank), np.ceil(rank)]), last_row)
        # The middle of a row is safe from rounding.
        self._wanted = np.where(last_row > -1, weights[0][:, None] + (neighbours + 0.5) * unit, np.nan)

    def position(self, stretch: int) -> _Surroundings:
        below = self._up_to[stretch - 1] if stretch else np.zeros(self.weights.shape[1])
        is_here = (below[:, None] <= self._wanted) & (self._wanted < self._up_to[stretch][:, None])
        return _Surroundings(self.layout, below, self._up_to[-1], np.where(is_here, self._wanted, np.nan))

    def survey(self, by_stretch: list[_InStretch]) -> Surveyed:
        found = [_nothing_found(self.layout), *by_stretch]
        lower, upper = np.hsplit(np.fmax.reduce([each.values for each in found]), 2)
        quantiles = np.where(lower == upper, lower, lower + (upper - lower) * self._fraction)
        lowest = np.fmin.reduce([each.extremes.lowest for each in found])
        highest = np.fmax.reduce([each.extremes.highest for each in found])
        columns = (
            quantiles,
            np.fmin.reduce(lowest, axis=1).tolist(),
            np.fmax.reduce(highest, axis=1).tolist(),
            np.sum([each.rows for each in found], axis=0).tolist(),
            np.sum([each.distinct for each in found], axis=0).tolist(),
            (~np.any([each.fractions for each in found], axis=0)).tolist(),
        )
        return Surveyed([Landmarks(*row) for row in zip(*columns, strict=True)], Extremes(lowest, highest))


def _weighed(column: SortedColumn, stretches: list[list[Any]]) -> _Weighed:
    workers = column.side.workers
    layout = column.side.layout
    weights, lightest = zip(*workers.gather(workers.map(_weigh, [(each, layout) for each in stretches])), strict=True)
    return _Weighed(layout, np.array(weights), np.min(lightest, axis=0))


def _weigh(stretch: Stretch, layout: CellLayout) -> tuple[Array, Array]:
    """By slice: the weight, and that of the lightest row."""
    pieces = [piece for of_part in stretch for piece in of_part]
    weights = _weight_of_cells(pieces, layout).reshape(-1, layout.width).sum(axis=1)
    if "weight" not in layout.columns:
        return weights, np.ones(len(weights))
    lightest = np.full(len(weights), np.inf)
    for piece in pieces:
        rows: Any = SortedRows.read(piece, layout)
        slices = np.zeros(piece.rows, np.intp) if rows.cell is None else rows.cell // layout.width
        np.minimum.at(lightest, slices, rows.squares / rows.weight)  # without its frequency
    return weights, lightest


def _weight_of_cells(pieces: Sequence[Piece], layout: CellLayout) -> Array:
    """A stretch of one very common value can be of any size, so it is read a piece at a time."""
    table = np.zeros((layout.slices + 1) * layout.width)
    for piece in pieces:
        if not layout.columns:
            table[0] += piece.rows
            continue
        rows = SortedRows.read(piece, layout)
        table += np.bincount(np.zeros(piece.rows, np.intp) if rows.cell is None else rows.cell, rows.weight, len(table))
    return table


# The scan

# A row of gaps, for one slice in one stretch. Gaps are in units of 1 / (today's weight × the reference's), in which
# those of unweighted rows are whole numbers, and so exact.
_LARGEST, _AREA, _FIRST_VALUE, _LAST_VALUE, _LAST_GAP = range(5)


def _scan(
    today: Stretch, reference: Stretch, only_key: int | None, positions: list[_Surroundings], partners: Array
) -> tuple[list[_InStretch], Array]:
    own, other = positions
    with np.errstate(all="ignore"):
        own_slices = _slices(today, own.layout, only_key)
        other_slices = _slices(reference, other.layout, only_key)
        gaps = np.full((len(partners), 5), np.nan)
        for index, partner in enumerate(partners.tolist()):
            if index in own_slices or partner in other_slices:
                start = own.below[index] * other.total[partner] - other.below[partner] * own.total[index]
                steps = other.total[partner], -own.total[index]
                gaps[index] = _gaps(
                    own_slices.get(index, _NO_VALUES), other_slices.get(partner, _NO_VALUES), start, steps
                )
        return [_find(own_slices, own), _find(other_slices, other)], gaps


class _Values(NamedTuple):
    """One slice's rows in one stretch, sorted."""

    values: Array
    weight: Array | None = None
    period: Array | None = None


_NO_VALUES = _Values(np.empty(0))


def _slices(stretch: Stretch, layout: CellLayout, only_key: int | None) -> dict[int, _Values]:
    pieces = [piece for of_part in stretch for piece in of_part]
    if not pieces:
        return {}
    if only_key is None:
        columns = [np.concatenate([piece.read(at) for piece in pieces]) for at in range(len(pieces[0].columns))]
        rows = SortedRows.of(sort_by_key(columns) if len(pieces) > 1 else columns, layout)
    else:  # the rows of a cell count as one, with all their weight
        weights = _weight_of_cells(pieces, layout)
        cells = np.flatnonzero(weights)
        rows = SortedRows(np.full(len(cells), only_key), cells, weights[cells])
    return {index: _Values(each.values, each.weight, each.cell) for index, each in rows.by_slice(layout)}


def _gaps(today: _Values, reference: _Values, start: float, steps: tuple[float, float]) -> list[float]:
    """Going up through the values, each of today's rows raises the gap, and each of the reference's lowers it."""
    values = np.concatenate([today.values, reference.values])
    moves = np.repeat(steps, [len(today.values), len(reference.values)])
    for rows, of_rows in zip((today, reference), np.split(moves, [len(today.values)]), strict=True):
        if rows.weight is not None:
            of_rows *= rows.weight
    order = np.argsort(values, kind="stable")  # merges the two sorted halves
    values = values.take(order)
    gaps = moves.take(order)
    gaps[0] += start
    np.abs(np.cumsum(gaps, out=gaps), out=gaps)
    widths = np.diff(values)
    area = np.dot(gaps[:-1], widths) / abs(steps[0] * steps[1])
    gaps[:-1] *= widths > 0  # a gap counts only after all rows of a value
    return [gaps.max(), area, values[0], values[-1], gaps[-1] / abs(steps[0] * steps[1])]


def _nothing_found(layout: CellLayout) -> _InStretch:
    slices = layout.slices + 1
    extremes = Extremes(np.full((slices, layout.width), np.nan), np.full((slices, layout.width), np.nan))
    values = np.full((slices, 2 * len(PERCENTS)), np.nan)
    return _InStretch(values, extremes, np.zeros(slices, int), np.zeros(slices, int), np.zeros(slices, bool))


def _find(slices: dict[int, _Values], position: _Surroundings) -> _InStretch:
    found = _nothing_found(position.layout)
    for index, (values, weight, period) in slices.items():
        if np.isinf(values[0]):
            continue
        is_here = ~np.isnan(position.wanted[index])
        within = position.wanted[index, is_here] - position.below[index]
        rows = within.astype(np.intp) if weight is None else np.cumsum(weight).searchsorted(within, side="right")
        found.values[index, is_here] = values.take(rows, mode="clip")
        if period is None:
            found.extremes.lowest[index] = values[0]
            found.extremes.highest[index] = values[-1]
        else:
            np.fmin.at(found.extremes.lowest[index], period, values)
            np.fmax.at(found.extremes.highest[index], period, values)
        found.rows[index] = len(values)
        found.distinct[index] = 1 + np.count_nonzero(values[1:] != values[:-1])
        found.fractions[index] = values[0] % 1 != 0 or (values != np.floor(values)).any()
    return found


def _joined(by_stretch: list[Array], slices: int) -> tuple[Array, Array]:
    """The largest gap and the area, which goes on between one stretch's last value and the next one's first."""
    largest = np.zeros(slices)
    area = np.zeros(slices)
    previous = np.full((slices, 5), np.nan)
    for gaps in by_stretch:
        largest = np.fmax(largest, gaps[:, _LARGEST])
        between = previous[:, _LAST_GAP] * (gaps[:, _FIRST_VALUE] - previous[:, _LAST_VALUE])
        area += np.nansum([between, gaps[:, _AREA]], axis=0)
        previous = np.where(np.isnan(gaps[:, [_FIRST_VALUE]]), previous, gaps)
    return largest, area
