"""The records of results.json. Stored results must open in every later release: add fields, with defaults."""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalflow.result.figures import Figure

SCHEMA_VERSION = 1
ESTIMATED = "estimated."  # before a metric's id: the value to expect of rows that have no target yet
KEEP_ALL_SLICES = "`keep_slices: all`"  # the setting that messages name, where a result left slices out

Slice = dict[str, str | None]
RunStatus = Literal["passed", "failed", "ungated", "error"]
Purpose = Literal["release", "monitoring"]
GateStatus = Literal["passed", "failed", "warned", "skipped", "waived"]
BoundKind = Literal["min", "max", "max_degradation", "min_improvement", "max_gap", "min_ratio"]
FoundKind = Literal["regressed", "biased", "weak"]
ExampleKind = Literal["worst", "worsened", "to_wrong", "to_right"]
BETWEEN_SLICES: tuple[BoundKind, ...] = ("max_gap", "min_ratio")
CHANGES: tuple[BoundKind, ...] = ("max_degradation", "min_improvement")
FLOORS: tuple[BoundKind, ...] = ("min", "min_improvement", "min_ratio")


@dataclass(slots=True)
class MetricValue:
    """One metric of one model on one slice. `value` is null exactly when `undefined` gives the reason."""

    model: str | None
    metric: str
    slice: Slice
    rows: int
    value: float | None
    low: float | None = None
    high: float | None = None
    undefined: str | None = None


@dataclass(slots=True)
class Comparison:
    """Model − baseline on the same rows, with a two-sided p-value."""

    model: str
    baseline: str
    metric: str
    slice: Slice
    value: float | None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


@dataclass(slots=True, kw_only=True)
class SliceSummary:
    """One metric of one model over all the slices of a slicing, of which only `kept` have a record.

    Each slice counts once, whatever its rows. With a `baseline`, the figures are of model − baseline.
    """

    model: str | None
    baseline: str | None = None
    metric: str
    columns: list[str]
    slices: int
    kept: int
    undefined: int  # the slices without a value, which the figures leave out
    mean: float | None = None
    minimum: float | None = None
    p05: float | None = None
    p25: float | None = None
    median: float | None = None
    p75: float | None = None
    p95: float | None = None
    maximum: float | None = None
    # The slices whose value is better than the baseline's, and worse, by however little.
    better: int | None = None
    worse: int | None = None


@dataclass(slots=True, kw_only=True)
class Verdict:
    """What one gate says of one model on one slice. Of several bounds, the one with the least margin is given."""

    name: str
    model: str | None
    metric: str
    slice: Slice
    status: GateStatus
    message: str
    mode: Literal["point", "strict", "lenient"] = "point"
    severity: Literal["error", "warn"] = "error"
    against: str | None = None  # what a change is measured from, unless it is the baseline
    rows: int | None = None
    kind: BoundKind | None = None
    # What `kind` bounds: the metric's value, its degradation, its improvement, or a gap or ratio of slices.
    value: float | None = None
    low: float | None = None
    high: float | None = None
    bound: float | None = None
    margin: float | None = None  # from `value` to `bound`; negative on the wrong side
    too_few: int | None = None  # where a point gate passed on too few rows to tell: about how many it rests on
    # Where a change is bounded, and the metric has no good direction: the way in which `value` counts.
    towards: Literal["higher", "lower"] | None = None


@dataclass(slots=True)
class Finding:
    """One sentence that a reader should not miss. Prominent ones are shown beside the verdict."""

    code: str
    message: str
    model: str | None = None
    prominent: bool = False
    muted: bool = False  # by the config; reports then give only its code


@dataclass(slots=True, kw_only=True)
class Standing:
    """One model of a leaderboard."""

    model: str
    failed_gates: list[str] = field(default_factory=list)
    # How much worse than the leader it is, with an interval that allows for the number of models.
    behind: float | None = None
    low: float | None = None
    high: float | None = None
    is_tied: bool = False  # the rows cannot tell it from the leader


@dataclass(slots=True)
class Leaderboard:
    metric: str
    leader: str | None  # the selected model; without one, the best candidate
    standings: list[Standing]  # the best first


@dataclass(slots=True)
class Flips:
    """The rows that went from right to wrong between the baseline and a model, and back, whatever their weights."""

    model: str
    metric: str  # that is the share of right rows
    to_wrong: int
    to_right: int


@dataclass(slots=True, kw_only=True)
class FoundSlice:
    """A slice that `search` found. Where it `regressed`, the figures are of model − baseline."""

    model: str
    kind: FoundKind
    filter: str  # a SQL condition on the dataset's columns
    rows: int
    metric: str
    # These allow for the slice's having been picked.
    value: float
    low: float
    high: float
    p_value: float
    observed: float | None = None  # on the slice's rows, with no such allowance
    elsewhere: float | None = None  # on the other rows, less those of stronger slices of this kind


@dataclass(slots=True)
class Examples:
    """Rows of the dataset, the most extreme first. Only `examples` puts any in a result, and the history keeps none."""

    model: str
    kind: ExampleKind
    metric: str  # by which they are ordered
    columns: list[str]
    rows: list[list[str | float | None]]


@dataclass(slots=True)
class MetricInfo:
    """What a report needs to know about a metric, since its plugin may not be installed there."""

    meaning: str
    better: Literal["higher", "lower"] | None = None
    ideal: float | None = None
    has_own_table: bool = False  # among the figures, so the table of metrics leaves it out
    estimate_of: str | None = None  # if it is estimated without labels: the id of the metric that they will give

    @property
    def has_direction(self) -> bool:
        return bool(self.better) or self.ideal is not None

    def badness(self, value: Any, *, is_difference: bool = False) -> Any:
        """Of a number or an array, for sorting: the higher, the worse. Without a direction, the lowest comes first."""
        if self.ideal is not None and not self.better:
            return abs(value - (0 if is_difference else self.ideal))
        return value if self.better == "lower" else -value


@dataclass(slots=True)
class SlicingInfo:
    columns: list[str]
    over_time: bool = False


@dataclass(slots=True)
class Dropped:
    """Rows of one slice that lacked a value, and were left out for every model."""

    slice: Slice
    rows: int
    missing_target: int
    missing_prediction: int


@dataclass(slots=True, kw_only=True)
class Evaluation:
    name: str
    task: str
    status: RunStatus = "ungated"
    dataset: str = ""
    reference: str | None = None  # the name of the reference dataset
    target: str | None = None
    rows: int
    dropped_rows: int = 0
    unit: str = "row"  # what every count of rows in this evaluation counts
    models: list[str] = field(default_factory=list)
    baseline: str | None = None
    confidence: float | None = None  # null when intervals are off
    seed: int | None = None
    method: list[str] = field(default_factory=list)  # sentences on how the numbers were made
    slicings: list[SlicingInfo] = field(default_factory=list)
    metric_info: dict[str, MetricInfo] = field(default_factory=dict)
    metrics: list[MetricValue] = field(default_factory=list)
    reference_metrics: list[MetricValue] = field(default_factory=list)  # the same models on the reference dataset
    comparisons: list[Comparison] = field(default_factory=list)
    summaries: list[SliceSummary] = field(default_factory=list)  # where `metrics` or `comparisons` lack some slices
    gates: list[Verdict] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    trends: list[Figure] = field(default_factory=list)
    selected: str | None = None  # the model that `select` chose
    leaderboard: Leaderboard | None = None
    flips: list[Flips] = field(default_factory=list)
    found: list[FoundSlice] = field(default_factory=list)
    examples: list[Examples] = field(default_factory=list)

    def is_passed_over(self, model: str | None) -> bool:
        """Whether another candidate was selected, so that this one's failures block nothing."""
        return self.selected is not None and model not in (None, self.selected, self.baseline)


@dataclass(slots=True, kw_only=True)
class DatasetInfo:
    name: str
    source: str  # without credentials
    rows: int  # before any filter
    fingerprint: str  # `method:digest`
    files: int = 0


@dataclass(slots=True, kw_only=True)
class ModelInfo:
    """What identifies a model, where the config gives its `artifact` or its `version`."""

    evaluation: str
    name: str
    version: str | None = None
    artifact: str | None = None  # the path
    fingerprint: str | None = None  # `method:digest`


@dataclass(slots=True)
class PluginInfo:
    name: str  # its path, module or entry point
    version: str | None = None  # of the package that it came in
    fingerprint: str | None = None  # of its source file


@dataclass(slots=True, kw_only=True)
class Provenance:
    started: str = ""  # ISO 8601, UTC
    seconds: float = 0.0
    run_date: str = ""
    config_file: str | None = None
    config: str = ""  # YAML as written, without secrets
    vars: dict[str, str] = field(default_factory=dict)
    # For each key that reads `env` and bears on what is measured, a digest of what it read.
    environment: dict[str, str] = field(default_factory=dict)
    git_commit: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    datasets: list[DatasetInfo] = field(default_factory=list)
    models: list[ModelInfo] = field(default_factory=list)
    plugins: list[PluginInfo] = field(default_factory=list)


@dataclass(kw_only=True)
class RunRecord:
    schema_version: int = SCHEMA_VERSION
    name: str
    status: RunStatus
    purpose: Purpose = "release"  # whether the verdict is on shipping a model, or on one that is live
    title: str | None = None
    about: dict[str, str] = field(default_factory=dict)  # the config's own headings, each with its text
    error: str | None = None
    evaluations: list[Evaluation] = field(default_factory=list)
    provenance: Provenance = field(default_factory=Provenance)
