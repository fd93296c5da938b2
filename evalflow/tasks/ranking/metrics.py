"""Means over queries, as trec_eval defines them. An item is relevant if its target is above 0."""

from typing import Literal

import numpy as np

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import Count, metric
from evalflow.tasks.ranking.terms import at_first_relevant, flat, reciprocal, sum_of_precisions, sum_over_relevant

GainName = Literal["linear", "exponential"]


def logarithmic(rank: Array) -> Array:
    return np.asarray(1 / np.log2(rank + 1))


def linear(relevance: Array) -> Array:
    return relevance


def _exponential(relevance: Array) -> Array:
    return np.asarray(np.exp2(relevance) - 1)


def _at_most_one(term: Term) -> Term:
    """Rounding may take a perfect list of tied items just above 1."""
    return apply(np.minimum, term, 1.0)


def ndcg_of_query(data: RowTerms, k: int | None, gain: GainName = "linear") -> Term:
    function = linear if gain == "linear" else _exponential
    gained = sum_over_relevant(data, logarithmic, k=k, gain=function)
    return _at_most_one(gained / sum_over_relevant(data, logarithmic, k=k, gain=function, ideal=True))


@metric("ranking", better="higher", range=(0, 1), undefined="2 to the power of a relevance is too large")
def ndcg(data: Summary, k: Count | None = None, gain: GainName = "linear") -> Value:
    """Normalised discounted cumulative gain of the first k items: 1 if the most relevant come first.

    An item's gain is its relevance, or with `gain=exponential` 2 to that power, less 1.
    """
    return data.mean(ndcg_of_query(data, k, gain))


@metric("ranking", better="higher", range=(0, 1))
def mrr(data: Summary, k: Count | None = None) -> Value:
    """Mean reciprocal rank: 1 over the rank of the first relevant item, or 0 if none is among the first k."""
    return data.mean(at_first_relevant(data, reciprocal, k=k))


@metric("ranking", name="map", better="higher", range=(0, 1))
def mean_average_precision(data: Summary, k: Count | None = None) -> Value:
    """Mean average precision: the precision down to each relevant item, which is 0 for those not among the first k."""
    return data.mean(_at_most_one(sum_of_precisions(data, k) / data.roles["relevant"]))


@metric("ranking", better="higher", range=(0, 1))
def recall(data: Summary, k: Count) -> Value:
    """The share of a query's relevant items that are among the first k."""
    return data.mean(sum_over_relevant(data, flat, k=k) / data.roles["relevant"])


@metric("ranking", better="higher", range=(0, 1))
def precision(data: Summary, k: Count) -> Value:
    """The share of the first k places that hold a relevant item. An empty place counts against it."""
    return data.mean(_at_most_one(sum_over_relevant(data, flat, k=k) / float(k)))


@metric("ranking", better="higher", range=(0, 1))
def hit_rate(data: Summary, k: Count) -> Value:
    """The share of queries with a relevant item among the first k."""
    return data.share(data.total(at_first_relevant(data, flat, k=k)), data.total())


@metric("ranking", better="higher", range=(0, 1))
def answer_rate(data: Summary) -> Value:
    """The share of queries for which the model retrieved any item."""
    return data.share(data.total(data.roles["retrieved"] > 0), data.total())
