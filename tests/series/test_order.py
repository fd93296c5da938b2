"""The tests of order and MASE, against SciPy and statsmodels on each series by itself."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.stats.stattools import durbin_watson
from statsmodels.tsa.stattools import acf

from evalflow.errors import ConfigError, DataError
from tests.helpers import evaluate, record, value


def quarters(x):
    return [x[np.arange(len(x)) * 4 // len(x) == quarter] for quarter in range(4)]


def ljung_box_p(x):
    return acorr_ljungbox(x, lags=[5]).lb_pvalue.item()


ORACLES = {
    "acf(lag=3)": lambda x: acf(x, nlags=3)[3],
    "ljung_box_p(lags=5)": ljung_box_p,
    "box_pierce_p(lags=5, fitted=1)": lambda x: acorr_ljungbox(x, [5], True, model_df=1).bp_pvalue.item(),
    "durbin_watson": durbin_watson,
    "zero_mean_p": lambda x: stats.ttest_1samp(x, 0).pvalue,
    "constant_mean_p": lambda x: stats.f_oneway(*quarters(x)).pvalue,
    "constant_variance_p": lambda x: stats.levene(*quarters(x), center="median").pvalue,
}
SHARE = "white_noise_share(lags=5)"


@pytest.fixture(scope="module")
def panel():
    """Six stores of unequal lengths and levels, in time order. Every other store's residuals are autocorrelated."""
    random, parts = np.random.default_rng(0), []
    for store, length in enumerate([41, 60, 75, 38, 90, 53]):
        noise = random.normal(size=length + 3)
        residual = np.convolve(noise, np.ones(4), "valid") if store % 2 else noise[3:]
        y = 100 * store + (store + 1) * random.normal(size=length).cumsum()
        days = [date(2024, 1, 1) + timedelta(store + day) for day in range(length)]
        columns = {"t": days, "y": y, "p": y - residual, "w": random.uniform(1, 3, length), "size": store + 1.0}
        parts.append(pl.DataFrame(columns | {"store": str(store), "late": np.arange(length) >= 20}))
    return pl.concat(parts)


def forecast(rows, **evaluation):
    shuffled = pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=0)
    return evaluate(shuffled, **{"task": "forecast", "time": "t", "series": "store", "models": {"m": "p"}} | evaluation)


def residuals(rows):
    return (rows["y"] - rows["p"]).to_numpy()


def scaled_error(rows, season=1, weights=None):
    y, weights = rows["y"].to_numpy(), np.ones(len(rows)) if weights is None else weights.to_numpy()
    naive = np.average(abs(y[season:] - y[:-season]), weights=weights[season:])
    return np.average(abs(residuals(rows)), weights=weights) / naive


@pytest.mark.parametrize("metric", ORACLES)
def test_each_series_and_each_slice_of_one_is_tested_by_itself(panel, metric):
    found = forecast(panel, metrics=[metric], slices=["late", ["store", "late"]])
    for (store,), rows in panel.group_by("store"):
        assert value(found, metric, store=store) == pytest.approx(ORACLES[metric](residuals(rows)))
        expected = ORACLES[metric](residuals(rows.filter("late")))
        assert value(found, metric, store=store, late="true") == pytest.approx(expected)
    for several in {}, {"late": "true"}:
        assert "several series" in record(found, metric, **several).undefined


def test_without_time_the_rows_keep_their_order_even_if_series_alternate(panel):
    found = evaluate(panel.sort("t"), task="series", series="store", metrics=["acf(lag=3)"])
    assert record(found, "acf(lag=3)", store="2").model is None
    assert value(found, "acf(lag=3)", store="2") == pytest.approx(acf(panel.filter(store="2")["y"], nlags=3)[3])


def test_bins_on_a_series_column_do_not_merge_series(panel):
    found = forecast(panel, series="size", metrics=["mase"], slices=[{"column": "size", "bins": [3]}])
    assert value(found, "mase") == pytest.approx(np.mean([scaled_error(rows) for rows in panel.partition_by("store")]))


def test_white_noise_share_counts_series(panel):
    passed = [ljung_box_p(residuals(rows)) >= 0.05 for rows in panel.partition_by("store")]
    assert 0 < np.mean(passed) < 1
    assert value(forecast(panel, metrics=[SHARE]), SHARE) == pytest.approx(np.mean(passed))
    weighted = forecast(panel, metrics=[SHARE], weight="size")
    assert value(weighted, SHARE) == pytest.approx(np.average(passed, weights=range(1, 7)))


def test_mase_is_the_mean_over_series_of_their_own_rows(panel):
    found = forecast(panel, metrics=["mase(season=7)", "mase(scale=size)"], slices=["late"])
    for rows, slice in (panel, {}), (panel.filter("late"), {"late": "true"}):
        stores = rows.partition_by("store")
        assert value(found, "mase(season=7)", **slice) == pytest.approx(np.mean([scaled_error(s, 7) for s in stores]))
        expected = np.mean([abs(residuals(each)).mean() / each["size"][0] for each in stores])
        assert value(found, "mase(scale=size)", **slice) == pytest.approx(expected)


def test_weights_enter_mase_and_stop_the_tests(panel):
    found, stores = forecast(panel, weight="w"), panel.partition_by("store")
    errors = [scaled_error(each, weights=each["w"]) for each in stores]
    assert value(found, "mase") == pytest.approx(np.average(errors, weights=[each["w"].mean() for each in stores]))
    assert "unequal weights" in record(found, "durbin_watson", store="1").undefined


@pytest.mark.parametrize(("y", "reason"), [([1.0], "fewer than"), ([0.1] * 30, "constant|never wrong")])
def test_one_series_that_cannot_be_judged_fails_the_whole(panel, y, reason):
    odd = panel.head(len(y)).with_columns(y=pl.Series(y), p=pl.Series(y) + 1, store=pl.lit("odd"))
    gates = [{"metric": SHARE, "min": 0}, {"metric": "mase", "max": 1e9}]
    found = forecast(pl.concat([panel, odd]), metrics=list(ORACLES), gates=gates)
    assert [gate.status for gate in found.gates] == ["failed", "failed"]
    for metric in [*ORACLES, SHARE, "mase"]:
        assert any(word in record(found, metric, store="odd").undefined for word in reason.split("|"))
        assert value(found, metric, store="5") is not None
    assert any("store=odd" in each.message for each in found.findings)


def test_a_scale_of_zero_leaves_mase_undefined(panel):
    found = forecast(panel.with_columns(size=pl.col("size") - 2), metrics=["mase(scale=size)"])
    reasons = [record(found, "mase(scale=size)", store=store).undefined for store in "012"]
    assert reasons == ["a `scale` is 0 or less", "a `scale` is 0 or less", None]


def test_rounding_is_not_tested_as_noise(panel):
    found = forecast(panel.with_columns(p=pl.col("y") + 0.1))
    assert "constant" in record(found, "ljung_box_p(lags=10)", store="0").undefined


def test_a_large_level_costs_no_digits():
    steps = np.random.default_rng(0).integers(0, 10, 50)
    found = evaluate({"y": steps + 1e13}, task="series", metrics=["acf(lag=3)", "constant_mean_p"])
    for metric in "acf(lag=3)", "constant_mean_p":
        assert value(found, metric) == pytest.approx(ORACLES[metric](steps), rel=1e-10)


def test_dropped_rows_close_up_and_are_pointed_out(panel):
    whole = panel.filter(store="4")
    holed = whole.with_columns(p=pl.when(pl.int_range(pl.len()) % 30 != 9).then("p"))
    found = forecast(holed, max_missing={"prediction": "5%"})
    assert value(found, "durbin_watson") == pytest.approx(durbin_watson(residuals(holed.drop_nulls())))
    assert any("3 gaps" in each.message for each in found.findings)
    assert not any(each.code == "gaps_in_time" for each in forecast(whole).findings)


def test_a_repeated_time_is_an_error_with_its_place(panel):
    with pytest.raises(DataError, match=r"repeated time within one 'store' in 2 rows: .*2024-01-04, store=0"):
        forecast(pl.concat([panel, panel[3]]))
    with pytest.raises(DataError, match="list under `series`"):
        evaluate(panel, task="series", time="t")


@pytest.mark.parametrize("metric", ["ljung_box_p(lags=2, fitted=2)", "box_pierce_p(fitted=10)"])
def test_a_test_needs_degrees_of_freedom(panel, metric):
    with pytest.raises(ConfigError, match="degrees of freedom"):
        forecast(panel, metrics=[metric])


def test_normality_is_given_for_each_series(panel):
    expected = stats.jarque_bera(residuals(panel.filter(store="3"))).pvalue
    assert value(forecast(panel), "jarque_bera_p", store="3") == pytest.approx(expected)


def test_the_rounding_of_constant_residuals_is_not_tested_for_normality(panel):
    found = forecast(panel.with_columns(p=pl.col("y") + 0.1), metrics=["jarque_bera_p"])
    assert {each.undefined for each in found.metrics} == {"the residuals are constant"}


def test_forward_folds_are_scored_in_time_order(panel):
    rows = panel.filter(store="4")
    found = forecast(rows, models={"m": "p", "line": {"fit": "ols", "features": ["p"]}})
    assert value(found, "durbin_watson", "m") == pytest.approx(durbin_watson(residuals(rows[15:])))
    assert value(found, "mase", "m", **{"cv.fold": "2"}) == pytest.approx(scaled_error(rows[30:45]))


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_numbers_that_overflow_are_not_counted_as_rejections(size):
    found = evaluate({"y": np.random.default_rng(0).normal(size=30) * size}, task="series", metrics=[SHARE])
    assert "to square" in record(found, SHARE).undefined


def test_gaps_are_named_as_a_reason_why_a_series_cannot_be_tested():
    in_pairs = np.arange(60) // 2 * 20 + np.arange(60) % 2  # no two are 2 steps apart
    times = np.r_[np.arange(60), in_pairs]
    rows = {"s": np.repeat(["full", "sparse"], 60), "t": times, "y": np.random.default_rng(0).normal(size=120)}
    found = evaluate(rows, task="series", time="t", series="s")
    message = next(each.message for each in found.findings if each.code == "untestable_series")
    assert "gaps" in message and "s=sparse" in message
