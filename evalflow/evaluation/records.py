"""Writes measurements down as the records of the result."""

from functools import partial

import numpy as np

from evalflow.engine.terms import Array
from evalflow.evaluation.measuring import Measurements
from evalflow.evaluation.subject import Subject
from evalflow.intervals.differences import Paired
from evalflow.intervals.distributions import no_limits
from evalflow.result.records import Comparison, Dropped, MetricInfo, MetricValue


def numbers(values: Array) -> list[float | None]:
    listed: list[float | None] = np.where(np.isfinite(values), values + 0.0, np.array(None)).tolist()
    return listed


def metric_values(subject: Subject, measured: Measurements) -> list[MetricValue]:
    alpha, records = 1 - subject.spec.intervals.confidence, list[MetricValue]()
    for (model, metric, slicing), estimate in measured.estimates.items():
        low, high = estimate.limits(alpha)
        columns = (
            slicing.slices,
            slicing.rows.tolist(),
            numbers(estimate.value),
            numbers(low),
            numbers(high),
            estimate.undefined,
        )
        records += map(partial(MetricValue, model, str(metric)), *columns)
    return records


def comparisons(subject: Subject, measured: Measurements) -> list[Comparison]:
    alpha, baseline, records = (
        1 - subject.spec.intervals.confidence,
        measured.baseline,
        list(subject.fitted.comparisons),
    )
    tested = {(each.model, each.metric) for each in records}
    for key in measured.estimates:
        model, metric, slicing = key
        name = str(metric)
        if (
            not (model and baseline)
            or model == baseline
            or (model, name) in tested
            or metric in measured.model_blind
            or (baseline, *key[1:]) not in measured.estimates
        ):
            continue
        difference = measured.difference(key)
        # Two fits to the same rows are neither independent nor paired here, so their difference has no interval.
        limits = difference.limits(alpha) if isinstance(difference, Paired) else no_limits(difference.value)
        p_value = difference.p_value if isinstance(difference, Paired) else limits[0]
        columns = map(numbers, (difference.value, *limits, p_value))
        records += [Comparison(model, baseline, name, *row) for row in zip(slicing.slices, *columns, strict=True)]
    return records


def metric_info(subject: Subject, measured: Measurements) -> dict[str, MetricInfo]:
    levels = {roles.level for roles in subject.roles.values() if "lower" in roles.terms}
    shared_level = levels.pop() if len(levels) == 1 else None
    metrics = {str(each): each.metric for _, each, _ in measured.estimates}
    return {
        name: MetricInfo(metric.meaning, metric.better, shared_level if metric.aims_at_level else metric.ideal)
        for name, metric in metrics.items()
    }


def dropped(subject: Subject) -> list[Dropped]:
    return [
        Dropped(
            slicing.slices[index],
            *(int(counts[index]) for counts in (slicing.dropped, slicing.no_target, slicing.no_prediction)),
        )
        for slicing in subject.slicings
        for index in np.flatnonzero(slicing.dropped)
    ]
