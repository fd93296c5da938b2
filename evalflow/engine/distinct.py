"""Reductions over the distinct values of a term. Their states stay small however many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalflow.core.fibonacci_hashing import FIBONACCI_FACTOR
from evalflow.engine.terms import Array, Term

_PROBE_FACTOR = 8  # so many times the values allowed are looked at first; real scores then cost no sort
# The factor is odd, so the hash can be undone, and can stand for its value.
_SCRAMBLE = np.uint64(FIBONACCI_FACTOR)
_UNSCRAMBLE = np.uint64(pow(int(_SCRAMBLE), -1, 1 << 64))


class ValueTable(NamedTuple):
    values: Array  # ascending
    sums: Array  # by amount, value and class


@dataclass(frozen=True, eq=False)
class SumsByValue:
    """The weights, and their squares, of two classes at each distinct value. It gives up above `most` values."""

    value: Term
    positive: Term
    weight: Term | None
    squared_weight: Term | None
    most: int

    @property
    def terms(self) -> Sequence[Term | None]:
        return self.value, self.positive, self.weight, self.squared_weight

    def reduce(self, value: Array, positive: Array, weight: Array | None, squared: Array | None) -> list[ValueTable]:
        """One table, or none after giving up."""
        if len(value) > self.most and len(np.unique(value[: self.most * _PROBE_FACTOR])) > self.most:
            return []
        values = np.unique(value)
        if len(values) > self.most:
            return []
        cell = values.searchsorted(value) * 2 + positive
        weights = np.bincount(cell, weight, 2 * len(values))
        squares = weights if squared is None else np.bincount(cell, squared, 2 * len(values))
        return [ValueTable(values, np.array([weights, squares], dtype=np.float64).reshape(2, -1, 2))]

    def merge(self, first: list[ValueTable], second: list[ValueTable]) -> list[ValueTable]:
        if not (first and second):
            return []
        values = np.union1d(first[0].values, second[0].values)
        sums = np.zeros((2, len(values), 2))
        for table in (*first, *second):
            sums[:, values.searchsorted(table.values)] += table.sums
        return [ValueTable(values, sums)] if len(values) <= self.most else []


@dataclass(frozen=True, eq=False)
class DistinctSample:
    """The distinct values of the rows that are kept, or if there are more than `most`, a random `most` of them.

    The sample is those with the lowest hashes, so it does not depend on the order of the rows or on their batches.
    """

    value: Term
    keep: Term
    most: int

    @property
    def terms(self) -> Sequence[Term | None]:
        return self.value, self.keep

    def reduce(self, value: Array, keep: Array) -> Array:
        """The hashes, ascending."""
        bits = np.add(value[keep], 0.0, dtype=np.float64).view(np.uint64)  # adding 0.0 makes one zero of two
        return self._lowest(bits * _SCRAMBLE)

    def merge(self, first: Array, second: Array) -> Array:
        return self._lowest(np.concatenate([first, second]))

    def _lowest(self, hashes: Array) -> Array:
        hashes.sort()
        is_new = np.ones(len(hashes), dtype=bool)
        is_new[1:] = hashes[1:] != hashes[:-1]
        return hashes[is_new][: self.most]

    @staticmethod
    def values_of(state: Array) -> Array:
        return np.sort((state * _UNSCRAMBLE).view(np.float64))
