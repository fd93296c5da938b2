"""Every metric by slice, and by fold."""

import math

from evalflow.core.columns import FOLD
from evalflow.core.wording import number, slice_value
from evalflow.errors import counted, plural
from evalflow.reports.slices import Columns, Records, Slices
from evalflow.reports.tables import Cell, Grid, reference_label, value_cell, why_undefined

_MOST_COLUMNS = 16  # as many as a wide screen holds
_MOST_CELLS = 6_000  # in all of an evaluation's slice tables, which keeps the report quick to open


def slice_tables(slices: Slices) -> list[Grid]:
    slicings = [columns for columns in slices.records if FOLD not in columns]
    return [_table(slices, columns, _MOST_CELLS // len(slicings)) for columns in slicings]


def fold_tables(slices: Slices) -> list[tuple[Grid, Grid]]:
    """The folds summed up, and one by one."""
    slicings = [columns for columns in slices.records if FOLD in columns]
    return [
        (_over_folds(slices, columns), _table(slices, columns, _MOST_CELLS)._replace(title="Each fold"))
        for columns in slicings
    ]


def _table(slices: Slices, columns: Columns, most_cells: int) -> Grid:
    metrics = slices.metrics([columns])[:_MOST_COLUMNS]
    found = list(slices.records[columns].items())
    cells_in_a_slice = (len(metrics) + 3) * len(slices.models)  # with its name, its rows and the model
    room = max(most_cells // cells_in_a_slice, 5)
    caption = ""
    if len(found) > room and metrics:
        caption = f"The {room} slices where {metrics[0]} is worst. "
        key = (metrics[0], slices.models[-1])
        found.sort(key=lambda item: -slices.badness(item[1][key]) if key in item[1] else math.inf)
    shown = found[:room]
    rows = []
    for values, records in shown:
        rows += _rows(slices, ", ".join(map(slice_value, values)), records, metrics)
        if on_reference := slices.on_reference(columns, values):
            rows += _rows(slices, "", on_reference, metrics, is_reference=True)
    return Grid(
        f"By {' and '.join(columns)}: {counted(len(found), 'slice')}",
        caption + why_undefined(each for _, records in shown for each in records.values() if each.metric in metrics),
        _header(slices, ", ".join(columns), metrics),
        rows,
        (len(found) - len(shown)) * len(slices.models),
    )


def _over_folds(slices: Slices, columns: Columns) -> Grid:
    metrics = slices.metrics([columns])[:_MOST_COLUMNS]
    folds = slices.records[columns].values()
    rows = _rows(slices, "pooled", slices.overall, metrics)
    for place, model in enumerate(slices.models):
        values = ([each[metric, model].value for each in folds if (metric, model) in each] for metric in metrics)
        rows.append([*_leading_cells("" if place else "mean of folds", "", model), *map(_spread, values)])
    caption = (
        "Pooled values score all out-of-fold predictions together, and are the ones shown elsewhere. A fold's value "
        "scores its own rows alone; their mean comes with their standard deviation."
    )
    return Grid("", caption, _header(slices, "", metrics), rows)


def _header(slices: Slices, name: str, metrics: list[str]) -> list[Cell]:
    return [*_leading_cells(name, plural(slices.evaluation.unit), slices.models[0] and "model"), *map(Cell, metrics)]


def _rows(
    slices: Slices, label: str, records: Records, metrics: list[str], *, is_reference: bool = False
) -> list[list[Cell]]:
    names = [reference_label(model) if model and is_reference else model for model in slices.models]
    count = f"{max((each.rows for each in records.values()), default=0):,}"
    return [
        [
            *(_leading_cells("", "", names[place]) if place else _leading_cells(label, count, names[place])),
            *(value_cell(records.get((metric, model)), slices.bounds) for metric in metrics),
        ]
        for place, model in enumerate(slices.models)
    ]


def _leading_cells(label: str, rows: str, model: str | None) -> list[Cell]:
    return [Cell(label, kind="label"), Cell(rows), *([Cell(model, kind="label")] if model else [])]


def _spread(values: list[float | None]) -> Cell:
    """The mean over the folds, with their sample standard deviation."""
    defined = [value for value in values if value is not None]
    if not defined or len(defined) < len(values):
        return Cell("undefined", kind="undefined") if values else Cell("–")
    mean = math.fsum(defined) / len(defined)
    if len(defined) == 1:
        return Cell(number(mean))
    deviation = math.hypot(*(value - mean for value in defined)) / math.sqrt(len(defined) - 1)
    return Cell(number(mean), f"± {number(deviation)}")
