"""Reads two sorted columns side by side, for exact quantiles and the gap between their distribution functions.

As in engine/ranking.py, the range of values is cut into stretches, which are independent once each has been weighed.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.runs import choose_bounds
from evalflow.engine.stretches import Shards, Stretch, cut_into_stretches, map_stretches, sample_of
from evalflow.engine.terms import Array
from evalflow.tasks.drift.distributions import PERCENTS, Landmarks
from evalflow.tasks.drift.pairing import CellLayout
from evalflow.tasks.drift.sorted_column import HIGHEST_KEY, LOWEST_KEY, MISSING_KEY, SortedColumn, SortedRows
from evalflow.tasks.drift.stretch_scan import (
    Extremes,
    InStretch,
    Surroundings,
    join_gaps,
    nothing_found,
    scan_stretch,
    weight_of_cells,
)

_STRETCH_ROWS = 1 << 18  # of both datasets together: small enough for the processor's cache
_MOST_STRETCHES = 512  # every stretch cuts a piece from every run, and each piece costs time
_DIGITS = 6  # of a position among the rows; beyond them it is the rounding of a sum of weights


class Surveyed(NamedTuple):
    """One dataset. It has one slice more than its layout, which is empty."""

    landmarks: list[Landmarks]
    extremes: Extremes


class Distances(NamedTuple):
    today: Surveyed
    reference: Surveyed
    largest_gap: Array  # by today's slice
    area: Array


def measure_distances(today: SortedColumn, reference: SortedColumn, partners: Array) -> Distances:
    workers = today.side.workers
    bounds = _bounds(today, reference)
    # The first stretch is −inf, and the last +inf. What is missing lies beyond, and is left out.
    only_keys = [low if high == low + 1 else None for low, high in pairwise([LOWEST_KEY, *bounds.tolist()])]
    of_today, of_reference = cut_into_stretches([today.runs, reference.runs], bounds, workers)
    weighed = [
        _weighed(of_today, len(bounds), today.side.layout),
        _weighed(of_reference, len(bounds), reference.side.layout),
    ]

    filled = np.flatnonzero(weighed[0].weights.any(axis=1) | weighed[1].weights.any(axis=1)).tolist()
    arguments = {
        index: (only_keys[index], [each.surroundings(index) for each in weighed], partners) for index in filled
    }
    scanned = map_stretches(scan_stretch, [of_today, of_reference], arguments)
    surveys = [each.survey([found[side] for found, _ in scanned]) for side, each in enumerate(weighed)]
    largest_gap, area = join_gaps([gaps for _, gaps in scanned], len(partners))
    for each, slices in zip(weighed, (np.arange(len(partners)), partners), strict=True):
        of_infinities = each.weights[0] + each.weights[-1]
        area[of_infinities[slices] > 0] = np.inf
    totals = weighed[0].weights.sum(axis=0)[:-1] * weighed[1].weights.sum(axis=0)[partners]
    return Distances(surveys[0], surveys[1], np.minimum(largest_gap / totals, 1), area)


def _bounds(today: SortedColumn, reference: SortedColumn) -> Array:
    sampled = sample_of([*today.runs, *reference.runs], today.side.workers).keys
    finite = sampled[(sampled > LOWEST_KEY) & (sampled < HIGHEST_KEY)]
    rows = (today.side.rows.stored + reference.side.rows.stored) * len(finite) / len(sampled)
    count = min(max(math.ceil(rows / _STRETCH_ROWS), 1), _MOST_STRETCHES)
    return np.union1d(choose_bounds(finite, count), [LOWEST_KEY + 1, HIGHEST_KEY, MISSING_KEY])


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

    def surroundings(self, stretch: int) -> Surroundings:
        below = self._up_to[stretch - 1] if stretch else np.zeros(self.weights.shape[1])
        is_here = (below[:, None] <= self._wanted) & (self._wanted < self._up_to[stretch][:, None])
        return Surroundings(self.layout, below, self._up_to[-1], np.where(is_here, self._wanted, np.nan))

    def survey(self, by_stretch: list[InStretch]) -> Surveyed:
        found = [nothing_found(self.layout), *by_stretch]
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


def _weighed(stretches: Shards, count: int, layout: CellLayout) -> _Weighed:
    by_stretch = map_stretches(_weigh, [stretches], dict.fromkeys(range(count), (layout,)))
    weights, lightest = zip(*by_stretch, strict=True)
    return _Weighed(layout, np.array(weights), np.min(lightest, axis=0))


def _weigh(pieces: Stretch, layout: CellLayout) -> tuple[Array, Array]:
    """By slice: the weight, and that of the lightest row."""
    weights = weight_of_cells(pieces, layout).reshape(-1, layout.width).sum(axis=1)
    if "weight" not in layout.columns:
        return weights, np.ones(len(weights))
    lightest = np.full(len(weights), np.inf)
    for piece in pieces:
        rows: Any = SortedRows.read(piece, layout)
        slices = np.zeros(piece.rows, np.intp) if rows.cell is None else rows.cell // layout.width
        np.minimum.at(lightest, slices, rows.squares / rows.weight)  # without its frequency
    return weights, lightest
