"""Finds out whether a fit's rows depend on their neighbours in time, and cuts time into blocks that hardly do."""

from collections.abc import Iterator

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.assumptions import FALSE_ALARMS
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import EstimatingEquations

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
    if times < 2 or not _are_dependent(equations, has_time, time_index, None if cluster is None else cluster[has_time]):
        return None
    count = min(max(times // _TIMES_IN_A_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS, times)
    block = np.arange(len(time)) % count  # rows without a time are spread evenly
    block[has_time] = time_index * count // times
    return block


def _are_dependent(
    equations: EstimatingEquations, has_time: np.ndarray, time_index: Indices, cluster: Indices | None
) -> bool:
    from scipy import special

    unit = None
    if cluster is not None:  # the rows of one cluster are known to be correlated, so at each time they count as one
        unit = cells(time_index, cluster)
        time_index = time_index[np.unique(unit, return_index=True)[1]]
    rows, terms = equations.matrix.shape
    columns = equations.matrix.multiplier(equations.basis.term_by_term)
    with_time = slice(None) if has_time.all() else has_time

    def rejects(some: slice) -> bool:
        scores = (columns(some, slice(0, rows)) * equations.residual)[:, with_time]
        by_unit = scores if unit is None else _totals_by(unit, scores)
        by_time = _totals_by(time_index, by_unit)
        z_values = list(_between_times(by_time))
        if by_time.size < by_unit.size:
            z_values.append(_within_times(by_unit, by_time, time_index))
        if not z_values:
            return False
        critical_z = -special.ndtri(FALSE_ALARMS / (len(z_values) * terms))  # one-sided, at Bonferroni's level
        return bool((np.array(z_values) > critical_z).any())

    return any(blocks.each(rejects, blocks.slices(terms, blocks.BLOCK_CELLS // rows)))


def _totals_by(codes: Indices, by_term: Floats) -> Floats:
    return np.array([np.bincount(codes, values) for values in by_term])


def cells(first: Indices, second: Indices) -> Indices:
    """A code for each pair of codes that occurs."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _between_times(totals: Floats) -> Iterator[Floats]:
    """For each term, a z for the correlation of neighbours. Ever longer stretches show a weak but lasting one."""
    while (count := totals.shape[1]) >= _FEWEST_BLOCKS:
        correlation = (totals[:, 1:] * totals[:, :-1]).sum(axis=1) / np.square(totals).sum(axis=1)
        yield (correlation + 1 / count) * np.sqrt(count)  # totals that sum to zero have a correlation of -1 / count
        totals = np.add.reduceat(totals, np.arange(0, count, _LONGER_BY), axis=1)


def _within_times(by_row: Floats, by_time: Floats, time_index: Indices) -> Floats:
    """For each term, a z for the correlation of rows that share a time, as the stores of one day do."""
    squares = np.square(by_row)
    own = _totals_by(time_index, squares)
    variance = 2 * (np.square(own).sum(axis=1) - np.square(squares).sum(axis=1))
    return np.asarray((np.square(by_time) - own).sum(axis=1) / np.sqrt(variance))
