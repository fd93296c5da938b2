"""How far a slice exceeds one yardstick, as a standard normal score that can be trusted far out in its tail."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.terms import Array, Term
from evalflow.search.signals import Yardstick
from evalflow.search.totals import Totals


@dataclass(frozen=True)
class Contrast:
    """Two variances are tried, and the larger counts.

    The slice's own fails where it lacks rare rows by chance. That of all rows fails where the slice varies more.
    """

    yardstick: Yardstick
    inside: Totals
    everything: Totals

    @cached_property
    def rest(self) -> Totals:
        return self.everything - self.inside

    @cached_property
    def times(self) -> Array:
        """Where the other rows do well, the slice need only exceed them."""
        return np.where(self.rest.value > 0, self.yardstick.times, min(self.yardstick.times, 1))

    @cached_property
    def factor(self) -> Array:
        """Turns the other rows' total into that which the slice must exceed."""
        return self.factor_of(self.inside, self.rest)

    def factor_of(self, inside: Totals, rest: Totals) -> Array:
        """Other rows that have no scale, as where the baseline is flawless, explain nothing."""
        scale = self.yardstick.scale
        of_rest = rest.weighted(scale)
        return np.where(of_rest > 0, self.times * inside.weighted(scale) / of_rest, 0)

    @cached_property
    def excess(self) -> Array:
        return np.asarray(self.inside.value - self.factor * self.rest.value)

    @cached_property
    def pooled_variance(self) -> Array:
        variance = self.yardstick.variance
        dispersion = _own_variance(self.everything) / self.everything.stated_variance(variance)
        stated = self.inside.stated_variance(variance) + self.factor**2 * self.rest.stated_variance(variance)
        return np.asarray(dispersion * stated)

    @cached_property
    def own_variance(self) -> Array:
        """If the rows are independent."""
        return np.asarray(_own_variance(self.inside) + self.factor**2 * _own_variance(self.rest))

    @cached_property
    def score(self) -> Array:
        """If the rows are independent, and many."""
        by_own = self.by_own_variance(self.own_variance, self.inside.effective_rows)
        return np.asarray(np.minimum(np.fmin(self.by_variance(self.pooled_variance), by_own), self._by_signs))

    def by_variance(self, variance: Array) -> Array:
        """`variance` is the one that the excess has if the slice is ordinary."""
        return np.asarray(self.excess * self._damping / np.sqrt(variance))

    def by_own_variance(self, variance: Array, units: Array) -> Array:
        """`variance` is the one that the slice's independent `units` show."""
        signal = self.inside.signal
        if signal.is_amount:  # it would be smaller if the slice were ordinary, as a Poisson count's is
            return self.by_variance(variance / self._ratio_to_ordinary)
        t = self.by_variance(variance)
        # A sample that misses a long tail has too high a mean and too small a variance. Hall (1992) allows for that.
        skew = signal.skew / np.sqrt(units)
        return np.where(np.isfinite(t), t + skew * (2 * t**2 + 1) / 6 + skew**2 * t**2 * t / 27, t)

    @cached_property
    def _ratio_to_ordinary(self) -> Array:
        """Of an amount: the slice's, to that which it would have if it were like the other rows."""
        base = self.inside.signal.base
        predicted = 0 if base is None else self.inside.weighted(base)
        ordinary = np.maximum(self.inside.value - self.excess / (1 + self.factor), 0)
        return np.asarray((predicted + self.inside.value) / (predicted + ordinary))

    @cached_property
    def _damping(self) -> Array | float:
        """Amounts are skewed. This turns their normal score into the root of Poisson's likelihood ratio."""
        if not self.inside.signal.is_amount:
            return 1.0
        ratio = np.clip(self._ratio_to_ordinary, 1.0001, 1e12)  # within which floats can compute it
        return np.asarray(np.sqrt(2 * (ratio * np.log(ratio) - ratio + 1)) / (ratio - 1))

    @property
    def _by_signs(self) -> Array | float:
        """Two models may differ in one slice alone. The signs of its differences must then show it (McNemar's test).

        It must also be more than a few rare events that did not occur.
        """
        signal = self.inside.signal
        if signal.kind != "regressed" or self.yardstick.times:
            return np.inf
        if isinstance(signal.one_event, Term):
            one_event = self.inside.weighted(signal.one_event, 2)
        else:
            one_event = signal.one_event * self.inside.weighted(None, 2)
        return self.by_variance(np.maximum(self.inside.squares_about(0), self.excess * one_event / self.inside.weight))


def contrasts(inside: Totals, everything: Totals) -> list[Contrast]:
    return [Contrast(yardstick, inside, everything) for yardstick in inside.signal.yardsticks]


def _own_variance(totals: Totals) -> Array:
    return totals.squares_about(totals.value / totals.weight)
