"""What formulas build on: a value for each query, from the places of its relevant items.

Every value is the exact mean over all orders of tied items (McSherry and Najork, "Computing Information Retrieval
Performance Measures Efficiently in the Presence of Tied Scores", 2008).
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from evalflow.engine.reductions import sums_by_cell
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.sorting import starts_of_groups
from evalflow.engine.terms import Array, Term, apply
from evalflow.tasks.ranking.hits import Hits, from_lists

# From an array of ranks, which start at 1, and any further arguments: what a relevant item is worth there.
Discount = Callable[..., Any]
Gain = Callable[[Array], Any]  # the same from an array of relevances


def sum_over_relevant(
    data: RowTerms,
    discount: Discount,
    *arguments: Any,
    k: int | None = None,
    gain: Gain | None = None,
    ideal: bool = False,
) -> Term:
    """The sum of `discount(rank, *arguments)` over the relevant items among the first k, times `gain(relevance)`.

    With `ideal`, that of a perfect ranking.
    """
    return apply(_sum_over_relevant, _hits_of(data, k, ideal=ideal), k, gain, discount, *arguments)


def sums_by_cutoff(
    data: RowTerms, discount: Discount, cutoffs: tuple[int, ...], *, gain: Gain | None = None, ideal: bool = False
) -> list[Term]:
    """`sum_over_relevant` for each of some rising k, at little more than the cost of one."""
    table = apply(_sums_by_cutoff, _hits_of(data, cutoffs[-1], ideal=ideal), cutoffs, gain, discount)
    return [apply(_column, table, index) for index in range(len(cutoffs))]


def at_first_relevant(data: RowTerms, discount: Discount, *arguments: Any, k: int | None = None) -> Term:
    """`discount(rank, *arguments)` of the first relevant item; 0 if there is none among the first k."""
    return apply(_at_first_relevant, _hits_of(data, k), k, discount, *arguments)


def sum_of_precisions(data: RowTerms, k: int | None) -> Term:
    """At each relevant item among the first k."""
    return apply(_sum_of_precisions, _hits_of(data, k), k)


def has_tied_hit(data: RowTerms, k: int) -> Term:
    return apply(_has_tied_hit, _hits_of(data, k))


def flat(rank: Array) -> Array:
    return np.ones_like(rank)


def reciprocal(rank: Array) -> Array:
    return 1 / rank


def _hits_of(data: RowTerms, k: int | None, *, ideal: bool = False) -> Term:
    return apply(Hits.within, apply(from_lists, data.roles["ideal" if ideal else "hits"]), k)


def _worth(discount: Discount, above: Array, arguments: tuple[Any, ...]) -> Array:
    """Of the places just below so many items."""
    if (places := above.max(initial=0) + 1) < len(above):  # looking up is quicker than a logarithm
        return _worth(discount, np.arange(places), arguments).take(above)
    return np.broadcast_to(discount(above + 1.0, *arguments), above.shape).astype(np.float64)


def _mean_worth(hits: Hits, k: int | None, discount: Discount, *arguments: Any) -> Array:
    """Of each hit's place. A tied one is as likely at any of the tie's places, and those beyond k are worth nothing."""
    worth = _worth(discount, hits.above, arguments)
    if len(ties := np.flatnonzero(hits.tied > 1)):
        above = hits.above[ties]
        last = above + hits.tied[ties]
        if k is not None:
            last = np.minimum(last, min(k, last.max()))
        running = np.concatenate([[0], _worth(discount, np.arange(last.max()), arguments).cumsum()])
        worth[ties] = (running[last] - running[above]) / hits.tied[ties]
    return worth


def _sum_over_relevant(hits: Hits, k: int | None, gain: Gain | None, discount: Discount, *arguments: Any) -> Array:
    worth = _mean_worth(hits, k, discount, *arguments)
    return hits.sum_by_query(worth if gain is None else worth * gain(hits.relevance))


def _sums_by_cutoff(hits: Hits, cutoffs: tuple[int, ...], gain: Gain | None, discount: Discount) -> Array:
    """By query and cutoff. An item that is not tied counts in full from its first cutoff on."""
    is_tied = hits.tied > 1
    ties = hits.where(is_tied)
    if len(ties.query):
        hits = hits.where(~is_tied)
    worth = _worth(discount, hits.above, ()) * (1 if gain is None else gain(hits.relevance))
    first_cutoff = np.searchsorted(cutoffs, np.arange(cutoffs[-1]), side="right").take(hits.above)
    sums = sums_by_cell(first_cutoff * hits.queries + hits.query, worth, len(cutoffs) * hits.queries)
    table = np.array(list(accumulate(sums.reshape(len(cutoffs), -1))))  # quicker than cumsum, for so few rows
    if len(ties.query):
        table += [_sum_over_relevant(ties.within(k), k, gain, discount) for k in cutoffs]
    return table.T


def _column(table: Array, index: int) -> Array:
    return table[:, index]


def _sum_of_precisions(hits: Hits, k: int | None) -> Array:
    """At the jth place of a tie, a hit has those above the tie, itself, and a share of the j − 1 places before it."""
    count = len(hits.query)
    query_starts = starts_of_groups(hits.query)
    first_of_query = np.repeat(query_starts, np.diff(query_starts, append=count))
    one_over_rank = _mean_worth(hits, k, reciprocal)
    if not (hits.tied > 1).any():
        return hits.sum_by_query((np.arange(count) - first_of_query + 1) * one_over_rank)
    tie_starts = starts_of_groups(hits.query, hits.above)
    hits_in_tie = np.diff(tie_starts, append=count)
    hits_above = np.repeat(tie_starts, hits_in_tie) - first_of_query
    share_of_others = (np.repeat(hits_in_tie, hits_in_tie) - 1) / np.maximum(hits.tied - 1, 1)
    places_before_over_rank = _mean_worth(hits, k, flat) - (hits.above + 1) * one_over_rank
    return hits.sum_by_query((hits_above + 1) * one_over_rank + share_of_others * places_before_over_rank)


def _at_first_relevant(hits: Hits, k: int | None, discount: Discount, *arguments: Any) -> Array:
    firsts = starts_of_groups(hits.query)
    worth = _worth(discount, hits.above[firsts], arguments)
    if len(ties := np.flatnonzero(hits.tied[firsts] > 1)):
        tie_starts = np.append(starts_of_groups(hits.query, hits.above), len(hits.query))
        tied = firsts[ties]
        hits_in_tie = tie_starts[tie_starts.searchsorted(tied) + 1] - tied
        cases = np.column_stack([hits.above[tied], hits.tied[tied], hits_in_tie])
        distinct, case_of = np.unique(cases, axis=0, return_inverse=True)
        means = [_mean_worth_of_first(case, k, discount, arguments) for case in distinct.tolist()]
        worth[ties] = np.array(means)[case_of.ravel()]
    of_queries = np.zeros(hits.queries)
    of_queries[hits.query[firsts]] = worth
    return of_queries


def _mean_worth_of_first(case: list[int], k: int | None, discount: Discount, arguments: tuple[Any, ...]) -> float:
    """The tied items are drawn one by one, without replacement, until one is a hit."""
    above, tied, hits = case
    latest = tied - hits + 1
    misses = np.arange(latest if k is None else min(latest, k - above))
    none_yet = np.cumprod(1 - hits / (tied - misses))  # after each draw
    worth = _worth(discount, above + misses, arguments)
    # Summed by parts, so that a hit that is certain gives exactly 1.
    return float(worth[0] - none_yet @ (worth - np.append(worth[1:], 0)))


def _has_tied_hit(hits: Hits) -> Array:
    return hits.sum_by_query(hits.tied > 1) > 0
