"""One-sided tests of whether a group of rows has more positives than its probabilities allow.

They are the back-tests of a rating grade: few enough defaults are expected in one that no normal approximation serves.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from evalflow.engine.occupancy import units_filling
from evalflow.engine.replicates import FULL, SQUARED, Replicates
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value
from evalflow.intervals.resampling import FEW_UNITS
from evalflow.metrics.definition import metric
from evalflow.metrics.weighted_tests import COUNTS_REMEDY
from evalflow.tasks.binary.calibration_tests import needs_sampling_weights
from evalflow.tasks.classification.class_weights import class_weights

_FEW_UNITS = f"there are fewer than {FEW_UNITS} clusters or, with weights, effective rows"
_ROUNDING = 1e-9  # of a sum of squares: a variance below this share of it is no variance


class RateTest(NamedTuple):
    """Arrays have a value for each group."""

    trials: Array  # the independent rows of equal weight that would tell as much
    observed: Array  # the share of positives
    predicted: Array  # the mean probability

    @classmethod
    def of(cls, weights: Array, squares: Array, expected: Array) -> "RateTest":
        """From the sums of the weights and of their squares, each by group and class, and of the probabilities."""
        total = weights.sum(axis=-1)
        predicted = np.clip(expected / total, 0, 1)
        negative_weight, positive_weight = class_weights(weights[:, None], squares[:, None])
        row_weight = predicted * negative_weight[:, 0] + (1 - predicted) * positive_weight[:, 0]
        return cls(total / row_weight, weights[:, 1] / total, predicted)

    @property
    def binomial_p(self) -> Array:
        from scipy.special import betainc

        positives = self.observed * self.trials
        at_least_so_many = betainc(positives, self.trials - positives + 1, self.predicted)
        return np.where(positives == 0, 1.0, at_least_so_many)  # NaN trials stay NaN

    @property
    def jeffreys_p(self) -> Array:
        from scipy.special import betainc

        positives = self.observed * self.trials
        return np.asarray(betainc(positives + 0.5, self.trials - positives + 0.5, self.predicted))


def rate_test(data: Summary) -> RateTest:
    """Of each slice. It has NaN trials where the sampling design supports no test."""
    by_class = data.tally(data.target, 2)
    test = RateTest.of(by_class[FULL], by_class[SQUARED], data.total(data.probability)[FULL])
    if data.grouping.own_weight is not None:
        needs_sampling_weights(data)
        # In a table of counts, a grade with one outcome is a single row, whose weight is not unequal.
        data.undefined_where(
            data.effective_rows < FEW_UNITS, f"with weights it needs {FEW_UNITS} rows; {COUNTS_REMEDY}"
        )
    trials = test.trials / _design_effect(data)
    for is_undefined, _ in data.remarks.reasons:
        trials = np.where(is_undefined, np.nan, trials)
    return test._replace(trials=trials)


def _design_effect(data: Summary) -> Array | float:
    """How many times the variance of the residuals' sum is what independent rows would give (Kish, 1965)."""
    if (by_cluster := data.grouping.by_cluster) is None:
        return 1.0
    residual: Term = data.target - data.probability
    buckets = Replicates(data.store, by_cluster)
    sums = buckets.totals_by_bucket(residual)
    mean = sums.sum(axis=0) / buckets.weights.sum(axis=0)
    occupied = (buckets.weights > 0).sum(axis=0)
    clusters = units_filling(occupied, by_cluster.buckets)
    data.undefined_where(clusters < FEW_UNITS, f"with clusters it needs {FEW_UNITS} of them")
    between = np.square(sums - mean * buckets.weights).sum(axis=0) * occupied / (occupied - 1)

    squares, cross, weights = (data.total(each)[SQUARED] for each in (np.square(residual), residual, None))
    if_independent = squares - 2 * mean * cross + mean**2 * weights
    # Where every row has the same residual, nothing shows how alike a cluster's rows are, so they count as one.
    effect = np.where(if_independent > _ROUNDING * squares, between / if_independent, data.rows[FULL] / clusters)
    return np.asarray(np.maximum(effect, 1))


_test = partial(
    metric,
    "binary",
    uses="probability",
    better="higher",
    range=(0, 1),
    undefined=_FEW_UNITS,
    interval=False,
    exempt=["repeated_rows"],
)


@_test()
def binomial_p(data: Summary) -> Value:
    """The chance of at least so many positives, if each row had the mean probability. Small if that is too low."""
    return np.broadcast_to(rate_test(data).binomial_p, data.shape)


@_test()
def jeffreys_p(data: Summary) -> Value:
    """Jeffreys' test: Beta(positives + ½, negatives + ½) below the mean probability. Small if that is too low."""
    return np.broadcast_to(rate_test(data).jeffreys_p, data.shape)
