"""Classes that have an order, such as grades: how far apart a prediction and its target lie."""

from typing import Literal

import numpy as np

from evalflow.data.labels import in_order, is_numeric
from evalflow.engine.replicates import FULL
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value, apply
from evalflow.errors import ConfigError, listing

Weights = Literal["linear", "quadratic"]


def weighted_kappa(data: Summary, weights: Weights) -> Value:
    """Cohen (1968): 1 − the mean distance from target to prediction, as a share of that distance by chance."""
    order = _ascending(data)
    ranks = _ranks(data, order)
    steps = apply(_steps_apart, ranks, data.grouping.code, data.target, data.prediction)
    observed = data.mean(steps if weights == "linear" else np.square(steps))

    counts = data.confusion
    actual = counts.actual[..., order] / counts.actual.sum(axis=-1, keepdims=True)
    predicted = counts.predicted[..., order] / counts.predicted.sum(axis=-1, keepdims=True)
    by_chance = _mean_distance if weights == "linear" else _mean_squared_distance
    return 1 - observed / by_chance(ranks[:, order], actual, predicted)


def _declared(data: Summary) -> list[str]:
    return data.settings.get("class_order") or []


def _ascending(data: Summary) -> Array:
    """The classes' positions, from the lowest class to the highest. The alphabet would put high before low."""
    declared = _declared(data)
    if not declared and not all(map(is_numeric, data.classes)):
        raise NotApplicableError(
            f"nothing tells the order of the classes {listing(data.classes)}; list them from the lowest to the highest "
            "in the evaluation, as in `class_order: [low, medium, high]`",
            refuse_as=ConfigError,
        )
    place = {label: index for index, label in enumerate(declared or in_order(data.classes))}
    return np.argsort([place[label] for label in data.classes])


def _ranks(data: Summary, order: Array) -> Array:
    """By slice and class. Unless an order is declared, they skip what neither occurs nor is predicted in the slice."""
    if declared := _declared(data):
        return np.tile([declared.index(label) for label in data.classes], (data.grouping.size, 1))
    counts = data.confusion
    data.wait()
    occurs = (counts.actual + counts.predicted)[FULL] > 0
    ranks = np.empty(occurs.shape, dtype=np.intp)
    ranks[:, order] = np.cumsum(occurs[:, order], axis=-1)
    return ranks


def _steps_apart(ranks: Array, code: Array, target: Array, prediction: Array) -> Array:
    return np.asarray(abs(ranks[code, target] - ranks[code, prediction]))


def _mean_distance(ranks: Array, actual: Value, predicted: Value) -> Value:
    """Between two independent draws. Each gap between neighbours counts where it lies between the two."""
    actual_below = np.cumsum(actual, axis=-1)[..., :-1]
    predicted_below = np.cumsum(predicted, axis=-1)[..., :-1]
    lies_between = actual_below * (1 - predicted_below) + predicted_below * (1 - actual_below)
    return (np.diff(ranks, axis=-1) * lies_between).sum(axis=-1)


def _mean_squared_distance(ranks: Array, actual: Value, predicted: Value) -> Value:
    """Between two independent draws: the mean square of each about the mean of the first."""
    centred = ranks - (ranks * actual).sum(axis=-1, keepdims=True)
    return (np.square(centred) * (actual + predicted)).sum(axis=-1)
