"""Backtests: horizons against the calendars that made them, and scaled errors against utilsforecast."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from statsmodels.stats.diagnostic import acorr_ljungbox
from utilsforecast import losses

from evalflow.data import groups, slices
from evalflow.errors import ConfigError, DataError
from tests.helpers import evaluate, findings, record, value

WEEKLY = "mase(season=7)"


def backtest(times, cutoffs, horizons, name="a", seed=0):
    """`cutoffs` and `horizons` are positions in `times`. The model `h` errs by exactly its horizon."""
    random = np.random.default_rng(seed)
    steps = np.arange(len(times))
    y = (seed + 1) * (steps + 10 * np.sin(steps * 2 * np.pi / 7) + random.normal(size=len(times)))
    cutoff, horizon = (each.ravel() for each in np.meshgrid(cutoffs, horizons, indexing="ij"))
    times, at = pl.Series(times), cutoff + horizon
    columns = {"unique_id": name, "ds": times[at], "cutoff": times[cutoff], "step": at, "true": horizon, "y": y[at]}
    return pl.DataFrame(columns | {"h": y[at] + horizon, "m": y[at] + random.normal(size=len(at)) * np.sqrt(horizon)})


def judge(rows, **keys):
    design = {"task": "forecast", "time": "ds", "cutoff": "cutoff", "series": "unique_id", "models": {"m": "m"}}
    return evaluate(rows, **design | keys)


def assert_horizons(rows, source=None):
    keys = {"models": {"h": "h"}, "metrics": ["mae"], "slices": ["horizon"], "intervals": False}
    found = judge(source or rows.sample(fraction=1, shuffle=True, seed=0), **keys)
    by_horizon = {int(each.slice["horizon"]): (round(each.value, 6), each.rows) for each in found.metrics if each.slice}
    assert by_horizon == {horizon: (horizon, count) for horizon, count in rows["true"].value_counts().rows()}


def calendar(frequency, start="2024-01-01", periods=90, **options):
    return pd.date_range(start, periods=periods, freq=frequency, **options)


DAYS = list(calendar("D").date)
CALENDARS = {
    "days": DAYS,
    "business days": list(calendar("B").date),
    "weeks": calendar("W"),
    "month starts": list(calendar("MS").date),
    "month ends": calendar("ME"),
    "business month ends": calendar("BME"),
    "quarters": calendar("QE"),
    "years": calendar("YS", "1930"),
    "half months": calendar("SMS"),
    "hours across a change of clocks": calendar("h", "2024-10-26 12:00", tz="Europe/Berlin"),
    "days across a change of clocks": calendar("D", "2024-03-15", tz="America/New_York"),
    "office hours": calendar("bh"),
    "jittered hours": calendar("h") + pd.to_timedelta(np.random.default_rng(0).integers(-90, 90, 90), "s"),
    "integers": np.arange(90),
    "every fifth integer": np.arange(90) * 5 + 2,
    "years with fractions": 2000 + np.arange(90) / 12,
}


@pytest.mark.parametrize("cutoffs", [range(0, 70, 3), range(4, 70, 20)], ids=["overlapping", "apart"])
@pytest.mark.parametrize("times", CALENDARS)
def test_horizons_count_the_series_own_steps(times, cutoffs):
    assert_horizons(backtest(CALENDARS[times], cutoffs, range(1, 15)))


@pytest.mark.parametrize(
    ("times", "cutoffs", "horizons"),
    [
        ("days", range(6, 70, 7), [1, 3, 7]),
        ("days", range(6, 70, 7), [1, 3, 4, 5, 6, 7]),
        ("days", range(6, 70, 7), [3]),
        ("days", range(40), [7]),
        ("days", [10], [1]),
        ("business days", [4], range(1, 6)),
        ("business days", [3], [1, 2]),
        ("month starts", [5], [1, 3, 6, 12]),
        ("month ends", range(12), [12]),
        ("integers", [10], [2, 5, 9]),
    ],
    ids=str,
)
def test_few_windows_and_few_horizons(times, cutoffs, horizons):
    assert_horizons(backtest(CALENDARS[times], cutoffs, horizons))


@pytest.mark.parametrize("times", ["days", "business days", "month ends", "integers"])
def test_gaps_move_no_horizon(times):
    series = [backtest(CALENDARS[times], [5, 12], range(1, 8), str(each)) for each in range(30)]
    assert_horizons(pl.concat(series).sample(fraction=0.7, seed=1))


def test_shops_that_close_on_sundays():
    assert_horizons(backtest([day for day in DAYS if day.weekday() < 6], range(40), range(1, 8)))


@pytest.mark.parametrize(("times", "later"), [("days", "9h"), ("weeks", "3d"), ("month starts", "27d")])
def test_a_cutoff_between_two_steps_counts_as_the_earlier(times, later):
    rows = backtest(CALENDARS[times], range(30), [1, 2, 3])
    assert_horizons(rows.with_columns(pl.col("cutoff").cast(pl.Datetime).dt.offset_by(later)))


def test_each_series_has_its_own_calendar_in_any_portion(monkeypatch, tmp_path):
    names = "days", "business days", "month starts"
    rows = pl.concat(backtest(CALENDARS[name], [2, 3, 4], range(1, 6), name) for name in names)
    monkeypatch.setattr(groups, "PORTION_BYTES", 200)
    assert_horizons(rows)
    rows.write_csv(tmp_path / "rows.csv")
    assert_horizons(rows, tmp_path / "rows.csv")


def test_a_cutoff_in_another_zone_or_in_none():
    rows = backtest(CALENDARS["days across a change of clocks"], range(20), [1, 2, 3])
    for cutoff in pl.col("cutoff").dt.convert_time_zone("Pacific/Honolulu"), pl.col("cutoff").dt.date():
        assert_horizons(rows.with_columns(cutoff))


def test_series_with_the_same_instants_keep_their_own_opening_hours():
    hours = [each for each in calendar("h", periods=24 * 5, tz="UTC") if 9 <= each.hour < 17]

    def shop(zone):
        rows = backtest(hours, range(25), range(1, 6), zone)
        return rows.with_columns(pl.col("ds", "cutoff").dt.convert_time_zone(zone).dt.strftime("%FT%T%:z"))

    assert_horizons(pl.concat([shop("Europe/London"), shop("Europe/Athens")]))


def panel(times=DAYS, cutoffs=range(10, 70, 3), horizons=range(1, 8)):
    return pl.concat(backtest(times, cutoffs, horizons, name, seed) for seed, name in enumerate("abc"))


def by_utilsforecast(loss, rows, season, all_rows):
    """Its training rows are each series' distinct times, and it takes the windows of a series together."""
    history = all_rows.unique(["unique_id", "ds"]).sort("unique_id", "ds").drop("cutoff")
    return loss(rows.drop("cutoff"), ["m"], season, history)["m"].mean()


@pytest.mark.parametrize("loss", [losses.mase, losses.rmsse], ids=["mase", "rmsse"])
@pytest.mark.parametrize(
    ("times", "season", "in_rows"),
    [("days", 1, 1), ("days", 7, 7), ("business days", 7, 5), ("business days", 1, 1), ("month ends", 12, 12)],
)
def test_scaled_errors_equal_utilsforecast_s(loss, times, season, in_rows):
    rows, metric = panel(CALENDARS[times]), f"{loss.__name__}(season={season})"
    found = judge(rows, metrics=[metric], slices=["horizon"])
    for where, chosen in ({}, rows), ({"horizon": "5"}, rows.filter(true=5)):
        assert value(found, metric, **where) == pytest.approx(by_utilsforecast(loss, chosen, in_rows, rows), rel=1e-9)


def test_rmsse_without_cutoffs_and_with_a_scale():
    rows = panel(cutoffs=[0], horizons=range(1, 60)).with_columns(naive=2.0)
    found = evaluate(
        rows, task="forecast", time="ds", series="unique_id", models={"m": "m"}, metrics=["rmsse", "rmsse(scale=naive)"]
    )
    assert value(found, "rmsse") == pytest.approx(by_utilsforecast(losses.rmsse, rows, 1, rows), rel=1e-9)
    assert value(found, "rmsse(scale=naive)") == pytest.approx(losses.rmse(rows, ["m"])["m"].mean() / 2, rel=1e-9)


def test_the_days_between_two_windows_are_no_closed_days():
    rows = backtest(DAYS, range(2, 70, 7), range(1, 6))
    pairs = rows.join(rows.select(step=pl.col("step") + 1, earlier="y"), on="step")
    expected = (rows["y"] - rows["m"]).abs().mean() / (pairs["y"] - pairs["earlier"]).abs().mean()
    assert value(judge(rows), "mase") == pytest.approx(expected)


def test_a_horizon_under_series_is_no_series():
    rows = panel(cutoffs=range(6, 70, 7)).with_columns(horizon="true")
    found = judge(rows, series=["unique_id", "horizon"], metrics=[WEEKLY])
    assert value(found, WEEKLY) == pytest.approx(by_utilsforecast(losses.mase, rows, 7, rows))


def test_a_gate_looks_past_one_wild_forecast():
    wild = 1e6 * (pl.int_range(pl.len()) == 50)
    rows = panel().with_columns(bad=pl.col("y") + 3 * (pl.col("m") - pl.col("y")) + wild)
    gates = [{"metric": "rmsse", "max_degradation": 0, "mode": "lenient"}]
    (verdict,) = judge(rows, models={"m": "m", "bad": "bad"}, baseline="m", metrics=[], gates=gates).gates
    assert verdict.status == "failed"


def test_long_data_pairs_models_by_their_cutoffs_too():
    rows = panel()
    long = rows.unpivot(["m", "h"], index=["unique_id", "ds", "cutoff", "y"], variable_name="model")
    found = judge(long, long="model", models={"*": "value"}, metrics=[WEEKLY])
    assert value(found, WEEKLY, "m") == pytest.approx(by_utilsforecast(losses.mase, rows, 7, rows))


def test_nixtla_s_layout_by_default():
    rows = panel().with_columns(**{"m-lo-80": pl.col("m") - 2, "m-hi-80": pl.col("m") + 2})
    models = {"m": {"prediction": "m", "lower": "m-lo-80", "upper": "m-hi-80", "level": 0.8}}
    found = judge(rows, models=models, slices=[{"column": "horizon", "bins": [4]}])
    assert value(found, "coverage") == pytest.approx(losses.coverage(rows, ["m"], 80)["m"].mean())
    assert record(found, "interval_score", horizon="<4").rows == len(rows.filter(pl.col("true") < 4))
    assert not any("_p" in name or name.startswith("acf") for name in found.metric_info)
    assert any("each of 1 day" in sentence for sentence in found.method)

    charts = {each.title: each for each in found.figures}
    assert not any("Autocorrelation" in title for title in charts)
    errors = rows.group_by("true").agg((pl.col("m") - pl.col("y")).abs().mean()).sort("true")
    (line,) = charts["Error by horizon"].traces
    assert (line.x, line.y) == (errors["true"].to_list(), pytest.approx(errors["m"].to_list(), abs=1e-3))
    band, observed = charts["Fan chart of m"].traces
    by_day = rows.group_by("ds").agg(pl.mean("y", "m-lo-80")).sort("ds")
    assert observed.x == by_day["ds"].cast(pl.String).to_list()
    assert band.low == pytest.approx(by_day["m-lo-80"].to_list(), abs=0.01)


def test_white_noise_is_tested_only_within_one_horizon():
    rows, metric = backtest(DAYS, range(60), [1, 2, 3]), "ljung_box_p(lags=5)"
    found = judge(rows, metrics=[metric, "acf", "white_noise_share"], slices=["horizon"])
    first = rows.filter(true=1)
    assert value(found, metric, horizon="1") == pytest.approx(
        acorr_ljungbox(first["y"] - first["m"], [5]).lb_pvalue.item()
    )
    assert all("mixes horizons" in each.undefined for each in found.metrics if "horizon" not in each.slice)


def test_the_order_of_rows_changes_no_interval():
    def limits(rows):
        return [end for each in judge(rows, slices=["horizon"]).metrics for end in (each.low, each.high)]

    assert limits(panel().reverse()) == pytest.approx(limits(panel()), rel=1e-9)


def test_copies_of_a_window_are_no_further_evidence():
    once = backtest(np.arange(400), range(10, 390), [1])
    copies = pl.concat(once.with_columns(pl.col("cutoff") - earlier) for earlier in range(7))
    single, copied = (record(judge(rows, metrics=["mae"]), "mae") for rows in (once, copies))
    assert copied.high - copied.low >= 0.99 * (single.high - single.low)


def test_one_window_of_many_series_rests_on_the_series():
    rows = pl.concat(backtest(DAYS, [0], range(1, 15), str(each)) for each in range(40))
    errors = np.random.default_rng(0).normal(size=40)
    found = judge(rows.with_columns(m=pl.col("y") + np.repeat(errors, 14)), metrics=["bias", "mase"])
    assert record(found, "bias").high - errors.mean() >= 1.9 * errors.std() / np.sqrt(40)
    assert record(found, "mase", unique_id="3").high is not None
    assert "short_backtest" in findings(found)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda rows: pl.concat([rows, backtest(DAYS, [3], [0])]),
            r"at or before its 'cutoff' in 1 row.*2024-01-04.*leak",
        ),
        (lambda rows: pl.concat([rows, rows[5]]), "repeated time within one 'unique_id', 'cutoff' in 1 row"),
        (lambda rows: rows.with_columns(cutoff=pl.when(pl.col("step") != 11).then("cutoff")), "needs its cutoff"),
        (lambda _: backtest(np.sqrt(np.arange(60)), range(50), [1, 2]), "no even steps"),
        (lambda rows: rows.with_columns(cutoff="true"), "in the same way"),
        (lambda rows: rows.with_columns(pl.col("ds", "cutoff").dt.strftime("%Y%m%d").cast(int)), "`date_format`"),
    ],
)
def test_faulty_rows_are_refused(change, message):
    with pytest.raises(DataError, match=message):
        judge(change(panel()))


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"cutoff": "ds"}, "not `time` itself"), ({"models": {"m": {"fit": "ols", "features": ["h"]}}}, "would train on")],
)
def test_faulty_configs_are_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        judge(panel(), **keys)


def test_a_cutoff_needs_a_time():
    with pytest.raises(ConfigError, match="`cutoff` needs `time`"):
        evaluate(panel(), task="forecast", cutoff="cutoff", models={"m": "m"})


def test_the_horizon_is_sliced_and_not_searched():
    with pytest.raises(ConfigError, match=r"'horizon' is computed.*`slices`"):
        judge(panel(), search=["horizon"])


def test_too_many_series_to_gate_are_not_told_to_take_bins(monkeypatch):
    monkeypatch.setattr(slices, "MAX_SLICES", 1)
    with pytest.raises(ConfigError, match=r"the series, 'unique_id', gives more than 1 slices.*`filter`"):
        judge(panel(), gates=[{"metric": "mae", "max": 9, "slices": ["unique_id"]}])
