"""Finds out whether a fit's rows depend on their neighbours in time, and cuts time into blocks that hardly do."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from evalflow.fitting.assumptions import FALSE_ALARMS
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import EstimatingEquations, totals_by

# Fewer blocks cost degrees of freedom. Shorter ones miss the correlation across their ends. The AR worlds of
# benchmarks/uncertainty/coefficients.py simulate the result.
_FEWEST_BLOCKS = 8
_MOST_BLOCKS = 32
_TIMES_IN_A_BLOCK = 64
# Each further test of neighbours is on stretches of time that are this many times as long.
_LONGER_BY = 4


def time_blocks(equations: EstimatingEquations, time: np.ndarray, cluster: Indices | None = None) -> Indices | None:
    """Each row's block of consecutive times, or None if the rows show no dependence. A time of NaN is near no other."""
    has_time = ~np.isnan(time)
    distinct, time_index = np.unique(time[has_time], return_inverse=True)
    times = len(distinct)
    by_row = (equations.basis * equations.residual[:, None])[has_time]
    if times < 2 or not _are_dependent(by_row, time_index, None if cluster is None else cluster[has_time]):
        return None
    count = min(max(times // _TIMES_IN_A_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS, times)
    blocks = np.arange(len(time)) % count  # rows without a time are spread evenly
    blocks[has_time] = time_index * count // times
    return blocks


def _are_dependent(by_unit: Floats, time_index: Indices, cluster: Indices | None) -> bool:
    if cluster is not None:  # the rows of one cluster are known to be correlated, so at each time they count as one
        cell = cells(time_index, cluster)
        by_unit = totals_by(cell, by_unit)
        time_index = time_index[np.unique(cell, return_index=True)[1]]
    by_time = totals_by(time_index, by_unit)
    z_values = list(_between_times(by_time))
    if len(by_time) < len(by_unit):
        z_values.append(_within_times(by_unit, by_time, time_index))
    if not z_values:
        return False
    critical_z = -special.ndtri(FALSE_ALARMS / np.size(z_values))  # one-sided, at Bonferroni's level
    return bool((np.array(z_values) > critical_z).any())


def cells(first: Indices, second: Indices) -> Indices:
    """A code for each pair of codes that occurs."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _between_times(totals: Floats) -> Iterator[Floats]:
    """For each term, a z for the correlation of neighbours. Ever longer stretches show a weak but lasting one."""
    while (count := len(totals)) >= _FEWEST_BLOCKS:
        correlation = (totals[1:] * totals[:-1]).sum(axis=0) / np.square(totals).sum(axis=0)
        yield (correlation + 1 / count) * np.sqrt(count)  # totals that sum to zero have a correlation of -1 / count
        totals = np.add.reduceat(totals, np.arange(0, count, _LONGER_BY))


def _within_times(by_row: Floats, by_time: Floats, time_index: Indices) -> Floats:
    """For each term, a z for the correlation of rows that share a time, as the stores of one day do."""
    squares = np.square(by_row)
    own = totals_by(time_index, squares)
    variance = 2 * (np.square(own).sum(axis=0) - np.square(squares).sum(axis=0))
    return np.asarray((np.square(by_time) - own).sum(axis=0) / np.sqrt(variance))
