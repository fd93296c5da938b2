"""Fits give R's numbers. reference.R makes most of them; the others are in tests/data, with their sources."""

import json

import polars as pl
import pytest

from tests.fitting.support import BIRDS, DAYS, FROM_R, assert_matches, by_fold, evaluate, values
from tests.helpers import DATA

MASS = {"target": "body_mass_g"}
SEX = {"task": "binary", "target": "sex", "positive": "male"}
CANCELLED = {"task": "count", "target": "cancelled"}
OLS = {"fit": "ols", "features": ["flipper_length_mm", "sex"]}
LOGISTIC = {"fit": "logistic", "features": ["body_mass_g", "bill_depth_mm", "species"]}
POISSON = {"fit": "poisson", "features": ["visibility", "origin"], "exposure": "scheduled"}
INTERACTION = ["flipper_length_mm", "species", "flipper_length_mm:species"]

# The default leaves these errors where the data show the need, as they do in the cases that name them.
CLASSICAL = {"errors": "classical"}
CASES = {
    "interaction": (BIRDS, {"fit": "ols", "features": INTERACTION}, MASS),
    "slopes_by_level": (BIRDS, {"fit": "ols", "features": INTERACTION[2:]}, MASS),
    "clustered": (BIRDS, OLS | CLASSICAL, {**MASS, "cluster": "nest"}),
    "jackknife": (BIRDS, {**OLS, "errors": "hc3"}, {**MASS, "cluster": "nest"}),
    "weighted": (BIRDS, OLS, {**MASS, "weight": "bill_depth_mm"}),
    "logistic": (BIRDS, LOGISTIC, SEX),
    "weighted_logistic": (BIRDS, LOGISTIC | CLASSICAL, {**SEX, "weight": "bill_length_mm"}),
    "poisson": (DAYS, POISSON | CLASSICAL, CANCELLED),
    "robust_poisson": (DAYS, {**POISSON, "errors": "hc3"}, CANCELLED),
    "clustered_poisson": (DAYS, POISSON | CLASSICAL, {**CANCELLED, "cluster": "month"}),
}
MULTILEVEL = {
    "random_intercept": (BIRDS, {"features": ["flipper_length_mm", "species"], "group": "nest"}, "body_mass_g"),
    "random_slope": (
        DAYS,
        {"features": ["wind_speed", "origin"], "group": "month", "random_slopes": ["wind_speed"]},
        "temperature",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_regressions(case):
    data, model, keys = CASES[case]
    assert_matches(evaluate(data, model, cross_validation=False, **keys), FROM_R[case])


@pytest.mark.parametrize("case", MULTILEVEL)
def test_multilevel_models_match_lme4(case):
    data, model, target = MULTILEVEL[case]
    expected = dict(FROM_R[case])
    first = data.head(3).with_columns(pl.Series(target, expected.pop("fitted")))
    keys = {"others": {"all": data}, "cross_validation": {"train": "all"}, "metrics": ["max_error"]}
    evaluation = evaluate(first, {"fit": "multilevel", **model, **CLASSICAL}, target=target, **keys)
    assert_matches(evaluation, expected, 1e-5)
    assert values(evaluation)["max_error"].value < 1e-4


def test_ols_with_folds_from_a_column():
    expected = json.loads((DATA / "penguin_mass.json").read_text())
    model = {"fit": "ols", "features": ["flipper_length_mm", "species"]}
    keys = {**MASS, "cross_validation": {"column": "fold"}, "metrics": ["rmse"]}
    evaluation = evaluate(DATA / "penguin_mass.csv", model, **keys)
    assert_matches(evaluation, {**expected["values"], "rmse": expected["pooled_rmse"]}, 1e-9)
    folds = {fold: each.value for fold, each in by_fold(evaluation, "rmse").items()}
    assert folds == pytest.approx(expected["fold_rmse"], rel=1e-9)
    assert_matches(evaluate(DATA / "penguin_mass.csv", {**model, "errors": "hc3"}, **keys), expected["hc3"], 1e-9)


def test_poisson_with_exposure():
    model = {"fit": "poisson", "features": ["smoker", "age_band"], "exposure": "person_years"}
    evaluation = evaluate(DATA / "doctors.csv", model, task="count", target="deaths", cross_validation=False)
    assert_matches(evaluation, json.loads((DATA / "doctors.json").read_text())["values"], 1e-8)
    # As printed in Stata's overview of Poisson regression.
    assert_matches(evaluation, {"fit.rate_ratio(term=smoker)": [1.425519, 1.154984, 1.759421]}, 1e-6)


@pytest.mark.parametrize(("outwards", "coverage"), [(-1e-4, 1), (1e-4, 0)])
def test_prediction_intervals(outwards, coverage):
    _, lows, highs = zip(*FROM_R["prediction_interval"], strict=True)
    edges = [low - outwards for low in lows] + [high + outwards for high in highs]
    scored = pl.concat([BIRDS.head(3)] * 2).with_columns(body_mass_g=pl.Series(edges))
    keys = {"cross_validation": {"train": "all"}, "intervals": {"confidence": 0.9}, "metrics": ["coverage"]}
    assert values(evaluate(scored, OLS, others={"all": BIRDS}, **MASS, **keys))["coverage"].value == coverage


def test_the_scale_of_weights_changes_nothing():
    scaled = BIRDS.with_columns(pl.col("bill_depth_mm") * 1e6)
    assert_matches(evaluate(scaled, OLS, weight="bill_depth_mm", **MASS), FROM_R["weighted"])


def test_a_huge_mean_costs_no_precision():
    shifted = BIRDS.with_columns(pl.col("flipper_length_mm", "body_mass_g") + 10**9)
    expected = {id: value for id, value in FROM_R["clustered"].items() if "intercept" not in id}
    assert_matches(evaluate(shifted, OLS | CLASSICAL, cluster="nest", **MASS), expected, 1e-6)


@pytest.mark.parametrize("case", ["logistic", "poisson"])
def test_many_rows_give_the_same_coefficients(case):
    data, model, keys = CASES[case]
    many = pl.concat([data] * (130_000 // len(data)))
    expected = {id: value[0] for id, value in FROM_R[case].items() if id.startswith("fit.coefficient")}
    assert_matches(evaluate(many, model, cross_validation=False, intervals=False, **keys), expected)
