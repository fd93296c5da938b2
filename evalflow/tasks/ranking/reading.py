"""Opens the judgements and the runs, wherever each lies, and makes of them one table with a row for each query."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import polars as pl

from evalflow.core.columns import KEPT, ROW, model_of_rows
from evalflow.data.catalog import Catalog
from evalflow.data.groups import CountedTable, map_groups
from evalflow.data.ids import comparable
from evalflow.data.inputs import Input, Opened, open_alone
from evalflow.data.matching import ID_PREFIX
from evalflow.data.opening import open_long
from evalflow.data.table import LazyTable
from evalflow.data.varying import without_varying
from evalflow.sources.dataset import Wanted
from evalflow.tasks.ranking import faults, mistaken_ranks
from evalflow.tasks.ranking.collapsing import Contents, ModelOutput, collapse
from evalflow.tasks.ranking.keys import Rank, RankingSpec
from evalflow.tasks.ranking.query_selection import QuerySelection


def relevance_of(spec: RankingSpec) -> Input:
    assert spec.target
    return Input(spec.target.column, "number", spec.target.dataset)


def outputs_of(spec: RankingSpec) -> list[ModelOutput]:
    return [
        ModelOutput(name, Input(column, "number", model.joined_dataset), is_rank=isinstance(model, Rank))
        for name, model in spec.models.items()
        for column in model.columns.values()
    ]


def own_inputs(spec: RankingSpec) -> list[Input]:
    return [relevance_of(spec), *(each.column for each in outputs_of(spec))]


def id_inputs(spec: RankingSpec) -> list[Input]:
    """A dataset that only describes the queries needs no item."""
    with_items = dict.fromkeys(each.source for each in own_inputs(spec))
    queries = [Input(column, "text", dataset) for dataset in (None, *with_items) for column in spec.query]
    items = [Input(column, "text", dataset) for dataset in with_items for column in spec.item]
    return [*queries, *items, *([Input(spec.long, "text")] if spec.long else [])]


def query_key(spec: RankingSpec) -> list[str]:
    return _id_names(spec.query)


def open_queries(spec: RankingSpec, inputs: Sequence[Input], catalog: Catalog) -> Opened:
    # A score that is also sliced by is asked for twice.
    attributes = list(Counter(inputs) - Counter(own_inputs(spec)))
    ids = {Input(column, "text"): name for column, name in zip(spec.query, query_key(spec), strict=True)}
    sources = _sources(spec, [each for each in attributes if each not in ids])
    opened = [_open(spec, source, catalog) for source in sources]
    # Rows are numbered on from one dataset to the next.
    first_rows = [0, *accumulate(catalog.opened[source.name].rows for source in sources)]
    tables = _with_comparable_ids(spec, sources, opened, first_rows)

    queries = map_groups(partial(collapse, query_key(spec), sources), query_key(spec), tables, catalog.scratch)
    copied_ids = [pl.col(name).alias(column.name) for column, name in ids.items()]
    queries = replace(without_varying(queries).pipe(pl.LazyFrame.with_columns, copied_ids), unit="query")
    locate = _locator(opened, first_rows)
    faults.refuse(queries, locate)
    selection = QuerySelection(spec, sources, queries, locate, catalog.specs[spec.dataset])
    selection.refuse_gaps()
    for output in outputs_of(spec):
        mistaken_ranks.refuse(selection.evaluated, output, spec.models[output.model])
        if output.model in selection.compared_with:
            mistaken_ranks.refuse_as_baseline(selection.evaluated, output)
    return Opened(spec.dataset, selection.evaluated, selection.queries_listed, locate, findings=selection.findings())


def _id_names(columns: Sequence[str]) -> list[str]:
    """As `comparable` gives them."""
    return [ID_PREFIX + column for column in columns]


def _sources(spec: RankingSpec, attributes: list[Input]) -> list[Contents]:
    """The evaluation's own dataset comes first."""

    def dataset_of(column: Input) -> str:
        return column.source or spec.dataset

    sources = []
    for name in dict.fromkeys([spec.dataset, *map(dataset_of, own_inputs(spec))]):
        relevance = relevance_of(spec) if dataset_of(relevance_of(spec)) == name else None
        outputs = [each for each in outputs_of(spec) if dataset_of(each.column) == name]
        item = _id_names(spec.item) if relevance or outputs else []
        sources.append(
            Contents(name, item, relevance, outputs, [each for each in attributes if dataset_of(each) == name])
        )
    return sources


def _inputs(source: Contents) -> list[Input]:
    held = [source.relevance, *(each.column for each in source.outputs), *source.attributes]
    return list(dict.fromkeys(filter(None, held)))


def _open(spec: RankingSpec, source: Contents, catalog: Catalog) -> Opened:
    """With each input under its `name`."""
    inputs = _inputs(source)
    if spec.long and source.name == spec.dataset:
        opened = _open_long(spec, inputs, catalog)
        inputs = [each for each in inputs if not model_of_rows(each.dataset)]
    else:
        ids = [Wanted(column, "text") for column in (*spec.query, *(spec.item if source.item else ()))]
        opened = open_alone(source.name, [*(each.wanted for each in inputs), *ids], catalog)
    named = [pl.selectors.by_name(each.wanted.alias).alias(each.name) for each in inputs]
    return replace(opened, table=opened.table.pipe(pl.LazyFrame.with_columns, named))


def _open_long(spec: RankingSpec, inputs: list[Input], catalog: Catalog) -> Opened:
    """A row for each query and item. As in any dataset, those that the filter leaves out are there too, and marked."""
    own = [each._replace(dataset=None) if each.source else each for each in inputs]
    wide = open_long(spec, own, spec.row_key, catalog, may_lack=1)  # models need not retrieve the same items
    if wide.unfiltered is None:
        return wide
    kept = wide.table.pipe(pl.LazyFrame.with_columns, pl.lit(True).alias(KEPT))
    left_out = wide.unfiltered.filter(~pl.col(KEPT)).pipe(_with_columns_of, kept.schema)
    return replace(wide, table=replace(kept, parts=[*kept.parts, *left_out.parts]))


def _with_columns_of(part: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
    return part.match_to_schema(schema, missing_columns="insert", extra_columns="ignore")


def _with_comparable_ids(
    spec: RankingSpec, sources: list[Contents], opened: list[Opened], first_rows: list[int]
) -> list[CountedTable]:
    schemas = {each.name: each.table.schema for each in opened}
    queries = comparable(spec.query, *schemas.values())
    with_items = [source.name for source in sources if source.item]
    items = dict(zip(with_items, comparable(spec.item, *(schemas[name] for name in with_items)), strict=True))
    tables = []
    for source, dataset, query, first_row in zip(sources, opened, queries, first_rows, strict=False):
        selected = [pl.col(ROW) + first_row if first_row else pl.col(ROW), *query, *items.get(source.name, ())]
        selected += [pl.selectors.by_name(each.name) for each in _inputs(source)]
        table: LazyTable = dataset.kept
        if source is sources[0] and KEPT in dataset.table.schema:  # a query that its filter leaves out is not lacking
            table = dataset.table
            selected.append(pl.col(KEPT))
        tables.append(CountedTable(table.select(*selected), dataset.rows))
    return tables


def _locator(opened: list[Opened], first_rows: list[int]) -> Callable[[int], str]:
    locators = [each.locate for each in opened]

    def locate(row: int) -> str:
        index = bisect_right(first_rows, row) - 1
        return locators[index](row - first_rows[index])

    return locate
