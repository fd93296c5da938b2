"""What fitting hands to the rest of an evaluation."""

from dataclasses import dataclass, field

import polars as pl

from evalflow.metrics.ids import MetricId
from evalflow.result.figures import Figure
from evalflow.result.records import Comparison, Finding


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
    # ROW, FOLD (unless there are no folds), and `model:prediction`, `:score`, `:probabilities`, `:label`, `:lower` or
    # `:upper`. A row appears once for each repeat, and not at all if no fold scores it. None for path models.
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
