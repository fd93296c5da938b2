"""Opens the datasets of an evaluation, and joins them into one table of the columns that it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from evalflow.config.model import EvaluationSpec
from evalflow.context import Context
from evalflow.data import joins, sources
from evalflow.data.dataset import KEPT, Kind, Wanted
from evalflow.data.table import Table
from evalflow.engine.workers import Threads


class Input(NamedTuple):
    """A column of the evaluation's own dataset (None) or of another."""

    column: str
    kind: Kind
    dataset: str | None = None

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.column, self.kind)

    @property
    def name(self) -> str:
        """Its name in the joined table."""
        return self.wanted.alias if self.dataset is None else f"{self.dataset}/{self.wanted.alias}"

    @property
    def values(self) -> pl.Expr:
        return pl.col(self.name)

    @property
    def subject(self) -> str:
        """How a message begins that is about it."""
        return f"Column {self.column!r}" + (f" of dataset {self.dataset!r}" if self.dataset else "")


@dataclass(frozen=True)
class Opened:
    name: str
    table: Table
    rows: int  # before any filter
    locate: Callable[[int], str]
    shared_key: pl.Expr | None = None  # what labels were looked up by, if several rows share one
    unused_labels: int = 0

    @property
    def kept(self) -> Table:
        """The rows that pass the dataset's filter."""
        return self.table.filter(pl.col(KEPT)) if KEPT in self.table.schema else self.table


def open_joined(spec: EvaluationSpec, inputs: Iterable[Input], context: Context) -> Opened:
    """The evaluation's dataset, filtered, with the inputs from other datasets beside its own."""
    inputs = list(dict.fromkeys(inputs))
    lookup = spec.target.dataset if spec.target else None
    keys = {
        name: (spec.target.key or spec.id) if spec.target and name == lookup else spec.id
        for name in dict.fromkeys(each.dataset for each in inputs if each.dataset)
    }

    def wanted_of(dataset: str | None, columns: Iterable[str]) -> list[Wanted]:
        return [*(each.wanted for each in inputs if each.dataset == dataset), *(Wanted(key, "text") for key in columns)]

    main = _open(spec.dataset, wanted_of(None, [*spec.id, *(key for each in keys.values() for key in each)]), context)
    if spec.id:
        joins.check_unique(main, spec.id)
    table = main.kept
    for name, key in keys.items():
        other = _open(name, wanted_of(name, key), context)
        joins.check_unique(other, key)
        if name != lookup:
            joins.check_matched(main, other, key, spec.max_missing.prediction, "prediction")
            joins.check_matched(other, main, key, spec.max_missing.target, "target")
        elif key == spec.id:
            main = replace(main, unused_labels=joins.unmatched(other, main, key)[0])
        elif joins.repeated(main, key)[0]:
            parts = (Input(column, "text").values.cast(pl.String) for column in key)
            main = replace(main, shared_key=pl.concat_str(parts, separator="\x1f").fill_null(""))
        table = joins.attach(
            table, other, key, {each.wanted.alias: each.name for each in inputs if each.dataset == name}
        )
    declared = [
        each.name for each in inputs if context.config.datasets[each.dataset or spec.dataset].missing is not None
    ]
    return replace(main, table=replace(table, declared=frozenset(declared)))


def _open(name: str, wanted: list[Wanted], context: Context) -> Opened:
    spec, frame, wanted = context.config.datasets[name], context.frames.get(name), list(dict.fromkeys(wanted))
    if context.client is None:
        dataset = sources.open_dataset(name, spec, wanted, scratch=context.scratch, frame=frame)
        opened = Opened(name, Table([dataset.frame], Threads()), dataset.rows, dataset.locate)
        describe = dataset.describe
    else:
        from evalflow.data.distributed import open_on_cluster

        opened, describe = open_on_cluster(name, wanted, context)
    if name not in context.datasets_read:
        context.datasets_read[name] = describe()
    return opened
