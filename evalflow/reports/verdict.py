"""The verdict in plain words, and the gates in the order that a reviewer needs them."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from evalflow.core.wording import too_few_sentence
from evalflow.errors import counted, listing
from evalflow.reports.checks import gist, slice_of, tally
from evalflow.reports.leaderboard import selection_sentence
from evalflow.reports.text import clip, shortened
from evalflow.result.records import Finding, RunRecord, Verdict

_LIVE_DATA = "the live data"
_WORST_FIRST = {"failed": 0, "warned": 1, "waived": 2, "passed": 3, "skipped": 4}


class GateOutcome(NamedTuple):
    """One gate on one model, with a check for each slice, worst first."""

    evaluation: str
    name: str
    model: str | None
    checks: list[Verdict]
    counts: Counter[str]
    is_passed_over: bool = False  # another candidate was selected, so that a failure here blocks nothing
    unit: str = "row"
    meaning: str = ""  # of its metric

    @property
    def status(self) -> str:
        return self.checks[0].status

    @property
    def breaches(self) -> list[Verdict]:
        """The checks that failed, warned or were waived."""
        return self.checks[: self.counts["failed"] + self.counts["warned"] + self.counts["waived"]]

    @property
    def tally(self) -> str:
        """`2 failed, 14 passed`, where there are several checks."""
        return tally(self.checks) if len(self.checks) > 1 else ""

    @property
    def gist(self) -> str:
        """The tally, or a lone check's numbers."""
        check = self.checks[0]
        return self.tally or ": ".join(filter(None, [clip(slice_of(check), 60) if check.slice else "", gist(check)]))


class Headline(NamedTuple):
    """What every report leads with."""

    title: str
    word: str
    reason: str
    gates: list[GateOutcome]
    notices: list[str]  # the prominent findings

    @property
    def blocking(self) -> list[GateOutcome]:
        return [gate for gate in self.gates if gate.status == "failed" and not gate.is_passed_over]


def summarise(record: RunRecord, *, with_codes: bool = False) -> Headline:
    gates = _gates(record)
    several = len(record.evaluations) > 1
    notices = [
        (f"{each.name}: " if several else "") + _sentence(finding, with_codes)
        for each in record.evaluations
        for finding in each.findings
        if finding.prominent and not finding.muted
    ]
    deciding = [gate for gate in gates if not gate.is_passed_over]
    reason = " ".join(filter(None, [_reason(record, deciding), *map(selection_sentence, record.evaluations)]))
    return Headline(record.title or record.name, record.status.capitalize(), reason, gates, notices)


def other_findings(findings: list[Finding], *, with_codes: bool = False) -> list[str]:
    """A signer is told what was muted."""
    sentences = [_sentence(each, with_codes) for each in findings if not each.prominent and not each.muted]
    if muted := dict.fromkeys(finding.code for finding in findings if finding.muted):
        sentences.append(f"Muted by the config: {', '.join(muted)}.")
    return sentences


def _sentence(finding: Finding, with_code: bool) -> str:
    """The code is for whoever writes the config, who may want to mute it."""
    return f"{finding.message} [{finding.code}]" if with_code else finding.message


def _gates(record: RunRecord) -> list[GateOutcome]:
    grouped = defaultdict[tuple[str, str, str | None], list[Verdict]](list)
    for evaluation in record.evaluations:
        for check in evaluation.gates:
            grouped[evaluation.name, check.name, check.model].append(check)
    evaluations = {each.name: each for each in record.evaluations}
    gates = []
    for (name, gate, model), checks in grouped.items():
        checks.sort(key=_urgency)
        counts = Counter[str](check.status for check in checks)
        evaluation = evaluations[name]
        info = evaluation.metric_info.get(checks[0].metric)
        meaning = info.meaning.replace("`", "") if info else ""
        is_passed_over = evaluation.is_passed_over(model)
        gates.append(GateOutcome(name, gate, model, checks, counts, is_passed_over, evaluation.unit, meaning))
    return sorted(gates, key=lambda gate: (gate.is_passed_over, _WORST_FIRST[gate.status]))


def _urgency(check: Verdict) -> tuple[int, bool, float]:
    """By status; among breaches the whole dataset first; then by margin, and last those that have none."""
    is_whole_breach = not check.slice and check.status != "passed"
    return _WORST_FIRST[check.status], not is_whole_breach, math.inf if check.margin is None else check.margin


def _reason(record: RunRecord, gates: list[GateOutcome]) -> str:
    if record.status == "error":
        return "The run stopped before it reached a verdict."
    if record.status == "ungated":
        return "No gates are set, so nothing was checked. This report describes, and does not approve."
    if record.status == "failed":
        return _why_failed(record, [gate for gate in gates if gate.status == "failed"], len(gates))
    return " ".join([_why_passed(record, gates), *_caveats(record, gates)])


def _why_failed(record: RunRecord, failed: list[GateOutcome], total: int) -> str:
    share = "the gate failed" if total == 1 else f"{len(failed):,} of {total:,} gates failed"
    places = defaultdict[str, dict[str, None]](dict)
    for gate in failed:
        for check in gate.checks[: gate.counts["failed"]]:
            places[check.metric][slice_of(check)] = None
    shortfalls = listing((metric + _where(list(names)) for metric, names in places.items()), most=3)
    models = _models(failed)
    if record.purpose == "monitoring":
        return f"Alarm for {models or _LIVE_DATA}: {share}, on {shortfalls}."
    return (f"Do not ship {models}: {share}" if models else share.capitalize()) + f", on {shortfalls}."


def _where(slices: list[str]) -> str:
    first = "overall" if "overall" in slices else clip(slices[0], 60)
    if len(slices) > 1:
        return f" ({first} and {counted(len(slices) - 1, 'more slice')})"
    return "" if first == "overall" else f" ({first})"


def _why_passed(record: RunRecord, gates: list[GateOutcome]) -> str:
    passed = sum(gate.status == "passed" for gate in gates)
    if passed < len(gates):
        share = f"no gate blocks, and {passed:,} of {len(gates):,} passed in full"
    else:
        share = {1: "the gate passed", 2: "both gates passed"}.get(passed, f"all {passed:,} gates passed")
    baselines = {(each.name, each.baseline) for each in record.evaluations}
    models = _models([gate for gate in gates if (gate.evaluation, gate.model) not in baselines])
    if record.purpose == "monitoring":
        return f"No alarm for {models or _LIVE_DATA}: {share}."
    return f"{models} may ship: {share}." if models else f"{share.capitalize()}."


def _caveats(record: RunRecord, gates: list[GateOutcome]) -> list[str]:
    counts = sum((gate.counts for gate in gates), Counter[str]())
    not_judged_in_full = [
        f"{counted(counts[each], 'check')} {each}" for each in ("warned", "waived", "skipped") if counts[each]
    ]
    ungated = [each.name for each in record.evaluations if not each.gates]
    estimated = {
        check.metric: None
        for each in record.evaluations
        for check in each.gates
        if check.metric in each.metric_info and each.metric_info[check.metric].estimate_of
    }
    caveats = _on_too_few(record, gates)
    if estimated:
        caveats.append(f"This rests on estimates made without labels, which are no proof: {listing(estimated)}.")
    if not_judged_in_full:
        caveats.append(f"{', '.join(not_judged_in_full)}.")
    if ungated:
        caveats.append(f"No gates cover {listing(ungated)}.")
    return caveats


def _on_too_few(record: RunRecord, gates: list[GateOutcome]) -> list[str]:
    """Names the check that passed on the fewest rows, the whole dataset's first."""
    on_too_few = [(gate, check) for gate in gates for check in gate.checks if check.too_few]
    if not on_too_few:
        return []
    gate, check = min(on_too_few, key=lambda pair: (bool(pair[1].slice), pair[1].too_few))
    dataset = next(each.dataset for each in record.evaluations if each.name == gate.evaluation)
    out_of = next((each.rows for each in record.provenance.datasets if each.name == dataset), None)
    if gate.unit != "row":  # the provenance counts the dataset's rows
        out_of = None
    subject = f"But {check.metric}{_where([slice_of(check)])}"
    sentences = [too_few_sentence(subject, check.too_few or 0, out_of, gate.unit)]
    if len(on_too_few) > 1:
        sentences.append(f"So it is with {counted(len(on_too_few) - 1, 'more check')}.")
    return sentences


def _models(gates: list[GateOutcome]) -> str:
    models = list(shortened((gate.model for gate in gates if gate.model is not None), 80).values())
    return " and ".join(models) if len(models) == 2 else listing(models, most=3)
