"""Limits for a value, such as a mean loss, that a few rare rows may raise a long way.

Most samples of a long tail miss its far end. They give too low a value, too small an error, and too little skew, all
at once. So the arm that points along the tail is longer than the sample alone asks for. Johnson's correction is
textbook; the allowance for the unseen part of the tail is this project's own, and its constants are tuned on the
simulations with lognormal errors in benchmarks/uncertainty.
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
_SKILL_SCORE_SHARE = 0.7  # of both, for a value such as r2: the noise of its divisor masks part of the loss's skew
_HIDDEN_SKEW = 5  # for each unit of skew beyond that, so many more are taken to have been missed,
_MOST_HIDDEN = 0.75  # up to this much: a sample that holds a far outlier has a long arm already
_LONGEST_ARM = 12  # times Student's; on the log scale, one outlier would otherwise put every bound out of reach


def long_tail_limits(value: Array, spread: Spread, t: Array, start: float, end: float) -> Limits:
    """`start` and `end` are the metric's range."""
    below = _arm(value, spread, t, start, end, side=-1)
    above = _arm(value, spread, t, start, end, side=1)
    return value - below, value + above


def _arm(value: Array, spread: Spread, t: Array, start: float, end: float, *, side: int) -> Array:
    """Downwards if `side` is −1, and upwards if it is 1. It is the longer of two:

    - Johnson's arm at the skew that the sample shows;
    - the same at a skew that allows for the unseen tail, moved to the log scale, and capped.
    """
    student_arm = t * spread.error
    is_bounded_behind = np.isfinite(start if side > 0 else end)  # as a loss is at 0; then a tail lies ahead
    least_skew = _LEAST_SKEW / np.sqrt(np.fmin(spread.influential, spread.blocks))
    skew = np.fmax(side * spread.skew, least_skew * is_bounded_behind)
    for_seen_skew = skewed_arm(spread.error, t, skew)

    ordinary_skew = np.maximum(_ORDINARY_SKEW, _ORDINARY_UNIT_SKEW / np.sqrt(spread.blocks))
    if np.isfinite(end):  # only a skill score is bounded above and open below
        ordinary_skew = ordinary_skew * _SKILL_SCORE_SHARE
    hidden_skew = np.minimum(_HIDDEN_SKEW * (skew - ordinary_skew), _MOST_HIDDEN)
    for_all_skew = np.where(hidden_skew > 0, skewed_arm(spread.error, t, skew + hidden_skew), student_arm)
    low, high = natural_scale_limits(value, for_all_skew, start, end)
    on_log_scale = high - value if side > 0 else value - low
    return np.asarray(np.maximum(np.minimum(on_log_scale, _LONGEST_ARM * student_arm), for_seen_skew))


def skewed_arm(error: Array, t: Array, skew: Array) -> Array:
    """The arm that points along the estimate's skew, by Johnson's (1978) correction; 0 for the other arm."""
    return np.where(skew > 0, (t + skew * (2 * t**2 + 1) / 6) * error, 0)
