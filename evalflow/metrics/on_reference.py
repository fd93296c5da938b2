"""A metric's values on the reference dataset, in the order of the evaluated dataset's slices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.data.slicing import Slicing, find_slices
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import Limits
from evalflow.intervals.estimates import Estimate, Stated

_ABSENT = "it has no row in this slice"


@dataclass(frozen=True)
class Counterpart:
    """The slicing of the reference that one of the evaluated dataset is compared with.

    It has the same columns, less those that are cut into periods: this week has no namesake in last quarter.
    """

    own: Slicing
    slicing: Slicing

    @cached_property
    def positions(self) -> Array:
        """Of each own slice among the reference's; −1 where that has no rows."""
        columns = self.slicing.spec.names
        wanted = [{column: each[column] for column in columns} for each in self.own.slices]
        found = find_slices(wanted, self.slicing.slices)
        return np.where(self.slicing.rows[found] > 0, found, -1)

    @cached_property
    def is_absent(self) -> Array:
        return self.positions < 0

    @property
    def unmatched(self) -> list[int]:
        """The reference's slices that the evaluated dataset lacks."""
        return [*np.setdiff1d(np.flatnonzero(self.slicing.rows), self.positions).tolist()]

    def picked(self, of_reference: Array, if_absent: float = np.nan) -> Array:
        return np.where(self.is_absent, if_absent, of_reference[self.positions])


@dataclass(frozen=True)
class OnReference:
    """An `Uncertain`."""

    estimate: Estimate | Stated  # by the reference's own slices
    counterpart: Counterpart

    @property
    def value(self) -> Array:
        return self.counterpart.picked(self.estimate.value)

    @cached_property
    def undefined(self) -> list[str | None]:
        return [_ABSENT if at < 0 else self.estimate.undefined[at] for at in self.counterpart.positions.tolist()]

    @property
    def unvarying(self) -> Array:
        return self.counterpart.picked(self.estimate.unvarying, if_absent=False)

    def limits(self, alpha: float) -> Limits:
        low, high = self.estimate.limits(alpha)
        return self.counterpart.picked(low), self.counterpart.picked(high)
