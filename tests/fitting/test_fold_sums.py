"""The folds of least squares, which come from sums, against a statsmodels fit to each fold's own rows."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from evalflow.fitting.folds import forward_folds, random_folds
from evalflow.fitting.ols import Ols
from evalflow.fitting.sample import Factor
from tests.fitting.support import by_fold, evaluate, values

ROWS = 300
GENERATOR = np.random.default_rng(0)
X, Z, NOISE = GENERATOR.normal(size=(3, ROWS))
LEVEL = GENERATOR.integers(0, 4, ROWS)
SITE = np.arange(ROWS) % 25
DAY = np.arange(ROWS) // 5
DATA = pl.DataFrame(
    {"x": X, "z": Z, "level": LEVEL, "site": SITE, "day": DAY, "w": np.exp(Z), "y": X + LEVEL + NOISE * np.exp(X / 3)}
)
MODEL = {"fit": "ols", "features": ["x", "level", "z"], "categorical": ["level"]}
RANDOM = random_folds(ROWS, 5, repeats=1, seed=0)
IN_ROW_7 = pl.int_range(ROWS) == 7


def by_statsmodels(data, fold, keys):
    """The fold's mean absolute error, and the mean width of its prediction intervals."""
    train, test = fold.train(), fold.test
    numbers = data["x", "z"].to_numpy()
    numbers = (numbers - numbers[train].mean(axis=0)) / numbers[train].std(axis=0)
    level = data["level"].to_numpy()
    matrix = np.column_stack([numbers, level[:, None] == np.unique(level[train])])
    y = data["y"].to_numpy()
    weight = data["w"].to_numpy() if "weight" in keys else np.ones(ROWS)
    options = {"cov_type": "HC3"} if "weight" in keys else {}
    if "cluster" in keys:
        options = {"cov_type": "cluster", "cov_kwds": {"groups": SITE[train]}}
    fit = sm.WLS(y[train], matrix[train], weight[train] / weight[train].mean()).fit(method="qr", **options)
    variance = fit.scale + np.einsum("ij,jk,ik->i", matrix[test], fit.cov_params(), matrix[test])
    widths = 2 * stats.t.ppf(0.975, fit.df_resid) * np.sqrt(variance)
    return np.average([abs(y[test] - fit.predict(matrix[test])), widths], axis=1, weights=weight[test])


CASES = {
    "plain": ({}, {}, RANDOM, 0),
    "repeats": ({}, {"cross_validation": {"repeats": 2}}, random_folds(ROWS, 5, repeats=2, seed=0), 0),
    "weights": ({}, {"weight": "w"}, RANDOM, 0),
    "clusters": ({}, {"cluster": "site"}, random_folds(ROWS, 5, repeats=1, seed=0, cluster=Factor.of(DATA["site"])), 0),
    "time": ({}, {"time": "day"}, forward_folds(DAY, 5), 0),
    "near 1e8": ({"x": pl.col("x") + 1e8, "y": pl.col("y") + 1e6}, {}, RANDOM, 0),
    "nearly collinear": ({"z": pl.col("x") + pl.col("z") / 1e4}, {}, RANDOM, 0),
    "an extreme feature": ({"x": pl.col("x") + IN_ROW_7 * 1e9}, {}, RANDOM, 1),
    "an extreme target": ({"y": pl.col("y") + IN_ROW_7 * 1e12}, {}, RANDOM, 1),
}


@pytest.mark.parametrize("case", CASES)
def test_each_fold_is_the_fit_to_its_own_rows(case, monkeypatch):
    columns, keys, folds, refits = CASES[case]
    data = DATA.with_columns(**columns)
    fits = []
    solve = Ols._solve
    monkeypatch.setattr(Ols, "_solve", lambda self: fits.append(self) or solve(self))
    evaluation = evaluate(data, MODEL, metrics=["mae", "interval_width"], **keys)
    errors, widths = by_fold(evaluation, "mae"), by_fold(evaluation, "interval_width")
    for fold in folds:
        found = errors[fold.name].value, widths[fold.name].value
        assert found == pytest.approx(by_statsmodels(data, fold, keys), rel=1e-6), fold.name
    assert len(fits) == 1 + refits


def test_leaving_out_each_row_gives_the_press_residuals():
    reference = sm.OLS(DATA["y"].to_numpy(), np.column_stack([X, Z, LEVEL[:, None] == np.arange(4)])).fit()
    evaluation = evaluate(DATA, MODEL, metrics=["mse"], cross_validation={"folds": ROWS})
    assert values(evaluation)["mse"].value == pytest.approx(reference.get_influence().ess_press / ROWS)


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"level": pl.when(IN_ROW_7).then(9).otherwise("level")}, "unseen in training: '9'"),
        ({"z": pl.when(IN_ROW_7).then(9).otherwise("x")}, "one of x, z is determined"),
        ({"z": IN_ROW_7 * 1.0}, "no variation in z"),
    ],
)
def test_a_fold_that_cannot_be_fitted_is_named(columns, reason):
    fold = next(fold.name for fold in RANDOM if 7 in fold.test)
    found = values(evaluate(DATA.with_columns(**columns), MODEL))
    assert f"in fold {fold}, " in found["mae"].undefined
    assert reason in found["mae"].undefined
    assert found["fit.r2"].value > 0
