"""Gives every gate's verdicts. Whatever a gate could not check counts against the model."""

from collections.abc import Iterator, Sequence

from evalflow.gates import policy
from evalflow.gates.cases import vanished_slices
from evalflow.gates.checks import Checks
from evalflow.gates.gate import Gate
from evalflow.gates.modes import ErrorRates
from evalflow.gates.occasion import Occasion
from evalflow.gates.second_look import SecondLook
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Measurements
from evalflow.result.records import Finding, Verdict


def judge_gates(
    gates: Sequence[Gate], measured: Measurements, occasion: Occasion, second_look: SecondLook | None = None
) -> tuple[list[Verdict], list[Finding]]:
    """The verdicts, and the findings about the gates themselves. Without a second look, the first one stands."""
    verdicts = [verdict for gate in gates for verdict in _verdicts_of(gate, measured, occasion, second_look)]
    vanished = {
        finding.message: finding
        for gate in gates
        for finding in vanished_slices(gate.spec, list(filter(None, gate.slicings)), occasion)
    }
    notices = policy.notices([(gate.spec, gate.metric.metric, gate.models) for gate in gates])
    return verdicts, [*vanished.values(), *notices]


def _verdicts_of(
    gate: Gate, measured: Measurements, occasion: Occasion, second_look: SecondLook | None
) -> Iterator[Verdict]:
    if not gate.models:
        yield gate.verdict(None, gate.metric, {}, "failed", "The gate applies to no model, so it checked nothing.")
    by_model = {
        model: [
            Checks(gate, (model, metric, slicing), measured, occasion, second_look)
            for metric in _metrics_of(gate, model, measured)
            for slicing in filter(None, gate.slicings)
        ]
        for model in gate.models
    }
    alpha = 1 - measured.confidence
    tests = sum(checks.count for of_model in by_model.values() for checks in of_model)
    shared_among = max(tests, 1) if gate.spec.mode == "lenient" else 1  # Bonferroni
    rates = ErrorRates(interval=alpha, each_check=alpha / shared_among)

    for model, of_model in by_model.items():
        verdicts = [verdict for checks in of_model for verdict in checks.verdicts(rates)]
        if unchecked := _what_went_unchecked(gate, verdicts):
            verdicts.append(gate.verdict(model, gate.metric, {}, "failed", unchecked))
        yield from policy.soften(verdicts, gate.spec, occasion.run_date)


def _metrics_of(gate: Gate, model: str | None, measured: Measurements) -> list[MetricId]:
    """`term=*` stands for the model's own terms. If it has none, one stands in, so that the gate fails on it."""
    of_all_models = measured.expansions.get(gate.metric, [gate.metric])
    own = [metric for metric in of_all_models if (model, metric, measured.whole) in measured.estimates]
    return own or of_all_models[:1]


def _what_went_unchecked(gate: Gate, verdicts: list[Verdict]) -> str | None:
    if None in gate.slicings:
        return "There are no cross-validation folds to check."
    sliced_by = [slicing.spec.names for slicing in gate.slicings if slicing and slicing.spec.columns]
    if gate.spec.max_gap is not None and not sliced_by:
        return "The gate checked no gap: it found no slicing. List one under the gate's `slices`."
    if all(verdict.status == "skipped" for verdict in verdicts):
        return f"The gate checked nothing: {'every slice was skipped' if verdicts else 'it found no slices'}."
    for columns in sliced_by:
        # Only a slice that has a value has a `kind` of bound. Skipped all the same, it had no interval.
        with_a_value = [each for each in verdicts if tuple(each.slice) == columns and each.kind]
        if with_a_value and all(each.status == "skipped" for each in with_a_value):
            return (
                f"The gate checked nothing by {' and '.join(columns)}: no such slice has an interval, as each is a "
                "single row or cluster. Gate these slices in `point` mode."
            )
    return None
