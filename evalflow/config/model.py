"""What a config may say. Short forms are expanded on the way in, so the rest of the program sees one shape."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from evalflow.config import forms
from evalflow.config.forms import Fraction, Name, Names, Whole

TaskName = Literal["regression", "binary", "multiclass", "count", "forecast", "series", "path"]
Format = Literal["parquet", "csv", "tsv", "jsonl", "json", "ipc", "excel", "delta"]
ClassColumns = Annotated[str | dict[str, str], BeforeValidator(forms.class_columns)]


class Section(BaseModel):
    # Deferred, so that start-up builds one validator, the whole config's, and not one more for each section.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)


def key(default: Any, description: str, **limits: Any) -> Any:
    """An optional key. Editors show its description."""
    return Field(default, description=description, **limits)


def section(kind: type[Section], description: str) -> Any:
    """An optional section, all of whose keys have defaults."""
    return Field(default_factory=kind.model_construct, description=description)


class DatasetSpec(Section):
    # Absolute once loaded, unless a URL.
    path: Names = key([], "A file, a list of files, a folder, a glob or an object-store URL.")
    format: Format | None = key(None, "The format, where the file's name does not tell it.")
    separator: Annotated[str, AfterValidator(forms.separator)] | None = key(None, "CSV: what separates the cells.")
    decimal: Literal[".", ","] | None = key(None, "The decimal mark of numbers that are stored as text.")
    encoding: Name | None = key(None, "The encoding of a text file, such as cp1252.")
    sheet: Name | None = key(None, "Excel: the sheet's name.")
    date_format: Name | None = key(None, "How dates are written, such as %d/%m/%Y.")
    missing: Annotated[list[str], BeforeValidator(forms.listed)] | None = key(
        None, "The spellings of a missing label or number, such as [NA]. [] says that NA is a label."
    )
    timezone: Annotated[str, AfterValidator(forms.time_zone)] | None = key(
        None, "The zone in which periods are cut and dates are read. Default: the clock as the data give it."
    )
    storage_options: dict[str, str] = key({}, "Settings and credentials for an object store.")
    database: Name | None = key(None, "The URI of a database.")
    query: Name | None = key(None, "The SQL query to run on the database.")
    filter: Name | None = key(None, "A SQL condition. Only the rows that meet it are evaluated.")
    columns: dict[str, Name] = key({}, "Derived columns: each new name with its SQL expression.")
    parameters: dict[str, str] = key({}, "Values for the `:name` placeholders of the query.")


class TargetSpec(Section):
    column: Name = Field(description="The column of true values.")
    dataset: Name | None = key(None, "Another dataset to look the true values up in.")
    key: Names = key([], "The column(s) to look them up by.")


class ModelSpec(Section):
    dataset: Name | None = key(None, "Another dataset that holds this model's columns, joined on `id`.")
    prediction: Name | None = key(None, "The column of predicted values, scores or labels.")
    score: Name | None = key(None, "Binary: the column of scores, whatever their values.")
    label: Name | None = key(None, "The column of predicted labels, even if they are numbers.")
    probabilities: ClassColumns | None = key(None, 'A pattern such as "p_{class}", class: column, or a list column.')
    logits: ClassColumns | None = key(None, "As `probabilities`, before the softmax.")
    classes: list[str] | None = key(None, "The classes of a list column, in its order.", min_length=2)
    threshold: float | None = key(None, "Binary: this model's own threshold.")
    lower: Name | None = key(None, "The column of the prediction interval's lower end.")
    upper: Name | None = key(None, "The column of the prediction interval's upper end.")
    level: Fraction | None = key(None, "The prediction interval's nominal level, such as 0.8.")
    n_features: Whole | None = key(None, "How many features the model has, for adjusted_r2.")

    fit: Literal["ols", "logistic", "poisson", "multilevel"] | None = key(None, "A model to fit here.")
    estimator: Name | None = key(None, "A scikit-learn-style class to fit here: package.module.Class.")
    params: dict[str, Any] = key({}, "The estimator's arguments.")
    features: Names = key([], "The columns to fit on. `a:b` is an interaction.")
    categorical: Names = key([], "Features that are categories, although they are numbers.")
    exposure: Name | None = key(None, "Poisson: the column of exposures.")
    group: Name | None = key(None, "Multilevel: the column of groups.")
    random_slopes: Names = key([], "Multilevel: the features whose slope varies by group.")
    errors: Literal["classical", "hc3"] | None = key(None, "The kind of standard error. Default: as the data need.")

    paths: dict[str, Names] | None = key(None, "Path analysis: each variable with its causes.", min_length=1)
    covariances: list[tuple[str, str]] = key([], "Path analysis: pairs of variables whose residuals covary.")

    @property
    def is_fitted(self) -> bool:
        return self.fit is not None or self.estimator is not None or self.paths is not None


class SliceColumn(Section):
    column: Name = Field(description="The column to slice by.")
    bins: Annotated[list[float], Field(min_length=1), AfterValidator(forms.rising)] | None = key(
        None, "The edges of left-closed bins."
    )
    # A Polars duration once loaded.
    every: Annotated[str, AfterValidator(forms.duration)] | None = key(None, "A period: 15min, 1h, 1d, 1w, 1mo, 1y.")


class SlicingSpec(Section):
    """One way to cut the rows: a column, or several crossed."""

    columns: list[Annotated[SliceColumn, BeforeValidator(forms.short_for("column"))]]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(part.column for part in self.columns)


Slicings = Annotated[list[Annotated[SlicingSpec, BeforeValidator(forms.slicing)]], BeforeValidator(forms.listed)]


class Allowance(Section):
    """A number, or a share of the baseline's absolute value (`2%` is amount 0.02, relative)."""

    amount: float
    relative: bool = False


Change = Annotated[Allowance, BeforeValidator(forms.allowance)]


class Waiver(Section):
    slice: dict[str, str | None] = key({}, "The slice whose failure is waived. Default: the whole dataset.")
    reason: Name = Field(description="Why the failure is accepted.")
    until: Annotated[date, BeforeValidator(forms.iso_date)] = Field(description="The last day of the waiver.")


class GateSlices(Section):
    """Where a gate applies: everywhere (`all`), on listed slicings, or on one slice. None of them: the whole."""

    all: bool = False
    slicings: Slicings = []
    one: dict[str, str | None] | None = None


class GateSpec(Section):
    metric: Name = Field(description="The metric's id.")  # in its canonical spelling once loaded
    name: Name | None = key(None, "Shown in reports.")
    models: Names | None = key(None, "The models to judge. Default: all but the baseline.")
    min: float | None = key(None, "The lowest value allowed.")
    max: float | None = key(None, "The highest value allowed.")
    max_degradation: Change | None = key(None, "How much worse than the baseline is allowed: 0.01 or 2%.")
    min_improvement: Change | None = key(None, "How much better than the baseline is required: 0.01 or 2%.")
    max_gap: float | None = key(None, "The largest difference allowed between two slices of a slicing.", ge=0)
    slices: Annotated[GateSlices, BeforeValidator(forms.gate_slices)] = section(
        GateSlices, "`all`, a list of slicings, or {column: value}. Default: the whole dataset."
    )
    min_rows: Whole = key(0, "Slices with fewer rows are skipped.")
    min_positives: Whole = key(0, "Slices with fewer positive rows are skipped.")
    max_failed_share: Fraction = key(0.0, "The share of slices that may fail.")
    mode: Literal["point", "strict", "lenient"] = key("point", "Judge the estimate, ask for proof, or for a breach.")
    severity: Literal["error", "warn"] = key("error", "Whether a breach fails the run.")
    on_undefined: Literal["fail", "skip"] = key("fail", "What an undefined value does.")
    against: Literal["pinned", "last_passed"] | None = key(None, "Compare with an earlier run, not the baseline.")
    waivers: list[Waiver] = key([], "Failures that are accepted for a time.")


class MaxMissing(Section):
    target: Fraction = key(0.0, "The share of rows that may lack a true value.")
    prediction: Fraction = key(0.0, "The share of rows that may lack a prediction.")


class IntervalSpec(Section):
    enabled: bool = True
    confidence: Fraction = key(0.95, "The confidence level.")
    seed: Whole = key(0, "The same seed gives the same intervals.")


class CrossValidation(Section):
    enabled: bool = True
    folds: Whole = key(5, "The number of folds.", ge=2)
    repeats: Whole = key(1, "How often to draw the folds anew.", ge=1)
    seed: Whole = key(0, "The same seed gives the same folds.")
    column: Name | None = key(None, "A column that gives each row's fold.")
    train: Name | None = key(None, "A dataset to fit on, in place of folds.")


class EvaluationSpec(Section):
    task: TaskName = Field(description="What kind of prediction is evaluated.")
    dataset: str = key("", "The dataset's name. May be left out if there is only one.")  # filled in once loaded
    target: Annotated[TargetSpec, BeforeValidator(forms.short_for("column"))] | None = key(None, "The true values.")
    positive: str | None = key(None, "Binary: the positive label.")
    threshold: float | None = key(None, "Binary: a score at or above it is positive.")
    weight: Name | None = key(None, "A column of sampling weights.")
    frequency: Name | None = key(None, "A column of counts: the row stands for that many independent rows.")
    exposure: Name | None = key(None, "The target is a total over this column, and a prediction a rate for one unit.")
    id: Names = key([], "The column(s) that identify a row.")
    cluster: Name | None = key(None, "Rows that share this column are not independent.")
    time: Name | None = key(None, "The column that orders the rows.")
    series: Names = key([], "The column(s) that say which series a row belongs to.")
    max_missing: MaxMissing = section(MaxMissing, "The shares of rows that may lack a value.")
    models: dict[Name, Annotated[ModelSpec, BeforeValidator(forms.short_for("prediction"))]] = key({}, "By name.")
    baseline: Name | None = key(None, "The model that the others are compared with.")
    # In their canonical spellings once loaded.
    metrics: Names | None = key(None, "Metric ids. Default: the usual ones for the task.")
    slices: Slicings = key([], "Columns, lists of columns to cross, {column, bins} or {column, every}.")
    gates: list[GateSpec] = key([], "What must hold for the run to pass.")  # includes are already expanded
    intervals: Annotated[IntervalSpec, BeforeValidator(forms.switch)] = section(IntervalSpec, "`false`, or settings.")
    cross_validation: Annotated[CrossValidation, BeforeValidator(forms.switch)] = section(
        CrossValidation, "How fitted models are scored. `false`: on the rows that they were fitted to."
    )


class ReportSpec(Section):
    title: str | None = key(None, "The report's heading.")
    templates: Name | None = key(None, "A folder of templates that extend the bundled ones.")  # absolute once loaded


class ScheduleSpec(Section):
    cron: Annotated[str, AfterValidator(forms.cron_line)] = Field(description='When to run, such as "0 6 * * *".')
    timezone: Annotated[str, AfterValidator(forms.time_zone)] = key("UTC", "Such as Europe/Berlin.")
    keep: Whole | None = key(None, "How many report folders to keep. Default: all.", ge=1)
    timeout_minutes: float | None = key(None, "A run that takes longer is stopped, and recorded as an error.", gt=0)


class Notice(Section):
    url: Name = Field(description="An Apprise URL: Slack, Teams, email, a webhook.")
    when: Literal["failed", "changed", "always"] = key("failed", "`failed` includes errors.")


Notices = Annotated[list[Annotated[Notice, BeforeValidator(forms.short_for("url"))]], BeforeValidator(forms.listed)]


class Config(Section):
    name: Name = Field(description="Names the reports and the history. Default: the file's stem.")
    datasets: dict[Name, Annotated[DatasetSpec, BeforeValidator(forms.short_for("path"))]] = key({}, "By name.")
    evaluations: dict[Name, EvaluationSpec] = key({}, "By name.")
    plugins: Names = key([], "Python files or modules that declare metrics.")  # files are absolute once loaded
    vars: dict[str, str] = key({}, "Values for {{ name }}. `--var` overrides them.")
    report: ReportSpec = section(ReportSpec, "The report's title and templates.")
    history: Name | None = key(None, "The SQLite file that keeps every run.")  # absolute once loaded
    schedule: Annotated[ScheduleSpec, BeforeValidator(forms.short_for("cron"))] | None = key(None, "When to run.")
    notify: Notices = key([], "Where to send the verdict.")
