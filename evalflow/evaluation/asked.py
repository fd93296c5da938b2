"""What an evaluation's config asks for, before any row is read: metrics, slicings and columns."""

from evalflow import fitting
from evalflow.config.model import EvaluationSpec, GateSpec, SliceColumn, SlicingSpec
from evalflow.context import Context
from evalflow.data.design import design_inputs
from evalflow.data.inputs import Input
from evalflow.data.loading import at_home, column_lister
from evalflow.data.slices import WHOLE, as_declared, slice_input
from evalflow.errors import ConfigError, DataError, suggest
from evalflow.metrics.ids import MetricId
from evalflow.metrics.registry import Registry
from evalflow.result.records import FOLD
from evalflow.tasks import task_named


def metric_ids(spec: EvaluationSpec, registry: Registry) -> dict[MetricId, bool]:
    defaults = task_named(spec.task).defaults if spec.metrics is None else ()
    named = [*(spec.metrics or ()), *(gate.metric for gate in spec.gates)]
    return {registry.resolve(text, spec.task): text in named for text in (*defaults, *named)}


def slicings_of(gate: GateSpec, spec: EvaluationSpec) -> list[SlicingSpec]:
    if gate.slices.all:
        return distinct([WHOLE, *spec.slices])
    if gate.slices.one:
        return [as_declared([SliceColumn(column=column) for column in gate.slices.one], spec)]
    return distinct([as_declared(each.columns, spec) for each in gate.slices.slicings]) or [WHOLE]


def asked_slicings(spec: EvaluationSpec) -> list[SlicingSpec]:
    return distinct([WHOLE, *spec.slices, *(each for gate in spec.gates for each in slicings_of(gate, spec))])


def series_slicing(spec: EvaluationSpec) -> SlicingSpec:
    """Never with bins or periods, which would join several series into one."""
    parts = [SliceColumn(column=column) for column in spec.series]
    if not parts:
        return WHOLE
    declared = as_declared(parts, spec)  # for its order of columns
    return SlicingSpec(columns=parts) if any(part.bins or part.every for part in declared.columns) else declared


def distinct(specs: list[SlicingSpec]) -> list[SlicingSpec]:
    return [each for index, each in enumerate(specs) if each not in specs[:index]]


def other_inputs(spec: EvaluationSpec, ids: dict[MetricId, bool]) -> tuple[list[Input], list[Input]]:
    """Beside the task's own: the columns of slices and fits, and those that metrics name."""
    parts = [
        part for each in (*asked_slicings(spec), series_slicing(spec)) for part in each.columns if part.column != FOLD
    ]
    carried = [*map(slice_input, parts), *(Input(*each) for each in fitting.wanted_columns(spec))]
    return carried, [Input(column, "number") for each in ids for column in each.columns.values()]


def check_inputs(spec: EvaluationSpec, context: Context) -> None:
    columns_of, task = column_lister(spec, context), task_named(spec.task)
    inputs = [*task.inputs(spec, columns_of), *design_inputs(spec).values(), *(Input(key, "text") for key in spec.id)]
    inputs += [
        at_home(each, spec) for group in other_inputs(spec, metric_ids(spec, context.registry)) for each in group
    ]
    for dataset in {each.dataset for each in inputs} - {None}:
        key = spec.target.key if spec.target and dataset == spec.target.dataset else []
        inputs += [Input(column, "text", where) for column in key or spec.id for where in (None, dataset)]
    if spec.cross_validation.train:
        inputs += [Input(*each, spec.cross_validation.train) for each in fitting.wanted_columns(spec)]
    problems, columns_of = [], column_lister(spec, context, inputs)
    for column, dataset in dict.fromkeys((each.column, each.dataset) for each in inputs):
        if column.casefold() not in map(str.casefold, known := columns_of(dataset)):
            problems.append(f"Dataset {dataset or spec.dataset!r} has no column {column!r}. {suggest(column, known)}")
    if problems:
        raise DataError("\n".join(problems))


def refuse_on_cluster(spec: EvaluationSpec, registry: Registry) -> None:
    reasons = [f"the fitted model {name!r}" for name, model in spec.models.items() if model.is_fitted]
    reasons += [f"the metric {each}" for each in metric_ids(spec, registry) if each.metric.needs_all_rows]
    if reasons:
        raise ConfigError(
            f"A cluster cannot serve {reasons[0]}, which needs all rows in one place. Run without a scheduler."
        )
