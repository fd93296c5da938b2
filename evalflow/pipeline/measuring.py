"""Runs every metric's formula for every model and slicing, in as few passes as they allow."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evalflow.core.columns import TARGET
from evalflow.data.slicing import Slicing
from evalflow.engine.roles import NotApplicableError, NoTargetError
from evalflow.engine.terms import Array, Term
from evalflow.errors import ConfigError, counted, suggest
from evalflow.intervals.estimates import Estimate, Stated
from evalflow.metrics.ids import EVERY, MetricId
from evalflow.metrics.measurements import Measurements
from evalflow.pipeline.diagnosing import compare_with_reference, diagnose
from evalflow.pipeline.disagreements import disagreement_jobs
from evalflow.pipeline.estimating import estimate
from evalflow.pipeline.flips import count_flips
from evalflow.pipeline.plugin_faults import blaming_plugin_terms
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.stand_ins import allow_for_unseen_errors
from evalflow.pipeline.summariser import Summariser, open_summariser
from evalflow.result.records import Flips
from evalflow.tasks.comparing import Compared
from evalflow.tasks.diagnosis import Diagnosis

MAX_VALUES = 1_500_000  # of metrics and their differences, over the slices that the config asks for


@dataclass(frozen=True)
class Measured:
    sliced: Sliced
    measurements: Measurements
    diagnosis: Diagnosis
    summariser: Summariser  # for a gate that asks for a second look
    flips: list[Flips]
    others: list["Measured"] = field(default_factory=list)  # of the metrics that rest on other rows than the labelled
    reference: "Measured | None" = None

    @property
    def parts(self) -> list["Measured"]:
        return [self, *self.others]

    def part_with(self, asked: MetricId) -> "Measured":
        return next(part for part in self.parts if asked in part.measurements.expansions)


def measure(sliced: Sliced, metrics: Mapping[MetricId, bool], scratch: Path, *, diagnoses: bool) -> Measured:
    """`metrics` are some of the plan's, each with whether the config names it."""
    plan = sliced.plan
    confidence = plan.spec.intervals.confidence
    summariser = open_summariser(sliced, scratch, partial(plan.progress, f"{plan.name}: measuring"))
    measured = Measurements(
        whole=sliced.whole,
        baseline=plan.spec.baseline,
        confidence=confidence,
        dataset_rows=sliced.rows.before_filter,
        levels={name: model.nominal_level(confidence) for name, model in plan.spec.models.items()},
    )
    compared = compare_with_reference(sliced, scratch) if diagnoses else Compared()
    measured.estimates |= compared.estimates
    measured.vanished = compared.vanished
    measured.expansions = {asked: expand(asked, sliced) for asked in metrics} | compared.expansions
    of_rows = [
        each for asked, expanded in measured.expansions.items() if asked.metric.is_of_summary for each in expanded
    ]
    _refuse_too_many_values(sliced, len(set(of_rows)))
    formulas: dict[Hashable, Callable[[], Any]] = {
        (model, metric, slicing): partial(estimate, summariser, (model, metric, slicing), plan.registry)
        for metric in of_rows
        for slicing in slicings_for(metric, sliced)
        for model in sliced.roles
    }
    disagreements = disagreement_jobs(summariser, measured.baseline, sliced.slicings)
    positives = _positives_jobs(sliced, summariser)
    jobs: dict[Hashable, Callable[[], Any]] = dict([*formulas.items(), *disagreements.items(), *positives.items()])
    jobs["diagnosis"] = partial(diagnose, sliced, summariser) if diagnoses else Diagnosis
    jobs["flips"] = partial(count_flips, sliced, summariser) if diagnoses else list
    with blaming_plugin_terms(plan):
        outcomes = summariser.store.settle(jobs)

    measured.disagreements = {key: outcomes[key] for key in disagreements}
    measured.positives = {key: outcomes[key] for key in positives}
    for asked, is_named in metrics.items():
        if not asked.metric.is_of_summary:
            continue
        for each in measured.expansions[asked]:
            keep_estimates(each, is_named, outcomes, sliced, measured)
    measured.model_blind = {
        key[1] for key, each in measured.estimates.items() if isinstance(each, Estimate) and not each.reads_model
    }
    measured.estimates |= allow_for_unseen_errors(measured.estimates, summariser, sliced.rows, plan.registry)
    _keep_fit_values(sliced, measured)
    return Measured(sliced, measured, compared.diagnosis or outcomes["diagnosis"], summariser, outcomes["flips"])


def expand(asked: MetricId, sliced: Sliced) -> list[MetricId]:
    if not asked.wildcards:
        return [asked]
    if asked.metric.uses != "fit":
        return [asked.with_arguments(dict.fromkeys(asked.wildcards, label)) for label in sliced.rows.classes]
    given = (
        value.id for values in sliced.fitted.values.values() for value in values if value.id.metric is asked.metric
    )
    fixed = {name: value for name, value in asked.arguments.items() if value is not EVERY}
    return list(dict.fromkeys(each for each in given if fixed.items() <= each.arguments.items())) or [asked]


def slicings_for(metric: MetricId, sliced: Sliced) -> list[Slicing]:
    """The series are sliced by themselves only for metrics that depend on order, unless the config asks."""
    by_series = metric.metric.by_series or sliced.series_are_asked_for
    return [each for each in sliced.slicings if each is not sliced.series or by_series]


def keep_estimates(
    metric: MetricId, is_named: bool, outcomes: dict[Any, Any], sliced: Sliced, measured: Measurements
) -> None:
    """A default metric is left out where it does not apply. A named one is undefined there, or an error."""
    whole = sliced.whole
    lacking = {
        model: found
        for model in sliced.roles
        if isinstance(found := outcomes[model, metric, whole], NotApplicableError)
    }
    applies_to_none = len(lacking) == len(sliced.plan.models)
    for model, reason in lacking.items():
        if is_named and (reason.refuse_as or applies_to_none) and not isinstance(reason, NoTargetError):
            raise (reason.refuse_as or ConfigError)(f"{metric} does not apply to model {model!r}: {reason}.")
    if not is_named and sliced.roles and len(lacking) == len(sliced.roles):
        return
    for slicing in slicings_for(metric, sliced):
        for model in sliced.plan.models:
            if model in sliced.roles and model not in lacking:
                measured.estimates[model, metric, slicing] = outcomes[model, metric, slicing]
            elif is_named or model not in lacking:
                why = str(lacking[model]) if model in lacking else sliced.fitted.undefined[model or ""]
                measured.estimates[model, metric, slicing] = Estimate.lacking(len(slicing.slices), why)


def _keep_fit_values(sliced: Sliced, measured: Measurements) -> None:
    whole = sliced.whole
    alpha = 1 - sliced.plan.spec.intervals.confidence
    named = [
        each
        for asked in sliced.plan.metrics
        if asked.metric.uses == "fit" and not asked.wildcards
        for each in measured.expansions[asked]
    ]
    for model, values in sliced.fitted.values.items():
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


def _positives_jobs(sliced: Sliced, summariser: Summariser) -> dict[Slicing, Callable[[], Array]]:
    if not any(gate.min_positives for gate in sliced.plan.spec.gates):
        return {}
    return {slicing: partial(summariser.count, slicing, Term(TARGET) == 1) for slicing in sliced.slicings}


def _refuse_too_many_values(sliced: Sliced, metrics: int) -> None:
    """Each value takes about a kilobyte until the reports are written."""
    slicings = [each for each in sliced.slicings if each is not sliced.series or sliced.series_are_asked_for]
    slices = sum(len(each.slices) for each in slicings)
    models = len(sliced.plan.models)
    differences = models - 1 if sliced.plan.spec.baseline else 0
    if (values := slices * metrics * (models + differences)) > MAX_VALUES:
        raise ConfigError(
            f"{counted(slices, 'slice')}, {counted(models, 'model')} and {counted(metrics, 'metric')} would give "
            f"{values:,} values, and the limit is {MAX_VALUES:,}. Slice more coarsely, or list fewer `metrics`."
        )
