"""Calls one metric's formula for one model and slicing, and gathers the value with what is known of its sampling."""

from functools import partial
from typing import Any

import numpy as np

from evalflow.data.inputs import Input
from evalflow.engine.occupancy import units_filling
from evalflow.engine.plain_functions import Resampled
from evalflow.engine.replicates import FULL, LEFT_OUT
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term
from evalflow.intervals.estimates import Estimate
from evalflow.intervals.jackknife import Deviations, ResampledDeviations, without_rounding
from evalflow.intervals.quantiles import QuantileEstimate
from evalflow.intervals.resampling import Resampling
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Key
from evalflow.pipeline.plugin_faults import blaming_plugin
from evalflow.pipeline.summariser import Summariser
from evalflow.pipeline.tuning_effects import TuningEffects
from evalflow.plugins.registry import Registry

_NO_ROWS = "no {unit} has both a target and a prediction"


def estimate(summariser: Summariser, key: Key, registry: Registry) -> Estimate | NotApplicableError:
    """A job for the store, which calls it until it has had all that it asks for."""
    model, metric_id, slicing = key
    metric = metric_id.metric
    arguments, threshold = _arguments_of(metric_id)
    summaries = summariser.summaries(model, slicing, resampled=metric.interval, threshold=threshold)
    tuning = summaries[0].roles.tuning if metric.uses == "prediction" and threshold is None else None
    try:
        with blaming_plugin(metric_id, registry):
            results = [metric.formula(data, **arguments) for data in summaries]
            for data in summaries:
                data.occupied, data.effective_rows  # noqa: B018 (asks for them in the same pass)
            on_summary = partial(values_on, metric_id=metric_id)
            effects = tuning and TuningEffects(tuning, summariser.plain[slicing], summaries, on_summary)
            summaries[0].wait()
            found = _as_estimate(results, summaries, metric, slicing.unit)
            return effects.applied_to(found) if effects else found
    except NotApplicableError as reason:
        return reason


def values_on(data: Summary, metric_id: MetricId) -> Array:
    """The bare value in each slice; NaN where it is undefined."""
    arguments, _ = _arguments_of(metric_id)
    value = _value_of(metric_id.metric.formula(data, **arguments))
    for condition in (~np.isfinite(value), *(condition for condition, _ in data.remarks.reasons)):
        value[condition] = np.nan
    return value


def _arguments_of(metric_id: MetricId) -> tuple[dict[str, Any], float | None]:
    """The formula's own, and the threshold that its labels are to have."""
    given = metric_id.arguments
    # Adding a float64 widens a float32 column.
    given |= {name: Term(Input(column, "number").name) + np.float64(0) for name, column in metric_id.columns.items()}
    own = {each.keyword: given.pop(each.name) for each in metric_id.metric.own_parameters if each.name in given}
    return own, given.get("threshold")


def _as_estimate(results: list[Any], summaries: list[Summary], metric: Metric, unit: str) -> Estimate:
    data = summaries[0]
    grouping = data.grouping
    value = _value_of(results[0])
    undefined: list[str | None] = [None] * grouping.size
    fallback = metric.undefined or "its formula has no finite value here"
    reasons = [(grouping.rows == 0, _NO_ROWS.format(unit=unit)), *data.remarks.reasons, (~np.isfinite(value), fallback)]
    for condition, reason in reversed(reasons):  # the first that holds is the one to give
        value[condition] = np.nan
        for index in np.flatnonzero(condition):
            undefined[index] = reason

    span = data.remarks.range or metric.range
    if grouping.bucket is None:
        return Estimate(value, undefined, _rests_on(data, span), data.outputs_read)
    order = data.remarks.order_statistics
    if order and np.array_equal(order.quantile, _value_of(results[0]), equal_nan=True):  # and not built on it
        shares = [each.remarks.order_statistics.share_below for each in summaries if each.remarks.order_statistics]
        of_share = _resampling(shares, order.share_below[FULL], summaries, (0, 1))
        rests_on = _rests_on(data, span)
        return QuantileEstimate(
            value, undefined, rests_on, data.outputs_read, order=order, share_below=of_share, range=span
        )
    resampling = _resampling(results, value, summaries, span)
    return Estimate(value, undefined, _rests_on(data, span), data.outputs_read, resampling, _best_value(metric, span))


def _resampling(results: list[Any], value: Array, summaries: list[Summary], span: tuple[float, float]) -> Resampling:
    data = summaries[0]
    grouping = data.grouping
    deviations = tuple(_deviations(result, value, each, span) for result, each in zip(results, summaries, strict=True))
    is_at_an_end = (value == span[0]) | (value == span[1])
    if is_at_an_end.any() and np.isinf(data.remarks.trials).all():
        data.remarks.trials = np.where(is_at_an_end, _rows_behind(results[0], data), np.inf)
    return Resampling(
        deviations=deviations,
        unit=grouping.unit,
        remarks=data.remarks,
        range=span,
        sampled_rows=grouping.rows,
        effective_rows=data.effective_rows[FULL],
        bucket_weights=data.replicates.weights,
        bucket_sums=data.replicates.sums_by_bucket() if data.roles.is_read_in_part else (),
    )


def _rows_behind(result: Any, data: Summary) -> Array:
    """A recall of 1 rests on the positives alone. Where the formula has not said so, its sums show it."""
    if isinstance(result, Resampled):
        return np.asarray(result.rows_behind)
    fewest = data.replicates.fewest_buckets()
    return np.where(fewest < data.occupied.sum(axis=0), units_filling(fewest, data.grouping.buckets), np.inf)


def _value_of(result: Any) -> Array:
    if isinstance(result, Resampled):
        return result.value.copy()
    if isinstance(result, Term) or np.ndim(result) != 2:
        raise TypeError("a formula must return a result of data.mean, data.total or their kin")
    return np.array(result[FULL], dtype=np.float64)


def _deviations(result: Any, value: Array, data: Summary, span: tuple[float, float]) -> Deviations:
    if not isinstance(result, Resampled):
        replicates = without_rounding(result[LEFT_OUT], value, span)
        return Deviations.of_replicates(replicates, value, data.occupied, data.grouping.time_layout)
    return ResampledDeviations(
        result.deviations, data.occupied, data.grouping.time_layout, result.df, result.skew, result.of_sections
    )


def _rests_on(data: Summary, span: tuple[float, float]) -> Array:
    trials = data.remarks.trials
    if np.isfinite(span).all() and np.any(data.remarks.one_row_effect):
        trials = np.fmax(trials, 1 / data.remarks.one_row_effect)  # a mean over classes rests on more than the rarest
    return np.asarray(np.fmin(data.effective_rows[FULL], trials))


def _best_value(metric: Metric, span: tuple[float, float]) -> float:
    end = span[1] if metric.better == "higher" else span[0]
    if metric.ideal is not None:
        return metric.ideal
    return end if np.isfinite(end) else 0.0
