"""Takes one column through every slicing: counts it, decides whether it is watched, and tests it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from evalflow.intervals.significance import Significance
from evalflow.tasks.comparing import BothDatasets
from evalflow.tasks.drift.among_periods import rank_among_periods
from evalflow.tasks.drift.columns import ColumnPair, pair_up
from evalflow.tasks.drift.distributions import NO_REFERENCE, BinTotals, ColumnKind, Distributions, DriftEvidence
from evalflow.tasks.drift.independent_rows import evidence_of_rows
from evalflow.tasks.drift.keys import DriftSpec, named_by
from evalflow.tasks.drift.left_out import why_left_out, why_lost
from evalflow.tasks.drift.levels import ChangedTypeError, TooManyLevelsError, compare_levels, compare_presence
from evalflow.tasks.drift.numbers import compare_numbers
from evalflow.tasks.drift.pairing import Pairing

# Chance alone gives a psi of about levels / rows, so 0.1 at ten rows to a level. A bound that suits the other columns
# would then fail every day on a column of customers or vehicles.
_MANY_LEVELS = 1_000
_ROWS_TO_A_LEVEL = 10


@dataclass(frozen=True)
class ComparedColumn:
    name: str
    kind: ColumnKind
    holds: str | None  # what it holds, if that is nothing for `all`: ids, free text, times ...
    by_slicing: list[list[Distributions]]  # empty if it is left out
    is_lost: bool = False  # `all` would leave it out, but today has nothing of it

    @property
    def whole(self) -> Distributions:
        return self.by_slicing[0][0]

    @property
    def is_sparse(self) -> bool:
        """Whether today's rows are spread over so many levels that a distance over them is mostly noise."""
        if self.kind != "levels" or self.whole.fault:
            return False
        levels = np.count_nonzero(self.whole.reference.present.weight)
        return bool(levels > _MANY_LEVELS and self.whole.today.effective_rows < _ROWS_TO_A_LEVEL * levels)


def compare_column(name: str, both: BothDatasets[DriftSpec], pairings: list[Pairing], *, tests: bool) -> ComparedColumn:
    with np.errstate(all="ignore"):  # which a new thread does not inherit
        pair = pair_up(name, both.own.rows, both.reference.rows)
        is_asked_for = bool(both.spec.columns) or name in named_by(both.metrics)
        return _ColumnComparison(pair, both, pairings, is_asked_for, tests).compare()


@dataclass(frozen=True)
class _ColumnComparison:
    pair: ColumnPair
    both: BothDatasets[DriftSpec]
    pairings: list[Pairing]  # the whole dataset's first
    is_asked_for: bool  # by name, and not only as one of `all`
    tests: bool

    def compare(self) -> ComparedColumn:
        pair = self.pair
        if pair.kind == "presence":
            return self._as("presence", pair.reference.family)
        try:
            (whole,) = self._counted(pair.kind, self.pairings[0])
        except TooManyLevelsError:
            return self._as("presence", "ids or free text")
        except ChangedTypeError:
            if why_left_out(pair.name, next(compare_levels(pair.without_today(), self.pairings[0]))) == "times":
                return self._as("presence", "times")  # as text in one dataset
            return replace(self, pair=pair.with_changed_type()).compare()
        holds = why_left_out(pair.name, whole)
        return self._as("presence", holds) if holds == "times" else self._as(pair.kind, holds, whole)

    def _as(self, kind: ColumnKind, holds: str | None, whole: Distributions | None = None) -> ComparedColumn:
        if holds and not self.is_asked_for:
            if not (loss := why_lost(self.pair)):
                return ComparedColumn(self.pair.name, kind, holds, [])
            broken = replace(self, pair=self.pair.with_fault(loss), is_asked_for=True)
            return replace(broken._as("presence", holds), is_lost=True)
        by_slicing = []
        for position, pairing in enumerate(self.pairings):
            counted = [whole] if whole and not position else self._counted(kind, pairing)
            by_slicing.append([self._tested(each, pairing, index, holds) for index, each in enumerate(counted)])
        return ComparedColumn(self.pair.name, kind, holds, by_slicing)

    def _counted(self, kind: ColumnKind, pairing: Pairing) -> Iterator[Distributions]:
        if kind == "numbers":
            return compare_numbers(self.pair, pairing, self.both.scratch)
        return (compare_levels if kind == "levels" else compare_presence)(self.pair, pairing)

    def _tested(self, found: Distributions, pairing: Pairing, index: int, holds: str | None) -> Distributions:
        evidence = self._evidence(found, pairing, index) if self.tests else ""
        labels = None if holds else found.labels  # ids and free text are never named
        return replace(found, evidence=evidence, fault=self.pair.fault, labels=labels, by_period=None)

    def _evidence(self, found: Distributions, pairing: Pairing, index: int) -> DriftEvidence | str:
        if self.pair.fault:
            return DriftEvidence(Significance(0.0))
        if not found.has_reference:
            return NO_REFERENCE
        design_effect = pairing.reference_design_effect[index]
        found = replace(
            found,
            today=_clustered(found.today, pairing.today_design_effect[index]),
            reference=_clustered(found.reference, design_effect),
        )
        if pairing.periods is None or found.by_period is None:
            return evidence_of_rows(found)
        seed = self.both.spec.intervals.seed
        return rank_among_periods(found, _clustered(found.by_period, design_effect), pairing.subjects[index], seed)


def _clustered(totals: BinTotals, design_effect: float) -> BinTotals:
    return BinTotals(totals.weight, totals.squares * design_effect)
