"""What a gate's settings make of its failures, what it is called, and what its kind cannot show."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from evalflow.core.shares import exceeds
from evalflow.core.wording import percent, slice_name
from evalflow.data.slicing import find_slices
from evalflow.errors import listing
from evalflow.metrics.definition import Metric
from evalflow.result.records import Finding, Verdict
from evalflow.spec.sections import Allowance, GateSpec, Waiver

_BOUNDS = {
    "min": "at least",
    "max": "at most",
    "max_degradation": "worse by at most",
    "min_improvement": "better by at least",
    "max_gap": "gap at most",
    "min_ratio": "ratio at least",
}


def soften(verdicts: list[Verdict], gate: GateSpec, today: date) -> list[Verdict]:
    """Apply waivers, `max_failed_share` and `severity` to one model's verdicts."""
    _waive(verdicts, gate.waivers, today)
    _tolerate_share(verdicts, gate)
    for verdict in verdicts:
        if verdict.status == "failed" and gate.severity == "warn":
            verdict.status = "warned"
    return verdicts


def _waive(verdicts: list[Verdict], waivers: list[Waiver], today: date) -> None:
    """A verdict without rows is about the gate itself, such as that it checked nothing, and cannot be waived."""
    if not waivers:
        return
    slices = [each.slice for each in verdicts]
    by_slice = defaultdict[frozenset[tuple[str, str | None]], list[Waiver]](list)
    for at, listed in zip(find_slices([each.slice for each in waivers], slices).tolist(), waivers, strict=True):
        if at >= 0:
            by_slice[frozenset(slices[at].items())].append(listed)
    for verdict in (each for each in verdicts if each.status == "failed" and each.rows is not None):
        own = by_slice.get(frozenset(verdict.slice.items()), [])
        if waiver := max(own, key=lambda each: each.until, default=None):
            if today <= waiver.until:
                verdict.status = "waived"
                verdict.message += f" Waived until {waiver.until}: {waiver.reason}"
            else:
                verdict.message += f" Its waiver ended on {waiver.until}."


def _tolerate_share(verdicts: list[Verdict], gate: GateSpec) -> None:
    judged = [each for each in verdicts if each.slice and each.status != "skipped"]
    failed = [each for each in judged if each.status == "failed"]
    if failed and gate.max_failed_share:
        tolerated = not exceeds(len(failed), len(judged), gate.max_failed_share) and not gate.slices.one
        for verdict in failed:
            verdict.status = "warned" if tolerated else "failed"
            verdict.message += (
                f" {len(failed):,} of {len(judged):,} slices fail, and {percent(gate.max_failed_share)} may."
            )


def gate_names(gates: Sequence[GateSpec], metrics: Sequence[Metric], *, sliced: bool) -> Iterator[str]:
    seen = Counter(gate.name for gate in gates if gate.name)
    for gate, metric in zip(gates, metrics, strict=True):
        name = gate.name or _describe(gate, sliced, metric.has_direction)
        seen[name] += not gate.name
        yield name if gate.name or seen[name] == 1 else f"{name} ({seen[name]})"


def _describe(gate: GateSpec, sliced: bool, has_direction: bool) -> str:
    def spell(bound: Allowance | float) -> str:
        if isinstance(bound, Allowance) and bound.relative:
            return f"{bound.amount * 100:.12g}%"
        return f"{bound.amount if isinstance(bound, Allowance) else bound:.12g}"

    wording = _BOUNDS if has_direction else _BOUNDS | {"max_degradation": "differs by at most"}
    bounds = [
        f"{words} {spell(bound)}" for kind, words in wording.items() if (bound := getattr(gate, kind)) is not None
    ]
    where = ", in every slice" if gate.slices.all and sliced else ""
    if gate.slices.found:
        where = ", in every found slice"
    if gate.slices.one:
        where = f", in {slice_name(gate.slices.one)}"
    if gate.slices.slicings:
        where = ", by " + " and ".join(" × ".join(each.names) for each in gate.slices.slicings)
    if named := gate.relative_to:
        where += f", relative to {slice_name(named) if isinstance(named, dict) else named}"
    against = " against the reference" if gate.against else ""
    if gate.earlier_run:
        against = f" against the {gate.earlier_run.replace('_', ' ')} run"
    return f"{gate.metric} {' and '.join(bounds)}{against}{where}"


def notices(gates: Sequence[tuple[GateSpec, Metric, list[str | None]]]) -> Iterator[Finding]:
    """`gates` are each gate with its metric and its models."""
    for model in dict.fromkeys(model for _, _, models in gates for model in models):
        own = [(gate, metric) for gate, metric, models in gates if model in models]
        who = model or "The dataset"
        if {gate.mode for gate, _ in own if gate.severity == "error"} == {"lenient"}:
            message = (
                f"{who} is guarded by lenient gates alone. They fail only on proof of a breach, so passing does not "
                "show that it is good enough: too few rows always pass. Add a strict or a point gate."
            )
            yield Finding("lenient_only", message, model, prominent=True)
        if {gate.slices.found for gate, _ in own if gate.severity == "error"} == {True}:
            message = (
                f"{who} is judged on found slices alone, and a model that is bad everywhere has none. Add a gate on "
                "the whole dataset."
            )
            yield Finding("found_only", message, model, prominent=True)
        if names := list(dict.fromkeys(gate.metric for gate, metric in own if metric.is_p_value)):
            message = (
                f"{who} is gated on a p-value: {listing(names)}. A large one cannot show that nothing is wrong, as few "
                "rows detect little; a small one does not show that an effect matters, as many rows detect anything."
            )
            yield Finding("p_value_gate", message, model)
