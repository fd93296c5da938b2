"""Finds one model's slices.

1. One pass sums each signal in tables of bins, from which every candidate gets a score.
2. The best few are tested again from their sums by bucket. The first that holds is taken.
3. Its rows are set aside, so that its near twins have nothing left to show, and the search goes on among the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from operator import and_
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from evalflow.engine.grouping import Unit
from evalflow.engine.scan import Source
from evalflow.engine.terms import Array, Term
from evalflow.search.candidates import Candidate, Candidates
from evalflow.search.conditions import BinnedColumn
from evalflow.search.confirming import BucketTotals, Confirmation
from evalflow.search.passes import sum_by_bucket, tabulate
from evalflow.search.picking import Figures, figures_of
from evalflow.search.screening import Promising, Screen, terms_to_test
from evalflow.search.signals import Signal
from evalflow.search.totals import Totals, Weighting

MOST_OF_A_KIND = 10  # rounds for one model and kind; each costs a few passes
MOST_PAIRED = 30  # columns, which have 435 pairs; time and memory grow with those
# Where rows are alike, scores that take them to be independent put many false slices first.
_SHORTLIST = 8
_SHORTLIST_OF_ALIKE = 50
_TWIN = 0.5  # the share of their rows that two slices have in common (Jaccard's index)
_SAME = 0.7  # likewise, for a slice of another kind or model to lend its filter
_WITHIN = 0.9  # of a slice's rows, for it to count as a part of another


class Buckets(NamedTuple):
    unit: Unit
    bucket: Term
    size: int


class Found(NamedTuple):
    signal: Signal
    candidate: Candidate
    rows: int
    figures: Figures
    p_value: float
    evidence: float  # to sort by


class _Pick(NamedTuple):
    signal: Signal
    number: int
    evidence: float


@dataclass
class Finder:
    source: Source  # of the binned rows
    columns: list[BinnedColumn]
    weighting: Weighting
    buckets: list[Buckets]
    alpha: float
    found: list[Found] = field(default_factory=list)
    tried: int = 0
    unpaired: list[str] = field(default_factory=list)  # the columns that were tried by themselves alone
    unfinished: list[Signal] = field(default_factory=list)  # one for each model and kind that may have further slices

    def search(self, signals: Sequence[Signal]) -> None:
        """`signals` are all that there are, model by model and kind by kind."""
        paired = self._columns_to_pair(signals)
        candidates = Candidates(self.columns, paired)
        self.tried = len(candidates)
        self.unpaired = sorted({each.name for each in self.columns if each.paired} - {each.name for each in paired})
        listed: list[int] = []
        for model in dict.fromkeys(signal.model for signal in signals):
            of_model = [signal for signal in signals if signal.model == model]
            screen = self._screen(candidates, of_model, None)
            for _, of_kind in groupby(of_model, lambda signal: signal.kind):
                self.found += self._of_one_kind(list(of_kind), screen, listed)

    def _columns_to_pair(self, signals: Sequence[Signal]) -> list[BinnedColumn]:
        """Of too many, those that show most by themselves."""
        pairable = [column for column in self.columns if column.paired]
        if len(pairable) <= MOST_PAIRED:
            return pairable
        singles = Candidates(pairable, [])
        screen = self._screen(singles, signals, None)
        best = np.max([screen.best_scores(signal) for signal in signals], axis=0)
        return [pairable[at] for at in sorted(np.argsort(-best, kind="stable")[:MOST_PAIRED])]

    def _of_one_kind(self, signals: list[Signal], screen: Screen, listed: list[int]) -> Iterator[Found]:
        """`listed` has the numbers of the slices so far, of every kind and model, and gains the new ones."""
        candidates = screen.candidates
        own_rows = screen.rows
        outside: list[Term] = []
        for _ in range(MOST_OF_A_KIND):
            pick = self._best(signals, screen, outside)
            if pick is None:
                return
            holds = candidates[pick.number].holds
            within = self._screen(candidates, signals, _all([holds, *outside]))
            shared_rows = within.rows
            overlap = shared_rows / (own_rows + own_rows[pick.number] - shared_rows)

            wanted = []
            if shared_rows[pick.number] > _TWIN * own_rows[pick.number]:  # or it is the fringe of an earlier one
                same = [pick._replace(number=number) for number in listed if overlap[number] >= _SAME]
                wanted.append([*same[:1], pick])
            # A mild slice may hide a severe one, which a gate must see.
            is_part = (shared_rows >= _WITHIN * own_rows) & (overlap < _TWIN)
            if core := self._best(signals, within, [holds, *outside], is_part):
                wanted.append([core])
            for choices in wanted:
                for choice in choices:
                    if found := self._measured(choice, candidates, outside):
                        listed.append(choice.number)
                        yield found
                        break
            screen = screen - within
            outside.append(~holds)
        if self._best(signals, screen, outside):
            self.unfinished.append(signals[0])

    def _screen(self, candidates: Candidates, signals: Sequence[Signal], among: Term | None) -> Screen:
        terms = {term.key: term for signal in signals for term in terms_to_test(signal, self.weighting)}
        return Screen(candidates, self.weighting, tabulate(self.source, among, candidates, list(terms.values())))

    def _best(
        self, signals: list[Signal], screen: Screen, rows: list[Term], among: Array | None = None
    ) -> _Pick | None:
        """The candidate with the strongest evidence that holds, on the rows that meet all of `rows`."""
        length = _SHORTLIST if self.buckets[0].unit == "row" else _SHORTLIST_OF_ALIKE
        shortlists = [(signal, screen.shortlist(signal, self.alpha, length, among)) for signal in signals]
        best = None
        for signal, shortlist in shortlists:
            rivals = [each for each in shortlist if best is None or each.evidence > best.evidence]
            if held := rivals and self._first_that_holds(signal, rivals, screen.candidates, rows):
                best = _Pick(signal, *held)
        return best

    def _first_that_holds(
        self, signal: Signal, shortlist: list[Promising], candidates: Candidates, rows: list[Term]
    ) -> Promising | None:
        numbers = [each.number for each in shortlist]
        thresholds = -ndtri(self.alpha * signal.share * candidates.shares[numbers])
        confirmed = self._confirmed(signal, [candidates[number] for number in numbers], _all(rows))
        holding = np.flatnonzero(confirmed.scores(thresholds) >= thresholds)
        return shortlist[holding[0]] if len(holding) else None

    def _measured(self, pick: _Pick, candidates: Candidates, outside: list[Term]) -> Found | None:
        """On all of the slice's rows, against the others that are in no earlier slice. None if it fails there."""
        candidate = candidates[pick.number]
        others = _all(outside)
        confirmed = self._confirmed(pick.signal, [candidate], None if others is None else others | candidate.holds)
        share = pick.signal.share * candidates.shares[pick.number]
        threshold = -ndtri(self.alpha * share)
        score = confirmed.scores(threshold).item()
        if not score >= threshold:
            return None
        figures = figures_of(confirmed, score, threshold, self.alpha)
        if not figures.excess > 0:  # rows that were clipped say otherwise
            return None
        rows = round(confirmed.contrasts[0].inside.rows.item())
        return Found(pick.signal, candidate, rows, figures, float(ndtr(-score) / share), pick.evidence)

    def _confirmed(self, signal: Signal, slices: list[Candidate], among: Term | None) -> Confirmation:
        of_figures = [self.weighting.of_rows(term, 1) for term in (signal.raw, signal.rendering.divisor)]
        terms = {term.key: term for term in (*terms_to_test(signal, self.weighting), *of_figures)}
        buckets = [(each.bucket, each.size) for each in self.buckets]
        tables = sum_by_bucket(self.source, among, [each.holds for each in slices], buckets, list(terms.values()))

        def totals(sums: dict[str, Array], columns: slice) -> Totals:
            return Totals(signal, self.weighting, lambda term: sums[term.key][:, columns])

        return Confirmation(
            [
                BucketTotals(kind.unit, totals(sums, slice(-1)), totals(sums, slice(-1, None)))
                for kind, sums in zip(self.buckets, tables, strict=True)
            ]
        )


def _all(conditions: list[Term]) -> Term | None:
    return reduce(and_, conditions) if conditions else None
