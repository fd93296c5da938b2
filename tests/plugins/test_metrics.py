"""A plugin metric gets slices, weights, intervals, comparisons and gates with no further code."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sk

from evalflow.errors import ConfigError, DataError
from tests.helpers import comparison, record, value, verdicts

RANDOM = np.random.default_rng(3)
Y = RANDOM.normal(10, 2, 400)
ROWS = {
    "y": Y,
    "old": Y + RANDOM.normal(size=400),
    "new": Y + RANDOM.normal(size=400) * np.repeat([0.5, 2], 200),
    "g": np.repeat(["better", "worse"], 200),
    "w": RANDOM.uniform(0.5, 2, 400),
    "price": RANDOM.uniform(1, 9, 400),
}
PAIR = {"models": {"old": "old", "new": "new"}, "baseline": "old"}

SOURCE = '''
from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from sklearn import metrics as sk

from evalflow import array_metric, metric
from evalflow.metrics.definition import Column

if TYPE_CHECKING:
    from evalflow import Summary


@metric("regression", better="lower", range=(0, None))
def power_error(data: Summary, power: float = 1):
    """Mean of |error| to a power."""
    return data.mean(abs(data.error) ** power)


@metric("regression", better="lower", range=(0, None))
def priced_error(data, price: Column = "price"):
    return data.mean(abs(data.error) * price)


@array_metric("regression", better="lower")
def unweighable(truth, prediction):
    return np.abs(truth - prediction).mean()


absolute = array_metric("regression", better="lower", range=(0, None))(sk.mean_absolute_error)
jaccard = array_metric("binary", better="higher", range=(0, 1))(sk.jaccard_score)
auc = array_metric("binary", uses="score", better="higher", range=(0, 1))(sk.roc_auc_score)
macro = array_metric("multiclass", better="higher", name="jaccard")(partial(sk.jaccard_score, average="macro"))
ovo = array_metric("multiclass", uses="probability", name="ovo")(partial(sk.roc_auc_score, multi_class="ovo"))
'''


@pytest.fixture
def evaluate(with_plugin):
    return with_plugin(SOURCE)


@pytest.mark.parametrize(
    ("metric", "power", "price"),
    [
        ("power_error", 1, 1),
        ("power_error(power=1.5)", 1.5, 1),
        ("priced_error", 1, ROWS["price"]),
        ("priced_error(price=w)", 1, ROWS["w"]),
        ("mean_absolute_error", 1, 1),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_plugin_metric_gets_everything(evaluate, metric, power, price, weighted):
    gate = {"metric": metric, "max_degradation": 0, "slices": ["g"], "mode": "strict"}
    result = evaluate(ROWS, task="regression", gates=[gate], **PAIR, **({"weight": "w"} if weighted else {}))
    weights = ROWS["w"][:200] if weighted else np.ones(200)
    old, new = ((abs(ROWS[model] - Y) ** power * price)[:200] for model in ("old", "new"))
    for found, losses in (
        (record(result, metric, "new", g="better"), new),
        (comparison(result, metric, g="better"), new - old),
    ):
        mean = np.average(losses, weights=weights)
        standard_error = np.linalg.norm(weights * (losses - mean)) / weights.sum()
        assert found.value == pytest.approx(mean, rel=1e-9)
        assert found.low < mean < found.high
        assert (found.high - found.low) / 2 == pytest.approx(1.96 * standard_error, rel=0.25)
    assert verdicts(result) == {("better",): "passed", ("worse",): "failed"}


def test_a_column_that_a_metric_asks_for_must_exist(evaluate):
    with pytest.raises(DataError, match="Did you mean 'price'"):
        evaluate(ROWS, task="regression", metrics=["priced_error(price=prize)"], **PAIR)


def test_weights_are_never_ignored(evaluate):
    with pytest.raises(ConfigError, match="sample_weight"):
        evaluate(ROWS, task="regression", metrics=["unweighable"], weight="w", **PAIR)


def test_a_binary_function_gets_ones_and_zeros_or_scores(evaluate):
    truth, score = Y > 10, special.expit(ROWS["old"] - 10)
    ids = ["jaccard_score", "jaccard_score(threshold=0.8)", "roc_auc_score"]
    rows = {"y": np.where(truth, "fraud", "ok"), "p": score}
    result = evaluate(rows, task="binary", positive="fraud", models={"m": "p"}, metrics=ids)
    expected = [
        sk.jaccard_score(truth, score >= 0.5),
        sk.jaccard_score(truth, score >= 0.8),
        sk.roc_auc_score(truth, score),
    ]
    assert [value(result, each) for each in ids] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("metric", ["jaccard_score", "roc_auc_score"])
def test_scikit_learn_s_stand_in_for_undefined_fails_a_gate(evaluate, metric):
    gates = [{"metric": metric, "max": 0.5}]
    result = evaluate({"y": [0, 0], "p": [0.1, 0.2]}, task="binary", models={"m": "p"}, gates=gates)
    assert (value(result, metric), result.status) == (None, "failed")


@pytest.mark.parametrize("classes", [["a", "b", "c"], [2, 10, 11]])
def test_a_multiclass_function_gets_labels_that_sort_like_the_columns(evaluate, classes):
    index = np.arange(90) % 3
    truth, p = np.array(classes)[index], special.softmax(np.random.default_rng(0).normal(np.eye(3)[index]), axis=1)
    models = {"m": {"probabilities": "p", "classes": classes}}
    result = evaluate(
        {"y": truth, "p": p}, task="multiclass", models=models, metrics=["jaccard", "ovo"], intervals=False
    )
    expected = [
        sk.jaccard_score(index, p.argmax(axis=1), average="macro"),
        sk.roc_auc_score(index, p, multi_class="ovo"),
    ]
    assert [value(result, each) for each in ("jaccard", "ovo")] == pytest.approx(expected, rel=1e-12)
