"""Lags and seasons count steps of time, not rows."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import signal
from statsmodels.tsa.stattools import acf

from evalflow.errors import ConfigError
from tests.helpers import evaluate, findings, record, value

MONDAY = date(2024, 1, 1)
WEEKLY = "mase(season=7)"


def sales(days=210, seed=0):
    """A weekly pattern on a trend, so that any pair but the right one gives a much larger naive error."""
    random, day = np.random.default_rng(seed), np.arange(days)
    y = 100 + day + 40 * np.sin(day * 2 * np.pi / 7) + random.normal(size=days)
    error = signal.lfilter([1], [1, -0.7], random.normal(size=days))
    return pl.DataFrame({"t": [MONDAY + timedelta(int(each)) for each in day], "day": day, "y": y, "p": y - error})


def forecast(rows, **keys):
    return evaluate(rows, **{"task": "forecast", "time": "t", "models": {"m": "p"}} | keys)


def mase_by_join(rows, days):
    pairs = rows.join(rows.select(day=pl.col("day") + days, earlier="y"), on="day")
    return (rows["y"] - rows["p"]).abs().mean() / (pairs["y"] - pairs["earlier"]).abs().mean()


def backtest(horizons=range(7)):
    return sales().with_columns(horizon=pl.col("day") % 7).filter(pl.col("horizon").is_in(list(horizons)))


@pytest.mark.parametrize("metric", [WEEKLY, "mase"])
@pytest.mark.parametrize("time", ["t", "day"])
@pytest.mark.parametrize("horizons", [range(7), [0, 1, 2], [0, 3]], ids=str)
def test_mase_on_a_backtest_with_weekly_cutoffs_is_refused(metric, time, horizons):
    with pytest.raises(ConfigError, match=r"are 7( days)? apart.*mase\(scale=column\)"):
        forecast(backtest(horizons), time=time, series="horizon", metrics=[metric])


def test_one_horizon_of_such_a_backtest_is_refused_too():
    with pytest.raises(ConfigError, match="49 days and not 7 days"):
        forecast(backtest([2]), metrics=[WEEKLY])
    assert value(forecast(backtest([2]), metrics=["mase"]), "mase") == pytest.approx(mase_by_join(backtest([2]), 7))


def test_a_backtest_gets_no_mase_by_default_and_both_remedies_work():
    rows = backtest().with_columns(naive=2.0)
    assert not any(each.metric == "mase" for each in forecast(rows, series="horizon").metrics)
    scaled = forecast(rows, series="horizon", metrics=["mase(scale=naive)"])
    assert value(scaled, "mase(scale=naive)") == pytest.approx((rows["y"] - rows["p"]).abs().mean() / 2)
    sliced = forecast(rows, slices=["horizon"], metrics=[WEEKLY])
    assert value(sliced, WEEKLY) == pytest.approx(mase_by_join(rows, 7))
    assert value(sliced, WEEKLY, horizon="3") == pytest.approx(mase_by_join(rows.filter(horizon=3), 7))


def test_daily_cutoffs_need_no_remedy():
    rows = pl.concat(sales(seed=each).with_columns(horizon=each) for each in range(3))
    expected = np.mean([mase_by_join(each, 7) for each in rows.partition_by("horizon")])
    assert value(forecast(rows, series="horizon", metrics=[WEEKLY]), WEEKLY) == pytest.approx(expected)


def test_series_stamped_some_seconds_apart_are_no_backtest():
    rows = pl.concat(sales(seed=each).with_columns(sensor=each) for each in range(3))
    rows = rows.with_columns(t=pl.col("day") * 3600 + np.random.default_rng(0).uniform(0, 100, len(rows)))
    expected = np.mean([mase_by_join(each, 7) for each in rows.partition_by("sensor")])
    assert value(forecast(rows, series="sensor", metrics=[WEEKLY]), WEEKLY) == pytest.approx(expected)


def test_a_season_beside_a_scale_is_refused():
    with pytest.raises(ConfigError, match="would be ignored"):
        forecast(sales(), metrics=["mase(season=7, scale=day)"])


@pytest.mark.parametrize("time", ["t", "day"])
@pytest.mark.parametrize("season", [1, 7])
@pytest.mark.parametrize("kept", [0.98, 0.6])
def test_absent_days_do_not_put_the_season_out_of_step(time, season, kept):
    rows, metric = sales().sample(fraction=kept, seed=1), f"mase(season={season})"
    assert value(forecast(rows, time=time, metrics=[metric]), metric) == pytest.approx(mase_by_join(rows, season))


@pytest.mark.parametrize("order", [{"time": "t"}, {}], ids=str)
def test_nor_do_dropped_rows(order):
    rows = sales().with_columns(p=pl.when(pl.col("day") % 11 != 5).then("p"))
    found = evaluate(
        rows, task="forecast", models={"m": "p"}, metrics=[WEEKLY], max_missing={"prediction": 0.1}, **order
    )
    assert value(found, WEEKLY) == pytest.approx(mase_by_join(rows.drop_nulls(), 7))


@pytest.mark.parametrize("season", [5, 7])
def test_on_weekdays_with_holidays_both_5_and_7_are_a_week(season):
    rows, metric = sales().filter(pl.col("day") % 7 < 5, pl.col("day") % 45 != 8), f"mase(season={season})"
    assert value(forecast(rows, metrics=[metric]), metric) == pytest.approx(mase_by_join(rows, 7))


def hours(count):
    return [datetime(2024, 3, 25) + timedelta(hours=each) for each in range(count)]


UNBROKEN = {
    "weekdays": [day for day in sales(84)["t"] if day.weekday() < 5],
    "office hours": [each for each in hours(24 * 6) if 8 <= each.hour < 18],
    "month ends": [date(2020 + month // 12, month % 12 + 1, 1) - timedelta(1) for month in range(60)],
    "a change of clocks": pl.Series([datetime(2024, 3, 1) + timedelta(day) for day in range(60)]).dt.replace_time_zone(
        "Europe/Berlin"
    ),
    "events": np.random.default_rng(0).exponential(size=60).cumsum(),
}


@pytest.mark.parametrize("times", UNBROKEN)
def test_rows_that_follow_each_other_are_neighbours(times):
    rows = sales(60).with_columns(t=pl.Series(UNBROKEN[times]))
    found = forecast(rows, metrics=["mase", "acf(lag=3)"])
    assert value(found, "mase") == pytest.approx(mase_by_join(rows, 1))
    assert value(found, "acf(lag=3)") == pytest.approx(acf(rows["y"] - rows["p"])[3])
    assert "gaps_in_time" not in findings(found)


def test_series_that_are_counted_in_rows_among_others_are_pointed_out():
    daily = sales(60).with_columns(t=pl.col("day") * 1.0, store=1)
    events = daily.with_columns(t=pl.Series(UNBROKEN["events"]), store=2)
    found = forecast(pl.concat([daily, events]), series="store", metrics=["mase"])
    assert "In 1 of 2 series" in findings(found)["irregular_series"].message


def test_months_written_as_numbers_keep_their_season():
    rows = sales(60).with_columns(t=202001 + pl.col("day") // 12 * 100 + pl.col("day") % 12)
    found = forecast(rows, metrics=["mase(season=12)"])
    assert value(found, "mase(season=12)") == pytest.approx(mase_by_join(rows, 12))


def test_events_have_no_season():
    found = forecast(sales(60).with_columns(t=UNBROKEN["events"]), metrics=[WEEKLY])
    assert "uneven" in record(found, WEEKLY).undefined


def test_autocorrelations_pair_rows_by_time():
    """The formulas of R's acf with na.pass, and of Stoffer and Toloi, on the series with its holes."""
    rows = sales().sample(fraction=0.7, seed=2)
    holed = np.full(210, np.nan)
    holed[rows["day"]] = rows["y"] - rows["y"].mean()
    products, n = [holed[lag:] * holed[:-lag] for lag in range(1, 8)], len(rows)
    sums = np.array([np.nansum(each) for each in products]) / np.nansum(holed**2)
    pairs = np.array([np.isfinite(each).sum() for each in products])
    found = evaluate(rows, task="series", time="t", metrics=["acf(lag=7)", "ljung_box(lags=7)"])
    assert value(found, "acf(lag=7)") == pytest.approx(sums[6] * n / (pairs[6] + 7))
    assert value(found, "ljung_box(lags=7)") == pytest.approx(n * (n + 2) * (sums**2 / pairs).sum())


def test_a_lag_with_no_pairs_fails_its_gates():
    rows = sales().filter(pl.col("day") % 20 < 2)
    gates = [{"metric": name, "min": 0} for name in ("acf(lag=3)", "ljung_box_p", "white_noise_share", WEEKLY)]
    found = forecast(rows, time="day", gates=gates)
    assert [("undefined" in each.message, each.status) for each in found.gates] == [(True, "failed")] * 4
