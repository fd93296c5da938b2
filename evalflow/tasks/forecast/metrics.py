"""Errors that are scaled by those of a naive forecast (Hyndman and Koehler, 2006)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from evalflow.engine.ordered import Ordered, in_order
from evalflow.engine.segments import Segments
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value
from evalflow.metrics.definition import Column, Count
from evalflow.tasks.forecast import naive
from evalflow.tasks.series import short_series
from evalflow.tasks.series.metrics import metric_of_order

_scaled_metric = partial(
    metric_of_order,
    "forecast",
    better="lower",
    range=(0, None),
    undefined="any series is too short, or its scale is not above 0",
)


@_scaled_metric()
def mase(data: Summary, season: Count = 1, scale: Column = None) -> Value:
    """The mean over series of mae / the mae of repeating the target of `season` steps earlier. Below 1 beats that.

    The naive error comes from each series' evaluated rows; with `cutoff`, from all its times, each taken once. To take
    it from the training period, as Hyndman and Koehler do, put it in a column and name that as `scale`.
    """
    return _scaled_error(data, season, scale, power=1)


@_scaled_metric()
def rmsse(data: Summary, season: Count = 1, scale: Column = None) -> Value:
    """The mean over series of rmse / the rmse of repeating the target of `season` steps earlier. Below 1 beats that.

    The naive error is found as for `mase`. A `scale` is the naive forecast's rmse, in the target's units.
    """
    return _scaled_error(data, season, scale, power=2)


def _scaled_error(data: Summary, season: int, scale: Term | None, power: int) -> Value:
    error = data.error if scale is None else data.error / scale
    basis = data.target if scale is None else scale
    rows = in_order(data, error, basis, *naive.step_terms(data.roles))
    errors, bases = data.values(error, basis)
    make = partial(_ScaledError.of, rows, errors, bases, None if scale is not None else season, power)
    # A backtest may have three kinds of bucket, which share all of it. Other forecasts would only lose the memory.
    key = "scaled error", error.key, season, power, data.grouping.bucket is None
    found = rows.segments.once(key, make) if naive.is_backtest(data.roles) else make()
    for condition, reason in found.faults:
        rows.undefined_if_any(condition, reason)
    data.widen(above=found.understatement)
    # Where it outweighs all that the rows show, comparisons allow for it too.
    data.span(below=0.0, above=found.understatement)
    return rows.replicates(found.value, lambda: found.influence)


class _ScaledError(NamedTuple):
    value: Array  # by slice
    understatement: Array  # by slice: how far a calm stretch may have lowered the value
    influence: Array  # by row
    faults: list[tuple[Array, str]]  # the segments that leave their slice undefined, and why

    @classmethod
    def of(cls, rows: Ordered, errors: Array, bases: Array, season: int | None, power: int) -> "_ScaledError":
        """`bases` are the targets. Without a `season` they are the scales, by which `errors` are already divided."""
        segments = rows.segments
        errors = segments.arrange(errors)
        weights = np.ones(len(errors)) if rows.weights is None else rows.weights
        # By series, `ratio` is first the mean of |error| to the power, then that over the naive one, and then its root.
        # `moved` is each row's influence on it, of which `by_errors` comes from the model's own errors.
        ratio, by_errors = naive.mean_with_influence(segments, naive.size_of(errors, power), weights)
        moved = by_errors
        if season is None:
            faults = [(segments.largest(segments.arrange(bases) <= 0), "a `scale` is 0 or less")]
        else:
            scale = naive.error_of_segments(rows, bases, weights, season, power)
            faults = scale.faults(season)
            ratio = ratio / scale.value
            by_errors = by_errors / segments.spread(scale.value)
            moved = by_errors - segments.spread(ratio) * scale.relative_move  # the quotient rule
        if power == 2:
            ratio = np.sqrt(ratio)
            slope = segments.spread(np.where(ratio > 0, 0.5 / ratio, 0))
            moved = moved * slope
            by_errors = by_errors * slope
        share = rows.series_weights / rows.by_slice(rows.series_weights)[segments.slices]
        value = rows.by_slice(share * ratio)
        if rows.data.grouping.bucket is None:
            return cls(value, np.zeros(len(value)), moved, faults)
        # A row also adds weight to its series, whose ratio differs from the mean over series.
        through_weight = segments.spread((ratio - value[segments.slices]) / segments.sum(weights)) * weights
        influence = (moved + through_weight) * segments.spread(share)
        return cls(value, _understatement(rows, share, errors, by_errors), influence, faults)


def _understatement(rows: Ordered, share: Array, errors: Array, moved: Array) -> Array:
    """How much higher the value may be, if the rows fell in a calm stretch. `share` is each series' in its slice."""
    segments = rows.segments
    is_backtest = naive.is_backtest(rows.data.roles)
    if is_backtest:  # the forecasts of one time are no further steps
        points = segments.time_points
        errors = points.mean(errors)
        moved = points.sum(moved)
        segments = points.segments
    autocorrelation = rows.by_slice(share * _lag_1_autocorrelation(segments, errors))
    length = rows.by_slice(share * segments.lengths)
    variance = rows.by_slice(share**2 * segments.sum(np.square(moved)))
    understatement = short_series.for_mean_size(autocorrelation, length, variance)
    # A short backtest's series are clusters, and the more there are, the better they show how calm a stretch can be.
    return np.asarray(understatement / np.maximum(rows.by_slice(), 1)) if is_backtest else understatement


def _lag_1_autocorrelation(segments: Segments, values: Array) -> Array:
    """The autocorrelation of neighbouring rows; 0 for a constant."""
    centred = values - segments.spread(segments.sum(values) / segments.lengths)
    return np.nan_to_num(segments.sum(centred * segments.lagged(centred, 1)) / segments.sum(np.square(centred)))
