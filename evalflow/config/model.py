"""What a config may say. Short forms are expanded on the way in, so the rest of the program sees one shape."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

TaskName = Literal["regression", "binary", "multiclass", "count", "forecast", "series", "path"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class DatasetSpec(Section):
    path: list[str] = []  # absolute once loaded, unless a URL
    format: Literal["parquet", "csv", "tsv", "jsonl", "json", "ipc", "excel", "delta"] | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_format: str | None = None
    storage_options: dict[str, str] = {}
    database: str | None = None
    query: str | None = None
    filter: str | None = None
    columns: dict[str, str] = {}
    parameters: dict[str, str] = {}  # values for the `:name` placeholders of `query`


class TargetSpec(Section):
    column: str
    dataset: str | None = None
    key: list[str] = []


class ModelSpec(Section):
    dataset: str | None = None
    prediction: str | None = None
    label: str | None = None
    probabilities: str | dict[str, str] | None = None
    logits: str | dict[str, str] | None = None
    classes: list[str] | None = None
    threshold: float | None = None
    lower: str | None = None
    upper: str | None = None
    n_features: int | None = None

    fit: Literal["ols", "logistic", "poisson", "multilevel"] | None = None
    estimator: str | None = None
    params: dict[str, Any] = {}
    features: list[str] = []
    categorical: list[str] = []
    exposure: str | None = None
    group: str | None = None
    random_slopes: list[str] = []
    errors: Literal["classical", "hc3"] = "classical"

    paths: dict[str, list[str]] | None = None
    covariances: list[tuple[str, str]] = []

    @property
    def is_fitted(self) -> bool:
        return self.fit is not None or self.estimator is not None or self.paths is not None


class SliceColumn(Section):
    column: str
    bins: list[float] | None = None
    every: str | None = None  # a Polars duration


class SlicingSpec(Section):
    """One way to cut the rows: a column, or several crossed."""

    columns: list[SliceColumn]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(part.column for part in self.columns)


class Allowance(Section):
    """A number, or a share of the baseline's absolute value (`2%` is amount 0.02, relative)."""

    amount: float
    relative: bool = False


class Waiver(Section):
    slice: dict[str, str | None] = {}
    reason: str
    until: date


class GateSlices(Section):
    """Where a gate applies: everywhere (`all`), on listed slicings, or on one slice. None of them: the whole."""

    all: bool = False
    slicings: list[SlicingSpec] = []
    one: dict[str, str | None] | None = None


class GateSpec(Section):
    metric: str  # in its canonical spelling once loaded
    name: str | None = None
    models: list[str] | None = None
    min: float | None = None
    max: float | None = None
    max_degradation: Allowance | None = None
    min_improvement: Allowance | None = None
    max_gap: float | None = None
    slices: GateSlices = GateSlices()
    min_rows: int = 0
    min_positives: int = 0
    max_failed_share: float = 0.0
    mode: Literal["point", "strict", "lenient"] = "point"
    severity: Literal["error", "warn"] = "error"
    on_undefined: Literal["fail", "skip"] = "fail"
    against: Literal["pinned", "last_passed"] | None = None
    waivers: list[Waiver] = []


class MaxMissing(Section):
    target: float = 0.0  # shares, not percentages
    prediction: float = 0.0


class IntervalSpec(Section):
    enabled: bool = True
    confidence: float = 0.95
    seed: int = 0


class CrossValidation(Section):
    enabled: bool = True
    folds: int = 5
    repeats: int = 1
    seed: int = 0
    column: str | None = None
    train: str | None = None


class EvaluationSpec(Section):
    task: TaskName
    dataset: str = ""  # filled in once loaded
    target: TargetSpec | None = None
    positive: str | None = None
    threshold: float | None = None
    weight: str | None = None
    id: list[str] = []
    cluster: str | None = None
    time: str | None = None
    series: list[str] = []
    max_missing: MaxMissing = MaxMissing()
    models: dict[str, ModelSpec] = {}
    baseline: str | None = None
    metrics: list[str] | None = None  # canonical spellings once loaded
    slices: list[SlicingSpec] = []
    gates: list[GateSpec] = []  # includes are already expanded
    intervals: IntervalSpec = IntervalSpec()
    cross_validation: CrossValidation = CrossValidation()


class ReportSpec(Section):
    title: str | None = None
    templates: str | None = None  # a folder, absolute once loaded


class Config(Section):
    name: str
    datasets: dict[str, DatasetSpec]
    evaluations: dict[str, EvaluationSpec]
    plugins: list[str] = []  # module names, or absolute paths of files once loaded
    vars: dict[str, str] = {}
    report: ReportSpec = ReportSpec()
    history: str | None = None
