"""How much worse a model's value is than the baseline's, whichever way the metric points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalflow.engine.terms import Array, Value
from evalflow.intervals.distributions import Limits
from evalflow.intervals.estimates import Uncertain
from evalflow.metrics.definition import Metric

# From `baseline_factor`, the estimate of model − baseline_factor × baseline.
Difference = Callable[[Array | float], Uncertain]
Side = Array | int  # 1 where a higher value is worse, and −1 where a lower one is


@dataclass(frozen=True)
class Degradation:
    """For a loss, own − baseline. For a score, the reverse. With an ideal value, the change in the distance from it.

    All three are own_side × (own − own_ideal) − baseline_side × (baseline − baseline_ideal).
    """

    own: Array
    baseline: Array
    difference: Difference
    better: str | None  # None where the metric has an ideal value instead
    own_ideal: float = 0.0
    baseline_ideal: float = 0.0

    @classmethod
    def of(
        cls, metric: Metric, own: Array, baseline: Array, difference: Difference, levels: tuple[float | None, ...]
    ) -> "Degradation":
        """`levels` are the nominal levels of the model's and the baseline's prediction intervals."""
        if metric.better:
            return cls(own, baseline, difference, metric.better)
        own_ideal, baseline_ideal = levels if metric.aims_at_level else (metric.ideal, metric.ideal)
        assert own_ideal is not None and baseline_ideal is not None, "the config's checks refuse such a gate"
        return cls(own, baseline, difference, None, own_ideal, baseline_ideal)

    @property
    def own_side(self) -> Side:
        return self._side(self.own - self.own_ideal)

    @property
    def baseline_side(self) -> Side:
        return self._side(self.baseline - self.baseline_ideal)

    @property
    def value(self) -> Array:
        own_distance = self.own_side * (self.own - self.own_ideal)
        baseline_distance = self.baseline_side * (self.baseline - self.baseline_ideal)
        return np.asarray(own_distance - baseline_distance)

    def limits(self, alpha: float, less_share: float = 0.0) -> Limits:
        """Of the degradation − less_share × |baseline|. A bound that is a share of the baseline is uncertain too."""
        if self.better:
            return self._limits_on_sides(self.own_side, self.baseline_side, less_share, alpha)
        # Either value may truly lie on the other side of its ideal. Each limit allows for the one that matters to it.
        lows = [self._limits_on_sides(self.own_side, side, less_share, alpha)[0] for side in (1, -1)]
        highs = [self._limits_on_sides(side, self.baseline_side, less_share, alpha)[1] for side in (1, -1)]
        return np.minimum(*lows), np.maximum(*highs)

    def _side(self, from_ideal: Array) -> Side:
        if self.better:
            return 1 if self.better == "lower" else -1
        return np.where(from_ideal >= 0, 1, -1)

    def _limits_on_sides(self, own_side: Side, baseline_side: Side, less_share: float, alpha: float) -> Limits:
        """With the sides fixed, the quantity is own_side × (own − baseline_factor × baseline) + a constant."""
        baseline_factor = (baseline_side + less_share * np.sign(self.baseline)) * own_side
        constant = baseline_side * self.baseline_ideal - own_side * self.own_ideal
        low, high = with_sign(self.difference(baseline_factor).limits(alpha), own_side)
        return low + constant, high + constant


def distance_from_best(metric: Metric, value: Value, level: float | None) -> Value:
    """Lower is better, whichever way the metric points. `level` is that of the model's prediction interval."""
    if metric.better:
        return value if metric.better == "lower" else -value
    ideal = level if metric.aims_at_level else metric.ideal
    assert ideal is not None, "the config's checks refuse such a metric"
    return abs(value - ideal)


def with_sign(limits: Limits, sign: Array | int) -> Limits:
    """The limits of sign × the value."""
    low, high = limits
    return np.where(sign > 0, low, -high), np.where(sign > 0, high, -low)
