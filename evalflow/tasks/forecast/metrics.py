"""The mean absolute scaled error."""

import numpy as np

from evalflow.engine.ordered import Ordered, in_order
from evalflow.engine.segments import Segments
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value
from evalflow.errors import counted
from evalflow.metrics.definition import Column, Count
from evalflow.tasks.forecast.naive import season_pairs
from evalflow.tasks.series import short_series
from evalflow.tasks.series.metrics import metric_of_order


@metric_of_order(
    "forecast", better="lower", range=(0, None), undefined="any series is too short, or its scale is not above 0"
)
def mase(data: Summary, season: Count = 1, scale: Column = None) -> Value:
    """The mean over series of mae / the mae of repeating the target of `season` steps earlier. Below 1 beats that.

    The naive error comes from each series' evaluated rows. To take it from the training period, as Hyndman and
    Koehler do, put it in a column and name that as `scale`, in place of `season`. A backtest with cutoffs needs that.
    """
    error = data.error if scale is None else data.error / scale
    basis = data.target if scale is None else scale
    rows = in_order(data, error, basis)
    segments = rows.segments
    errors, bases = map(segments.arrange, data.values(error, basis))
    weights = np.ones(len(errors)) if rows.weights is None else rows.weights
    # By series, `ratio` is first the mean |error| and then that over the naive one. `moved` is each row's influence.
    ratio, moved = _mean_with_influence(rows, abs(errors), weights)
    variance = segments.sum(np.square(moved))
    if scale is None:
        naive, naive_moved = _naive_error(rows, bases, weights, season)
        ratio = ratio / naive
        variance = variance / naive**2
        # The quotient rule.
        moved = (moved - segments.spread(ratio) * naive_moved) / segments.spread(naive)
    else:
        rows.undefined_if_any(segments.largest(bases <= 0), "a `scale` is 0 or less")
    share = rows.series_weights / rows.by_slice(rows.series_weights)[segments.slices]
    value = rows.by_slice(share * ratio)

    def influence() -> Array:
        autocorrelation = rows.by_slice(share * _lag_1_autocorrelation(segments, errors))
        length = rows.by_slice(share * segments.lengths)
        lull = short_series.for_mean_size(autocorrelation, length, rows.by_slice(share**2 * variance))
        data.widen(above=lull)
        data.span(below=0.0, above=lull)  # where it outweighs all that the rows show, comparisons allow for it too
        # A row also adds weight to its series, whose ratio differs from the mean over series.
        through_weight = segments.spread((ratio - value[segments.slices]) / segments.sum(weights)) * weights
        return np.asarray((moved + through_weight) * segments.spread(share))

    return rows.replicates(value, influence)


def _lag_1_autocorrelation(segments: Segments, values: Array) -> Array:
    """The autocorrelation of neighbouring rows; 0 for a constant."""
    centred = values - segments.spread(segments.sum(values) / segments.lengths)
    return np.nan_to_num(segments.sum(centred * segments.lagged(centred, 1)) / segments.sum(np.square(centred)))


def _naive_error(rows: Ordered, targets: Array, weights: Array, season: int) -> tuple[Array, Array]:
    segments = rows.segments
    pairs = season_pairs(rows, season)
    naive, moved = _mean_with_influence(rows, abs(targets - pairs.lagged(targets)), weights * pairs.exist)
    remedy = "so it has no scale; filter it out, or give `scale`"
    unpaired = ~segments.largest(pairs.exist)
    too_short = unpaired & (segments.lengths <= season)
    rows.undefined_if_any(too_short, f"a series has fewer than {season + 1:,} rows, {remedy}")
    rows.undefined_if_any(unpaired, f"a series has no two rows {counted(season, 'step')} apart, {remedy}")
    rows.undefined_if_any(naive == 0, f"a series' naive forecast is never wrong, {remedy}")
    return naive, moved


def _mean_with_influence(rows: Ordered, values: Array, weights: Array) -> tuple[Array, Array]:
    """Each segment's mean, and how far each row moves it."""
    segments = rows.segments
    total = segments.sum(weights)
    mean = segments.sum(weights * values) / total
    rest = segments.spread(total) - weights
    return mean, np.where(rest > 0, weights * (values - segments.spread(mean)) / rest, 0)
