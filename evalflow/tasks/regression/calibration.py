"""How far the target lies from a prediction, as the reference's rows with about that prediction show it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Array
from evalflow.errors import ConfigError
from evalflow.tasks.calibration import Calibrator, PossibleTargets

_MOST_BINS = 20  # of the prediction; with these the estimate of mae matches that of a boosted model of the loss
_FEWEST_ROWS = 50  # in a bin; fewer would add more noise than they follow of the trend
_QUANTILES = 8  # into which a bin's residuals are cut; each costs two copies of every row
_GROUPS = _QUANTILES + 2  # the cuts are shifted, and there is one more at 0
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # the fractions of its multiples spread evenly


def calibrator(roles: Roles) -> Calibrator:
    """The width of a prediction interval says more of a row's error than its prediction does, and is not learned."""
    reason = NotApplicableError(
        "an estimate knows only the prediction, so it cannot judge intervals or quantiles; measure this metric when "
        "the labels come",
        refuse_as=ConfigError,
    )
    for role in roles.outputs:
        if role != "prediction":
            roles = roles.without(role, reason)
    return Calibrator(roles["prediction"], _learn, roles, 2 * _GROUPS, "its errors in bins of the prediction")


@dataclass(frozen=True)
class ByBin:
    edges: Array  # of the bins, from the lowest prediction to the highest
    residuals: Array  # target − prediction, by bin and outcome
    chances: Array
    floor: float  # of a target that is never negative: the lowest seen

    def outcomes(self, output: Array) -> PossibleTargets:
        bins = _bin_of(output, self.edges)
        return PossibleTargets(np.maximum(output[:, None] + self.residuals[bins], self.floor), self.chances[bins])

    def is_unseen(self, output: Array) -> Array:
        return np.asarray((output < self.edges[0]) | (output > self.edges[-1]))


def _learn(prediction: Array, target: Array, weights: Sequence[Array]) -> list[ByBin]:
    edges = _edges(prediction)
    bins = _bin_of(prediction, edges)
    residual = target - prediction
    cell = bins * _GROUPS + _group_of(residual, bins)
    floor = target.min() if target.min() >= 0 else -np.inf
    learned = []
    for weight in weights:
        is_bin_left_out = np.bincount(bins, weight) == 0
        in_use = np.where(is_bin_left_out[bins], weights[0], weight)
        residuals, masses = _two_points(residual, in_use, cell, (len(edges) - 1) * _GROUPS)
        residuals, masses = (each.reshape(-1, 2 * _GROUPS) for each in (residuals, masses))
        learned.append(ByBin(edges, residuals, masses / masses.sum(axis=1, keepdims=True), floor))
    return learned


def _edges(prediction: Array) -> Array:
    """Each bin begins at a prediction that occurs, so none is empty."""
    bins = int(np.clip(len(prediction) // _FEWEST_ROWS, 1, _MOST_BINS))
    starts = np.unique(np.quantile(prediction, np.arange(bins) / bins, method="lower"))
    return np.append(starts, prediction.max())


def _bin_of(prediction: Array, edges: Array) -> Array:
    return np.asarray(edges[1:-1].searchsorted(prediction, side="right"))


def _group_of(residual: Array, bins: Array) -> Array:
    """Within its bin. No group holds both signs, and each bin's cuts are shifted so that together they are fine."""
    groups = (residual > 0).astype(np.intp)
    for index in range(bins.max() + 1):
        own = residual[bins == index]
        shift = index * _GOLDEN_RATIO % 1
        cuts = np.quantile(own, (np.arange(_QUANTILES) + shift) / _QUANTILES)
        groups[bins == index] += cuts.searchsorted(own)
    return groups


def _two_points(residual: Array, weight: Array, cell: Array, cells: int) -> tuple[Array, Array]:
    """For each cell, two values and their weights that keep its first three moments (Gaussian quadrature).

    Both lie within the cell's own range. So the bias, mae and mse of a bin are kept exactly, however long its tails.
    """
    mass = np.bincount(cell, weight, cells)

    def mean_of(values: Array) -> Array:
        return np.asarray(np.bincount(cell, weight * values, cells) / np.where(mass > 0, mass, 1))

    mean = mean_of(residual)
    centred = residual - mean[cell]
    deviation = np.sqrt(mean_of(np.square(centred)))
    standardised = centred / np.where(deviation > 0, deviation, 1)[cell]
    half_skewness = mean_of(standardised * np.square(standardised)) / 2
    reach = np.hypot(1, half_skewness)
    points = np.column_stack([half_skewness - reach, half_skewness + reach])
    shares = abs(points[:, ::-1]) / (2 * reach[:, None])
    return mean[:, None] + deviation[:, None] * points, mass[:, None] * shares
