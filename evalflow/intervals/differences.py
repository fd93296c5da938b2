"""Differences between two estimates: paired where they come from the same rows, and unpaired otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.occupancy import units_filling
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import Limits, critical, no_limits, score_limits, two_sided_p
from evalflow.intervals.estimates import Estimate, Uncertain, share_missed_by
from evalflow.intervals.jackknife import Spread
from evalflow.intervals.long_tails import skewed_arm
from evalflow.intervals.resampling import Resampling

# These two are tuned on the simulation of few disagreements in benchmarks/uncertainty.
_FEW_DISAGREEMENTS = 50  # below this, the rows that differ are too few to show the difference's variance
_UNSEEN_ROW_DEVIATIONS = 5  # a disagreement that was not drawn is taken to be at most so many standard deviations
# Up to so many partial disagreements show nothing of how large one can be. Tuned on benchmarks/uncertainty/tags.py.
_WHOLE_STEPS = 5
# Where no event occurs, two models' losses differ by the gap between their chances, and one event would move that by
# the log of their ratio. This allows for a thousandfold ratio; see tests/intervals/test_rare_events.py.
_MOST_LOG_RATIO = 7


@dataclass(frozen=True)
class Paired:
    """Model − `baseline_factor` × baseline, on the same rows."""

    model: Estimate
    baseline: Estimate
    disagreements: Array  # the rows on which the two models' outputs differ
    baseline_factor: Array | float = 1.0

    @cached_property
    def value(self) -> Array:
        return np.asarray(self.model.value - self.baseline_factor * self.baseline.value)

    @property
    def unvarying(self) -> Array:
        if not self._has_interval or not self._of_model.may_have_long_tails:
            return np.zeros(len(self.value), dtype=bool)
        either = self.model.unvarying | self.baseline.unvarying
        is_equal = self._of_model.is_unvarying(self._spread) & (self.value == 0)  # any other difference gives a scale
        return np.where(self._disagree_seldom, either, is_equal)

    def limits(self, alpha: float) -> Limits:
        """Student's interval, or a score interval where single rows matter; then widened for what went unseen."""
        if not self._has_interval:
            return no_limits(self.value)
        t = critical(alpha, self._df)
        low, high = score_limits(self.value, self._spread.error, self._one_row_effect, t)
        below = self.value - low
        above = high - self.value
        below, above = np.minimum([below, above], self._sign_test_arm(alpha))
        if self._of_model.remarks.may_be_partly_right:  # only whole steps make the variance fall so fast towards 0
            below, above = np.maximum([below, above], t * self._spread.error)
        if not (self._of_model.counts_rows or self._of_model.remarks.is_near_normal):
            below, above = np.maximum([below, above], self._skewed_arms(t))
        if self._of_model.may_have_long_tails:
            below, above = self._allow_for_equal_models(below, above, alpha)
        if np.any(self._of_model.one_event_effect):
            below, above = np.maximum([below, above], self._unseen_events_arm(alpha))
        if self._unseen_variance.any():
            below, above = np.hypot([below, above], critical(alpha) * np.sqrt(self._unseen_variance))
        limits = self.value - below, self.value + above
        return self._within_range(limits, alpha) if self._of_model.is_bounded else limits

    @property
    def p_value(self) -> Array:
        """Of no difference. It leaves out the allowances for skew and range, which gates get from the limits."""
        if not self._has_interval:
            return no_limits(self.value)[0]
        # The standard error that the limits take at a difference of 0.
        error = np.maximum(self._spread.error, np.sqrt(abs(self.value)) * np.sqrt(self._one_row_effect))
        error = np.maximum(error, self._unseen_events_arm(0.05) / critical(0.05))  # that arm, as a standard error
        unseen_below, unseen_above = self._unseen_variance
        unseen_towards_zero = np.where(self.value > 0, unseen_below, unseen_above)
        error = np.hypot(error, np.sqrt(unseen_towards_zero))
        return np.where(self.value == 0, 1.0, two_sided_p(self.value / error, self._df))

    @property
    def _has_interval(self) -> bool:
        return all(
            each.resampling and not each.resampling.remarks.reads_extreme for each in (self.model, self.baseline)
        )

    @property
    def _of_model(self) -> Resampling:
        assert self.model.resampling
        return self.model.resampling

    @property
    def _of_baseline(self) -> Resampling:
        assert self.baseline.resampling
        return self.baseline.resampling

    @cached_property
    def _spread(self) -> Spread:
        pairs = zip(self._of_model.deviations, self._of_baseline.deviations, strict=True)
        return self._of_model.widest_of([own.spread_less(other, self.baseline_factor) for own, other in pairs])

    @cached_property
    def _df(self) -> Array:
        return np.asarray(np.fmin(self._of_model.df(self._spread), self._of_baseline.df(self._spread)))

    @cached_property
    def _disagree_seldom(self) -> Array:
        disagreements = self._disagreements_in_metric if self._of_model.bucket_sums else self.disagreements
        disagreements = disagreements * self._of_model.size_factor
        return np.asarray(disagreements < np.minimum(_FEW_DISAGREEMENTS, self._of_model.rows / 2))

    @property
    def _disagreements_in_metric(self) -> Array:
        """About how many units differ in what the metric reads, from the buckets whose sums differ."""
        pairs = zip(self._of_model.bucket_sums, self._of_baseline.bucket_sums, strict=False)
        unequal = [(own != other).any(axis=2) for own, other in pairs]
        occupied = self._of_model.bucket_weights > 0
        differing = np.any(unequal, axis=0).sum(axis=0)
        return np.where(differing < occupied.sum(axis=0), units_filling(differing, len(occupied)), np.inf)

    @cached_property
    def _one_row_effect(self) -> Array:
        """How far one more row of disagreement might move the difference.

        - A value that counts rows: by one row's worth.
        - Models that seldom disagree: as far as the most unusual row moves either value.
        - A difference that does not vary at all: by one trial's share of the range.
        - Otherwise 0, as the replicates show enough.
        """
        own = self._of_model
        other = self._of_baseline
        one_trial = 1 / np.fmin(own.independent_trials, other.independent_trials)
        is_constant = self._spread.error == 0
        if own.counts_rows:  # where nothing varies, the next disagreement may be a whole cluster's
            rows_in_a_trial = np.fmax(one_trial * np.fmin(own.trials, other.trials), 1)
            step = np.fmax(own.one_row_effect, other.one_row_effect) * np.where(is_constant, rows_in_a_trial, 1)
            return _partial_step(step, self._spread) if own.remarks.may_be_partly_right else np.asarray(step)
        step = np.where(self._disagree_seldom, np.fmax(_extreme_row(own), _extreme_row(other)), 0.0)
        size = own.range[1] - own.range[0] if own.is_bounded else abs(self.value)
        return np.where(is_constant & (step == 0), one_trial * size, step)

    def _sign_test_arm(self, alpha: float) -> Array:
        """Where every row differs alike, the rows that were missed may differ the other way, and no more is in doubt.

        Student's t allows for a variance that is poorly known. Here it has none to allow for, and with few blocks of
        time and many checks, it would let a difference of any size pass for noise.
        """
        differs_alike = (self._spread.error == 0) & (self.value != 0)
        if not differs_alike.any():
            return np.full(len(self.value), np.inf)
        trials = np.fmin(self._of_model.independent_trials, self._of_baseline.independent_trials)
        if_all_differed = self._one_row_effect * trials
        return np.where(differs_alike, 2 * share_missed_by(trials, alpha) * if_all_differed, np.inf)

    @cached_property
    def _unseen_variance(self) -> Array:
        """Down and up. What could raise the baseline would lower the difference."""
        of_model, of_baseline = (
            np.fmax(resampling.unseen_variance, self._variance_of_missed_rows(estimate))
            for estimate, resampling in ((self.model, self._of_model), (self.baseline, self._of_baseline))
        )
        return np.asarray(of_model + of_baseline[::-1] * self.baseline_factor**2)

    def _variance_of_missed_rows(self, estimate: Estimate) -> Array | float:
        """Near a bound, a few missed rows could outweigh all others. They would part the models as the seen ones do."""
        assert estimate.resampling
        if not self._of_model.is_bounded or self._of_model.counts_rows:
            return 0.0
        errors = estimate.arms_of_missed_rows(0.05) / critical(0.05)
        missed = np.fmax(np.square(errors) - np.square(estimate.resampling.spread.error), 0)
        if_unrelated = np.hypot(self._of_model.spread.error, self.baseline_factor * self._of_baseline.spread.error)
        not_shared = np.nan_to_num(np.square(self._spread.error / if_unrelated)).clip(0, 1)
        return np.asarray(missed * not_shared)

    def _unseen_events_arm(self, alpha: float) -> Array:
        """How far events that did not occur could move the difference: little, where the models hardly differ."""
        unseen = -np.log(alpha / 2)  # the exact limit of a Poisson count of 0
        difference = abs(self.model.value - self.baseline.value)
        return np.asarray(np.fmin(unseen * self._of_model.one_event_effect, _MOST_LOG_RATIO * difference))

    def _skewed_arms(self, t: Array) -> Array:
        spread = self._spread
        # Outliers that both models miss alike cancel, so only the difference's own spread matters.
        skew = np.where(self._of_model.is_led_by_outliers(spread), spread.skew, 0)
        return np.array([skewed_arm(spread.error, t, -skew), skewed_arm(spread.error, t, skew)])

    def _allow_for_equal_models(self, below: Array, above: Array, alpha: float) -> tuple[Array, Array]:
        if (has_no_width := (below == 0) & (above == 0)).any():  # equal models, and each alike on every row
            unseen = np.fmax(self.model.unseen_rows_arm(alpha), self.baseline.unseen_rows_arm(alpha))
            below = np.where(has_no_width, unseen, below)
            above = np.where(has_no_width, unseen, above)
        return below, above

    def _within_range(self, limits: Limits, alpha: float) -> Limits:
        """No difference lies beyond what the ends of the metric's range allow."""
        start, end = self._of_model.range
        baseline_ends = np.array([self.baseline_factor * start, self.baseline_factor * end]).reshape(2, -1)
        low = np.maximum(limits[0], start - baseline_ends.max(axis=0))
        high = np.minimum(limits[1], end - baseline_ends.min(axis=0))
        if (unknown := np.isnan(low) & ~np.isnan(self.value)).any():  # too few units to pair: assume the worst
            worst_low, worst_high = _combine(self.model, self.baseline, self.baseline_factor, alpha, np.add)
            return np.where(unknown, worst_low, low), np.where(unknown, worst_high, high)
        return low, high


def _partial_step(whole_step: Array, spread: Spread) -> Array:
    """The more disagreements are seen, the surer it is that the next will be of their size, and not a whole row's."""
    seen = spread.error / np.sqrt(spread.influential)
    return np.asarray(np.fmin(whole_step, np.fmax(seen, whole_step * _WHOLE_STEPS / spread.influential)))


def _extreme_row(resampling: Resampling) -> Array:
    """How far one unusual row moves a value."""
    one_deviation = resampling.spread.error / np.sqrt(resampling.rows)
    return np.asarray(np.fmin(resampling.spread.largest, _UNSEEN_ROW_DEVIATIONS * one_deviation))


@dataclass(frozen=True)
class Unpaired:
    """Model − `baseline_factor` × reference, from different rows.

    Their intervals' arms add as squares (Zou and Donner, 2008).
    """

    model: Uncertain
    baseline: Uncertain
    baseline_factor: Array | float = 1.0

    @property
    def value(self) -> Array:
        return np.asarray(self.model.value - self.baseline_factor * self.baseline.value)

    @property
    def unvarying(self) -> Array:
        return np.asarray(self.model.unvarying | self.baseline.unvarying)

    def limits(self, alpha: float) -> Limits:
        return _combine(self.model, self.baseline, self.baseline_factor, alpha, np.hypot)


def _combine(
    model: Uncertain,
    other: Uncertain,
    baseline_factor: Array | float,
    alpha: float,
    join: Callable[[Array, Array], Array],
) -> Limits:
    """The difference's limits from each estimate's own. `join` makes one arm of two."""
    low, high = model.limits(alpha)
    other_limits = np.array(other.limits(alpha)) * baseline_factor
    other_value = baseline_factor * other.value
    below = join(model.value - low, other_limits.max(axis=0) - other_value)
    above = join(high - model.value, other_value - other_limits.min(axis=0))
    value = model.value - other_value
    return value - below, value + above
