"""The reductions of rows. Each reduces a batch to a small state; two states merge into that of both."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import Any, NamedTuple, Protocol

import numpy as np

from evalflow.engine.terms import Array, Term

# Where a condition holds for less than this share of rows, counting just those is quicker than adding 0s and 1s.
_FEW_ROWS = 0.25


def sums_by_cell(cell: Array, amount: Array | None, cells: int) -> Array:
    """Always floats. `np.add.at` is as quick on one thread, but makes the others wait meanwhile."""
    return np.bincount(cell, amount, cells).astype(np.float64, copy=False)


class Reduction(Protocol):
    @property
    def terms(self) -> Sequence[Term | None]: ...

    def reduce(self, *values: Any) -> Any:
        """The state of one batch, from the values of `terms`."""

    def merge(self, first: Any, second: Any) -> Any:
        """May reuse `first`."""


@dataclass(frozen=True, eq=False)
class Sums:
    """The sum of `amount` (or the count of rows) in each cell."""

    cell: Term
    amount: Term | None
    cells: int

    @property
    def terms(self) -> Sequence[Term | None]:
        return self.cell, self.amount

    def reduce(self, cell: Array, amount: Array | None) -> Array:
        if amount is not None and amount.dtype == bool and self.cells == 1:
            return np.array([np.count_nonzero(amount)], dtype=np.float64)
        if amount is not None and amount.dtype == bool and np.count_nonzero(amount) < len(amount) * _FEW_ROWS:
            cell = cell.take(np.flatnonzero(amount))
            amount = None
        if self.cells == 1:
            return np.array([len(cell) if amount is None else amount.sum(dtype=np.float64)], dtype=np.float64)
        return sums_by_cell(cell, amount, self.cells)

    def merge(self, first: Array, second: Array) -> Array:
        first += second
        return first


@dataclass(frozen=True, eq=False)
class Maximum:
    """The largest `value` in each slice."""

    code: Term
    value: Term
    slices: int

    @property
    def terms(self) -> Sequence[Term | None]:
        return self.code, self.value

    def reduce(self, code: Array, value: Array) -> Array:
        largest = np.full(self.slices, -np.inf)
        np.maximum.at(largest, code, value.astype(np.float64, copy=False))
        return largest

    def merge(self, first: Array, second: Array) -> Array:
        return np.maximum(first, second, out=first)


class PowerSums(NamedTuple):
    origin: Array  # of each slice: one of its values; NaN while it has no rows
    sums: Array  # of (value − origin) to the power 0, 1, ..., by slice and bucket

    def about(self, origin: Array) -> Array:
        """The same sums about another origin."""
        return shift_powers(self.sums, np.nan_to_num(self.origin - origin)[:, None])

    def pooled(self) -> "PowerSums":
        """As one slice."""
        heaviest_slice = self.sums[0].sum(axis=1).argmax()
        origin = self.origin[[heaviest_slice]]
        return PowerSums(origin, self.about(origin).sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class CentralMoments:
    """Sums of powers, about a value of the slice itself: raw squares near 1e8 would cancel to noise."""

    code: Term
    slot: Term
    value: Term
    weight: Term | None
    shape: tuple[int, int]  # slices and buckets
    order: int

    @property
    def terms(self) -> Sequence[Term | None]:
        return self.code, self.slot, self.value, self.weight

    def reduce(self, code: Array, slot: Array, value: Array, weight: Array | None) -> PowerSums:
        origin = np.full(self.shape[0], np.nan)
        if self.shape[0] == 1 and len(value):  # the same, without a lookup for each row
            origin[0] = value[-1]
            offset = value - origin[0]
        else:
            origin[code] = value  # any one value of each slice will do
            offset = value - origin.take(code)
        in_slots = Sums(self.slot, None, self.shape[0] * self.shape[1])
        power = weight
        sums = [in_slots.reduce(slot, weight)]
        for _ in range(self.order):
            power = offset if power is None else power * offset
            sums.append(in_slots.reduce(slot, power))
        return PowerSums(origin, np.array(sums, dtype=np.float64).reshape(-1, *self.shape))

    def merge(self, first: PowerSums, second: PowerSums) -> PowerSums:
        present = np.flatnonzero(second.sums[0].any(axis=1))  # of many slices, a batch may have few
        origin = np.where(np.isnan(first.origin), second.origin, first.origin)
        first.sums[:, present] += PowerSums(second.origin[present], second.sums[:, present]).about(origin[present])
        return PowerSums(origin, first.sums)


def shift_powers(sums: Array, by: Array) -> Array:
    """From sums of x to each power (the first axis), the sums of (x + by) to each power: the binomial theorem."""
    return np.array(
        [sum(comb(k, j) * by ** (k - j) * sums[j] for j in range(k + 1)) for k in range(len(sums))], dtype=np.float64
    )


@dataclass(frozen=True, eq=False)
class AllValues:
    """Every row's value, in order. The one reduction that grows with the rows."""

    value: Term

    @property
    def terms(self) -> Sequence[Term | None]:
        return (self.value,)

    def reduce(self, value: Array) -> list[Array]:
        return [value]

    def merge(self, first: list[Array], second: list[Array]) -> list[Array]:
        first.extend(second)
        return first
