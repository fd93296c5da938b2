"""Each metric's values and differences over the slices of a slicing, as arrays. Records are made of any of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from evalflow.data.slicing import Slicing
from evalflow.engine.terms import Array
from evalflow.intervals.differences import Paired
from evalflow.intervals.distributions import Limits, no_limits
from evalflow.intervals.estimates import Estimate, Stated, Uncertain
from evalflow.intervals.quantiles import PairedQuantiles
from evalflow.metrics.ids import MetricId
from evalflow.pipeline.measuring import Measured
from evalflow.result.numbers import numbers
from evalflow.result.records import Comparison, MetricValue


@dataclass(frozen=True, eq=False)
class Values:
    """Of one model and metric."""

    model: str | None
    metric: MetricId
    slicing: Slicing
    estimate: Estimate | Stated
    alpha: float

    @property
    def value(self) -> Array:
        return self.estimate.value

    def records(self, positions: Array) -> list[MetricValue]:
        low, high = self.estimate.limits(self.alpha)
        listed = positions.tolist()
        columns = (
            map(self.slicing.slices.__getitem__, listed),
            self.slicing.rows[positions].tolist(),
            *(numbers(each[positions]) for each in (self.value, low, high)),
            map(self.estimate.undefined.__getitem__, listed),
        )
        return list(map(partial(MetricValue, self.model, str(self.metric)), *columns))


@dataclass(frozen=True, eq=False)
class Differences:
    """Of one model from the baseline, in one metric."""

    own: Values
    baseline: Values
    difference: Uncertain

    @property
    def metric(self) -> MetricId:
        return self.own.metric

    @property
    def slicing(self) -> Slicing:
        return self.own.slicing

    @property
    def value(self) -> Array:
        return self.difference.value

    @property
    def _paired(self) -> Paired | PairedQuantiles | None:
        """Two fits to the same rows are neither independent nor paired here, so their difference has no interval."""
        return self.difference if isinstance(self.difference, Paired | PairedQuantiles) else None

    @cached_property
    def limits(self) -> Limits:
        return self._paired.limits(self.own.alpha) if self._paired else no_limits(self.value)

    @cached_property
    def p_value(self) -> Array:
        return self._paired.p_value if self._paired else np.full(len(self.value), np.nan)

    def records(self, positions: Array) -> list[Comparison]:
        assert self.own.model and self.baseline.model
        slices = map(self.slicing.slices.__getitem__, positions.tolist())
        columns = (numbers(each[positions]) for each in (self.value, *self.limits, self.p_value))
        return list(map(partial(Comparison, self.own.model, self.baseline.model, str(self.metric)), slices, *columns))


def values_of(measured: Measured) -> list[Values]:
    """In the order of the config's metrics, whichever rows each rests on."""
    alpha = 1 - measured.sliced.plan.spec.intervals.confidence
    found = [Values(*key, each, alpha) for part in measured.parts for key, each in part.measurements.estimates.items()]
    if not measured.others:
        return found
    expansions = {asked: each for part in measured.parts for asked, each in part.measurements.expansions.items()}
    ids = [each for asked in measured.sliced.plan.metrics for each in expansions.get(asked, ())]
    places = {each: place for place, each in enumerate(ids)}
    return sorted(found, key=lambda each: places.get(each.metric, len(ids)))


def differences_of(measured: Measured, values: list[Values]) -> Iterator[Differences]:
    """Except those that the fits have tested themselves."""
    by_key = {(each.model, each.metric, each.slicing): each for each in values}
    for part in measured.parts:
        measurements = part.measurements
        baseline = measurements.baseline
        tested = {(each.model, each.metric) for each in part.sliced.fitted.comparisons}
        for key in measurements.estimates:
            model, metric, slicing = key
            if not (model and baseline) or model == baseline or metric in measurements.model_blind:
                continue
            if (model, str(metric)) not in tested and (other := by_key.get((baseline, metric, slicing))):
                yield Differences(by_key[key], other, measurements.difference(key))
