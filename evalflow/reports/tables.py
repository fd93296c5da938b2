"""Tables as rows of text, which each output then lays out in its own way."""

import math
from typing import NamedTuple

from evalflow.reports.bounds import Bounds
from evalflow.result.figures import Table
from evalflow.result.records import Comparison, Evaluation, MetricInfo, MetricValue
from evalflow.result.wording import interval, number, signed

_MOST_METRICS = 80
_MOST_ROWS = 1_010  # a thousand classes and their averages


class Cell(NamedTuple):
    text: str
    detail: str = ""  # a second, smaller line
    kind: str = ""  # `label`, `undefined`, `better`, `worse`; empty for a plain number
    remark: str = ""  # a third line


class Grid(NamedTuple):
    title: str
    caption: str
    columns: list[Cell]
    rows: list[list[Cell]]
    omitted: int = 0  # rows that only results.json holds


def is_of_fit(metric: str) -> bool:
    """These are shown in the fitted model's own tables."""
    return metric.startswith("fit.")


def model_order(evaluation: Evaluation) -> list[str | None]:
    """The baseline first. A task without models has the one model None."""
    return [*sorted(evaluation.models, key=lambda model: model != evaluation.baseline)] or [None]


def side_by_side(evaluation: Evaluation) -> Grid:
    """Each metric on the whole dataset: a column for each model, and one for each difference from the baseline."""
    values = {(each.metric, each.model): each for each in evaluation.metrics if not each.slice}
    differences = {(each.metric, each.model): each for each in evaluation.comparisons if not each.slice}
    metrics = [metric for metric in dict.fromkeys(metric for metric, _ in values) if not is_of_fit(metric)]
    compared = {model for metric, model in differences if not is_of_fit(metric)}
    columns, rows, bounds = [Cell("metric", kind="label")], [], Bounds(evaluation)
    for model in model_order(evaluation):
        columns.append(Cell(model or "value", "baseline" if model and model == evaluation.baseline else ""))
        if model in compared:
            columns.append(Cell("difference", f"{model} − {evaluation.baseline}"))
    for metric in metrics[:_MOST_METRICS]:
        info = evaluation.metric_info.get(metric, MetricInfo(""))
        row = [Cell(metric, direction(info), "label", info.meaning)]
        for model in model_order(evaluation):
            row.append(value_cell(values.get((metric, model)), bounds))
            if model in compared:
                row.append(_difference_cell(differences.get((metric, model)), info, bounds))
        rows.append(row)
    return Grid("", "", columns, rows, len(metrics) - len(rows))


def direction(info: MetricInfo) -> str:
    if info.better:
        return f"{info.better} is better"
    return "" if info.ideal is None else f"best at {number(info.ideal)}"


def value_cell(record: MetricValue | None, bounds: Bounds) -> Cell:
    if record is None:
        return Cell("–")
    if record.value is None:
        return Cell("undefined", record.undefined or "", "undefined")
    bound = bounds.beside(record)
    return Cell(number(record.value, beside=bound), interval(record.low, record.high, beside=bound))


def _difference_cell(record: Comparison | None, info: MetricInfo, bounds: Bounds) -> Cell:
    if record is None or record.value is None:
        return Cell("–")
    bound = bounds.beside(record)
    if record.low is None and record.high is None:
        return Cell(signed(record.value, beside=bound))
    low, high = -math.inf if record.low is None else record.low, math.inf if record.high is None else record.high
    word = "higher" if low > 0 else "lower" if high < 0 else "unclear"
    kind = "" if word == "unclear" or not info.better else "better" if word == info.better else "worse"
    remark = (kind or word) + _p_value(record.p_value)
    return Cell(signed(record.value, beside=bound), interval(low, high, beside=bound), kind, remark)


def _p_value(p: float | None) -> str:
    if p is None:
        return ""
    return ", p < 0.001" if p < 0.001 else f", p = {p:.3f}"


def from_table(table: Table) -> Grid:
    shown = table.rows[:_MOST_ROWS]
    text_columns = {place for row in shown for place, value in enumerate(row) if isinstance(value, str)}
    columns = [Cell(name, kind="label" * (place in text_columns)) for place, name in enumerate(table.columns)]
    rows = [
        [Cell(_text(value), kind=column.kind) for column, value in zip(columns, row, strict=False)] for row in shown
    ]
    return Grid(table.title, table.caption, columns, rows, len(table.rows) - len(rows))


def _text(value: str | float | None) -> str:
    return value if isinstance(value, str) else "–" if value is None else number(value)
