"""How far apart groups are: the largest difference between two slices, or the smallest ratio.

The observed extreme is biased, since noise alone sets equal groups apart. So the limits are made pair by pair, from
each slice's own interval (Zou and Donner, 2008). To show that all pairs are close takes no allowance for their number,
as every one of them must pass (Berger's intersection-union test, 1982). To show that some pair is far apart takes
Bonferroni's. Together the two limits hold the true extreme at the stated confidence.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.terms import Array
from evalflow.intervals.distributions import Limits
from evalflow.intervals.estimates import Estimate, Stated

MOST_GROUPS = 1_000  # for an interval; a million pairs take about a second


@dataclass(frozen=True)
class Disparity(ABC):
    """An `Uncertain` with a single value. In arrays by pair, the row is the lower group and the column the higher."""

    estimate: Estimate | Stated
    groups: Array  # the positions of the slices that are compared
    anchor: int | None = None  # among `groups`: the one that all others are compared with. Default: each with each

    @abstractmethod
    def between(self, lower: Array, higher: Array) -> Array:
        """The disparity of two groups with these values."""

    @abstractmethod
    def worst(self, disparities: Array) -> Array:
        """The furthest from equality, leaving out NaN. It keeps one axis."""

    @abstractmethod
    def limits_by_pair(self, alpha: float) -> Limits:
        """NaN for two groups that are not compared, and where one has no interval."""

    @abstractmethod
    def limits(self, alpha: float) -> Limits: ...

    @cached_property
    def values(self) -> Array:
        return np.asarray(self.estimate.value[self.groups])

    @cached_property
    def worst_pair(self) -> tuple[int, int]:
        """The lower and the higher group."""
        lowest = int(self.values.argmin())
        highest = int(self.values.argmax())
        if self.anchor is None:
            return lowest, highest if highest != lowest else len(self.values) - 1  # all are equal
        return (lowest, self.anchor) if self._is_worst_below_anchor(lowest, highest) else (self.anchor, highest)

    def _is_worst_below_anchor(self, lowest: int, highest: int) -> bool:
        anchor = self.values[self.anchor]
        return bool(anchor - self.values[lowest] >= self.values[highest] - anchor)

    @property
    def value(self) -> Array:
        lower, higher = self.worst_pair
        return self.between(self.values[[lower]], self.values[[higher]])

    @property
    def unvarying(self) -> Array:
        return np.asarray(self.estimate.unvarying[self.groups].any(keepdims=True))

    def arms(self, alpha: float) -> Limits:
        """Of each group's own interval: down and up."""
        low, high = self.estimate.limits(alpha)
        return self.values - low[self.groups], high[self.groups] - self.values

    @cached_property
    def is_pair(self) -> Array:
        is_pair = ~np.eye(len(self.groups), dtype=bool)
        if self.anchor is None:
            return is_pair
        is_anchor = np.arange(len(self.groups)) == self.anchor
        return np.asarray(is_pair & (is_anchor | is_anchor[:, None]))

    def simultaneous(self, alpha: float) -> float:
        """The error rate of one pair, if all together are to have `alpha`."""
        return alpha / int(self.is_pair.sum())

    @cached_property
    def _correlation(self) -> Array | float:
        """Groups that share clusters may compete in them, as for one vacancy, which makes their difference noisier.

        A positive correlation would shorten the interval. It is known only roughly, and is not counted on.
        """
        resampling = self.estimate.resampling if isinstance(self.estimate, Estimate) else None
        if resampling is None or (resampling.unit == "row" and not resampling.couples_slices):
            return 0.0
        deviations = np.nan_to_num(resampling.deviations[0].by_bucket[:, self.groups])
        scaled = np.nan_to_num(deviations / np.linalg.norm(deviations, axis=0))
        return np.asarray(np.minimum(scaled.T @ scaled, 0))

    def _lacks_an_interval(self, by_pair: Array) -> bool:
        return bool(np.isnan(by_pair[self.is_pair]).any())


class Gap(Disparity):
    """The higher group's value less the lower one's."""

    def between(self, lower: Array, higher: Array) -> Array:
        return np.asarray(higher - lower)

    def worst(self, disparities: Array) -> Array:
        return np.asarray(np.fmax.reduce(disparities.ravel(), keepdims=True))

    def limits_by_pair(self, alpha: float) -> Limits:
        down, up = self.arms(alpha)
        gaps = np.where(self.is_pair, self.values - self.values[:, None], np.nan)
        return gaps - self._joined(up[:, None], down), gaps + self._joined(down[:, None], up)

    def limits(self, alpha: float) -> Limits:
        if len(self.groups) > MOST_GROUPS:
            return np.array([np.nan]), np.array([np.nan])
        shown, _ = self.limits_by_pair(self.simultaneous(alpha))
        _, possible = self.limits_by_pair(alpha)
        high = np.array([np.nan]) if self._lacks_an_interval(possible) else self.worst(possible)
        return np.maximum(self.worst(shown), 0), high

    def _joined(self, one: Array, other: Array) -> Array:
        opposed = np.nan_to_num(-2 * self._correlation * one * other)  # an endless arm is endless enough by itself
        return np.asarray(np.sqrt(one**2 + other**2 + opposed))


class Ratio(Disparity):
    """The lower group's value as a share of the higher one's. No value may be negative."""

    def between(self, lower: Array, higher: Array) -> Array:
        return np.asarray(lower / higher)

    def worst(self, disparities: Array) -> Array:
        return np.asarray(np.fmin.reduce(disparities.ravel(), keepdims=True))

    @cached_property
    def worst_pair(self) -> tuple[int, int]:
        if self.anchor is None:
            return super().worst_pair
        others = np.where(np.arange(len(self.groups)) == self.anchor, np.inf, self.values)
        return int(others.argmin()), self.anchor

    @cached_property
    def is_pair(self) -> Array:
        """A group may be above the anchor by any amount."""
        if self.anchor is None:
            return super().is_pair
        return np.asarray(super().is_pair & (np.arange(len(self.groups)) == self.anchor))

    def limits_by_pair(self, alpha: float) -> Limits:
        """Each is the ratio r at which the limit of lower − r × higher is 0, as in Fieller's theorem."""
        down, up = self.arms(alpha)
        down = np.minimum(down, self.values)[:, None]
        values = self.values[:, None]
        middle = values * self.values - np.nan_to_num(self._correlation * down * up)
        of_lower = values**2 - down**2
        of_higher = self.values**2 - up**2
        low = of_lower / (middle + np.sqrt(np.maximum(middle**2 - of_lower * of_higher, 0)))
        low = np.where(((of_lower == 0) | np.isinf(up)) & ~np.isnan(down + up), 0, low)
        return np.where(self.is_pair, low, np.nan), np.where(self.is_pair, 1 / low.T, np.nan)

    def limits(self, alpha: float) -> Limits:
        if len(self.groups) > MOST_GROUPS:
            return np.array([np.nan]), np.array([np.nan])
        possible, _ = self.limits_by_pair(alpha)
        _, shown = self.limits_by_pair(self.simultaneous(alpha))
        low = np.array([np.nan]) if self._lacks_an_interval(possible) else self.worst(possible)
        return low, np.minimum(self.worst(shown), 1 if self.anchor is None else np.inf)
