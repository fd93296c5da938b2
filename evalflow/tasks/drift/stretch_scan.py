"""Reads one stretch of values of both datasets, for its quantiles, its extremes and the gaps between the two."""

from typing import NamedTuple

import numpy as np

from evalflow.engine.sorting import sort_by_key
from evalflow.engine.stretches import Stretch
from evalflow.engine.terms import Array
from evalflow.tasks.drift.distributions import PERCENTS
from evalflow.tasks.drift.pairing import CellLayout
from evalflow.tasks.drift.sorted_column import SortedRows


class Extremes(NamedTuple):
    """The finite ones, by slice and period."""

    lowest: Array
    highest: Array


class Surroundings(NamedTuple):
    """What a stretch needs to know of one dataset's other stretches. Arrays are by slice."""

    layout: CellLayout
    below: Array  # the weight of lower values
    total: Array
    wanted: Array  # the cumulative weights at which values are to be read off; NaN for those of other stretches


class InStretch(NamedTuple):
    """Of one dataset in one stretch, by slice."""

    values: Array  # that were wanted
    extremes: Extremes
    rows: Array
    distinct: Array
    fractions: Array  # whether any value is not whole


def weight_of_cells(pieces: Stretch, layout: CellLayout) -> Array:
    """A stretch of one very common value can be of any size, so it is read a piece at a time."""
    table = np.zeros((layout.slices + 1) * layout.width)
    for piece in pieces:
        if not layout.columns:
            table[0] += piece.rows
            continue
        rows = SortedRows.read(piece, layout)
        table += np.bincount(np.zeros(piece.rows, np.intp) if rows.cell is None else rows.cell, rows.weight, len(table))
    return table


# A row of gaps, for one slice in one stretch. Gaps are in units of 1 / (today's weight × the reference's), in which
# those of unweighted rows are whole numbers, and so exact.
_GAP_FIELDS = 5
_LARGEST, _AREA, _FIRST_VALUE, _LAST_VALUE, _LAST_GAP = range(_GAP_FIELDS)


def scan_stretch(
    today: Stretch, reference: Stretch, only_key: int | None, surroundings: list[Surroundings], partners: Array
) -> tuple[list[InStretch], Array]:
    own, other = surroundings
    with np.errstate(all="ignore"):
        own_slices = _slices(today, own.layout, only_key)
        other_slices = _slices(reference, other.layout, only_key)
        gaps = np.full((len(partners), _GAP_FIELDS), np.nan)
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


def _slices(pieces: Stretch, layout: CellLayout, only_key: int | None) -> dict[int, _Values]:
    if not pieces:
        return {}
    if only_key is None:
        columns = [np.concatenate([piece.read(at) for piece in pieces]) for at in range(len(pieces[0].columns))]
        rows = SortedRows.of(sort_by_key(columns) if len(pieces) > 1 else columns, layout)
    else:  # the rows of a cell count as one, with all their weight
        weights = weight_of_cells(pieces, layout)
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


def nothing_found(layout: CellLayout) -> InStretch:
    slices = layout.slices + 1
    extremes = Extremes(np.full((slices, layout.width), np.nan), np.full((slices, layout.width), np.nan))
    values = np.full((slices, 2 * len(PERCENTS)), np.nan)
    return InStretch(values, extremes, np.zeros(slices, int), np.zeros(slices, int), np.zeros(slices, bool))


def _find(slices: dict[int, _Values], around: Surroundings) -> InStretch:
    found = nothing_found(around.layout)
    for index, (values, weight, period) in slices.items():
        if np.isinf(values[0]):
            continue
        is_here = ~np.isnan(around.wanted[index])
        within = around.wanted[index, is_here] - around.below[index]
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


def join_gaps(by_stretch: list[Array], slices: int) -> tuple[Array, Array]:
    """The largest gap and the area, which goes on between one stretch's last value and the next one's first."""
    largest = np.zeros(slices)
    area = np.zeros(slices)
    previous = np.full((slices, _GAP_FIELDS), np.nan)
    for gaps in by_stretch:
        largest = np.fmax(largest, gaps[:, _LARGEST])
        between = previous[:, _LAST_GAP] * (gaps[:, _FIRST_VALUE] - previous[:, _LAST_VALUE])
        area += np.nansum([between, gaps[:, _AREA]], axis=0)
        previous = np.where(np.isnan(gaps[:, [_FIRST_VALUE]]), previous, gaps)
    return largest, area
