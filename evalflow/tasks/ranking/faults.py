"""Rules about the rows of one query. They are applied where the query is collapsed, and reported once all have been."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.columns import ROW
from evalflow.data.checks import Check
from evalflow.data.inputs import Input
from evalflow.data.table import LazyTable
from evalflow.engine.terms import Array
from evalflow.errors import DataError
from evalflow.tasks.ranking.columns import FAULT

LAST_RANK = 10**9  # places are kept as 32-bit integers
CHECK_IDS = "Check that the datasets spell their ids alike."
_RULE = ("subject", "fault", "remedy")
_RECORD = pl.Struct({**dict.fromkeys(_RULE, pl.String), ROW: pl.Int64, "shown": pl.String})
_NO_FAULT = pl.Series(dtype=_RECORD)
_AS_SCORE = "If only the order matters, derive a score under the dataset's `columns`, as in `score: -{column}`."


class Fault(NamedTuple):
    """Reads as: `subject` `fault` in 3 queries: ... `remedy`."""

    subject: str
    fault: str
    remedy: str
    where: Array  # the rows that break the rule
    shown: Sequence[str] = ()  # columns to quote after the query's id


def _of_ids(dataset: str, columns: Sequence[str]) -> str:
    return f"Dataset {dataset!r}: {' and '.join(repr(column.partition(':')[2]) for column in columns)}"


def blank_id(dataset: str, column: str, where: Array) -> Fault:
    return Fault(_of_ids(dataset, [column]), "is empty", "Every row needs its query and its item.", where)


def repeated_item(dataset: str, item: Sequence[str], where: Array) -> Fault:
    remedy = "An item may stand only once in a query. Remove the repeats, or add a column to `query` or to `id`."
    return Fault(_of_ids(dataset, item), "is repeated", remedy, where, item)


def infinite(column: Input, where: Array) -> Fault:
    remedy = "Mend the values. A blank says that an item was not retrieved, or not judged."
    return Fault(column.subject, "is infinite", remedy, where)


def varying(column: Input, where: Array) -> Fault:
    remedy = (
        "The query is the unit, so a slice, weight, cluster or time needs one value in each. Add the column to "
        f"`query`, or derive one under the dataset's `columns`, such as `MIN({column.column}) OVER (PARTITION BY ...)`."
    )
    return Fault(column.subject, "varies", remedy, where, [column.name])


def of_ranks(column: Input, ranks: Array, skips_places: Array, has_ties: Array) -> list[Fault]:
    """The last two say, for each row, what holds of its query."""
    as_score = _AS_SCORE.format(column=column.column)
    is_rank = (ranks >= 0) & (ranks <= LAST_RANK) & (ranks % 0.5 == 0)  # tied items may have their mean rank
    is_unclear = skips_places & (has_ties | (ranks % 1 > 0))
    unretrieved = "An item that was not retrieved has a blank."
    return [
        Fault(column.subject, "is no rank", f"{unretrieved} {as_score}", ~is_rank & ~np.isnan(ranks), [column.name]),
        Fault(column.subject, "has both ties and gaps", f"{unretrieved} {as_score}", is_unclear),
    ]


def of_huge_scores(column: Input, scores: Array, has_ties: Array) -> Fault:
    """Beyond 2**53, whole numbers such as times in nanoseconds may have become ties when they were read as floats."""
    remedy = "Floats cannot tell such numbers apart. Save them smaller, as by subtracting the lowest."
    is_huge = (abs(scores) >= 2.0**53) & (abs(scores) <= 2.0**64)
    return Fault(column.subject, "has ties beside whole numbers of 16 digits or more", remedy, has_ties & is_huge)


def where_broken(fault: Fault, frame: pl.DataFrame, query: Array, key: Sequence[str]) -> pl.DataFrame:
    shown = pl.concat_str(map(pl.selectors.by_name, [*key, *fault.shown]), separator="/", ignore_nulls=True)
    rule = [pl.lit(getattr(fault, part)).alias(part) for part in _RULE]
    record = pl.struct(*rule, ROW, pl.when(shown != "").then(shown).alias("shown"))
    return frame.filter(fault.where).select(record=record).with_columns(query=query[fault.where])


def first_of_each_query(broken: list[pl.DataFrame], queries: int) -> pl.Series:
    if not broken:
        return _NO_FAULT.clear(queries)
    first = pl.concat(broken).unique("query", keep="first")
    numbers = pl.DataFrame({"query": np.arange(queries)})
    return numbers.join(first, on="query", how="left", maintain_order="left")["record"]


def refuse(queries: LazyTable, locate: Callable[[int], str]) -> None:
    faults = queries.filter(pl.col(FAULT).is_not_null()).select(pl.col(FAULT).struct.unnest())
    (rules,) = faults.ask(lambda part: part.select(_RULE).unique())
    messages = []
    for subject, fault, remedy in rules.unique().sort(_RULE).rows():
        is_this_one = (pl.col("subject") == subject) & (pl.col("fault") == fault)
        messages.append(Check(is_this_one, subject, fault, remedy, pl.col("shown")).explain(faults, locate))
    if messages:
        raise DataError("\n".join(filter(None, messages)))
