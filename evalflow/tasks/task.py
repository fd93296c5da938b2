"""What a task says: which columns it needs, how they become roles, and which metrics are its defaults."""

from collections.abc import Callable

from evalflow.config.model import EvaluationSpec, ModelSpec
from evalflow.data.inputs import Input
from evalflow.data.rows import Encoding, Rows
from evalflow.data.table import Table
from evalflow.engine.roles import Roles

# The column names of the evaluation's dataset (None) or of another.
ColumnLister = Callable[[str | None], list[str]]


class Task:
    """The base reads nothing, which suits a task whose numbers all come from a fit."""

    defaults: tuple[str, ...] = ()
    ordered: bool = False  # whether the rows' order means time, even without a `time` column

    def inputs(self, spec: EvaluationSpec, columns_of: ColumnLister) -> list[Input]:
        return []

    def encode(self, spec: EvaluationSpec, columns_of: ColumnLister, table: Table) -> Encoding:
        return Encoding()

    def roles(self, spec: EvaluationSpec, rows: Rows, model: str | None) -> Roles:
        """`model` is None in a task that has no models."""
        return Roles(spec.task, {})


def supplied_models(spec: EvaluationSpec) -> dict[str, ModelSpec]:
    return {name: model for name, model in spec.models.items() if not model.is_fitted}
