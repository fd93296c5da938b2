"""A result as people and CI systems read it: HTML, Markdown, JUnit and the terminal."""

from collections.abc import Callable
from pathlib import Path

from markupsafe import escape

from evalflow.core import report_files
from evalflow.reports.files import write_together
from evalflow.reports.gate_lists import list_gates
from evalflow.reports.glossary import terms_of_gates
from evalflow.reports.junit import render_junit
from evalflow.reports.page import details
from evalflow.reports.templating import check_templates, render
from evalflow.reports.verdict import summarise
from evalflow.result.records import RunRecord
from evalflow.result.stored import dump

__all__ = ["check_templates", "render", "render_all", "render_html", "render_junit", "render_markdown", "write_reports"]

_MARKDOWN_BYTES = 59_000  # a comment on GitHub holds 65,536 characters, and a workflow may add some of its own
_CUT_SHORT = "\n\n… cut short. The HTML report has the rest.\n"


def write_reports(record: RunRecord, folder: Path, *, templates: Path | None = None) -> dict[str, str]:
    """Write results.json and the three reports, and return their texts. None is replaced until all are rendered."""
    files = render_all(record, templates)
    write_together(folder, files)
    return files


def render_all(record: RunRecord, templates: Path | None = None) -> dict[str, str]:
    """By file name."""
    if record.status == "error":
        templates = None  # they may be the error
    if templates:
        check_templates(templates)
    return {
        report_files.RESULTS: dump(record),
        report_files.JUNIT: render_junit(record),
        report_files.MARKDOWN: render_markdown(record, templates),
        report_files.HTML: render_html(record, templates),
    }


def render_html(record: RunRecord, templates: Path | None = None) -> str:
    summary = summarise(record)
    return render(
        "report.html",
        templates,
        result=record,
        summary=summary,
        listings=list_gates(summary.gates),
        terms=terms_of_gates(summary.gates),
        details=[details(each, summary.gates) for each in record.evaluations],
    )


def render_markdown(record: RunRecord, templates: Path | None = None) -> str:
    summary = summarise(record)
    return fitted_to_a_comment(lambda most: render("report.md", templates, result=record, summary=summary, most=most))


def fitted_to_a_comment(with_lists_of: Callable[[int], str]) -> str:
    """As much as fits a pull-request comment: every list is shortened until the whole does."""
    for most in (100, 40, 15, 5, 2):
        text = with_lists_of(most)
        if len(text.encode()) <= _MARKDOWN_BYTES:
            return text
    return text.encode()[:_MARKDOWN_BYTES].decode(errors="ignore").rpartition("\n")[0] + _CUT_SHORT


def render_for_notebook(record: RunRecord) -> str:
    """In a frame, so that the report's styles and the notebook's stay apart."""
    style = "width:100%;height:760px;border:0;resize:vertical"
    return f'<iframe title="evalflow report" sandbox style="{style}" srcdoc="{escape(render_html(record))}"></iframe>'
