"""Metrics of predicted labels that are the same for two classes and for many."""

import numpy as np

from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value
from evalflow.metrics.definition import SHARED, metric
from evalflow.metrics.formulas import mean_over_classes


@metric(SHARED, better="higher", range=(0, 1))
def accuracy(data: Summary) -> Value:
    """The share of rows whose class was predicted."""
    return data.share(data.confusion.correct.sum(axis=-1), data.total())


def mean_recall(data: Summary) -> Value:
    actual, _, correct = data.confusion
    return mean_over_classes(data, correct, actual, actual[FULL] > 0)


def _beyond_chance(data: Summary) -> tuple[Value, Value, Value, Value]:
    """Accuracy less that of guessing; that of guessing; the chance that two targets, or two predictions, differ."""
    actual, predicted, correct = data.confusion
    # One row moves these by about one over the rows outside the commonest class.
    data.rests_on(
        actual.sum(axis=-1) - np.take_along_axis(actual, actual[:1].argmax(axis=-1)[..., None], -1)[..., 0],
        discrete=True,
    )
    correct = correct / actual.sum(axis=-1, keepdims=True)
    actual, predicted = (counts / counts.sum(axis=-1, keepdims=True) for counts in (actual, predicted))
    chance = (actual * predicted).sum(axis=-1)
    return (
        correct.sum(axis=-1) - chance,
        chance,
        1 - np.square(actual).sum(axis=-1),
        1 - np.square(predicted).sum(axis=-1),
    )


@metric(SHARED, better="higher", range=(-1, 1), undefined="the target or the predictions have only one class")
def mcc(data: Summary) -> Value:
    """Matthews' correlation between the predicted and the true classes."""
    excess, _, actual_spread, predicted_spread = _beyond_chance(data)
    spread = actual_spread * predicted_spread
    return np.where(spread > 0, np.clip(excess / np.sqrt(spread), -1, 1), np.nan)


@metric(SHARED, better="higher", range=(-1, 1), undefined="the target and the predictions are all one class")
def cohen_kappa(data: Summary) -> Value:
    """Agreement beyond chance: (accuracy − chance) / (1 − chance)."""
    excess, chance, _, _ = _beyond_chance(data)
    return excess / (1 - chance)
