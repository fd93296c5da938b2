"""Scores every candidate from tables of bins, as if the rows were independent, and lists the most promising."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from evalflow.engine.terms import Array, Term
from evalflow.search.candidates import Candidates
from evalflow.search.conditions import FEWEST_SLICE_ROWS
from evalflow.search.contrasts import Contrast, contrasts
from evalflow.search.signals import Signal
from evalflow.search.totals import Totals, Weighting, terms_read

_MOST_OF_WEAK = 2 / 3  # of the rows; beyond that it is the others that stand out
_OF_ONE_CROSSING = 3  # candidates on a shortlist. Further ones are their near twins, and would crowd out all else
_DIGITS = 8  # of a score. Sums in another order differ beyond these, which must not decide between equal slices


class Promising(NamedTuple):
    number: int
    merit: float  # above 0


class Significant(NamedTuple):
    """Arrays have a value for each candidate."""

    numbers: Array
    shares: Array  # of the error rate
    scores: Array
    thresholds: Array
    inside: Totals
    everything: Totals


SliceRanking = Callable[[Significant], Array]


def by_evidence(significant: Significant) -> Array:
    """−log of a p-value, with the allowance for the search.

    By its own variance, a slice loses nothing by taking in rows where both models agree. By that of all rows, the slice
    that parts bad rows from good ones most sharply comes first.
    """
    yardsticks = (each._replace(times=min(each.times, 1)) for each in significant.inside.signal.yardsticks)
    plain = [Contrast(each, significant.inside, significant.everything) for each in yardsticks]
    sharpness = np.min([each.by_variance(each.pooled_variance) for each in plain], axis=0)
    return np.asarray(np.log(significant.shares) - log_ndtr(-np.fmax(sharpness, significant.scores)))


def by_severity(significant: Significant) -> Array:
    """The least that a row's excess is shown to be, in units that signals of one kind share."""
    inside = significant.inside
    excess = Contrast(inside.signal.yardsticks[0], inside, significant.everything).excess / inside.weight
    return np.asarray(excess * (1 - significant.thresholds / significant.scores) / (inside.signal.least_excess or 1))


@dataclass(frozen=True)
class Screen:
    """Of one set of rows."""

    candidates: Candidates
    weighting: Weighting
    tables: dict[str, Array]  # by each term's key, its running totals

    def __sub__(self, other: "Screen") -> "Screen":
        return Screen(
            self.candidates, self.weighting, {key: self.tables[key] - each for key, each in other.tables.items()}
        )

    @cached_property
    def rows(self) -> Array:
        """In each candidate."""
        return self.candidates.sums(self.tables[self.weighting.of_rows(None, 0).key])

    def standing_out(self, signal: Signal) -> Array:
        return stands_out(self._totals(signal, None), self._everything(signal))

    def shortlist(
        self, signal: Signal, alpha: float, length: int, among: Array, ranking: SliceRanking
    ) -> list[Promising]:
        """The best of those that are significant, and `among` the marked ones."""
        significant = self._significant(signal, alpha, among)
        numbers = significant.numbers
        merits = ranking(significant)
        order = np.lexsort((numbers, -np.round(np.log(merits), _DIGITS)))
        crossings = np.searchsorted(self.candidates.starts, numbers[order], side="right")
        best = [order[crossings == each][:_OF_ONE_CROSSING] for each in np.unique(crossings)]
        listed = order[np.isin(order, np.concatenate([order[:0], *best]))][:length]
        return list(map(Promising, numbers[listed].tolist(), merits[listed].tolist()))

    def _significant(self, signal: Signal, alpha: float, among: Array) -> Significant:
        everything = self._everything(signal)
        numbers = np.flatnonzero(among)
        numbers = numbers[stands_out(self._totals(signal, numbers), everything)]
        shares = self.candidates.shares[numbers] * signal.share
        scores = np.full(len(numbers), np.inf)
        least = -ndtri(alpha * shares.max(initial=0))
        for yardstick in signal.yardsticks:  # each leaves fewer for the next
            scores = np.minimum(scores, Contrast(yardstick, self._totals(signal, numbers), everything).score)
            numbers, shares, scores = (each[scores >= least] for each in (numbers, shares, scores))
        numbers, shares, scores = (each[ndtr(-scores) <= alpha * shares] for each in (numbers, shares, scores))
        return Significant(numbers, shares, scores, -ndtri(alpha * shares), self._totals(signal, numbers), everything)

    def best_scores(self, signal: Signal) -> Array:
        """Of each crossing, significant or not."""
        inside = self._totals(signal, None)
        everything = self._everything(signal)
        scores = np.min([each.score for each in contrasts(inside, everything)], axis=0)
        scores = np.where(stands_out(inside, everything), np.nan_to_num(scores), 0)
        return np.round(np.maximum.reduceat(scores, self.candidates.starts[:-1]), _DIGITS)

    def _everything(self, signal: Signal) -> Totals:
        return Totals(signal, self.weighting, lambda term: self.candidates.sum_of_all(self.tables[term.key]))

    def _totals(self, signal: Signal, numbers: Array | None) -> Totals:
        return Totals(signal, self.weighting, _once(partial(self.candidates.sums, numbers=numbers), self.tables))


def terms_to_test(signal: Signal, weighting: Weighting) -> list[Term]:
    def test(totals: Totals) -> object:
        return stands_out(totals, totals), [each.score for each in contrasts(totals, totals)]

    return terms_read(signal, weighting, test)


def stands_out(inside: Totals, everything: Totals) -> Array:
    """Whether a slice is large enough to be tested, and bad enough to matter."""
    signal = inside.signal
    rows = np.round(inside.rows)
    is_large_enough = (rows >= FEWEST_SLICE_ROWS) & (np.round(everything.rows) - rows >= FEWEST_SLICE_ROWS)
    if signal.kind == "weak":
        is_large_enough &= rows <= _MOST_OF_WEAK * everything.rows
    excess = Contrast(signal.yardsticks[0], inside, everything).excess
    return np.asarray(is_large_enough & (excess > signal.least_excess * inside.weight))


def _once(sums: Callable[[Array], Array], tables: dict[str, Array]) -> Callable[[Term], Array]:
    known: dict[str, Array] = {}

    def sum_of(term: Term) -> Array:
        if term.key not in known:
            known[term.key] = sums(tables[term.key])
        return known[term.key]

    return sum_of
