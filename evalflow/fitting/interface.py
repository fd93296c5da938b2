"""All that passes between fitting and the rest of an evaluation: rows go in; predictions and stated values come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from evalflow.data.rows import Rows
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
from evalflow.result.figures import Figure
from evalflow.result.records import Comparison, Finding
from evalflow.spec.sections import EvaluationSpec, GateSpec


class Gated(NamedTuple):
    """A gate, so that fitting can refuse one that a model would pass on no merit."""

    gate: GateSpec
    metric: Metric
    models: list[str]  # that it judges


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    spec: EvaluationSpec
    rows: Rows  # to be scored
    training: Rows | None  # of another dataset, in the same encoding, where the config names one
    metrics: Sequence[Metric]  # the task's; those that use a fit are stated for each model
    named: Sequence[MetricId]  # in the config; an argument may be `*`
    gates: Sequence[Gated]
    progress: Callable[[str, float | None], None]


@dataclass(frozen=True)
class FitValue:
    """One `fit.` value. `value` is None exactly when `undefined` gives the reason. An infinite `df` means z, not t."""

    id: MetricId
    value: float | None
    low: float | None = None
    high: float | None = None
    undefined: str | None = None
    std_error: float | None = None
    df: float | None = None


@dataclass(kw_only=True)
class Fitted:
    # ROW, FOLD (unless there are no folds), and a `model_column` for each output. The rows are in their order. Each
    # appears once for each repeat, and not at all if no fold scores it.
    # None where the models predict nothing.
    predictions: pl.DataFrame | None = None
    repeats: int = 1
    classes: tuple[str, ...] = ()  # the rows' own, then any that only a training dataset holds
    undefined: dict[str, str] = field(default_factory=dict)  # the models that have no predictions, and why
    in_sample: bool = False
    n_features: dict[str, int] = field(default_factory=dict)
    values: dict[str, list[FitValue]] = field(default_factory=dict)
    comparisons: list[Comparison] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    method: list[str] = field(default_factory=list)
