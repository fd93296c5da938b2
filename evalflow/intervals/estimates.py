"""A metric's values over the slices of one slicing, with their intervals."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from evalflow.engine.remarks import EventCount
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import (
    Limits,
    clopper_pearson,
    count_limits,
    critical,
    natural_scale_limits,
    no_limits,
    score_limits,
)
from evalflow.intervals.long_tails import long_tail_limits
from evalflow.intervals.resampling import Resampling

_NO_EVENT = 1e-6  # of one event: less is rounding


class Uncertain(Protocol):
    """Arrays over slices. NaN stands for an undefined value, and for a missing limit."""

    @property
    def value(self) -> Array: ...

    @property
    def unvarying(self) -> Array:
        """Where a few rows that are all alike give an interval that proves nothing."""

    def limits(self, alpha: float) -> Limits:
        """Two-sided, at confidence 1 − alpha."""


@dataclass(frozen=True)
class IfWrong:
    """For a model without any error: the metric would move by `whole` × share ** `power` if a share of rows erred."""

    whole: Array
    power: Array  # 1 for a mean, and ½ for the root of one


@dataclass(frozen=True)
class IfTiesShared:
    """Where tied scores keep a threshold from meeting its rule exactly. The flags are those of the `Tie`."""

    change: Array  # in the value, if the tied rows were shared between the labels so as to meet it
    is_far: bool
    breaks_rule: bool


@dataclass(frozen=True)
class Estimate:
    value: Array
    undefined: list[str | None]
    rests_on: Array | None = None  # about how many rows decide the value
    outputs_read: frozenset[str] | None = None  # the model's columns that the formula read, if that is known
    resampling: Resampling | None = None
    best_value: float = 0.0  # that a perfect model would get
    if_wrong: IfWrong | None = None
    if_ties_shared: IfTiesShared | None = None
    # Where one rule has left the models at different rates: the change in the value if it were met on these rows.
    change_at_one_rate: Array | None = None

    @classmethod
    def lacking(cls, slices: int, reason: str) -> "Estimate":
        """Undefined in every slice."""
        return cls(np.full(slices, np.nan), [reason] * slices)

    def with_more_rows(self, size_factor: Array) -> Self:
        if self.resampling is None:
            return self
        return replace(self, resampling=replace(self.resampling, size_factor=size_factor))

    @property
    def reads_model(self) -> bool:
        return self.outputs_read != frozenset()

    @property
    def unvarying(self) -> Array:
        resampling = self.resampling
        if resampling is None or not resampling.may_have_long_tails:
            return np.zeros(len(self.value), dtype=bool)
        return resampling.is_unvarying(resampling.spread)

    @property
    def led_by_outliers(self) -> Array:
        """Where very few buckets make up the variance."""
        resampling = self.resampling
        if resampling is None or not resampling.may_have_long_tails:
            return np.zeros(len(self.value), dtype=bool)
        return resampling.is_led_by_outliers(resampling.spread)

    @property
    def is_flawless(self) -> Array:
        """Where every row is exactly right, so that nothing shows how large an error would be."""
        resampling = self.resampling
        if resampling is None or not resampling.may_have_long_tails:
            return np.zeros(len(self.value), dtype=bool)
        return np.asarray((resampling.spread.error == 0) & (self.value == self.best_value))

    def limits(self, alpha: float) -> Limits:
        """The interval that suits the kind of value, adjusted by the formula's remarks."""
        resampling = self.resampling
        if resampling is None or resampling.remarks.reads_extreme:
            return no_limits(self.value)
        t = critical(alpha, resampling.df(resampling.spread))
        if resampling.is_bounded:
            low, high = self._between_two_bounds(resampling, alpha, t)
        elif count := resampling.remarks.event_count:
            low, high = self._of_event_count(resampling, count, alpha)
        elif resampling.counts_rows:
            low, high = score_limits(self.value, resampling.spread.error, resampling.one_row_effect, t)
        elif resampling.remarks.is_near_normal:
            low, high = natural_scale_limits(self.value, t * resampling.spread.error, *resampling.range)
        else:
            low, high = self._with_long_tails(resampling, alpha, t)

        least_below, least_above = resampling.least_errors * critical(alpha)
        low = np.minimum(low, self.value - least_below) - resampling.bias[0]
        high = np.maximum(high, self.value + least_above) + resampling.bias[1]
        return np.maximum(low, resampling.range[0]), np.minimum(high, resampling.range[1])

    def limits_if_infinite(self, alpha: float) -> Limits:
        """Where the estimate is infinite, the data may still rule out every value on one side of a limit."""
        resampling = self.resampling
        if resampling is None or resampling.remarks.limits_if_infinite is None:
            return no_limits(self.value)
        return resampling.remarks.limits_if_infinite(resampling.independent_trials, alpha)

    def _with_long_tails(self, resampling: Resampling, alpha: float, t: Array) -> Limits:
        low, high = long_tail_limits(self.value, resampling.spread, t, *resampling.range)
        if not (is_constant := resampling.spread.error == 0).any():
            return low, high
        unseen = np.where(is_constant, self.unseen_rows_arm(alpha), 0)
        return low - unseen, high + unseen

    def unseen_rows_arm(self, alpha: float) -> Array:
        """Where all rows are alike: how far the value could be moved by other rows, so rare that none was drawn.

        NaN, and so no interval, where nothing shows how large their errors would be.
        """
        assert self.resampling
        unseen_share = share_missed_by(self.resampling.independent_trials, alpha)
        # Their errors are taken to be twice the others': a share p of them moves v to (1 − p) v + 2 p v, or by p v.
        arm = unseen_share * abs(self.value - self.best_value)
        if_flawless = self.if_wrong.whole * unseen_share**self.if_wrong.power if self.if_wrong else np.nan
        arm = np.where(self.value == 0, np.nan, arm)  # a sum of nothing does not show how large its terms would be
        return np.where(self.value == self.best_value, if_flawless, arm)

    def arms_of_missed_rows(self, alpha: float) -> Array:
        """Down and up, between two bounds: how far rows at the end of the range, so rare that none was drawn, would go.

        That is the interval of a flawless model, and a nearly flawless one must not be surer.
        """
        assert self.resampling
        start, end = self.resampling.range
        missed_share = (
            0 if self.resampling.remarks.has_remote_end else share_missed_by(self.resampling.row_trials, alpha)
        )
        return np.asarray(missed_share * np.array([self.value - start, end - self.value]))

    def _of_event_count(self, resampling: Resampling, count: EventCount, alpha: float) -> Limits:
        """From the events, or from the rows without one where those are fewer."""
        spread = resampling.spread
        error = spread.error * critical(alpha, resampling.df_of_design(spread)) / critical(alpha)
        is_mirrored = self.value > count.ceiling / 2
        rarer = np.where(is_mirrored, np.maximum(count.ceiling - self.value, 0), self.value)
        # Where there is no event at all, the first ones may be a whole cluster's.
        has_no_event = rarer < count.per_event * _NO_EVENT
        per_trial = count.per_event * resampling.effective_rows / resampling.independent_trials
        per_event = np.where(has_no_event, per_trial, count.per_event / resampling.size_factor)
        low, high = count_limits(rarer, error, per_event, alpha)
        high = np.minimum(high, count.ceiling)
        limits = np.where(is_mirrored, (count.ceiling - high, count.ceiling - low), (low, high))
        low, high = np.where(np.isnan(error), np.nan, limits)
        return low, high

    def _between_two_bounds(self, resampling: Resampling, alpha: float, t: Array) -> Limits:
        """On the logit scale; or, for a value that counts rows or shows no variation, Korn and Graubard's (1998)."""
        start, end = resampling.range
        width = end - start
        usual_low, usual_high = natural_scale_limits(self.value, t * resampling.spread.error, start, end)
        least_below, least_above = self.arms_of_missed_rows(alpha)
        usual_low = np.minimum(usual_low, self.value - least_below)
        usual_high = np.maximum(usual_high, self.value + least_above)
        share = np.clip((self.value - start) / width, 0, 1)
        z = critical(alpha)
        # The binomial sample that has this standard error, made smaller where that error has few degrees of freedom.
        trials = share * (1 - share) * np.square(width / resampling.spread.error * z / t)
        is_inside = abs(share - 0.5) < 0.5 - 1e-13  # of the range, by more than rounding
        varies = np.isfinite(trials) & (trials > 0) & is_inside
        if varies.all() and not resampling.counts_rows:
            return usual_low, usual_high
        low, high = clopper_pearson(share, np.where(varies, trials, resampling.independent_trials), alpha)
        # Errors that happen to fall on light rows, or to spare a rare class, understate the variance. So each arm is
        # at least that of Wilson's interval for no errors at all: z² / (n + z²), with n = width / one_row_effect.
        least = z**2 * resampling.one_row_effect / (width + z**2 * resampling.one_row_effect)
        low = np.minimum(low, share * (1 - least))
        high = np.maximum(high, share + (1 - share) * least)
        is_binomial = ~varies | (resampling.one_row_effect > 0)
        low = np.where(is_binomial, start + low * width, usual_low)
        high = np.where(is_binomial, start + high * width, usual_high)
        return low, high


def share_missed_by(trials: Array, alpha: float) -> Array:
    """The upper limit of a share of which so many trials showed nothing, as in Clopper and Pearson."""
    return np.asarray(1 - (alpha / 2) ** (1 / trials))


@dataclass(frozen=True)
class Stated:
    """Values whose intervals were made elsewhere: by a fit, or by an earlier run."""

    value: Array
    undefined: list[str | None]
    low: Array
    high: Array
    alpha: float
    df: Array | float = np.inf

    @property
    def unvarying(self) -> Array:
        return np.zeros(len(self.value), dtype=bool)

    def with_more_rows(self, size_factor: Array) -> Self:
        df = self.df * size_factor
        low, high = self._stretched(critical(self.alpha, df) / critical(self.alpha, self.df) / np.sqrt(size_factor))
        return replace(self, low=low, high=high, df=df)

    def limits(self, alpha: float) -> Limits:
        if alpha == self.alpha:
            return self.low, self.high
        return self._stretched(critical(alpha, self.df) / critical(self.alpha, self.df))

    def _stretched(self, by: Array) -> Limits:
        return self.value - (self.value - self.low) * by, self.value + (self.high - self.value) * by
