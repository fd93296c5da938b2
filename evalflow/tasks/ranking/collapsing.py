"""Collapses whole queries to one row each: its own columns, and where each model put its relevant items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.columns import KEPT, ROW, model_column
from evalflow.data.inputs import Input
from evalflow.data.varying import may_vary, varying_mark
from evalflow.engine.terms import Array
from evalflow.tasks.ranking import columns, faults
from evalflow.tasks.ranking.faults import Fault
from evalflow.tasks.ranking.places import SortedLists, hit_lists

Columns = dict[str, pl.Series | Array]


class ModelOutput(NamedTuple):
    model: str
    column: Input
    is_rank: bool


class Contents(NamedTuple):
    """What one dataset holds, beside the query's id."""

    name: str
    item: list[str]  # the columns of the item's id, if it needs one
    relevance: Input | None
    outputs: list[ModelOutput]
    attributes: list[Input]  # with one value for each query, such as a slice or a weight


@dataclass(frozen=True)
class _ItemRows:
    """One dataset's rows of these queries."""

    source: Contents
    frame: pl.DataFrame
    query: Array  # each row's, numbered from 0

    def numbers(self, column: Input) -> Array:
        """NaN stands for a blank."""
        return self.frame[column.name].to_numpy()

    def with_item_ids(self) -> pl.DataFrame:
        return self.frame.select(self.source.item).with_columns(query=self.query)


def collapse(key: list[str], sources: list[Contents], *frames: pl.DataFrame) -> pl.DataFrame:
    """The first source is the evaluation's own dataset. Only that still has the rows that its filter leaves out."""
    queries, numbers = _number_queries(frames, key)
    count = len(queries)
    tables = [_ItemRows(*each) for each in zip(sources, frames, numbers, strict=True)]
    found: Columns = {columns.IS_LISTED: _has_rows(tables[0], count)}
    tables[0] = _kept(tables[0])
    found[columns.IS_KEPT] = _has_rows(tables[0], count)

    judgements, grades = next((each, each.numbers(rel)) for each in tables if (rel := each.source.relevance))
    found |= _of_judgements(judgements.query, grades, count)
    broken: list[pl.DataFrame] = []
    for rows in tables:
        noted = list(_faults_of_rows(rows, key))
        for attribute in rows.source.attributes:
            found[attribute.name], varies = _one_value_each(rows, attribute, count)
            if may_vary(attribute.name):  # a filter would also drop the rows that are blank
                differs = rows.frame[attribute.name].ne_missing(pl.Series(found[attribute.name]).gather(rows.query))
                found[varying_mark(attribute.name)] = np.full(count, differs.any())
            else:
                noted.append(faults.varying(attribute, varies))
        if rows.source.outputs:
            relevance = grades if rows is judgements else _looked_up(rows, judgements, grades)
        for output in rows.source.outputs:
            of_model, of_ranks = _of_model(rows, output, relevance, count)
            found |= {model_column(output.model, role): values for role, values in of_model.items()}
            noted += of_ranks
        broken += [faults.where_broken(each, rows.frame, rows.query, key) for each in noted if each.where.any()]
    return queries.with_columns(*(pl.Series(name, values) for name, values in found.items())).with_columns(
        faults.first_of_each_query(broken, count).alias(columns.FAULT)
    )


def _number_queries(frames: tuple[pl.DataFrame, ...], key: list[str]) -> tuple[pl.DataFrame, list[Array]]:
    """Each query's id and first row; and for each frame, the number of every row's query."""
    ids = pl.concat(frame.select(ROW, *key) for frame in frames)
    # A query's rows mostly stand together, and then only the first of each stretch need be hashed.
    changes = pl.any_horizontal(pl.selectors.by_name(key).ne_missing(pl.selectors.by_name(key).shift()))
    starts_stretch = ids.select(changes).to_series().to_numpy(writable=True)
    starts_stretch[:1] = True
    starts = np.flatnonzero(starts_stretch)
    stretches = ids[starts].with_row_index("stretch")
    first_stretch = stretches.select(pl.col("stretch").min().over(key)).to_series().to_numpy()
    is_first = first_stretch == np.arange(len(starts))
    numbers = np.repeat((is_first.cumsum() - 1)[first_stretch], np.diff(starts, append=len(ids)))
    ends = np.cumsum([len(frame) for frame in frames])
    return stretches.filter(is_first).drop("stretch"), np.split(numbers, ends[:-1])


def _has_rows(rows: _ItemRows, queries: int) -> Array:
    has_rows = np.zeros(queries, dtype=bool)
    has_rows[rows.query] = True
    return has_rows


def _kept(rows: _ItemRows) -> _ItemRows:
    if KEPT not in rows.frame:
        return rows
    return _ItemRows(rows.source, rows.frame.filter(KEPT), rows.query[rows.frame[KEPT].to_numpy()])


def _faults_of_rows(rows: _ItemRows, key: list[str]) -> Iterator[Fault]:
    source = rows.source
    for column in (*key, *source.item):
        if rows.frame[column].has_nulls():
            yield faults.blank_id(source.name, column, rows.frame[column].is_null().to_numpy())
    for number in filter(None, [source.relevance, *(each.column for each in source.outputs)]):
        yield faults.infinite(number, np.isinf(rows.numbers(number)))
    if source.item and _may_repeat(items := rows.with_item_ids()):
        is_repeat = ~items.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        yield faults.repeated_item(source.name, source.item, is_repeat)


def _may_repeat(items: pl.DataFrame) -> bool:
    """Sorting hashes settles the usual case, in which all is well, far sooner than grouping."""
    hashes = np.zeros(len(items), dtype=np.uint64)
    for seed, column in enumerate(items):
        hashes += column.hash(seed).to_numpy()
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def _one_value_each(rows: _ItemRows, attribute: Input, queries: int) -> tuple[pl.Series, Array]:
    """Each query's value, and the rows that have another. A blank does not differ: a join leaves many."""
    values = rows.frame[attribute.name]
    if values.dtype.is_float():
        values = values.fill_nan(None)
    filled = np.flatnonzero(values.is_not_null().to_numpy())
    first = np.full(queries, len(values))
    np.minimum.at(first, rows.query[filled], filled)
    of_queries = values.gather(pl.Series(first).replace(len(values), None))
    return of_queries, (values != of_queries.gather(rows.query)).fill_null(False).to_numpy()


def _of_judgements(query: Array, grades: Array, queries: int) -> Columns:
    relevant = np.flatnonzero(grades > 0)
    ideal = SortedLists(query[relevant], grades[relevant], queries)
    best_first = relevant[ideal.order()]
    above = np.arange(len(relevant)) - np.repeat(ideal.lengths.cumsum() - ideal.lengths, ideal.lengths)
    return {
        columns.RELEVANT: ideal.lengths,
        columns.IRRELEVANT: np.bincount(query, weights=grades <= 0, minlength=queries).astype(np.int64),
        columns.IDEAL: hit_lists(query[best_first], grades[best_first], above, np.ones_like(above), queries),
    }


def _looked_up(rows: _ItemRows, judgements: _ItemRows, grades: Array) -> Array:
    """The relevance of each of a run's items; NaN where it is unjudged."""
    items = rows.with_item_ids()
    known = judgements.with_item_ids().with_columns(relevance=grades)
    joined = items.join(known, on=items.columns, how="left", maintain_order="left")
    if len(joined) > len(items):  # an item is judged twice, which is about to be refused
        return np.full(len(items), np.nan)
    return joined["relevance"].to_numpy()


def _of_model(rows: _ItemRows, output: ModelOutput, relevance: Array, queries: int) -> tuple[Columns, list[Fault]]:
    values = rows.numbers(output.column)
    query = rows.query
    if not (is_retrieved := ~np.isnan(values)).all():
        values = values[is_retrieved]
        query = query[is_retrieved]
        relevance = relevance[is_retrieved]
    lists = SortedLists(query, -values if output.is_rank else values, queries)
    hits, above, tied = lists.places_of(np.flatnonzero(relevance > 0), relevance)
    lowest, highest = lists.ends(values) if output.is_rank or _are_whole(values) else np.full((2, queries), np.nan)

    of_ranks = []
    if output.is_rank:
        # Where ranks skip places, the items there are not listed, and the ranks say where the others stand.
        skips = highest > lists.lengths
        ranks = rows.numbers(output.column)
        of_ranks = faults.of_ranks(output.column, ranks, skips[rows.query], lists.has_ties[rows.query])
        above = np.where(skips[query[hits]], values[hits].clip(1, faults.LAST_RANK) - 1, above).astype(np.int64)
    is_consecutive = (highest - lowest == lists.lengths - 1) & ~lists.has_ties
    found: Columns = {
        columns.HITS: hit_lists(query[hits], relevance[hits], above, tied, queries),
        columns.RETRIEVED: lists.lengths,
        columns.UNJUDGED: lists.share_of_top(np.isnan(relevance), columns.TOP),
        columns.IS_WHOLE: ~np.isnan(lowest),
        columns.COUNTS_UP: is_consecutive & np.isin(lowest, (0, 1)),
        columns.LOWEST: lowest,
    }
    return found, of_ranks


def _are_whole(values: Array) -> bool:
    """The first few spare real scores a pass."""
    return all((some == np.floor(some)).all() for some in (values[:100], values))
