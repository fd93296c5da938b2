"""Coefficients' errors for rows that depend on their neighbours in time."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import signal, special, stats

from evalflow.fitting.design import Design
from evalflow.fitting.fits import wald
from evalflow.fitting.forms import RegressionModel
from evalflow.fitting.glm import Logistic, Poisson
from evalflow.fitting.ols import Ols
from evalflow.fitting.sample import Sample
from tests.fitting.support import evaluate, values

OLS = {"fit": "ols", "features": ["x"]}
SLOPE = "fit.coefficient(term=x)"


def wander(generator, count, memory):
    """AR(1), with a variance of 1."""
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], generator.normal(size=count + 100))[100:]


def draw(generator, fit, times, memory, rows_each=1):
    """Rows whose slope on x is 0.5. A copula gives classes and counts their dependence."""
    x, noise = (np.repeat(wander(generator, times, memory), rows_each) for _ in range(2))
    if rows_each > 1:
        noise = (noise + generator.normal(size=len(x))) / np.sqrt(2)
    chance = special.ndtr(noise)
    y = {
        "ols": 0.5 * x + noise,
        "logistic": chance < special.expit(0.5 * x),
        "poisson": stats.poisson.ppf(chance, np.exp(0.5 * x)) if fit == "poisson" else None,
    }[fit]
    return pl.DataFrame({"x": x, "y": y.astype(float), "day": np.repeat(np.arange(times), rows_each)})


def coverage(fit, *shape, runs=400):
    generator, covered = np.random.default_rng(0), 0
    for _ in range(runs):
        x, y, day = draw(generator, fit, *shape).to_numpy().T
        sample = Sample(features={"x": x}, target=y, times=(day,))
        kind = {"ols": Ols, "logistic": Logistic, "poisson": Poisson}[fit]
        found = kind(RegressionModel(fit=fit), Design.for_regression(["x"], sample), sample, 0.95).describe()
        slope = wald(found.coefficients[1], np.sqrt(found.covariance[1, 1]), 0.95, found.df[1])
        covered += slope.low <= 0.5 <= slope.high
    return covered / runs


@pytest.mark.parametrize("fit", ["ols", "logistic", "poisson"])
@pytest.mark.parametrize("shape", [(500, 0.8), (500, 0.0), (60, 0.0, 10)], ids=["serial", "independent", "panel"])
def test_intervals_cover_the_slope(fit, shape):
    assert 0.92 <= coverage(fit, *shape) <= 0.98


def test_the_error_is_the_jackknife_over_blocks_whatever_the_order_of_rows():
    rows = draw(np.random.default_rng(1), "ols", 400, 0.8)
    whole, *without = (np.polyfit(*rows.filter(pl.col("day") // 50 != out)["x", "y"], 1)[0] for out in range(-1, 8))
    error = np.sqrt(7 / 8 * np.square(np.array(without) - whole).sum())
    shares = np.square(rows["x"].to_numpy() - rows["x"].mean()).reshape(8, 50).sum(axis=1) / (
        400 * rows["x"].var(ddof=0)
    )
    reach = stats.t.ppf(0.975, 1 / (shares @ shares) - 1) * error  # on the blocks that there are in effect
    evaluation = evaluate(rows.sample(fraction=1, shuffle=True, seed=0), OLS, time="day")
    found = values(evaluation)[SLOPE]
    assert [found.low, found.high] == pytest.approx([whole - reach, whole + reach])
    assert "8 blocks of time" in " ".join(evaluation.method)


@pytest.mark.parametrize(("memory", "keys"), [(0.0, {}), (0.8, {"errors": "classical"})])
def test_errors_stay_classical_for_independent_rows_or_on_request(memory, keys):
    rows = draw(np.random.default_rng(1), "ols", 400, memory)
    evaluation = evaluate(rows, OLS | keys, time="day")
    found, expected = values(evaluation)[SLOPE], sm.OLS(rows["y"].to_numpy(), sm.add_constant(rows["x"].to_numpy()))
    assert [found.low, found.high] == pytest.approx(expected.fit().conf_int()[1])
    assert any(each.code == "serial_residuals" and each.prominent for each in evaluation.findings) == bool(keys)
