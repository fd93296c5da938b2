"""A metric's values over the slices of one slicing, with their intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from evalflow.engine.summary import Remarks
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import clopper_pearson, critical, score_limits
from evalflow.intervals.jackknife import Deviations, Spread, widest

Limits = tuple[Array, Array]

_FEW_UNITS = 30
_LEAST_SKEW = 0.75


class Uncertain(Protocol):
    """Arrays over slices. NaN stands for an undefined value, and for a missing limit."""

    @property
    def value(self) -> Array: ...

    @property
    def fragile(self) -> Array:
        """Where a few extreme rows make the interval untrustworthy."""

    def limits(self, alpha: float) -> Limits:
        """Two-sided, at confidence 1 − alpha."""


@dataclass(frozen=True)
class Resampling:
    """What the replicates and the formula tell about a value's uncertainty."""

    deviations: tuple[Deviations, ...]
    remarks: Remarks
    range: tuple[float, float]
    rows: Array
    heavy_buckets: Array

    @cached_property
    def spread(self) -> Spread:
        return widest([each.spread() for each in self.deviations])

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.range).all())

    @property
    def grain(self) -> Array:
        return np.broadcast_to(self.remarks.grain, self.rows.shape)

    @cached_property
    def independent_trials(self) -> Array:
        """The trials to count on when they show no variation: at worst, a cluster's rows are all alike."""
        trials = np.fmin(self.remarks.trials, self.rows)
        if (first := self.deviations[0]).unit == "cluster":
            buckets = len(first.occupied)
            clusters = -buckets * np.log1p(-np.minimum(first.occupied.sum(axis=0), buckets - 0.5) / buckets)
            trials = np.fmin(trials, clusters)
        return np.asarray(trials)

    @cached_property
    def unseen(self) -> Array:
        """The variance, downward and upward, that the formula knows of and the replicates do not show."""
        return np.array([np.fmax((arm / 2) ** 2 - self.spread.variance, 0) for arm in self.remarks.span])

    def is_fragile(self, spread: Spread) -> Array:
        """Whether very few units make up the variance, fewer than uneven weights explain; or a few show none."""
        weights_explain = np.maximum(0.35 * np.sqrt(3 * self.heavy_buckets), 2)
        enough = np.minimum(0.35 * np.sqrt(spread.units), weights_explain)
        return np.asarray(((spread.variance == 0) & (spread.units < _FEW_UNITS)) | (spread.carriers < enough))

    def df(self, spread: Spread) -> Array:
        if not self.grain.any():
            return np.asarray(np.maximum(np.fmin(spread.df, self.remarks.trials - 1), 1))
        # Score and exact intervals already allow for few events, but not for few clusters or blocks of time.
        return np.where(self.deviations[0].unit == "row", np.inf, np.maximum(spread.blocks - 1, 1))


@dataclass(frozen=True)
class Estimate:
    value: Array
    undefined: list[str | None]
    resampling: Resampling | None = None

    @classmethod
    def lacking(cls, slices: int, reason: str) -> "Estimate":
        """Undefined in every slice."""
        return cls(np.full(slices, np.nan), [reason] * slices)

    @cached_property
    def fragile(self) -> Array:
        known = self.resampling
        if known is None or known.is_bounded or known.grain.any():
            return np.zeros(len(self.value), dtype=bool)
        return known.is_fragile(known.spread)

    def limits(self, alpha: float) -> Limits:
        if (known := self.resampling) is None:
            return no_limits(self.value)
        variance, t = known.spread.variance, critical(alpha, known.df(known.spread))
        if known.grain.any() and not known.is_bounded:
            low, high = score_limits(self.value, variance, known.grain, t)
        else:
            low, high = _on_natural_scale(self.value, t * np.sqrt(variance), *known.range)
            if not known.is_bounded:
                low, high = self._allow_for_skew(known, t, (low, high))
        if known.is_bounded:
            low, high = self._as_proportion(known, alpha, t, (low, high))
        below, above = (arm * critical(alpha) / 2 for arm in known.remarks.span)
        low = np.minimum(low, self.value - below) - known.remarks.below
        high = np.maximum(high, self.value + above) + known.remarks.above
        return np.maximum(low, known.range[0]), np.minimum(high, known.range[1])

    def _allow_for_skew(self, known: Resampling, t: Array, usual: Limits) -> Limits:
        """Johnson's correction, which only ever lengthens an arm.

        A sample that has missed a long tail also looks symmetric. So towards the open end of a range, such as a
        loss's upper one, the units are taken to be a little skewed at least.
        """
        spread, error, limits = known.spread, np.sqrt(known.spread.variance), []
        for side, limit, other_end in zip((-1, 1), usual, reversed(known.range), strict=True):
            skew = np.fmax(side * spread.skew, np.isfinite(other_end) * _LEAST_SKEW / np.sqrt(spread.blocks))
            arm = np.where(skew > 0, (t + skew * (2 * t**2 + 1) / 6) * error, 0)
            limits.append(self.value + side * np.maximum(arm, side * (limit - self.value)))
        return limits[0], limits[1]

    def _as_proportion(self, known: Resampling, alpha: float, t: Array, usual: Limits) -> Limits:
        """Korn and Graubard's exact interval, for a value that counts rows or shows no variation."""
        start, width = known.range[0], known.range[1] - known.range[0]
        share, z = np.clip((self.value - start) / width, 0, 1), critical(alpha)
        trials = share * (1 - share) * width**2 / known.spread.variance * (z / t) ** 2
        varies = np.isfinite(trials) & (trials > 0) & (abs(share - 0.5) < 0.5 - 1e-13)
        if varies.all() and not known.grain.any():
            return usual
        low, high = clopper_pearson(share, np.where(varies, trials, known.independent_trials), alpha)
        # Errors that happen to fall on light rows, or to spare a rare class, understate the variance.
        least = z**2 * known.grain / (width + z**2 * known.grain)
        low, high = np.minimum(low, share * (1 - least)), np.maximum(high, share + (1 - share) * least)
        exact = ~varies | (known.grain > 0)
        return np.where(exact, start + low * width, usual[0]), np.where(exact, start + high * width, usual[1])


@dataclass(frozen=True)
class Stated:
    """Values whose intervals were made elsewhere: by a fit, or by an earlier run."""

    value: Array
    undefined: list[str | None]
    low: Array
    high: Array
    alpha: float
    df: Array | float = np.inf

    @property
    def fragile(self) -> Array:
        return np.zeros(len(self.value), dtype=bool)

    def limits(self, alpha: float) -> Limits:
        if alpha == self.alpha:
            return self.low, self.high
        stretch = critical(alpha, self.df) / critical(self.alpha, self.df)
        return self.value - (self.value - self.low) * stretch, self.value + (self.high - self.value) * stretch


def no_limits(value: Array) -> Limits:
    return np.full(len(value), np.nan), np.full(len(value), np.nan)


def _on_natural_scale(value: Array, arm: Array, start: float, end: float) -> Limits:
    """value ± arm on the log or logit scale that the range implies, on which estimates are closer to normal."""
    above_start, below_end = value - start, end - value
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
