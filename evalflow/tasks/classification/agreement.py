"""Metrics of predicted labels that are the same for two classes and for many."""

from typing import NamedTuple

import numpy as np

from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value
from evalflow.metrics.definition import SHARED, metric
from evalflow.tasks.classification.ordinal import Weights, weighted_kappa


@metric(SHARED, better="higher", range=(0, 1))
def accuracy(data: Summary) -> Value:
    """The share of rows whose class was predicted."""
    return data.share(data.confusion.correct.sum(axis=-1), data.total())


def mean_over_classes(data: Summary, correct: Value, out_of: Value, counted: Array) -> Value:
    """The mean of correct / out_of over the counted classes, with 0 for 0 / 0."""
    classes = counted.sum(axis=-1)
    rarest = np.where(out_of[FULL] > 0, out_of[FULL], np.inf).argmin(axis=-1)
    data.rests_on(_of_class(out_of, rarest), discrete=True, scale=1 / classes)
    rates = np.divide(correct, out_of, out=np.zeros(correct.shape), where=out_of != 0)
    return rates.sum(axis=-1) / classes


def _of_class(by_class: Value, index: Array) -> Value:
    """`index` names one class in each slice."""
    return np.take_along_axis(by_class, index[None, :, None], axis=-1)[..., 0]


def mean_recall(data: Summary) -> Value:
    actual, _, correct = data.confusion
    return mean_over_classes(data, correct, actual, actual[FULL] > 0)


class _Agreement(NamedTuple):
    """The parts of Cohen's kappa (1960), and of Matthews' correlation for any number of classes (Gorodkin, 2004)."""

    chance: Value  # the accuracy of guessing each class as often as the model predicts it
    beyond_chance: Value  # the model's accuracy, less that
    actual_spread: Value  # the chance that two rows' targets differ
    predicted_spread: Value  # the same for their predictions


def _agreement(data: Summary) -> _Agreement:
    actual, predicted, correct = data.confusion
    # One row moves these by about one over the rows outside the commonest class.
    commonest = actual[FULL].argmax(axis=-1)
    data.rests_on(actual.sum(axis=-1) - _of_class(actual, commonest), discrete=True)
    total = actual.sum(axis=-1, keepdims=True)
    actual_shares = actual / total
    predicted_shares = predicted / predicted.sum(axis=-1, keepdims=True)
    chance = (actual_shares * predicted_shares).sum(axis=-1)
    return _Agreement(
        chance=chance,
        beyond_chance=(correct / total).sum(axis=-1) - chance,
        actual_spread=1 - np.square(actual_shares).sum(axis=-1),
        predicted_spread=1 - np.square(predicted_shares).sum(axis=-1),
    )


@metric(SHARED, better="higher", range=(-1, 1), undefined="the target or the predictions have only one class")
def mcc(data: Summary) -> Value:
    """Matthews' correlation between the predicted and the true classes."""
    agreement = _agreement(data)
    spread = agreement.actual_spread * agreement.predicted_spread
    return np.where(spread > 0, np.clip(agreement.beyond_chance / np.sqrt(spread), -1, 1), np.nan)


@metric(SHARED, better="higher", range=(-1, 1), undefined="the target and the predictions are all one class")
def cohen_kappa(data: Summary, weights: Weights | None = None) -> Value:
    """Agreement beyond chance: (accuracy − chance) / (1 − chance).

    With `weights=linear` an error counts by how many classes it is off, and with `quadratic` by the square of that.
    Numbers are in numeric order; other labels need the evaluation's `class_order`.
    """
    agreement = _agreement(data)
    if weights and len(data.classes) > 2:  # with two classes, every error is one step
        return weighted_kappa(data, weights)
    return agreement.beyond_chance / (1 - agreement.chance)
