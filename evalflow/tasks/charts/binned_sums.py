"""Sums of some terms, along the fine bins of another. Lorenz curves and means by prediction are read from them."""

from typing import NamedTuple

from evalflow.core.effective_size import effective_size
from evalflow.engine.replicates import FULL, SQUARED
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.tasks.charts.binning import BINS, Histogram, ascending, leading_bits, value_of


class BinnedSums(NamedTuple):
    """Of the whole dataset, by the bins of `leading_bits`. Nothing may be read before the summary's `wait()`."""

    weights: Value
    totals: list[Value]

    @classmethod
    def by(cls, data: Summary, order: Term, *terms: Term) -> "BinnedSums":
        place = apply(leading_bits, order)
        return cls(data.tally(place, BINS), [data.tally(place, BINS, term) for term in terms])

    @property
    def effective_rows(self) -> float:
        return float(effective_size(self.weights[FULL, 0].sum(), self.weights[SQUARED, 0].sum()))

    def histogram(self) -> Histogram:
        return Histogram.of_tally(self.weights[FULL, 0])

    def ascending(self) -> tuple[Array, Array, Array, list[Array]]:
        """Of the occupied bins: their middles, weights, squared weights and totals."""
        bins = ascending(self.weights[FULL, 0])
        totals = [total[FULL, 0, bins] for total in self.totals]
        return value_of(bins), self.weights[FULL, 0, bins], self.weights[SQUARED, 0, bins], totals
