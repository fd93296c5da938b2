"""The relevant items that a model retrieved: as arrays to compute with, and as a list for each query to store."""

from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.engine.reductions import sums_by_cell
from evalflow.engine.terms import Array

_NO_HITS = pl.Series([[]], dtype=pl.List(pl.Struct({"relevance": pl.Float64, "above": pl.UInt32, "tied": pl.UInt32})))


class Hits(NamedTuple):
    """Relevant items, by query and then by place."""

    query: Array
    relevance: Array
    above: Array  # how many items are ranked above it
    tied: Array  # how many items have its score, itself included
    queries: int

    def within(self, k: int | None) -> "Hits":
        """Those that can be among the first k."""
        if k is None or (is_within := self.above < k).all():
            return self
        return self.where(is_within)

    def where(self, condition: Array) -> "Hits":
        kept = np.flatnonzero(condition)
        return Hits(self.query[kept], self.relevance[kept], self.above[kept], self.tied[kept], self.queries)

    def sum_by_query(self, values: Array) -> Array:
        return sums_by_cell(self.query, values, self.queries)


def as_lists(hits: Hits) -> pl.Series:
    fields = {"relevance": hits.relevance, "above": hits.above.astype(np.uint32), "tied": hits.tied.astype(np.uint32)}
    listed = pl.DataFrame([pl.Series("query", hits.query).set_sorted(), pl.DataFrame(fields).to_struct("hits")])
    lists = listed.group_by("query", maintain_order=True).agg("hits")
    if len(lists) == hits.queries:
        return lists["hits"]
    position = np.full(hits.queries, len(lists))  # that of the empty list
    position[lists["query"].to_numpy()] = np.arange(len(lists))
    return pl.concat([lists["hits"], _NO_HITS], rechunk=True).gather(position)


def from_lists(lists: pl.Series) -> Hits:
    query = np.repeat(np.arange(len(lists)), lists.list.len().to_numpy())
    fields = lists.explode(empty_as_null=False).struct.unnest()
    above, tied = (fields[name].to_numpy().astype(np.int64) for name in ("above", "tied"))
    return Hits(query, fields["relevance"].to_numpy(), above, tied, len(lists))
