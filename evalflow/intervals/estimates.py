"""A metric's values over the slices of one slicing, with their intervals; and differences between two of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from evalflow.engine.summary import Remarks
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import clopper_pearson, critical, score_limits, two_sided_p
from evalflow.intervals.jackknife import Deviations, Spread, widest

Limits = tuple[Array, Array]

_FEW_UNITS = 30
_LEAST_SKEW = 0.75
_FEW_DISAGREEMENTS = 50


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

    @cached_property
    def fragile(self) -> Array:
        known = self.resampling
        if known is None or known.is_bounded or known.grain.any():
            return np.zeros(len(self.value), dtype=bool)
        return _is_fragile(known.spread)

    def limits(self, alpha: float) -> Limits:
        if (known := self.resampling) is None:
            return _no_limits(self.value)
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
        unseen = 1 / np.fmin(own.independent_trials, other.independent_trials)
        flat = self._spread.variance == 0
        if own.grain.any():
            trials = np.fmin(own.remarks.trials, other.remarks.trials)
            return np.asarray(np.fmax(own.grain, other.grain) * np.where(flat, np.fmax(unseen * trials, 1), 1))
        one_row = np.fmax(
            *(np.fmin(each.spread.largest, 5 * np.sqrt(each.spread.variance / each.rows)) for each in (own, other))
        )
        grain = np.where(self._is_sparse, one_row, 0.0)
        return np.where(flat & (grain == 0), unseen * (own.range[1] - own.range[0]), grain) if own.is_bounded else grain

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
        return np.where(self._is_sparse, either, _is_fragile(self._spread))

    def limits(self, alpha: float) -> Limits:
        if self._known is None:
            return _no_limits(self.value)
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
            return _no_limits(self.value)[0]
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


def _combine(
    model: Uncertain, other: Uncertain, times: Array | float, alpha: float, join: Callable[[Array, Array], Array]
) -> Limits:
    (low, high), ends = model.limits(alpha), np.array(other.limits(alpha)) * times
    centre = times * other.value
    value = model.value - centre
    return value - join(model.value - low, ends.max(axis=0) - centre), value + join(
        high - model.value, centre - ends.min(axis=0)
    )


def _no_limits(value: Array) -> Limits:
    return np.full(len(value), np.nan), np.full(len(value), np.nan)


def _is_fragile(spread: Spread) -> Array:
    """Whether very few units make up the variance, or a few happen to show none."""
    return np.asarray(
        ((spread.variance == 0) & (spread.units < _FEW_UNITS)) | (spread.carriers < 0.35 * np.sqrt(spread.units))
    )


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
