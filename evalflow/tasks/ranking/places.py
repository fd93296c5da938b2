"""Where each item stands in its query's list. Tied items share their places, so the order of the rows never matters."""

from functools import cached_property

import numpy as np
import polars as pl

from evalflow.engine.sorting import to_keys
from evalflow.engine.terms import Array
from evalflow.tasks.ranking.columns import HIT

_SIGN_BIT = np.uint64(1 << 63)
_NO_HITS = pl.Series([[]], dtype=pl.List(HIT))


class Items:
    """The items of many queries, which are numbered from 0.

    To sort them within their queries, each one's query and key are packed into one integer. A plain sort is several
    times as fast as one by two keys.
    """

    def __init__(self, query: Array, queries: int) -> None:
        self.query = query
        self.queries = queries
        self.query_bits = queries.bit_length()  # a key must leave so many of its top bits free
        self._are_in_order = bool((query[1:] >= query[:-1]).all())
        if self._are_in_order:
            self.lengths = np.diff(query.searchsorted(np.arange(queries + 1)))
        else:
            self.lengths = np.bincount(query, minlength=queries)
        self.starts = self.lengths.cumsum() - self.lengths

    def where(self, kept: Array) -> "Items":
        return Items(self.query[kept], self.queries)

    def count(self, where: Array) -> Array:
        """By query."""
        return np.bincount(self.query[where], minlength=self.queries)

    def packed(self, keys: Array) -> Array:
        """In place."""
        keys |= self._shifted_query
        return keys

    def query_of(self, packed: Array) -> Array:
        return np.asarray(packed >> (64 - self.query_bits)).view(np.int64)

    def sort(self, packed: Array) -> Array:
        return np.sort(packed.reshape(self._shape)).ravel()

    def may_repeat(self, hashes: Array) -> bool:
        """Whether two items of one query have much the same hash."""
        if len(self._shape) == 2:  # no bits are needed for the query, and half as many sort in a third of the time
            ordered = hashes.astype(np.uint32).reshape(self._shape)
            ordered.sort()
        else:
            ordered = self.sort(self.packed(hashes >> self.query_bits))
        return bool((ordered[..., 1:] == ordered[..., :-1]).any())

    @cached_property
    def _shifted_query(self) -> Array:
        return np.asarray(self.query.view(np.uint64) << (64 - self.query_bits))

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        """Lists of one length that stand together, as a top 100 does, are sorted one by one in half the time."""
        lengths = self.lengths[self.lengths > 0]
        is_table = len(lengths) and (lengths == lengths[0]).all() and self._are_in_order
        return (len(lengths), lengths[0]) if is_table else (len(self.query),)


class SortedLists:
    """Each query's items by falling score."""

    def __init__(self, items: Items, scores: Array) -> None:
        self._items = items
        score_keys = to_keys(scores).view(np.uint64)
        score_keys ^= _SIGN_BIT
        self._sort_by(score_keys >> items.query_bits)  # the score's last bits make room for the query
        if self._is_tied.any() and _differ_only_in_last(score_keys, items.query_bits):
            self._sort_by(np.unique(score_keys, return_inverse=True)[1].astype(np.uint64))

    def _sort_by(self, score_keys: Array) -> None:
        self._keys = self._items.packed(score_keys)
        self._sorted = self._items.sort(self._keys)
        self._is_tied = self._sorted[1:] == self._sorted[:-1]  # with the next

    @cached_property
    def has_ties(self) -> Array:
        """By query."""
        tied_queries = self._items.query_of(self._sorted[1:][self._is_tied])
        return np.bincount(tied_queries, minlength=self._items.queries) > 0

    def places_of(self, chosen: Array, relevance: Array) -> tuple[Array, Array, Array]:
        """These items by query and place; how many are above each; and with how many, itself included, it is tied."""
        has_ties = self._is_tied.any()
        keys = self._keys.take(chosen)
        order = np.argsort(keys)
        keys = keys.take(order)
        if len(with_next := np.flatnonzero(keys[1:] == keys[:-1])):  # so that no digit depends on the rows' order
            ties = np.union1d(with_next, with_next + 1)
            order[ties] = order[ties][np.lexsort((relevance[chosen[order[ties]]], keys[ties]))]
        first = self._sorted.searchsorted(keys)
        tied = self._sorted.searchsorted(keys, side="right") - first if has_ties else np.ones_like(first)
        return chosen.take(order), first - self._items.starts.take(self._items.query_of(keys)), tied

    def share_of_top(self, is_marked: Array, top: int) -> Array:
        """By query: the share of marked items among its first few, on average over the orders of tied items."""
        items = self._items
        if not is_marked.any():
            return np.zeros(items.queries)
        places = np.minimum(items.lengths, top)
        last_key = self._sorted[items.starts + places - 1][items.query]
        is_inside = self._keys < last_key
        is_at_the_edge = self._keys == last_key
        edge_share = items.count(is_at_the_edge & is_marked) / np.maximum(items.count(is_at_the_edge), 1)
        marked = items.count(is_inside & is_marked) + edge_share * (places - items.count(is_inside))
        return np.asarray(marked / np.maximum(places, 1))


def _differ_only_in_last(keys: Array, bits: int) -> bool:
    """Whether any two keys would be taken for a tie without their last bits."""
    ordered = np.sort(keys)
    differing_bits = ordered[1:] ^ ordered[:-1]
    return bool(((differing_bits > 0) & (differing_bits >> bits == 0)).any())


def ideal_lists(relevant: Items, grades: Array) -> pl.Series:
    """For each query, the hits of a perfect model."""
    falling = np.unique(-grades)
    ordered = relevant.sort(relevant.packed(falling.searchsorted(-grades).astype(np.uint64)))
    query = relevant.query_of(ordered)
    position_of_grade = (ordered << relevant.query_bits >> relevant.query_bits).view(np.int64)
    above = np.arange(len(query)) - relevant.starts.take(query)
    return hit_lists(query, -falling.take(position_of_grade), above, np.ones_like(above), relevant.queries)


def hit_lists(query: Array, relevance: Array, above: Array, tied: Array, queries: int) -> pl.Series:
    """A list of hits for each query, from hits that are in the order of their queries."""
    fields = {
        "relevance": relevance.astype(np.float64, copy=False),
        "above": above.astype(np.uint32),
        "tied": tied.astype(np.uint32),
    }
    listed = pl.DataFrame([pl.Series("query", query).set_sorted(), pl.DataFrame(fields).to_struct("hits")])
    lists = listed.group_by("query", maintain_order=True).agg("hits")
    if len(lists) == queries:
        return lists["hits"]
    position = np.full(queries, len(lists))  # that of the empty list
    position[lists["query"].to_numpy()] = np.arange(len(lists))
    return pl.concat([lists["hits"], _NO_HITS], rechunk=True).gather(position)
