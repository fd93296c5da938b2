"""Reads and checks the rows, and learns one encoding for all of an evaluation's datasets."""

from dataclasses import dataclass, replace

from evalflow import sources
from evalflow.core.columns import FOLD, is_among
from evalflow.data.catalog import Catalog
from evalflow.data.design import period_inputs
from evalflow.data.frequencies import spread_out
from evalflow.data.inputs import ColumnLister, Input, column_lister
from evalflow.data.loading import NeededColumns, load_rows
from evalflow.data.rows import Rows
from evalflow.data.sameness import refuse_same_rows
from evalflow.data.slices import slice_input
from evalflow.errors import DataError, suggest
from evalflow.fitting.forms import wanted_for_fitting
from evalflow.metrics.general import age_days
from evalflow.pipeline.long_models import with_long_models
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.reference import plan_for_reference, reading_reference
from evalflow.pipeline.search_columns import further_inputs
from evalflow.sources.table import about_header
from evalflow.spec.sections import EvaluationSpec, TargetSpec
from evalflow.tasks.encoding import Encoding

_BLANK_TARGET = TargetSpec(column="(no target)")


@dataclass(frozen=True)
class LoadedRows:
    plan: EvaluationPlan
    rows: Rows
    encoding: Encoding
    training: Rows | None  # where fitted models train on another dataset
    reference: "LoadedRows | None" = None


def load(plan: EvaluationPlan, catalog: Catalog) -> LoadedRows:
    plan.progress(f"{plan.name}: reading", None)
    plan = with_long_models(plan, catalog)
    if plan.spec.reference:
        # The reference comes first. It says what is usual, and the evaluated rows may be few, or lack a target.
        of_reference = plan_for_reference(plan, catalog)
        with reading_reference(plan, catalog):
            reference = _load_own_rows(of_reference, catalog, known=None)
        loaded = _load_own_rows(plan, catalog, known=reference.encoding)
    else:
        reference = None
        loaded = _load_own_rows(plan, catalog, known=None)
    training = _training_rows(plan, catalog, loaded.encoding) if plan.spec.cross_validation.train else None
    if reference:
        if any(gate.against == "reference" for gate in plan.spec.gates):
            refuse_same_rows(plan.spec, loaded.rows, reference.rows, "so a gate `against: reference` could never fail")
        rows = reference.rows.with_classes(loaded.rows.classes)
        reference = LoadedRows(reference.plan, rows, loaded.encoding, training)
    return replace(loaded, training=training, reference=reference)


def _load_own_rows(plan: EvaluationPlan, catalog: Catalog, known: Encoding | None) -> LoadedRows:
    spec = _as_read(plan)
    rows = read_dataset(plan, spec, _needed(plan, column_lister(spec, catalog)), catalog, known)
    if known:
        return LoadedRows(plan, rows, replace(known, classes=rows.classes), training=None)
    return LoadedRows(plan, rows, plan.task.learn(spec, rows), training=None)


def _as_read(plan: EvaluationPlan) -> EvaluationSpec:
    """Without the key `target`, the rows are read as if theirs were blank. So no task need know the difference."""
    spec = plan.spec
    if spec.target or not plan.task.awaits_target(spec):
        return spec
    return spec.model_copy(update={"target": _BLANK_TARGET})


def _absent_target(plan: EvaluationPlan, inputs: list[Input], columns_of: ColumnLister) -> list[Input]:
    """The inputs of a target that has not come yet. The reference must have it, which shows that it is no typo."""
    spec = plan.spec
    target = spec.target or _BLANK_TARGET
    of_target = [each for each in inputs if (each.column, each.dataset) == (target.column, None)]
    if spec.target is None:
        return of_target
    if not spec.reference or plan.is_reference or not plan.task.awaits_target(spec):
        return []
    is_absent = not is_among(target.column, columns_of(None))
    return of_target if is_absent and plan.excuses_blank_targets(1) else []


def read_dataset(
    plan: EvaluationPlan, spec: EvaluationSpec, needed: NeededColumns, catalog: Catalog, known: Encoding | None
) -> Rows:
    """The rows of the dataset that `spec` names; with `known`, in the encoding of another."""
    columns_of = column_lister(spec, catalog)
    absent = _absent_target(plan, needed.inputs, columns_of)
    opened = plan.task.open(spec, [each for each in needed.inputs if each not in absent], catalog).with_blank(absent)
    excuses = plan.excuses_blank_targets if plan.task.awaits_target(spec) else None
    rows = load_rows(
        spec, needed, opened, lambda table: plan.task.role_columns(spec, table, columns_of, known), excuses
    )
    rows = plan.task.regroup(spec, rows, list(plan.metrics), catalog.scratch)
    return spread_out(rows, needs_every_row=bool(plan.needing_all_rows)) if spec.frequency else rows


def check_columns(plan: EvaluationPlan, catalog: Catalog) -> None:
    """Raises if a dataset lacks a column that the evaluation names. It reads no rows, but for the models of `long`."""
    if plan.spec.long and not plan.is_reference:
        with sources.reading(plan.spec.dataset, catalog.specs[plan.spec.dataset]):
            plan = with_long_models(plan, catalog, always_look=True)
    spec = plan.spec
    if spec.reference and not plan.is_reference:
        of_reference = plan_for_reference(plan, catalog)
        with reading_reference(plan, catalog):
            check_columns(of_reference, catalog)
    with sources.reading(spec.dataset, catalog.specs[spec.dataset]):
        inputs = inputs_of(plan, catalog)
        columns_of = column_lister(spec, catalog, inputs)
        problems = [
            f"Dataset {dataset or spec.dataset!r} has no column {column!r}. {suggest(column, columns_of(dataset))}"
            + about_header(column, columns_of(dataset))
            for column, dataset in dict.fromkeys((each.column, each.source) for each in inputs)
            if not is_among(column, columns_of(dataset))
        ]
    if problems:
        raise DataError("\n".join(problems))


def inputs_of(plan: EvaluationPlan, catalog: Catalog) -> list[Input]:
    """The columns that loading will read, but for those of the reference."""
    spec = plan.spec
    columns_of = column_lister(spec, catalog)
    inputs = _needed(plan, columns_of).inputs
    absent = _absent_target(plan, inputs, columns_of)
    inputs = [each for each in inputs if each not in absent]
    inputs += plan.task.ids(spec, inputs)
    if spec.cross_validation.train and not plan.is_reference:
        inputs += [Input(*each, spec.cross_validation.train) for each in wanted_for_fitting(spec)]
    return inputs


def _needed(plan: EvaluationPlan, columns_of: ColumnLister) -> NeededColumns:
    spec = _as_read(plan)
    made = [FOLD, *plan.task.made_columns(spec)]
    sliced = [part for each in (*plan.slicings, plan.by_series) for part in each.columns if part.column not in made]
    passed_on = [*map(slice_input, sliced), *(Input(*each) for each in wanted_for_fitting(spec))]
    passed_on += plan.task.passed_on(spec, list(plan.metrics), columns_of)
    if spec.time and (plan.estimated or any(each.metric is age_days for each in plan.metrics)):
        passed_on.append(Input(spec.time, "clock"))
    passed_on += further_inputs(plan, columns_of)
    of_metrics = [Input(column, "number") for metric in plan.metrics for column in metric.columns.values()]
    return NeededColumns.of(spec, plan.task.inputs(spec, columns_of), passed_on, required=of_metrics)


def _training_rows(plan: EvaluationPlan, catalog: Catalog, encoding: Encoding) -> Rows:
    dataset = plan.spec.cross_validation.train or ""
    columns = column_lister(plan.spec, catalog)(dataset)
    spec = _on_training_dataset(plan.spec, dataset, columns)
    features = [Input(*each) for each in wanted_for_fitting(spec)]
    periods = [each for each in period_inputs(spec) if each.column in columns]
    needed = NeededColumns.of(spec, plan.task.inputs(spec, column_lister(spec, catalog)), [*features, *periods])
    return read_dataset(plan, spec, needed, catalog, known=encoding)


def _on_training_dataset(spec: EvaluationSpec, dataset: str, columns: list[str]) -> EvaluationSpec:
    """The part of an evaluation that applies to a dataset with these columns, and without predictions or ids."""
    target = spec.target
    if target and target.column in columns:  # only the scored rows' labels need looking up
        target = target.model_copy(update={"dataset": None, "key": []})
    models = {name: model for name, model in spec.models.items() if model.is_fitted}
    time = spec.time if spec.time in columns else None
    changes = {"dataset": dataset, "target": target, "models": models, "time": time}
    is_long = spec.long and is_among(spec.long, columns)  # then its rows still count once
    return spec.model_copy(update=changes if is_long else changes | {"id": [], "long": None})
