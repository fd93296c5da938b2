"""One column of one slice, today and in the reference: all that metrics, tests and sentences read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from evalflow.core.effective_size import effective_size
from evalflow.engine.terms import Array
from evalflow.intervals.significance import Significance

# How a column is compared. Of dates, lists and text with too many levels, only whether a row has a value.
ColumnKind = Literal["numbers", "levels", "presence"]
# The three ways in which a column can change: in its missing share, its unseen share, or the rest of its distribution.
Aspect = Literal["missing", "unseen", "shape"]

MISSING = -1  # the last bin
PERCENTS = (1, *range(10, 100, 10), 99)  # the quantiles that are found


class UndefinedError(Exception):
    """A metric has no value on this slice. The message is the reason."""


class BinTotals(NamedTuple):
    """Sums over rows, with the bin as the last axis."""

    weight: Array
    squares: Array  # of the weights

    @property
    def shares(self) -> Array:
        return np.asarray(self.weight / self.weight.sum(axis=-1, keepdims=True))

    @property
    def effective_rows(self) -> Array:
        """Kish's, of all bins together."""
        return _effective_size_or_0(self.weight.sum(axis=-1), self.squares.sum(axis=-1))

    @property
    def rows_in_each(self) -> Array:
        """Kish's, of each bin by itself: 1 for a single row, whatever its weight."""
        return _effective_size_or_0(self.weight, self.squares)

    @property
    def present(self) -> "BinTotals":
        return BinTotals(self.weight[..., :MISSING], self.squares[..., :MISSING])

    def joined(self, groups: Array) -> "BinTotals":
        """The bins of each group as one."""
        return BinTotals(np.bincount(groups, self.weight), np.bincount(groups, self.squares))

    def over_periods(self) -> "BinTotals":
        return BinTotals(self.weight.sum(axis=0), self.squares.sum(axis=0))


def _effective_size_or_0(weight: Array, squares: Array) -> Array:
    return np.asarray(np.where(weight > 0, effective_size(weight, squares), 0.0))


class Landmarks(NamedTuple):
    """Of the finite values of one slice. NaN if there are none."""

    quantiles: Array  # at PERCENTS
    lowest: float
    highest: float
    rows: int  # as stored; those of one very common value count once
    distinct: int
    are_whole: bool

    def quantile(self, percent: int) -> float:
        return float(self.quantiles[PERCENTS.index(percent)])


class EvenBins(NamedTuple):
    """Shares of all rows, in bins of equal width."""

    centres: Array
    today: Array
    reference: Array


class OfNumbers(NamedTuple):
    edges: Array  # the upper end of each bin, which belongs to it
    today: Landmarks
    reference: Landmarks
    largest_gap: float  # between the two distribution functions
    area: float  # between them
    histogram: EvenBins | None = None  # of the whole dataset only


class DriftEvidence(NamedTuple):
    test: Significance
    aspect: Aspect | None = None  # that gave the p-value, if one did


@dataclass(frozen=True)
class Distributions:
    today: BinTotals
    reference: BinTotals
    is_unseen: Array  # by bin: a level that the reference lacks, or numbers outside its range
    groups: Array  # by bin: the decile or the level that it is part of
    numbers: OfNumbers | None = None
    labels: list[str] | None = None  # of the levels
    by_period: BinTotals | None = None  # the reference's; the last row holds what lies in no period
    evidence: DriftEvidence | str = ""  # or why there is no test
    fault: str | None = None  # the sentence for a column that is absent today, or has another type

    @property
    def has_reference(self) -> bool:
        return bool(self.reference.weight.any())

    @cached_property
    def grouped_shares(self) -> tuple[Array, Array]:
        """Today's and the reference's, in the deciles or levels and the bin for missing, where either has rows."""
        today = self.today.joined(self.groups).shares
        reference = self.reference.joined(self.groups).shares
        is_filled = today + reference > 0
        return today[is_filled], reference[is_filled]


@dataclass(frozen=True)
class ComparedSlice:
    """What a drift metric's formula sees."""

    columns: dict[str, Distributions]
    watched: list[str]  # those that `*` and "any column" stand for

    def sound(self, column: str) -> Distributions:
        found = self.columns[column]
        if found.fault:
            raise UndefinedError(found.fault)
        return found

    def with_reference(self, column: str) -> Distributions:
        found = self.sound(column)
        if not found.has_reference:
            raise UndefinedError(NO_REFERENCE)
        return found


NO_REFERENCE = "the reference has no rows in this slice"
