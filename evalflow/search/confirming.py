"""Tests a few slices again from their sums by bucket, which allow for clusters, for time and for few rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.terms import Array, Term
from evalflow.intervals.distributions import as_normal_score
from evalflow.intervals.jackknife import Spread, widest
from evalflow.search.bucket_totals import BucketTotals, over_all_buckets
from evalflow.search.contrasts import Contrast, contrasts
from evalflow.search.correlation import CorrelatedContrast
from evalflow.search.screening import stands_out


@dataclass(frozen=True)
class Confirmation:
    """Arrays have a value for each slice."""

    kinds: Sequence[BucketTotals]  # of bucket

    @cached_property
    def contrasts(self) -> list[Contrast]:
        any_kind = self.kinds[0]  # all add up to the same
        return contrasts(over_all_buckets(any_kind.inside), over_all_buckets(any_kind.everything))

    @cached_property
    def first_score(self) -> Array:
        """Against the signal's first yardstick."""
        return self._score(self.contrasts[0])

    def scores(self, least: Array) -> Array:
        """The lowest against any yardstick, since a slice must exceed them all. Below `least` it may be too high."""
        first, *others = self.contrasts
        scores = np.where(stands_out(first.inside, first.everything), self.first_score, -np.inf)
        for contrast in others:
            if (scores >= least).any():
                scores = np.minimum(scores, self._score(contrast))
        return scores

    def spread(self, term: Term, divisor: Term | None) -> Spread:
        """Of a ratio of totals within the slice."""
        return widest([kind.spread_of_ratio(kind.inside, term, divisor) for kind in self.kinds])

    def _score(self, contrast: Contrast) -> Array:
        """The lowest of the screening's own, Student's for few rows, and one for each way in which rows are alike."""
        rows = contrast.inside.effective_rows
        student = as_normal_score(contrast.by_own_variance(contrast.own_variance, rows), rows - 1)
        correlated = [CorrelatedContrast(contrast, kind).score for kind in self.kinds if kind.unit != "row"]
        return np.asarray(np.min([contrast.score, student, *correlated], axis=0))
