"""A gate, with its names resolved."""

from dataclasses import dataclass
from typing import Any

from evalflow.data.slicing import Slicing
from evalflow.metrics.ids import MetricId
from evalflow.result.records import GateStatus, Slice, Verdict
from evalflow.spec.sections import GateSpec


@dataclass(frozen=True)
class Gate:
    name: str
    spec: GateSpec
    metric: MetricId  # a `*` in it is not yet expanded
    models: list[str | None]  # None stands for the data itself, in a task that has no models
    slicings: list[Slicing | None]  # None stands for folds where there are none
    selects_among: int = 0  # with `select`, the number of candidates, of which one that passes is enough
    obstacle: str | None = None  # why it fails whatever was measured
    cluster: str | None = None  # the evaluation's column
    time: str | None = None  # likewise

    def is_by_cluster(self, slicing: Slicing) -> bool:
        """Whether each slice lies within one cluster."""
        whole_columns = [each.column for each in slicing.spec.columns if not each.cuts]
        return self.cluster in whole_columns

    def verdict(
        self, model: str | None, metric: MetricId, slice: Slice, status: GateStatus, message: str, **numbers: Any
    ) -> Verdict:
        if metric.metric.estimate_of and "kind" in numbers:
            message += " This is an estimate, made without labels."
        return Verdict(
            name=self.name,
            model=model,
            metric=str(metric),
            slice=slice,
            status=status,
            message=message,
            mode=self.spec.mode,
            severity=self.spec.severity,
            against=self.spec.against,
            **numbers,
        )
