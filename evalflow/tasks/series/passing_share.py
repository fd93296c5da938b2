"""The share of series that pass Ljung-Box, with an interval whose units are series and never stretches of time."""

import numpy as np

from evalflow.core.columns import SERIES
from evalflow.engine.ordered import Tally, is_by_series, over_series, sums_by_slice, tally_of
from evalflow.engine.plain_functions import Resampled
from evalflow.engine.series_states import Records, SliceSums, TimeSums
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value
from evalflow.intervals.distributions import chi_square_p
from evalflow.tasks.series.noise import LAG_WITHOUT_ROWS, LEVEL, Noise, noise_of, untestable


def share_that_passes(data: Summary, lags: int) -> Resampled | Value:
    noise = noise_of(data)
    whose = "a series of residuals" if "prediction" in data.roles.terms else "a series"
    sums = sums_by_slice(data, _weights, noise, whose, lags)
    records = over_series(data, _tested_series, tally_of(data), noise, Term(SERIES), lags)
    correlation = _correlation_between_series(data, noise)
    if sums is None or records is None or correlation is None:
        return data.replicates.placeholder()

    grouping = data.grouping
    tested = records.columns()
    slices = tested["slice"]
    passed = chi_square_p(tested["statistic"], lags) >= LEVEL
    total = sums["weight"]
    share = np.bincount(slices, tested["weight"] * passed, grouping.size) / total
    # Series that share their shocks pass or fail together: correlated by ρ, their tests are by at most ρ².
    design_effect = 1 + (sums["series"] - 1) * correlation**2  # that of a cluster (Kish, 1965)
    data.rests_on(np.array([total, sums["squared weight"] * design_effect]), discrete=True)

    buckets = tested["bucket"] if grouping.unit == "cluster" else _place_in_slice(slices) % grouping.buckets

    def by_bucket(amounts: Array | None = None) -> Array:
        cells = grouping.buckets * grouping.size
        return np.bincount(buckets * grouping.size + slices, amounts, cells).reshape(grouping.buckets, -1)

    units = (by_bucket() > 0).sum(axis=0)
    moved = by_bucket(tested["weight"] * (passed - share[slices])) / total
    return Resampled(share, moved * np.sqrt(design_effect * units / (units - 1)), np.maximum(units - 1.0, 1))


def _weights(tally: Tally, noise: Noise, whose: str, lags: int) -> SliceSums:
    weights = tally.rows.series_weights
    faults = [*untestable(noise, whose, lags + 1), (np.isnan(noise.ljung_box(lags)), LAG_WITHOUT_ROWS)]
    sums = {"series": tally.by_slice(), "weight": tally.by_slice(weights), "squared weight": tally.by_slice(weights**2)}
    return tally.sums(faults, **sums)


def _tested_series(tally: Tally, noise: Noise, series: Array, lags: int) -> Records:
    """The others leave their slice undefined, and may be as many as the rows."""
    columns = {
        "series": noise.segments.first(series),
        "slice": tally.slices,
        "bucket": tally.first_buckets,
        "weight": tally.rows.series_weights,
        "statistic": noise.ljung_box(lags),
    }
    is_tested = noise.testable(lags + 1)
    return Records([{name: values[is_tested] for name, values in columns.items()}])


def _place_in_slice(slices: Array) -> Array:
    order = np.argsort(slices, kind="stable")
    ordered = slices[order]
    places = np.empty(len(slices), np.intp)
    places[order] = np.arange(len(slices)) - ordered.searchsorted(ordered)
    return places


def _correlation_between_series(data: Summary, noise: Term) -> Array | None:
    """By slice: the mean product of two different series at the same time, each in its standard deviations."""
    size = data.grouping.size
    if is_by_series(data) or data.roles.is_one_series:
        return np.zeros(size)
    if (state := over_series(data, _sums_at_each_time, tally_of(data), noise)) is None:
        return None
    by_time = state.added_up()
    present, sums, squares = by_time.sums
    products = np.bincount(by_time.slices, sums**2 - squares, size)
    pairs = np.bincount(by_time.slices, present * (present - 1), size)
    return np.asarray(np.clip(products / np.maximum(pairs, 1), 0, 1))


def _sums_at_each_time(tally: Tally, noise: Noise) -> TimeSums:
    standardized = noise.centred / noise.segments.spread(np.sqrt(noise.squares / noise.n))
    return tally.by_time([None, standardized, np.square(standardized)])
