"""Builds a dataset's frame from a source's table: derived columns, then the filter, then each role's type."""

from collections.abc import Callable, Collection, Iterable

import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.data.dataset import KEPT, ROW, Kind, Wanted
from evalflow.data.sources import convert
from evalflow.data.sources.column import Column
from evalflow.data.sources.convert_time import as_time
from evalflow.data.sources.expressions import Expression
from evalflow.data.sources.numbers import to_number
from evalflow.data.sources.table import Table
from evalflow.errors import ConfigError, DataError

_CONVERSIONS: dict[Kind, Callable[[Column], pl.Expr]] = {
    "number": convert.as_number,
    "text": convert.as_text,
    "label": convert.as_text,
    "time": as_time,
    "auto": convert.as_auto,
    "vector": convert.as_vector,
}


class Assembly:
    def __init__(self, name: str, spec: DatasetSpec, wanted: Iterable[Wanted]) -> None:
        self._spec = spec
        self._wanted = list(dict.fromkeys(wanted))
        self._filter = None
        # What the source has to supply. A derived column may replace the one that it is computed from.
        self.needs: dict[str, set[Kind]] = {}
        for column, kind in self._wanted:
            self.needs.setdefault(column, set()).add(kind)
        if spec.filter is not None:
            self._filter = self._parse(spec.filter, f"The `filter` of dataset {name!r}")
        self._derived: list[tuple[str, Expression]] = []
        for column, sql in reversed(spec.columns.items()):
            if self.needs.pop(column, None):
                self._derived.insert(0, (column, self._parse(sql, f"Column {column!r} of dataset {name!r}")))
        # Columns go by number from here on, so that no name can be taken for a pattern or meet one of ours.
        names = dict.fromkeys([*self.needs, *spec.columns])
        self._keys = {column: f"evalflow:{number}" for number, column in enumerate(names)}

    def _parse(self, sql: str, label: str) -> Expression:
        expression = Expression.parse(sql, label, self._spec)
        for column in expression.inputs:
            self.needs.setdefault(column, set()).add("text")
        return expression

    def build(self, table: Table) -> tuple[pl.LazyFrame, bool]:
        """The dataset's columns, and whether any of them has to be computed."""
        frame = table.frame.rename({column: self._keys[column] for column in self.needs})
        frame = frame.with_row_index(ROW).select(pl.col(ROW).cast(pl.Int64), *map(self._keys.get, self.needs))
        for column, expression in self._derived:
            inputs = self._columns(frame, expression.inputs, table)
            frame = expression.add_to(frame, inputs, self._keys[column], self._spec)
        if self._filter:
            frame = self._with_filter(frame, self._filter, table)
        kept = frame.filter(KEPT) if self._filter else frame
        columns = self._columns(kept, [want.column for want in self._wanted], table)
        typed = [_CONVERSIONS[want.kind](column) for want, column in zip(self._wanted, columns, strict=True)]
        _refuse_totals(frame, kept, columns, table)
        aliased = [cells.alias(want.alias) for want, cells in zip(self._wanted, typed, strict=True)]
        is_computed = bool(self._derived or self._filter) or not all(cells.meta.is_column() for cells in typed)
        return frame.select(ROW, *([KEPT] if self._filter else []), *aliased), is_computed

    def _columns(self, rows: pl.LazyFrame, names: Collection[str], table: Table) -> list[Column]:
        schema = rows.collect_schema()
        return [Column(name, self._keys[name], schema[self._keys[name]], rows, table, self._spec) for name in names]

    def _with_filter(self, frame: pl.LazyFrame, condition: Expression, table: Table) -> pl.LazyFrame:
        frame = condition.add_to(frame, self._columns(frame, condition.inputs, table), KEPT, self._spec)
        if frame.collect_schema()[KEPT] != pl.Boolean:
            raise ConfigError(f"{condition.label} must be a condition, such as `age > 30` or `region = 'north'`.")
        return frame.with_columns(pl.col(KEPT).fill_null(False))


def _refuse_totals(frame: pl.LazyFrame, kept: pl.LazyFrame, columns: list[Column], table: Table) -> None:
    """A last row that says Total and adds up the rows above it would be scored as one more case."""
    for rows in table.totalled:
        if len(rows) < 3 or kept.filter(pl.col(ROW) == rows[-1]).collect().is_empty():
            continue
        for column in columns:
            if column.dtype.is_nested() or column.dtype.is_temporal():
                continue
            for mark in (".", ","):
                number = column.cells if column.dtype.is_numeric() else to_number(column.text, mark)
                last, others = number.last(), number.head(len(rows) - 1)
                is_summary = last.is_close(others.sum(), rel_tol=1e-3) | last.is_close(others.mean(), rel_tol=1e-3)
                varies = others.n_unique() > 1
                if frame.slice(rows.start, len(rows)).select(is_summary & varies).collect().item():
                    raise DataError(
                        f"{table.locate(rows[-1])} is a row of totals, not a case. "
                        "Remove it, or leave it out with the dataset's `filter`."
                    )
