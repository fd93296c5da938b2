"""What resampling cannot see in a series that is short for its memory.

Such a series understates its own autocorrelation, and with it every standard error. So each allowance here is that of
an AR(1) series with as much memory as the data leave plausible. benchmarks/uncertainty/series.py holds the constants.
"""

from typing import NamedTuple

import numpy as np

from evalflow.engine.terms import Array

_PLAUSIBLE = 1.2  # standard errors by which the lag-1 autocorrelation may be off; more would count that error twice
_LULLS = 40  # standard errors to add for a series that is only one memory long


class AutocorrelationErrors(NamedTuple):
    """By segment."""

    standard_error: Array
    bias_below: Array
    bias_above: Array


def for_autocorrelation(observed: Array, at_lag_1: Array, rows: Array, lag: int) -> AutocorrelationErrors:
    """For the `observed` autocorrelation at `lag`."""
    off = _PLAUSIBLE * np.sqrt((1 - at_lag_1**2) / rows)
    strongest = 1 - 1 / rows
    plausible = np.clip(_unbiased(at_lag_1, rows) + np.array([-off, 0 * off, off]), -strongest, strongest)
    variance = np.maximum(_bartlett(plausible, lag).max(axis=0), _bartlett(at_lag_1, lag)) / rows
    # How far the estimate falls short of the truth (Marriott and Pope, 1954).
    at_lag = observed + plausible**lag - at_lag_1**lag
    shortfall = ((lag + 2) * at_lag + (1 - observed) * (1 + plausible) / (1 - plausible)) / rows
    return AutocorrelationErrors(
        np.sqrt(variance), np.maximum(-shortfall.min(axis=0), 0), np.maximum(shortfall.max(axis=0), 0)
    )


def for_mean_size(at_lag_1: Array, rows: Array, variance_if_independent: Array) -> Array:
    """How much higher the mean size of errors may be, if the rows fell in a lull. `at_lag_1` is of signed errors."""
    correlation = np.clip(_unbiased(at_lag_1, rows) ** 2, 0, np.maximum(1 - 2 / rows, 0))  # that of their sizes
    memory = 2 * correlation / (1 - correlation)
    return np.asarray(_LULLS * memory / rows * np.sqrt(variance_if_independent * (1 + memory)))


def _unbiased(at_lag_1: Array, rows: Array) -> Array:
    """With the divisor n, the lag-1 autocorrelation is too low by about (1 + 4ρ) / n."""
    return np.asarray(np.clip(at_lag_1 + (1 + 4 * at_lag_1) / rows, -1, 1))


def _bartlett(at_lag_1: Array, lag: int) -> Array:
    """n times the variance of an AR(1) series' autocorrelation at `lag` (Bartlett, 1946)."""
    decayed = at_lag_1 ** (2 * lag)
    return np.asarray((1 + at_lag_1**2) * (1 - decayed) / (1 - at_lag_1**2) - 2 * lag * decayed)
