"""Nearly flawless models, whose losses lie in a few rows that a sample may miss."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.uncertainty import studies
from tests.helpers import comparison, evaluate, record


def test_a_nearly_flawless_auc_is_no_surer_than_a_flawless_one():
    y = np.arange(5000) < 100
    perfect = np.linspace(1, 0, 5000)
    good = np.where(y, 0.97, perfect)  # each positive is beaten by the same 1% of the negatives
    found = evaluate({"y": y, "perfect": perfect, "good": good}, task="binary", models={"p": "perfect", "g": "good"})
    exact_limit = stats.binomtest(100, 100).proportion_ci().low
    assert record(found, "roc_auc", "p").low == pytest.approx(exact_limit)
    assert record(found, "roc_auc", "g").low == pytest.approx(record(found, "roc_auc", "g").value * exact_limit)


def test_fifty_good_queries_do_not_rule_out_a_bad_one_in_a_hundred():
    query, item = np.divmod(np.arange(150), 3)
    score = np.where((query % 10 == 0) & (item == 1), -3.5, -item * 1.5)
    rows = {"query": query, "item": item, "y": 3 - item, "m": score}
    ndcg = record(evaluate(rows, task="ranking", query="query", models={"m": "m"}, metrics=["ndcg"]), "ndcg")
    assert ndcg.low < 0.99 * ndcg.value < ndcg.value < 1


def test_models_that_hardly_differ_keep_a_narrow_difference():
    random = np.random.default_rng(0)
    y = np.arange(5000) < 100
    old = 3.3 * y + random.normal(size=5000)
    rows = {"y": y, "old": old, "new": old + random.normal(0, 0.01, 5000)}
    found = evaluate(rows, task="binary", models={each: {"score": each} for each in ("old", "new")}, baseline="old")
    difference = comparison(found, "roc_auc")
    assert difference.high - difference.low < 0.002


@pytest.mark.parametrize("positives", [50, 200])
def test_a_strict_gate_keeps_its_promise_near_the_bound(positives):
    assert max(studies.nearly_flawless(positives, 500).values()) <= 0.05
