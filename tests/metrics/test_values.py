"""Every metric of supplied models equals another library's, on the whole dataset and on each slice."""

import numpy as np
import polars as pl
import pytest
from scipy import special
from sklearn.metrics import top_k_accuracy_score

from evalflow.plugins.registry import Registry
from tests.helpers import evaluate, value
from tests.metrics import oracles

ROWS = 600
ORACLES = {"regression": oracles.REGRESSION, "binary": oracles.BINARY, "multiclass": oracles.MULTICLASS}


def regression(random, ties):
    y = random.gamma(4, 2, ROWS) + 3
    p = abs(y + random.normal(0.3, 1.5, ROWS))
    y, p = (y.round(), p.round()) if ties else (y, p)
    model = {"prediction": "p", "lower": "low", "upper": "high", "level": 0.8}
    return y, p, {"p": p, "low": p - 1, "high": p + 2}, model


def binary(random, ties):
    y = (random.random(ROWS) < 0.35).astype(int)
    p = special.expit(random.normal(1.6 * y - 1, 1.2))
    p = (p * 25).round().clip(1, 24) / 25 if ties else p
    return y, p, {"p": p}, "p"


def multiclass(random, ties, classes):
    y = random.integers(classes, size=ROWS)
    p = special.softmax(random.normal(1.5 * np.eye(classes)[y]), axis=1)
    p = random.multinomial(16, p) / 16 if ties else p
    return y, p, {f"p_{index}": p[:, index] for index in range(classes)}, {"probabilities": "p_{class}"}


@pytest.mark.parametrize("ties", [False, True], ids=["distinct", "ties"])
@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(("make", "options"), [(regression, ()), (binary, ()), (multiclass, (3,)), (multiclass, (7,))])
def test_values_equal_the_oracles(make, options, weighted, ties):
    random, task = np.random.default_rng(1), make.__name__
    y, p, columns, model = make(random, ties, *options)
    w, group = random.lognormal(size=ROWS), random.choice(["a", "b"], ROWS)
    result = evaluate(
        {"y": y, "w": w, "group": group, **columns},
        task=task,
        models={"m": model},
        metrics=list(ORACLES[task]),
        slices=["group"],
        **({"weight": "w"} if weighted else {}),
    )
    for where, chosen in ({}, slice(None)), ({"group": "a"}, group == "a"), ({"group": "b"}, group == "b"):
        arguments = y[chosen], p[chosen], w[chosen] if weighted else None
        expected = {name: known for name, oracle in ORACLES[task].items() if (known := oracle(*arguments)) is not None}
        found = {name: value(result, name, **where) for name in expected}
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12), where


@pytest.mark.parametrize("task", ORACLES)
def test_every_metric_has_an_oracle(task):
    names = {metric.name for metric in Registry().for_task(task) if metric.uses != "fit"}
    names.remove("age_days")  # it is of dates; see tests/reference
    assert names == {each.partition("(")[0] for each in ORACLES[task]}


def test_top_k_equals_scikit_learn_without_ties():
    y, p, *_ = multiclass(np.random.default_rng(2), False, 7)
    rows = pl.DataFrame({"y": y, "p": p})
    result = evaluate(rows, task="multiclass", models={"m": {"probabilities": "p"}}, metrics=["top_k_accuracy(k=3)"])
    assert value(result, "top_k_accuracy(k=3)") == pytest.approx(top_k_accuracy_score(y, p, k=3), rel=1e-12)


@pytest.mark.parametrize(
    ("task", "y", "p", "metric"),
    [
        ("binary", [1, 0], [0.1, 0.2], "precision"),
        ("binary", [0, 0], [0.1, 0.9], "recall"),
        ("binary", [1, 1], [0.1, 0.9], "specificity"),
        ("binary", [1, 0], [0.8, 0.9], "npv"),
        ("binary", [0, 0], [0.1, 0.2], "f1"),
        ("binary", [1, 0], [0.8, 0.9], "mcc"),
        ("binary", [1, 1], [0.8, 0.9], "cohen_kappa"),
        ("binary", [0, 0], [0.1, 0.2], "average_precision"),
        ("binary", [1, 1], [0.1, 0.2], "ks"),
        ("binary", [1, 1], [0.1, 0.2], "mcfadden_r2"),
        ("binary", [0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9], "calibration_slope"),
        ("binary", [0, 1, 0, 1], [0.3, 0.3, 0.3, 0.3], "calibration_slope"),
        ("binary", [0, 1], [0.5, 0.5], "spiegelhalter_z"),
        ("regression", [0, 1], [1, 1], "mape"),
        ("regression", [0, 0], [1, 1], "wape"),
        ("regression", [-1, 1], [1, 1], "nrmse"),
        ("regression", [1, 2], [-1, 1], "rmsle"),
        ("regression", [2, 2], [1, 3], "explained_variance"),
        ("regression", [1, 2, 3], [2, 3, 4], "jarque_bera"),
        ("multiclass", ["a", "b"], ["a", "a"], "precision(class=b)"),
        ("multiclass", ["a", "b"], ["a", "a"], "recall(class=c)"),
    ],
)
def test_an_undefined_value_is_null_with_a_reason(task, y, p, metric):
    (found,) = evaluate({"y": y, "p": p}, task=task, models={"m": "p"}, metrics=[metric]).metrics
    assert (found.value, found.low, found.high) == (None, None, None)
    assert found.undefined
