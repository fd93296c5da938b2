"""Runs every metric's formula for every model and slicing, in as few passes over the rows as they allow."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from evalflow.context import Context
from evalflow.data.rows import TARGET
from evalflow.data.slices import Slicing
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.terms import Array, Term
from evalflow.errors import ConfigError, PluginError, counted, listing, suggest
from evalflow.evaluation.diagnosing import Diagnosis, diagnose
from evalflow.evaluation.estimating import Key, count_disagreements, estimate
from evalflow.evaluation.stand_ins import allow_for_unseen_errors
from evalflow.evaluation.subject import Subject
from evalflow.evaluation.views import Views
from evalflow.intervals.differences import Paired, Unpaired
from evalflow.intervals.estimates import Estimate, Stated, Uncertain
from evalflow.metrics.ids import EVERY, MetricId

__all__ = ["Key", "Measurements", "disagreement_jobs", "measure"]

MAX_VALUES = 1_500_000  # of metrics and their differences, over the slices that the config asks for


@dataclass
class Measurements:
    baseline: str | None
    estimates: dict[Key, Estimate | Stated] = field(default_factory=dict)
    expansions: dict[MetricId, list[MetricId]] = field(default_factory=dict)  # what `*` stands for
    disagreements: dict[tuple[str | None, Slicing], Array] = field(default_factory=dict)  # with the baseline
    positives: dict[Slicing, Array] = field(default_factory=dict)  # if a gate asks
    model_blind: set[MetricId] = field(default_factory=set)  # metrics whose formula read nothing of a model

    def difference(self, key: Key, times: Array | float = 1.0) -> Uncertain:
        """Model − `times` × baseline."""
        model, metric, slicing = key
        own, other = self.estimates[key], self.estimates[self.baseline, metric, slicing]
        if isinstance(own, Estimate) and isinstance(other, Estimate) and (model, slicing) in self.disagreements:
            return Paired(own, other, self.disagreements[model, slicing], times)
        return Unpaired(own, other, times)

    def with_more_rows(self, key: Key, times: Array) -> "Measurements":
        """What so many times the rows would show of one model and the baseline, if their values held."""
        keys = {key, (self.baseline, key[1], key[2])} & self.estimates.keys()
        return replace(self, estimates={each: self.estimates[each].with_more_rows(times) for each in keys})


def measure(subject: Subject, views: Views, context: Context) -> tuple[Measurements, Diagnosis]:
    measured = Measurements(subject.spec.baseline)
    measured.expansions = {asked: _expand(asked, subject) for asked in subject.ids}
    of_rows = [
        each for asked, expanded in measured.expansions.items() if asked.metric.uses != "fit" for each in expanded
    ]
    _refuse_too_many_values(subject, len(set(of_rows)))
    formulas: dict[Hashable, Callable[[], Any]] = {
        (model, metric, slicing): partial(estimate, views, (model, metric, slicing), context.registry)
        for metric in of_rows
        for slicing in _slicings_for(metric, subject)
        for model in subject.roles
    }
    disagreements = disagreement_jobs(views, measured.baseline, subject.slicings)
    positives = _positives_jobs(subject, views)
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
    measured.model_blind = {
        key[1] for key, each in measured.estimates.items() if isinstance(each, Estimate) and not each.reads_model
    }
    measured.estimates |= allow_for_unseen_errors(measured.estimates, views, subject.rows, context.registry)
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
    by_series = metric.metric.by_series or _series_are_asked_for(subject)
    return [each for each in subject.slicings if each is not subject.series or by_series]


def _series_are_asked_for(subject: Subject) -> bool:
    if (series := subject.series) is None:
        return False
    is_gated = any(series in subject.gated_slicings(gate) for gate in subject.spec.gates)
    return is_gated or series.spec in subject.spec.slices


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


def disagreement_jobs(
    views: Views, baseline: str | None, slicings: list[Slicing]
) -> dict[tuple[str | None, Slicing], Callable[[], Array]]:
    if baseline is None or baseline not in views.roles:
        return {}
    return {
        (model, slicing): partial(count_disagreements, views, slicing, model, baseline)
        for model in views.roles
        if model != baseline
        for slicing in slicings
    }


def _positives_jobs(subject: Subject, views: Views) -> dict[Slicing, Callable[[], Array]]:
    if not any(gate.min_positives for gate in subject.spec.gates):
        return {}
    return {slicing: partial(views.count, slicing, Term(TARGET) == 1) for slicing in subject.slicings}


def _refuse_too_many_values(subject: Subject, metrics: int) -> None:
    """Each value takes about a kilobyte until the reports are written."""
    slicings = [each for each in subject.slicings if each is not subject.series or _series_are_asked_for(subject)]
    slices = sum(len(each.slices) for each in slicings)
    models = len(subject.models)
    differences = models - 1 if subject.spec.baseline else 0
    if (values := slices * metrics * (models + differences)) > MAX_VALUES:
        raise ConfigError(
            f"{counted(slices, 'slice')}, {counted(models, 'model')} and {counted(metrics, 'metric')} would give "
            f"{values:,} values, and the limit is {MAX_VALUES:,}. Slice more coarsely, or list fewer `metrics`."
        )
