"""The few quantiles and tail areas that intervals need. `scipy.stats` would double a small run's time."""

from typing import Any

import numpy as np

from evalflow.engine.terms import Array


def critical(alpha: float, df: Any = np.inf) -> Array:
    """Student's two-sided critical value."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(df, alpha / 2))


def two_sided_p(statistic: Array, df: Array) -> Array:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(df, -abs(statistic)))


def chi_square_p(statistic: Array, df: Any) -> Array:
    from scipy.special import chdtrc

    return np.asarray(chdtrc(df, statistic))


def clopper_pearson(share: Array, trials: Array, alpha: float) -> tuple[Array, Array]:
    from scipy.special import betaincinv

    hits, misses = share * trials, (1 - share) * trials
    low = np.where(hits > 0, betaincinv(hits, misses + 1, alpha / 2), 0.0)
    return low, np.where(misses > 0, 1 - betaincinv(misses, hits + 1, alpha / 2), 1.0)


def score_limits(value: Array, variance: Array, grain: Array, critical: Array) -> tuple[Array, Array]:
    """Limits for a sum of rare steps of size `grain`, up or down; with a grain of 0, value ± critical × error.

    Like Tango's interval for paired proportions, it takes the variance that the steps would have if the limit were
    the truth. So it keeps its width when few steps were seen, or none.
    """
    net = np.clip(value * grain, -variance, variance)  # grain² × (steps up − steps down)
    limits = []
    for side in (-1, 1):
        arm = critical * np.sqrt(variance) + critical**2 * grain
        for _ in range(12 if grain.any() else 0):
            moved = side * arm * grain
            arm = critical * np.sqrt((variance + np.sqrt(variance**2 + 4 * moved * (net + moved))) / 2)
        limits.append(value + side * arm)
    return limits[0], limits[1]
