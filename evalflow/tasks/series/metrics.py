"""Metrics that depend on the rows' order: whether a series, or a forecast's residuals, is white noise."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from evalflow.engine.ordered import Ordered
from evalflow.engine.plain_functions import Resampled
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value
from evalflow.intervals.distributions import chi_square_p, two_sided_p
from evalflow.metrics.definition import Count, metric
from evalflow.tasks.series import short_series
from evalflow.tasks.series.noise import LAGS, LEVEL, QUARTERS, Noise, noise_of

Fitted = Annotated[int, Field(ge=0)]

_UNTESTABLE = "is too short, constant or unequally weighted"
_SEVERAL = "the rows hold several series, and each is tested as its own slice"
# With `time` the file's order does not matter; without, it is the order in time.
metric_of_order = partial(metric, uses="order", exempt=["row_order", "repeated_rows", "merged_halves"])
_of_one_series = partial(
    metric_of_order, "series", undefined=f"the rows hold several series, or the series {_UNTESTABLE}"
)
_statistic = partial(_of_one_series, better="lower", range=(0, None), interval=False)
_p_value = partial(_of_one_series, better="higher", range=(0, 1), interval=False)


@_of_one_series(ideal=0, range=(-1, 1))
def acf(data: Summary, lag: Count = 1) -> Value:
    """The autocorrelation at `lag` steps apart, about the mean and with the divisor n, as in R and statsmodels."""
    rows, noise = _one_series(data, fewest=lag + 1)
    rows.undefined_if_any(noise.pairs(lag) == 0, f"no two rows are {lag:,} steps apart")
    segments = rows.segments
    correlation = noise.acf(lag)
    at_lag_1 = np.nan_to_num(noise.acf(1))

    def influence() -> Array:
        earlier = rows.pairs(lag).lagged(noise.centred)
        # Squares go with the earlier row of each pair, which leaves neighbouring rows' influences nearly unrelated.
        moved = earlier * (noise.centred - segments.spread(correlation) * earlier)
        return np.asarray(moved / segments.spread(noise.squares * (noise.pairs(lag) + lag) / noise.n))

    errors = short_series.for_autocorrelation(correlation, at_lag_1, noise.pairs(lag) + lag, lag)
    standard_error = rows.by_slice(errors.standard_error)
    data.span(below=2 * standard_error, above=2 * standard_error)
    data.widen(below=rows.by_slice(errors.bias_below), above=rows.by_slice(errors.bias_above))
    return rows.replicates(rows.by_slice(correlation), influence)


@_statistic()
def ljung_box(data: Summary, lags: Count = LAGS, fitted: Fitted = 0) -> Value:
    """Ljung and Box's n(n + 2) Σ acf(k)² / (n − k) over the first `lags` lags. `fitted` changes its p-value only."""
    rows, noise = _one_series(data, fewest=lags + 1)
    return _by_slice(rows, _over_lags(rows, noise.ljung_box(lags)))


@_p_value()
def ljung_box_p(data: Summary, lags: Count = LAGS, fitted: Fitted = 0) -> Value:
    """The p-value of `ljung_box` on lags − fitted degrees of freedom. A small one shows autocorrelation.

    `fitted` is the number of ARMA coefficients that were estimated on these same rows.
    """
    return chi_square_p(ljung_box(data, lags, fitted), lags - fitted)


@_statistic()
def box_pierce(data: Summary, lags: Count = LAGS, fitted: Fitted = 0) -> Value:
    """Box and Pierce's n Σ acf(k)² over the first `lags` lags. `fitted` changes its p-value only."""
    rows, noise = _one_series(data, fewest=lags + 1)
    return _by_slice(rows, _over_lags(rows, noise.box_pierce(lags)))


@_p_value()
def box_pierce_p(data: Summary, lags: Count = LAGS, fitted: Fitted = 0) -> Value:
    """The p-value of `box_pierce` on lags − fitted degrees of freedom. A small one shows autocorrelation."""
    return chi_square_p(box_pierce(data, lags, fitted), lags - fitted)


@_of_one_series(ideal=2, range=(0, 4), interval=False)
def durbin_watson(data: Summary) -> Value:
    """Σ (e[t] − e[t − 1])² / Σ e[t]², with no mean removed: about 2 for white noise, less if neighbours are alike."""
    rows, noise = _one_series(data, fewest=2)
    segments = rows.segments
    changes = (noise.values - segments.lagged(noise.values, 1)) * (segments.positions > 0)
    return _by_slice(rows, segments.sum(np.square(changes)) / segments.sum(np.square(noise.values)))


@_p_value()
def zero_mean_p(data: Summary) -> Value:
    """The two-sided p-value of the one-sample t test that the mean is 0. A small one shows a bias."""
    rows, noise = _one_series(data, fewest=2)
    standard_error = np.sqrt(noise.squares / noise.n / (noise.n - 1))
    return _by_slice(rows, two_sided_p(noise.mean / standard_error, noise.n - 1))


@_p_value()
def constant_mean_p(data: Summary) -> Value:
    """The p-value of a one-way ANOVA between the series' four consecutive quarters. A small one shows a drift."""
    rows, noise = _one_series(data, fewest=2 * QUARTERS)
    return _by_slice(rows, noise.quarters_differ_p(noise.centred))


@_p_value()
def constant_variance_p(data: Summary) -> Value:
    """The p-value of Levene's test about medians (Brown–Forsythe) between the series' four consecutive quarters.

    A small one shows that the spread changes over time.
    """
    rows, noise = _one_series(data, fewest=3 * QUARTERS)
    p_values = noise.quarters_differ_p(noise.from_quarter_medians())
    rows.undefined_if_any(np.isnan(p_values), "all rows are equally far from their quarter's median")
    return _by_slice(rows, p_values)


@metric_of_order("series", better="higher", range=(0, 1), undefined=f"any series {_UNTESTABLE}")
def white_noise_share(data: Summary, lags: Count = LAGS) -> Resampled:
    """The share of series that Ljung-Box does not reject at 5%. If all are white noise, it is about 0.95."""
    rows, noise = noise_of(data)
    _require_testable(rows, noise, lags + 1, "a series")
    segments = rows.segments
    weights = rows.series_weights
    grouping = data.grouping
    passed = chi_square_p(_over_lags(rows, noise.ljung_box(lags)), lags) >= LEVEL
    total = rows.by_slice(weights)
    inflation = _design_effect(rows, noise)
    share = rows.by_slice(weights * passed) / total
    data.rests_on(np.array([total, rows.by_slice(weights**2) * inflation]), discrete=True)

    # The units here are whole series, or clusters of them, and never stretches of time.
    dealt = segments.slices * grouping.buckets + np.arange(len(passed)) % grouping.buckets
    slots = rows.slots[segments.starts] if grouping.unit == "cluster" else dealt
    units = (rows.by_bucket(slots) > 0).sum(axis=0)
    moved = rows.by_bucket(slots, weights * (passed - share[segments.slices])) / total
    return Resampled(share, moved * np.sqrt(inflation * units / (units - 1)), np.maximum(units - 1.0, 1))


def _design_effect(rows: Ordered, noise: Noise) -> Array:
    """Series that share their shocks pass or fail together: correlated by ρ, their tests are by at most ρ²."""
    segments = rows.segments
    series = rows.by_slice()
    if series.max() == 1:
        return np.ones(len(series))
    time_of_row, slice_of_time = segments.once("times by slice", partial(_times_by_slice, rows))
    standardized = noise.centred / segments.spread(np.sqrt(noise.squares / noise.n))
    # ρ is the mean product of two different series at the same time.
    present = np.bincount(time_of_row)
    products = np.bincount(time_of_row, standardized) ** 2 - np.bincount(time_of_row, standardized**2)
    pairs = np.bincount(slice_of_time, present * (present - 1.0), len(series))
    correlation = np.clip(np.bincount(slice_of_time, products, len(series)) / np.maximum(pairs, 1), 0, 1)
    return np.asarray(1 + (series - 1) * correlation**2)  # the design effect of a cluster (Kish, 1965)


def _times_by_slice(rows: Ordered) -> tuple[Array, Array]:
    """Numbers the distinct times of each slice: each row's number, and each number's slice."""
    segments = rows.segments
    times, time_of_row = segments.distinct_times
    if rows.data.grouping.size == 1:
        return time_of_row, np.zeros(len(times), np.intp)
    slice_and_time = segments.spread(segments.slices) * len(times) + time_of_row
    distinct, number_of_row = np.unique(slice_and_time, return_inverse=True)
    return number_of_row, distinct // len(times)


def _one_series(data: Summary, *, fewest: int) -> tuple[Ordered, Noise]:
    rows, noise = noise_of(data)
    data.undefined_where(rows.by_slice() > 1, _SEVERAL)
    _require_testable(rows, noise, fewest, "the series")
    return rows, noise


def _require_testable(rows: Ordered, noise: Noise, fewest: int, subject: str) -> None:
    of_what = " of residuals" if "prediction" in rows.data.roles.terms else ""
    for where, fault in noise.obstacles(fewest):
        rows.undefined_if_any(where, f"{subject}{of_what} {fault}")


def _over_lags(rows: Ordered, statistic: Array) -> Array:
    rows.undefined_if_any(np.isnan(statistic), "gaps leave a lag with no rows")
    return statistic


def _by_slice(rows: Ordered, of_segments: Array) -> Array:
    return rows.replicates(rows.by_slice(of_segments))
