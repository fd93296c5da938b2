"""Samples in which the rare event did not occur, or occurred only a few times."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import recall_score

import evalflow
from tests.helpers import evaluate, record, verdicts


@evalflow.metric("binary", better="higher", range=(0, 1))
def caught(data):
    """Recall, as a plugin might write it."""
    return data.total(data.target * data.prediction) / data.total(data.target)


plain_recall = evalflow.array_metric("binary", name="plain_recall", better="higher", range=(0, 1))(recall_score)


@pytest.mark.parametrize(
    ("task", "metric"), [("binary", "log_loss"), ("binary", "brier"), ("count", "poisson_deviance")]
)
def test_no_events_do_not_prove_the_lower_prediction_better(task, metric):
    rate = np.random.default_rng(0).uniform(0.002, 0.004, 200)  # at this true rate, most samples have no event
    rows = {"y": np.zeros(200, dtype=int), "right": rate, "low": rate / 100}
    gate = {"metric": metric, "min_improvement": 0, "mode": "strict"}
    result = evaluate(rows, task=task, models={"right": "right", "low": "low"}, baseline="right", gates=[gate])
    assert verdicts(result) == {(): "failed"}


def test_no_claims_do_not_show_the_true_rate_to_be_biased():
    rows = {"y": [0] * 300, "p": np.random.default_rng(0).uniform(0.002, 0.004, 300)}
    gates = [
        {"metric": "bias", "min": -0.001, "max": 0.001, "mode": "lenient"},
        {"metric": "dispersion", "min": 0.5, "max": 2, "mode": "lenient"},
    ]
    assert evaluate(rows, task="count", models={"m": "p"}, gates=gates).status == "passed"


@pytest.mark.parametrize("metric", ["recall", "caught", "plain_recall"])
def test_a_recall_of_one_rests_on_the_positives(metric):
    rows = {"y": [1] * 3 + [0] * 500, "p": [0.9] * 3 + [0.1] * 500}
    result = evaluate(rows, plugins=[__name__], task="binary", models={"m": "p"}, metrics=[metric])
    assert record(result, metric).low <= stats.binomtest(3, 3).proportion_ci().low + 0.01


@pytest.mark.parametrize(("events", "status"), [(2, "skipped"), (30, "failed")])
def test_only_a_few_events_can_separate_by_chance(events, status):
    random = np.random.default_rng(0)
    chance = np.linspace(0.01, 0.3, 100)
    separated = pl.DataFrame({"g": "a", "p": chance, "y": np.arange(100) >= 100 - events})
    chance = random.uniform(0.1, 0.9, 500)
    ordinary = pl.DataFrame({"g": "b", "p": chance, "y": random.random(500) < chance})
    gate = {"metric": "calibration_slope", "min": 0.7, "max": 1.3, "slices": ["g"], "mode": "lenient"}
    result = evaluate(pl.concat([separated, ordinary]), task="binary", models={"m": "p"}, gates=[gate])
    assert verdicts(result) == {("a",): status, ("b",): "passed"}
