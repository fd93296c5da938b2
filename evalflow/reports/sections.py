"""The tasks' own figures under their headings: first what bears on a gate, and each column explained once."""

from collections import defaultdict
from dataclasses import replace

from evalflow.reports.tables import from_table, side_by_side
from evalflow.result.figures import Figure, Table
from evalflow.result.records import BETWEEN_SLICES, Evaluation


def sections(evaluation: Evaluation) -> dict[str, list[Figure]]:
    by_heading = defaultdict[str, list[Figure]](list)
    for figure in evaluation.figures:
        by_heading[figure.section or "Diagnostics"].append(figure)
    if evaluation.trends:
        by_heading["Trends"] += evaluation.trends

    shown = {row[0].text for grid in side_by_side(evaluation) for row in grid.rows}
    # The gates whose numbers the table of metrics does not hold.
    gated = {
        _plain(check.metric)
        for check in evaluation.gates
        if check.slice or check.kind in BETWEEN_SLICES or check.metric not in shown
    }
    headings = sorted(by_heading, key=lambda heading: gated.isdisjoint(_columns(by_heading[heading])))

    explained = set(map(_plain, shown))
    meanings = {_plain(metric): info.meaning.replace("`", "") for metric, info in evaluation.metric_info.items()}
    unexplained = {name: meaning for name, meaning in meanings.items() if meaning and name not in explained}
    return {heading: [_explaining(each, unexplained) for each in by_heading[heading]] for heading in headings}


def _plain(name: str) -> str:
    """The metric `fit.odds_ratio(term=age)` and the column `odds ratio` come out alike."""
    return name.partition("(")[0].removeprefix("fit.").replace(" ", "_").lower()


def _columns(figures: list[Figure]) -> set[str]:
    return {_plain(column) for figure in figures if isinstance(figure, Table) for column in figure.columns}


def _explaining(figure: Figure, unexplained: dict[str, str]) -> Figure:
    """What it explains is taken out of `unexplained`."""
    if not isinstance(figure, Table) or _columns([figure]).isdisjoint(unexplained):
        return figure
    shown = [column.text for column in from_table(figure).columns]
    notes = [f"{each}: {unexplained.pop(_plain(each))}" for each in shown if _plain(each) in unexplained]
    return replace(figure, caption=" ".join(filter(None, [figure.caption, *notes])))
