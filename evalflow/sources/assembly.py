"""Builds a dataset's frame from a source's table: the filter and the derived columns, then each role's type."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from evalflow.core.columns import KEPT, ROW
from evalflow.errors import ConfigError, DataError
from evalflow.sources import any_column, convert
from evalflow.sources.column import Column
from evalflow.sources.convert_time import as_clock, as_time
from evalflow.sources.dataset import Kind, Wanted
from evalflow.sources.label_lists import as_labels
from evalflow.sources.numbers import to_number
from evalflow.sources.scored_classes import as_scored_classes
from evalflow.sources.source_rows import SourceRows, after
from evalflow.sources.table import SourceTable
from evalflow.spec.sections import DatasetSpec

if TYPE_CHECKING:
    from evalflow.sources.expressions import Expression

_TOTALS_TOLERANCE = 1e-3  # relative: a spreadsheet saves its totals rounded, as it shows them
_CONVERSIONS: dict[Kind, Callable[[Column], pl.Expr]] = {
    "number": convert.as_number,
    "text": convert.as_text,
    "label": convert.as_label,
    "labels": as_labels,
    "time": as_time,
    "clock": as_clock,
    "auto": convert.as_auto,
    "any": convert.as_any,
    "vector": convert.as_vector,
    "scored": as_scored_classes,
    "compared": any_column.as_compared,
    "shown": any_column.as_shown,
}


@dataclass(frozen=True)
class _Step:
    """A derived column, or the filter."""

    key: str
    expression: "Expression"
    inputs: dict[str, str]  # the key of each column that it reads


class Assembly:
    """Columns go by keys here, so that no name can be taken for a pattern, and one can replace its own input."""

    def __init__(self, name: str, spec: DatasetSpec, wanted: Iterable[Wanted]) -> None:
        self._name = name
        self._spec = spec
        self._wanted = list(dict.fromkeys(wanted))
        self._derived = {column: f"evalflow:derived:{at}" for at, column in enumerate(spec.columns)}
        # What the source has to supply.
        self.needs: dict[str, set[Kind]] = {}
        self._sources: dict[str, str] = {}
        # Each step comes after those that it reads. So, as in SQL, the filter comes before all that it does not use.
        self._steps: dict[str, _Step] = {}
        if spec.filter is not None:
            self._plan(KEPT, spec.filter, f"The `filter` of dataset {name!r}", list(spec.columns))
        self._keys = {column: self._key(column, kind, list(spec.columns)) for column, kind in self._wanted}

    def _key(self, column: str, kind: Kind, derived: list[str]) -> str:
        """Where a column will be: it is one of these derived ones, or else the source's."""
        if column not in derived:
            self.needs.setdefault(column, set()).add(kind)
            return self._sources.setdefault(column, f"evalflow:{len(self._sources)}")
        key = self._derived[column]
        if key not in self._steps:
            label = f"Column {column!r} of dataset {self._name!r}"
            self._plan(key, self._spec.columns[column], label, derived[: derived.index(column)])
        return key

    def _plan(self, key: str, sql: str, label: str, derived: list[str]) -> None:
        from evalflow.sources.expressions import Expression

        expression = Expression.parse(sql, label, self._spec)
        inputs = {column: self._key(column, "text", derived) for column in expression.inputs}
        self._steps[key] = _Step(key, expression, inputs)

    @property
    def numbering(self) -> Callable[[pl.LazyFrame, int], pl.LazyFrame]:
        """Makes the source's rows, from the one with that number on, ready for `build`."""
        return partial(_numbered, self._sources)

    def build(self, rows: SourceRows, table: SourceTable) -> tuple[SourceRows, bool]:
        """The dataset's columns, and whether any of them has to be computed."""
        # For each column, the rows whose cells decide how it is read. They come from the earliest step that has the
        # column and the filter, since later steps only add to the cost.
        judged = dict.fromkeys(self._sources.values(), rows)

        def columns(keys: Mapping[str, str]) -> dict[str, Column]:
            return {
                name: Column(name, key, judged[key].schema[key], judged[key], table, self._spec)
                for name, key in keys.items()
            }

        if self._spec.missing:
            rows = rows.with_columns(
                **{each.key: convert.without_missing(each) for each in columns(self._sources).values()}
            )
            judged = dict.fromkeys(judged, rows)
        for step in self._steps.values():
            inputs = list(columns(step.inputs).values())
            if step.key == KEPT:
                rows = _with_filter(rows, step.expression, inputs)
                judged = dict.fromkeys(judged, _kept(rows))
            else:
                rows = _with_column(rows, step, inputs)
                judged[step.key] = _kept(rows)
        wanted = columns(self._keys)
        typed = {want.alias: _CONVERSIONS[want.kind](wanted[want.column]) for want in self._wanted}
        _refuse_totals(rows, list(wanted.values()), table)
        is_plain = all(cells.meta.is_column() for cells in typed.values())
        is_computed = bool(self._steps or self._spec.missing) or not is_plain
        return rows.select(ROW, *([KEPT] if KEPT in self._steps else []), **typed), is_computed


def _numbered(keys: Mapping[str, str], frame: pl.LazyFrame, first_row: int) -> pl.LazyFrame:
    row = pl.col(ROW).cast(pl.Int64)
    return frame.rename(keys).with_row_index(ROW).select(row + first_row if first_row else row, *keys.values())


def _with_filter(rows: SourceRows, condition: "Expression", inputs: list[Column]) -> SourceRows:
    rows = condition.add_to(rows, inputs, KEPT, "truth")
    if rows.schema[KEPT] != pl.Boolean:
        raise ConfigError(f"{condition.label} must be a condition, such as `age > 30` or `region = 'north'`.")
    return rows.with_columns(**{KEPT: pl.col(KEPT).fill_null(False)})


def _with_column(rows: SourceRows, step: _Step, inputs: list[Column]) -> SourceRows:
    if KEPT not in rows.schema or not step.expression.has_window:
        return step.expression.add_to(rows, inputs, step.key)
    # A window must not see the rows that are left out, but those rows keep their places.
    window = step.expression.add_to(_kept(rows), inputs, step.key).steps[len(rows.steps) :]
    earlier = set(rows.schema) - {ROW}
    return rows.then(
        lambda frame: frame.join(after(frame, window).drop(earlier), on=ROW, how="left", maintain_order="left")
    )


def _kept(rows: SourceRows) -> SourceRows:
    return rows.filter(pl.col(KEPT)) if KEPT in rows.schema else rows


def _refuse_totals(rows: SourceRows, columns: list[Column], table: SourceTable) -> None:
    """A last row that says Total and adds up the rows above it would be scored as one more case."""
    for file in table.totalled:
        if len(file) < 3 or _kept(rows).filter(pl.col(ROW) == file[-1]).head(1).is_empty():
            continue
        of_file = rows.filter(pl.col(ROW).is_between(file.start, file[-1]))  # a file lies in one part
        for column in columns:
            if column.dtype.is_nested() or column.dtype.is_temporal():
                continue
            for mark in (".", ","):
                number = column.cells if column.dtype.is_numeric() else to_number(column.text, mark)
                last = number.last()
                others = number.head(len(file) - 1)
                is_sum = last.is_close(others.sum(), rel_tol=_TOTALS_TOLERANCE)
                is_mean = last.is_close(others.mean(), rel_tol=_TOTALS_TOLERANCE)
                varies = others.n_unique() > 1
                if of_file.select((is_sum | is_mean) & varies).of_each_part().to_series().any():
                    raise DataError(
                        f"{table.locate(file[-1])} is a row of totals, not a case. "
                        "Remove it, or leave it out with the dataset's `filter`."
                    )
