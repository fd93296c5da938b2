"""Intervals for a metric that was estimated without labels, from how wrong the same estimate was on the reference.

An estimate misses the value that the labels will give for three reasons, as in a random-effects model. The labels are
random, which gives the variance *noise*. The period differs from others in ways that the scores do not show, which
gives the variance *between periods*, τ². And the reference was itself only so many periods. With k of them, worth m
independent ones, the interval reaches this far to each side:

    t(m − 1) √(noise + τ² + the periods' noise / k + τ² / m).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.engine.terms import Array
from evalflow.intervals.distributions import critical
from evalflow.intervals.estimates import Estimate, Stated

FEWEST_PERIODS = 4  # with fewer, Student's t is above 4, and a spread between them says little
# A spell of weather or of trade outlasts a period, so neighbours in time err alike, and a dozen periods cannot show by
# how much. Tuned on benchmarks/uncertainty/estimates.py: counted in full, weeks of flights gave 85% for a promised 95%.
_WORTH_OF_A_PERIOD = 0.4
_ONE_ERROR = 0.3173  # the error rate of an interval of one standard error either side


class Variances(NamedTuple):
    """Of an estimate's error, by slice."""

    between_periods: Array
    noise_of_one_row: Array  # that of n rows is this over n
    of_reference: Array  # from its being a sample
    periods: Array
    independent_periods: Array


@dataclass(frozen=True)
class Backtest:
    """Arrays are by slice of the reference, and period. Each period was estimated from other periods."""

    measured: Array
    estimated: Array
    noise: Array  # the standard error of what was measured
    rows: Array
    scale: Array  # 1; or for a total, such as a count of errors, the weight of the rows
    is_in_time: bool  # if not, the periods are random groups of rows

    @cached_property
    def is_usable(self) -> Array:
        return np.asarray(np.isfinite(self.measured - self.estimated + self.noise))

    def mean(self, by_period: Array) -> Array:
        weights = np.where(self.is_usable, self.rows, 0)
        return np.asarray(np.where(self.is_usable, weights * by_period, 0).sum(axis=1) / weights.sum(axis=1))

    @property
    def error(self) -> Array:
        return np.asarray((self.estimated - self.measured) / self.scale)

    @cached_property
    def variances(self) -> Variances:
        noise = np.square(self.noise / self.scale)
        beyond_noise = self.mean(np.square(self.error)) - self.mean(noise)
        # Small periods drown a lasting error in noise, as where a slice is calibrated otherwise than the whole.
        between_periods = np.maximum(beyond_noise, np.square(self.mean(self.error)))
        periods = self.is_usable.sum(axis=1)
        worth = _WORTH_OF_A_PERIOD if self.is_in_time else 1.0
        independent = np.maximum(worth * periods, np.minimum(periods, FEWEST_PERIODS))
        of_reference = self.mean(noise) / periods + between_periods / independent
        return Variances(between_periods, self.mean(noise * self.rows), of_reference, periods, independent)


def for_slices(of_slices: Variances, positions: Array, of_whole: Variances) -> Variances:
    """`positions` are those of the evaluated slices among the reference's, with −1 for one that it lacks.

    A slice that the reference says too little of is taken to be as hard as the hardest that it knows.
    """
    is_known = of_slices.periods >= np.clip(of_whole.periods, 1, FEWEST_PERIODS)
    # What upsets the whole reaches its slices too, though few rows may not show it. One with smaller errors gets less.
    relative_size = np.fmin(of_slices.noise_of_one_row / of_whole.noise_of_one_row, 1)
    own = of_slices._replace(
        between_periods=np.maximum(of_slices.between_periods, of_whole.between_periods * relative_size)
    )
    hardest = of_whole._replace(
        between_periods=np.maximum(of_whole.between_periods, own.between_periods.max(where=is_known, initial=0))
    )
    has_own = (positions >= 0) & is_known[positions]
    return Variances(*(np.where(has_own, each[positions], other) for each, other in zip(own, hardest, strict=True)))


def with_interval(
    expected: Estimate,
    noise: Array,
    past: Variances,
    rows: Array,
    scale: Array,
    span: tuple[float, float],
    alpha: float,
) -> Stated:
    """`noise` is the standard error that these rows would have with labels drawn from the calibration.

    Such labels are independent and the draw may be a lucky one, so the reference's noise for as many rows is a floor.
    """
    own_noise = np.fmax(np.square(noise / scale), past.noise_of_one_row / rows)
    df = np.where(past.periods > 1, past.independent_periods - 1, np.nan)
    arm = critical(alpha, df) * np.sqrt(own_noise + past.between_periods + past.of_reference) * scale
    arm = np.where(arm > 0, arm, np.nan)  # a model that never erred shows nothing of how it might
    low, high = np.clip([expected.value - arm, expected.value + arm], *span)
    return Stated(expected.value, expected.undefined, low, high, alpha, df)


def standard_error(estimate: Estimate) -> Array:
    if estimate.resampling:
        return estimate.resampling.spread.error
    low, high = estimate.limits(_ONE_ERROR)  # as of a quantile
    return np.where(np.isfinite(high - low), (high - low) / 2, np.nan)
