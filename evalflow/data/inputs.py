"""The columns that an evaluation reads, and the opening of one dataset for them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import polars as pl

from evalflow import sources
from evalflow.core.columns import KEPT, model_of_rows
from evalflow.core.workers import Threads
from evalflow.data.catalog import Catalog
from evalflow.data.table import LazyTable
from evalflow.result.records import DatasetInfo, Finding
from evalflow.sources.dataset import Kind, Wanted
from evalflow.spec.paths import is_url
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
    describe: Callable[[], DatasetInfo] | None = None  # for the provenance, if it is one dataset as it was read
    depends_on_request: bool = False  # some of its columns might be read otherwise, if they were wanted alone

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


def join_keys(spec: EvaluationSpec, inputs: Iterable[Input]) -> dict[str, list[str]]:
    """For each other dataset that holds an input, the columns that it is joined on."""
    keys = {each.source: spec.id for each in inputs if each.source}
    if spec.target and spec.target.dataset in keys:
        keys[spec.target.dataset] = spec.target.key
    return keys


def id_and_key_inputs(spec: EvaluationSpec, inputs: Iterable[Input]) -> list[Input]:
    found = [Input(column, "text") for column in (*spec.id, spec.long) if column]
    for dataset, key in join_keys(spec, inputs).items():
        found += [Input(column, "text", side) for column in key for side in (None, dataset)]
    return found


def open_alone(name: str, wanted: list[Wanted], catalog: Catalog, *, is_a_glance: bool = False) -> Opened:
    """A glance at some columns leaves the dataset's description to its real reading."""
    read = partial(_read, name, catalog=catalog)
    wanted = list(dict.fromkeys(wanted))
    opened = catalog.shared.open(name, wanted, read)
    if name not in catalog.opened and not is_a_glance:
        assert opened.describe
        catalog.opened[name] = opened.describe()
    return opened


def _read(name: str, wanted: list[Wanted], catalog: Catalog) -> Opened:
    spec = catalog.specs[name]
    if catalog.client is None:
        dataset = sources.open_dataset(name, spec, wanted, scratch=catalog.scratch, frame=catalog.frames.get(name))
        table = LazyTable([dataset.frame], Threads(), is_text=dataset.is_text)
        opened = Opened(name, table, dataset.rows, dataset.locate, describe=dataset.describe)
        opened = replace(opened, depends_on_request=dataset.depends_on_request)
    else:
        from evalflow.data.distributed import open_on_cluster

        opened = open_on_cluster(name, wanted, catalog)
    if opened.depends_on_request or not catalog.shared.is_shared(name):
        return opened
    is_cheap = not (opened.table.is_text or any(map(is_url, spec.path)))
    with sources.reading(name, spec):
        stored = catalog.shared.stored([name], opened.table, opened.rows, catalog.scratch, is_cheap=is_cheap)
    return replace(opened, table=stored)
