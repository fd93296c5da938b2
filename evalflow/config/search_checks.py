"""Checks of `search`, of gates on the slices that it finds, and of `examples`."""

from evalflow.result.records import BETWEEN_SLICES
from evalflow.spec.scope import Scope
from evalflow.spec.sections import EvaluationSpec, GateSpec
from evalflow.tasks.task import AnyTask


def check_search(spec: EvaluationSpec, task: AnyTask, scope: Scope) -> None:
    for key in ("search", "examples"):
        if getattr(spec, key) and not task.has_losses:
            scope.report(f"`{key}` needs a loss for each row, and the task {task.name} has none. Remove it.", key)
        elif getattr(spec, key) and "target" in task.keys and not spec.target:
            scope.report_absence(f"`{key}` needs a loss for each row, and so a `target`. Add one.", key)
    if spec.search:
        _check_columns(spec.search.columns, spec, task, scope.inside("search"))
    for index, gate in enumerate(spec.gates):
        if gate.slices.found:
            _check_gate(gate, scope.inside("gates", index))
        if gate.slices.found and not spec.search and scope.is_intact:
            scope.inside("gates", index).report(
                "`slices: found` judges the slices that a search finds. Add `search: all` to the evaluation; or, for a "
                "column of that name, write `slices: [found]`.",
                "slices",
            )


def _check_columns(columns: list[str], spec: EvaluationSpec, task: AnyTask, scope: Scope) -> None:
    for column in columns:
        if column in task.made_columns(spec):
            scope.report(f"{column!r} is computed, and a search reads only the dataset's columns. List it in `slices`.")
        if spec.target and column.casefold() == spec.target.column.casefold():
            scope.report(f"{column!r} is the target, and every model is biased in a slice of that. Leave it out.")
        if spec.cluster and column.casefold() == spec.cluster.casefold():
            scope.report(
                f"{column!r} is the `cluster`, and one cluster can show nothing. Remove it, or list it in `slices`."
            )


def _check_gate(gate: GateSpec, scope: Scope) -> None:
    if gate.against:
        scope.report(
            "Found slices differ from one dataset to the next, so `against` has nothing to compare them with. Compare "
            "with the baseline, or declare the slice under `slices`.",
            "against",
        )
    for key in BETWEEN_SLICES:
        if getattr(gate, key) is not None:
            scope.report(
                f"{key} compares the slices of a slicing, and found slices overlap. List a column instead.", key
            )
