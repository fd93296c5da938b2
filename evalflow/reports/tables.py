"""Tables as rows of text, which each output then lays out in its own way."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from evalflow.core.wording import is_p_value, nearest, number
from evalflow.errors import listing
from evalflow.reports.bounds import Bounds
from evalflow.reports.digits import EvenDigits, distinct_digits, even_p
from evalflow.result.figures import Table
from evalflow.result.records import Comparison, Evaluation, MetricInfo, MetricValue

# Beyond these a table cannot be read. results.json holds everything.
_MOST_COLUMNS = 5
_MOST_METRICS = 50
_MOST_REASONS = 10
_MOST_ROWS = 1_010  # a thousand classes and their averages

_MARKS = {"failed": "✕ failed", "warned": "! warned or waived", "waived": "! warned or waived", "skipped": "○ skipped"}
_WRITTEN_NUMBERS = re.compile(r"[-+<>]?\d[\d.,]*%?( to -?\d[\d.,]*)?")
_LARGE = 100  # such a number, as an intercept often is, would leave its column too few decimals


class Cell(NamedTuple):
    text: str
    detail: str = ""  # a second, smaller line
    kind: str = ""  # `label`, `words`, `heading` (alone in its row), `undefined`, `better`, `worse`; or a plain number
    remark: str = ""  # a third line
    status: str = ""  # of a check on this value


class Grid(NamedTuple):
    title: str
    caption: str
    columns: list[Cell]
    rows: list[list[Cell]]
    omitted: int = 0  # rows that only results.json holds


def is_of_fit(metric: str) -> bool:
    return metric.startswith("fit.")


def model_order(evaluation: Evaluation) -> list[str | None]:
    """The baseline first. A task without models has the one model None."""
    return [*sorted(evaluation.models, key=lambda model: model != evaluation.baseline)] or [None]


def side_by_side(evaluation: Evaluation) -> list[Grid]:
    """The whole dataset's metrics, then the statistics of fits, a few models at a time so that each fits a page."""
    elsewhere = {metric for metric, info in evaluation.metric_info.items() if info.has_own_table}
    whole = [each for each in evaluation.metrics if not each.slice and each.metric not in elsewhere]
    gated = {check.metric for check in evaluation.gates}
    pairs = [{name, info.estimate_of} for name, info in evaluation.metric_info.items() if info.estimate_of]
    gated = gated.union(*(pair for pair in pairs if pair & gated))  # a value and its estimate stay side by side
    whole.sort(key=lambda each: each.metric not in gated)
    bounds = Bounds(evaluation)
    grids = list[Grid]()
    differences = {(each.metric, each.model): each for each in evaluation.comparisons if not each.slice}
    on_reference = {(each.metric, each.model): each for each in evaluation.reference_metrics if not each.slice}
    scores = [each for each in whole if not is_of_fit(each.metric)]
    # What a fit has for each term is in its own tables.
    statistics = [each for each in whole if is_of_fit(each.metric) and "(" not in each.metric]
    for title, records in ("", scores), ("Fit statistics", statistics):
        by_model = defaultdict[str | None, list[int]](list)
        for place, each in enumerate(records):
            by_model[each.model].append(place)
        for models in _groups([model for model in model_order(evaluation) if model in by_model], evaluation):
            own = [records[place] for place in sorted(place for model in models for place in by_model[model])]
            grids.append(_compare(evaluation, models, own, differences, on_reference, bounds)._replace(title=title))
    return grids


def _groups(models: list[str | None], evaluation: Evaluation) -> list[list[str | None]]:
    """Five columns fit a page. A model has one for its values, for its difference, and for the reference's values."""
    width = 2 if evaluation.reference_metrics else 1
    if evaluation.baseline and evaluation.baseline in models and len(models) > 1:
        size = (_MOST_COLUMNS - width) // (width + 1)
        return [[models[0], *models[start : start + size]] for start in range(1, len(models), size)]
    size = _MOST_COLUMNS // width
    return [models[start : start + size] for start in range(0, len(models), size)]


def _compare(
    evaluation: Evaluation,
    models: list[str | None],
    own: list[MetricValue],
    differences: Mapping[tuple[str, str], Comparison],
    on_reference: Mapping[tuple[str, str | None], MetricValue],
    bounds: Bounds,
) -> Grid:
    """A row for each metric; a column for each model, and one for each difference from the baseline."""
    values = {(each.metric, each.model): each for each in own}
    # A metric without any value is only named in the caption, unless a gate asks for it.
    worth_a_row = {each.metric for each in own if each.value is not None or bounds.mark(each)}
    metrics = list(dict.fromkeys(each.metric for each in own if each.metric in worth_a_row))
    compared = {model for metric, model in values if model and (metric, model) in differences}
    has_reference = bool(on_reference) and not all(map(is_of_fit, metrics))
    columns = [Cell("metric", kind="label")]
    rows = []
    for model in models:
        columns.append(Cell(model or "value", "baseline" if model and model == evaluation.baseline else ""))
        if model in compared:
            columns.append(Cell("difference", "from the baseline"))
        if has_reference:
            columns.append(Cell(reference_label(model), evaluation.reference or ""))
    for metric in metrics[:_MOST_METRICS]:
        info = evaluation.metric_info.get(metric, MetricInfo(""))
        row = [Cell(metric, direction(info), "label", info.meaning.replace("`", ""))]
        digits = EvenDigits(values[metric, model].value for model in models if (metric, model) in values)
        for model in models:
            record = values.get((metric, model))
            mark = bounds.mark(record, beside_difference=model in compared) if record else ""
            row.append(value_cell(record, bounds, digits)._replace(status=mark))
            if model in compared:
                row.append(_difference_cell(differences.get((metric, model)), info, bounds))
            if has_reference:
                row.append(value_cell(on_reference.get((info.estimate_of or metric, model)), bounds, digits))
        rows.append(row)
    caption = why_undefined(own)
    return Grid("", caption, columns, rows, len(metrics) - len(rows))


def reference_label(model: str | None) -> str:
    return f"{model} on reference" if model else "reference"


def why_undefined(records: Iterable[MetricValue]) -> str:
    """The reasons go under a table, once each, since they would swamp its cells."""
    metrics = defaultdict[str, dict[str, None]](dict)
    for each in records:
        if each.undefined:
            metrics[each.undefined.rstrip(".")][each.metric] = None
    sentences = []
    for reason, names in islice(metrics.items(), _MOST_REASONS):
        full_stop = "" if reason.endswith("?") else "."
        sentences.append(f"Undefined ({listing(names, most=8)}): {reason}{full_stop}")
    return " ".join(sentences)


def marks_explained(statuses: Collection[str]) -> str:
    used = dict.fromkeys(words for status, words in _MARKS.items() if status in statuses)
    return f"A gate's check on the value: {'; '.join(used)}." if used else ""


def direction(info: MetricInfo) -> str:
    if info.better:
        return f"{info.better} is better"
    return "" if info.ideal is None else f"best at {number(info.ideal)}"


def value_cell(record: MetricValue | None, bounds: Bounds, digits: EvenDigits) -> Cell:
    if record is None:
        return Cell("–")
    if record.value is None:
        return Cell("undefined", kind="undefined")
    bound = bounds.beside(record)
    if is_p_value(record.metric):
        return Cell(even_p(record.value, beside=bound))
    return Cell(digits.number(record.value, beside=bound), digits.interval(record.low, record.high, beside=bound))


def _difference_cell(record: Comparison | None, info: MetricInfo, bounds: Bounds) -> Cell:
    if record is None or record.value is None:
        return Cell("–")
    bound = bounds.beside(record)
    mark = bounds.mark(record, beside_difference=True)
    if is_p_value(record.metric) and bound is None and not mark:
        return Cell("–")  # the difference of two p-values means nothing
    digits = EvenDigits([record.value, record.low, record.high], digits=3)
    value = digits.signed(record.value, beside=bound)
    if record.low is None and record.high is None:
        return Cell(value, p_value_text(record.p_value), status=mark)
    low = -math.inf if record.low is None else record.low
    high = math.inf if record.high is None else record.high
    word = _side_of_zero(low, high)
    kind = ""
    if info.better and word != "unclear":
        kind = "better" if word == info.better else "worse"
    remark = ", ".join(filter(None, [kind or word, p_value_text(record.p_value)]))
    return Cell(value, digits.interval(low, high, beside=bound), kind, remark, mark)


def _side_of_zero(low: float, high: float) -> str:
    if low > 0:
        return "higher"
    return "lower" if high < 0 else "unclear"


def p_value_text(p: float | None) -> str:
    if p is None:
        return ""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def from_table(table: Table, bounds: Collection[float] = ()) -> Grid:
    """Without its empty columns. A cell may repeat a gated value, so none is rounded onto one of the `bounds`."""
    shown = table.rows[:_MOST_ROWS]
    text_columns = {place for row in shown for place, value in enumerate(row) if _is_label(value, place)}
    columns = [Cell(name, kind="label" if place in text_columns else "") for place, name in enumerate(table.columns)]
    filled = [
        (column, _cells(column, values, bounds, names_rows=place == 0))
        for place, (column, values) in enumerate(zip(columns, zip_longest(*shown), strict=False))
        if place == 0 or any(value not in (None, "") for value in values)
    ]
    rows = [list(row) for row in zip(*(cells for _, cells in filled), strict=True)]
    return Grid(table.title, table.caption, [column for column, _ in filled], rows, len(table.rows) - len(rows))


def _is_label(value: str | float | None, place: int) -> bool:
    """A percentage or an interval comes as text, but is aligned as a number."""
    return isinstance(value, str) and (place == 0 or not _WRITTEN_NUMBERS.fullmatch(value))


def _cells(
    column: Cell, values: Sequence[str | float | None], bounds: Collection[float], *, names_rows: bool
) -> list[Cell]:
    numbers = [each for each in values if not isinstance(each, str)]
    has_large = any(abs(each or 0) >= _LARGE for each in numbers)
    digits = distinct_digits(numbers) if names_rows else EvenDigits(numbers, digits=5 if has_large else 4)
    return [Cell(_text(value, column.text, digits, bounds), kind=column.kind) for value in values]


def _text(value: str | float | None, heading: str, digits: EvenDigits, bounds: Collection[float]) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return "–"
    write = even_p if is_p_value(heading) else digits.number
    return write(value, beside=nearest(value, bounds))
