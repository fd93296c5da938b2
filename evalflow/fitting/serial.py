"""Finds out whether a fit's rows depend on their neighbours in time, and cuts time into blocks that hardly do."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import Scores, totals_by

# Generous, since a false alarm only widens the intervals, and a miss narrows them.
_FALSE_ALARMS = 0.1
# Fewer blocks cost degrees of freedom. Shorter ones miss the correlation across their ends.
_FEWEST_BLOCKS, _MOST_BLOCKS, _TIMES_IN_A_BLOCK = 8, 32, 64


def time_blocks(scores: Scores, time: np.ndarray) -> Indices | None:
    """Each row's block of consecutive times, or None if the rows show no dependence."""
    distinct, moment = np.unique(time, return_inverse=True)
    times, by_row = len(distinct), scores.basis * scores.residual[:, None]
    by_time = totals_by(moment, by_row)
    signs = [*_between_times(by_time), *([_within_times(by_row, by_time, moment)] if times < len(time) else [])]
    if not signs or not (np.array(signs) > -special.ndtri(_FALSE_ALARMS / np.size(signs))).any():
        return None
    blocks = min(max(times // _TIMES_IN_A_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS, times)
    return moment * blocks // times


def _between_times(totals: Floats) -> Iterator[Floats]:
    """For each term, a z for the correlation of neighbours. Ever longer stretches show a weak but lasting one."""
    while (count := len(totals)) >= _FEWEST_BLOCKS:
        correlation = (totals[1:] * totals[:-1]).sum(axis=0) / np.square(totals).sum(axis=0)
        yield (correlation + 1 / count) * np.sqrt(count)  # totals that sum to zero have a correlation of -1 / count
        totals = np.add.reduceat(totals, np.arange(0, count, 4))


def _within_times(by_row: Floats, by_time: Floats, moment: Indices) -> Floats:
    """For each term, a z for the correlation of rows that share a time, as the stores of one day do."""
    squares = np.square(by_row)
    own = totals_by(moment, squares)
    variance = 2 * (np.square(own).sum(axis=0) - np.square(squares).sum(axis=0))
    return np.asarray((np.square(by_time) - own).sum(axis=0) / np.sqrt(variance))
