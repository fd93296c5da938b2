"""Task `regression`: a number is predicted."""

import polars as pl

from evalflow.config.model import EvaluationSpec
from evalflow.config.model_checks import nominal_level
from evalflow.data.checks import Check, finite, is_absent
from evalflow.data.inputs import Input
from evalflow.data.rows import TARGET, Encoding, Rows, model_column
from evalflow.data.table import Table
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Term
from evalflow.tasks.task import ColumnLister, Task, supplied_models

_ROLES = ("prediction", "lower", "upper")


class Regression(Task):
    defaults: tuple[str, ...] = ("rmse", "mae", "r2", "adjusted_r2", "bias", "coverage")

    def numbers(self, spec: EvaluationSpec) -> dict[str, Input]:
        """The input behind each role column."""
        assert spec.target is not None
        return {TARGET: Input(spec.target.column, "number", spec.target.dataset)} | {
            model_column(name, role): Input(column, "number", model.dataset)
            for name, model in supplied_models(spec).items()
            for role in _ROLES
            if (column := getattr(model, role))
        }

    def inputs(self, spec: EvaluationSpec, columns_of: ColumnLister) -> list[Input]:
        return list(self.numbers(spec).values())

    def encode(self, spec: EvaluationSpec, columns_of: ColumnLister, table: Table) -> Encoding:
        encoding, numbers = Encoding(), self.numbers(spec)
        for name, column in numbers.items():
            encoding.columns[name] = column.values.cast(pl.Float64)
            encoding.checks.append(finite(column))
            missing = encoding.no_target if name == TARGET else encoding.no_prediction
            missing[column.subject] = is_absent(column.values)
        for model in spec.models:
            lower, upper = (numbers.get(model_column(model, role)) for role in ("lower", "upper"))
            if lower and upper:
                encoding.checks.append(_not_swapped(lower, upper))
        return encoding

    def roles(self, spec: EvaluationSpec, rows: Rows, model: str | None) -> Roles:
        columns = {"target": TARGET} | {role: model_column(model or "", role) for role in _ROLES}
        no_interval = NotApplicableError("the model has no prediction interval (`lower` and `upper`)")
        return Roles(
            spec.task,
            {role: Term(column) for role, column in columns.items() if column in rows.table.schema},
            lacking={"lower": no_interval, "upper": no_interval},
            level=nominal_level(spec, model),
            beside_intervals=any(model_column(name, "lower") in rows.table.schema for name in spec.models),
        )


def _not_swapped(lower: Input, upper: Input) -> Check:
    """Quantiles that are fitted apart cross now and then. Only ends that are never in order have been swapped."""
    width = (upper.values - lower.values).fill_nan(None)
    return Check(
        (width < 0).any() & ~(width > 0).any(),
        lower.subject,
        f"is above {upper.column!r}",
        "It is below it in none: swap `lower` and `upper`.",
        confirm=width < 0,
    )


TASK = Regression()
