"""Runs the formulas of `estimated.` metrics on all rows. A row's own label, if it has come, is not looked at."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from evalflow.core.columns import TARGET
from evalflow.core.wording import percent
from evalflow.data.slicing import Slicing
from evalflow.engine.terms import Array, Term, apply
from evalflow.intervals.backtests import for_slices, standard_error, with_interval
from evalflow.intervals.distributions import no_limits
from evalflow.intervals.estimates import Estimate, Stated
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Key
from evalflow.pipeline.estimating import estimate
from evalflow.pipeline.measuring import Measured, expand, keep_estimates, measure, slicings_for
from evalflow.pipeline.reference import blaming_reference
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.summariser import Summariser
from evalflow.pipeline.unlabelled import notes
from evalflow.pipeline.unlabelled.backtest import ReferenceSample, Tried, total_weight
from evalflow.pipeline.unlabelled.imputation import drawing, expecting
from evalflow.pipeline.unlabelled.sample import for_imputation
from evalflow.tasks.calibration import Calibration, Calibrator
from evalflow.tasks.diagnosis import Diagnosis

_MOST_UNSEEN = 0.25  # of a slice's rows; with more outputs that the reference never had, an estimate is mostly a guess


def measure_estimates(sliced: Sliced, asked: list[MetricId], scratch: Path) -> Measured:
    all_rows = sliced.regardless_of_target()
    slicings = slicings_for(asked[0], all_rows)
    with blaming_reference(sliced.plan):
        reference = ReferenceSample.prepare(all_rows, slicings, scratch)
    part = measure(replace(all_rows, rows=for_imputation(all_rows.rows)), {}, scratch, diagnoses=False)
    measurements = part.measurements
    measurements.expansions = {each: expand(each, all_rows) for each in asked}
    metrics = list(dict.fromkeys(each for expanded in measurements.expansions.values() for each in expanded))

    models = [_Estimator(model, part, reference, metrics, slicings) for model in all_rows.roles]
    outcomes = {key: found for each in models for key, found in each.outcomes().items()}
    for metric in metrics:
        keep_estimates(metric, True, outcomes, all_rows, measurements)
    measurements.model_blind = {metric for each in models for metric in each.model_blind}
    for slicing in measurements.positives.keys() & slicings:  # those that are expected
        measurements.positives[slicing] = np.min([each.expected["positives", slicing] for each in models], axis=0)

    whole = all_rows.whole
    diagnosis = Diagnosis(method=[notes.method(reference, {each.model: each.calibrator for each in models})])
    diagnosis.findings += notes.on_reference(reference)
    for each in models:
        diagnosis.findings += notes.on_unseen(each.model, each.unseen_share(whole)[0], reference)
        diagnosis.findings += notes.on_lasting_errors(each.model, each.tried, whole)
    diagnosis.figures += notes.charts({each.model: each.tried for each in models}, reference, whole)
    return replace(part, diagnosis=diagnosis)


@dataclass(frozen=True)
class _Estimator:
    """The estimates of one model."""

    model: str | None
    part: Measured  # of all rows, with nothing measured yet
    reference: ReferenceSample
    metrics: list[MetricId]
    slicings: list[Slicing]

    def outcomes(self) -> dict[Key, Any]:
        """An estimate for each key, or why the metric does not apply."""
        keys = self._keys(self.metrics)
        return {key: self._stated(key) if key[1] in self._applying else self.expected[key] for key in keys}

    @cached_property
    def calibrator(self) -> Calibrator:
        sliced = self.part.sliced
        return sliced.plan.task.calibrator(sliced.roles[self.model])

    @cached_property
    def expected(self) -> dict[Hashable, Any]:
        of_all, _ = self._calibrations
        summariser = expecting(self.part.summariser, self.model, self.calibrator, [of_all])
        jobs = self._jobs(summariser, self.metrics)
        is_unseen = apply(_is_unseen, self.calibrator.output, of_all)
        for slicing in self.slicings:
            jobs["unseen", slicing] = partial(summariser.count, slicing, is_unseen)
            jobs["weight", slicing] = partial(total_weight, summariser, self.model, slicing)
            if self.part.measurements.positives:
                jobs["positives", slicing] = partial(summariser.count, slicing, Term(TARGET) == 1)
        return summariser.store.settle(jobs)

    @cached_property
    def tried(self) -> dict[MetricId, Tried]:
        if not self.part.sliced.plan.spec.intervals.enabled:
            return {}
        _, of_folds = self._calibrations
        return self.reference.try_out(self.model, self.calibrator, of_folds, self._applying)

    @property
    def model_blind(self) -> list[MetricId]:
        whole = self.slicings[0]
        return [each for each in self._applying if not self.expected[self.model, each, whole].reads_model]

    def unseen_share(self, slicing: Slicing) -> Array:
        return np.asarray(self.expected["unseen", slicing] / slicing.rows)

    @cached_property
    def _calibrations(self) -> tuple[Calibration, list[Calibration]]:
        sliced = self.reference.sliced
        with blaming_reference(sliced.plan):
            return self.reference.learn(sliced.plan.task.calibrator(sliced.roles[self.model]))

    @cached_property
    def _applying(self) -> list[MetricId]:
        whole = self.slicings[0]
        return [each for each in self.metrics if isinstance(self.expected[self.model, each, whole], Estimate)]

    @cached_property
    def _drawn(self) -> dict[Hashable, Any]:
        of_all, _ = self._calibrations
        identity = Term(self.part.sliced.rows.identity)
        summariser = drawing(self.part.summariser, self.model, self.calibrator, of_all, identity)
        return summariser.store.settle(self._jobs(summariser, self._applying))

    def _keys(self, metrics: list[MetricId]) -> list[Key]:
        return [(self.model, metric, slicing) for metric in metrics for slicing in self.slicings]

    def _jobs(self, summariser: Summariser, metrics: list[MetricId]) -> dict[Hashable, Callable[[], Any]]:
        registry = self.part.sliced.plan.registry
        return {key: partial(estimate, summariser, key, registry) for key in self._keys(metrics)}

    def _stated(self, key: Key) -> Stated:
        _, metric, slicing = key
        expected = self._where_sound(self.expected[key], slicing)
        alpha = 1 - self.part.measurements.confidence
        if metric not in self.tried:
            return Stated(expected.value, expected.undefined, *no_limits(expected.value), alpha)
        backtests, power = self.tried[metric]
        positions = self.reference.cells[slicing].counterpart.positions
        past = for_slices(backtests[slicing].variances, positions, backtests[self.slicings[0]].variances)
        noise = standard_error(self._drawn[key])
        scale = self.expected["weight", slicing] ** power
        return with_interval(expected, noise, past, slicing.rows, scale, metric.metric.range, alpha)

    def _where_sound(self, expected: Estimate, slicing: Slicing) -> Estimate:
        target = self.part.sliced.plan.spec.target
        if target and target.column in slicing.spec.names:
            return Estimate.lacking(
                len(slicing.slices), "an estimate does not know the target, which cuts these slices"
            )
        value = expected.value.copy()
        undefined = list(expected.undefined)
        share = self.unseen_share(slicing)
        for index in np.flatnonzero(share > _MOST_UNSEEN):
            value[index] = np.nan
            undefined[index] = f"in over {percent(_MOST_UNSEEN)} of the rows, the reference has no such prediction"
        return Estimate(value, undefined)


def _is_unseen(output: Array, calibration: Calibration) -> Array:
    return calibration.is_unseen(output)
