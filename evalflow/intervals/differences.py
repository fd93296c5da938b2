"""Differences between two estimates: paired where they come from the same rows, and unpaired otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.terms import Array
from evalflow.intervals.distributions import critical, score_limits, two_sided_p
from evalflow.intervals.estimates import Estimate, Limits, Resampling, Uncertain, no_limits
from evalflow.intervals.jackknife import Spread, widest

_FEW_DISAGREEMENTS = 50


@dataclass(frozen=True)
class Paired:
    """Model − `times` × baseline, on the same rows."""

    model: Estimate
    baseline: Estimate
    disagreements: Array  # the rows on which the two models' outputs differ
    times: Array | float = 1.0

    @cached_property
    def value(self) -> Array:
        return np.asarray(self.model.value - self.times * self.baseline.value)

    @cached_property
    def _known(self) -> tuple[Resampling, Resampling] | None:
        own, other = self.model.resampling, self.baseline.resampling
        return (own, other) if own and other else None

    @cached_property
    def _spread(self) -> Spread:
        assert self._known
        pairs = zip(self._known[0].deviations, self._known[1].deviations, strict=True)
        return widest([own.minus(other, self.times).spread() for own, other in pairs])

    @cached_property
    def _is_sparse(self) -> Array:
        rows = self._known[0].rows if self._known else 0
        return np.asarray(self.disagreements < np.minimum(_FEW_DISAGREEMENTS, rows / 2))

    @cached_property
    def _grain(self) -> Array:
        """How far one more row of disagreement might move the difference."""
        assert self._known
        own, other = self._known
        one_trial = 1 / np.fmin(own.independent_trials, other.independent_trials)
        flat = self._spread.variance == 0
        if own.grain.any():
            trials = np.fmin(own.remarks.trials, other.remarks.trials)
            return np.asarray(np.fmax(own.grain, other.grain) * np.where(flat, np.fmax(one_trial * trials, 1), 1))
        one_row = np.fmax(
            *(np.fmin(each.spread.largest, 5 * np.sqrt(each.spread.variance / each.rows)) for each in (own, other))
        )
        grain = np.where(self._is_sparse, one_row, 0.0)
        return (
            np.where(flat & (grain == 0), one_trial * (own.range[1] - own.range[0]), grain) if own.is_bounded else grain
        )

    @property
    def _unseen(self) -> Array:
        assert self._known
        return np.asarray(self._known[0].unseen + self._known[1].unseen[::-1] * self.times**2)

    @cached_property
    def _df(self) -> Array:
        assert self._known
        return np.asarray(np.fmin(*(each.df(self._spread) for each in self._known)))

    @cached_property
    def fragile(self) -> Array:
        either: Array = self.model.fragile | self.baseline.fragile
        if self._known is None or self._known[0].is_bounded or self._known[0].grain.any():
            return either
        # Outliers that both models miss alike cancel, so only the difference's own spread matters.
        return np.where(self._is_sparse, either, self._known[0].is_fragile(self._spread))

    def limits(self, alpha: float) -> Limits:
        if self._known is None:
            return no_limits(self.value)
        low, high = score_limits(self.value, self._spread.variance, self._grain, critical(alpha, self._df))
        if (unseen := self._unseen).any():
            arms = np.sqrt(np.square([self.value - low, high - self.value]) + critical(alpha) ** 2 * unseen)
            low, high = self.value - arms[0], self.value + arms[1]
        start, end = self._known[0].range
        if self._known[0].is_bounded:
            ends = np.array([self.times * start, self.times * end]).reshape(2, -1)
            low, high = np.maximum(low, start - ends.max(axis=0)), np.minimum(high, end - ends.min(axis=0))
            if (unknown := np.isnan(low) & ~np.isnan(self.value)).any():  # too few units to pair: assume the worst
                apart = _combine(self.model, self.baseline, self.times, alpha, np.add)
                low, high = np.where(unknown, apart[0], low), np.where(unknown, apart[1], high)
        return low, high

    @property
    def p_value(self) -> Array:
        if self._known is None:
            return no_limits(self.value)[0]
        variance = np.maximum(self._spread.variance, abs(self.value) * self._grain)  # as the limits take it at 0
        variance = variance + np.where(self.value > 0, *self._unseen)
        return np.where(self.value == 0, 1.0, two_sided_p(self.value / np.sqrt(variance), self._df))


@dataclass(frozen=True)
class Unpaired:
    """Model − `times` × reference, from different rows. Their intervals' arms add as squares (Zou and Donner)."""

    model: Uncertain
    baseline: Uncertain
    times: Array | float = 1.0

    @property
    def value(self) -> Array:
        return np.asarray(self.model.value - self.times * self.baseline.value)

    @property
    def fragile(self) -> Array:
        return np.asarray(self.model.fragile | self.baseline.fragile)

    def limits(self, alpha: float) -> Limits:
        return _combine(self.model, self.baseline, self.times, alpha, np.hypot)


def _combine(
    model: Uncertain, other: Uncertain, times: Array | float, alpha: float, join: Callable[[Array, Array], Array]
) -> Limits:
    (low, high), ends = model.limits(alpha), np.array(other.limits(alpha)) * times
    centre = times * other.value
    value = model.value - centre
    return value - join(model.value - low, ends.max(axis=0) - centre), value + join(
        high - model.value, centre - ends.min(axis=0)
    )
