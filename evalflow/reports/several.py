"""One verdict for several runs: an index of their reports, a Markdown summary, and one JUnit file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evalflow.core import report_files
from evalflow.errors import counted
from evalflow.reports import fitted_to_a_comment, render_junit
from evalflow.reports.files import write_together
from evalflow.reports.templating import render
from evalflow.reports.verdict import Headline, summarise
from evalflow.result.records import Evaluation, RunRecord, RunStatus, Verdict

_WORST_FIRST: tuple[RunStatus, ...] = ("error", "failed", "ungated", "passed")
_DECIDING_FIRST: tuple[RunStatus, ...] = ("error", "failed", "passed", "ungated")
_COUNTED_AS = {"error": "ended in an error", "ungated": "had no gates"}


class Entry(NamedTuple):
    folder: str
    result: RunRecord
    summary: Headline


def overall(records: Mapping[str, RunRecord]) -> tuple[RunStatus, str]:
    """The status of all together, and a sentence."""
    counts = Counter(record.status for record in records.values())
    status = next(each for each in _DECIDING_FIRST if counts[each])
    shares = [f"{counts[each]:,} {_COUNTED_AS.get(each, each)}" for each in _WORST_FIRST if counts[each]]
    return status, f"Of {counted(len(records), 'config')}, {', '.join(shares)}."


def write_index(records: Mapping[str, RunRecord], folder: Path) -> str:
    """`records` are by the name of their own folder. Gives the Markdown."""
    entries = [Entry(name, record, summarise(record)) for name, record in records.items()]
    entries.sort(key=lambda entry: _WORST_FIRST.index(entry.result.status))
    status, reason = overall(records)
    context = {"entries": entries, "status": status, "reason": reason}
    markdown = fitted_to_a_comment(lambda most: render("several.md", most=most, **context))
    files = {
        report_files.JUNIT: render_junit(_as_one(entries)),
        report_files.MARKDOWN: markdown,
        report_files.INDEX: render("several.html", **context),
    }
    write_together(folder, files)
    return markdown


def _as_one(entries: list[Entry]) -> RunRecord:
    """For JUnit. An error becomes a failed check of its config."""
    evaluations = []
    for folder, record, _ in entries:
        evaluations += [replace(each, name=f"{folder}/{each.name}") for each in record.evaluations]
        if record.status == "error":
            error = Verdict(name="run", model=None, metric="", slice={}, status="failed", message=record.error or "")
            evaluations.append(Evaluation(name=folder, task="", rows=0, gates=[error]))
    return RunRecord(name="evalflow", status="ungated", evaluations=evaluations)
