"""What is evaluated: the rows with every model's predictions, their slices, and the metrics asked for."""

from dataclasses import dataclass, replace

import polars as pl

from evalflow import fitting
from evalflow.config.model import EvaluationSpec, GateSpec, SliceColumn, SlicingSpec
from evalflow.context import Context
from evalflow.data.dataset import ROW
from evalflow.data.inputs import Input
from evalflow.data.loading import at_home, column_lister, design_inputs, exceeds, load_rows
from evalflow.data.rows import FOLD, NO_PREDICTION, NO_TARGET, Rows, model_column
from evalflow.data.slices import FOLDS, WHOLE, Slicing, as_declared, cut, find_slice, slice_input
from evalflow.engine.roles import Roles
from evalflow.errors import ConfigError, DataError, counted, suggest
from evalflow.fitting.outcome import Fitted
from evalflow.metrics.ids import MetricId
from evalflow.metrics.registry import Registry
from evalflow.result.wording import percent, slice_name
from evalflow.tasks import task_named


@dataclass(frozen=True)
class Subject:
    spec: EvaluationSpec
    rows: Rows
    fitted: Fitted
    slicings: list[Slicing]  # the whole dataset first
    series: Slicing | None  # among `slicings` only if it was asked for, or a metric is given for each series
    roles: dict[str | None, Roles]  # of the models that have predictions
    ids: dict[MetricId, bool]  # whether the config names it; `*` is not yet expanded

    @property
    def models(self) -> list[str | None]:
        return _models(self.spec)

    def gated_slicings(self, gate: GateSpec) -> list[Slicing | None]:
        """None stands for folds where there are none."""
        by_columns = {slicing.spec.model_dump_json(): slicing for slicing in self.slicings}
        return [by_columns.get(each.model_dump_json()) for each in slicings_of(gate, self.spec)]


def slicings_of(gate: GateSpec, spec: EvaluationSpec) -> list[SlicingSpec]:
    if gate.slices.all:
        return _distinct([WHOLE, *spec.slices])
    if gate.slices.one:
        return [as_declared([SliceColumn(column=column) for column in gate.slices.one], spec)]
    return _distinct([as_declared(each.columns, spec) for each in gate.slices.slicings]) or [WHOLE]


def prepare(spec: EvaluationSpec, context: Context) -> Subject:
    task, ids = task_named(spec.task), _metric_ids(spec, context.registry)
    if context.client is not None:
        refuse_on_cluster(spec, context.registry)
    rows = load_rows(spec, task, context, *_other_inputs(spec, ids))
    fitted = Fitted()
    if any(model.is_fitted for model in spec.models.values()):
        fitted = fitting.fit_models(rows, spec, context, lambda name: _training_rows(name, spec, context))
        rows = _with_predictions(rows, fitted)

    asked = [each for each in _asked_slicings(spec) if FOLD not in each.names or FOLD in rows.table.schema]
    by_series = _by_series(spec)
    specs = _distinct([*asked, *([FOLDS] if FOLD in rows.table.schema else []), by_series])
    slicings = cut(rows, specs)
    series = slicings[specs.index(by_series)] if spec.series else None
    if series and by_series not in asked and not any(each.metric.by_series for each in ids):
        slicings.remove(series)

    def roles_of(model: str | None) -> Roles:
        declared = spec.models[model] if model else None
        features = fitted.n_features.get(model or "", declared.n_features if declared else None)
        in_sample = bool(declared and declared.is_fitted and fitted.in_sample)
        return replace(task.roles(spec, rows, model), n_features=features, in_sample=in_sample)

    roles = {model: roles_of(model) for model in _models(spec) if model not in fitted.undefined}
    subject = Subject(spec, rows, fitted, slicings, series, roles, ids)
    _refuse_abstaining(subject)
    return subject


def check_inputs(spec: EvaluationSpec, context: Context) -> None:
    columns_of, task = column_lister(spec, context), task_named(spec.task)
    inputs = [*task.inputs(spec, columns_of), *design_inputs(spec).values(), *(Input(key, "text") for key in spec.id)]
    inputs += [
        at_home(each, spec) for group in _other_inputs(spec, _metric_ids(spec, context.registry)) for each in group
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


def _metric_ids(spec: EvaluationSpec, registry: Registry) -> dict[MetricId, bool]:
    defaults = task_named(spec.task).defaults if spec.metrics is None else ()
    named = [*(spec.metrics or ()), *(gate.metric for gate in spec.gates)]
    return {registry.resolve(text, spec.task): text in named for text in (*defaults, *named)}


def _models(spec: EvaluationSpec) -> list[str | None]:
    """None stands for the series itself, in a task that has no models."""
    return [*spec.models] or [None]


def _distinct(specs: list[SlicingSpec]) -> list[SlicingSpec]:
    return [each for index, each in enumerate(specs) if each not in specs[:index]]


def _asked_slicings(spec: EvaluationSpec) -> list[SlicingSpec]:
    return _distinct([WHOLE, *spec.slices, *(each for gate in spec.gates for each in slicings_of(gate, spec))])


def _by_series(spec: EvaluationSpec) -> SlicingSpec:
    """Never with bins or periods, which would join several series into one."""
    parts = [SliceColumn(column=column) for column in spec.series]
    if not parts:
        return WHOLE
    declared = as_declared(parts, spec)  # for its order of columns
    return SlicingSpec(columns=parts) if any(part.bins or part.every for part in declared.columns) else declared


def _other_inputs(spec: EvaluationSpec, ids: dict[MetricId, bool]) -> tuple[list[Input], list[Input]]:
    """Beside the task's own: the columns of slices and fits, and those that metrics name."""
    parts = [
        part for each in (*_asked_slicings(spec), _by_series(spec)) for part in each.columns if part.column != FOLD
    ]
    carried = [*map(slice_input, parts), *(Input(*each) for each in fitting.wanted_columns(spec))]
    return carried, [Input(column, "number") for each in ids for column in each.columns.values()]


def refuse_on_cluster(spec: EvaluationSpec, registry: Registry) -> None:
    reasons = [f"the fitted model {name!r}" for name, model in spec.models.items() if model.is_fitted]
    reasons += [f"the metric {each}" for each in _metric_ids(spec, registry) if each.metric.needs_all_rows]
    if reasons:
        raise ConfigError(
            f"A cluster cannot serve {reasons[0]}, which needs all rows in one place. Run without a scheduler."
        )


def _training_rows(dataset: str, spec: EvaluationSpec, context: Context) -> Rows:
    fitted_only = {name: model for name, model in spec.models.items() if model.is_fitted}
    training = spec.model_copy(update={"dataset": dataset, "models": fitted_only, "id": [], "time": None})
    features = [Input(*each) for each in fitting.wanted_columns(spec)]
    return load_rows(training, task_named(spec.task), context, features, [])


def _with_predictions(rows: Rows, fitted: Fitted) -> Rows:
    """Rows that no fold scores, such as the earliest in time, are left out for every model."""
    if fitted.predictions is None:
        return rows
    predictions = fitted.predictions.rename(
        lambda name: name if name in (ROW, FOLD) else model_column(*name.rsplit(":", 1))
    )
    own = pl.concat(rows.everything.parts).collect()
    if predictions[ROW].equals(own[ROW]):
        joined = own.hstack(predictions.drop(ROW))
    else:
        scored = pl.col(ROW).is_in(predictions[ROW].implode())
        own = own.filter(scored | pl.col(NO_TARGET) | pl.col(NO_PREDICTION) if rows.dropped else scored)
        joined = own.join(predictions, on=ROW, how="left", maintain_order="left_right")
    numbers = predictions.select(pl.col(pl.Float64))
    return replace(
        rows,
        everything=replace(rows.everything, parts=[joined.lazy()]),
        count=len(predictions) // fitted.repeats,
        copies=fitted.repeats,
        classes=tuple(fitted.classes) or rows.classes,
        ranges=rows.ranges | {column.name: (column.to_numpy().min(), column.to_numpy().max()) for column in numbers},
    )


def _refuse_abstaining(subject: Subject) -> None:
    """A model must not pass a slice's gate by leaving its hard rows blank."""
    allowed = subject.spec.max_missing.prediction
    for gate in subject.spec.gates if subject.rows.dropped else ():
        for slicing in filter(None, subject.gated_slicings(gate)):
            named = find_slice(gate.slices.one, slicing.slices) if gate.slices.one else None
            for index, (lacking, rows) in enumerate(
                zip(slicing.no_prediction, slicing.rows + slicing.dropped, strict=True)
            ):
                if (
                    exceeds(lacking, rows, allowed)
                    and rows >= gate.min_rows
                    and (not gate.slices.one or index == named)
                ):
                    raise DataError(
                        f"In the gated slice {slice_name(slicing.slices[index])}, a prediction is missing in "
                        f"{counted(int(lacking), 'row')} of {rows:,} ({percent(lacking / rows)}), and `max_missing` "
                        "allows "
                        f"{percent(allowed)}. Fill in the predictions, or raise `max_missing.prediction`."
                    )
