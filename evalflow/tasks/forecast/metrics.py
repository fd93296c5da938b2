"""Errors that are scaled by those of a naive forecast (Hyndman and Koehler, 2006)."""

from functools import partial

import numpy as np

from evalflow.engine.ordered import Ordered, Tally, in_order, replicates_of, sums_by_slice
from evalflow.engine.segments import LaggedProducts, Segments
from evalflow.engine.series_states import SliceSums
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import Column, Count
from evalflow.tasks.forecast import naive
from evalflow.tasks.forecast.naive import MeanSize, Scale
from evalflow.tasks.forecast.seasons import refuse_hidden_backtest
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
    is_backtest = naive.is_backtest(data.roles)
    if scale is None:
        ratios = apply(_Ratios, in_order(data), data.error, naive.scale_of(data, season, power), power)
    else:
        ratios = apply(
            _Ratios, in_order(data), data.error / scale, apply(naive.given_scale, in_order(data), scale), power
        )
    if scale is None and data.roles.timed and not is_backtest:
        refuse_hidden_backtest(data, season)
    if (sums := sums_by_slice(data, _sums_over_series, ratios, is_backtest)) is None:
        return data.replicates.placeholder()

    value = sums["ratio"] / sums["weight"]
    if data.grouping.bucket is None:
        return replicates_of(data, value)
    understatement = _understatement(sums, is_backtest=is_backtest)
    data.widen(above=understatement)
    # Where it outweighs all that the rows show, comparisons allow for it too.
    data.span(below=0.0, above=understatement)
    # Each batch took its influences about its own mean ratio. This moves them to the mean of all series.
    to_whole_mean = sums["batch mean by bucket"] - value * sums["weight by bucket"]
    return replicates_of(data, value, (sums["influence"] + to_whole_mean) / sums["weight"])


class _Ratios:
    """Each segment's mean error over its scale."""

    def __init__(self, rows: Ordered, errors: Array, scale: Scale, power: int) -> None:
        self.errors = rows.segments.arrange(errors)
        self.scale = scale
        self._segments = rows.segments
        self._size = MeanSize(rows.segments, self.errors, rows.weights, power)
        self._of_powers = self._size.value / scale.value
        self.value = self._of_powers if power == 1 else np.sqrt(self._of_powers)
        self._slope = 1.0 if power == 1 else np.where(self.value > 0, 0.5 / self.value, 0)  # of that root

    def influences(self) -> tuple[Array, Array]:
        """How far each row moves its segment's ratio: in all, and through the model's own error alone."""
        through_error = self._size.influence(times=self._slope / self.scale.value)
        if self.scale.relative_move is None:
            return through_error, through_error
        through_scale = self._segments.spread(self._slope * self._of_powers) * self.scale.relative_move
        return through_error - through_scale, through_error  # the quotient rule


def _sums_over_series(tally: Tally, ratios: _Ratios, is_backtest: bool) -> SliceSums:
    rows = tally.rows
    segments = rows.segments
    weights = rows.series_weights
    sums = {"weight": tally.by_slice(weights), "ratio": tally.by_slice(weights * ratios.value)}
    if not tally.has_buckets:
        return tally.sums(ratios.scale.faults, **sums)

    moved, through_error = ratios.influences()
    # A row also adds weight to its series, whose ratio differs from the mean over series.
    batch_mean = sums["ratio"] / sums["weight"]
    through_weight = segments.spread((ratios.value - tally.for_segments(batch_mean)) / segments.lengths)
    if rows.weights is not None:
        moved = moved * segments.spread(weights)
        through_weight *= rows.weights
    sums["influence"] = tally.by_bucket(moved + through_weight)
    sums["weight by bucket"] = tally.series_weights_by_bucket
    sums["batch mean by bucket"] = tally.series_weights_by_bucket * batch_mean

    errors = ratios.errors
    if is_backtest:  # the forecasts of one time are no further steps
        points = segments.time_points
        errors = points.mean(errors)
        through_error = points.sum(through_error)
        segments = points.segments
    sums["series"] = tally.by_slice()
    sums["length"] = tally.by_slice(weights * segments.lengths)
    sums["autocorrelation"] = tally.by_slice(weights * _lag_1_autocorrelation(segments, errors))
    sums["variance"] = tally.by_slice(weights**2 * LaggedProducts(segments, through_error).at(0))
    return tally.sums(ratios.scale.faults, **sums)


def _understatement(sums: SliceSums, *, is_backtest: bool) -> Array:
    """How much higher the value may be, if the rows fell in a calm stretch."""
    weight = sums["weight"]
    understatement = short_series.for_mean_size(
        sums["autocorrelation"] / weight, sums["length"] / weight, sums["variance"] / weight**2
    )
    # A short backtest's series are clusters, and the more there are, the better they show how calm a stretch can be.
    return np.asarray(understatement / np.maximum(sums["series"], 1)) if is_backtest else understatement


def _lag_1_autocorrelation(segments: Segments, values: Array) -> Array:
    """The autocorrelation of neighbouring rows; 0 for a constant."""
    products = LaggedProducts(segments, values - segments.spread(segments.sum(values) / segments.lengths))
    return np.nan_to_num(products.at(1) / products.at(0))
