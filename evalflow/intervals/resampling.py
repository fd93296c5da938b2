"""All that is known of how a value varies between samples: from its replicates, and from its formula's remarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.engine.grouping import Unit
from evalflow.engine.occupancy import units_filling
from evalflow.engine.remarks import Remarks
from evalflow.engine.terms import Array
from evalflow.intervals.jackknife import Deviations, ResampledDeviations, Spread, influential_buckets, widest

FEW_UNITS = 30  # the usual rule of thumb for trusting a normal approximation
# The share of the buckets that make up a variance is 1 / their kurtosis: a third for normal data, and a fifteenth for
# its squares. Well below that, at this many times the root of their number, outliers decide it. It is tuned on the
# lognormal simulations in benchmarks/uncertainty.
_INFLUENTIAL_PER_ROOT = 0.35
_ONE_ROW = 1.5  # an effective number of rows below this rounds to one


@dataclass(frozen=True)
class Resampling:
    """Arrays have a value for each slice."""

    deviations: tuple[Deviations, ...]  # one for each kind of bucket
    unit: Unit  # of the first kind
    remarks: Remarks
    range: tuple[float, float]
    sampled_rows: Array
    effective_rows: Array  # Kish's
    bucket_weights: Array  # by bucket and slice
    size_factor: Array | float = 1.0  # above 1 to foresee what more rows would show
    # Where a metric reads only a part of the outputs: its sums by bucket, slice and category.
    bucket_sums: Sequence[Array] = ()
    couples_slices: bool = False  # one slice's rows move another's value, as through a threshold chosen on them all

    @cached_property
    def spread(self) -> Spread:
        return self.widest_of([each.spread for each in self.deviations])

    def widest_of(self, spreads: list[Spread]) -> Spread:
        spread = widest(spreads).with_more_rows(self.size_factor)
        # Where one row has nearly all the weight, the others cannot show how such rows vary.
        is_one_row = self.effective_rows * self.size_factor < _ONE_ROW
        return spread._replace(error=np.where(is_one_row | self.remarks.reads_extreme, np.nan, spread.error))

    @cached_property
    def rows(self) -> Array:
        return np.asarray(self.sampled_rows * self.size_factor)

    @cached_property
    def trials(self) -> Array:
        """That the formula says its value rests on; infinite if it does not say."""
        return np.asarray(np.broadcast_to(self.remarks.trials, self.rows.shape) * self.size_factor)

    @cached_property
    def one_row_effect(self) -> Array:
        """How far one more row could move a value that counts rows; otherwise 0."""
        return np.asarray(np.broadcast_to(self.remarks.one_row_effect, self.rows.shape) / self.size_factor)

    @property
    def one_event_effect(self) -> Array:
        """How far one more rare event could move a loss; otherwise 0."""
        return np.asarray(self.remarks.one_event_effect / self.size_factor)

    @cached_property
    def least_errors(self) -> Array:
        """Down and up: the standard errors that the formula knows of. It states them as arms of two."""
        arms = [np.broadcast_to(arm, self.rows.shape) for arm in self.remarks.least_arms]
        return np.asarray(np.array(arms) / np.sqrt(self.size_factor) / 2)

    @property
    def bias(self) -> Array:
        """Down and up. It is taken to shrink as slowly as noise does."""
        arms = [np.broadcast_to(arm, self.rows.shape) for arm in (self.remarks.bias_below, self.remarks.bias_above)]
        return np.asarray(np.array(arms) / np.sqrt(self.size_factor))

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.range).all())

    @property
    def counts_rows(self) -> bool:
        return bool(np.any(self.remarks.one_row_effect))

    @property
    def may_have_long_tails(self) -> bool:
        return not (self.is_bounded or self.counts_rows or self.remarks.is_near_normal)

    @cached_property
    def row_trials(self) -> Array:
        """The rows that the value rests on, as if they were independent."""
        return np.asarray(np.fmin(self.trials, np.fmin(self.rows, self.effective_rows * self.size_factor)))

    @cached_property
    def independent_trials(self) -> Array:
        """The trials to count on when they show no variation: at worst, a cluster's rows are all alike."""
        if self.unit != "cluster":
            return self.row_trials
        occupied = self.deviations[0].occupied
        clusters = units_filling(occupied.sum(axis=0), len(occupied))
        return np.asarray(np.fmin(self.row_trials, clusters * self.size_factor))

    @cached_property
    def unseen_variance(self) -> Array:
        """Down and up: the variance that the formula knows of, and the replicates do not show."""
        return np.asarray(np.fmax(np.square(self.least_errors) - np.square(self.spread.error), 0))

    def is_led_by_outliers(self, spread: Spread) -> Array:
        """Whether very few buckets make up the variance, fewer than uneven weights explain."""
        # Uneven weights leave fewer buckets that matter, so the same rule is applied to those. The 3 is the kurtosis of
        # normal errors, and the floor of 2 keeps a single bucket from ever being enough.
        heavy_buckets = influential_buckets(np.square(self.bucket_weights / self.bucket_weights.max(axis=0)))
        weights_explain = np.maximum(_INFLUENTIAL_PER_ROOT * np.sqrt(3 * heavy_buckets), 2)
        enough = np.minimum(_INFLUENTIAL_PER_ROOT * np.sqrt(spread.buckets), weights_explain)
        return np.asarray(spread.influential < enough)

    def is_unvarying(self, spread: Spread) -> Array:
        """Whether the rows show no variation, and are too few for that to mean much.

        Nothing is known of a plain function, so no number of rows is enough for one.
        """
        is_plain = isinstance(self.deviations[0], ResampledDeviations)
        return np.asarray((spread.error == 0) & ((spread.buckets < FEW_UNITS) | is_plain))

    def df(self, spread: Spread) -> Array:
        """The degrees of freedom for this value's spread, or for that of a difference from it."""
        if not (self.counts_rows or self.remarks.is_near_normal):
            return np.asarray(np.maximum(np.fmin(spread.df, self.trials - 1), 1))
        return self.df_of_design(spread)

    def df_of_design(self, spread: Spread) -> Array:
        """Score and exact intervals already allow for few events, but not for few clusters or blocks of time."""
        time_layout = self.deviations[0].time_layout
        is_dependent = time_layout.lasts_a_while if time_layout else self.unit == "cluster"
        df = np.where(is_dependent, spread.blocks - 1, np.inf)
        if self.remarks.is_near_normal:
            df = np.fmin(df, self.effective_rows * self.size_factor - 1)
        return np.asarray(np.maximum(df, 1))
