"""Where each item stands in its query's list. Tied items share their places, so the order of the rows never matters."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.engine.sorting import sort_by_key, to_keys
from evalflow.engine.terms import Array
from evalflow.tasks.ranking.hits import Hits

# An irrelevant item has the grade 0.
UNJUDGED_GRADE = 1
_LOWEST_RELEVANT_GRADE = 2


class Grades(NamedTuple):
    """Relevance as small whole numbers, which fit into the last bits of a score and are sorted with it."""

    of_items: Array
    relevance: Array  # by grade

    @classmethod
    def of(cls, relevance: Array) -> "Grades":
        """NaN stands for an unjudged item."""
        relevant = np.flatnonzero(relevance > 0)
        of_relevant = relevance.take(relevant)
        rising = np.unique(of_relevant)
        of_items = np.isnan(relevance).astype(np.min_scalar_type(len(rising) + _LOWEST_RELEVANT_GRADE))
        of_items[relevant] = rising.searchsorted(of_relevant) + _LOWEST_RELEVANT_GRADE
        return cls(of_items, np.concatenate([[0, np.nan], rising]))

    @property
    def bits(self) -> int:
        return (len(self.relevance) - 1).bit_length()

    @property
    def is_relevant(self) -> Array:
        return self.of_items >= _LOWEST_RELEVANT_GRADE

    @property
    def is_unjudged(self) -> Array:
        return np.asarray(self.of_items == UNJUDGED_GRADE)

    def where(self, kept: Array) -> "Grades":
        return self._replace(of_items=self.of_items[kept])

    def in_last_bits_of(self, keys: Array) -> "Grades":
        return self._replace(of_items=keys.astype(self.of_items.dtype) & ((1 << self.bits) - 1))


class Items:
    """The items of many queries, which are numbered from 0."""

    def __init__(self, query: Array, queries: int) -> None:
        self.query = query
        self.queries = queries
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

    @cached_property
    def sorted_query(self) -> Array:
        return self.query if self._are_in_order else np.repeat(np.arange(self.queries), self.lengths)

    @property
    def query_bits(self) -> int:
        """So many top bits a key must leave free for `sort`. One of them is the sign."""
        return 0 if self._table_shape else self.queries.bit_length() + 1

    def sort(self, keys: Array) -> Array:
        """By query and key, in place. A plain sort of both in one integer is several times as fast as one by two."""
        if self._table_shape:
            keys.reshape(self._table_shape).sort()
        else:
            keys += self.query << (64 - self.query_bits)
            keys.sort()
        return keys

    def may_repeat(self, hashes: Array) -> bool:
        """Whether two items of one query have much the same hash."""
        if self._table_shape:  # half as many bits sort in half the time
            ordered = self.sort(hashes.astype(np.int32)).reshape(self._table_shape)
        else:
            ordered = self.sort(hashes.view(np.int64) >> self.query_bits)
        return bool((ordered[..., 1:] == ordered[..., :-1]).any())

    @cached_property
    def _table_shape(self) -> tuple[int, int] | None:
        """Lists of one length that stand together, as a top 100 does, are sorted one by one in half the time."""
        lengths = self.lengths[self.lengths > 0]
        is_table = len(lengths) and (lengths == lengths[0]).all() and self._are_in_order
        return (len(lengths), lengths[0]) if is_table else None


class SortedLists:
    """Each query's items by falling score. Tied ones are in the order of their grades."""

    def __init__(self, items: Items, scores: Array, grades: Grades) -> None:
        self._items = items
        score_keys = to_keys(scores)
        lost_bits = items.query_bits + grades.bits  # the score's last bits make room for the query and the grade
        packed = (score_keys >> items.query_bits if items.query_bits else score_keys) & (-1 << grades.bits)
        packed |= grades.of_items
        items.sort(packed)
        self._grades = grades.in_last_bits_of(packed)
        packed >>= grades.bits
        self._tied_rows = self._tied_to_previous(packed)
        if len(self._tied_rows) and _differ_only_in_last(score_keys, lost_bits):
            self._sort_by_all_bits(score_keys, grades)

    def _sort_by_all_bits(self, score_keys: Array, grades: Grades) -> None:
        """Each sort keeps the order of the one before it among its own ties."""
        grade, keys, query = sort_by_key([grades.of_items.astype(np.int64), score_keys, self._items.query])
        keys, grade, query = sort_by_key([keys, grade, query])
        _, keys, grade = sort_by_key([query, keys, grade])
        self._grades = grades.in_last_bits_of(grade)
        self._tied_rows = self._tied_to_previous(keys)

    def _tied_to_previous(self, keys: Array) -> Array:
        rows = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        query = self._items.sorted_query
        return np.asarray(rows[query.take(rows) == query.take(rows - 1)])

    @cached_property
    def has_ties(self) -> Array:
        """By query."""
        return np.bincount(self._items.sorted_query.take(self._tied_rows), minlength=self._items.queries) > 0

    def hits(self) -> Hits:
        items = self._items
        rows = np.flatnonzero(self._grades.is_relevant)
        query = items.sorted_query.take(rows)
        relevance = self._grades.relevance.take(self._grades.of_items.take(rows))
        start, stop = self._tie_around(rows)
        return Hits(query, relevance, start - items.starts.take(query), stop - start, items.queries)

    def unjudged_share(self, top: Array | int) -> Array:
        """By query: among its first few items, on average over the orders of tied ones."""
        items = self._items
        shares = np.zeros(items.queries)
        is_unjudged = self._grades.is_unjudged
        if not is_unjudged.any():
            return shares
        places = np.minimum(items.lengths, top)
        answered = np.flatnonzero(places)
        places = places[answered]
        first = items.starts[answered]
        start, stop = self._tie_around(first + places - 1)  # it may reach beyond the top
        unjudged_before = np.concatenate([[0], is_unjudged.cumsum()])
        above_tie = unjudged_before[start] - unjudged_before[first]
        share_of_tie = (unjudged_before[stop] - unjudged_before[start]) / (stop - start)
        shares[answered] = (above_tie + share_of_tie * (first + places - start)) / places
        return shares

    def _tie_around(self, rows: Array) -> tuple[Array, Array]:
        """For each of these sorted rows, where those with its query and score start and stop."""
        if not len(self._tied_rows):
            return rows, rows + 1
        is_edge = np.ones(len(self._items.query) + 1, dtype=bool)
        is_edge[self._tied_rows] = False
        edges = np.flatnonzero(is_edge)
        following = is_edge.cumsum().take(rows)
        return edges.take(following - 1), edges.take(following)


def _differ_only_in_last(keys: Array, bits: int) -> bool:
    """Whether any two keys would be taken for a tie without their last bits."""
    ordered = np.sort(keys)
    differing_bits = ordered[1:] ^ ordered[:-1]
    return bool(((differing_bits != 0) & (differing_bits >> bits == 0)).any())


def ideal_hits(items: Items, grades: Grades) -> Hits:
    """Those of a perfect model."""
    rows = np.flatnonzero(grades.is_relevant)
    relevant = items.where(rows)
    # With its bits flipped, the highest grade comes first.
    falling = grades.in_last_bits_of(~relevant.sort(~grades.of_items.take(rows).astype(np.int64)))
    query = relevant.sorted_query
    above = np.arange(len(query)) - relevant.starts.take(query)
    return Hits(query, grades.relevance.take(falling.of_items), above, np.ones_like(above), items.queries)
