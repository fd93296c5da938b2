"""From leave-one-bucket-out replicates to a variance, and to how well that variance is known."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalflow.engine.grouping import Unit
from evalflow.engine.terms import Array

_FEWEST_BLOCKS = 6


class Spread(NamedTuple):
    """Of each slice. The variance is NaN where there are too few units to tell."""

    variance: Array
    df: Array
    units: Array  # buckets that hold rows
    blocks: Array  # independent groups of them
    carriers: Array  # about how many of them make up the variance
    largest: Array  # the largest deviation
    skew: Array  # of the estimate


@dataclass(frozen=True)
class Deviations:
    """By replicate and slice; their squares sum to the variance. Those of two models subtract to the paired ones."""

    values: Array
    occupied: Array
    unit: Unit
    df: Array | None = None  # given where the replicates are not buckets left out

    @classmethod
    def of_replicates(cls, replicates: Array, value: Array, occupied: Array, unit: Unit) -> "Deviations":
        units = occupied.sum(axis=0)
        moved = np.where(occupied, replicates - value, 0)
        moved -= moved.sum(axis=0) / units * occupied
        moved *= np.where(units > 1, np.sqrt((units - 1) / units), np.nan)
        moved[abs(moved) < 2e-15 * abs(value)] = 0  # rounding, where no bucket differs from another
        return cls(moved, occupied, unit)

    def minus(self, other: "Deviations", times: Array | float) -> "Deviations":
        values = self.values - times * other.values
        values[abs(values) < 1e-12 * abs(self.values).max(axis=0)] = 0  # rounding, where both models move alike
        return replace(self, values=values)

    def spread(self) -> Spread:
        units, squares = self.occupied.sum(axis=0), np.square(self.values)
        variance, largest = squares.sum(axis=0), squares.max(axis=0)
        if self.df is not None:
            carriers = np.where(variance == 0, 0, np.inf)  # no variation proves nothing of an unknown function
            return Spread(variance, self.df, units, units, carriers, np.sqrt(largest), 0 * variance)
        carriers = 1 / np.square(squares / variance).sum(axis=0)
        skew = -np.einsum("ij,ij->j", squares, self.values) / variance**1.5  # leaving out an extreme moves away from it
        # Satterthwaite: a variance that a few buckets dominate is itself uncertain. Normal data gives units − 1,
        # but a handful of buckets hides its long tail, so it gets about 3 less.
        df = 2 / np.maximum(1 / carriers - (units - 3) / (units * (units - 1)), 0)
        df = np.fmin(df, (units - 1) ** 2 / (units + 2))
        blocks = units
        if self.unit == "time":
            variance, blocks = _long_run_variance(self.values, self.occupied)
            df = np.fmin(df, blocks - 1)
        return Spread(variance, np.maximum(df, 1), units, blocks, carriers, np.sqrt(largest), skew)


def _long_run_variance(values: Array, occupied: Array) -> tuple[Array, Array]:
    """Batch means: neighbouring buckets are joined into blocks, the longer the more alike they are."""
    units = occupied.sum(axis=0)
    packed = np.take_along_axis(values, np.argsort(~occupied, axis=0, kind="stable"), axis=0)
    likeness = np.clip(np.nan_to_num((packed[1:] * packed[:-1]).sum(axis=0) / np.square(packed).sum(axis=0)), 0, 0.98)
    reach = 2 * likeness / (1 - likeness**2)  # for AR(1), blocks of length L miss reach / L of the variance
    wanted = np.minimum(units / (1 + 10 * reach), 1.5 * np.sqrt(units))
    blocks = np.minimum(np.maximum(wanted, _FEWEST_BLOCKS), np.maximum(units, 1)).astype(int)
    edges = np.minimum(np.arange(blocks.max() + 1)[:, None], blocks) * units // blocks
    running = np.concatenate([np.zeros((1, len(units))), np.cumsum(packed, axis=0)])
    sums = np.diff(np.take_along_axis(running, edges, axis=0), axis=0)
    missed = np.minimum(reach * blocks / units, 0.5) * (blocks < units)
    return np.square(sums).sum(axis=0) * blocks / (blocks - 1) * (units - 1) / units / (1 - missed), blocks


def widest(spreads: list[Spread]) -> Spread:
    first, last = spreads[0], spreads[-1]
    keep = ~(last.variance > first.variance)
    return Spread(*(np.where(keep, one, other) for one, other in zip(first, last, strict=True)))
