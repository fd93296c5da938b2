"""The chance of each class, given a model's output, as the reference shows it.

For scores this is confidence-based performance estimation, as NannyML has it: isotonic regression of each class against
the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import isotonic_regression

from evalflow.engine.roles import Roles
from evalflow.engine.terms import Array
from evalflow.errors import ConfigError, DataError
from evalflow.tasks.calibration import Calibrator, PossibleTargets

_MOST_CLASSES = 1_000  # a table of predicted by actual classes is kept for each fold


def calibrator(roles: Roles) -> Calibrator:
    classes = len(roles.classes)
    if classes > _MOST_CLASSES:
        raise ConfigError(
            f"Metrics can be estimated for up to {_MOST_CLASSES:,} classes, and there are {classes:,}. Group them "
            "under the dataset's `columns`."
        )
    if "score" in roles.terms:
        return Calibrator(roles["score"], _learn_of_scores, roles, 2, "isotonic regression on its scores")
    if "probabilities" in roles.terms:
        method = "isotonic regression on its probability of each class"
        return Calibrator(roles["probabilities"], _learn_of_probabilities, roles, classes, method)
    learn = partial(_learn_of_labels, classes)
    return Calibrator(roles.terms["prediction"], learn, roles, classes, "its confusion matrix")


@dataclass(frozen=True)
class Isotonic:
    """The chance of one class. It is linear between the knots, and flat beyond them."""

    knots: Array
    chances: Array

    def chance(self, score: Array) -> Array:
        return np.asarray(np.interp(score, self.knots, self.chances))

    def outcomes(self, output: Array) -> PossibleTargets:
        of_positive = self.chance(output)
        return _of_each_class(np.column_stack([1 - of_positive, of_positive]))

    def is_unseen(self, output: Array) -> Array:
        return np.asarray((output < self.knots[0]) | (output > self.knots[-1]))


@dataclass(frozen=True)
class OneAgainstRest:
    by_class: Sequence[Isotonic]
    shares: Array  # of the classes on the reference

    def outcomes(self, output: Array) -> PossibleTargets:
        chances = np.array([each.chance(output[:, index]) for index, each in enumerate(self.by_class)]).T
        chances[chances.sum(axis=1) == 0] = self.shares  # every class is ruled out, so the scores say nothing
        return _of_each_class(chances / chances.sum(axis=1, keepdims=True))

    def is_unseen(self, output: Array) -> Array:
        """By the likeliest class alone. Among many classes, some tiny probability is always the lowest yet."""
        likeliest = output.argmax(axis=1)
        lowest, highest = np.array([each.knots[[0, -1]] for each in self.by_class])[likeliest].T
        probability = output.max(axis=1)
        return np.asarray((probability < lowest) | (probability > highest))


@dataclass(frozen=True)
class ByLabel:
    counts: Array  # by predicted and actual class

    def outcomes(self, output: Array) -> PossibleTargets:
        counts = self.counts[output.astype(np.intp)]
        counts[self.is_unseen(output)] = self.counts.sum(axis=0)
        return _of_each_class(counts / counts.sum(axis=1, keepdims=True))

    def is_unseen(self, output: Array) -> Array:
        return np.asarray((self.counts.sum(axis=1) == 0)[output.astype(np.intp)])


def _of_each_class(chances: Array) -> PossibleTargets:
    return PossibleTargets(np.broadcast_to(np.arange(chances.shape[1]), chances.shape), chances)


def _learn_of_scores(score: Array, target: Array, weights: Sequence[Array]) -> list[Isotonic]:
    _refuse_one_class(target)
    return _isotonic(score, target == 1, weights)


def _learn_of_probabilities(probabilities: Array, target: Array, weights: Sequence[Array]) -> list[OneAgainstRest]:
    _refuse_one_class(target)
    classes = probabilities.shape[1]
    by_class = [_isotonic(probabilities[:, index], target == index, weights) for index in range(classes)]
    return [
        OneAgainstRest(curves, np.bincount(target, weight, classes) / weight.sum())
        for weight, *curves in zip(weights, *by_class, strict=True)
    ]


def _learn_of_labels(classes: int, predicted: Array, target: Array, weights: Sequence[Array]) -> list[ByLabel]:
    _refuse_one_class(target)
    cell = predicted.astype(np.intp) * classes + target
    return [ByLabel(np.bincount(cell, weight, classes**2).reshape(classes, classes)) for weight in weights]


def _refuse_one_class(target: Array) -> None:
    if target.min() == target.max():
        raise DataError("The target has only one class, so nothing can be estimated from it. Give it more rows.")


def _isotonic(score: Array, is_of_class: Array, weights: Sequence[Array]) -> list[Isotonic]:
    levels, level_of_row = np.unique(score, return_inverse=True)
    curves = []
    for weight in weights:
        totals = np.bincount(level_of_row, weight)
        hits = np.bincount(level_of_row, weight * is_of_class)
        is_seen = totals > 0
        fit = isotonic_regression(hits[is_seen] / totals[is_seen], weights=totals[is_seen])
        ends_of_blocks = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)  # between them the fit is flat
        curves.append(Isotonic(levels[is_seen][ends_of_blocks].astype(np.float64), fit.x[ends_of_blocks].clip(0, 1)))
    return curves
