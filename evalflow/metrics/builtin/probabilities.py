"""Scoring rules for predicted probabilities."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import CLASSES, metric
from evalflow.metrics.formulas import EPSILON, of_class


def _of_true_class(data: Summary) -> Term:
    if data.roles.task == "binary":
        return apply(np.absolute, data.probability - (data.target == 0))
    return of_class(data.probabilities, data.target)


def _allow_for_unseen_rows(data: Summary, loss: Value, loss_of_one: Value) -> Value:
    """A sample can miss rows of which 3 were due (the rule of three), and they would carry the largest losses.

    They are confident errors, where the losses seen add up to less than three such; or the rows of a rare class.
    """
    rows = data.effective_rows
    seen = loss * rows
    if data.roles.task == "binary":
        seen = np.minimum(seen, data.tally(data.target, 2).min(axis=-1) / data.total() * rows)
    data.widen(above=np.maximum(3 - seen, 0) * loss_of_one / rows)
    return loss


@metric(CLASSES, uses="probability", better="lower", range=(0, None))
def log_loss(data: Summary) -> Value:
    """Mean of −log(the true class's probability), which is clipped to [2.2e-16, 1 − 2.2e-16]."""
    loss = -data.mean(np.log(apply(np.clip, _of_true_class(data), EPSILON, 1 - EPSILON)))
    return _allow_for_unseen_rows(data, loss, np.log(data.rows + 1))


@metric("binary", uses="probability", better="lower", range=(0, 1))
def brier(data: Summary) -> Value:
    """Mean of (probability − target)²."""
    return _allow_for_unseen_rows(data, data.mean(np.square(data.probability - data.target)), 1.0)


@metric("multiclass", name="brier", uses="probability", better="lower", range=(0, 2))
def multiclass_brier(data: Summary) -> Value:
    """Mean of the sum over classes of (probability − 1 or 0)². Halved for two classes, as in scikit-learn."""
    data.rests_on(data.total())
    largest = 1 if len(data.classes) == 2 else 2
    loss = data.mean(apply(_squared_distance, data.probabilities, data.target)) * largest / 2
    return _allow_for_unseen_rows(data, loss, largest)


def _squared_distance(probabilities: Value, target: Array) -> Value:
    errors = probabilities.astype(np.float64)
    errors[np.arange(len(target)), target] -= 1
    return np.asarray(np.einsum("ij,ij->i", errors, errors))


@metric("binary", uses="probability", better="higher", range=(None, 1), undefined="the target has only one class")
def mcfadden_r2(data: Summary) -> Value:
    """1 − log_loss / the log loss of always predicting the share of positives."""
    shares = data.tally(data.target, 2)
    shares = shares / shares.sum(axis=-1, keepdims=True)
    return 1 + log_loss(data) / (shares * np.log(shares)).sum(axis=-1)
