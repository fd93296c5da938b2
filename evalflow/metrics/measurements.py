"""Every metric's value for every model and slice, with its uncertainty: all that gates read of a run."""

from dataclasses import dataclass, field, replace

import numpy as np

from evalflow.data.slicing import Slicing
from evalflow.engine.terms import Array
from evalflow.intervals.differences import Paired, Unpaired
from evalflow.intervals.estimates import Estimate, Stated, Uncertain
from evalflow.intervals.quantiles import PairedQuantiles, QuantileEstimate
from evalflow.metrics.ids import MetricId
from evalflow.metrics.on_reference import OnReference
from evalflow.result.records import Slice

Key = tuple[str | None, MetricId, Slicing]  # the model is None in a task that has no models


@dataclass(frozen=True)
class Disagreements:
    """In each slice, the rows on which a model and the baseline differ."""

    rows: Array
    agreements: dict[frozenset[str], Array]  # for each output, by the model's columns that hold it

    def fewest(self, read: frozenset[str] | None = None) -> Array:
        """Of the outputs that a metric has `read`, the one that differs least: few disagreements widen an interval."""
        bearing = [count for columns, count in self.agreements.items() if read and columns & read]
        return np.asarray(self.rows - np.max(bearing or list(self.agreements.values()), axis=0, initial=0))

    def are_none(self) -> Array:
        """Whether some outputs could be compared, and all of those agree on every row."""
        return np.asarray(
            np.all([self.fewest() == 0, *(count == self.rows for count in self.agreements.values())], axis=0)
        )


@dataclass
class Measurements:
    whole: Slicing
    baseline: str | None = None
    confidence: float = 0.95
    dataset_rows: int = 0  # before any filter
    levels: dict[str | None, float | None] = field(default_factory=dict)  # of each model's prediction interval
    estimates: dict[Key, Estimate | Stated] = field(default_factory=dict)
    expansions: dict[MetricId, list[MetricId]] = field(default_factory=dict)  # what `*` stands for
    disagreements: dict[tuple[str | None, Slicing], Disagreements] = field(default_factory=dict)  # with the baseline
    positives: dict[Slicing, Array] = field(default_factory=dict)  # if a gate asks
    model_blind: set[MetricId] = field(default_factory=set)  # metrics whose formula read nothing of a model
    on_reference: dict[Key, OnReference] = field(default_factory=dict)  # if a gate asks
    # Where a task compares the datasets: the reference's slices that the data should have, each with its rows there.
    vanished: dict[Slicing, list[tuple[Slice, int]]] = field(default_factory=dict)

    def level(self, model: str | None, metric: MetricId) -> float | None:
        """The nominal level of the model's interval that the metric reads."""
        return metric.level or self.levels.get(model)

    def difference(self, key: Key, baseline_factor: Array | float = 1.0) -> Uncertain:
        """Model − `baseline_factor` × baseline."""
        model, metric, slicing = key
        own = self.estimates[key]
        other = self.estimates[self.baseline, metric, slicing]
        if isinstance(own, Estimate) and isinstance(other, Estimate) and (model, slicing) in self.disagreements:
            if isinstance(own, QuantileEstimate) and isinstance(other, QuantileEstimate):
                return PairedQuantiles(own, other, baseline_factor)
            return Paired(own, other, self.disagreements[model, slicing].fewest(own.outputs_read), baseline_factor)
        return Unpaired(own, other, baseline_factor)

    def with_more_rows(self, key: Key, size_factor: Array) -> "Measurements":
        """What so many times the rows would show of one model and the baseline, if their values held."""
        _, metric, slicing = key
        keys = {key, (self.baseline, metric, slicing)} & self.estimates.keys()
        return replace(self, estimates={each: self.estimates[each].with_more_rows(size_factor) for each in keys})
