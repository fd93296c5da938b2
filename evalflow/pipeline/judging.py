"""Stage 5, judge: hands the gates their measurements."""

from dataclasses import dataclass

from evalflow.gates import policy
from evalflow.gates.gate import Gate
from evalflow.gates.judging import judge_gates
from evalflow.gates.occasion import Occasion
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.remeasuring import Remeasuring
from evalflow.result.records import Finding, Verdict


@dataclass(frozen=True)
class Judged:
    measured: Measured
    verdicts: list[Verdict]
    findings: list[Finding]  # about the gates themselves


def judge(measured: Measured, occasion: Occasion) -> Judged:
    sliced = measured.sliced
    plan = sliced.plan
    names = policy.gate_names(plan.spec.gates, sliced=bool(plan.spec.slices))
    gates = [
        Gate(name, spec, plan.metric_of(spec), plan.models_of(spec), sliced.gated_slicings(spec))
        for name, spec in zip(names, plan.spec.gates, strict=True)
    ]
    second_look = Remeasuring(plan, measured.summariser, measured.measurements)
    verdicts, findings = judge_gates(gates, measured.measurements, occasion, second_look)
    return Judged(measured, verdicts, findings)
