"""The steps on the way to an expression's value, each kept as a column of the frame."""

import re

import polars as pl

from evalflow.core.columns import KEPT
from evalflow.sources.source_rows import SourceRows

_NAME_OR_NUMBER = re.compile(r'"[^"]*"|-?[\d.e]+')


class SqlSteps:
    def __init__(self, rows: SourceRows) -> None:
        self.rows = rows
        # Each step is tried on an empty row first. That gives its type, and finds a faulty expression at once.
        self._example = pl.DataFrame(schema=rows.schema).clear(1)

    @property
    def is_filtered(self) -> bool:
        return KEPT in self._example.columns

    def computed(self, sql: str) -> tuple[pl.Expr, pl.DataType]:
        """The value of some SQL, and its type."""
        if _NAME_OR_NUMBER.fullmatch(sql):
            cells = pl.sql_expr(sql)
            return cells, self._example.select(cells).dtypes[0]
        # Only a whole query knows its columns' types, and so can add days to a date.
        name = self._next_name()
        query = f'SELECT *, ({sql}) AS "{name}" FROM self'
        self._example = self._example.lazy().sql(query).collect()
        self.rows = self.rows.then(lambda frame: frame.sql(query))
        return pl.col(name), self._example.schema[name]

    def cells(self, sql: str) -> pl.Expr:
        return self.computed(sql)[0]

    def named(self, cells: pl.Expr) -> str:
        """SQL that stands for these cells."""
        if cells.meta.is_column():
            return f'"{cells.meta.output_name()}"'
        name = self._next_name()
        self._example = self._example.with_columns(cells.alias(name))
        self.rows = self.rows.with_columns(**{name: cells})
        return f'"{name}"'

    def _next_name(self) -> str:
        return f"evalflow:step:{self._example.width}"
