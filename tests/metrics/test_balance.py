"""The intervals of the target's mean and of observed over expected, where events are few."""

import numpy as np
import pytest
from scipy import stats

from evalflow.errors import ConfigError
from tests.helpers import evaluate, record

RATIO = "observed_over_expected"


def with_events(events, rows, chance, task, **keys):
    columns = {"y": (np.arange(rows) < events).astype(int), "p": np.full(rows, chance), "user": np.arange(rows) // 20}
    return evaluate(columns, task=task, models={"m": "p"}, metrics=["mean_target", RATIO], **keys)


@pytest.mark.parametrize("events", [0, 1, 3, 20])
def test_few_claims_get_the_exact_poisson_interval(events):
    exact = np.nan_to_num(stats.chi2.ppf([0.025, 0.975], [2 * events, 2 * events + 2]) / 2)
    result = with_events(events, 1000, 0.004, "count")
    for metric, divisor in (RATIO, 4), ("mean_target", 1000):
        found = record(result, metric)
        assert [found.low, found.high] == pytest.approx(exact / divisor, rel=0.02)


@pytest.mark.parametrize("events", [0, 1, 5, 100, 197, 200])
def test_of_two_classes_they_are_close_to_the_exact_binomial_interval(events):
    exact = stats.binomtest(events, 200).proportion_ci()
    result = with_events(events, 200, 0.2, "binary")
    for metric, divisor in (RATIO, 0.2), ("mean_target", 1):
        found = record(result, metric)
        assert [found.low * divisor, found.high * divisor] == pytest.approx(exact, abs=0.05 * (exact.high - exact.low))


@pytest.mark.parametrize("task", ["binary", "count"])
@pytest.mark.parametrize(
    ("events", "chance", "status"),
    [(1, 0.2, "failed"), (3, 1e-4, "failed"), (390, 0.02, "failed"), (0, 0.002, "passed")],
)
def test_a_lenient_gate_fails_only_what_the_events_rule_out(task, events, chance, status):
    gates = [{"metric": RATIO, "min": 0.8, "max": 1.25, "mode": "lenient"}]
    assert with_events(events, 400, chance, task, gates=gates).status == status


def test_without_events_each_cluster_is_one_trial():
    found = record(with_events(0, 400, 0.01, "binary", cluster="user"), RATIO)
    assert found.high * 0.01 == pytest.approx(3.69 / 20, rel=0.1)


def test_with_an_exposure_the_means_are_rates():
    rows = {"y": [0, 2, 1], "years": [0.5, 1, 0.25], "p": [1, 2, 4]}
    metrics = ["mean_target", "mean_prediction", RATIO]
    result = evaluate(rows, task="count", models={"m": "p"}, exposure="years", metrics=metrics)
    assert [each.value for each in result.metrics] == pytest.approx([3 / 1.75, 3.5 / 1.75, 3 / 3.5])


@pytest.mark.parametrize("predicted", [[1, -1], [-1, -2]])
def test_a_ratio_needs_means_of_one_sign(predicted):
    result = evaluate({"y": [1, 2], "p": predicted}, task="regression", models={"m": "p"}, metrics=[RATIO])
    assert "mean prediction is 0" in record(result, RATIO).undefined


def test_a_percentage_is_no_bound_on_a_share_of_positives():
    with pytest.raises(ConfigError, match=r"Did you mean 0\.05"):
        with_events(3, 100, 0.1, "binary", gates=[{"metric": "mean_target", "max": 5}])
