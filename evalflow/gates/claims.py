"""Each bound of a gate as a claim about one quantity, over the slices of one slicing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np

from evalflow.engine.terms import Array
from evalflow.gates.degradation import Degradation, with_sign
from evalflow.intervals.distributions import Limits
from evalflow.intervals.estimates import Uncertain
from evalflow.result.records import CHANGES, FLOORS, BoundKind
from evalflow.spec.sections import Allowance

# 0.8 − 0.7 must not breach a bound of 0.1, though it is 0.10000000000000009.
_ROUNDING = 1e-12


def beyond_rounding(margin: Array, size: Array) -> Array:
    """0 where the margin is only the rounding error of numbers of that size."""
    return np.where(abs(margin) <= _ROUNDING * size, 0.0, margin)


@dataclass(frozen=True)
class Claim:
    """That `value` lies on the allowed side of `bound`. Arrays have a value for each slice."""

    kind: BoundKind
    value: Array
    bound: Array
    size: Array  # of the numbers behind the value, for judging what is only rounding
    unvarying: Array  # where the rows are all alike, and too few for that to prove anything
    limits: Callable[[float], Limits]  # of the value
    margin_limits: Callable[[float], Limits]  # of the margin; a percentage of the baseline is uncertain too
    slope: Array | float  # how the margin moves with the model's value
    baseline_slope: Array | float = 0.0  # and with the baseline's
    towards: Literal["higher", "lower"] | None = None  # the move that it bounds, if neither way is better

    @property
    def is_floor(self) -> bool:
        return self.kind in FLOORS

    @property
    def compares(self) -> bool:
        """Whether it bounds a change from the baseline or an earlier run, and not the value itself."""
        return self.kind in CHANGES

    @cached_property
    def margin(self) -> Array:
        return self._settled(self.value - self.bound if self.is_floor else self.bound - self.value)

    def _settled(self, margin: Array) -> Array:
        return beyond_rounding(margin, np.maximum(self.size, abs(self.bound)))

    def worst_margin(self, alpha: float) -> Array:
        """At the interval's unfavourable end.

        The two intervals differ where the bound is a share of the baseline. The more cautious one counts, so that a
        strict gate never passes while the interval that it prints crosses the bound.
        """
        low, high = self.limits(alpha)
        reported = low - self.bound if self.is_floor else self.bound - high
        return self._settled(np.minimum(reported, self.margin_limits(alpha)[0]))

    def best_margin(self, alpha: float) -> Array:
        """At the favourable end of the margin's own interval."""
        return self._settled(self.margin_limits(alpha)[1])


def value_claim(kind: BoundKind, bound: float, estimate: Uncertain) -> Claim:
    limits = cache(estimate.limits)  # the value and both its margins mostly ask for the same

    def margin_limits(alpha: float) -> Limits:
        low, high = limits(alpha)
        return (low - bound, high - bound) if kind in FLOORS else (bound - high, bound - low)

    return Claim(
        kind=kind,
        value=estimate.value,
        bound=np.full(len(estimate.value), bound),
        size=abs(estimate.value),
        unvarying=estimate.unvarying,
        limits=limits,
        margin_limits=margin_limits,
        slope=1.0 if kind in FLOORS else -1.0,
    )


def change_claim(kind: BoundKind, allowance: Allowance, degradation: Degradation) -> Claim:
    """A bound on the degradation, or on the improvement, which is its negative."""
    sign = 1 if kind == "max_degradation" else -1
    # The bound is amount + share × |baseline|, of which one part is 0.
    amount = 0.0 if allowance.relative else allowance.amount
    share = allowance.amount if allowance.relative else 0.0
    of_degradation = cache(degradation.limits)  # the value and both its margins mostly ask for the same

    def limits(alpha: float) -> Limits:
        return with_sign(of_degradation(alpha, 0.0), sign)

    def margin_limits(alpha: float) -> Limits:
        low, high = of_degradation(alpha, sign * share)
        return sign * amount - high, sign * amount - low

    size = np.maximum(abs(degradation.own), abs(degradation.baseline))
    return Claim(
        kind=kind,
        value=sign * beyond_rounding(degradation.value, size),
        bound=amount + share * abs(degradation.baseline),
        size=size,
        unvarying=degradation.difference(1.0).unvarying,
        limits=limits,
        margin_limits=margin_limits,
        slope=-degradation.own_side,
        baseline_slope=degradation.baseline_side + sign * share * np.sign(degradation.baseline),
    )
