"""The sums over a set of rows from which a signal is tested."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import NamedTuple

import numpy as np

from evalflow.core.columns import ROW
from evalflow.core.effective_size import effective_size
from evalflow.engine.terms import Array, Term, apply
from evalflow.search.signals import Signal

_ONE = apply(np.ones_like, Term(ROW))


class Weighting(NamedTuple):
    """None stands for 1 in every row."""

    weight: Term | None
    frequency: Term | None  # the rows that a row stands for; under 1 where a cross-validation repeats it
    # As when negatives were sampled. A slice's own weights then show less than its variance if it lacks one class.
    depends_on_target: bool = False

    def of_rows(self, term: Term | None, power: int) -> Term:
        """The term times the weight to that power."""
        factors = [each for each in (term, *[self.weight] * power, self.frequency) if each is not None]
        return reduce(mul, factors) if factors else _ONE


@dataclass(frozen=True)
class Totals:
    """Of one signal. Each is an array over slices, or over buckets and slices."""

    signal: Signal
    weighting: Weighting
    sum_of: Callable[[Term], Array]

    def weighted(self, term: Term | None, power: int = 1) -> Array:
        return self.sum_of(self.weighting.of_rows(term, power))

    @property
    def rows(self) -> Array:
        return self.weighted(None, 0)

    @property
    def weight(self) -> Array:
        return self.weighted(None)

    @property
    def value(self) -> Array:
        return self.weighted(self.signal.values)

    @property
    def effective_rows(self) -> Array:
        return effective_size(self.weight, self.weighted(None, 2))

    def squares_about(self, centre: Array | float) -> Array:
        """The variance of `value`, if the rows are independent and have this mean."""
        values = self.signal.values
        squares = self.weighted(np.square(values), 2)
        return np.maximum(squares - 2 * centre * self.weighted(values, 2) + centre**2 * self.weighted(None, 2), 0)

    def stated_variance(self, variance: Term | None) -> Array:
        """Up to a factor."""
        return self.weighted(variance, 1 if self.weighting.depends_on_target else 2)

    def changed(self, change: Callable[[Array], Array]) -> "Totals":
        return Totals(self.signal, self.weighting, lambda term: change(self.sum_of(term)))

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(self.signal, self.weighting, lambda term: self.sum_of(term) - other.sum_of(term))


def terms_read(signal: Signal, weighting: Weighting, read: Callable[[Totals], object]) -> list[Term]:
    """Those whose sums a function asks for. As with formulas, a call with placeholders shows them."""
    asked: dict[str, Term] = {}

    def placeholder(term: Term) -> Array:
        asked[term.key] = term
        return np.ones(1)

    read(Totals(signal, weighting, placeholder))
    return list(asked.values())
