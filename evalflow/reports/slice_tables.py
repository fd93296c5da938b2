"""Every metric by slice, and by fold."""

import math
from typing import NamedTuple

from evalflow.core.columns import FOLD
from evalflow.core.wording import slice_name
from evalflow.errors import counted, listing
from evalflow.reports.digits import EvenDigits
from evalflow.reports.gate_lists import fair_share
from evalflow.reports.slices import Columns, Records, Slices, Values
from evalflow.reports.summaries import summary_table
from evalflow.reports.tables import Cell, Grid, marks_explained, reference_label, value_cell, why_undefined
from evalflow.reports.text import breakable

_MOST_METRICS = 16  # results.json holds the others
_CHARACTERS_ACROSS = 82  # of the metrics' columns, as many as a printed page holds; more go in a further table
_NARROWEST_COLUMN = 9  # characters of a value
_MOST_CELLS = 20_000  # in all of an evaluation's slice tables, which keeps the report quick to open
_FEWEST_SLICES = 5


class _Chosen(NamedTuple):
    """The slices that all tables of a slicing show, with the words for them."""

    slices: list[Values]
    title: str
    note: str


def slice_tables(slices: Slices) -> list[list[Grid]]:
    """For each slicing, as many tables as its metrics need."""
    slicings = [columns for columns in slices.records if FOLD not in columns]
    most_cells = fair_share(
        [len(slices.records[each]) * _cells_in_a_slice(slices, each) for each in slicings], _MOST_CELLS
    )
    return [_tables(slices, columns, most_cells) for columns in slicings]


def fold_tables(slices: Slices) -> list[tuple[Grid, Grid]]:
    """The folds summed up, and one by one."""
    return [
        (
            _over_folds(slices, columns, metrics),
            _table(slices, columns, metrics, _choose(slices, columns, _MOST_CELLS))._replace(title="Each fold"),
        )
        for columns in slices.records
        if FOLD in columns
        for metrics in _metrics_by_table(slices, columns)
    ]


def _cells_in_a_slice(slices: Slices, columns: Columns) -> int:
    return (min(len(slices.metrics([columns])), _MOST_METRICS) + 2) * len(slices.models)


def _metrics_worth_a_column(slices: Slices, columns: Columns) -> list[str]:
    """A metric that no slice has a value of is left out, unless a gate asks for it."""
    of_slices = slices.records[columns].values()
    defined = {each.metric for records in of_slices for each in records.values() if each.value is not None}
    return [each for each in slices.metrics([columns]) if each in defined or each in slices.gated]


def _metrics_by_table(slices: Slices, columns: Columns) -> list[list[str]]:
    """The fewest tables of about one size that each fit a page."""
    metrics = _metrics_worth_a_column(slices, columns)[:_MOST_METRICS]
    for count in range(1, len(metrics) + 1):
        size = math.ceil(len(metrics) / count)
        tables = [metrics[start : start + size] for start in range(0, len(metrics), size)]
        if all(sum(map(_column_width, table)) <= _CHARACTERS_ACROSS for table in tables):
            return tables
    return [metrics]


def _column_width(heading: str) -> int:
    words = " ".join(breakable(heading)).split()
    return max([_NARROWEST_COLUMN, *map(len, words)]) + 1


def _tables(slices: Slices, columns: Columns, most_cells: int) -> list[Grid]:
    chosen = _choose(slices, columns, most_cells)
    *tables, last = (_table(slices, columns, metrics, chosen) for metrics in _metrics_by_table(slices, columns))
    if left_out := _metrics_worth_a_column(slices, columns)[_MOST_METRICS:]:
        last = last._replace(caption=f"{last.caption} results.json also holds {listing(left_out)}.".lstrip())
    if summaries := slices.summaries.get(columns):
        return [summary_table(summaries, slices.short_names)._replace(title=last.title), *tables, last]
    return [*tables, last]


def _choose(slices: Slices, columns: Columns, most_cells: int) -> _Chosen:
    found = slices.records[columns]
    room = max(most_cells // _cells_in_a_slice(slices, columns), _FEWEST_SLICES)
    shown = list(found)
    note = ""
    is_summarised = columns in slices.summaries
    if (len(found) > room or is_summarised) and (leading := slices.metrics([columns])[:1]):
        breached = slices.marked(columns, "failed", "warned", "waived")
        shown.sort(key=lambda values: (values not in breached, _goodness(slices, found[values], leading[0])))
        note = f"The {room:,} slices that failed a check, or where {leading[0]} is worst."
        if is_summarised:
            note = "Slices that failed a check, that a gate names, or that are the worst or best in some metric."
    title = f"By {' and '.join(columns)}: {counted(slices.count(columns), 'slice')}"
    if failed := len(slices.marked(columns, "failed")):
        title += f", {failed:,} failed"
    return _Chosen(shown[:room], title, note)


def _table(slices: Slices, columns: Columns, metrics: list[str], chosen: _Chosen) -> Grid:
    found = slices.records[columns]
    records = [each for values in chosen.slices for each in found[values].values() if each.metric in metrics]
    digits = {metric: EvenDigits(each.value for each in records if each.metric == metric) for metric in metrics}
    rows = [row for values in chosen.slices for row in _rows_of_slice(slices, columns, values, digits)]
    marks = {cell.status for row in rows for cell in row} - {""}
    return Grid(
        chosen.title,
        " ".join(filter(None, [chosen.note, marks_explained(marks), why_undefined(records)])),
        _header(slices, metrics),
        rows,
        (len(found) - len(chosen.slices)) * len(slices.models),
    )


def _goodness(slices: Slices, records: Records, metric: str) -> float:
    """Of the last model. A slice without a value comes last."""
    record = records.get((metric, slices.models[-1]))
    return -slices.badness(record) if record else math.inf


def _over_folds(slices: Slices, columns: Columns, metrics: list[str]) -> Grid:
    folds = slices.records[columns].values()
    digits = {
        metric: EvenDigits(each.value for key, each in slices.overall.items() if key[0] == metric) for metric in metrics
    }
    rows = _under_heading(slices, "pooled", slices.overall, _rows_of_models(slices, slices.overall, digits))
    means = []
    for model in slices.models:
        values = ([each[metric, model].value for each in folds if (metric, model) in each] for metric in metrics)
        means.append(
            [Cell(slices.short_names.get(model or "", ""), kind="label"), *map(_spread, values, digits.values())]
        )
    caption = (
        "Pooled values score all out-of-fold predictions together, and are the ones shown elsewhere. A fold's value "
        "scores its own rows alone; their mean comes with their standard deviation."
    )
    return Grid("", caption, _header(slices, metrics), rows + _under_heading(slices, "mean of folds", {}, means))


def _header(slices: Slices, metrics: list[str]) -> list[Cell]:
    return [Cell("slice", kind="label"), *map(Cell, metrics)]


def _rows_of_slice(slices: Slices, columns: Columns, values: Values, digits: dict[str, EvenDigits]) -> list[list[Cell]]:
    records = slices.records[columns][values]
    rows = _rows_of_models(slices, records, digits)
    if on_reference := slices.on_reference(columns, values):
        rows += _rows_of_models(slices, on_reference, digits, is_reference=True)
    return _under_heading(slices, slice_name(dict(zip(columns, values, strict=True))), records, rows)


def _under_heading(slices: Slices, name: str, records: Records, rows: list[list[Cell]]) -> list[list[Cell]]:
    """Each row begins with its model, which stays in view as the table scrolls. A lone row begins with the heading."""
    count = counted(max(each.rows for each in records.values()), slices.evaluation.unit) if records else ""
    if len(rows) == 1:
        return [[Cell(name, count, "label"), *rows[0][1:]]]
    return [[Cell(name, count, "heading")], *rows]


def _rows_of_models(
    slices: Slices, records: Records, digits: dict[str, EvenDigits], *, is_reference: bool = False
) -> list[list[Cell]]:
    rows = []
    for model in slices.models:
        name = slices.short_names.get(model or "", "")
        row = [Cell(reference_label(name) if is_reference else name, kind="label")]
        for metric, of_metric in digits.items():
            record = records.get((metric, model))
            mark = slices.bounds.mark(record) if record and not is_reference else ""
            row.append(value_cell(record, slices.bounds, of_metric)._replace(status=mark))
        rows.append(row)
    return rows


def _spread(values: list[float | None], digits: EvenDigits) -> Cell:
    """The mean over the folds, with their sample standard deviation."""
    defined = [value for value in values if value is not None]
    if not defined or len(defined) < len(values):
        return Cell("undefined", kind="undefined") if values else Cell("–")
    mean = math.fsum(defined) / len(defined)
    if len(defined) == 1:
        return Cell(digits.number(mean))
    deviation = math.hypot(*(value - mean for value in defined)) / math.sqrt(len(defined) - 1)
    return Cell(digits.number(mean), f"± {digits.suited_to([deviation]).number(deviation)}")
