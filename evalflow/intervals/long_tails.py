"""Limits for a value, such as a mean loss, that a few rare rows may raise a long way.

Most samples of a long tail miss its far end. They give too low a value, too small an error, and too little skew, all
at once. So the arm that points along the tail is longer than the sample alone asks for. The simulations with lognormal
errors in benchmarks/uncertainty hold the constants.
"""

import numpy as np

from evalflow.engine.terms import Array
from evalflow.intervals.distributions import Limits, natural_scale_limits
from evalflow.intervals.jackknife import Spread

# Towards the open end of a range, outliers on either side count as a sign of a tail. An estimate that k equal outliers
# decide has the skew 1 / √k, and is given at least this share of that.
_LEAST_SKEW = 0.5
_ORDINARY_SKEW = 0.2  # of the estimate; squared normal errors stay below it from about 200 rows up
_ORDINARY_UNIT_SKEW = 2  # and with fewer rows, about here for each one
_HIDDEN_SKEW = 5  # for each unit of skew beyond that, so many more are taken to have been missed,
_MOST_HIDDEN = 0.75  # up to this much: a sample that holds a far outlier has a long arm already
_LONGEST_ARM = 12  # times Student's; on the log scale, one outlier would otherwise put every bound out of reach


def long_tail_limits(value: Array, spread: Spread, t: Array, start: float, end: float) -> Limits:
    """`start` and `end` are the metric's range."""
    student_arm = t * spread.error
    least_skew = _LEAST_SKEW / np.sqrt(np.fmin(spread.influential, spread.blocks))
    ordinary_skew = np.maximum(_ORDINARY_SKEW, _ORDINARY_UNIT_SKEW / np.sqrt(spread.blocks))
    limits = []
    for index, (side, other_end) in enumerate([(-1, end), (1, start)]):
        skew = np.fmax(side * spread.skew, least_skew * np.isfinite(other_end))
        hidden = np.minimum(_HIDDEN_SKEW * (skew - ordinary_skew), _MOST_HIDDEN)
        with_hidden = np.where(hidden > 0, skewed_arm(spread.error, t, skew + hidden), student_arm)
        on_natural_scale = side * (natural_scale_limits(value, with_hidden, start, end)[index] - value)
        with_seen = skewed_arm(spread.error, t, skew)
        limits.append(value + side * np.maximum(np.minimum(on_natural_scale, _LONGEST_ARM * student_arm), with_seen))
    return limits[0], limits[1]


def skewed_arm(error: Array, t: Array, skew: Array) -> Array:
    """The arm that points along the estimate's skew, by Johnson's (1978) correction; 0 for the other arm."""
    return np.where(skew > 0, (t + skew * (2 * t**2 + 1) / 6) * error, 0)
