"""Metrics of a probability for each class."""

from functools import reduce

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import Count, metric
from evalflow.tasks.classification.scoring import (
    NEGATIVES_BELOW,
    Bins,
    allow_for_unseen_rows,
    calibration_error,
    mean_log_loss,
)
from evalflow.tasks.multiclass.one_class import of_class


@metric("multiclass", uses="probability", better="lower", range=(0, None))
def log_loss(data: Summary) -> Value:
    """Mean of −log(the true class's probability), which is clipped to [2.2e-16, 1 − 2.2e-16]."""
    return mean_log_loss(data, of_class(data.probabilities, data.target))


@metric("multiclass", uses="probability", better="lower", range=(0, 2))
def brier(data: Summary) -> Value:
    """Mean of the sum over classes of (probability − 1 or 0)². Halved for two classes, as in scikit-learn."""
    data.rests_on(data.total())
    largest = 1 if len(data.classes) == 2 else 2
    loss = data.mean(apply(_squared_distance, data.probabilities, data.target)) * largest / 2
    return allow_for_unseen_rows(data, loss, largest)


def _squared_distance(probabilities: Value, target: Array) -> Value:
    errors = probabilities.astype(np.float64)
    errors[np.arange(len(target)), target] -= 1
    return np.asarray(np.einsum("ij,ij->i", errors, errors))


@metric("multiclass", uses="probability", better="lower", range=(0, 1), biased=True)
def ece(data: Summary, bins: Bins = 10) -> Value:
    """Expected calibration error: the mean |outcome rate − probability| over equal-width, right-closed bins.

    It is of each row's highest probability. Noise alone makes it positive, most of all in small slices, so its
    interval reaches further down, and strict and lenient gates refuse it.
    """
    if (confidence := data.roles.terms.get("confidence")) is not None:
        return calibration_error(data, confidence, confidence, data.prediction == data.target, bins)
    as_stored = apply(np.max, data.probabilities, 1)
    return calibration_error(data, apply(_highest, data.probabilities), as_stored, data.prediction == data.target, bins)


def _highest(probabilities: Value) -> Value:
    return np.asarray(probabilities.max(axis=1), dtype=np.float64)


@metric("multiclass", uses="score", better="higher", range=(0, 1), undefined="a class has no rows, or all of them")
def roc_auc_ovr(data: Summary) -> Value:
    """The mean over classes of the ROC AUC of one class against the rest."""
    actual = data.tally(data.target, len(data.classes))
    data.undefined_where(actual.min(axis=-1) <= 0, "a class has no rows")
    data.rests_on(actual.sum(axis=-1))
    areas = (
        data.mean_over_positives(NEGATIVES_BELOW, of_class(data.probabilities, index), data.target == index)
        for index in range(len(data.classes))
    )
    return reduce(np.add, areas) / len(data.classes)


@metric("multiclass", uses="score", better="higher", range=(0, 1))
def top_k_accuracy(data: Summary, k: Count) -> Value:
    """The share of rows whose class is among the `k` highest. Classes tied at the cut share the credit."""
    return data.share(data.total(top_k_credit(data, k)), data.total())


def top_k_credit(data: Summary, k: int) -> Term:
    scores = data.roles["class_scores"]
    own = of_class(scores, data.target)
    above = apply(_count_classes, np.greater, scores, own)
    tied = apply(_count_classes, np.equal, scores, own)  # the row's own class among them
    credit: Term = np.clip((k - above) / tied, 0, 1)
    return credit


def _count_classes(compare: np.ufunc, scores: Value, own: Value) -> Value:
    holds = compare(scores, own.astype(scores.dtype)[:, None]).view(np.uint8)
    return np.asarray(holds.sum(axis=1, dtype=np.min_scalar_type(scores.shape[1])), dtype=np.intp)
