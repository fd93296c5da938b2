"""The checks of gates as JUnit test cases, which CI systems list."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from evalflow.reports.checks import place
from evalflow.reports.templating import render
from evalflow.result.records import Evaluation, RunRecord, Verdict


def render_junit(record: RunRecord) -> str:
    record = replace(record, evaluations=list(map(_without_harmless_failures, record.evaluations)))
    counts = [Counter(check.status for check in evaluation.gates) for evaluation in record.evaluations]
    return render("junit.xml", result=record, cases=_cases, counts=counts, total=sum(counts, Counter[str]()))


def _without_harmless_failures(evaluation: Evaluation) -> Evaluation:
    """A CI system fails on any failure, also that of a candidate which `select` passed over."""
    checks = [
        replace(check, status="skipped", message=f"{evaluation.selected} was selected instead. {check.message}")
        if check.status == "failed" and evaluation.is_passed_over(check.model)
        else check
        for check in evaluation.gates
    ]
    return replace(evaluation, gates=checks)


def _cases(checks: list[Verdict]) -> Iterator[tuple[str, Verdict]]:
    """CI systems keep one case for each name, so a repeated name is numbered."""
    seen = Counter[tuple[str | None, str]]()
    for check in checks:
        name = f"{check.name} [{place(check)}]"
        seen[check.model, name] += 1
        yield name if seen[check.model, name] == 1 else f"{name} {seen[check.model, name]}", check
