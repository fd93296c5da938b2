"""The verdict and the failed checks as plain text, for a notice or a failed test."""

from evalflow.core.wording import slice_name
from evalflow.errors import counted
from evalflow.reports.text import clip, visible, visible_lines
from evalflow.reports.verdict import summarise
from evalflow.result.records import RunRecord


def failures_as_text(record: RunRecord, *, most: int) -> str:
    summary = summarise(record)
    lines = [visible(summary.reason)]
    if record.error:
        lines.append(visible_lines(clip(record.error, 1500)))
    failures = [(gate, check) for gate in summary.blocking for check in gate.checks if check.status == "failed"]
    for gate, check in failures[:most]:
        where = ", ".join(filter(None, [gate.evaluation, gate.model, slice_name(check.slice)]))
        lines.append(visible(f"- {gate.name} ({clip(where, 160)}): {clip(check.message, 400)}"))
    if len(failures) > most:
        lines.append(f"- and {counted(len(failures) - most, 'more failure')}")
    return "\n".join(lines)
