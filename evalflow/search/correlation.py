"""A slice's score where rows are alike within clusters, or in time.

That multiplies the variance of the slice's excess by a design effect (Kish, 1965). There are two witnesses to it, and
the one that gives the lower score counts:

- The other rows. They fill many buckets, but may be less alike than the slice's.
- The slice's own buckets. They are the right ones, but may be few.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.core.effective_size import effective_size
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import as_normal_score
from evalflow.intervals.jackknife import Spread
from evalflow.search.bucket_totals import BucketTotals
from evalflow.search.contrasts import Contrast

_FEWEST_TIME_POINTS = 4  # a slice with fewer shows nothing of how they vary, so the other rows must
_BLOCKS_FOR_ODD_DAYS = 5  # single days vary with tails as long as those of Student's t on so few blocks
# Only the part of a variance that is due to correlation rests on the few blocks (Satterthwaite, 1946). Those can also
# hide correlation, so this share at least is taken to be due to it. The simulations in benchmarks/uncertainty check it.
_LEAST_DUE_TO_CORRELATION = 0.5
# A row's neighbours are the others in its cluster. Where clusters are tiny their number is noisy, so it is bounded.
_MOST_CROWDED = 2  # times the neighbours that the other rows have
_FEWEST_NEIGHBOURS = 0.5  # of each of the other rows


@dataclass(frozen=True)
class CorrelatedContrast:
    """Arrays have a value for each slice, and scores are standard normal."""

    contrast: Contrast
    buckets: BucketTotals  # of clusters, or of time

    @property
    def score(self) -> Array:
        blocks_of_rest = self.buckets.spread_of_rest.blocks
        by_both = np.minimum(self._score_by_rest(blocks_of_rest), self._score_by_own_buckets())
        if self.buckets.unit == "cluster":
            return np.asarray(by_both)
        by_rest_alone = self._score_by_rest(np.minimum(blocks_of_rest, _BLOCKS_FOR_ODD_DAYS))
        return np.where(self._own_spread.buckets < _FEWEST_TIME_POINTS, by_rest_alone, by_both)

    # What the other rows show

    def _score_by_rest(self, blocks: Array) -> Array:
        t = self.contrast.by_variance(self.contrast.pooled_variance * self._design_effect_by_rest)
        return as_normal_score(t, _df(blocks, self._design_effect_by_rest))

    @cached_property
    def _variance_of_rest(self) -> Array:
        """Of their total."""
        return np.asarray(np.square(self.buckets.spread_of_rest.error * self.contrast.rest.weight))

    @cached_property
    def _design_effect_by_rest(self) -> Array:
        """1 + neighbours × correlation, with the slice's neighbours and the rest's correlation."""
        rest = self.contrast.rest
        if_independent = rest.squares_about(rest.value / rest.weight)
        of_rest = np.nan_to_num(np.fmax(self._variance_of_rest / if_independent, 1), posinf=1)
        return np.asarray(1 + (of_rest - 1) * self._crowding())

    def _crowding(self) -> Array:
        """The neighbours of a row in the contrast, over those of a row in the rest.

        It is 1 if the slice takes whole clusters or stretches of time, and 0 if it takes a row here and there.
        """
        contrast = self.contrast
        inside = self.buckets.inside.rows
        rest = self.buckets.rest.rows
        # In the contrast, a row of the slice counts 1, and any other row counts minus this factor.
        factor_on_means = contrast.factor * contrast.rest.weight / contrast.inside.weight
        factor = factor_on_means * contrast.inside.rows / contrast.rest.rows
        of_contrast = self._neighbours(inside - factor * rest, (inside + factor**2 * rest).sum(axis=0))
        of_rest = np.maximum(self._neighbours(rest, rest.sum(axis=0)), _FEWEST_NEIGHBOURS)
        return np.asarray(np.clip(of_contrast / of_rest, 0, _MOST_CROWDED))

    def _neighbours(self, signed_rows: Array, own_pairs: Array) -> Array:
        """For each row, the others in its cluster, or near it in time.

        The square of a bucket's rows counts all their pairs. Among them are `own_pairs`, of each row with itself.
        """
        pairs = np.square(signed_rows).sum(axis=0) - own_pairs
        if self.buckets.unit == "time":  # rows of adjacent buckets are near too
            in_order = signed_rows[self.buckets.everything.rows[:, 0] > 0]
            pairs += 2 * (in_order[1:] * in_order[:-1]).sum(axis=0)
        else:  # clusters that share a bucket by chance are not
            pairs -= np.square(signed_rows.sum(axis=0)) / len(signed_rows)
        return np.asarray(pairs / own_pairs)

    # What the slice's own buckets show

    def _score_by_own_buckets(self) -> Array:
        contrast = self.contrast
        variance = self._variance_by_own_buckets()
        design_effect = np.fmax(variance / contrast.own_variance, self._design_effect_by_rest)
        weights = self.buckets.inside.weight
        effective_buckets = effective_size(weights.sum(axis=0), np.square(weights).sum(axis=0))
        blocks = np.minimum(self._own_spread.blocks, effective_buckets)
        independent_units = np.fmax(contrast.inside.effective_rows / design_effect, blocks)
        t = contrast.by_own_variance(variance, independent_units)
        df = blocks - 1 if self.buckets.unit == "cluster" else _df(blocks, design_effect)
        return as_normal_score(t, df)

    def _variance_by_own_buckets(self) -> Array:
        """Of the excess. The jackknife misses the buckets without a row of the slice, so their part is added."""
        contrast = self.contrast
        lacks_the_slice = self.buckets.inside.rows == 0
        share_missed = (self.buckets.rest.weight * lacks_the_slice).sum(axis=0) / contrast.rest.weight
        missed = contrast.factor**2 * np.nan_to_num(self._variance_of_rest) * share_missed
        return np.asarray(np.square(self._own_spread.error * contrast.inside.weight) + missed)

    @cached_property
    def _own_spread(self) -> Spread:
        """Of the excess for each unit of the slice's weight. A bucket's other rows are left out along with it."""
        contrast = self.contrast
        inside_left = contrast.inside - self.buckets.inside
        rest_left = contrast.rest - self.buckets.rest
        excess_left = inside_left.value - contrast.factor_of(inside_left, rest_left) * rest_left.value
        value = contrast.excess / contrast.inside.weight
        return self.buckets.spread(excess_left / inside_left.weight, value, self.buckets.inside)


def _df(blocks: Array, design_effect: Array) -> Array:
    due_to_correlation = np.fmax(1 - 1 / design_effect, _LEAST_DUE_TO_CORRELATION)
    return np.asarray((blocks - 1) / np.square(due_to_correlation))
