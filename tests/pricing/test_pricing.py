"""Deviances, the Gini index and the charts of prices, with an exposure."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

from evalflow.engine import ranking, scan
from evalflow.errors import ConfigError
from tests.helpers import comparison, evaluate, findings, record, value
from tests.metrics.oracles import lorenz_gini


def policies(rows=4000, seed=0):
    """`new` knows each policy's risk, and `old` has it in a few noisy bands."""
    random = np.random.default_rng(seed)
    risk = random.lognormal(-1.5, 0.8, rows)
    years = random.uniform(0.1, 1, rows)
    claims = random.poisson(risk * years)
    band = np.exp(np.round(np.log(risk) + random.normal(size=rows)) / 2)
    columns = {"new": 1000 * risk, "old": 1000 * band * risk.mean() / band.mean(), "years": years}
    return pl.DataFrame(columns | {"y": random.gamma(2 * claims, 500), "region": random.integers(3, size=rows)})


def price(rows, **keys):
    design = {"task": "regression", "exposure": "years", "models": {"old": "old", "new": "new"}, "baseline": "old"}
    return evaluate(rows, **design | keys)


def normalised_gini(rows, model):
    rate, years = (rows["y"] / rows["years"]).to_numpy(), rows["years"].to_numpy()
    return lorenz_gini(rate, rows[model].to_numpy(), years) / lorenz_gini(rate, rate, years)


@pytest.mark.parametrize("task", ["regression", "count"])
def test_values_are_of_rates_weighted_by_exposure(task):
    rows = policies()
    result = price(rows, task=task, metrics=["tweedie_deviance(power=1.5)", "gini"], slices=["region"])
    for where, chosen in ({}, rows), ({"region": "1"}, rows.filter(region=1)):
        rate = chosen["y"] / chosen["years"]
        deviance = sk.mean_tweedie_deviance(rate, chosen["old"], sample_weight=chosen["years"], power=1.5)
        assert value(result, "tweedie_deviance(power=1.5)", "old", **where) == pytest.approx(deviance, rel=1e-9)
        assert value(result, "gini", "old", **where) == pytest.approx(normalised_gini(chosen, "old"), rel=1e-9)


def test_tied_predictions_give_the_mean_over_their_orders():
    y, p = np.array([0.0, 5, 1, 0, 9]), np.array([1, 1, 2, 2, 2])
    orders = [lorenz_gini(y, p + np.array(order) / 10, None) for order in permutations(range(5))]
    result = evaluate(
        {"y": y, "p": p, "flat": 0 * p}, task="regression", models={"m": "p", "flat": "flat"}, metrics=["gini"]
    )
    assert value(result, "gini", "m") == pytest.approx(np.mean(orders) / lorenz_gini(y, y, None))
    assert value(result, "gini", "flat") == pytest.approx(0, abs=1e-12)


def test_the_interval_of_gini_is_the_jackknife_s():
    rows = policies(300).with_columns(pl.col("y") + 200 * pl.col("years"))
    left_out = np.array(
        [[normalised_gini(rows.filter(np.arange(300) != i), m) for m in ("new", "old")] for i in range(300)]
    )
    error = np.sqrt(299 * np.var(left_out[:, 0] - left_out[:, 1]))
    found = comparison(price(rows, metrics=["gini"]), "gini")
    assert 1.96 * error < (found.high - found.low) / 2 < 2.4 * error


def test_gini_is_the_same_from_many_batches_and_stretches(monkeypatch):
    rows = policies()
    whole = record(price(rows, metrics=["gini"]), "gini", "new")
    monkeypatch.setattr(scan, "BATCH_ROWS", 500)
    monkeypatch.setattr(ranking, "_CHUNK_ROWS", 100)
    parts = record(price(rows, metrics=["gini"]), "gini", "new")
    assert [parts.value, parts.low, parts.high] == pytest.approx([whole.value, whole.low, whole.high], rel=1e-9)


def test_no_claims_prove_no_price_right():
    rows = policies(300).with_columns(y=0.0, new=pl.col("old") / 100)
    metric = "tweedie_deviance(power=1.5)"
    gates = [{"metric": metric, "mode": "strict"} | bound for bound in ({"min_improvement": 0}, {"max": 10})]
    gates.append({"metric": "gini", "min": 0})
    assert [each.status for each in price(rows, gates=gates).gates] == ["failed"] * 3


@pytest.mark.parametrize(
    ("metric", "y", "p"),
    [("gamma_deviance", 0, 1), ("tweedie_deviance(power=1.5)", -1, 1), ("tweedie_deviance(power=1.5)", 0, 0)],
)
def test_a_deviance_is_undefined_outside_its_range(metric, y, p):
    result = evaluate({"y": [2, y], "p": [3, p]}, task="regression", models={"m": "p"}, metrics=[metric])
    assert "0 or less" in record(result, metric).undefined


def test_a_power_between_0_and_1_is_refused():
    with pytest.raises(ConfigError, match="No Tweedie distribution"):
        price(policies(10), metrics=["tweedie_deviance(power=0.5)"])


def test_the_charts_show_the_curve_and_the_groups():
    rows = policies()
    result = price(rows)
    charts = {each.title: each for each in result.figures}
    ordered = rows.sort("new")
    shares = [ordered[each].cum_sum() / ordered[each].sum() for each in ("years", "y")]
    (curve,) = (each for each in charts["Lorenz curves"].traces if each.model == "new")
    assert curve.y == pytest.approx(np.interp(curve.x, *shares), abs=0.01)
    ordered = rows.sort(pl.col("new") / pl.col("old"))
    top = ordered.filter(pl.col("years").cum_sum() > 0.9 * pl.col("years").sum())
    expected = [
        top["y"].sum() / top["years"].sum(),
        *(np.average(top[m], weights=top["years"]) for m in ("old", "new")),
    ]
    assert [each.y[-1] for each in charts["Double lift: new against old"].traces] == pytest.approx(expected, rel=0.03)
    assert {"gini", "observed_over_expected"} < {*result.metric_info}
    assert {"off_balance", "no_lift", "predictions_like_totals"}.isdisjoint(findings(result))


@pytest.mark.parametrize(
    ("code", "new"),
    [
        ("off_balance", 1.5 * pl.col("new")),
        ("predictions_like_totals", pl.col("new") * pl.col("years")),
        ("no_lift", 500 - pl.col("new").rank() / 10),
    ],
)
def test_faulty_prices_are_pointed_out(code, new):
    assert findings(price(policies().with_columns(new=new)))[code].model == "new"


@pytest.mark.parametrize("y", [[1.0], [0.0, 0.0, 0.0], [-1.0, 2.0, 5.0, 0.0, 3.0, 3.0, 1.0]])
def test_degenerate_rows_still_give_a_result(y):
    result = price(policies(len(y)).with_columns(y=pl.Series(y)))
    assert all((each.value is None) == bool(each.undefined) for each in result.metrics)
