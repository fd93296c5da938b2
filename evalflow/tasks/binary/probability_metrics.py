"""Scoring rules for predicted probabilities."""

import numpy as np

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value, apply
from evalflow.metrics.definition import metric
from evalflow.tasks.classification.scoring import RULE_OF_THREE, allow_for_unseen_rows, mean_log_loss


def probability_of_true_class(data: RowTerms) -> Term:
    return apply(np.absolute, data.probability - (data.target == 0))


def _rows_of_rarer_class(data: Summary) -> Value:
    by_class = data.tally(data.target, 2)
    return np.minimum(by_class[..., 0], by_class[..., 1]) / data.total() * data.effective_rows


@metric("binary", uses="probability", better="lower", range=(0, None))
def log_loss(data: Summary) -> Value:
    """Mean of −log(the true class's probability), which is clipped to [2.2e-16, 1 − 2.2e-16]."""
    return mean_log_loss(data, probability_of_true_class(data), _rows_of_rarer_class(data))


@metric("binary", uses="probability", better="lower", range=(0, 1))
def brier(data: Summary) -> Value:
    """Mean of (probability − target)²."""
    loss = data.mean(np.square(data.probability - data.target))
    rare_rows = _rows_of_rarer_class(data)
    # An event counts for about as much as its probability, which the rarer class's share stands for.
    data.rests_on_events(np.maximum(rare_rows, RULE_OF_THREE) / np.square(data.effective_rows))
    return allow_for_unseen_rows(data, loss, 1.0, rare_rows)


@metric("binary", uses="probability", better="higher", range=(None, 1), undefined="the target has only one class")
def mcfadden_r2(data: Summary) -> Value:
    """1 − log_loss / the log loss of always predicting the share of positives."""
    shares = data.tally(data.target, 2)
    shares = shares / shares.sum(axis=-1, keepdims=True)
    of_the_share = -(shares * np.log(shares)).sum(axis=-1)
    value = 1 - log_loss(data) / of_the_share
    data.rests_on_events(1 / data.effective_rows / of_the_share)
    return value
