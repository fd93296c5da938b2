"""Task `series`: numbers in time order, with no model, are tested for white noise."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from evalflow.core.columns import ROW, TIME
from evalflow.data.checks import Check
from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.errors import ConfigError, DataError, listing
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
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
        values = {each.name: each.default for each in metric_id.metric.own_parameters} | metric_id.arguments
        lags = values.get("lags")
        fitted = values.get("fitted")
        if isinstance(lags, int) and isinstance(fitted, int) and fitted >= lags:
            raise ConfigError(f"{metric_id} has no degrees of freedom. Raise `lags` above {fitted}.")

    def inputs(self, spec: EvaluationSpec, columns_of: ColumnLister) -> list[Input]:
        return [*super().inputs(spec, columns_of), *series_keys(spec)]

    def role_columns(
        self, spec: EvaluationSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        roles = super().role_columns(spec, table, columns_of, known)
        if spec.time:
            roles.checks += self.checks_of_time(spec)
        elif spec.series:  # so that a stretch of time holds the same part of every series, however the file is laid out
            roles.columns[TIME] = pl.col(ROW).rank().over(key.values for key in series_keys(spec)).cast(pl.Int64) - 1
        return roles

    def checks_of_time(self, spec: EvaluationSpec) -> list[Check]:
        return [_one_row_at_a_time(Input(spec.time or "", "time"), series_keys(spec))]

    def regroup(self, spec: EvaluationSpec, rows: Rows, metrics: Sequence[MetricId], scratch: Path) -> Rows:
        if spec.time and len(rows.everything.parts) > 1:
            _refuse_repeats_across_parts(Input(spec.time, "time"), series_keys(spec), rows, scratch)
        return rows

    def roles(self, spec: EvaluationSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        """Without `time`, a row's position serves where it shows which rows were dropped, and no filter blurs that."""
        is_unfiltered = rows.count + rows.dropped + rows.unscored == rows.source_rows
        by_position = rows.dropped > 0 and (bool(spec.series) or is_unfiltered)
        return replace(super().roles(spec, rows, encoding, model), timed=bool(spec.time) or by_position)

    def diagnose(self, whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
        from evalflow.tasks.series.diagnostics import diagnose

        return diagnose(whole)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.hints import Guess, Hints, Plan

        if not (found.target and found.target.is_number) or found.predictions or found.features:
            return None
        keys = [Guess("time", found.time.name, "it orders the rows")] if found.time else []
        plan = Plan(keys=keys, has_own_layout=True)
        return Hints(reason="there is one column of numbers and no prediction", specificity=2, plan=lambda: plan)


def series_keys(spec: EvaluationSpec) -> list[Input]:
    return [Input(column, "text") for column in spec.series]


def _one_row_at_a_time(time: Input, keys: list[Input]) -> Check:
    moment = pl.struct(time.values, *(key.values for key in keys))
    names = (pl.lit(f"{key.column}=") + key.values.cast(pl.String).fill_null("null") for key in keys)
    return Check(
        moment.hash().n_unique() < pl.len(),  # ten times as fast as finding the rows
        time.subject,
        "has a repeated time" + (f" within one {listing(repr(key.column) for key in keys)}" if keys else ""),
        "A series has one row for each time: remove the repeats, or list under `series` every column that tells "
        "series apart, such as the store. A forecast's backtest needs its `cutoff`.",
        pl.concat_str(time.values.cast(pl.String), *names, separator=", "),
        confirm=moment.is_duplicated() & time.values.is_not_null(),
    )


def _refuse_repeats_across_parts(time: Input, keys: list[Input], rows: Rows, scratch: Path) -> None:
    """A check sees one part of a cluster at a time, and a repeated time may lie in two."""
    from evalflow.data.groups import CountedTable, map_groups

    moment = [time.name, *(key.name for key in keys)]
    table = rows.everything.select(ROW, pl.col(TIME).alias(time.name), *moment[1:])
    sized = CountedTable(table, rows.count + rows.dropped)
    repeats = map_groups(partial(_repeated_rows, moment), moment, [sized], scratch)
    check = replace(_one_row_at_a_time(time, keys), broken=time.values.is_not_null(), confirm=None)
    if message := check.explain(repeats, rows.locate):
        raise DataError(message)


def _repeated_rows(moment: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(rows.select(moment).is_duplicated())
