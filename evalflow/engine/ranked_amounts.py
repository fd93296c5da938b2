"""Ranks amounts, such as claims, as a ROC curve ranks positives. That gives the area under a Lorenz curve.

Each row enters the ranking as a negative with its own weight. If it has an amount, it enters again as its *twin*: a
positive with the same score, whose weight is the row's times the amount. Both lie in the same bucket.
"""

from dataclasses import replace

import numpy as np

from evalflow.engine.grouping import Grouping
from evalflow.engine.step_queries import MeanOverPositives
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply

# The share of the weight that has a lower score, with ties counted half; less ½, so that its mean is 0.
_CENTRED_RANK = 0.5 - (Step.false_positives - Step.tied_negatives / 2) / Step.negatives


def total_by_rank(data: Summary, amount: Term, score: Term) -> Value:
    """Σ weight × amount × (the score's mid-rank, as a share of the weight, − ½).

    A replicate lacks one bucket's influence and is not scaled up again, so only a ratio of two such totals has meaning.
    """
    grouping = data.grouping
    twins = data.once(("twins", grouping, amount.key), lambda: _with_twins(grouping, amount))
    query = MeanOverPositives(_CENTRED_RANK, with_influence=grouping.bucket is not None)
    data.replicates.terms_read += [amount, score]
    answer = data.store.ranked(apply(_repeated, score, amount), apply(_is_twin, amount), twins, query)
    if answer is None:
        return data.replicates.placeholder()
    total, influence = answer.value  # the second is by slice, bucket and class
    return np.concatenate([[total, total], total - influence.sum(axis=2).T])[: data.shape[0]]


def _with_twins(grouping: Grouping, amount: Term) -> Grouping:
    return replace(
        grouping,
        code=apply(_repeated, grouping.code, amount),
        bucket=None if grouping.bucket is None else apply(_repeated, grouping.bucket, amount),
        weight=apply(_weights, 1.0 if grouping.weight is None else grouping.weight, amount),
    )


# These give a value for each row of a batch, and then one for each twin.


def _repeated(values: Array, amount: Array) -> Array:
    return np.concatenate([values, values[amount != 0]])


def _is_twin(amount: Array) -> Array:
    return np.arange(len(amount) + np.count_nonzero(amount)) >= len(amount)


def _weights(weight: Array | float, amount: Array) -> Array:
    return np.concatenate([np.broadcast_to(weight, amount.shape), (weight * amount)[amount != 0]])
