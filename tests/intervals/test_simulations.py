"""A quick part of benchmarks/uncertainty. Each limit is the promised rate, give or take 3 simulation errors."""

import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.uncertainty import flights, percentiles, studies
from benchmarks.uncertainty.__main__ import MAIN
from benchmarks.uncertainty.worlds import World

RUNS, TRUTH_ROWS = 500, 400_000
WORLDS = {
    "independent": World(200),
    "clusters": World(200, dependence="clusters"),
    "weights": World(200, weighted=True),
}


def slack(rate, runs=RUNS):
    return 3 * math.sqrt(rate * (1 - rate) / runs)


@pytest.mark.parametrize("task", MAIN)
@pytest.mark.parametrize("world", WORLDS)
def test_intervals_cover_the_truth(world, task):
    for name, shares in studies.coverage(WORLDS[world], task, MAIN[task], RUNS, TRUTH_ROWS).items():
        assert all(0.92 - slack(0.92) <= share <= 0.98 + slack(0.98) for share in shares), (name, shares)


def test_intervals_allow_for_serial_correlation():
    shares = studies.coverage(World(2000, dependence="serial"), "regression", ["mae"], 250, TRUTH_ROWS)["mae"]
    assert min(shares) >= 0.92 - slack(0.92, 250)


@pytest.mark.parametrize("task", MAIN)
@pytest.mark.parametrize("world", ["independent", "weights"])
def test_a_strict_gate_seldom_passes_a_model_on_its_bound(world, task):
    for name, shares in studies.on_the_bound(WORLDS[world], task, MAIN[task], RUNS, TRUTH_ROWS).items():
        assert max(shares) <= 0.05 + slack(0.05), (name, shares)


@pytest.mark.parametrize("expected", [2, 4, 10])
def test_nor_when_the_models_disagree_on_few_rows(expected):
    assert max(studies.few_disagreements(expected, 250).values()) <= 0.05 + slack(0.05, 250)


def test_a_lenient_gate_spares_equal_models_and_catches_a_real_drop():
    assert studies.lenient_blocks(50) <= 0.05 + slack(0.05, 50)
    assert studies.lenient_blocks(20, drop=0.1) >= 0.9


def test_auc_intervals_are_as_wide_as_delongs():
    for name, rows in studies.delong_samples(300_000).items():
        assert studies.width_against_delong(rows) == pytest.approx((1, 1), abs=0.12), name


def test_a_few_right_answers_at_the_top_prove_no_high_precision():
    world, name = World(1000), "recall_at_precision(precision=0.95)"
    # Scores are normal, 1.35 apart: the true recall where the precision reaches 0.95.
    thresholds = np.linspace(0, 8, 8001)
    recall, false_rate = stats.norm.sf(thresholds - 1.35), stats.norm.sf(thresholds)
    gates = {name: {"metric": name, "min": float(recall[0.3 * recall * 0.05 >= 0.7 * false_rate * 0.95].max())}}
    shares = studies.strict_passes(lambda *args: world.draw("binary", *args), "binary", gates, 250)
    assert shares[name] <= 0.05 + slack(0.05, 250)


def test_intervals_cover_the_truth_on_real_days_of_flights():
    for name, shares in flights.coverage(60, 40).items():
        assert min(shares) >= 0.9 - slack(0.9, 40), (name, shares)


@pytest.mark.parametrize(
    ("world", "task", "name"),
    [
        (World(200, dependence="serial"), "binary", "roc_auc"),
        (World(200, dependence="serial"), "binary", "log_loss"),
        (World(200, lognormal=True), "regression", "rmse"),
    ],
    ids=["auc in time", "log loss in time", "long tails"],
)
def test_strict_keeps_its_promise_on_hard_samples(world, task, name):
    assert max(studies.on_the_bound(world, task, [name], 1000, TRUTH_ROWS)[name]) <= 0.05 + slack(0.05, 1000)


@pytest.mark.parametrize(("percent", "rows"), [(99, 200), (95, 50)])
def test_strict_keeps_its_promise_on_a_percentile_of_few_rows(percent, rows):
    assert max(percentiles.on_the_bound(percent, rows, "lognormal", 100)) <= 0.05 + slack(0.05, 100)
