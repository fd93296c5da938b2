"""A lazy table in parts, which may lie on several machines. Only small query results come back from it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from evalflow.core.columns import is_incidental
from evalflow.core.workers import Workers

Query = Callable[[pl.LazyFrame], pl.LazyFrame]

_BYTES_OF_FREE_TEXT = 500  # a guess, for a column that may hold anything


class Question(NamedTuple):
    """A query, with all that its answer depends on beside the rows."""

    query: Query
    topic: str
    expressions: Sequence[pl.Expr]


class Answers(NamedTuple):
    """What is known of some rows. Tables may share it, if these columns mean the same in all."""

    known: dict[Hashable, Any]
    columns: frozenset[str]


@dataclass(frozen=True)
class LazyTable:
    parts: list[Any]  # handles to lazy frames, in the order of the rows
    workers: Workers
    # The columns whose dataset has the key `missing`. Whatever is left in them is a value, even NA.
    declared: frozenset[str] = frozenset()
    joined: frozenset[str] = frozenset()  # the columns that come from other datasets
    is_text: bool = False  # the source has no types of its own, so these are what its cells looked like
    unit: str = "row"  # what messages call one of its rows
    # A table that is made from this one may have other rows, so `replace` does not pass this on.
    answers: Answers | None = field(default=None, init=False)

    @cached_property
    def schema(self) -> pl.Schema:
        schema: pl.Schema = self.workers.gather(self.workers.map(_schema, [(self.parts[0],)]))[0]
        return schema

    def pipe(self, step: Callable[..., pl.LazyFrame], *arguments: Any) -> "LazyTable":
        return replace(self, parts=self.workers.map(step, [(part, *arguments) for part in self.parts]))

    def select(self, *columns: pl.Expr | str) -> "LazyTable":
        return self.pipe(lambda part: part.select(columns))

    def filter(self, condition: pl.Expr) -> "LazyTable":
        return self.pipe(lambda part: part.filter(condition))

    def ask(self, *queries: Query) -> list[pl.DataFrame]:
        """Each query's result on every part, stacked. The caller combines the parts' answers."""
        answers = self.workers.gather(self.workers.map(_collect, [(part, queries) for part in self.parts]))
        return [pl.concat(of_query) for of_query in zip(*answers, strict=True)]

    def length(self) -> int:
        (counts,) = self.ask(lambda part: part.select(pl.len().cast(pl.Int64)))
        return int(counts["len"].sum())

    def knowing(self, answers: Answers | None) -> "LazyTable":
        table = replace(self)
        object.__setattr__(table, "answers", answers)
        return table

    def ask_once(self, *questions: Question) -> list[pl.DataFrame]:
        """As `ask`, but without a pass for what another evaluation has asked of the same rows."""
        if self.answers is None:
            return self.ask(*(each.query for each in questions))
        known, columns = self.answers
        found = []
        for query, topic, expressions in questions:
            if not all(columns.issuperset(each.meta.root_names()) for each in expressions):
                found += self.ask(query)
                continue
            key = (topic, *(each.meta for each in expressions))  # unlike expressions, these can be compared
            if key not in known:
                (known[key],) = self.ask(query)
            found.append(known[key])
        return found

    def beside(self, other: "LazyTable") -> "LazyTable":
        """With the columns of a table whose parts have the same rows."""
        return replace(self, parts=self.workers.map(_side_by_side, list(zip(self.parts, other.parts, strict=True))))

    def in_memory(self) -> "LazyTable":
        """Read now, so that later passes need not read again."""
        return self.pipe(lambda part: part.collect().lazy())


def bytes_of_row(schema: pl.Schema) -> int:
    return sum(
        _BYTES_OF_FREE_TEXT if dtype == pl.String and is_incidental(name) else _bytes_of(dtype)
        for name, dtype in schema.items()
    )


def _bytes_of(dtype: pl.DataType) -> int:
    """Of one cell, roughly. The length of a list is not known yet, so it is taken to be 1,000 narrow floats."""
    if isinstance(dtype, pl.Array):
        return dtype.size * _bytes_of(dtype.inner)  # type: ignore[arg-type]
    return {pl.Float32: 4, pl.Categorical: 4, pl.String: 16, pl.List: 4000}.get(type(dtype), 8)


def _schema(part: pl.LazyFrame) -> pl.Schema:
    return part.collect_schema()


def _side_by_side(*parts: pl.LazyFrame) -> pl.LazyFrame:
    return pl.concat(parts, how="horizontal")


def _collect(part: pl.LazyFrame, queries: tuple[Query, ...]) -> list[pl.DataFrame]:
    return [query(part).collect() for query in queries]
