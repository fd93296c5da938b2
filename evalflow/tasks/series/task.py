"""Task `series`: numbers in time order, with no model, are tested for white noise."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

from evalflow.data import slices
from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.errors import ConfigError
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
from evalflow.result.records import Finding
from evalflow.spec.models import ModelSpec
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.regression import normality
from evalflow.tasks.regression.task import Regression
from evalflow.tasks.series import metrics as of_order

if TYPE_CHECKING:
    from evalflow.tasks.hints import FoundColumns, Hints


class Series(Regression):
    name = "series"
    # A row in time order is one moment, so it is no count of rows.
    refused_keys: ClassVar[tuple[str, ...]] = ("models", "baseline", "exposure", "frequency")
    model_forms: ClassVar[Sequence[type[ModelSpec]]] = ()
    metrics: ClassVar[Sequence[Metric | ModuleType]] = (of_order, normality)
    is_ordered = True
    has_estimates = False
    default_metrics: ClassVar[Sequence[str]] = (
        "acf(lag=1)",
        "ljung_box_p(lags=10)",
        "durbin_watson",
        "zero_mean_p",
        "constant_mean_p",
        "constant_variance_p",
        "jarque_bera_p",
        "white_noise_share(lags=10)",
    )

    def check_arguments(self, metric_id: MetricId) -> None:
        lags = metric_id.arguments_with_defaults.get("lags")
        fitted = metric_id.arguments_with_defaults.get("fitted")
        if isinstance(lags, int) and isinstance(fitted, int) and fitted >= lags:
            raise ConfigError(f"{metric_id} has no degrees of freedom. Raise `lags` above {fitted}.")

    def inputs(self, spec: EvaluationSpec, columns_of: ColumnLister) -> list[Input]:
        return [*super().inputs(spec, columns_of), *series_keys(spec)]

    def role_columns(
        self, spec: EvaluationSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        roles = super().role_columns(spec, table, columns_of, known)
        roles.columns |= {name: key.values for name, key in _series_roles(spec).items()}
        return roles

    def regroup(self, spec: EvaluationSpec, rows: Rows, metrics: Sequence[MetricId], scratch: Path) -> Rows:
        from evalflow.tasks.series.row_times import numbered_within_series, refuse_repeated_times

        keys = _series_roles(spec)
        if spec.time:
            refuse_repeated_times(rows, Input(spec.time, "time"), keys, scratch)
            return rows
        return numbered_within_series(rows, list(keys), scratch) if keys else rows

    def roles(self, spec: EvaluationSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        """Without `time`, a row's position serves where it shows which rows were dropped, and no filter blurs that."""
        is_unfiltered = rows.count + rows.dropped + rows.unscored == rows.source_rows
        by_position = rows.dropped > 0 and (bool(spec.series) or is_unfiltered)
        roles = super().roles(spec, rows, encoding, model)
        return replace(roles, timed=bool(spec.time) or by_position, is_one_series=not spec.series)

    def diagnose(self, whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
        from evalflow.tasks.series.diagnostics import diagnose

        return on_too_many_series(whole) + diagnose(whole)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.hints import Guess, Hints, Plan

        if not (found.target and found.target.is_number) or found.predictions or found.features:
            return None
        keys = [Guess("time", found.time.name, "it orders the rows")] if found.time else []
        plan = Plan(keys=keys, has_own_layout=True)
        return Hints(reason="there is one column of numbers and no prediction", specificity=2, plan=lambda: plan)


def on_too_many_series(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    if whole.series or not whole.spec.series or "order" not in whole.measured:
        return Diagnosis()
    message = (
        f"There are more than {slices.MAX_SLICES:,} series, so none has values of its own. All count in the metrics "
        "over series, such as `white_noise_share`. To see single ones, pick them with the dataset's `filter`."
    )
    return Diagnosis(findings=[Finding("too_many_series", message)])


def series_keys(spec: EvaluationSpec) -> list[Input]:
    return [Input(column, "text") for column in spec.series]


def _series_roles(spec: EvaluationSpec) -> dict[str, Input]:
    return {f"role:series key {index}": key for index, key in enumerate(series_keys(spec))}
