"""What it means for a metric of labels that a rule chose the threshold.

- A threshold that is chosen on the evaluated rows varies with them. A sample that selects too many rows at one
  threshold gets a higher one, so the metric moves by its slope in the selection rate (the delta method).
- Tied scores keep a threshold from meeting its rule exactly. Gates must know what the metric gains by that.
- So must they where thresholds from the reference leave the models at different rates on the evaluated rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evalflow.engine.grouping import Grouping
from evalflow.engine.relabelled import NotOfSumsError, part_way
from evalflow.engine.replicates import FULL
from evalflow.engine.roles import Tie, Tuning
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.intervals.estimates import Estimate, IfTiesShared
from evalflow.intervals.jackknife import Deviations, ResampledDeviations
from evalflow.intervals.resampling import Resampling

_ROUNDING = 1e-16  # of a variance: what is left of the selection rate's own, which the rule holds fixed


class TuningEffects:
    """Asks for its sums when it is made, so that they share the metric's pass. Call `applied_to` after `wait()`."""

    def __init__(
        self, tuning: Tuning, plain: Grouping, summaries: list[Summary], values_on: Callable[[Summary], Array]
    ) -> None:
        """`plain` has the slices of `summaries`, without their buckets."""
        self._tuning = tuning
        self._plain = Summary(summaries[0].store, plain, summaries[0].roles)
        self._values_on = values_on
        self._if_ties_shared = None if tuning.tie is None else self._with_ties_shared(tuning.tie)
        self._at_one_rate = None if tuning.apart is None else values_on(self._at(tuning.apart.threshold))
        self._slope = None
        if tuning.nearby and summaries[0].grouping.bucket is not None:
            self._slope = self._slope_between(*tuning.nearby)
            self._of_selection_rate = [_deviations_of_selection_rate(data) for data in summaries]

    def applied_to(self, estimate: Estimate) -> Estimate:
        if (tie := self._tuning.tie) and self._if_ties_shared is not None:
            change = np.nan_to_num(self._if_ties_shared - estimate.value)
            estimate = replace(estimate, if_ties_shared=IfTiesShared(change, tie.is_far, tie.breaks_rule))
        if self._at_one_rate is not None:
            estimate = replace(estimate, change_at_one_rate=np.nan_to_num(self._at_one_rate - estimate.value))
        if estimate.resampling and self._slope is not None:
            estimate = replace(estimate, resampling=self._with_moving_threshold(estimate.resampling, self._slope))
        return estimate

    def _at(self, threshold: float) -> Summary:
        return Summary(self._plain.store, self._plain.grouping, self._plain.roles, threshold)

    def _with_ties_shared(self, tie: Tie) -> Array:
        across = self._at(tie.threshold_across)
        try:
            return self._values_on(part_way(self._plain, across, tie.share))
        except NotOfSumsError:
            return (1 - tie.share) * self._values_on(self._plain) + tie.share * self._values_on(across)

    def _slope_between(self, one: float, other: float) -> Array:
        """Of each slice's value, in the selection rate of all rows."""
        ends = self._at(one), self._at(other)
        values = [self._values_on(data) for data in ends]
        rates = [data.total(data.prediction == 1)[FULL].sum() / data.total()[FULL].sum() for data in ends]
        slope = (values[0] - values[1]) / (rates[0] - rates[1])
        return np.where(np.isfinite(slope), slope, 0)

    def _with_moving_threshold(self, resampling: Resampling, slope: Array) -> Resampling:
        # Rows that lack a target, or that a second look leaves out, had their say in the threshold too.
        measured_share = min(self._plain.grouping.rows.sum() / self._tuning.rows, 1)
        moved = [slope * each * measured_share for each in self._of_selection_rate]
        error_of_threshold = np.max([np.linalg.norm(each, axis=0) for each in moved], axis=0)
        if isinstance(resampling.deviations[0], ResampledDeviations):  # they are not by bucket, so assume the worst
            return _at_least(resampling, resampling.spread.error + error_of_threshold / np.sqrt(measured_share))
        deviations = tuple(map(_less, resampling.deviations, moved))
        resampling = replace(resampling, deviations=deviations, couples_slices=True)
        if measured_share == 1:
            return resampling
        from_other_rows = error_of_threshold * np.sqrt(1 / measured_share - 1)
        return _at_least(resampling, np.hypot(resampling.spread.error, from_other_rows))


def _deviations_of_selection_rate(data: Summary) -> Array:
    """Of all slices together, by bucket, as one column."""
    selected = data.replicates.totals_by_bucket(data.prediction == 1).sum(axis=1, keepdims=True)
    weights = data.replicates.weights.sum(axis=1, keepdims=True)
    replicates = (selected.sum() - selected) / (weights.sum() - weights)
    return Deviations.of_replicates(replicates, selected.sum() / weights.sum(), weights > 0, None).values


def _less(deviations: Deviations, moved: Array) -> Deviations:
    values = deviations.values - moved
    is_cancelled = np.square(values).sum(axis=0) < _ROUNDING * np.square(moved).sum(axis=0)
    return replace(deviations, values=np.where(is_cancelled, 0, values))


def _at_least(resampling: Resampling, error: Array) -> Resampling:
    below, above = (np.fmax(arm, 2 * error) for arm in resampling.remarks.least_arms)
    return replace(resampling, remarks=replace(resampling.remarks, least_arms=(below, above)))
