"""Fine histograms that need no pass to choose their bins, and the coarse views that charts take of them.

A bin is the leading bits of a float32, so bins are under 1% wide at every magnitude, and outliers cost no resolution.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalflow.core.effective_size import effective_size
from evalflow.engine.terms import Array
from evalflow.result.numbers import numbers

FEWEST_ROWS = 3  # behind a point of a chart, so that none is a row
HISTOGRAM_TAIL = 0.005  # of the rows may lie beyond each end, so that outliers do not squeeze the rest
_BARS = 30  # at most; as many as a chart can label
_DROPPED_BITS = 16  # of a float32's 32; its sign, its exponent and 7 more remain
BINS = 1 << (32 - _DROPPED_BITS)
_SIGN_OF_BIN = BINS >> 1
_ROOT_DIVISOR = 1.5  # n rows make √n / 1.5 groups, so that more rows give both more groups and larger ones


class Histogram(NamedTuple):
    """The occupied bins, ascending."""

    low: Array
    high: Array
    weight: Array

    @classmethod
    def of_tally(cls, weights: Array) -> "Histogram":
        """From the weight in each bin of `leading_bits`."""
        bins = ascending(weights)
        low, high = np.sort([value_of(bins, -0.5), value_of(bins, 0.5)], axis=0)
        return cls(low, high, weights[bins])

    def negated(self) -> "Histogram":
        return Histogram(-self.high[::-1], -self.low[::-1], self.weight[::-1])

    def share_below(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self._edges, self._shares))

    def quantiles(self, shares: Sequence[float] | Array) -> Array:
        return np.asarray(np.interp(shares, self._shares, self._edges))

    @property
    def _edges(self) -> Array:
        return np.column_stack([self.low, self.high]).ravel()

    @property
    def _shares(self) -> Array:
        return np.repeat(np.append(0, np.cumsum(self.weight / self.weight.sum())), 2)[1:-1]


def leading_bits(values: Array) -> Array:
    bits = values.astype(np.float32).view(np.uint32)
    bits += 1 << (_DROPPED_BITS - 1)  # to the nearest, so that round numbers lie in the middle of their bins
    bits >>= _DROPPED_BITS
    return bits


def value_of(bins: Array, offset: float = 0.0) -> Array:
    """The middle of each bin of `leading_bits`; with an offset of ∓0.5, its edges nearer to and further from 0."""
    sign = (bins & _SIGN_OF_BIN) << _DROPPED_BITS
    size = np.maximum(((bins & (_SIGN_OF_BIN - 1)) + offset) * (1 << _DROPPED_BITS), 0).astype(np.int64)
    return np.asarray((sign | size).astype(np.uint32).view(np.float32), dtype=np.float64)


def ascending(weights: Array) -> Array:
    """The bins of `leading_bits` that have any weight, from the lowest value."""
    bins = np.flatnonzero(weights)
    return bins[np.argsort(value_of(bins), kind="stable")]


def round_grid(histograms: Sequence[Histogram], tail: float, most: int = _BARS) -> Array:
    """Evenly spaced round numbers that cover all but the tails. There are at least two."""
    ends = np.concatenate([each.quantiles([tail, 1 - tail]) for each in histograms])
    span = _span(ends)
    least = span / most if span > 1e-30 else 1.0
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least * (1 - 1e-9))
    first = round(ends.min() / step)
    last = round(ends.max() / step)
    return np.arange(first, max(last, first + 1) + 1) * step


def _span(values: Array) -> float:
    """Their range, but no less than a billionth of their size, below which differences are rounding."""
    return float(max(np.ptp(values), abs(values).max() * 1e-9))


def bars(histogram: Histogram, middles: Array) -> Array:
    """The share of the rows around each of `middles`."""
    half = (middles[1] - middles[0]) / 2
    return np.diff(histogram.share_below(np.append(middles - half, middles[-1] + half)))


def probability_bars(histograms: Sequence[Histogram], grid: Array) -> tuple[Array, list[Array]]:
    """The bars' middles, and each histogram's shares.

    Half of a bar around 0 or 1 could hold no row, and would show a dip that is not there. So where the `grid` reaches
    either, the bars lie between its numbers.
    """
    half = (grid[1] - grid[0]) / 2
    between = np.append(grid - half, grid[-1] + half)
    middles = between[(between > 0) & (between < 1)]
    if len(middles) in (0, 1, len(between)):
        return grid, [bars(each, grid) for each in histograms]
    edges = np.append(middles - half, middles[-1] + half)
    edges[edges < half] = -np.inf  # so that exactly 0 and exactly 1 are counted
    edges[edges > 1 - half] = np.inf
    return middles, [np.diff(each.share_below(edges)) for each in histograms]


def grouped(weight: Array, squared: Array, *totals: Array, most: int) -> list[Array]:
    """Join consecutive bins into groups of about equal weight: their effective rows, and the mean of each total."""
    all_rows = effective_size(weight.sum(), squared.sum())
    count = np.fmin(np.fmax(np.sqrt(all_rows) // _ROOT_DIVISOR, 1), most)
    share_below_middle = (np.cumsum(weight) - weight / 2) / weight.sum()
    group = (share_below_middle * count).astype(np.intp)
    weights, squares, *sums = (np.bincount(group, each) for each in (weight, squared, *totals))
    rows = effective_size(weights, squares)
    shown = are_enough_to_show(rows)
    return [rows[shown], *(each[shown] / weights[shown] for each in sums)]


def are_enough_to_show(effective_rows: Array) -> Array:
    return effective_rows > FEWEST_ROWS - 0.01  # three equal weights may come to a hair under 3


def rounded(values: Array) -> list[float | None]:
    """To five digits of their range: more than a chart can show, and fewer than would identify a row."""
    finite = values[np.isfinite(values)]
    span = _span(finite) if len(finite) else 0.0
    return numbers(np.round(values, 4 - math.floor(math.log10(span))) if 1e-200 < span < math.inf else values)


def positions(values: Array) -> list[float]:
    """As `rounded`, for the horizontal axis, which has no gaps."""
    return [value or 0.0 for value in rounded(values)]
