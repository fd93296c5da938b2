"""A plain function of arrays may be a sum, or may read the rows' order."""

import numpy as np
import polars as pl
import pytest

import evalflow
from tests.helpers import record, value

PLUGIN = """
import numpy as np
import evalflow

@evalflow.array_metric("regression", better="lower")
def total_error(y, p):
    return np.abs(y - p).sum()

@evalflow.array_metric("regression", better="higher")
def close_share(y, p):
    return np.mean(np.abs(y - p) < 100)

@evalflow.array_metric("forecast", better="higher")
def direction(y, p):
    return np.mean(np.sign(np.diff(y)) == np.sign(np.diff(p)))
"""


@pytest.fixture
def run(tmp_path):
    (plugin := tmp_path / "plain.py").write_text(PLUGIN)

    def run(rows, **evaluation):
        config = {"plugins": [str(plugin)], "evaluations": {"e": {"target": "y", "models": {"m": "p"}, **evaluation}}}
        return evalflow.run(config, data={"rows": rows}).evaluations[0]

    return run


def sample(rows):
    random = np.random.default_rng(0)
    y = random.normal(size=rows).cumsum()
    return pl.DataFrame({"t": range(rows), "y": y, "p": y + random.normal(size=rows)})


@pytest.mark.parametrize("rows", [500, 60_000])
def test_a_sum_gets_the_interval_of_a_sum(run, rows):
    found = record(run(frame := sample(rows), task="regression", metrics=["total_error"]), "total_error")
    error = (frame["y"] - frame["p"]).abs().std() * rows**0.5
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.3)


def test_repeats_of_a_cross_validation_do_not_multiply_a_sum(run):
    rows, models = sample(100), {"m": "p", "line": {"fit": "ols", "features": ["p"]}}
    result = run(rows, task="regression", metrics=["total_error"], models=models, cross_validation={"repeats": 3})
    assert value(result, "total_error", "m") == pytest.approx((rows["y"] - rows["p"]).abs().sum())


def test_rows_come_in_the_order_of_time(run):
    rows = sample(300)
    result = run(rows.sample(fraction=1, shuffle=True, seed=0), task="forecast", time="t", metrics=["direction"])
    assert value(result, "direction") == pytest.approx((rows["y"].diff().sign() == rows["p"].diff().sign()).mean())


def test_a_function_that_shows_no_variation_proves_nothing(run):
    gates = [{"metric": "close_share", "min": 0.99, "mode": "strict"}]
    assert run(sample(40), task="regression", gates=gates).status == "failed"
