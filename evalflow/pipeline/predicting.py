"""Fits the models that are fitted here, after which every model is only its terms."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalflow.core.columns import EXPOSURE, NO_PREDICTION, NO_TARGET, ROW, SERIES, TIME
from evalflow.data.inputs import Input
from evalflow.data.rows import Rows
from evalflow.data.slices import slice_input
from evalflow.engine.roles import NotApplicableError, NoTargetError, Roles
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import DataError
from evalflow.fitting.forms import FeatureModel, wanted_for_fitting
from evalflow.fitting.interface import FitRequest, Fitted, Gated
from evalflow.pipeline.loading import LoadedRows
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.reference import blaming_reference
from evalflow.spec.models import SuppliedModel


@dataclass(frozen=True)
class Predicted:
    plan: EvaluationPlan
    rows: Rows  # with every model's predictions
    fitted: Fitted
    roles: dict[str | None, Roles]  # of each model, unless its fit failed
    reference: "Predicted | None"  # the same models on the reference dataset


def predict(loaded: LoadedRows) -> Predicted:
    plan = loaded.plan
    if any(isinstance(model, FeatureModel) for model in plan.spec.models.values()):
        loaded = replace(loaded, rows=_in_memory(loaded.rows, plan))
    fitted = plan.task.fit(_fit_request(loaded)) if plan.spec.fits_models else Fitted()
    rows = _with_predictions(loaded.rows, fitted)
    roles = {
        model: _with_common_roles(plan.task.roles(plan.spec, rows, loaded.encoding, model), model, plan, rows, fitted)
        for model in plan.models
        if model not in fitted.undefined
    }
    with blaming_reference(plan):
        reference = predict(loaded.reference) if loaded.reference else None
    return Predicted(plan, rows, fitted, roles, reference)


def _in_memory(rows: Rows, plan: EvaluationPlan) -> Rows:
    """The fits and every later stage need the rows, so they are read once. Levels take less room and time as codes."""
    names = {each.alias for each in wanted_for_fitting(plan.spec)}
    names |= {slice_input(part).name for slicing in plan.slicings for part in slicing.columns}
    levels = [name for name, dtype in rows.everything.schema.items() if name in names and dtype == pl.String]
    coded = rows.everything.pipe(lambda part: part.cast(dict.fromkeys(levels, pl.Categorical)))
    return replace(rows, everything=coded.in_memory())


def _fit_request(loaded: LoadedRows) -> FitRequest:
    plan = loaded.plan
    gates = [
        Gated(gate, plan.metric_of(gate).metric, list(filter(None, plan.models_of(gate)))) for gate in plan.spec.gates
    ]
    return FitRequest(
        spec=plan.spec,
        rows=loaded.rows,
        training=loaded.training,
        metrics=plan.registry.for_task(plan.spec.task),
        named=list(plan.metrics),
        gates=[] if plan.is_reference else gates,  # the reference may well be the training data
        progress=plan.progress,
    )


def _with_common_roles(roles: Roles, model: str | None, plan: EvaluationPlan, rows: Rows, fitted: Fitted) -> Roles:
    """Adds what every task takes from the config in the same way."""
    roles = replace(roles, settings=plan.task.settings(plan.spec))
    if plan.spec.exposure:
        roles = replace(roles, terms=roles.terms | {"exposure": Term(EXPOSURE)})
    if TIME in rows.table.schema:
        roles = replace(roles, order=(Term(TIME), Term(SERIES)))
    if plan.spec.time:
        roles = _with_age(roles, Input(plan.spec.time, "clock"), plan, rows)
    if not rows.has_target:
        roles = roles.without("target", NoTargetError())
    if model is None:
        return roles
    declared = plan.spec.models[model]
    return replace(
        roles,
        n_features=declared.n_features if isinstance(declared, SuppliedModel) else fitted.n_features.get(model),
        in_sample=declared.is_fitted and fitted.in_sample,
        level=declared.nominal_level(plan.spec.intervals.confidence),
    )


def _with_age(roles: Roles, clock: Input, plan: EvaluationPlan, rows: Rows) -> Roles:
    """The clock is read only where something needs it."""
    if clock.name not in rows.table.schema:
        return roles
    if not rows.table.schema[clock.name].is_temporal():
        reason = f"column {clock.column!r} holds numbers, not dates; save it as dates, or set `date_format`"
        return roles.without("age", NotApplicableError(reason, refuse_as=DataError))
    age = apply(_days_until, np.datetime64(plan.run_date), Term(clock.name))
    return replace(roles, terms=roles.terms | {"age": age})


def _days_until(day: np.datetime64, times: Array) -> Array:
    return np.asarray((day - times.astype("datetime64[D]")).astype(np.float64))


def _with_predictions(rows: Rows, fitted: Fitted) -> Rows:
    """Rows that no fold scores, such as the earliest in time, are left out for every model."""
    if (predictions := fitted.predictions) is None:
        return rows
    own = pl.concat(rows.everything.parts).collect()
    if predictions[ROW].equals(own[ROW]):
        joined = own.hstack(predictions.drop(ROW))
    else:
        is_kept = pl.col(ROW).is_in(predictions[ROW].implode())
        if rows.dropped:  # slices still count the rows that lack a value
            is_kept = is_kept | pl.col(NO_TARGET) | pl.col(NO_PREDICTION)
        joined = own.filter(is_kept).join(predictions, on=ROW, how="left", maintain_order="left_right")
    scored = len(predictions) // fitted.repeats
    numbers = predictions.select(pl.col(pl.Float64))
    return replace(
        rows,
        everything=replace(rows.everything, parts=[joined.lazy()]),
        count=scored,
        copies=fitted.repeats,
        unscored=rows.count - scored,
        classes=fitted.classes or rows.classes,
        ranges=rows.ranges | {column.name: (column.to_numpy().min(), column.to_numpy().max()) for column in numbers},
    )
