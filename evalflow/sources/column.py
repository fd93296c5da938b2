"""One column on its way to the type of its role."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from evalflow.core.columns import ROW
from evalflow.errors import DataError
from evalflow.sources.missing import is_missing
from evalflow.sources.source_rows import SourceRows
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
    rows: SourceRows  # the rows that count: those that a filter leaves out may hold anything
    table: SourceTable
    spec: DatasetSpec

    @property
    def cells(self) -> pl.Expr:
        return pl.col(self.key)

    @property
    def text(self) -> pl.Expr:
        return self.cells.cast(pl.String)

    @property
    def values(self) -> SourceRows:
        """The cells to judge the column by. Of a categorical column, each distinct one is enough."""
        cells = self.rows.select(self.cells)
        return cells if self.dtype == pl.String else cells.then(pl.LazyFrame.unique)

    def distinct_text(self) -> pl.Series:
        return self.values.select(self.text.drop_nulls().unique()).of_each_part().to_series().unique()

    def sample(self) -> list[str]:
        return self._sample

    @cached_property
    def _sample(self) -> list[str]:
        cells = self.rows.select(self.text.drop_nulls()).head(SAMPLED_ROWS).to_series()
        return [cell for cell in map(str.strip, cells) if cell]

    def any(self, condition: pl.Expr) -> bool:
        """Whether it holds for some cell. This takes a pass over the rows."""
        cells = self.rows if self.dtype.is_nested() else self.values
        return bool(cells.select(condition.any()).of_each_part().to_series().any())

    def count(self, *conditions: pl.Expr) -> tuple[int, ...]:
        """For how many of `values` each holds."""
        values = self.values
        if self.dtype != pl.String:  # a value counts once, however many parts have it
            values = SourceRows(values.of_each_part().unique().lazy())
        counts = (condition.sum().cast(pl.Int64).alias(str(at)) for at, condition in enumerate(conditions))
        return values.select(*counts).of_each_part().sum().row(0)

    def is_unread(self, value: pl.Expr) -> pl.Expr:
        """Whether a cell holds something that did not become a value."""
        return ~is_missing(pl.when(value.is_null()).then(self.text))

    def checked(self, value: pl.Expr, problem: str) -> pl.Expr:
        if self.any(self.is_unread(value)):
            raise self.refuse(self.is_unread(value), problem)
        return value

    def refuse(self, is_wrong: pl.Expr, problem: str) -> DataError:
        """An error about the first of the cells that are wrong."""
        wrong = self.rows.filter(is_wrong)
        found = wrong.select(pl.col(ROW).first(), self.cells.first(), pl.len().cast(pl.Int64)).of_each_part()
        row, value, _ = found.drop_nulls(ROW).row(0)
        count = int(found["len"].sum())
        place = self.table.locate(row)
        return DataError(f"{place}, column {self.name!r}{and_more(count, 'cell')}: {quoted(value)} {problem}")

    def wrong_type(self, needed: str) -> DataError:
        return DataError(
            f"Column {self.name!r} holds {self.dtype}, but its role needs {needed}. "
            "Name another column, or derive one under the dataset's `columns`."
        )
