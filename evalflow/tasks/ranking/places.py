"""Where each item stands in its query's list. Tied items share their places, so the order of the rows never matters."""

from functools import cached_property

import numpy as np
import polars as pl

from evalflow.engine.sorting import to_keys
from evalflow.engine.terms import Array
from evalflow.tasks.ranking.columns import HIT

_SIGN_BIT = np.uint64(1 << 63)


class SortedLists:
    """The items of many queries, which are numbered from 0, each by falling score.

    An item's query and score are packed into one integer, as a plain sort is several times as fast as one by two keys.
    """

    def __init__(self, query: Array, scores: Array, queries: int) -> None:
        self.query = query
        self.lengths = np.bincount(query, minlength=queries)
        self._starts = self.lengths.cumsum() - self.lengths
        self._query_bits = queries.bit_length()
        score_keys = to_keys(scores).view(np.uint64) ^ _SIGN_BIT
        self._pack(score_keys >> self._query_bits)  # the score's last bits make room for the query
        if self._is_tied.any() and _differ_only_in_last(score_keys, self._query_bits):
            self._pack(np.unique(score_keys, return_inverse=True)[1].astype(np.uint64))

    def _pack(self, score_keys: Array) -> None:
        self._keys = self.query.astype(np.uint64) << (64 - self._query_bits)
        self._keys |= score_keys
        self._sorted = np.sort(self._keys)
        self._is_tied = self._sorted[1:] == self._sorted[:-1]  # with the next

    @cached_property
    def has_ties(self) -> Array:
        """By query."""
        tied_queries = self._sorted[1:][self._is_tied] >> (64 - self._query_bits)
        return np.bincount(tied_queries.astype(np.intp), minlength=len(self.lengths)) > 0

    def order(self) -> Array:
        """The items by query and place."""
        return np.argsort(self._keys)

    def ends(self, values: Array) -> tuple[Array, Array]:
        """By query, the lowest and the highest of its items' values."""
        lowest = np.full(len(self.lengths), np.inf)
        highest = np.full(len(self.lengths), -np.inf)
        np.minimum.at(lowest, self.query, values.astype(np.float64))
        np.maximum.at(highest, self.query, values.astype(np.float64))
        return lowest, highest

    def places_of(self, items: Array, relevance: Array) -> tuple[Array, Array, Array]:
        """These items by query and place; how many are above each; and with how many, itself included, it is tied."""
        has_ties = self._is_tied.any()
        keys = self._keys[items]
        order = np.lexsort((relevance[items], keys)) if has_ties else np.argsort(keys)
        items = items[order]
        keys = keys[order]
        first = self._sorted.searchsorted(keys)
        tied = self._sorted.searchsorted(keys, side="right") - first if has_ties else np.ones_like(first)
        return items, first - self._starts[self.query[items]], tied

    def share_of_top(self, is_marked: Array, top: int) -> Array:
        """By query: the share of marked items among its first few, on average over the orders of tied items."""
        if not is_marked.any():
            return np.zeros(len(self.lengths))
        places = np.minimum(self.lengths, top)
        last_key = self._sorted[self._starts + places - 1][self.query]
        is_inside = self._keys < last_key
        is_at_the_edge = self._keys == last_key

        def count(where: Array) -> Array:
            return np.bincount(self.query[where], minlength=len(places))

        edge_share = count(is_at_the_edge & is_marked) / np.maximum(count(is_at_the_edge), 1)
        marked = count(is_inside & is_marked) + edge_share * (places - count(is_inside))
        return np.asarray(marked / np.maximum(places, 1))


def _differ_only_in_last(keys: Array, bits: int) -> bool:
    """Whether any two keys would be taken for a tie without their last bits."""
    ordered = np.sort(keys)
    differing_bits = ordered[1:] ^ ordered[:-1]
    return bool(((differing_bits > 0) & (differing_bits >> bits == 0)).any())


def hit_lists(query: Array, relevance: Array, above: Array, tied: Array, queries: int) -> pl.Series:
    """A list of hits for each query, from hits that are in the order of their queries."""
    hits = pl.DataFrame({"relevance": relevance, "above": above, "tied": tied}, schema=HIT.to_schema())
    listed = pl.DataFrame({"query": pl.Series(query).set_sorted(), "hits": hits.to_struct()})
    lists = listed.group_by("query", maintain_order=True).agg("hits")
    position = np.full(queries, len(lists))  # that of an empty list
    position[lists["query"].to_numpy()] = np.arange(len(lists))
    return pl.concat([lists["hits"], pl.Series([[]], dtype=pl.List(HIT))], rechunk=True).gather(position)
