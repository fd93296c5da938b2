"""Fitted models under `id`, `frequency`, `exposure` and `weight`."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from evalflow.errors import ConfigError
from tests.fitting.support import assert_matches, evaluate, values

GENERATOR = np.random.default_rng(1)
X = GENERATOR.normal(size=200)
YEARS = GENERATOR.uniform(0.2, 7, 200)
CLAIMS = GENERATOR.poisson(YEARS * np.exp(0.4 * X))
ROWS = pl.DataFrame(
    {
        "policy": np.arange(200),
        "x": X,
        "years": YEARS,
        "y": CLAIMS,
        "event": (CLAIMS > 3).astype(int),
        "w": GENERATOR.integers(1, 5, 200),
        "site": np.arange(200) % 20,
        "day": np.arange(200) // 10,
    }
)
TERMS = sm.add_constant(X)
OLS = {"fit": "ols", "features": ["x"]}
POISSON = {"fit": "poisson", "features": ["x"]}
FOREST = {"estimator": "sklearn.ensemble.RandomForestRegressor", "params": {"n_estimators": 3}, "features": ["x"]}
CLASSICAL = {"errors": "classical"}


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (OLS, {}),
        (OLS, {"cross_validation": {"repeats": 2}}),
        (OLS, {"frequency": "w"}),
        (FOREST, {}),
        (FOREST, {"time": "day"}),
        (FOREST, {"cluster": "site"}),
        ({"fit": "logistic", "features": ["x"]}, {"task": "binary", "target": "event"}),
    ],
)
def test_with_an_id_the_order_of_rows_changes_nothing(model, keys):
    shuffled = ROWS.sample(fraction=1, shuffle=True, seed=0)
    first, second = (evaluate(rows, model, id="policy", **keys).metrics for rows in (ROWS, shuffled))
    for one, other in zip(first, second, strict=True):
        found, expected = (np.array([each.value, each.low, each.high], dtype=float) for each in (one, other))
        np.testing.assert_allclose(found, expected, rtol=1e-9, err_msg=one.metric)


def likelihood_figures(reference):
    return {
        "fit.coefficient(term=x)": [reference.params[1], *reference.conf_int()[1]],
        "fit.coefficient(term=intercept)": [reference.params[0], *reference.conf_int()[0]],
        "fit.log_likelihood": reference.llf,
        "fit.aic": reference.aic,
        "fit.deviance": reference.deviance,
        "fit.null_deviance": reference.null_deviance,
        "fit.df_residual": reference.df_resid,
        "fit.pearson_chi2": reference.pearson_chi2,
    }


@pytest.mark.parametrize(
    ("fit", "family", "keys"),
    [
        ("poisson", sm.families.Poisson, {"task": "count", "target": "y"}),
        ("logistic", sm.families.Binomial, {"task": "binary", "target": "event"}),
    ],
)
def test_a_frequency_is_statsmodels_frequency_weight(fit, family, keys):
    reference = sm.GLM(ROWS[keys["target"]].to_numpy(), TERMS, family(), freq_weights=ROWS["w"].to_numpy())
    evaluation = evaluate(ROWS, {"fit": fit, "features": ["x"], **CLASSICAL}, frequency="w", **keys)
    assert_matches(evaluation, likelihood_figures(reference.fit(tol=1e-13)), 1e-6)


def test_with_an_exposure_a_poisson_fit_is_that_of_the_totals_and_predicts_rates():
    reference = sm.GLM(CLAIMS, TERMS, sm.families.Poisson(), exposure=YEARS).fit(tol=1e-13)
    mae = np.average(abs(CLAIMS - reference.mu) / YEARS, weights=YEARS)
    expected = {"mae": mae, "fit.dispersion": reference.pearson_chi2 / 198, **likelihood_figures(reference)}
    assert_matches(evaluate(ROWS, POISSON, task="count", exposure="years", cross_validation=False), expected, 1e-6)


def test_folds_predict_rates_too():
    rates = np.empty(200)
    for site in range(20):
        held = ROWS["site"].to_numpy() == site
        reference = sm.GLM(CLAIMS[~held], TERMS[~held], sm.families.Poisson(), exposure=YEARS[~held]).fit()
        rates[held] = reference.predict(TERMS[held])
    evaluation = evaluate(ROWS, POISSON, task="count", exposure="years", cross_validation={"column": "site"})
    assert_matches(evaluation, {"mae": np.average(abs(CLAIMS / YEARS - rates), weights=YEARS)}, 1e-6)


def test_a_sampling_weight_stays_apart_from_the_exposure():
    reference = sm.GLM(CLAIMS, TERMS, sm.families.Poisson(), exposure=YEARS, var_weights=ROWS["w"].to_numpy())
    found = values(evaluate(ROWS, POISSON, task="count", exposure="years", weight="w"))
    assert found["fit.coefficient(term=x)"].value == pytest.approx(reference.fit().params[1])
    assert found["fit.dispersion"].value == pytest.approx(1, abs=0.25)
    assert "weighted" in found["fit.aic"].undefined


@pytest.mark.parametrize("model", [OLS, {"estimator": "sklearn.linear_model.LinearRegression", "features": ["x"]}])
def test_other_models_fit_the_rate_weighted_by_exposure(model):
    residuals = sm.WLS(CLAIMS / YEARS, TERMS, YEARS).fit().resid
    evaluation = evaluate(ROWS, model, exposure="years", cross_validation=False)
    assert_matches(evaluation, {"mae": np.average(abs(residuals), weights=YEARS)})


@pytest.mark.parametrize(
    "model",
    [
        POISSON | {"exposure": "years"},
        {"fit": "multilevel", "features": ["x"], "group": "site"},
        {"estimator": "sklearn.neighbors.KNeighborsRegressor", "features": ["x"]},
    ],
)
def test_a_model_that_cannot_honour_the_exposure_is_refused(model):
    with pytest.raises(ConfigError, match="exposure"):
        evaluate(ROWS, model, task="count", exposure="years")


def test_rates_with_the_exposure_as_weight_have_no_dispersion():
    found = values(evaluate(ROWS.with_columns(y=pl.col("y") / pl.col("years")), POISSON, weight="years"))
    assert all("`exposure`" in found[id].undefined for id in ("fit.dispersion", "fit.pearson_chi2"))


def test_uneven_weights_do_not_flatter_features_that_explain_nothing():
    """30 rows hold nearly all of the weight, so 10 features of noise explain about a third of the variance."""
    generator = np.random.default_rng(0)
    names = [f"x{index}" for index in range(10)]
    found = []
    for _ in range(20):
        rows = dict(zip(["y", *names], generator.normal(size=(11, 1000)), strict=True))
        rows["w"] = np.where(np.arange(1000) < 30, 1e4, 1)
        fit = values(evaluate(rows, {"fit": "ols", "features": names}, weight="w", cross_validation=False))
        found.append([fit[id].value for id in ("fit.r2", "fit.adjusted_r2", "fit.residual_sd")])
    assert np.mean(found, axis=0) == pytest.approx([10 / 29, 0, 1], abs=0.1)
