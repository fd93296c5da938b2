"""Rules that every row must keep, checked together in one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from evalflow.core.columns import ROW, row_in
from evalflow.data.inputs import Input
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, counted

_EXAMPLES = 3


@dataclass(frozen=True)
class Check:
    """Reads as: `subject` `fault` in 3 rows: ... `remedy`."""

    broken: pl.Expr
    subject: str
    fault: str
    remedy: str
    shown: pl.Expr | None = None  # the value to quote
    confirm: pl.Expr | None = None  # a costly second look, at the rows that seem broken

    def explain(self, table: LazyTable, locate: Callable[[int], str]) -> str | None:
        """The message, or None if no row breaks the rule."""
        broken = table.filter(self.broken) if self.confirm is None else table.filter(self.broken).filter(self.confirm)
        shown = pl.lit(None) if self.shown is None else self.shown
        row = self._row(table)  # the table itself cannot travel to a worker
        counts, first = broken.ask(
            lambda part: part.select(pl.len().cast(pl.Int64)),
            lambda part: part.select(row, shown=shown).head(_EXAMPLES),
        )
        if not (count := int(counts["len"].sum())):
            return None
        places = [locate(at) + ("" if value is None else f" ({value})") for at, value in first.head(_EXAMPLES).rows()]
        more = f"; and {count - len(places):,} more" if count > len(places) else ""
        found = "; ".join(places) + more
        # The places are those of the evaluation's own dataset.
        is_joined = self.shown is not None and table.joined.issuperset(self.broken.meta.root_names())
        lead = ", joined to" if is_joined else ":"
        return f"{self.subject} {self.fault} in {counted(count, table.unit)}{lead} {found}. {self.remedy}"

    def _row(self, table: LazyTable) -> pl.Expr:
        """In `long` data, a rule about one model's columns is broken on that model's row."""
        row_by_prefix = {name.removesuffix(ROW): name for name in table.schema if name.endswith(row_in(""))}
        read = set()
        for column in self.broken.meta.root_names():
            # The columns of a model `org/large` begin like those of a model `org`.
            read.add(max(filter(column.startswith, row_by_prefix), key=len, default=None))
        own = [row for prefix, row in row_by_prefix.items() if prefix in read]
        return pl.coalesce(*own[-1:], ROW)


def column_check(column: Input, broken: pl.Expr, fault: str, remedy: str) -> Check:
    return Check(broken, column.subject, fault, remedy, column.values)


def finite(column: Input) -> Check:
    return column_check(column, column.values.is_infinite(), "is infinite", "Mend the values, or filter the rows out.")


def present(column: Input, role: str) -> Check:
    absent = is_absent(column.values) if column.kind == "number" else column.values.is_null()
    return column_check(
        column, absent, "has no value", f"Every row needs its {role}: fill it in, or filter the rows out."
    )


def is_absent(numbers: pl.Expr) -> pl.Expr:
    return numbers.is_nan().fill_null(True)


def enforce(
    checks: Sequence[Check], seems_broken: Sequence[bool], table: LazyTable, locate: Callable[[int], str]
) -> None:
    messages = [check.explain(table, locate) for check, suspect in zip(checks, seems_broken, strict=True) if suspect]
    if found := list(dict.fromkeys(message for message in messages if message)):
        raise DataError("\n".join(found))
