"""Task `forecast`: numbers in time order are predicted, once each or, in a backtest, from several cutoffs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.engine.terms import Term
from evalflow.errors import ConfigError
from evalflow.metrics.ids import MetricId
from evalflow.spec.section import Problem
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset, diagnose_together
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.forecast.keys import HORIZON, ForecastSpec, cutoff_of, cutoff_problems
from evalflow.tasks.forecast.metrics import mase, rmsse
from evalflow.tasks.forecast.naive import STEP_ROLES
from evalflow.tasks.regression.defaults import with_probabilistic
from evalflow.tasks.regression.task import Regression
from evalflow.tasks.series import metrics as of_order
from evalflow.tasks.series.task import Series, on_too_many_series

if TYPE_CHECKING:
    from evalflow.tasks.hints import FoundColumns, Hints

# Even ideal forecasts have autocorrelated errors within a window, so the tests of white noise are not among these.
_OF_A_BACKTEST = ("mae", "rmse", "mase", "rmsse", "bias", "coverage")


class Forecast(Series):
    name = "forecast"
    spec = ForecastSpec
    refused_keys = ("exposure", "frequency")
    model_forms = Regression.model_forms
    metrics = (*Regression.metrics, of_order, mase, rmsse)
    default_metrics = ("mae", "rmse", "mase", "bias", "coverage", *Series.default_metrics)

    def problems(self, spec: EvaluationSpec) -> Iterator[Problem]:
        yield from super().problems(spec)
        yield from cutoff_problems(spec)

    def default_metrics_of(self, spec: EvaluationSpec) -> Sequence[str]:
        return with_probabilistic(_OF_A_BACKTEST if cutoff_of(spec) else self.default_metrics, spec)

    def check_arguments(self, metric_id: MetricId) -> None:
        super().check_arguments(metric_id)
        if metric_id.metric in (mase, rmsse) and {"season", "scale"} <= metric_id.arguments.keys():
            raise ConfigError(f"In {metric_id}, `scale` gives the naive error, so `season` would be ignored. Keep one.")

    def made_columns(self, spec: EvaluationSpec) -> list[str]:
        return [HORIZON] if cutoff_of(spec) else []

    def inputs(self, spec: EvaluationSpec, columns_of: ColumnLister) -> list[Input]:
        if not cutoff_of(spec):
            return super().inputs(spec, columns_of)
        from evalflow.tasks.forecast import backtests

        return [*super().inputs(spec, columns_of), *backtests.inputs(spec)]

    def row_key(self, spec: EvaluationSpec) -> list[Input]:
        cutoff = None if spec.id else cutoff_of(spec)
        return [*super().row_key(spec), *([Input(cutoff, "time")] if cutoff else [])]

    def role_columns(
        self, spec: EvaluationSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        roles = super().role_columns(spec, table, columns_of, known)
        if cutoff_of(spec):
            from evalflow.tasks.forecast.backtests import add_cutoffs

            add_cutoffs(roles, spec, table.schema)
        return roles

    def regroup(self, spec: EvaluationSpec, rows: Rows, metrics: Sequence[MetricId], scratch: Path) -> Rows:
        """A backtest's windows may overlap. Its repeats are found with its horizons."""
        if not cutoff_of(spec):
            return super().regroup(spec, rows, metrics, scratch)
        from evalflow.tasks.forecast.backtests import with_horizons

        return with_horizons(rows, spec, scratch)

    def roles(self, spec: EvaluationSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        roles = super().roles(spec, rows, encoding, model)
        if not cutoff_of(spec):
            return roles
        from evalflow.tasks.forecast.backtests import independent_rows

        of_backtest = {role: Term(role) for role in (HORIZON, *STEP_ROLES) if role in rows.table.schema}
        return replace(roles, terms=roles.terms | of_backtest, independent_rows=independent_rows)

    def diagnose(self, whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
        """As a forecast, as a series unless it is a backtest, and as a regression."""
        from evalflow.tasks.forecast.diagnostics import diagnose

        as_series = on_too_many_series if cutoff_of(whole.spec) else super().diagnose
        return diagnose_together(whole, diagnose, as_series, super(Series, self).diagnose)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.forecast.hints import hints

        return hints(found)
