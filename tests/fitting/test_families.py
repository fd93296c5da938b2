"""The likelihoods against statsmodels', and at the edges of floating point against SciPy's."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from tests.fitting.support import assert_matches, evaluate

TASKS = {"ols": "regression", "logistic": "binary", "poisson": "count"}
FAMILIES = {"ols": sm.families.Gaussian(), "logistic": sm.families.Binomial(), "poisson": sm.families.Poisson()}


def draw(fit, rows):
    generator = np.random.default_rng(0)
    x = generator.normal(size=rows)
    exposure = generator.uniform(0.5, 3, rows)
    targets = {
        "ols": x + generator.normal(size=rows),
        "logistic": generator.binomial(1, special.expit(x - 1)),
        "poisson": generator.poisson(exposure * np.exp(x / 2)),
    }
    return pl.DataFrame({"x": x, "y": targets[fit], "exposure": exposure, "w": generator.uniform(0.2, 2, rows)})


def fitted(fit, data, model=None, **keys):
    model = {"fit": fit, "features": ["x"], "errors": "classical", **(model or {})}
    return evaluate(data, model, task=TASKS[fit], cross_validation=False, intervals=False, **keys)


@pytest.mark.parametrize("rows", [200, 130_000], ids=["small", "started from some of the rows"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fit", TASKS)
def test_a_fit_equals_statsmodels(fit, weighted, rows):
    data = draw(fit, rows)
    has_exposure = fit == "poisson"
    reference = sm.GLM(
        data["y"].to_numpy(),
        sm.add_constant(data["x"].to_numpy()),
        FAMILIES[fit],
        exposure=data["exposure"].to_numpy() if has_exposure else None,
        var_weights=(data["w"] / data["w"].mean()).to_numpy() if weighted else None,
    ).fit(tol=1e-10)
    expected = {
        "fit.coefficient(term=intercept)": reference.params[0],
        "fit.coefficient(term=x)": reference.params[1],
        "fit.deviance": reference.deviance,
        "fit.null_deviance": reference.null_deviance,
    }
    if not weighted:
        expected |= {"fit.log_likelihood": reference.llf, "fit.std_error(term=x)": reference.bse[1]}
    model = {"exposure": "exposure"} if has_exposure else {}
    assert_matches(fitted(fit, data, model, **({"weight": "w"} if weighted else {})), expected)


def test_a_count_whose_mean_is_below_rounding_still_bears_on_the_coefficients():
    x = np.append(np.repeat([0.0, 1.0], 100), 60)
    y = np.append(np.repeat([30, 10], 100), 1)

    def slope_score(slope):
        """With the intercept at its best for this slope."""
        shares = special.softmax(slope * x)
        return x @ (y - y.sum() * shares)

    slope = optimize.brentq(slope_score, -2, -0.5, xtol=1e-14)
    mean = y.sum() * special.softmax(slope * x)
    assert mean[-1] < 1e-20
    expected = {"fit.coefficient(term=x)": slope, "fit.log_likelihood": stats.poisson.logpmf(y, mean).sum()}
    assert_matches(fitted("poisson", {"x": x, "y": y}), expected)


def test_an_outcome_whose_probability_is_below_rounding_counts_in_full():
    x = np.append(np.repeat([0.0, 1.0], 1000), 40)
    y = np.concatenate([np.arange(1000) < 100, np.arange(1000) < 900, [0]]).astype(int)
    matrix = sm.add_constant(x)
    solution = optimize.root(lambda each: matrix.T @ (y - special.expit(matrix @ each)), [-2, 4], tol=1e-12).x
    log_odds = matrix @ solution
    assert special.expit(log_odds[-1]) == 1
    deviance = 2 * np.sum(np.logaddexp(0, log_odds) - y * log_odds)
    expected = {"fit.coefficient(term=x)": solution[1], "fit.deviance": deviance, "fit.log_likelihood": -deviance / 2}
    assert_matches(fitted("logistic", {"x": x, "y": y}), expected)
