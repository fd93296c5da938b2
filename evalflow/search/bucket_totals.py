"""The sums of a few slices by bucket, and the jackknife over those buckets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.grouping import TimeLayout, Unit
from evalflow.engine.terms import Array, Term
from evalflow.intervals.jackknife import Deviations, Spread
from evalflow.search.totals import Totals

_NO_ROWS = 1e-9  # a repeated row counts as a fraction, so a difference of counts may leave a trace


@dataclass(frozen=True)
class BucketTotals:
    """Of one kind of bucket. Arrays are by bucket and slice."""

    unit: Unit
    inside: Totals
    everything: Totals

    @property
    def rest(self) -> Totals:
        return self.everything - self.inside

    @cached_property
    def spread_of_rest(self) -> Spread:
        """Of the signal's mean outside each slice."""
        return self.spread_of_ratio(self.rest, self.rest.signal.values, None)

    def spread_of_ratio(self, part: Totals, term: Term, divisor: Term | None) -> Spread:
        """Of the total of `term` over that of `divisor`, or else over the weight."""
        total = over_all_buckets(part)
        left = total - part
        value = total.weighted(term) / total.weighted(divisor)
        return self.spread(left.weighted(term) / left.weighted(divisor), value, part)

    def spread(self, replicates: Array, value: Array, part: Totals) -> Spread:
        """By the jackknife over the buckets in which that part has rows."""
        slices = len(value)
        in_time = TimeLayout(lasts_a_while=np.ones(slices, dtype=bool), time_point=np.full((1, slices), -1))
        layout = in_time if self.unit == "time" else None
        return Deviations.of_replicates(replicates, value, part.rows > _NO_ROWS, layout).spread


def over_all_buckets(by_bucket: Totals) -> Totals:
    return by_bucket.changed(lambda sums: sums.sum(axis=0))
