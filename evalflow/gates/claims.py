"""Each bound of a gate as a claim about one quantity, over the slices of one slicing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.terms import Array
from evalflow.intervals.distributions import Limits
from evalflow.intervals.estimates import Uncertain
from evalflow.metrics.definition import Metric
from evalflow.result.records import BoundKind
from evalflow.spec.sections import Allowance

# 0.8 − 0.7 must not breach a bound of 0.1, though it is 0.10000000000000009.
_ROUNDING = 1e-12

# Model − times × baseline.
Difference = Callable[[Array | float], Uncertain]


def beyond_rounding(margin: Array, size: Array) -> Array:
    """0 where the margin is only the rounding error of numbers of that size."""
    return np.where(abs(margin) <= _ROUNDING * size, 0.0, margin)


@dataclass(frozen=True)
class Claim:
    kind: BoundKind
    value: Array
    bound: Array
    size: Array  # of the numbers behind the value, for judging what is only rounding
    unvarying: Array
    limits: Callable[[float], Limits]  # of the value
    margin_limits: Callable[[float], Limits]  # of the margin; a percentage of the baseline is uncertain too
    slope: Array | float  # how the margin moves with the model's value
    baseline_slope: Array | float = 0.0  # and with the baseline's

    @property
    def is_floor(self) -> bool:
        return self.kind in ("min", "min_improvement")

    @cached_property
    def margin(self) -> Array:
        return self._settled(self.value - self.bound if self.is_floor else self.bound - self.value)

    def _settled(self, margin: Array) -> Array:
        return beyond_rounding(margin, np.maximum(self.size, abs(self.bound)))

    def worst_margin(self, alpha: float) -> Array:
        """By the reported interval or by the margin's own, whichever is less kind."""
        low, high = self.limits(alpha)
        reported = low - self.bound if self.is_floor else self.bound - high
        return self._settled(np.minimum(reported, self.margin_limits(alpha)[0]))

    def best_margin(self, alpha: float) -> Array:
        return self._settled(self.margin_limits(alpha)[1])


def value_claim(kind: BoundKind, bound: float, estimate: Uncertain) -> Claim:
    def margin_limits(alpha: float) -> Limits:
        low, high = estimate.limits(alpha)
        return (low - bound, high - bound) if kind == "min" else (bound - high, bound - low)

    return Claim(
        kind=kind,
        value=estimate.value,
        bound=np.full(len(estimate.value), bound),
        size=abs(estimate.value),
        unvarying=estimate.unvarying,
        limits=estimate.limits,
        margin_limits=margin_limits,
        slope=1.0 if kind == "min" else -1.0,
    )


def change_claim(
    kind: BoundKind,
    allowance: Allowance,
    metric: Metric,
    own: Array,
    baseline: Array,
    difference: Difference,
    levels: tuple[float | None, float | None] = (None, None),
) -> Claim:
    """A bound on the degradation, or on the improvement, which is its negative.

    `levels` are the nominal levels of the model's and the baseline's prediction intervals.
    """
    sign = 1 if kind == "max_degradation" else -1
    amount, share = (0.0, allowance.amount) if allowance.relative else (allowance.amount, 0.0)
    own_ideal, baseline_ideal = levels if metric.aims_at_level else (metric.ideal, metric.ideal)
    has_ideal = metric.better is None
    assert not has_ideal or None not in (own_ideal, baseline_ideal), "the config's checks refuse such a gate"
    own_miss = own - (own_ideal or 0)
    baseline_miss = baseline - (baseline_ideal or 0)
    worse = 1 if metric.better == "lower" else -1
    # The direction in which each value gets worse.
    own_side, baseline_side = (np.where(miss >= 0, 1, -1) if has_ideal else worse for miss in (own_miss, baseline_miss))

    def contrast(own_side: Array | int, baseline_side: Array | int, less_share: float, alpha: float) -> Limits:
        """Of own_side × own_miss − baseline_side × baseline_miss − less_share × |baseline|."""
        times = (baseline_side + less_share * np.sign(baseline)) * own_side
        low, high = _scaled(difference(times).limits(alpha), own_side)
        offset = baseline_side * (baseline_ideal or 0) - own_side * (own_ideal or 0)
        return low + offset, high + offset

    def degradation_limits(alpha: float, less_share: float = 0.0) -> Limits:
        """Of the degradation less a share of the baseline's size."""
        if not has_ideal:
            return contrast(worse, worse, less_share, alpha)
        # Either value may truly lie on the other side of its ideal. Each limit allows for the one that matters to it.
        low = np.minimum(*(contrast(own_side, side, less_share, alpha)[0] for side in (1, -1)))
        high = np.maximum(*(contrast(side, baseline_side, less_share, alpha)[1] for side in (1, -1)))
        return low, high

    def limits(alpha: float) -> Limits:
        return _scaled(degradation_limits(alpha), sign)

    def margin_limits(alpha: float) -> Limits:
        low, high = degradation_limits(alpha, sign * share)
        return sign * amount - high, sign * amount - low

    degradation = abs(own_miss) - abs(baseline_miss) if has_ideal else worse * (own - baseline)
    size = np.maximum(abs(own), abs(baseline))
    degradation = beyond_rounding(degradation, size)
    return Claim(
        kind=kind,
        value=sign * degradation,
        bound=amount + share * abs(baseline),
        size=size,
        unvarying=difference(1.0).unvarying,
        limits=limits,
        margin_limits=margin_limits,
        slope=-own_side,
        baseline_slope=baseline_side + sign * share * np.sign(baseline),
    )


def _scaled(limits: Limits, sign: Array | int) -> Limits:
    return np.where(sign > 0, limits[0], -limits[1]), np.where(sign > 0, limits[1], -limits[0])
