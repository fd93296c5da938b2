"""Runs every metric's formula for every model and slicing, in as few passes over the rows as they allow."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from evalflow.context import Context
from evalflow.data.inputs import Input
from evalflow.data.rows import TARGET
from evalflow.data.slices import Slicing
from evalflow.engine.plain_functions import Resampled
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.store import PendingError
from evalflow.engine.summary import FULL, LEFT_OUT, Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import ConfigError, EvalflowError, PluginError, listing, suggest
from evalflow.evaluation.diagnosing import Diagnosis, diagnose
from evalflow.evaluation.subject import Subject
from evalflow.evaluation.views import Views, open_views
from evalflow.intervals.differences import Paired, Unpaired
from evalflow.intervals.estimates import Estimate, Resampling, Stated, Uncertain
from evalflow.intervals.jackknife import Deviations
from evalflow.metrics.ids import EVERY, MetricId

_NO_ROWS = "no row has both a target and a prediction"

Key = tuple[str | None, MetricId, Slicing]


@dataclass
class Measurements:
    baseline: str | None
    estimates: dict[Key, Estimate | Stated] = field(default_factory=dict)
    expansions: dict[MetricId, list[MetricId]] = field(default_factory=dict)  # what `*` stands for
    disagreements: dict[tuple[str | None, Slicing], Array] = field(default_factory=dict)  # with the baseline
    positives: dict[Slicing, Array] = field(default_factory=dict)  # if a gate asks

    def difference(self, key: Key, times: Array | float = 1.0) -> Uncertain:
        """Model − `times` × baseline."""
        model, metric, slicing = key
        own, other = self.estimates[key], self.estimates[self.baseline, metric, slicing]
        if isinstance(own, Estimate) and isinstance(other, Estimate) and (model, slicing) in self.disagreements:
            return Paired(own, other, self.disagreements[model, slicing], times)
        return Unpaired(own, other, times)


def measure(subject: Subject, context: Context, progress: Callable[[float], None]) -> tuple[Measurements, Diagnosis]:
    views, measured = open_views(subject, context, progress), Measurements(subject.spec.baseline)
    formulas: dict[Hashable, Callable[[], Any]] = {}
    for asked in subject.ids:
        measured.expansions[asked] = _expand(asked, subject)
        for each in measured.expansions[asked] if asked.metric.uses != "fit" else ():
            for slicing in _slicings_for(each, subject):
                for model in subject.roles:
                    formulas[model, each, slicing] = partial(_estimate, views, (model, each, slicing), context)
    disagreements, positives = dict(_disagreement_jobs(subject, views)), dict(_positives_jobs(subject, views))
    jobs: dict[Hashable, Callable[[], Any]] = dict([*formulas.items(), *disagreements.items(), *positives.items()])
    jobs["diagnosis"] = partial(diagnose, subject, views)
    try:
        outcomes = views.store.settle(jobs)
    except (ArithmeticError, TypeError, ValueError, IndexError) as error:
        origins = {each: context.registry.origin(each.metric) for each in subject.ids}
        if not (plugins := [f"{each} of {origin}" for each, origin in origins.items() if origin != "evalflow"]):
            raise
        raise PluginError(
            f"A term of a plugin's metric ({listing(plugins)}) cannot be computed: {error}. Mend its formula."
        ) from error

    measured.disagreements = {key: outcomes[key] for key in disagreements}
    measured.positives = {key: outcomes[key] for key in positives}
    for asked, is_named in subject.ids.items():
        for each in measured.expansions[asked] if asked.metric.uses != "fit" else ():
            _keep(each, is_named, outcomes, subject, measured)
    _keep_fit_values(subject, measured)
    return measured, outcomes["diagnosis"]


def _expand(asked: MetricId, subject: Subject) -> list[MetricId]:
    if not asked.wildcards:
        return [asked]
    if asked.metric.uses != "fit":
        return [asked.with_arguments(dict.fromkeys(asked.wildcards, label)) for label in subject.rows.classes]
    given = (
        value.id for values in subject.fitted.values.values() for value in values if value.id.metric is asked.metric
    )
    fixed = {name: value for name, value in asked.arguments.items() if value is not EVERY}
    return list(dict.fromkeys(each for each in given if fixed.items() <= each.arguments.items())) or [asked]


def _slicings_for(metric: MetricId, subject: Subject) -> list[Slicing]:
    """The series are sliced by themselves only for metrics that depend on order, unless the config asks."""
    series = subject.series
    is_asked = series and (
        series.spec in subject.spec.slices or any(series in subject.gated_slicings(gate) for gate in subject.spec.gates)
    )
    return [each for each in subject.slicings if each is not series or is_asked or metric.metric.by_series]


def _estimate(views: Views, key: Key, context: Context) -> Estimate | NotApplicableError:
    model, metric_id, slicing = key
    metric, given = metric_id.metric, metric_id.arguments
    # Adding a float64 widens a float32 column.
    given |= {name: Term(Input(column, "number").name) + np.float64(0) for name, column in metric_id.columns.items()}
    arguments = {each.keyword: given.pop(each.name) for each in metric.own_parameters if each.name in given}
    summaries = views.summaries(model, slicing, resampled=metric.interval, threshold=given.get("threshold"))
    try:
        results = [metric.formula(data, **arguments) for data in summaries]
        summaries[0].occupied  # noqa: B018 (asks for it in the same pass)
        summaries[0].wait()
        return _as_estimate(results, summaries, metric_id)
    except NotApplicableError as reason:
        return reason
    except (PendingError, EvalflowError):
        raise
    except (Exception, SystemExit) as error:
        if (origin := context.registry.origin(metric)) == "evalflow":
            raise
        raise PluginError(
            f"The metric {metric_id} of the plugin {origin} failed: {type(error).__name__}: {error}. Mend it."
        ) from error


def _as_estimate(results: list[Any], summaries: list[Summary], metric_id: MetricId) -> Estimate:
    metric, data, grouping = metric_id.metric, summaries[0], summaries[0].grouping
    if isinstance(results[0], Term) or (not isinstance(results[0], Resampled) and np.ndim(results[0]) != 2):
        raise TypeError("a formula must return a result of data.mean, data.total or their kin")
    value = np.array(results[0].value if isinstance(results[0], Resampled) else results[0][FULL], dtype=np.float64)
    undefined: list[str | None] = [None] * grouping.size
    fallback = metric.undefined or "its formula has no finite value here"
    for condition, reason in reversed(
        [(grouping.rows == 0, _NO_ROWS), *data.remarks.reasons, (~np.isfinite(value), fallback)]
    ):
        value[condition] = np.nan
        for index in np.flatnonzero(condition):
            undefined[index] = reason
    if grouping.bucket is None:
        return Estimate(value, undefined)
    deviations = tuple(
        Deviations(result.deviations, each.occupied, each.grouping.unit, result.df)
        if isinstance(result, Resampled)
        else Deviations.of_replicates(result[LEFT_OUT], value, each.occupied, each.grouping.unit)
        for result, each in zip(results, summaries, strict=True)
    )
    return Estimate(
        value, undefined, Resampling(deviations, data.remarks, metric.range, grouping.rows, data.heavy_buckets)
    )


def _keep(metric: MetricId, is_named: bool, outcomes: dict[Any, Any], subject: Subject, measured: Measurements) -> None:
    """A default metric is left out where it does not apply. A named one is undefined there, or an error."""
    whole = subject.slicings[0]
    lacking = {
        model: found
        for model in subject.roles
        if isinstance(found := outcomes[model, metric, whole], NotApplicableError)
    }
    for model, reason in lacking.items() if is_named else ():
        if reason.refuse_as or len(lacking) == len(subject.models):
            raise (reason.refuse_as or ConfigError)(f"{metric} does not apply to model {model!r}: {reason}.")
    if not is_named and subject.roles and len(lacking) == len(subject.roles):
        return
    for slicing in _slicings_for(metric, subject):
        for model in subject.models:
            if model in subject.roles and model not in lacking:
                measured.estimates[model, metric, slicing] = outcomes[model, metric, slicing]
            elif is_named or model not in lacking:
                why = str(lacking[model]) if model in lacking else subject.fitted.undefined[model or ""]
                measured.estimates[model, metric, slicing] = Estimate.lacking(len(slicing.slices), why)


def _keep_fit_values(subject: Subject, measured: Measurements) -> None:
    whole, alpha = subject.slicings[0], 1 - subject.spec.intervals.confidence
    named = [
        each
        for asked in subject.ids
        if asked.metric.uses == "fit" and not asked.wildcards
        for each in measured.expansions[asked]
    ]
    for model, values in subject.fitted.values.items():
        for each in values:
            value, low, high = (np.array([number], dtype=np.float64) for number in (each.value, each.low, each.high))
            measured.estimates[model, each.id, whole] = Stated(
                value, [each.undefined], low, high, alpha, each.df or np.inf
            )
        for absent in (each for each in named if (model, each, whole) not in measured.estimates):
            offer = suggest(str(absent), (str(each.id) for each in values if each.id.metric is absent.metric))
            measured.estimates[model, absent, whole] = Estimate.lacking(
                1, f"the fit has no such value. {offer}".rstrip(". ")
            )


def _disagreement_jobs(
    subject: Subject, views: Views
) -> Iterator[tuple[tuple[str | None, Slicing], Callable[[], Array]]]:
    baseline = subject.roles.get(subject.spec.baseline) if subject.spec.baseline else None
    for model, roles in subject.roles.items():
        if baseline is None or model == subject.spec.baseline:
            continue
        shared = [
            role for role in ("class_scores", "score", "prediction") if role in roles.terms and role in baseline.terms
        ]
        for slicing in subject.slicings:
            if shared:
                yield (
                    (model, slicing),
                    partial(_count_disagreements, views, slicing, roles[shared[0]], baseline[shared[0]]),
                )
            else:
                yield (model, slicing), slicing.rows.copy


def _positives_jobs(subject: Subject, views: Views) -> Iterator[tuple[Slicing, Callable[[], Array]]]:
    if any(gate.min_positives for gate in subject.spec.gates):
        for slicing in subject.slicings:
            yield slicing, partial(views.count, slicing, Term(TARGET) == 1)


def _count_disagreements(views: Views, slicing: Slicing, own: Term, other: Term) -> Array:
    return np.asarray(slicing.rows - views.count(slicing, apply(_agrees, own, other)))


def _agrees(own: Array, other: Array) -> Array:
    return np.asarray(own == other if own.ndim == 1 else (own == other).all(axis=1))
