"""The summary that a run leaves in a terminal or a CI log, verdict first."""

import shutil
import sys
import textwrap
from collections.abc import Iterator

import click

from evalflow.core.wording import percent, slice_name
from evalflow.errors import counted
from evalflow.reports.checks import tally
from evalflow.reports.examples import example_tables, flip_sentences
from evalflow.reports.found import found_lines
from evalflow.reports.leaderboard import leaderboard
from evalflow.reports.tables import Cell, side_by_side
from evalflow.reports.text import clip, shortened, visible, visible_lines
from evalflow.reports.verdict import GateOutcome, other_findings, summarise
from evalflow.result.records import Evaluation, RunRecord

_COLOURS = {"passed": "green", "better": "green", "failed": "red", "worse": "red", "error": "red"}
# A summary should fit a screen or two. The report has the rest.
_MOST_GATES = 20
_MOST_CHECKS = 5
_MOST_EXAMPLES = 3
_MOST_METRICS = 20
_MOST_FINDINGS = 10
_LONGEST_CELL = 60  # characters
_INDENT = " " * 9


def render_terminal(record: RunRecord) -> str:
    """With the escape codes of colours. `cli/console.py` makes it safe for a CI log."""
    return "\n".join(_lines(record))


def _lines(record: RunRecord) -> Iterator[str]:
    summary = summarise(record, with_codes=True)
    yield f"{_status(record.status)}  {click.style(visible(summary.title), bold=True)}"
    yield _wrapped(summary.reason)
    if record.error:
        yield visible_lines(record.error)
    yield from _bullets(summary.notices, "! ")
    gates = [gate for gate in summary.gates if not gate.is_passed_over]  # the leaderboard sums up the others
    if gates:
        yield ""
    for gate in gates[:_MOST_GATES]:
        yield from _gate(gate, f"{gate.evaluation}: " if len(record.evaluations) > 1 else "")
    yield from _more(len(gates) - _MOST_GATES, "gate")
    for evaluation in record.evaluations:
        yield from _evaluation(evaluation)


def _gate(gate: GateOutcome, prefix: str) -> Iterator[str]:
    facts = gate.tally if gate.breaches else gate.gist  # a breach's numbers follow
    name = f"{prefix}{gate.name}" + (f" [{gate.model}]" if gate.model else "")
    padding = " " * (len(_INDENT) - len(gate.status))
    yield f"{_status(gate.status)}{padding}{visible(name)}" + (click.style(f"  {facts}", dim=True) if facts else "")
    for check in gate.breaches[:_MOST_CHECKS]:
        place = slice_name(check.slice)
        is_named = not check.slice or place in check.message
        yield _wrapped(check.message if is_named else f"{place}: {check.message}", _INDENT)
    if rest := gate.breaches[_MOST_CHECKS:]:
        yield f"{_INDENT}and {tally(rest)} besides: see the report"


def _evaluation(evaluation: Evaluation) -> Iterator[str]:
    facts = [evaluation.task, counted(evaluation.rows, evaluation.unit)]
    if evaluation.confidence:
        facts.append(f"{percent(evaluation.confidence)} intervals")
    yield f"\n{click.style(visible(evaluation.name), bold=True)}  {', '.join(facts)}"
    for place, grid in enumerate(filter(None, [leaderboard(evaluation), *side_by_side(evaluation)])):
        if place:
            yield ""
        if grid.rows:
            yield from _table(grid.columns, grid.rows[:_MOST_METRICS])
        yield from _more(len(grid.rows) + grid.omitted - _MOST_METRICS, "metric")
        if grid.caption:
            yield _wrapped(grid.caption)
    yield from map(_wrapped, flip_sentences(evaluation))
    yield from _found(evaluation)
    yield from _examples(evaluation)
    if findings := other_findings(evaluation.findings, with_codes=True):
        yield ""
        yield from _bullets(findings, "- ")


def _found(evaluation: Evaluation) -> Iterator[str]:
    if lines := found_lines(evaluation, _MOST_CHECKS):
        yield "\nFound slices"
        yield from lines


def _examples(evaluation: Evaluation) -> Iterator[str]:
    for grid in example_tables(evaluation):
        yield f"\n{visible(grid.title)}"
        for row in grid.rows[:_MOST_EXAMPLES]:
            cells = (f"{name.text}: {clip(cell.text, 100)}" for name, cell in zip(grid.columns, row, strict=True))
            yield _wrapped(" | ".join(cells), "- ")
        yield from _more(len(grid.rows) - _MOST_EXAMPLES, evaluation.unit)


def _table(header: list[Cell], rows: list[list[Cell]]) -> Iterator[str]:
    """With all the intervals where they fit, then with those of differences alone, then in several blocks."""
    width = shutil.get_terminal_size((120, 24)).columns
    names = shortened((visible(each.text) for each in header), _LONGEST_CELL)
    header = [each._replace(text=names[visible(each.text)]) for each in header]
    for every_interval in (True, False):
        labels, *columns = [_column(name, cells, every_interval) for name, *cells in zip(header, *rows, strict=True)]
        if _width([labels, *columns]) <= width:
            break
    while columns:
        count = max((n for n in range(2, len(columns) + 1) if _width([labels, *columns[:n]]) <= width), default=1)
        yield from ("  ".join(line).rstrip() for line in zip(labels, *columns[:count], strict=True))
        columns = columns[count:]


def _column(name: Cell, cells: list[Cell], every_interval: bool) -> list[str]:
    def text(cell: Cell) -> str:
        if cell.kind == "label" or not cell.detail or not (every_interval or cell.remark):
            return cell.text
        return f"{cell.text} ({cell.detail}) {cell.remark.partition(',')[0]}".rstrip()

    whole = [visible(text(cell)) for cell in cells]
    short = shortened(whole, _LONGEST_CELL)
    texts = [name.text, *(_with_its_metric(each, short[each]) for each in whole)]
    styled = [
        click.style(each, fg=_COLOURS[cell.kind]) if cell.kind in _COLOURS else each
        for each, cell in zip(texts[1:], cells, strict=True)
    ]
    size = max(map(len, texts))
    pairs = zip([click.style(texts[0], dim=True), *styled], texts, strict=True)
    return [each + " " * (size - len(plain)) for each, plain in pairs]


def _with_its_metric(name: str, short: str) -> str:
    """`recall(…price…)`, where shortening took the metric's name with what its classes share."""
    metric, bracket, _ = name.partition("(")
    return f"{metric}({short})" if bracket and short.startswith("…") and "(" not in short else short


def _width(columns: list[list[str]]) -> int:
    return sum(len(click.unstyle(column[0])) + 2 for column in columns) - 2


def _status(status: str) -> str:
    return click.style(status.upper(), fg=_COLOURS.get(status, "yellow"), bold=True)


def _bullets(sentences: list[str], bullet: str) -> Iterator[str]:
    yield from (_wrapped(sentence, bullet) for sentence in sentences[:_MOST_FINDINGS])
    yield from _more(len(sentences) - _MOST_FINDINGS, "finding")


def _more(count: int, noun: str) -> Iterator[str]:
    if count > 0:
        yield f"and {counted(count, f'more {noun}')}: see the report"


def _wrapped(text: str, lead: str = "") -> str:
    """A log keeps each sentence on one line, where a search can find it."""
    if not sys.stdout.isatty():
        return lead + visible(text)
    width = shutil.get_terminal_size().columns
    return textwrap.fill(visible(text), width, initial_indent=lead, subsequent_indent=" " * len(lead))
