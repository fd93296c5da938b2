"""Values from R, statsmodels and scikit-learn. Each JSON file names its data's source and licence."""

import json

import polars as pl
import pytest

from tests.helpers import DATA, evaluate, value

OF_ORDER = {f"acf(lag={lag})": f"acf_{lag}" for lag in range(1, 6)} | {
    "ljung_box(lags=10)": "ljung_box.statistic",
    "ljung_box_p(lags=10)": "ljung_box.p",
    "box_pierce(lags=10)": "box_pierce.statistic",
    "box_pierce_p(lags=10)": "box_pierce.p",
    "durbin_watson": "durbin_watson",
    "jarque_bera": "jarque_bera.statistic",
    "jarque_bera_p": "jarque_bera.p",
}


def assert_matches(case, names, **evaluation):
    expected = json.loads((DATA / f"{case}.json").read_text())["values"]
    rows = pl.read_csv(DATA / f"{case}.csv").sample(fraction=1, shuffle=True, seed=0)
    found = evaluate(rows, metrics=list(names), **evaluation)
    assert {metric: value(found, metric) for metric in names} == pytest.approx(
        {metric: expected[name] for metric, name in names.items()}, rel=1e-9, abs=0
    )


def test_doctor_visits():
    names = {"poisson_deviance": "mean_poisson_deviance", "pearson_chi2": "pearson_chi_square", "rows": "n"}
    names |= {name: name for name in ("d2", "mae", "rmse")}
    assert_matches("visits", names, task="count", target="visits", models={"glm": "prediction"})


def test_the_nile():
    names = {metric: f"series.{name}" for metric, name in OF_ORDER.items()}
    assert_matches("nile", names, task="series", target="actual", time="time")


def test_forecasts_of_the_nile():
    names = {metric: f"residual.{name}" for metric, name in OF_ORDER.items()}
    names |= {name: name for name in ("mae", "rmse", "smape")}
    assert_matches("nile", names, task="forecast", target="actual", time="time", models={"ses": "prediction"})


def test_fitted_coefficients_cost_degrees_of_freedom():
    rows = pl.DataFrame({"y": [1, 2, 1, -1, -2, -1, 1, 0, 2, -1, -2, 0], "t": range(12)})
    expected = {
        "ljung_box(lags=3)": 6.242324,
        "ljung_box_p(lags=3)": 0.100398,
        "ljung_box_p(lags=3, fitted=2)": 0.012473,
    }
    found = evaluate(rows.sample(fraction=1, shuffle=True, seed=1), task="series", time="t", metrics=list(expected))
    assert {metric: value(found, metric) for metric in expected} == pytest.approx(expected, abs=1e-6)
