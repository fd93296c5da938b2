"""Every slice that the search tries, with its share of the error rate (a weighted Bonferroni correction)."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, combinations
from operator import and_
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.engine.terms import Array, Term, apply
from evalflow.search.conditions import BinnedColumn, Condition

# The shares of the error rate that go to single conditions, to ranges of one column, and to pairs of columns. Pairs are
# by far the most numerous, and the hardest to find.
_SHARES = {"singles": 0.15, "ranges": 0.05, "pairs": 0.8}


@dataclass(frozen=True)
class Candidate:
    parts: tuple[tuple[BinnedColumn, Condition], ...]

    @property
    def sql(self) -> str:
        return " AND ".join(condition.sql for _, condition in self.parts)

    @property
    def with_margins(self) -> "Candidate":
        return Candidate(tuple((column, column.with_margins(each)) for column, each in self.parts))

    @property
    def holds(self) -> Term:
        """On the binned rows."""
        return reduce(and_, (apply(_between, Term(column.key), each.first, each.last) for column, each in self.parts))

    @property
    def selects(self) -> pl.Expr:
        """On the evaluation's rows."""
        return pl.all_horizontal(column.bin.is_between(each.first, each.last) for column, each in self.parts)


class Crossing(NamedTuple):
    """A table of the bins of one column or two, and every combination of their conditions."""

    columns: tuple[BinnedColumn, ...]
    shape: tuple[int, ...]
    conditions: tuple[list[Condition], ...]
    shares: Array


class Candidates:
    """They are numbered, crossing by crossing. So are the cells of the crossings' tables."""

    def __init__(self, columns: Sequence[BinnedColumn], paired: Sequence[BinnedColumn]) -> None:
        """Only the `paired` columns are crossed, but as the data chose them, all pairs count as tried."""
        self.crossings = _crossings(columns, paired)
        self.first_cells = [0, *accumulate(int(np.prod(each.shape)) for each in self.crossings)]
        self.starts = [0, *accumulate(len(each.shares) for each in self.crossings)]
        self.shares = np.concatenate([each.shares for each in self.crossings])
        corners = [_corners(each) + first for each, first in zip(self.crossings, self.first_cells, strict=False)]
        self._corners = np.concatenate(corners, axis=1)

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, number: int) -> Candidate:
        position = bisect_right(self.starts, number) - 1
        crossing = self.crossings[position]
        places = np.unravel_index(number - self.starts[position], [len(each) for each in crossing.conditions])
        conditions = (each[place] for each, place in zip(crossing.conditions, places, strict=True))
        return Candidate(tuple(zip(crossing.columns, conditions, strict=True)))

    def running_totals(self, cells: Array) -> Array:
        """Along both sides of each table. `cells` is by cell and term, and the result by term and cell."""
        running = []
        for crossing, table in zip(self.crossings, np.split(cells, self.first_cells[1:-1]), strict=True):
            table = table.reshape(crossing.shape[0], -1, cells.shape[1])
            running.append(table.cumsum(axis=0).cumsum(axis=1).reshape(-1, cells.shape[1]))
        return np.ascontiguousarray(np.concatenate(running).T)

    def sums(self, running: Array, numbers: Array | None = None) -> Array:
        """Over each candidate, or those with these numbers, from one term's running totals."""
        whole, above, beside, both = running.take(self._corners if numbers is None else self._corners[:, numbers])
        return np.asarray(whole - above - beside + both)

    def sum_of_all(self, running: Array) -> Array:
        return running[[self.first_cells[1] - 1]]


def _crossings(columns: Sequence[BinnedColumn], paired: Sequence[BinnedColumn]) -> list[Crossing]:
    singles = {column: _priors(column.conditions) for column in columns}
    ranges = {column: _priors(column.ranges) for column in columns}
    in_pairs = {column: _priors(column.paired) for column in columns}
    used_in_pairs = [_used(column.paired) for column in columns]
    used = {
        "singles": sum(_used(column.conditions) for column in columns),
        "ranges": sum(_used(column.ranges) for column in columns),
        "pairs": (sum(used_in_pairs) ** 2 - sum(each**2 for each in used_in_pairs)) / 2,
    }
    in_use = sum(_SHARES[form] for form, total in used.items() if total > 0)
    factors = {form: _SHARES[form] / in_use / total if total > 0 else 0 for form, total in used.items()}

    crossings = []
    for column in columns:
        shares = np.concatenate([singles[column] * factors["singles"], ranges[column] * factors["ranges"]])
        crossings.append(Crossing((column,), (column.bins,), (column.conditions + column.ranges,), shares))
    for first, second in combinations(paired, 2):
        shares = np.outer(in_pairs[first], in_pairs[second]).ravel() * factors["pairs"]
        if first.name != second.name and len(shares):
            shape = (first.paired_bins, second.paired_bins)
            crossings.append(Crossing((first, second), shape, (first.paired, second.paired), shares))
    return crossings


def _priors(conditions: list[Condition]) -> Array:
    """Halfway between the same share for each column, and the same for each condition."""
    weights = np.array([each.weight for each in conditions])
    return np.asarray(weights / np.sqrt(weights.sum()))


def _used(conditions: list[Condition]) -> float:
    """How much of the error rate they use up together. Nested ones pass together, and so use less."""
    return float(_priors(conditions) @ np.array([each.novelty for each in conditions]))


def _corners(crossing: Crossing) -> Array:
    """For each candidate, the four cells whose running totals give its sum."""
    ends = [np.array([(each.last, each.first - 1) for each in conditions]).T for conditions in crossing.conditions]
    if len(ends) == 1:
        return np.concatenate([ends[0], np.zeros_like(ends[0])])  # the first cell is empty
    down, across = ends
    return np.asarray(down[None, :, :, None] * crossing.shape[1] + across[:, None, None, :]).reshape(4, -1)


def _between(bins: Array, first: int, last: int) -> Array:
    return np.asarray((bins >= first) & (bins <= last))
