"""A found slice's figures, less what it gained from having been picked.

Its score is known to have passed a threshold, so it follows a truncated normal distribution (Zhong and Prentice, 2008).
Far above the threshold that changes little; just above it, most of the excess may be luck.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from evalflow.intervals.distributions import critical
from evalflow.intervals.long_tails import skewed_arm
from evalflow.search.confirming import Confirmation

# A slice is also the best of its near twins. They count as so many independent tries; the simulated coverage in
# benchmarks/uncertainty checks that this is enough.
_TWINS = 10
# The median estimate falls without end as the score nears the threshold. Stopped here, its mean error is about 0.
_MOST_OF_ARM = 0.6
_STEPS = 2000  # between no shift and the threshold


class FoundValues(NamedTuple):
    """In the metric's units."""

    value: float
    low: float
    high: float
    observed: float
    elsewhere: float
    excess: float  # of `value` over what would be ordinary, towards the bad side
    caution: float  # the factor on an error rate that allows for the picking


def found_values(confirmed: Confirmation, score: float, threshold: float, alpha: float) -> FoundValues:
    """Of a confirmation's one slice, whose `score` passed the `threshold`."""
    contrast = confirmed.contrasts[0]
    signal = contrast.inside.signal
    as_metric = signal.as_metric
    size = contrast.inside.weighted(as_metric.divisor).item()
    observed = contrast.inside.weighted(signal.raw).item() / size
    clipped = contrast.inside.value.item() / size
    excess = contrast.excess.item() / size

    # The test's own standard error. Since the slice passed the test, its interval leaves out what is ordinary.
    error_of_test = excess / confirmed.first_score.item()
    error = np.fmax(error_of_test, confirmed.spread(signal.values, as_metric.divisor).error.item())
    shift = _luck(score, threshold, alpha / 2 / _TWINS)
    towards_ordinary = min(shift * error, threshold * error_of_test)
    value = observed - min(_luck(score, threshold, 0.5) * error, _MOST_OF_ARM * towards_ordinary)

    spread = confirmed.spread(signal.raw, as_metric.divisor)
    t = critical(alpha, spread.df)
    away = np.fmax(np.fmax(t * spread.error, skewed_arm(spread.error, t, spread.skew)), critical(alpha) * error).item()
    mildest = clipped - towards_ordinary if observed >= clipped else observed - max(away, towards_ordinary)
    elsewhere = (contrast.rest.weighted(signal.raw) / contrast.rest.weighted(as_metric.divisor)).item()

    def in_units(mean: float) -> float:
        return float(np.clip(as_metric.offset + as_metric.sign * mean, *as_metric.range))

    low, high = sorted([in_units(mildest), in_units(observed + away)])
    caution = min(2 * float(ndtr(-shift)) / alpha, 1)
    ordinary = clipped - excess
    return FoundValues(in_units(value), low, high, in_units(observed), in_units(elsewhere), value - ordinary, caution)


def _luck(score: float, threshold: float, chance: float) -> float:
    """How far below the score its true mean lies if, among those that pass, one so high has this chance.

    It is at most the threshold, which no slice of the whole search is likely to gain by luck (Andrews, Kitagawa and
    McCloskey, 2024).
    """
    shifts = np.linspace(0, threshold, _STEPS)
    log_chances = log_ndtr(-shifts) - log_ndtr(score - shifts - threshold)
    return float(np.interp(-np.log(chance), -log_chances, shifts))
