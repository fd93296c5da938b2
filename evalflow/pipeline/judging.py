"""Stage 5, judge: hands the gates their measurements, and selects among the candidates."""

from dataclasses import dataclass

from evalflow.gates import policy
from evalflow.gates.gate import Gate
from evalflow.gates.judging import Judgement, judge_gates
from evalflow.gates.occasion import Occasion
from evalflow.gates.selection import Selection
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.remeasuring import Remeasuring
from evalflow.result.records import Leaderboard


@dataclass(frozen=True)
class Judged:
    measured: Measured
    judgement: Judgement
    selected: str | None = None
    leaderboard: Leaderboard | None = None


def judge(measured: Measured, occasion: Occasion) -> Judged:
    sliced = measured.sliced
    plan = sliced.plan
    names = policy.gate_names(plan.spec.gates, sliced=bool(plan.spec.slices))
    selects_among = len(plan.spec.candidates) if plan.spec.select else 0
    gates = [
        Gate(name, spec, plan.metric_of(spec), plan.models_of(spec), sliced.gated_slicings(spec), selects_among)
        for name, spec in zip(names, plan.spec.gates, strict=True)
    ]
    second_look = Remeasuring(plan, measured.summariser, measured.measurements)
    judgement = judge_gates(gates, measured.measurements, occasion, second_look)
    if not plan.spec.select:
        return Judged(measured, judgement)
    metric = plan.registry.resolve_for(plan.spec.select, plan.spec)
    selection = Selection(metric, plan.spec.candidates, measured.measurements, judgement.verdicts)
    judgement.verdicts = selection.verdicts
    for finding in judgement.findings:
        finding.prominent &= selection.selected in (None, finding.model)  # the others will not ship
    return Judged(measured, judgement, selection.selected, selection.leaderboard(second_look.paired_with))
