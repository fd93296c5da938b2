"""What a task is: all that evalflow knows of one kind of prediction. Nothing outside its folder knows its name."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import polars as pl

from evalflow.core.columns import ROW, TARGET, TIME, is_model_column, model_column
from evalflow.data.catalog import Catalog
from evalflow.data.checks import finite, is_absent, present
from evalflow.data.inputs import ColumnLister, Input, Opened, id_and_key_inputs
from evalflow.data.opening import open_joined
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term
from evalflow.fitting.interface import FitRequest, Fitted
from evalflow.metrics.definition import Metric, Parameter
from evalflow.metrics.ids import MetricId
from evalflow.metrics.losses import Bias, Loss
from evalflow.spec.models import ModelSpec, Prediction
from evalflow.spec.section import Problem
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.array_traits import ArrayTraits, Suitability
from evalflow.tasks.comparing import BothDatasets, Compared
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.tuning import Tuner

if TYPE_CHECKING:
    from evalflow.tasks.calibration import Calibrator
    from evalflow.tasks.hints import FoundColumns, Hints

Spec = TypeVar("Spec", bound=EvaluationSpec)


class Task(Generic[Spec]):
    """Subclass this, give it a `name`, and change what differs.

    As it stands it is a task of numbers: it reads a numeric target, and a numeric column for each of a model's outputs.
    Its methods are in the order in which a run calls them.
    """

    name: ClassVar[str]
    spec: ClassVar[type[EvaluationSpec]] = EvaluationSpec  # a subclass adds the task's own keys
    refused_keys: ClassVar[tuple[str, ...]] = ("exposure",)  # of those that evaluations have in common
    model_forms: ClassVar[Sequence[type[ModelSpec]]] = (Prediction,)  # `name: column` stands for the first
    metrics: ClassVar[Sequence[Metric | ModuleType]] = ()  # beside those that name this task themselves
    default_metrics: ClassVar[Sequence[str]] = ()
    is_ordered: ClassVar[bool] = False  # the rows' order means time, even without a `time` column
    may_lack_target: ClassVar[bool] = False  # `role_columns` copes with a target that is blank in every row
    has_estimates: ClassVar[bool] = False  # it has a `calibrator`, and so `estimated.` metrics
    has_positives: ClassVar[bool] = False  # a target of 1 marks a positive row, which `min_positives` counts
    has_intervals: ClassVar[bool] = True
    target_is: ClassVar[str] = "a target"  # in the finding on rows without one

    # The config

    @property
    def keys(self) -> list[str]:
        return [key for key in self.spec.model_fields if key not in self.refused_keys]

    @property
    def has_losses(self) -> bool:
        return "models" in self.keys and type(self).losses is not Task.losses

    def problems(self, spec: Spec) -> Iterator[Problem]:
        """What is wrong with the keys together. Pydantic has already checked each by itself."""
        is_label_free = self.awaits_target(spec) and spec.named_metrics  # each of these is then checked
        for key in ("models",) if is_label_free else ("target", "models"):
            if key in self.keys and not getattr(spec, key):
                yield Problem(f"The task {self.name} needs `{key}`. Add it.", (key,), is_absence=True)

    def awaits_target(self, spec: Spec) -> bool:
        """Whether rows without a target still serve the metrics that need none. A fit predicts no such row."""
        return self.may_lack_target and not self.is_ordered and not spec.fits_models

    def why_inapplicable(self, spec: Spec, model: str, metric_id: MetricId) -> str | None:
        """Why no gate can judge the model by this metric, where the config alone shows that."""
        return None

    def row_key(self, spec: Spec) -> list[Input]:
        """The columns that say which rows of `long` data belong together."""
        if self.is_ordered and spec.time and not spec.id:
            return [*(Input(column, "text") for column in spec.series), Input(spec.time, "time")]
        return [Input(column, "text") for column in spec.id]

    def parameters_of(self, metric: Metric) -> Sequence[Parameter]:
        return metric.own_parameters

    def check_arguments(self, metric_id: MetricId) -> None:
        """Raises ConfigError if a metric's arguments do not go together."""

    def adapt_metric(self, spec: Spec, metric_id: MetricId) -> MetricId:
        """The id as one evaluation means it: a metric that `points_by_argument` gets its direction here.

        Raises ConfigError if its arguments do not suit the evaluation.
        """
        return metric_id

    def default_metrics_of(self, spec: Spec) -> Sequence[str]:
        return self.default_metrics

    def settings(self, spec: Spec) -> dict[str, Any]:
        """By key, what gives the numbers their meaning. A change fails the gates against earlier runs."""
        return spec.model_dump(exclude=set(EvaluationSpec.model_fields))

    def model_settings(self, spec: Spec, model: str) -> dict[str, Any]:
        """The same for one model. Two models with the same columns must differ in these."""
        return {}

    def own_slice_columns(self, spec: Spec) -> list[str]:
        """Columns that its own keys name. The rows are sliced by each, and `diagnose` can read those slices."""
        return []

    def made_columns(self, spec: Spec) -> list[str]:
        """Columns to slice by that are not read from the dataset. `regroup` adds each, named as `slice_input` does."""
        return []

    # The rows

    def numbers(self, spec: Spec) -> dict[str, Input]:
        """The dataset's column behind each role column. One that a subclass adds becomes a role of that name."""
        numbers = {TARGET: Input(spec.target.column, "number", spec.target.dataset)} if spec.target else {}
        for name, model in spec.models.items():
            for role, column in model.columns.items():
                numbers[model_column(name, role)] = Input(column, "number", model.joined_dataset)
        return numbers

    def inputs(self, spec: Spec, columns_of: ColumnLister) -> list[Input]:
        """The columns to read, each with the type that it should have."""
        return list(self.numbers(spec).values())

    def ids(self, spec: Spec, inputs: Sequence[Input]) -> list[Input]:
        """The columns that `open` reads beside the inputs, to tell rows apart and to join them."""
        return id_and_key_inputs(spec, inputs)

    def open(self, spec: Spec, inputs: Sequence[Input], catalog: Catalog) -> Opened:
        """One table of the inputs, with a row for each unit. Where that is a group of rows, they collapse here."""
        return open_joined(spec, inputs, self.row_key(spec), catalog)

    def passed_on(self, spec: Spec, metrics: Sequence[MetricId], columns_of: ColumnLister) -> list[Input]:
        """Further columns, which stay in the rows as they are, unchecked."""
        return []

    def unit_ids(self, spec: Spec) -> list[str]:
        """The columns that name one of the rows that are evaluated."""
        return spec.id

    def role_columns(
        self, spec: Spec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        """How the inputs become role columns, and the rules that they must keep.

        `known` is what was learned from another dataset, with which these rows must agree.
        """
        roles = RoleColumns()
        for name, column in self.numbers(spec).items():
            roles.columns[name] = column.values.cast(pl.Float64)
            roles.checks.append(finite(column))
            if name == TARGET:
                roles.no_target[column.subject] = is_absent(column.values)
            elif is_model_column(name):
                roles.no_prediction[column.subject] = is_absent(column.values)
            else:
                roles.checks.append(present(column, name))
        if self.is_ordered:
            roles.columns[TIME] = pl.col(ROW)  # unless the config names a `time`
        return roles

    def regroup(self, spec: Spec, rows: Rows, metrics: Sequence[MetricId], scratch: Path) -> Rows:
        """The checked rows with what only whole groups of them can tell; see `data/groups.py`."""
        return rows

    def learn(self, spec: Spec, rows: Rows) -> Encoding:
        """What only the values can tell, such as the classes."""
        return Encoding(rows.classes)

    def fit(self, request: FitRequest) -> Fitted:
        """Called if any model's form `is_fitted`."""
        from evalflow.fitting.validation import cross_validate

        return cross_validate(request)

    # The numbers

    def roles(self, spec: Spec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        """The terms that formulas read as `data.roles[name]`. `model` is None in a task that has no models."""
        terms = {"target": Term(TARGET)} if spec.target else {}
        terms |= {name: Term(name) for name in self.numbers(spec) if name != TARGET and not is_model_column(name)}
        if model is not None:
            terms |= {role: Term(model_column(model, role)) for role in spec.models[model].columns}
        return Roles(terms)

    def tuners(self, spec: Spec) -> dict[str, Tuner]:
        """By model, what chooses its threshold from the data, where the config gives a rule for that."""
        return {}

    def ordinary_model(self, roles: Roles, noise: Term) -> Roles | None:
        """A made-up model that gives no metric a reason to be undefined. `noise` is uniform from 0.05 to 0.95.

        Where a metric is undefined even for this, the target is the cause, and a lenient gate skips the slice.
        """
        return None

    def flawless_outputs(self, roles: Roles) -> dict[str, Term]:
        """By role, what a model without any error would give. A series' outliers are mended so, as none may leave."""
        return {"prediction": roles["target"]}

    def losses(self, spec: Spec, rows: Rows, data: RowTerms) -> list[Loss]:
        """How well the model did on each row, the plainest measure first. A task without any refuses `search`."""
        return []

    def bias(self, spec: Spec, data: RowTerms) -> Bias | None:
        """What `search` compares to find the slices where the model is biased."""
        return None

    def compare(self, both: BothDatasets[Spec]) -> Compared:
        """Called if there is a `reference`. Measures the metrics that use `distributions`."""
        return Compared()

    def calibrator(self, roles: Roles) -> "Calibrator":
        """How to learn, on the reference, which targets to expect of a model's output. `roles` may lack the target."""
        raise NotImplementedError

    def method(self, spec: Spec, rows: Rows) -> list[str]:
        """Sentences for the report on how the rows were read."""
        return []

    def diagnose(self, whole: WholeDataset[Spec]) -> Diagnosis:
        """The charts and findings."""
        return Diagnosis()

    # Guessing the task

    def suits_arrays(self, arrays: ArrayTraits) -> Suitability:
        """For `evalflow.compare` without a `task`."""
        return Suitability.NONE

    def hints(self, found: "FoundColumns") -> "Hints | None":
        """For `evalflow init`: a first config, if these columns look like this task."""
        return None


AnyTask = Task[Any]
