"""The further arguments of a plain function are the parameters of its id."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import evalflow
from evalflow.errors import ConfigError
from tests.helpers import evaluate, record, value

PLUGIN = """
from __future__ import annotations
from functools import partial
import numpy as np
from sklearn import metrics
from evalflow import array_metric
from evalflow.metrics.definition import Column, Share

tweedie = array_metric("regression", better="lower", name="tweedie")(metrics.mean_tweedie_deviance)
fixed = array_metric("regression", better="lower", name="fixed")(partial(metrics.mean_tweedie_deviance, power=2))
kappa = array_metric("multiclass", better="higher", name="kappa")(metrics.cohen_kappa_score)

@array_metric("regression", better="lower")
def tail(truth, prediction, q: Share):
    return np.quantile(abs(prediction - truth), q)

@array_metric("regression", better="lower")
def worth(truth, prediction, price: Column, sample_weight=None):
    return np.average(abs(prediction - truth) * price, weights=sample_weight)

@array_metric("regression", better="lower")
def scaled(truth: Unknown, prediction: Unknown, data: Unknown = 1, table=np.ones(2)):
    return data * np.mean(abs(prediction - truth))
"""
RANDOM = np.random.default_rng(0)
Y, P, PRICE, W = RANDOM.gamma(3, size=(4, 60))
ROWS = {"y": Y, "p": P, "price": PRICE, "w": W, "half": np.arange(60) % 2}


@pytest.fixture
def run(tmp_path):
    (plugin := tmp_path / "with_parameters.py").write_text(PLUGIN)
    return lambda rows=ROWS, task="regression", **keys: evaluate(
        rows, task=task, plugins=[str(plugin)], models={"m": "p"}, **keys
    )


def test_each_id_gets_its_own_arguments(run):
    expected = {
        "tweedie": metrics.mean_squared_error(Y, P),
        "tweedie(power=1.5)": metrics.mean_tweedie_deviance(Y, P, power=1.5),
        "tail(q=0.9)": np.quantile(abs(P - Y), 0.9),
        "scaled(data=2.5)": 2.5 * abs(P - Y).mean(),
    }
    result = run(metrics=list(expected), intervals=False)
    assert {each.metric: each.value for each in result.metrics} == pytest.approx(expected)


def test_a_default_of_none_takes_text(run):
    y, p = (np.minimum(each, 4).astype(int) for each in (Y, P))
    result = run({"y": y, "p": p}, "multiclass", metrics=["kappa(weights=linear)"], intervals=False)
    assert result.metrics[0].value == pytest.approx(metrics.cohen_kappa_score(y, p, weights="linear"))


def test_a_column_arrives_with_the_rows_of_the_slice(run):
    result = run(metrics=["worth(price=price)"], weight="w", slices=["half"])
    expected = np.average((abs(P - Y) * PRICE)[1::2], weights=W[1::2])
    assert value(result, "worth(price=price)", half="1") == pytest.approx(expected)
    assert record(result, "worth(price=price)", half="1").low < expected


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("tail", "needs the argument 'q'"),
        ("tail(q=2)", "q=2 is not valid"),
        ("tweedie(power=high)", "power=high is not valid"),
        ("tweedie(sample_weight=1)", "no argument 'sample_weight'"),
        ("fixed(power=1)", "no argument 'power'"),
    ],
)
def test_arguments_are_checked_before_the_data_is_read(run, metric, message):
    with pytest.raises(ConfigError, match=message):
        run({"unused": [1]}, metrics=[metric])


def test_zero_division_takes_a_number(tmp_path):
    plugin = tmp_path / "precisions.py"
    plugin.write_text(
        "from sklearn.metrics import precision_score\n"
        "from evalflow import array_metric\n"
        "sk_precision = array_metric('binary', better='higher', name='sk_precision')(precision_score)\n"
    )
    evaluation = {"task": "binary", "target": "y", "models": {"m": "p"}, "metrics": ["sk_precision(zero_division=1)"]}
    config = {"plugins": [str(plugin)], "evaluations": {"e": evaluation | {"intervals": False}}}
    result = evalflow.run(config, data={"rows": pl.DataFrame({"y": [0, 1], "p": [0, 0]})})
    assert [each.value for each in result.evaluations[0].metrics] == [1]
