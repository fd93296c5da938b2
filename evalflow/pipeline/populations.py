"""Measures each metric on all the rows that it can use, and on the reference dataset."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evalflow.metrics import general
from evalflow.metrics.ids import MetricId
from evalflow.metrics.on_reference import Counterpart, OnReference
from evalflow.pipeline.measuring import Measured, measure
from evalflow.pipeline.reference import blaming_reference
from evalflow.pipeline.slicing import Sliced
from evalflow.spec.sections import GateSpec


def measure_all(sliced: Sliced, scratch: Path) -> Measured:
    plan = sliced.plan
    metrics = {each: is_named for each, is_named in plan.metrics.items() if not each.metric.estimate_of}
    measured = _on_usable_rows(sliced, metrics, scratch, diagnoses=True)
    if not (sliced.reference and plan.spec.models):
        return measured
    gates = [gate for gate in plan.spec.gates if gate.against == "reference"]
    with blaming_reference(plan):
        reference = _on_reference(sliced.reference, gates, scratch)
    measured = replace(measured, reference=reference)
    if plan.estimated:
        from evalflow.pipeline.unlabelled.measuring import measure_estimates

        measured = replace(measured, others=[*measured.others, measure_estimates(sliced, plan.estimated, scratch)])
    for asked in map(plan.metric_of, gates):
        _align(measured.part_with(asked), reference.part_with(asked.measured), asked)
    return measured


def _on_usable_rows(sliced: Sliced, metrics: Mapping[MetricId, bool], scratch: Path, *, diagnoses: bool) -> Measured:
    """In monitoring, a metric that needs no target must not rest on the rows whose labels happened to come first."""
    if not sliced.rows.unlabelled:
        return measure(sliced, metrics, scratch, diagnoses=diagnoses and sliced.rows.has_target)
    of_all_rows = {each: is_named for each, is_named in metrics.items() if sliced.plan.takes_unlabelled_rows(each)}
    of_labelled_rows = {each: is_named for each, is_named in metrics.items() if each not in of_all_rows}
    measured = measure(sliced, of_labelled_rows, scratch, diagnoses=diagnoses)
    if not of_all_rows:
        return measured
    return replace(measured, others=[measure(sliced.regardless_of_target(), of_all_rows, scratch, diagnoses=False)])


def _on_reference(reference: Sliced, gates: list[GateSpec], scratch: Path) -> Measured:
    """All metrics are measured on the whole reference, and on the slicings that these gates compare."""
    plan = reference.plan
    gated = {plan.metric_of(gate).measured for gate in gates}
    metrics = {each.measured: each.measured in gated for each in plan.metrics if _differs_by_dataset(each)}
    compared = [reference.whole.spec, *(spec.without_periods for gate in gates for spec in plan.slicings_of(gate))]
    return _on_usable_rows(reference.by(compared), metrics, scratch, diagnoses=False)


def _differs_by_dataset(metric_id: MetricId) -> bool:
    return metric_id.metric.uses != "fit" and metric_id.metric is not general.age_days


def _align(own: Measured, reference: Measured, asked: MetricId) -> None:
    """Puts the reference's values of one metric beside the evaluated dataset's. Those of an estimate are measured."""
    for slicing in own.sliced.slicings:
        if other := reference.sliced.slicing_by(slicing.spec.without_periods):
            counterpart = Counterpart(slicing, other)
            for metric in own.measurements.expansions[asked]:
                for model in own.sliced.plan.models:
                    if estimate := reference.measurements.estimates.get((model, metric.measured, other)):
                        own.measurements.on_reference[model, metric, slicing] = OnReference(estimate, counterpart)
