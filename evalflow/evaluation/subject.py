"""What is evaluated: the rows with every model's predictions, their slices, and the metrics asked for."""

from dataclasses import dataclass, replace

import polars as pl

from evalflow import fitting
from evalflow.config.model import EvaluationSpec, GateSpec
from evalflow.context import Context
from evalflow.data.dataset import ROW
from evalflow.data.design import period_inputs
from evalflow.data.frequencies import spread_out
from evalflow.data.inputs import Input
from evalflow.data.loading import column_lister, load_rows
from evalflow.data.rows import CLUSTER, EXPOSURE, NO_PREDICTION, NO_TARGET, SERIES, TIME, Rows, model_column
from evalflow.data.slices import FOLDS, Slicing, cut, find_slice
from evalflow.engine.roles import Roles
from evalflow.engine.terms import Term
from evalflow.errors import DataError, counted
from evalflow.evaluation.asked import asked_slicings, distinct, metric_ids, other_inputs, series_slicing, slicings_of
from evalflow.fitting.outcome import Fitted
from evalflow.metrics.ids import MetricId
from evalflow.result.records import FOLD
from evalflow.result.wording import percent, slice_name
from evalflow.shares import exceeds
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


def prepare(spec: EvaluationSpec, context: Context) -> Subject:
    task, ids = task_named(spec.task), metric_ids(spec, context.registry)
    rows = load_rows(spec, task, context, *other_inputs(spec, ids))
    if spec.frequency:
        is_fitted = any(model.is_fitted for model in spec.models.values())
        rows = spread_out(rows, needs_every_row=is_fitted or any(each.metric.needs_all_rows for each in ids))
    fitted, as_written = Fitted(), spec
    if spec.target and CLUSTER in rows.table.schema and not spec.cluster:  # rows that share a looked-up label
        spec = spec.model_copy(update={"cluster": ", ".join(spec.target.key)})
    if any(model.is_fitted for model in spec.models.values()):
        fitted = fitting.fit_models(rows, spec, context, lambda name: _training_rows(name, as_written, context))
        rows = _with_predictions(rows, fitted)

    asked = [each for each in asked_slicings(spec) if FOLD not in each.names or FOLD in rows.table.schema]
    by_series = series_slicing(spec)
    specs = distinct([*asked, *([FOLDS] if FOLD in rows.table.schema else []), by_series])
    slicings = cut(rows, specs)
    series = slicings[specs.index(by_series)] if spec.series else None
    if series and by_series not in asked and not any(each.metric.by_series for each in ids):
        slicings.remove(series)

    def roles_of(model: str | None) -> Roles:
        declared = spec.models[model] if model else None
        features = fitted.n_features.get(model or "", declared.n_features if declared else None)
        in_sample = bool(declared and declared.is_fitted and fitted.in_sample)
        order = (Term(TIME), Term(SERIES)) if TIME in rows.table.schema else ()
        roles = task.roles(spec, rows, model)
        terms = roles.terms | ({"exposure": Term(EXPOSURE)} if spec.exposure else {})
        return replace(roles, terms=terms, n_features=features, in_sample=in_sample, order=order)

    roles = {model: roles_of(model) for model in _models(spec) if model not in fitted.undefined}
    subject = Subject(spec, rows, fitted, slicings, series, roles, ids)
    _refuse_abstaining(subject)
    return subject


def _models(spec: EvaluationSpec) -> list[str | None]:
    """None stands for the series itself, in a task that has no models."""
    return [*spec.models] or [None]


def _training_rows(dataset: str, spec: EvaluationSpec, context: Context) -> Rows:
    fitted_only = {name: model for name, model in spec.models.items() if model.is_fitted}
    columns = column_lister(spec, context)(dataset)
    time = spec.time if spec.time in columns else None
    training = spec.model_copy(update={"dataset": dataset, "models": fitted_only, "id": [], "time": time})
    if spec.target and spec.target.column in columns:  # only the scored rows' labels need looking up
        training.target = spec.target.model_copy(update={"dataset": None, "key": []})
    features = [Input(*each) for each in fitting.wanted_columns(spec)]
    periods = [each for each in period_inputs(training) if each.column in columns]
    rows = load_rows(training, task_named(spec.task), context, [*features, *periods], [])
    return spread_out(rows, needs_every_row=True) if spec.frequency else rows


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
        unscored=rows.count - len(predictions) // fitted.repeats,
        classes=tuple(fitted.classes) or rows.classes,
        ranges=rows.ranges | {column.name: (column.to_numpy().min(), column.to_numpy().max()) for column in numbers},
    )


def _refuse_abstaining(subject: Subject) -> None:
    """A model must not pass a slice's gate by leaving its hard rows blank."""
    for gate in subject.spec.gates if subject.rows.dropped else ():
        for slicing in filter(None, subject.gated_slicings(gate)):
            named = find_slice(gate.slices.one, slicing.slices) if gate.slices.one else None
            for index, rows in enumerate((slicing.rows + slicing.dropped).tolist()):
                if rows >= gate.min_rows and (not gate.slices.one or index == named):
                    _enforce_prediction_limit(slicing, index, subject.spec.max_missing.prediction)


def _enforce_prediction_limit(slicing: Slicing, index: int, allowed: float) -> None:
    complete, dropped, blank = (int(each[index]) for each in (slicing.rows, slicing.dropped, slicing.no_prediction))
    labelled_blank = dropped - int(slicing.no_target[index])
    # Unlabelled rows must not dilute the share. Chance alone seldom doubles it among the labelled ones.
    for lacking, rows, which, times in (
        (blank, complete + dropped, "", 1),
        (labelled_blank, complete + labelled_blank, " that have a target", 2),
    ):
        if lacking >= times and exceeds(lacking, rows, times * allowed):
            raise DataError(
                f"In the gated slice {slice_name(slicing.slices[index])}, a prediction is missing in "
                f"{counted(lacking, 'row')} of {rows:,}{which} ({percent(lacking / rows)}), and `max_missing` allows "
                f"{percent(allowed)}. Fill in the predictions, or raise `max_missing.prediction`."
            )
