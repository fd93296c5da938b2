"""The variance of a sum over buckets that follow each other in time, by the method of batch means.

Neighbouring buckets are joined into blocks, which are long enough to be about independent (Schmeiser, 1982).
"""

from typing import NamedTuple

import numpy as np

from evalflow.engine.terms import Array

# These five are tuned on the simulations with AR(0.8) in benchmarks/uncertainty.
_FEWEST_BLOCKS = 6  # fewer would cost more in Student's t than their length gains
_BLOCK_IN_MEMORIES = 20  # a block is so many times as long as the series remembers, and so misses 5% at most
_BLOCKS_PER_ROOT = 1.5  # blocks grow with the root of the buckets too, for slow swings that lag 1 does not show
_HIGHEST_CORRELATION = 0.98  # keeps the memory finite
_MOST_MISSED = 0.5  # of the variance; the formula for it is first-order, and fails for shorter blocks

_LEAST_SHARE = 0.02  # of a slice; a few stray rows of another day are no time point of their own


class LongRun(NamedTuple):
    variance: Array
    blocks: Array  # the independent sums that the variance rests on


def long_run_variance(deviations: Array, occupied: Array) -> LongRun:
    """Both arguments are by bucket and slice."""
    buckets = occupied.sum(axis=0)
    empty_last = np.argsort(~occupied, axis=0, kind="stable")
    series = np.take_along_axis(deviations, empty_last, axis=0)
    correlation = _lag_one_correlation(series)
    # Σ |k| ρ^|k| / Σ ρ^|k| over all lags k. For AR(1), blocks of length L miss memory / L of the variance.
    memory = 2 * correlation / (1 - correlation**2)

    wanted = np.minimum(buckets / (1 + _BLOCK_IN_MEMORIES * memory), _BLOCKS_PER_ROOT * np.sqrt(buckets))
    blocks = np.minimum(np.maximum(wanted, _FEWEST_BLOCKS), np.maximum(buckets, 1)).astype(int)
    # By block and slice. A slice with fewer blocks than the others repeats its last edge, which gives sums of 0.
    edges = np.minimum(np.arange(blocks.max() + 1)[:, None], blocks) * buckets // blocks
    running = np.concatenate([np.zeros((1, len(buckets))), np.cumsum(series, axis=0)])
    block_sums = np.diff(np.take_along_axis(running, edges, axis=0), axis=0)

    # The deviations already hold the jackknife's correction for the buckets. That for the blocks takes its place.
    variance = np.square(block_sums).sum(axis=0) * blocks / (blocks - 1) * (buckets - 1) / buckets
    missed = np.minimum(memory * blocks / buckets, _MOST_MISSED) * (blocks < buckets)
    # A few blocks can agree by chance. The long-run variance of an AR(1) with this lag 1 is a steadier floor.
    as_autoregression = np.square(series).sum(axis=0) * (1 + correlation) / (1 - correlation)
    return LongRun(np.maximum(variance / (1 - missed), as_autoregression), blocks)


def _lag_one_correlation(series: Array) -> Array:
    observed = np.nan_to_num((series[1:] * series[:-1]).sum(axis=0) / np.square(series).sum(axis=0))
    return np.asarray(np.clip(observed, 0, _HIGHEST_CORRELATION))


def few_time_points_variance(deviations: Array, occupied: Array, time_point: Array) -> LongRun:
    """For slices of two or three time points: the variance between them, where it exceeds that within.

    Only the excess rests on so few time points. So the degrees of freedom are many where they agree, and fall to
    their number less one where they plainly differ (Satterthwaite, 1946).
    """
    buckets = occupied.sum(axis=0)
    within = np.square(deviations).sum(axis=0)
    between = np.zeros(len(buckets))
    time_points = np.zeros(len(buckets))
    for index in np.unique(time_point[time_point >= 0]):
        in_time_point = occupied & (time_point == index)
        share = in_time_point.sum(axis=0) / buckets
        is_a_time_point = (share > _LEAST_SHARE) & (share < 1)
        # Measured from the slice's own mean, a sum over this share of it has lost that share of its variance.
        between += np.where(is_a_time_point, np.square((deviations * in_time_point).sum(axis=0)) / (1 - share), 0)
        time_points += is_a_time_point
    differ = (time_points > 1) & (between > within)
    df = np.where(differ, (time_points - 1) * np.square(between / (between - within)), np.inf)
    blocks = np.minimum(df + 1, buckets)  # that would give these degrees of freedom
    return LongRun(np.where(differ, between, within), blocks)
