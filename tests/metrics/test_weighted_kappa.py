"""Weighted kappa depends on the order of the classes, which is never guessed."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from evalflow.errors import ConfigError, DataError
from tests.helpers import evaluate, record, value

IDS = {weights: f"cohen_kappa(weights={weights})" for weights in ("linear", "quadratic")}
WORDS = ["none", "low", "medium", "high", "extreme"]


def graded(labels, rows=300):
    """The middle grade neither occurs nor is predicted in group b."""
    random = np.random.default_rng(0)
    y = random.integers(5, size=rows)
    p = (y + random.normal(0.3, 1, rows)).round().clip(0, 4).astype(int)
    group = np.where((y == 2) | (p == 2) | (random.random(rows) < 0.3), "a", "b")
    return {"y": np.array(labels)[y], "p": np.array(labels)[p], "group": group, "w": random.lognormal(size=rows)}


def kappas(rows, **keys):
    return evaluate(rows, task="multiclass", models={"m": "p"}, metrics=list(IDS.values()), **keys)


@pytest.mark.parametrize(
    ("labels", "order"), [([-10, -2, 3, 20, 100], None), (WORDS, WORDS), ([3, 1, 2, 5, 4], [3, 1, 2, 9, 5, 4])], ids=str
)
def test_values_equal_scikit_learn_in_every_slice(labels, order):
    rows = graded(labels)
    result = kappas(rows, weight="w", slices=["group"], **({"class_order": order} if order else {}))
    for where, chosen in ({}, slice(None)), ({"group": "b"}, rows["group"] == "b"):
        y, p, w = (rows[column][chosen] for column in "ypw")
        for weights, name in IDS.items():
            expected = cohen_kappa_score(y, p, weights=weights, labels=order, sample_weight=w)
            assert value(result, name, **where) == pytest.approx(expected, rel=1e-12)


def test_the_interval_is_as_wide_as_the_bootstrap():
    rows = graded(range(5))
    draws = np.random.default_rng(1).integers(300, size=(200, 300))
    error = np.std([cohen_kappa_score(rows["y"][each], rows["p"][each], weights="quadratic") for each in draws])
    found = record(kappas(rows), IDS["quadratic"])
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.2)


def test_text_labels_need_an_order():
    with pytest.raises(ConfigError, match=r"nothing tells the order .* `class_order: \[low, medium, high\]`"):
        kappas(graded(WORDS))


def test_the_order_lists_every_class_once():
    with pytest.raises(DataError, match="'extreme', which `class_order` does not list"):
        kappas(graded(WORDS), class_order=WORDS[:-1])
    with pytest.raises(ConfigError, match="'1' is listed twice"):
        kappas(graded(range(5)), class_order=["0", "1", "1.0"])


def test_one_class_has_no_value():
    rows = {"y": [1, 2, 3, 3, 3], "p": [2, 1, 3, 3, 3], "group": ["a", "a", "b", "b", "b"], "w": [1, 2, 0.1, 0.7, 0.3]}
    result = kappas(rows, slices=["group"], weight="w")
    assert [value(result, name, group="b") for name in IDS.values()] == [None, None]
