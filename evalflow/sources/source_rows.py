"""A source's rows while it is being decided how to read them. They may lie on the workers of a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import polars as pl

# It may travel to a worker, so it must hold expressions and no rows.
Step = Callable[[pl.LazyFrame], pl.LazyFrame]


@dataclass(frozen=True)
class SourceRows:
    """Every question is answered from all the parts, so a cluster reads a column just as one machine does."""

    frame: pl.LazyFrame  # on a cluster it has the columns, but no rows
    # On a cluster: takes each part through these steps, and stacks the results.
    on_workers: Callable[[Sequence[Step]], pl.DataFrame] | None = None
    steps: tuple[Step, ...] = ()  # that have led to `frame`

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    def then(self, *steps: Step) -> "SourceRows":
        return replace(self, frame=after(self.frame, steps), steps=(*self.steps, *steps))

    def filter(self, condition: pl.Expr) -> "SourceRows":
        return self.then(lambda frame: frame.filter(condition))

    def with_columns(self, **columns: pl.Expr) -> "SourceRows":
        return self.then(lambda frame: frame.with_columns(**columns))

    def select(self, *columns: pl.Expr | str, **named: pl.Expr) -> "SourceRows":
        return self.then(lambda frame: frame.select(*columns, **named))

    def head(self, rows: int) -> pl.DataFrame:
        return self.then(lambda frame: frame.head(rows)).of_each_part().head(rows)

    def of_each_part(self) -> pl.DataFrame:
        """Stacked in the order of the parts. Where the last step aggregates, the caller combines the answers."""
        return self.on_workers(self.steps) if self.on_workers else self.frame.collect()


def after(frame: pl.LazyFrame, steps: Sequence[Step]) -> pl.LazyFrame:
    return reduce(lambda so_far, step: step(so_far), steps, frame)
