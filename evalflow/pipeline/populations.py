"""Stage 4 as a whole: measures each metric on all the rows that it can use, and on the reference dataset."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evalflow.metrics import general
from evalflow.metrics.ids import MetricId
from evalflow.metrics.on_reference import Counterpart, OnReference
from evalflow.pipeline.measuring import Measured, measure
from evalflow.pipeline.planning import distinct
from evalflow.pipeline.reference import blaming_reference
from evalflow.pipeline.slicing import Sliced


def measure_all(sliced: Sliced, scratch: Path) -> Measured:
    measured = _on_usable_rows(sliced, sliced.plan.metrics, scratch, diagnoses=True)
    if sliced.reference and sliced.plan.spec.models:
        with blaming_reference(sliced.plan):
            measured = _with_reference(measured, sliced.reference, scratch)
    return measured


def _on_usable_rows(sliced: Sliced, metrics: Mapping[MetricId, bool], scratch: Path, *, diagnoses: bool) -> Measured:
    """A metric that needs no target must not rest on the rows whose labels happened to come first."""
    if not sliced.rows.unlabelled:
        return measure(sliced, metrics, scratch, diagnoses=diagnoses and sliced.rows.has_target)
    of_all_rows = {each: is_named for each, is_named in metrics.items() if sliced.plan.needs_no_target(each)}
    of_labelled_rows = {each: is_named for each, is_named in metrics.items() if each not in of_all_rows}
    measured = measure(sliced, of_labelled_rows, scratch, diagnoses=diagnoses)
    if not of_all_rows:
        return measured
    return replace(measured, others=[measure(sliced.regardless_of_target(), of_all_rows, scratch, diagnoses=False)])


def _with_reference(measured: Measured, reference: Sliced, scratch: Path) -> Measured:
    """All metrics are measured on the whole reference, and on the slicings that a gate compares."""
    plan = measured.sliced.plan
    gates = [gate for gate in plan.spec.gates if gate.against == "reference"]
    gated = {plan.metric_of(gate) for gate in gates}
    metrics = {each: each in gated for each in plan.metrics if _differs_by_dataset(each)}
    compared = distinct([reference.whole.spec, *(spec for gate in gates for spec in plan.slicings_of(gate))])
    reference = reference.by([each.without_periods for each in compared])
    on_reference = _on_usable_rows(reference, metrics, scratch, diagnoses=False)
    for gate in gates:
        asked = plan.metric_of(gate)
        _align(measured.part_with(asked), on_reference.part_with(asked), asked)
    return replace(measured, reference=on_reference)


def _differs_by_dataset(metric_id: MetricId) -> bool:
    return metric_id.metric.uses != "fit" and metric_id.metric is not general.age_days


def _align(own: Measured, reference: Measured, asked: MetricId) -> None:
    """Puts the reference's values of one metric beside the evaluated dataset's."""
    for slicing in own.sliced.slicings:
        if other := reference.sliced.slicing_by(slicing.spec.without_periods):
            counterpart = Counterpart(slicing, other)
            for metric in own.measurements.expansions[asked]:
                for model in own.sliced.plan.models:
                    if estimate := reference.measurements.estimates.get((model, metric, other)):
                        own.measurements.on_reference[model, metric, slicing] = OnReference(estimate, counterpart)
