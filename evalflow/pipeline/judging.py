"""Stage 5, judge: hands the gates their measurements, and selects among the candidates."""

from dataclasses import dataclass

from evalflow.core.shares import exceeds
from evalflow.core.wording import percent
from evalflow.gates import policy
from evalflow.gates.gate import Gate
from evalflow.gates.judging import Judgement, judge_gates
from evalflow.gates.occasion import Occasion
from evalflow.gates.selection import Selection
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.remeasuring import Remeasuring
from evalflow.pipeline.slicing import Sliced
from evalflow.result.records import Leaderboard
from evalflow.spec.sections import GateSpec


@dataclass(frozen=True)
class Judged:
    measured: Measured
    judgement: Judgement
    selected: str | None = None
    leaderboard: Leaderboard | None = None


def judge(measured: Measured, occasion: Occasion) -> Judged:
    plan = measured.sliced.plan
    metrics = [plan.metric_of(spec).metric for spec in plan.spec.gates]
    names = policy.gate_names(plan.spec.gates, metrics, sliced=bool(plan.spec.slices))
    gates = [_gate(name, spec, measured) for name, spec in zip(names, plan.spec.gates, strict=True)]
    elsewhere = {
        asked: (part.measurements, _second_look(part))
        for part in measured.others
        for asked in part.measurements.expansions
    }
    judgement = judge_gates(gates, measured.measurements, occasion, _second_look(measured), elsewhere)
    if not plan.spec.select:
        return Judged(measured, judgement)
    metric = plan.registry.resolve_for(plan.spec.select, plan.spec)
    part = measured.part_with(metric)
    selection = Selection(metric, plan.spec.candidates, part.measurements, judgement.verdicts)
    judgement.verdicts = selection.verdicts
    for finding in judgement.findings:
        finding.prominent &= selection.selected in (None, finding.model)  # the others will not ship
    return Judged(measured, judgement, selection.selected, selection.leaderboard(_second_look(part).paired_with))


def _second_look(part: Measured) -> Remeasuring:
    return Remeasuring(part.sliced.plan, part.summariser, part.measurements)


def _gate(name: str, spec: GateSpec, measured: Measured) -> Gate:
    plan = measured.sliced.plan
    metric = plan.metric_of(spec)
    sliced = measured.part_with(metric).sliced
    selects_among = len(plan.spec.candidates) if plan.spec.select else 0
    return Gate(
        name, spec, metric, plan.models_of(spec), sliced.gated_slicings(spec), selects_among, _too_few_labels(sliced)
    )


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
