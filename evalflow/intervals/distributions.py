"""The few quantiles and tail areas that intervals need. `scipy.stats` would double a small run's time."""

from typing import Any

import numpy as np

from evalflow.engine.terms import Array

Limits = tuple[Array, Array]

_SCORE_ITERATIONS = 12  # each gains about a digit
_SMALLEST_APPROXIMATED = 2.5  # of a beta's parameters; from here on `beta_deviate` is within about 1%


def no_limits(value: Array) -> Limits:
    return np.full(len(value), np.nan), np.full(len(value), np.nan)


def critical(alpha: float, df: Any = np.inf) -> Array:
    """Student's two-sided critical value."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(df, alpha / 2))


def two_sided_p(statistic: Array, df: Array) -> Array:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(df, -abs(statistic)))


def as_normal_score(t: Array, df: Array) -> Array:
    """The normal score with the same tail as Student's t; −∞ where there is none."""
    from scipy.special import ndtri, stdtr

    tail = stdtr(df, -t)
    # A tail too small for a float, by Wallace's (1959) approximation.
    score = np.where(tail > 0, -ndtri(tail), np.sqrt(df * np.log1p(np.square(t) / df)))
    return np.where(np.isnan(score), -np.inf, score)


def chi_square_p(statistic: Array, df: Any) -> Array:
    from scipy.special import chdtrc

    return np.asarray(chdtrc(df, statistic))


def clopper_pearson(share: Array, trials: Array, alpha: float) -> Limits:
    """The exact binomial interval (1934). The trials need not be a whole number."""
    from scipy.special import betaincinv

    hits = share * trials
    misses = (1 - share) * trials
    low = np.where(hits > 0, betaincinv(hits, misses + 1, alpha / 2), 0.0)
    return low, np.where(misses > 0, 1 - betaincinv(misses, hits + 1, alpha / 2), 1.0)


def count_limits(value: Array, error: Array, per_event: Array, alpha: float) -> Limits:
    """Garwood's (1936) exact limits of the Poisson count that has this relative error, as in Fay and Feuer (1997).

    Events that fell on light rows, or were all foreseen, understate the error. So each arm is at least that of a
    sample without any variation, in events that are worth `per_event`.
    """
    from scipy.special import gammaincinv

    varies = (value > 0) & (error > 0)
    events = np.square(value / error)
    low = np.where(varies, value * gammaincinv(events, alpha / 2) / events, value)
    high = np.where(varies, value * gammaincinv(events + 1, 1 - alpha / 2) / events, value)
    unseen = -np.log(alpha / 2) * per_event
    return np.fmin(low, value * np.exp(-unseen / value)), np.maximum(high, value + unseen)


def beta_deviate(a: Array, b: Array, x: float) -> Array:
    """The standard normal value that has as much below it as Beta(a, b) has below x.

    It is Peizer and Pratt's (1968) approximation, as the exact function is a hundred times slower for large a and b.
    """
    from scipy.special import betainc, ndtri

    def bend(ratio: Array) -> Array:
        gap = 1 - ratio
        exact = (1 - ratio**2 + 2 * ratio * np.log(ratio)) / gap**2
        return np.asarray(np.where(abs(gap) < 1e-4, gap / 3, exact))  # near 1 it cancels, so its limit serves

    n = a + b - 1
    distance = b - 1 / 3 - (n + 1 / 3) * (1 - x) + 0.02 * (x / b - (1 - x) / a + (x - 0.5) / (n + 1))
    stretch = 1 + x * bend((b - 0.5) / (n * (1 - x))) + (1 - x) * bend((a - 0.5) / (n * x))
    deviate: Array = distance * np.sqrt(stretch / ((n + 1 / 6) * x * (1 - x)))
    is_rough = np.minimum(a, b) < _SMALLEST_APPROXIMATED
    deviate[is_rough] = ndtri(betainc(a[is_rough], b[is_rough], x))
    return deviate


def score_limits(value: Array, error: Array, step: Array, t: Array) -> Limits:
    """Limits for a sum of rare steps of one size, up or down; with a step of 0, value ± t × error.

    Like Tango's (1998) interval for paired proportions, it takes the variance that the steps would have if the limit
    were the truth. So it keeps its width when few steps were seen, or none.

    Each row adds +step, −step or 0. If the truth lies an arm away, the most likely numbers of steps up and down give
    the variance V that solves V² − variance × V = moved × (net + moved), where moved is ± arm × step.
    """
    if not step.any():
        return value - t * error, value + t * error
    scale = np.maximum(error, step)  # so that squares neither overflow nor round to 0
    scale = np.where(scale > 0, scale, 1)
    variance = np.square(error / scale)
    step = step / scale
    net = np.clip(value / scale * step, -variance, variance)  # step² × (steps up − steps down)
    side = np.array([-1.0, 1.0]).reshape(2, *[1] * np.broadcast(net, t).ndim)  # down and up at once
    signed_step = side * step
    quarter_of_square = np.square(variance) / 4
    half_variance = variance / 2
    # The arm depends on the variance at the limit, and that on the arm: iterate to the fixed point.
    arm = t * np.sqrt(variance) + t**2 * step
    for _ in range(_SCORE_ITERATIONS):
        moved = signed_step * arm
        arm = t * np.sqrt(half_variance + np.sqrt(quarter_of_square + moved * (net + moved)))
    low, high = value + side * arm * scale
    return low, high


def natural_scale_limits(value: Array, arm: Array, start: float, end: float) -> Limits:
    """value ± arm on the log or logit scale that the range implies, on which estimates are closer to normal."""
    above_start = value - start
    below_end = end - value
    if np.isfinite(start) and np.isfinite(end):
        stretch = np.exp(arm * (end - start) / (above_start * below_end))
        limits = [start + (end - start) / (1 + below_end / above_start * each) for each in (stretch, 1 / stretch)]
    elif np.isfinite(start):
        limits = [start + above_start * np.exp(side * arm / above_start) for side in (-1, 1)]
    elif np.isfinite(end):
        limits = [end - below_end * np.exp(side * arm / below_end) for side in (1, -1)]
    else:
        limits = [value - arm, value + arm]
    inside = (above_start > 0) & (below_end > 0)
    return np.where(inside, limits[0], value - arm), np.where(inside, limits[1], value + arm)
