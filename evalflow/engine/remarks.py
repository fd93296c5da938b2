"""What a formula says about its value, beyond the number. Arrays have a value for each slice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.replicates import FULL, effective_count
from evalflow.engine.terms import Array, Value

# From the number of independent trials and 1 − the confidence: the lowest and the highest value that the data allow.
OneSidedLimits = Callable[[Array, float], tuple[Array, Array]]

# A reason for which no gate skips a slice: the value is not lacking, but too bad to be written down.
OVERFLOW = "the errors are too large to square"


class OrderStatistics(NamedTuple):
    """The value is a quantile, whose limits are among the values around it."""

    level: float
    quantile: Array
    ranks: Array  # by slice, rising from 0 to one more than the rows
    values: Array  # at those ranks; the first and the last are infinite
    share_below: Value  # of the weight at or below the quantile, by replicate and slice


class EventCount(NamedTuple):
    """The value is in proportion to a count of events."""

    per_event: Array  # how far one more event moves it
    ceiling: Array  # the value if every row were an event; infinite where a row can hold any number of them


@dataclass
class Remarks:
    reasons: list[tuple[Array, str]] = field(default_factory=list)  # where the value is undefined, and why
    trials: Any = np.inf  # the value is no surer than a proportion of so many rows; see `rests_on`
    one_row_effect: Any = 0.0  # how far one row moves a value that counts rows
    may_be_partly_right: bool = False  # a row mostly moves it by less than that
    one_event_effect: Any = 0.0  # how far one rare event would move a difference between two models that disagree on it
    bias_below: Any = 0.0  # added to the lower arm of the interval; see `widen`
    bias_above: Any = 0.0
    least_arms: tuple[Any, Any] = (0.0, 0.0)  # down and up, at two standard errors; see `span`
    is_near_normal: bool = False  # as a logistic coefficient is, however few the events
    has_remote_end: bool = False  # its range ends far beyond usual errors, so missed rows are not taken to lie there
    reads_extreme: bool = False  # leaving out buckets says nothing of how a maximum varies
    event_count: EventCount | None = None
    order_statistics: OrderStatistics | None = None
    range: tuple[float, float] | None = None  # in place of the metric's; see `lies_within`
    limits_if_infinite: OneSidedLimits | None = None


class Remarking:
    """The methods of a summary through which a formula makes its remarks. They take results, as formulas have them."""

    remarks: Remarks
    shape: tuple[int, int]  # of a result

    def undefined_where(self, condition: Array, reason: str) -> None:
        self.remarks.reasons.append((self._on_all_rows(condition), reason))

    def lies_within(self, low: float, high: float) -> None:
        """For a metric whose range depends on its arguments or on the data. It chooses the kind of interval."""
        self.remarks.range = low, high

    def share(self, part: Value, whole: Value, if_empty: str = "there are no rows") -> Value:
        """`part / whole` for totals that count rows. Its interval stays honest at 0, at 1 and with few rows."""
        self.undefined_where(whole <= 0, if_empty)
        self.rests_on(whole, discrete=True)
        return part / whole

    def rests_on(self, total: Value, *, discrete: bool = False, scale: Any = 1.0) -> None:
        """The value is no surer than a proportion of the rows in `total`.

        If it is `discrete`, one more of them judged wrongly moves it by about `scale` / their number.
        """
        trials = effective_count(total)
        self.remarks.trials = np.fmin(self.remarks.trials, trials)
        if discrete:
            self.remarks.one_row_effect = np.fmax(self.remarks.one_row_effect, self._on_all_rows(scale / trials))

    def counts_events(self, *, per_event: Value, ceiling: Value = np.inf) -> None:
        """The value is a multiple of a count of events, so its interval is exact however few there are."""
        self.remarks.event_count = EventCount(self._on_all_rows(per_event), self._on_all_rows(ceiling))

    def gives_partial_credit(self) -> None:
        """A row counts as one trial, but may be right in part, as in some of its tags."""
        self.remarks.may_be_partly_right = True

    def rests_on_events(self, per_event: Value) -> None:
        """A lower chance of a rare event scores better on every row where it did not occur, which proves nothing.

        So two models are not told apart until their difference is worth a few events.
        """
        self.remarks.one_event_effect = self._on_all_rows(per_event)

    def span(self, *, below: Value, above: Value) -> None:
        """At two standard errors the interval reaches at least this far, whatever the replicates show."""
        self.remarks.least_arms = self._on_all_rows(below), self._on_all_rows(above)

    def widen(self, *, below: Any = 0.0, above: Any = 0.0) -> None:
        """Lengthen the interval's arms, for a bias that resampling cannot see. Of several, the largest counts."""
        self.remarks.bias_below = np.fmax(self.remarks.bias_below, self._on_all_rows(below))
        self.remarks.bias_above = np.fmax(self.remarks.bias_above, self._on_all_rows(above))

    def _on_all_rows(self, values: Value) -> Array:
        return np.asarray(np.broadcast_to(values, self.shape)[FULL])
