"""Hands the gates their measurements, and selects among the candidates."""

from dataclasses import dataclass

from evalflow.core.shares import exceeds
from evalflow.core.wording import percent
from evalflow.gates import policy
from evalflow.gates.gate import Gate
from evalflow.gates.judging import Judgement, judge_gates
from evalflow.gates.occasion import Occasion
from evalflow.gates.second_look import SecondLook
from evalflow.gates.selection import Selection
from evalflow.metrics.measurements import Measurements
from evalflow.pipeline.found_slices import SecondLookBySlicing, with_found
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.remeasuring import Remeasuring
from evalflow.pipeline.searching import Searched
from evalflow.pipeline.slicing import Sliced
from evalflow.result.records import Leaderboard
from evalflow.spec.sections import GateSpec


@dataclass(frozen=True)
class Judged:
    searched: Searched
    judgement: Judgement
    selected: str | None = None
    leaderboard: Leaderboard | None = None


def judge(searched: Searched, occasion: Occasion) -> Judged:
    measured = searched.measured
    plan = measured.sliced.plan
    metrics = [plan.metric_of(spec).metric for spec in plan.spec.gates]
    names = policy.gate_names(plan.spec.gates, metrics, sliced=bool(plan.spec.slices))
    gates = [_gate(name, spec, searched) for name, spec in zip(names, plan.spec.gates, strict=True)]
    elsewhere = {asked: _evidence(part, searched) for part in measured.others for asked in part.measurements.expansions}
    measurements, second_look = _evidence(measured, searched)
    judgement = judge_gates(gates, measurements, occasion, second_look, elsewhere)
    judgement.findings += searched.findings
    if not plan.spec.select:
        return Judged(searched, judgement)
    metric = plan.registry.resolve_for(plan.spec.select, plan.spec)
    part = measured.part_with(metric)
    selection = Selection(
        metric, plan.spec.candidates, part.measurements, judgement.verdicts, occasion.failed_elsewhere
    )
    judgement.verdicts = selection.verdicts
    for finding in judgement.findings:
        finding.prominent &= selection.selected in (None, finding.model)  # the others will not ship
    return Judged(searched, judgement, selection.selected, selection.leaderboard(_second_look(part).paired_with))


def _evidence(part: Measured, searched: Searched) -> tuple[Measurements, SecondLook]:
    of_slices = searched.of_slices(part)
    of_found = {each.sliced.whole: _second_look(each) for each in of_slices}
    return with_found(part.measurements, of_slices), SecondLookBySlicing(_second_look(part), of_found)


def _second_look(part: Measured) -> Remeasuring:
    return Remeasuring(part.sliced.plan, part.summariser, part.measurements)


def _gate(name: str, spec: GateSpec, searched: Searched) -> Gate:
    plan = searched.measured.sliced.plan
    metric = plan.metric_of(spec)
    part = searched.measured.part_with(metric)
    slicings = part.sliced.gated_slicings(spec)
    obstacle = _too_few_labels(part.sliced)
    if spec.slices.found:
        slicings = [each.sliced.whole for each in searched.of_slices(part)]
        obstacle = obstacle or searched.obstacle
    selects_among = len(plan.spec.candidates) if plan.spec.select else 0
    models = plan.models_of(spec)
    return Gate(name, spec, metric, models, slicings, selects_among, obstacle, plan.spec.cluster, plan.spec.time)


def _too_few_labels(sliced: Sliced) -> str | None:
    """Other metrics may let a run go on past `max_missing`. But the first labels to come are seldom typical."""
    allowed = sliced.plan.spec.max_missing.target
    rows = sliced.rows.count + sliced.rows.dropped
    blank = int(sliced.whole.no_target[0])
    if not sliced.rows.unlabelled or not exceeds(blank, rows, allowed):
        return None
    return (
        f"{percent(blank / rows)} of the rows lack a target, and {percent(allowed)} may. To judge the labelled rows "
        "alone, allow more with `max_missing: {target: ...}`."
    )
