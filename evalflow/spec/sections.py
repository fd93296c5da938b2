"""What a config may say. Short forms are expanded on the way in, so the rest of the program sees one shape."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema
from pydantic_core import core_schema

from evalflow.spec import forms
from evalflow.spec.forms import Fraction, Name, Names, Whole
from evalflow.spec.models import ModelSpec
from evalflow.spec.section import Section, key, section

Format = Literal["parquet", "csv", "tsv", "jsonl", "json", "ipc", "excel", "delta", "trec"]

EVERY_MODEL = "*"  # under `models`: each one that `long` data holds, and the config does not name

# Of a section whose keys depend on the task. It is validated by itself, before the section that holds it.
_VALIDATED = GetPydanticSchema(lambda kind, _handler: core_schema.is_instance_schema(kind))
_MINUTES_OF_A_YEAR = 366 * 24 * 60


class DatasetSpec(Section):
    # Absolute once loaded, unless a URL.
    path: Names = key([], "A file, a list of files, a folder, a glob or an object-store URL.")
    format: Format | None = key(None, "The format, where the file's name does not tell it.")
    separator: Annotated[str, AfterValidator(forms.separator)] | None = key(None, "CSV: what separates the cells.")
    header: Annotated[bool | list[Name], BeforeValidator(forms.header)] | None = key(
        None, "For a file without one: false (column_1, column_2 ...), or a list of names. Default: as the file shows."
    )
    list_separator: Name | None = key(None, "What separates the labels within a cell, such as | in a|b.")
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


class SliceColumn(Section):
    column: Name = Field(description="The column to slice by.")
    bins: Annotated[list[float], Field(min_length=1), AfterValidator(forms.rising)] | None = key(
        None, "The edges of left-closed bins."
    )
    # A Polars duration once loaded.
    every: Annotated[str, AfterValidator(forms.duration)] | None = key(None, "A period: 15min, 1h, 1d, 1w, 1mo, 1y.")
    quantiles: Whole | None = key(None, "So many bins of equal size: 10 gives deciles.", ge=2, le=1000)

    @property
    def cuts(self) -> list[str]:
        """The keys that join its values into ranges."""
        return [name for name in forms.CUTS if getattr(self, name)]


class SlicingSpec(Section):
    """One way to cut the rows: a column, or several crossed."""

    columns: list[Annotated[SliceColumn, BeforeValidator(forms.short_for("column"))]]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(part.column for part in self.columns)

    @property
    def without_periods(self) -> "SlicingSpec":
        return SlicingSpec(columns=[part for part in self.columns if not part.every])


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
    """Where a gate applies: everywhere, on found slices, on listed slicings, or on one slice. Otherwise the whole."""

    all: bool = False
    found: bool = False
    slicings: Slicings = Field(default_factory=list)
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
    min_ratio: Fraction | None = key(None, "Every slice's value must be at least this share of the highest.")
    relative_to: dict[str, str | None] | str | None = key(
        None, "For min_ratio and max_gap: the slice that the others are compared with, as {column: value}."
    )
    slices: Annotated[GateSlices, BeforeValidator(forms.gate_slices)] = section(
        GateSlices, "`all`, `found`, a list of slicings, or {column: value}. Default: the whole dataset."
    )
    min_rows: Whole = key(0, "Slices with fewer rows are skipped.")
    min_positives: Whole = key(0, "Slices with fewer positive rows are skipped.")
    max_failed_share: Fraction = key(0.0, "The share of slices that may fail.")
    mode: Literal["point", "strict", "lenient"] = key("point", "Judge the estimate, ask for proof, or for a breach.")
    severity: Literal["error", "warn"] = key("error", "Whether a breach fails the run.")
    on_undefined: Literal["fail", "skip"] = key("fail", "What an undefined value does.")
    against: Literal["pinned", "last_passed", "reference"] | None = key(
        None, "Compare with the same model in an earlier run or on the `reference` dataset, not with the baseline."
    )
    waivers: list[Waiver] = key([], "Failures that are accepted for a time.")

    @property
    def earlier_run(self) -> str | None:
        """The kind of run in the history that it compares with, if any."""
        return None if self.against == "reference" else self.against


class MaxMissing(Section):
    target: Fraction = key(0.0, "The share of rows that may lack a true value.")
    prediction: Fraction = key(0.0, "The share of rows that may lack a prediction.")


class SearchSpec(Section):
    all: bool = False
    columns: Names = key([], "The columns in which to look for slices.")


class ExamplesSpec(Section):
    rows: Whole = key(20, "How many rows each list holds.", ge=1, le=1000)
    show: Names = key([], "The columns to show beside each row's id.")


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
    """The keys that evaluations have in common. A task may add its own, in a subclass, and refuse some of these."""

    task: Name = Field(description="What kind of prediction is evaluated.")
    dataset: str = key("", "The dataset's name. May be left out if there is only one.")  # filled in once loaded
    reference: Name | None = key(None, "Another dataset with the same columns, such as a validation set.")
    target: Annotated[TargetSpec, BeforeValidator(forms.short_for("column"))] | None = key(None, "The true values.")
    weight: Name | None = key(None, "A column of sampling weights.")
    frequency: Name | None = key(None, "A column of counts: the row stands for that many independent rows.")
    exposure: Name | None = key(None, "The target is a total over this column, and a prediction a rate for one unit.")
    id: Names = key([], "The column(s) that identify a row.")
    long: Name | None = key(None, "The dataset has a row for each id and model, and this column names the model.")
    cluster: Name | None = key(None, "Rows that share this column are not independent.")
    time: Name | None = key(None, "The column that orders the rows.")
    series: Names = key([], "The column(s) that say which series a row belongs to.")
    max_missing: MaxMissing = section(MaxMissing, "The shares of rows that may lack a value.")
    models: dict[Name, Annotated[ModelSpec, _VALIDATED]] = key({}, "By name.")
    baseline: Name | None = key(None, "The model that the others are compared with.")
    # In their canonical spellings once loaded.
    select: Name | None = key(None, "A metric to rank the candidates by. The best that passes its gates is selected.")
    metrics: Names | None = key(None, "Metric ids. Default: the usual ones for the task.")
    slices: Slicings = key([], "Columns, lists of columns to cross, or a column with bins, quantiles or every.")
    keep_slices: Literal["asked", "all"] = key(
        "asked", "Of thousands of slices, the result keeps what the config asks for and sums up the rest; or `all`."
    )
    search: Annotated[SearchSpec | None, BeforeValidator(forms.search)] = key(
        None, "`all`, or the columns in which to look for slices where a model does badly."
    )
    examples: Annotated[ExamplesSpec | None, BeforeValidator(forms.examples)] = key(
        None, "Lists the worst and the flipped rows. Without it, no output holds a row."
    )
    gates: list[GateSpec] = key([], "What must hold for the run to pass.")  # includes are already expanded
    intervals: Annotated[IntervalSpec, BeforeValidator(forms.switch)] = section(IntervalSpec, "`false`, or settings.")
    cross_validation: Annotated[CrossValidation, BeforeValidator(forms.switch)] = section(
        CrossValidation, "How fitted models are scored. `false`: on the rows that they were fitted to."
    )

    @property
    def candidates(self) -> list[str]:
        return [name for name in self.models if name != self.baseline]

    @property
    def datasets_named(self) -> dict[tuple[str, ...], str]:
        """Every dataset that it reads, by the keys that name it."""
        named: dict[tuple[str, ...], str | None] = {
            ("dataset",): self.dataset,
            ("reference",): self.reference,
            ("target", "dataset"): self.target.dataset if self.target else None,
            ("cross_validation", "train"): self.cross_validation.train,
            **{("models", name, "dataset"): model.joined_dataset for name, model in self.models.items()},
        }
        return {keys: name for keys, name in named.items() if name}

    @property
    def long_models(self) -> list[str]:
        """Those that have rows of their own in the dataset."""
        return [name for name, each in self.models.items() if self.long and not (each.is_fitted or each.joined_dataset)]

    def with_every_model(self, names: Iterable[str]) -> Self:
        """With these in the place of `*`, unless they are named already."""
        if not self.long or EVERY_MODEL not in self.models:
            return self
        named = {name: model for name, model in self.models.items() if name != EVERY_MODEL}
        others = {name: self.models[EVERY_MODEL] for name in names if name not in named}
        return self.model_copy(update={"models": named | others})

    @property
    def named_metrics(self) -> list[str]:
        """The ids under `metrics`, in the gates and under `select`."""
        return [*(self.metrics or ()), *(gate.metric for gate in self.gates), *filter(None, [self.select])]

    @property
    def listed_slicings(self) -> list[SlicingSpec]:
        """Those under `slices`, and then those that gates list. One may stand twice."""
        return [*self.slices, *(slicing for gate in self.gates for slicing in gate.slices.slicings)]

    def judged_by(self, gate: GateSpec) -> list[str]:
        """A lone model can be worse than on the reference, even if it is called the baseline."""
        if gate.models is not None:
            return gate.models
        return self.candidates or (list(self.models) if gate.against == "reference" else [])

    @property
    def fits_models(self) -> bool:
        return any(model.is_fitted for model in self.models.values())


class ReportSpec(Section):
    title: str | None = key(None, "The report's heading.")
    about: dict[str, str] = key({}, "Headings with their text, such as Purpose, Owner and Limitations.")
    mute: Names = key([], "The codes of findings that the reports are not to spell out.")
    templates: Name | None = key(None, "A folder of templates that extend the bundled ones.")  # absolute once loaded


class RetrySpec(Section):
    every_minutes: float = Field(description="The pause between two tries.", gt=0, le=_MINUTES_OF_A_YEAR)
    for_minutes: float = Field(description="How long to wait in all, from the first try.", gt=0, le=_MINUTES_OF_A_YEAR)


class ScheduleSpec(Section):
    cron: Annotated[str, AfterValidator(forms.cron_line)] = Field(description='When to run, such as "0 6 * * *".')
    timezone: Annotated[str, AfterValidator(forms.time_zone)] = key("UTC", "Such as Europe/Berlin.")
    keep: Whole | None = key(None, "How many report folders to keep. Default: all.", ge=1)
    timeout_minutes: float | None = key(None, "A run that takes longer is stopped, and recorded as an error.", gt=0)
    retry: RetrySpec | None = key(None, "Waits for late data before a run is recorded.")


class Notice(Section):
    url: Name = Field(description="An Apprise URL: Slack, Teams, email, a webhook.")
    when: Literal["failed", "changed", "always"] = key("failed", "`failed` includes errors.")


Notices = Annotated[list[Annotated[Notice, BeforeValidator(forms.short_for("url"))]], BeforeValidator(forms.listed)]


class Config(Section):
    name: Name = Field(description="Names the reports and the history. Default: the file's stem.")
    datasets: dict[Name, Annotated[DatasetSpec, BeforeValidator(forms.short_for("path"))]] = key({}, "By name.")
    evaluations: dict[Name, Annotated[EvaluationSpec, _VALIDATED]] = key({}, "By name.")
    # Files are absolute once loaded.
    plugins: Names = key([], "Python files or modules that declare metrics, tasks or exporters.")
    vars: dict[str, str] = key({}, "Values for {{ name }}. `--var` overrides them.")
    report: ReportSpec = section(ReportSpec, "The report's title, introduction, muted findings and templates.")
    purpose: Literal["release", "monitoring"] | None = key(
        None, "Whether the verdict speaks of shipping or of a live model. Default: as the other keys suggest."
    )
    history: Name | None = key(None, "The SQLite file that keeps every run.")  # absolute once loaded
    schedule: Annotated[ScheduleSpec, BeforeValidator(forms.short_for("cron"))] | None = key(None, "When to run.")
    notify: Notices = key([], "Where to send the verdict.")
    # Once loaded, this is empty, and the exporters stand beside the config.
    export: list[dict[str, Any]] = key(
        [], "Other systems to send the result to, such as {mlflow: {experiment: churn}}."
    )
