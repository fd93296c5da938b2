"""The SQL of `filter` and `columns`."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evalflow.errors import ConfigError
from evalflow.sources import sql_tree
from evalflow.sources.column import Column
from evalflow.sources.convert_time import utc_key
from evalflow.sources.failures import cause
from evalflow.sources.source_rows import SourceRows
from evalflow.sources.sql_types import Reading
from evalflow.sources.sql_writer import Writer
from evalflow.spec.sections import DatasetSpec


def has_windows(spec: DatasetSpec) -> bool:
    """Whether a row's values depend on other rows, so that the dataset cannot be read in separate parts."""
    return any(map(sql_tree.has_window, [spec.filter or "", *spec.columns.values()]))


@dataclass(frozen=True)
class Expression:
    label: str  # for messages
    tree: sql_tree.SqlNode
    inputs: list[str]
    has_window: bool
    spec: DatasetSpec

    @classmethod
    def parse(cls, written: str, label: str, spec: DatasetSpec) -> "Expression":
        sql = sql_tree.with_plain_names(written)
        try:
            inputs = list(dict.fromkeys(pl.sql_expr(sql).meta.root_names()))
            return cls(label, sql_tree.parse(sql, inputs), inputs, sql_tree.has_window(sql), spec)
        except (pl.exceptions.PolarsError, ValueError, RecursionError) as error:
            raise ConfigError(f"{label} is not a SQL expression: {cause(error, spec)}.") from None

    def add_to(
        self, rows: SourceRows, columns: Sequence[Column], key: str, reading: Reading | None = None
    ) -> SourceRows:
        """The rows with the expression's values under `key`. Times that have a zone bring their instants along."""
        writer = Writer(rows, columns, self.spec)
        if self.tree.form == "column" and columns[0].dtype.is_numeric():
            reading = reading or "stored"
        try:
            values, dtype = writer.steps.computed(writer.write(self.tree, reading))
            results = {key: values}
            if dtype in (pl.Date, pl.Datetime) and writer.types.has_instants(self.tree):
                results[utc_key(key)] = writer.steps.cells(writer.write(self.tree, "utc"))
        except (pl.exceptions.PolarsError, ValueError, RecursionError) as error:
            raise ConfigError(f"{self.label} cannot be computed: {self._explained(error)}.") from None
        return writer.steps.rows.with_columns(**results).select(*rows.schema, *results)

    def _explained(self, error: Exception) -> str:
        if isinstance(error, RecursionError):
            return "it is nested too deeply. Give its parts names under `columns`, or list values with IN"
        if "GROUP BY" in str(error):
            return "an aggregate gives one value for all rows. Put OVER () after it, as in `avg(age) OVER ()`"
        return cause(error, self.spec)
