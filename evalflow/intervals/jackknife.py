"""From leave-one-bucket-out replicates to a standard error, and to how well that error is known."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.core.effective_size import effective_size
from evalflow.engine.grouping import TimeLayout
from evalflow.engine.terms import Array
from evalflow.intervals.serial import few_time_points_variance, long_run_variance

# Smaller moves of a replicate are rounding, which must not pass for a spread that is known and tiny.
_ROUNDING_OF_VALUE = 2e-15
_ROUNDING_OF_RANGE = 1e-12  # a ranking's influences come from long running sums


def without_rounding(replicates: Array, value: Array, span: tuple[float, float]) -> Array:
    """For a metric whose range is `span`. No row moves the value of a flawless order."""
    if not np.isfinite(span).all():
        return replicates
    is_unmoved = (abs(replicates - value) < _ROUNDING_OF_RANGE * (span[1] - span[0])).all(axis=0)
    return np.where(is_unmoved, value, replicates) if is_unmoved.any() else replicates


class Spread(NamedTuple):
    """How each slice's value varies from sample to sample. The error is NaN where there are too few units to tell."""

    error: Array  # the standard error
    df: Array  # its degrees of freedom
    buckets: Array  # that hold rows
    blocks: Array  # independent groups of those buckets
    influential: Array  # about how many buckets make up the variance
    largest: Array  # the largest deviation of one bucket
    skew: Array  # of the estimate

    def with_more_rows(self, size_factor: Array | float) -> "Spread":
        """What so many times the rows would show, if they were like these."""
        return Spread(
            error=self.error / np.sqrt(size_factor),
            df=self.df * size_factor,
            buckets=self.buckets * size_factor,
            blocks=self.blocks * size_factor,
            influential=self.influential * size_factor,
            largest=self.largest / size_factor,
            skew=self.skew / np.sqrt(size_factor),
        )


@dataclass(frozen=True, eq=False)
class Deviations:
    """By bucket and slice: how far the value moves without the bucket. Their squares sum to the variance.

    Those of two models subtract to the deviations of their paired difference.
    """

    values: Array
    occupied: Array  # which buckets hold rows
    time_layout: TimeLayout | None = None  # where the buckets are of time
    # A gate reads the same difference for each of its limits.
    _of_differences: dict[Hashable, Spread] = field(default_factory=dict, init=False)

    @classmethod
    def of_replicates(
        cls, replicates: Array, value: Array, occupied: Array, time_layout: TimeLayout | None
    ) -> "Deviations":
        """The delete-a-group jackknife (Kott, 2001): (g − 1) / g times the replicates' squares about their mean."""
        buckets = occupied.sum(axis=0)
        moved = np.where(occupied, replicates - value, 0)
        moved -= moved.sum(axis=0) / buckets * occupied
        moved *= np.where(buckets > 1, np.sqrt((buckets - 1) / buckets), np.nan)
        moved[abs(moved) < _ROUNDING_OF_VALUE * abs(value)] = 0  # where no bucket differs from another
        return cls(moved, occupied, time_layout)

    @property
    def by_bucket(self) -> Array:
        """For finding outliers."""
        return self.values

    def spread_less(self, other: "Deviations", baseline_factor: Array | float) -> Spread:
        """That of this value − `baseline_factor` × the other."""
        key = other, np.asarray(baseline_factor, dtype=np.float64).tobytes()
        if key not in self._of_differences:
            self._of_differences[key] = self._minus(other, baseline_factor).spread
        return self._of_differences[key]

    def _minus(self, other: "Deviations", baseline_factor: Array | float) -> "Deviations":
        return replace(self, values=_difference(self.values, baseline_factor * other.values))

    @cached_property
    def spread(self) -> Spread:
        buckets = self.occupied.sum(axis=0)
        largest, scaled = _in_units_of_largest(self.values)
        squares = np.square(scaled)
        variance = squares.sum(axis=0)
        influential = influential_buckets(squares)
        skew = -np.einsum("ij,ij->j", squares, scaled) / variance**1.5  # leaving out an extreme moves away from it
        df = _satterthwaite(buckets, influential)
        blocks = buckets
        if self.time_layout:
            in_time = long_run_variance(scaled, self.occupied)
            variance = np.where(self.time_layout.lasts_a_while, in_time.variance, variance)
            blocks = np.where(self.time_layout.lasts_a_while, in_time.blocks, buckets)
        if self.time_layout and (has_few_time_points := self.time_layout.time_point[0] >= 0).any():
            by_time_point = few_time_points_variance(scaled, self.occupied, self.time_layout.time_point)
            variance = np.where(has_few_time_points, by_time_point.variance, variance)
            blocks = np.where(has_few_time_points, by_time_point.blocks, blocks)
        df = np.maximum(np.fmin(df, blocks - 1), 1)
        return Spread(largest * np.sqrt(variance), df, buckets, blocks, influential, largest, skew)


@dataclass(frozen=True, eq=False)
class ResampledDeviations(Deviations):
    """Of a plain function. `values` are by resample, not by bucket, and the rest comes from sections of the rows."""

    df: Array | float = np.inf
    skew: Array | float = 0.0
    of_sections: Array | float = 0.0  # by bucket and slice: about how far the value moves without its section

    @property
    def by_bucket(self) -> Array:
        return np.broadcast_to(self.of_sections, self.occupied.shape)

    def _minus(self, other: Deviations, baseline_factor: Array | float) -> Deviations:
        assert isinstance(other, ResampledDeviations)
        return replace(
            self,
            values=_difference(self.values, baseline_factor * other.values),
            df=np.minimum(self.df, other.df),
            skew=0.0,
            of_sections=self.of_sections - baseline_factor * other.of_sections,
        )

    @cached_property
    def spread(self) -> Spread:
        buckets = self.occupied.sum(axis=0)
        largest, scaled = _in_units_of_largest(self.values)
        error = largest * np.sqrt(np.square(scaled).sum(axis=0))
        every_slice = np.ones(len(buckets))
        return Spread(
            error, self.df * every_slice, buckets, buckets, np.inf * every_slice, largest, self.skew * every_slice
        )


def influential_buckets(squares: Array) -> Array:
    """About how many buckets make up a sum of squares: all if they are equal, and 1 if one outweighs the rest."""
    return effective_size(squares.sum(axis=0), np.einsum("ij,ij->j", squares, squares))


def widest(spreads: list[Spread]) -> Spread:
    """For each slice, the spread with the largest error."""
    chosen = spreads[0]
    for other in spreads[1:]:
        is_wider = other.error > chosen.error
        chosen = Spread(*(np.where(is_wider, new, old) for new, old in zip(other, chosen, strict=True)))
    return chosen


def _difference(own: Array, other: Array) -> Array:
    values = own - other
    values[abs(values) < 1e-12 * abs(own).max(axis=0)] = 0  # rounding, where both models move alike
    return np.asarray(values)


def _in_units_of_largest(values: Array) -> tuple[Array, Array]:
    """So that their powers neither overflow nor round to 0."""
    largest = np.maximum(values.max(axis=0), -values.min(axis=0))
    return largest, values / np.where(largest > 0, largest, 1)


def _satterthwaite(buckets: Array, influential: Array) -> Array:
    """A variance that a few buckets make up is itself uncertain (Satterthwaite, 1946).

    df = 2 / Var(s² / σ²). With g buckets of kurtosis κ, that variance is κ / g − (g − 3) / (g (g − 1)), and κ / g is
    1 / `influential`. Normal data give g − 1. A handful of buckets can hide a long tail, so this project caps it at
    (g − 1)² / (g + 2), which is about 3 less.
    """
    relative_variance = np.maximum(1 / influential - (buckets - 3) / (buckets * (buckets - 1)), 0)
    return np.asarray(np.fmin(2 / relative_variance, (buckets - 1) ** 2 / (buckets + 2)))
