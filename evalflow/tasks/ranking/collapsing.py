"""Collapses whole queries to one row each: its own columns, and where each model put its relevant items."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import as_array
from evalflow.core.columns import KEPT, ROW, model_column
from evalflow.data.hashing import quick_hash
from evalflow.data.inputs import Input
from evalflow.data.varying import may_vary, varying_mark
from evalflow.engine.sorting import are_distinct
from evalflow.engine.terms import Array
from evalflow.tasks.ranking import columns, faults
from evalflow.tasks.ranking.faults import Fault
from evalflow.tasks.ranking.hits import as_lists
from evalflow.tasks.ranking.places import UNJUDGED_GRADE, Grades, Items, SortedLists, ideal_hits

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


@dataclass(eq=False)
class _ItemRows:
    """One dataset's rows of these queries."""

    source: Contents
    frame: pl.DataFrame
    items: Items
    _numbers: dict[str, Array] = field(default_factory=dict)

    def numbers(self, column: Input) -> Array:
        """NaN stands for a blank."""
        if column.name not in self._numbers:
            self._numbers[column.name] = as_array(self.frame[column.name])
        return self._numbers[column.name]

    def with_item_ids(self) -> pl.DataFrame:
        return self.frame.select(self.source.item).with_columns(query=self.items.query)


def collapse(key: list[str], sources: list[Contents], *frames: pl.DataFrame) -> pl.DataFrame:
    """The first source is the evaluation's own dataset. Only that still has the rows that its filter leaves out."""
    queries, numbers = _number_queries(frames, key)
    count = len(queries)
    tables = [
        _ItemRows(source, frame, Items(query, count))
        for source, frame, query in zip(sources, frames, numbers, strict=True)
    ]
    found: Columns = {columns.IS_LISTED: tables[0].items.lengths > 0}
    tables[0] = _kept(tables[0])
    found[columns.IS_KEPT] = tables[0].items.lengths > 0

    judgements, relevance = next((each, each.numbers(rel)) for each in tables if (rel := each.source.relevance))
    grades = Grades.of(relevance)
    found |= _of_judgements(judgements.items, grades)
    broken: list[pl.DataFrame] = []
    for rows in tables:
        noted = list(_faults_of_rows(rows, key))
        for attribute in rows.source.attributes:
            found[attribute.name], varies = _one_value_each(rows, attribute)
            if may_vary(attribute):  # a filter would also drop the rows that are blank
                of_own_query = pl.Series(found[attribute.name]).gather(rows.items.query)
                differs = rows.frame[attribute.name].ne_missing(of_own_query)
                found[varying_mark(attribute)] = np.full(count, differs.any())
            else:
                noted.append(faults.varying(attribute, varies))
        if rows.source.outputs:
            own_grades = grades if rows is judgements else _looked_up(rows, judgements, grades)
        for output in rows.source.outputs:
            of_model, of_values = _of_model(rows, output, own_grades)
            found |= {model_column(output.model, role): values for role, values in of_model.items()}
            noted += of_values
        broken += [faults.where_broken(each, rows.frame, rows.items.query, key) for each in noted if each.where.any()]
    found[columns.FAULT] = faults.first_of_each_query(broken, count)
    return queries.hstack([pl.Series(name, values) for name, values in found.items()])


def _number_queries(frames: tuple[pl.DataFrame, ...], key: list[str]) -> tuple[pl.DataFrame, list[Array]]:
    """Each query's id and first row; and for each frame, the number of every row's query."""
    ids = pl.concat(pl.DataFrame([frame[name] for name in (ROW, *key)]) for frame in frames)
    # A query's rows mostly stand together, and then only the first of each stretch need be looked at.
    starts = _starts_of_stretches([ids[name] for name in key])
    first_rows = pl.Series(starts, dtype=pl.get_index_type())
    queries = pl.DataFrame([column[first_rows] for column in ids])
    of_stretches = np.arange(len(starts))
    if not are_distinct(quick_hash(queries[name] for name in key)):
        numbered = queries.with_row_index("stretch")
        first_stretch = numbered.select(pl.col("stretch").min().over(key)).to_series().to_numpy()
        is_first = first_stretch == of_stretches
        of_stretches = (is_first.cumsum() - 1)[first_stretch]
        queries = queries.filter(is_first)
    numbers = np.repeat(of_stretches, np.diff(starts, append=len(ids)))
    ends = np.cumsum([len(frame) for frame in frames])
    return queries, np.split(numbers, ends[:-1])


def _starts_of_stretches(key: list[pl.Series]) -> Array:
    is_start = np.zeros(len(key[0]), dtype=bool)
    for column in key:
        lengths = column.rle().struct.field("len").to_numpy()
        is_start[lengths.cumsum(dtype=np.intp) - lengths] = True
    return np.flatnonzero(is_start)


def _kept(rows: _ItemRows) -> _ItemRows:
    if KEPT not in rows.frame:
        return rows
    return _ItemRows(rows.source, rows.frame.filter(KEPT), rows.items.where(rows.frame[KEPT].to_numpy()))


def _faults_of_rows(rows: _ItemRows, key: list[str]) -> Iterator[Fault]:
    source = rows.source
    for column in (*key, *source.item):
        if rows.frame[column].has_nulls():
            yield faults.blank_id(source.name, column, rows.frame[column].is_null().to_numpy())
    for number in filter(None, [source.relevance, *(each.column for each in source.outputs)]):
        yield faults.infinite(number, np.isinf(rows.numbers(number)))
    if source.item and _may_repeat(rows):
        is_repeat = ~rows.with_item_ids().select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        yield faults.repeated_item(source.name, source.item, is_repeat)


def _may_repeat(rows: _ItemRows) -> bool:
    """Sorting hashes settles the usual case, in which all is well, far sooner than grouping."""
    return rows.items.may_repeat(quick_hash(rows.frame[column] for column in rows.source.item))


def _one_value_each(rows: _ItemRows, attribute: Input) -> tuple[pl.Series, Array]:
    """Each query's value, and the rows that have another. A blank does not differ: a join leaves many."""
    values = rows.frame[attribute.name]
    if values.dtype.is_float():
        values = values.fill_nan(None)
    filled = np.flatnonzero(values.is_not_null().to_numpy())
    first = np.full(rows.items.queries, len(values))
    np.minimum.at(first, rows.items.query[filled], filled)
    of_queries = values.gather(pl.Series(first).replace(len(values), None))
    return of_queries, (values != of_queries.gather(rows.items.query)).fill_null(False).to_numpy()


def _of_judgements(judged: Items, grades: Grades) -> Columns:
    ideal = ideal_hits(judged, grades)
    relevant = np.bincount(ideal.query, minlength=judged.queries)
    return {
        columns.RELEVANT: relevant,
        columns.IRRELEVANT: judged.lengths - relevant - judged.count(grades.is_unjudged),
        columns.IDEAL: as_lists(ideal),
    }


def _looked_up(rows: _ItemRows, judgements: _ItemRows, grades: Grades) -> Grades:
    """Those of a run's items."""
    items = rows.with_item_ids()
    known = judgements.with_item_ids().with_columns(grade=grades.of_items)
    joined = items.join(known, on=items.columns, how="left", maintain_order="left")
    # There are more rows only if an item is judged twice, which is about to be refused.
    return grades._replace(of_items=joined["grade"].head(len(items)).fill_null(UNJUDGED_GRADE).to_numpy())


def _of_model(rows: _ItemRows, output: ModelOutput, grades: Grades) -> tuple[Columns, list[Fault]]:
    values = rows.numbers(output.column)
    items = rows.items
    if (is_blank := np.isnan(values)).any():
        values = values[~is_blank]
        items = items.where(~is_blank)
        grades = grades.where(~is_blank)
    lists = SortedLists(items, -values if output.is_rank else values, grades)
    hits = lists.hits()
    is_whole = _are_whole(values)
    lowest, highest = _ends(items, values) if output.is_rank or is_whole else np.full((2, items.queries), np.nan)

    top: Array | int = columns.TOP  # how many of the listed items stand in those places
    noted = []
    if output.is_rank:
        # Where ranks skip places, the items there are not listed, and the ranks say where the others stand.
        skips = highest > items.lengths
        query = rows.items.query
        noted = faults.of_ranks(output.column, rows.numbers(output.column), skips[query], lists.has_ties[query])
        if skips.any():
            stated = _stated_ranks(values, items, grades).clip(1, faults.LAST_RANK)
            hits = hits._replace(above=np.where(skips[hits.query], stated - 1, hits.above))
            is_matched = items.count(~grades.is_unjudged) > 0  # ids that match nothing must show at any rank
            top = np.where(skips & is_matched, items.count(values <= columns.TOP), columns.TOP)
    elif lists.has_ties.any():
        noted = [faults.of_huge_scores(output.column, rows.numbers(output.column), lists.has_ties[rows.items.query])]
    is_consecutive = (highest - lowest == items.lengths - 1) & ~lists.has_ties
    found: Columns = {
        columns.HITS: as_lists(hits),
        columns.RETRIEVED: items.lengths,
        columns.UNJUDGED: lists.unjudged_share(top),
        columns.IS_WHOLE: np.full(items.queries, is_whole),
        columns.COUNTS_UP: is_consecutive & ((lowest == 0) | (lowest == 1)),
        columns.LOWEST: lowest,
        columns.HAS_TIES: lists.has_ties,
    }
    return found, noted


def _stated_ranks(ranks: Array, items: Items, grades: Grades) -> Array:
    """Of the hits, in their order."""
    rows = np.flatnonzero(grades.is_relevant)
    return ranks.take(rows[np.lexsort((ranks.take(rows), items.query.take(rows)))])


def _are_whole(values: Array) -> bool:
    """Fractions mostly show in the first few values, which spares a pass over all."""
    return all((some == np.floor(some)).all() for some in (values[:100], values))


def _ends(items: Items, values: Array) -> tuple[Array, Array]:
    """By query, the lowest and the highest value."""
    values = values.astype(np.float64, copy=False)
    lowest = np.full(items.queries, np.inf)
    highest = np.full(items.queries, -np.inf)
    np.minimum.at(lowest, items.query, values)
    np.maximum.at(highest, items.query, values)
    return lowest, highest
