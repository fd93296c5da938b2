"""What a task is given, and gives back, if its metrics compare the dataset with the reference."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple

from evalflow.data.rows import Rows
from evalflow.data.slicing import Slicing
from evalflow.intervals.estimates import Estimate
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Key
from evalflow.result.records import Slice
from evalflow.tasks.diagnosis import Diagnosis, Spec


class SlicedRows(NamedTuple):
    rows: Rows
    slicings: list[Slicing]  # the whole dataset first


@dataclass(frozen=True)
class BothDatasets(Generic[Spec]):
    spec: Spec
    metrics: list[MetricId]  # those that use `distributions`; a `*` is not yet expanded
    own: SlicedRows
    reference: SlicedRows  # by the same slicings, in the same order
    scratch: Path
    progress: Callable[[float], None]  # is told the share that is done


@dataclass
class Compared:
    expansions: dict[MetricId, list[MetricId]] = field(default_factory=dict)  # what each metric stands for
    estimates: dict[Key, Estimate] = field(default_factory=dict)
    vanished: dict[Slicing, list[tuple[Slice, int]]] = field(default_factory=dict)  # as in `Measurements`
    diagnosis: Diagnosis | None = None  # in place of that of `diagnose`
