"""Metrics that depend on the rows' order: whether a series, or a forecast's residuals, is white noise."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from evalflow.engine.ordered import Tally, replicates_of, sums_by_slice
from evalflow.engine.plain_functions import Resampled
from evalflow.engine.series_states import SliceSums
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value
from evalflow.intervals.distributions import chi_square_p
from evalflow.metrics.definition import Count, metric
from evalflow.tasks.series import short_series
from evalflow.tasks.series.noise import LAG_WITHOUT_ROWS, LAGS, QUARTERS, Noise, noise_of, untestable
from evalflow.tasks.series.passing_share import share_that_passes

Coefficients = Annotated[int, Field(ge=0)]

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
    if (sums := _of_lone_series(data, _autocorrelation, lag)) is None:
        return data.replicates.placeholder()
    errors = short_series.for_autocorrelation(sums["value"], sums["at lag 1"], sums["pairs"] + lag, lag)
    data.span(below=2 * errors.standard_error, above=2 * errors.standard_error)
    data.widen(below=errors.bias_below, above=errors.bias_above)
    return replicates_of(data, sums["value"], sums["influence"])


def _autocorrelation(tally: Tally, noise: Noise, whose: str, lag: int) -> SliceSums:
    correlation = noise.acf(lag)
    pairs = noise.pairs(lag)
    sums = {
        "value": tally.by_slice(correlation),
        "at lag 1": tally.by_slice(np.nan_to_num(noise.acf(1))),
        "pairs": tally.by_slice(pairs),
    }
    if tally.has_buckets:
        spread = noise.segments.spread
        earlier = tally.rows.pairs(lag).lagged(noise.centred)
        # Squares go with the earlier row of each pair, which leaves neighbouring rows' influences nearly unrelated.
        moved = earlier * (noise.centred - spread(correlation) * earlier)
        sums["influence"] = tally.by_bucket(moved / spread(noise.squares * (pairs + lag) / noise.n))
    return tally.sums(
        [*untestable(noise, whose, lag + 1), (pairs == 0, f"no two rows are {lag:,} steps apart")], **sums
    )


@_statistic()
def ljung_box(data: Summary, lags: Count = LAGS, fitted: Coefficients = 0) -> Value:
    """Ljung and Box's n(n + 2) Σ acf(k)² / (n − k) over the first `lags` lags. `fitted` changes its p-value only."""
    return _test(data, Noise.ljung_box, lags, fewest=lags + 1, if_nan=LAG_WITHOUT_ROWS)


@_p_value()
def ljung_box_p(data: Summary, lags: Count = LAGS, fitted: Coefficients = 0) -> Value:
    """The p-value of `ljung_box` on lags − fitted degrees of freedom. A small one shows autocorrelation.

    `fitted` is the number of ARMA coefficients that were estimated on these same rows.
    """
    return chi_square_p(ljung_box(data, lags, fitted), lags - fitted)


@_statistic()
def box_pierce(data: Summary, lags: Count = LAGS, fitted: Coefficients = 0) -> Value:
    """Box and Pierce's n Σ acf(k)² over the first `lags` lags. `fitted` changes its p-value only."""
    return _test(data, Noise.box_pierce, lags, fewest=lags + 1, if_nan=LAG_WITHOUT_ROWS)


@_p_value()
def box_pierce_p(data: Summary, lags: Count = LAGS, fitted: Coefficients = 0) -> Value:
    """The p-value of `box_pierce` on lags − fitted degrees of freedom. A small one shows autocorrelation."""
    return chi_square_p(box_pierce(data, lags, fitted), lags - fitted)


@_of_one_series(ideal=2, range=(0, 4), interval=False)
def durbin_watson(data: Summary) -> Value:
    """Σ (e[t] − e[t − 1])² / Σ e[t]², with no mean removed: about 2 for white noise, less if neighbours are alike."""
    return _test(data, Noise.durbin_watson, fewest=2)


@_p_value()
def zero_mean_p(data: Summary) -> Value:
    """The two-sided p-value of the one-sample t test that the mean is 0. A small one shows a bias."""
    return _test(data, Noise.zero_mean_p, fewest=2)


@_p_value()
def constant_mean_p(data: Summary) -> Value:
    """The p-value of a one-way ANOVA between the series' four consecutive quarters. A small one shows a drift."""
    return _test(data, Noise.constant_mean_p, fewest=2 * QUARTERS)


@_p_value()
def constant_variance_p(data: Summary) -> Value:
    """The p-value of Levene's test about medians (Brown–Forsythe) between the series' four consecutive quarters.

    A small one shows that the spread changes over time.
    """
    all_alike = "all rows are equally far from their quarter's median"
    return _test(data, Noise.constant_variance_p, fewest=3 * QUARTERS, if_nan=all_alike)


@metric_of_order("series", better="higher", range=(0, 1), undefined=f"any series {_UNTESTABLE}")
def white_noise_share(data: Summary, lags: Count = LAGS) -> Resampled | Value:
    """The share of series that Ljung-Box does not reject at 5%. If all are white noise, it is about 0.95."""
    return share_that_passes(data, lags)


def _test(data: Summary, method: Callable[..., Array], *arguments: int, fewest: int, if_nan: str = "") -> Value:
    """A `method` of `Noise`, which needs so many rows. `if_nan` is the reason where it gives no number."""
    sums = _of_lone_series(data, _test_statistic, method, arguments, fewest, if_nan)
    return data.replicates.placeholder() if sums is None else replicates_of(data, sums["value"])


def _test_statistic(
    tally: Tally,
    noise: Noise,
    whose: str,
    method: Callable[..., Array],
    arguments: tuple[int, ...],
    fewest: int,
    if_nan: str,
) -> SliceSums:
    value = method(noise, *arguments)
    faults = untestable(noise, whose, fewest)
    if if_nan:
        faults.append((np.isnan(value), if_nan))
    return tally.sums(faults, value=tally.by_slice(value))


def _of_lone_series(data: Summary, reduce: Callable[..., SliceSums], *arguments: object) -> SliceSums | None:
    """A sum over a slice's series is the series' own value where it is the only one. Other slices are undefined."""
    counts = sums_by_slice(data, _count_series)
    if counts is not None:
        data.undefined_where(counts["series"] > 1, _SEVERAL)
    whose = "the series of residuals" if "prediction" in data.roles.terms else "the series"
    return sums_by_slice(data, _unless_all_are_several, reduce, noise_of(data), whose, *arguments)


def _count_series(tally: Tally) -> SliceSums:
    return tally.sums(series=tally.by_slice())


def _unless_all_are_several(tally: Tally, reduce: Callable[..., SliceSums], *arguments: object) -> SliceSums:
    return reduce(tally, *arguments) if tally.by_slice().min() == 1 else tally.sums()
