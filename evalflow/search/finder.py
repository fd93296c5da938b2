"""Finds the slices, model by model and kind by kind.

1. One pass sums each signal in tables of bins, from which every candidate gets a score.
2. The best few are tested again from their sums by bucket. The first that holds is taken.
3. Its rows are set aside, so that its near twins have nothing left to show, and the search goes on among the others.
"""

from collections.abc import Sequence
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
from evalflow.search.bucket_totals import BucketTotals
from evalflow.search.candidates import Candidate, Candidates
from evalflow.search.conditions import BinnedColumn
from evalflow.search.confirming import Confirmation
from evalflow.search.passes import sum_by_bucket, tabulate
from evalflow.search.picking import FoundValues, found_values
from evalflow.search.screening import Promising, Screen, SliceRanking, by_evidence, by_severity, terms_to_test
from evalflow.search.signals import Signal
from evalflow.search.totals import Totals, Weighting

_MOST_OF_A_KIND = 10  # slices for one model; each costs a few passes
_MOST_ROUNDS = 30  # with those that only merge a twin
_MOST_PAIRED = 30  # columns, which have 435 pairs; time and memory grow with those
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
    number: int
    candidate: Candidate
    rows: int
    values: FoundValues
    p_value: float
    merit: float  # to sort by


class _Pick(NamedTuple):
    signal: Signal
    number: int
    merit: float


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
        for model in dict.fromkeys(signal.model for signal in signals):
            of_model = [signal for signal in signals if signal.model == model]
            screen = self._screen(candidates, of_model, None)
            for _, of_kind in groupby(of_model, lambda signal: (signal.kind, signal.errors)):
                self._of_one_kind(list(of_kind), screen)

    def _columns_to_pair(self, signals: Sequence[Signal]) -> list[BinnedColumn]:
        """Of too many, those that show most by themselves."""
        pairable = [column for column in self.columns if column.paired]
        if len(pairable) <= _MOST_PAIRED:
            return pairable
        singles = Candidates(pairable, [])
        screen = self._screen(singles, signals, None)
        best = np.max([screen.best_scores(signal) for signal in signals], axis=0)
        return [pairable[at] for at in sorted(np.argsort(-best, kind="stable")[:_MOST_PAIRED])]

    def _of_one_kind(self, signals: list[Signal], screen: Screen) -> None:
        """`screen` is of all rows. In each round it loses those of one more slice."""
        candidates = screen.candidates
        own_rows = screen.rows
        # Once the worst rows are set aside, ordinary ones would stand out from the best.
        eligible = {signal: screen.standing_out(signal) for signal in signals}
        taken: list[Candidate] = []
        before = len(self.found)
        while pick := self._best(eligible, screen, outside := [~each.holds for each in taken]):
            if len(self.found) - before >= _MOST_OF_A_KIND or len(taken) == _MOST_ROUNDS:
                # Large, mild slices have the strongest evidence, and must not keep a gate from seeing a severe one.
                if severest := self._best(eligible, screen, outside, by_severity):
                    self._list_first_of([severest._replace(merit=0)], candidates, outside)
                self.unfinished.append(signals[0])
                return
            holds = candidates[pick.number].holds
            within = self._screen(candidates, signals, _all([holds, *outside]))
            overlap = within.rows / (own_rows + own_rows[pick.number] - within.rows)
            is_mostly_new = within.rows[pick.number] > _TWIN * own_rows[pick.number]
            if is_mostly_new and self._holds_clear_of(taken, pick, candidates):
                same = [pick._replace(number=each.number) for each in self.found if overlap[each.number] >= _SAME]
                self._list_first_of([*same[:1], pick], candidates, outside)

            # A mild slice may hide a severe one, which a gate must see.
            is_part = (within.rows >= _WITHIN * own_rows) & (overlap < _TWIN)
            parts = {signal: marked & is_part for signal, marked in eligible.items()}
            if part := self._best(parts, within, [holds, *outside]):
                self._list_first_of([part], candidates, outside)
            screen = screen - within
            taken.append(candidates[pick.number])

    def _holds_clear_of(self, taken: list[Candidate], pick: _Pick, candidates: Candidates) -> bool:
        """An edge between two cuts leaves a strip of bad rows beside its slice, which a wider slice would claim."""
        if not taken:
            return True
        clear = reduce(and_, (~each.with_margins.holds for each in taken))
        # The other rows in the strips stay in, so that some row is always left.
        rows = [*(~each.holds for each in taken), clear | ~candidates[pick.number].holds]
        return bool(self._first_that_holds(pick.signal, [Promising(pick.number, pick.merit)], candidates, rows))

    def _list_first_of(self, picks: list[_Pick], candidates: Candidates, outside: list[Term]) -> None:
        measured = (self._measured(pick, candidates, outside) for pick in picks)
        if found := next(filter(None, measured), None):
            self.found.append(found)

    def _screen(self, candidates: Candidates, signals: Sequence[Signal], among: Term | None) -> Screen:
        terms = {term.key: term for signal in signals for term in terms_to_test(signal, self.weighting)}
        return Screen(candidates, self.weighting, tabulate(self.source, among, candidates, list(terms.values())))

    def _best(
        self, eligible: dict[Signal, Array], screen: Screen, rows: list[Term], ranking: SliceRanking = by_evidence
    ) -> _Pick | None:
        """Of the candidates that are marked for each signal, the best that holds on the rows that meet `rows`."""
        length = _SHORTLIST if self.buckets[0].unit == "row" else _SHORTLIST_OF_ALIKE
        best = None
        for signal, marked in eligible.items():
            shortlist = screen.shortlist(signal, self.alpha, length, marked, ranking)
            rivals = [each for each in shortlist if best is None or each.merit > best.merit]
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
        values = found_values(confirmed, score, threshold, self.alpha)
        if not values.excess > 0:  # rows that were clipped say otherwise
            return None
        rows = round(confirmed.contrasts[0].inside.rows.item())
        return Found(pick.signal, pick.number, candidate, rows, values, float(ndtr(-score) / share), pick.merit)

    def _confirmed(self, signal: Signal, slices: list[Candidate], among: Term | None) -> Confirmation:
        of_values = [self.weighting.of_rows(term, 1) for term in (signal.raw, signal.as_metric.divisor)]
        terms = {term.key: term for term in (*terms_to_test(signal, self.weighting), *of_values)}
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
