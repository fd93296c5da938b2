"""Opens the datasets of an evaluation, and joins them into one table of the columns that it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import polars as pl

from evalflow import sources
from evalflow.core.columns import KEPT, model_of_rows
from evalflow.core.workers import Threads
from evalflow.data import ids, joins
from evalflow.data.catalog import Catalog
from evalflow.data.table import LazyTable
from evalflow.result.records import Finding
from evalflow.sources.dataset import Kind, Wanted
from evalflow.spec.sections import EvaluationSpec

# The column names of the evaluation's own dataset (None) or of another.
ColumnLister = Callable[[str | None], list[str]]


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
    def source(self) -> str | None:
        """The dataset to read it from. A model's rows of `long` data are in the evaluation's own."""
        return None if model_of_rows(self.dataset) else self.dataset

    @property
    def values(self) -> pl.Expr:
        return pl.col(self.name)

    @property
    def subject(self) -> str:
        """How a message begins that is about it."""
        if model := model_of_rows(self.dataset):
            return f"Column {self.column!r} of the model {model!r}"
        return f"Column {self.column!r}" + (f" of dataset {self.dataset!r}" if self.dataset else "")


@dataclass(frozen=True)
class Opened:
    """A dataset's columns in the types of their roles, before the task gives them a meaning."""

    name: str
    table: LazyTable
    rows: int  # before any filter
    locate: Callable[[int], str]
    shared_key: pl.Expr | None = None  # what labels were looked up by, if several rows share one
    unused_labels: int = 0
    findings: tuple[Finding, ...] = ()
    unfiltered: LazyTable | None = None  # has the ids that the filter leaves out, where `table` has lost them

    @cached_property
    def kept(self) -> LazyTable:
        """The rows that pass the dataset's filter."""
        return self.table.filter(pl.col(KEPT)) if KEPT in self.table.schema else self.table

    def with_blank(self, absent: Iterable[Input]) -> "Opened":
        """With these columns, which the dataset lacks, as if their cells were empty."""
        types = {"number": pl.Float64, "clock": pl.Date}
        blanks = {each.name: pl.lit(None, types.get(each.kind, pl.String)) for each in absent}
        return replace(self, table=self.table.pipe(lambda part: part.with_columns(**blanks))) if blanks else self


def column_lister(spec: EvaluationSpec, catalog: Catalog, expected: Iterable[Input] = ()) -> ColumnLister:
    """The target and the other `expected` columns help to find a header below title rows."""
    known = list(expected)
    if spec.target:
        known.append(Input(spec.target.column, "text", spec.target.dataset))

    @cache
    def columns_of(dataset: str | None) -> list[str]:
        if model_of_rows(dataset):
            return columns_of(None)
        own = dict.fromkeys(each.column for each in known if each.source == dataset)
        return catalog.column_names(dataset or spec.dataset, own)

    return columns_of


def _join_keys(spec: EvaluationSpec, inputs: Iterable[Input]) -> dict[str, list[str]]:
    """For each other dataset that holds an input, the columns that it is joined on."""
    keys = {each.source: spec.id for each in inputs if each.source}
    if spec.target and spec.target.dataset in keys:
        keys[spec.target.dataset] = spec.target.key
    return keys


def id_and_key_inputs(spec: EvaluationSpec, inputs: Iterable[Input]) -> list[Input]:
    found = [Input(column, "text") for column in (*spec.id, spec.long) if column]
    for dataset, key in _join_keys(spec, inputs).items():
        found += [Input(column, "text", side) for column in key for side in (None, dataset)]
    return found


def open_joined(spec: EvaluationSpec, inputs: Iterable[Input], row_key: list[Input], catalog: Catalog) -> Opened:
    """The evaluation's dataset, filtered, with the inputs from other datasets beside its own."""
    inputs = list(dict.fromkeys(inputs))
    target_dataset = spec.target.dataset if spec.target else None
    keys = _join_keys(spec, inputs)

    def wanted_of(dataset: str | None, columns: Iterable[str]) -> list[Wanted]:
        return [*(each.wanted for each in inputs if each.dataset == dataset), *(Wanted(key, "text") for key in columns)]

    key_columns = [column for key in keys.values() for column in key]
    if spec.long:
        own = [*(each for each in inputs if not each.source), *(Input(column, "text") for column in key_columns)]
        main = open_long(spec, own, row_key, catalog, may_lack=spec.max_missing.prediction)
    else:
        main = open_alone(spec.dataset, wanted_of(None, [*spec.id, *key_columns]), catalog)
    main = ids.with_plain_ids(main, key_columns)
    table = main.kept
    lacks_check = bool(spec.id) and not spec.long  # widening has checked the ids of `long` data
    if lacks_check and spec.id not in keys.values():  # or else a join checks them on its way
        hashes, tally = joins.identify(main, spec.id, catalog.scratch)
        ids.check_unique(main, spec.id, tally)
        table = table.beside(hashes)
        lacks_check = False
    for name, key in keys.items():
        other = ids.with_plain_ids(open_alone(name, wanted_of(name, key), catalog), key)
        new_names = {each.wanted.alias: each.name for each in inputs if each.dataset == name}
        checks_id = lacks_check and key == spec.id
        joined = joins.join(main, other, key, new_names, catalog.scratch, with_hash=checks_id)
        if checks_id:
            ids.check_unique(main, key, joined.own)
            lacks_check = False
        ids.check_unique(other, key, joined.other)
        if name != target_dataset:
            rows = max(joined.own.rows, joined.other.rows)
            ids.check_matched(main, other, key, joined.own.unmatched, rows, spec.max_missing.prediction, "prediction")
            ids.check_matched(other, main, key, joined.other.unmatched, rows, spec.max_missing.target, "target")
        elif key == spec.id:
            main = replace(main, unused_labels=joined.other.unmatched.ids)
        elif joined.own.repeated.ids:
            parts = (Input(column, "text").values.cast(pl.String) for column in key)
            main = replace(main, shared_key=pl.concat_str(parts, separator="\x1f").fill_null(""))
        table = table.beside(joined.columns)
    declared = [each.name for each in inputs if catalog.specs[each.source or spec.dataset].missing is not None]
    return replace(main, table=replace(table, declared=frozenset(declared)))


def open_long(spec: EvaluationSpec, inputs: list[Input], key: list[Input], catalog: Catalog, may_lack: float) -> Opened:
    """The evaluation's `long` dataset with a row for each key. A model `may_lack` this share of them."""
    from evalflow.data import long

    assert spec.long
    dataset = open_alone(spec.dataset, [Wanted(spec.long, "text"), *(each.wanted for each in (*key, *inputs))], catalog)
    if spec.id:
        ids.check_present(dataset, spec.id)
    wanted_key = [each.wanted for each in key]
    wide = long.widen(dataset, spec.long, wanted_key, inputs, catalog.scratch)
    if sources := list(dict.fromkeys(each.dataset for each in inputs if each.dataset)):
        long.check_complete(wide, wanted_key, sources, may_lack)
    return wide


def open_alone(name: str, wanted: list[Wanted], catalog: Catalog, *, is_a_glance: bool = False) -> Opened:
    """A glance at some columns leaves the dataset's description to its real reading."""
    spec = catalog.specs[name]
    frame = catalog.frames.get(name)
    wanted = list(dict.fromkeys(wanted))
    if catalog.client is None:
        dataset = sources.open_dataset(name, spec, wanted, scratch=catalog.scratch, frame=frame)
        opened = Opened(
            name, LazyTable([dataset.frame], Threads(), is_text=dataset.is_text), dataset.rows, dataset.locate
        )
        describe = dataset.describe
    else:
        from evalflow.data.distributed import open_on_cluster

        opened, describe = open_on_cluster(name, wanted, catalog)
    if name not in catalog.opened and not is_a_glance:
        catalog.opened[name] = describe()
    return opened
