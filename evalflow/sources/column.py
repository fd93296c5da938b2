"""One column on its way to the type of its role."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from evalflow.core.columns import ROW
from evalflow.errors import DataError
from evalflow.sources.missing import is_missing
from evalflow.sources.table import SourceTable, and_more, quoted
from evalflow.spec.sections import DatasetSpec

SAMPLED_ROWS = 1000  # the first cells suggest how to read a column, and all of them are then checked


def holds_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class Column:
    name: str  # as the config spells it
    key: str  # in `rows`
    dtype: pl.DataType
    rows: pl.LazyFrame  # the rows that count: those that a filter leaves out may hold anything
    table: SourceTable
    spec: DatasetSpec

    @property
    def cells(self) -> pl.Expr:
        return pl.col(self.key)

    @property
    def text(self) -> pl.Expr:
        return self.cells.cast(pl.String)

    @property
    def values(self) -> pl.LazyFrame:
        """The cells to judge the column by. Of a categorical column, each distinct one is enough."""
        cells = self.rows.select(self.cells)
        return cells if self.dtype == pl.String else cells.unique()

    def distinct_text(self) -> pl.Series:
        return self.values.select(self.text.drop_nulls().unique()).collect().to_series()

    def sample(self) -> list[str]:
        cells = self.rows.select(self.text.drop_nulls()).head(SAMPLED_ROWS).collect().to_series()
        return [cell for cell in map(str.strip, cells) if cell]

    def ask(self, question: pl.Expr) -> Any:
        """The value of one aggregate over the column. This takes a pass over the rows."""
        return self.values.select(question).collect().item()

    def is_unread(self, value: pl.Expr) -> pl.Expr:
        """Whether a cell holds something that did not become a value."""
        return ~is_missing(pl.when(value.is_null()).then(self.text))

    def checked(self, value: pl.Expr, problem: str) -> pl.Expr:
        if self.ask(self.is_unread(value).any()):
            raise self.refuse(self.is_unread(value), problem)
        return value

    def refuse(self, is_wrong: pl.Expr, problem: str) -> DataError:
        """An error about the first of the cells that are wrong."""
        wrong = self.rows.filter(is_wrong)
        row, value, count = wrong.select(pl.col(ROW).first(), self.cells.first(), pl.len()).collect().row(0)
        place = self.table.locate(row)
        return DataError(f"{place}, column {self.name!r}{and_more(count, 'cell')}: {quoted(value)} {problem}")

    def wrong_type(self, needed: str) -> DataError:
        return DataError(
            f"Column {self.name!r} holds {self.dtype}, but its role needs {needed}. "
            "Name another column, or derive one under the dataset's `columns`."
        )
