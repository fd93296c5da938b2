"""Gives every gate's verdicts. Whatever a gate could not check counts against the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evalflow.gates import policy
from evalflow.gates.cases import vanished_slices
from evalflow.gates.checks import Checks
from evalflow.gates.gate import Gate
from evalflow.gates.group_reports import group_table, groups_too_small
from evalflow.gates.joint_tests import tested_jointly
from evalflow.gates.modes import ErrorRates
from evalflow.gates.occasion import Occasion
from evalflow.gates.second_look import SecondLook
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Measurements
from evalflow.result.figures import Figure
from evalflow.result.records import BETWEEN_SLICES, Finding, Verdict


@dataclass
class Judgement:
    verdicts: list[Verdict] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # about the gates themselves
    figures: list[Figure] = field(default_factory=list)


def judge_gates(
    gates: Sequence[Gate],
    measured: Measurements,
    occasion: Occasion,
    second_look: SecondLook | None = None,
    elsewhere: Mapping[MetricId, tuple[Measurements, SecondLook | None]] | None = None,
) -> Judgement:
    """Without a second look, the first one stands. `elsewhere` has both for metrics that rest on other rows."""
    judgement = Judgement()
    for gate in gates:
        of_gate, its_second_look = (elsewhere or {}).get(gate.metric, (measured, second_look))
        _judge(gate, of_gate, occasion, its_second_look, judgement)
        judgement.findings += vanished_slices(gate.spec, list(filter(None, gate.slicings)), occasion)
    judgement.findings += policy.notices([(gate.spec, gate.metric.metric, gate.models) for gate in gates])
    # Several gates may say the same.
    judgement.findings = list({each.message: each for each in judgement.findings}.values())
    judgement.figures = list({each.title: each for each in judgement.figures}.values())
    return judgement


def _judge(
    gate: Gate, measured: Measurements, occasion: Occasion, second_look: SecondLook | None, judgement: Judgement
) -> None:
    if not gate.models:
        message = "The gate applies to no model, so it checked nothing."
        judgement.verdicts.append(gate.verdict(None, gate.metric, {}, "failed", message))
    by_model = {
        model: [
            Checks(gate, (model, metric, slicing), measured, occasion, second_look)
            for metric in _metrics_of(gate, model, measured)
            for slicing in filter(None, gate.slicings)
        ]
        for model in gate.models
    }
    by_model = {model: tested_jointly(of_model) for model, of_model in by_model.items()}
    tests = [sum(checks.count for checks in of_model) for of_model in by_model.values()]
    rates = _error_rates(gate, tests, 1 - measured.confidence)

    for model, of_model in by_model.items():
        verdicts = [verdict for checks in of_model for verdict in checks.verdicts(_with_caution(rates, checks))]
        if unchecked := gate.obstacle or _what_went_unchecked(gate, verdicts):
            verdicts.append(gate.verdict(model, gate.metric, {}, "failed", unchecked))
        elif all(verdict.status == "skipped" for verdict in verdicts):
            message = "Every found slice was skipped." if verdicts else "The search found no slice to judge."
            verdicts.append(gate.verdict(model, gate.metric, {}, "passed", message))
        judgement.verdicts += policy.soften(verdicts, gate.spec, occasion.run_date)
        for comparison in (each for checks in of_model for each in checks.group_comparisons(rates)):
            if not comparison.obstacle:
                judgement.findings += groups_too_small(comparison)
                judgement.figures += group_table(comparison)


def _error_rates(gate: Gate, tests: list[int], alpha: float) -> ErrorRates:
    """Bonferroni's allowances. `tests` has a count for each model."""
    if gate.spec.mode == "strict":
        alpha /= gate.selects_among or 1  # each candidate is one more chance to pass by luck
    if gate.spec.mode != "lenient":
        return ErrorRates(interval=alpha, each_check=alpha)
    # Where one candidate is enough, a rival that is blocked by chance does not block the release.
    shared_among = max(tests, default=0) if gate.selects_among else sum(tests)
    return ErrorRates(interval=alpha, each_check=alpha / max(shared_among, 1))


def _with_caution(rates: ErrorRates, checks: Checks) -> ErrorRates:
    _, _, slicing = checks.key
    return ErrorRates(*(rate * slicing.caution for rate in rates))


def _metrics_of(gate: Gate, model: str | None, measured: Measurements) -> list[MetricId]:
    """`term=*` stands for the model's own terms. If it has none, one stands in, so that the gate fails on it."""
    of_all_models = measured.expansions.get(gate.metric, [gate.metric])
    own = [metric for metric in of_all_models if (model, metric, measured.whole) in measured.estimates]
    return own or of_all_models[:1]


def _what_went_unchecked(gate: Gate, verdicts: list[Verdict]) -> str | None:
    if None in gate.slicings:
        return "There are no cross-validation folds to check."
    slicings = [slicing for slicing in gate.slicings if slicing and slicing.spec.columns]
    if not slicings and any(getattr(gate.spec, kind) is not None for kind in BETWEEN_SLICES):
        return "The gate checked no gap or ratio: it found no slicing. List one under the gate's `slices`."
    if all(verdict.status == "skipped" for verdict in verdicts) and not gate.spec.slices.found:
        return f"The gate checked nothing: {'every slice was skipped' if verdicts else 'it found no slices'}."
    for slicing in slicings:
        columns = slicing.spec.names
        # Only a slice that has a value has a `kind` of bound. Skipped all the same, it had no interval.
        with_a_value = [each for each in verdicts if tuple(each.slice) == columns and each.kind]
        lacks_intervals = with_a_value and all(each.status == "skipped" for each in with_a_value)
        # A share has an interval even on one cluster, but it holds next to every value.
        is_by_cluster = gate.spec.mode == "lenient" and gate.is_by_cluster(slicing)
        if lacks_intervals or is_by_cluster:
            return (
                f"The gate checked nothing by {' and '.join(columns)}: no such slice has an interval, as each is a "
                "single row or cluster. Gate these slices in `point` mode."
            )
    return None
