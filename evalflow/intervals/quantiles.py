"""Limits for a quantile, and for the difference of two. They are values of the sample itself.

A value lies below the true quantile only if all the rows up to it do, and the chance of that is binomial whatever the
distribution. With weights, clusters or time, the binomial takes an effective number of trials (Woodruff, 1952; Korn and
Graubard, 1998). Where even the largest value may well lie below the quantile, there is no upper limit.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evalflow.engine.remarks import OrderStatistics
from evalflow.engine.replicates import FULL
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import Limits, beta_deviate, critical, two_sided_p
from evalflow.intervals.estimates import Estimate
from evalflow.intervals.resampling import Resampling

_FARTHEST = 50.0  # standard errors; beyond any level of confidence
_SLICES_APART = 4 * _FARTHEST  # each slice's errors get a range of their own, so that one search serves all
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)[:, None]  # so many miss an ellipse's extreme by 0.5% at most
# Two models may happen to have the same few rows in their tails. So they are taken to differ on this many more, which
# is about the upper 95% limit of a count of 0.
_UNSEEN_DISAGREEMENTS = 4
_FARTHEST_TESTED = 8.0  # standard errors; a smaller p-value than theirs tells no more
_BISECTIONS = 12  # leave a p-value near 0.05 within 0.5% of itself


@dataclass(frozen=True, kw_only=True)
class QuantileEstimate(Estimate):
    """It has no `resampling` of its own, since leaving out a bucket tells little about a quantile."""

    order: OrderStatistics
    share_below: Resampling  # of the share of rows at or below the quantile
    range: tuple[float, float]

    def with_more_rows(self, size_factor: Array) -> Self:
        return replace(self, share_below=replace(self.share_below, size_factor=size_factor))

    def limits(self, alpha: float) -> Limits:
        t = critical(alpha, self.df)
        low = np.minimum(self.values_at(-t)[0], self.value)
        high = np.maximum(self.values_at(t)[1], self.value)
        return low, high

    @property
    def df(self) -> Array:
        return self.share_below.df(self.share_below.spread)

    def values_at(self, errors: Array) -> Limits:
        """The least and the most that the quantile is, if it lies so many standard errors above its estimate.

        They are neighbouring rows' values. The last axis is the slice.
        """
        values = self.order.values
        slices = np.arange(len(values))
        first = slices * values.shape[1]
        wanted = np.clip(np.nan_to_num(errors), 1 - _FARTHEST, _FARTHEST - 1) + slices * _SLICES_APART
        as_lower, as_upper = self._standard_errors
        low = values[slices, as_lower.searchsorted(wanted, side="right") - first - 1]
        high = values[slices, as_upper.searchsorted(wanted, side="left") - first]
        is_unknown = np.isnan(self.share_below.spread.error + self.value)
        start, end = self.range
        return np.where(is_unknown, np.nan, np.maximum(low, start)), np.where(is_unknown, np.nan, np.minimum(high, end))

    @cached_property
    def trials(self) -> Array:
        """The number of independent rows that would make the share below the quantile as certain."""
        resampling = self.share_below
        rows = resampling.effective_rows * resampling.size_factor
        is_weighted = resampling.effective_rows != resampling.sampled_rows
        share = self.order.share_below[FULL]
        found = share * (1 - share) / np.square(resampling.spread.error)
        trials = np.where(np.isfinite(found) & (found > 0), np.fmin(found, rows), resampling.independent_trials)
        return np.where(is_weighted | (resampling.unit != "row"), trials, rows)

    @cached_property
    def _standard_errors(self) -> Limits:
        """Where each order statistic stands as a lower limit, and as an upper one. Both rise, slice after slice."""
        level = self.order.level
        rows = self.share_below.sampled_rows[:, None]
        # The chance that a value is above the quantile, and that it is below, as normal deviates.
        too_high = self._chance_of_so_many(1 - (self.order.ranks - 1) / rows, 1 - level)
        too_low = self._chance_of_so_many(self.order.ranks / rows, level)

        def in_order(errors: Array) -> Array:
            errors = np.clip(np.nan_to_num(errors), -_FARTHEST, _FARTHEST)
            errors[:, 0] = -_FARTHEST  # the two endless values, which are never wrong
            errors[:, -1] = _FARTHEST
            return np.ravel(np.maximum.accumulate(errors, axis=1) + np.arange(len(errors))[:, None] * _SLICES_APART)

        return in_order(too_high), in_order(-too_low)

    def _chance_of_so_many(self, share: Array, expected: float) -> Array:
        """That at least this share of the rows lies on one side of the quantile, as a normal deviate."""
        trials = self.trials[:, None]
        if self.share_below.unit == "cluster":
            # A tail that is thinner than expected shows only part of its variance. The rest may lie in whole clusters
            # that were not drawn, however independent these rows look.
            shown = np.clip(share * (1 - share) / (expected * (1 - expected)), 0, 1)
            clusters = np.fmin(self.share_below.independent_trials[:, None], trials)
            trials = 1 / (shown / trials + (1 - shown) / clusters)
        return beta_deviate(share * trials, (1 - share) * trials + 1, expected)


@dataclass(frozen=True)
class PairedQuantiles:
    """Model − `baseline_factor` × baseline, on the same rows.

    The two shares of rows below the true quantiles are about jointly normal. The limits are the extremes of the
    difference over their ellipse. For smooth values that is the usual interval; it also holds beside ties and gaps.
    """

    model: QuantileEstimate
    baseline: QuantileEstimate
    baseline_factor: Array | float = 1.0

    @cached_property
    def value(self) -> Array:
        return np.asarray(self.model.value - self.baseline_factor * self.baseline.value)

    @property
    def unvarying(self) -> Array:
        return self.model.unvarying

    def limits(self, alpha: float) -> Limits:
        return self._limits_at(critical(alpha, self._df))

    @property
    def p_value(self) -> Array:
        """Of no difference: the error rate at which the limits just leave out 0."""
        excluding = np.zeros(len(self.value))
        including = np.full(len(self.value), _FARTHEST_TESTED)
        for _ in range(_BISECTIONS):
            between = (excluding + including) / 2
            low, high = self._limits_at(between)
            excludes = (low > 0) | (high < 0)
            excluding = np.where(excludes, between, excluding)
            including = np.where(excludes, including, between)
        return np.where(np.isnan(low), np.nan, two_sided_p(excluding, self._df))

    def _limits_at(self, radius: Array) -> Limits:
        own_low, own_high = self.model.values_at(radius * np.cos(_ANGLES))
        other = np.array(self.baseline.values_at(radius * np.cos(_ANGLES - np.arccos(self._correlation))))
        other = np.where(self.baseline_factor == 0, 0, other * self.baseline_factor)
        low = np.min(own_low - other.max(axis=0), axis=0)
        high = np.max(own_high - other.min(axis=0), axis=0)
        return np.minimum(low, self.value), np.maximum(high, self.value)

    @cached_property
    def _df(self) -> Array:
        return np.asarray(np.fmin(self.model.df, self.baseline.df))

    @cached_property
    def _correlation(self) -> Array:
        """Of the two shares. Where one does not vary it is unknown, and the worst is assumed."""
        own = self.model.share_below
        other = self.baseline.share_below
        pairs = zip(own.deviations, other.deviations, strict=True)
        apart = own.widest_of([first.spread_less(second, 1.0) for first, second in pairs]).error
        unseen = _UNSEEN_DISAGREEMENTS / np.square(np.fmin(self.model.trials, self.baseline.trials))
        covariance = (own.spread.error**2 + other.spread.error**2 - apart**2 - unseen) / 2
        correlation = covariance / (own.spread.error * other.spread.error)
        return np.asarray(np.clip(np.nan_to_num(correlation, nan=-1), -1, 1))
