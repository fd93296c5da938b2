import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import yaml
from scipy import signal, stats

from benchmarks.speed import inputs
from evalflow.intervals import buckets
from tests.helpers import DATA, comparison, evaluate, findings, record

TWO = {"models": {"old": "old", "new": "new"}, "baseline": "old"}


def width(found):
    return found.high - found.low


def errors(rows, seed=0):
    random = np.random.default_rng(seed)
    y = random.normal(size=rows)
    return pl.DataFrame({"y": y, "old": y + random.normal(size=rows), "new": y + random.normal(size=rows)})


def test_auc_intervals_match_proc_on_the_election_data():
    models = {"champion": "champion", "candidate": "candidate"}
    result = evaluate(
        DATA / "votes.csv", task="binary", target="vote", positive="dole", models=models, baseline="champion"
    )
    # pROC 1.18: ci.auc(method="delong") and roc.test(paired=TRUE)
    assert width(record(result, "roc_auc", "champion")) == pytest.approx(0.9041110858 - 0.8409257779, rel=0.05)
    assert width(comparison(result, "roc_auc")) == pytest.approx(0.0817430484 - 0.0406964562, rel=0.05)


@pytest.mark.parametrize("right", [0, 1, 13, 20])
def test_a_proportion_gets_about_the_exact_interval(right):
    rows = {"y": [1] * 20, "p": [1] * right + [0] * (20 - right)}
    found = record(evaluate(rows, task="binary", models={"m": {"label": "p"}}), "recall")
    assert (found.low, found.high) == pytest.approx(tuple(stats.binomtest(right, 20).proportion_ci()), abs=0.012)


def test_twenty_out_of_twenty_do_not_prove_095():
    gate = {"metric": "accuracy", "min": 0.95, "mode": "strict"}
    assert (
        evaluate({"y": [0, 1] * 10, "p": [0.1, 0.9] * 10}, task="binary", models={"m": "p"}, gates=[gate]).status
        == "failed"
    )


def test_a_perfect_small_sample_proves_no_auc_either():
    result = evaluate({"y": [0, 1] * 10, "p": [0.1, 0.9] * 10}, task="binary", models={"m": "p"})
    assert record(result, "roc_auc").low < 0.9


def test_a_mean_and_a_paired_difference_get_students_interval():
    rows = errors(400)
    result = evaluate(rows, task="regression", metrics=["bias"], **TWO)
    for found, values in (
        (record(result, "bias", "new"), rows["new"] - rows["y"]),
        (comparison(result, "bias"), rows["new"] - rows["old"]),
    ):
        assert (found.low, found.high) == pytest.approx(
            tuple(stats.ttest_1samp(values, 0).confidence_interval()), abs=5e-4
        )
    assert comparison(result, "bias").p_value == pytest.approx(
        stats.ttest_rel(rows["new"], rows["old"]).pvalue, abs=1e-3
    )


def test_the_p_value_of_accuracy_is_mcnemars():
    rows = {"y": [1] * 500, "old": [1] * 400 + [0] * 40 + [1] * 25 + [0] * 35, "new": [1] * 440 + [0] * 60}
    result = evaluate(rows, task="binary", models={name: {"label": name} for name in ("old", "new")}, baseline="old")
    assert comparison(result, "accuracy").p_value == pytest.approx(stats.chi2.sf(15**2 / 65, 1), rel=0.05)


@pytest.mark.parametrize("text", [False, True])
def test_copying_every_row_within_its_cluster_adds_no_information(text):
    rows = errors(300).with_row_index("user")
    rows = rows.with_columns(user=pl.format("customer-number-{}", "user")) if text else rows
    once, copied = (evaluate(pl.concat([rows] * times), task="regression", cluster="user", **TWO) for times in (1, 10))
    assert width(record(copied, "mae", "new")) == pytest.approx(width(record(once, "mae", "new")))
    assert width(record(once, "mae", "new")) == pytest.approx(
        width(record(evaluate(rows, task="regression", **TWO), "mae", "new")), rel=0.15
    )


def test_with_clusters_and_time_the_wider_interval_stands():
    rows = (
        errors(2000)
        .with_row_index("t")
        .with_columns(user=pl.col("t") % 500, new=pl.col("new") + (pl.col("t") / 150).sin())
    )
    keys = {"time": "t"}, {"cluster": "user"}, {"time": "t", "cluster": "user"}
    by_time, by_user, both = (
        width(record(evaluate(rows, task="regression", **TWO, **each), "bias", "new")) for each in keys
    )
    assert both == pytest.approx(by_time, rel=1e-12)
    assert by_time > 2 * by_user


def test_rescaled_weights_change_no_interval():
    rows = inputs.binary(3000, np.random.default_rng(0)).with_columns(w=np.random.default_rng(1).lognormal(size=3000))
    small, large = (
        evaluate(rows.with_columns(pl.col("w") * scale), weight="w", **inputs.BINARY) for scale in (1e-4, 1e6)
    )
    for one, other in zip(small.metrics + small.comparisons, large.metrics + large.comparisons, strict=True):
        assert (one.low, one.high) == pytest.approx((other.low, other.high), rel=1e-7)


def test_the_seed_and_the_confidence_matter():
    def found(**intervals):
        return record(evaluate(errors(5000), task="regression", intervals=intervals, **TWO), "bias", "new")

    assert found(seed=1).value == pytest.approx(found(seed=2).value)
    assert found(seed=1).low != found(seed=2).low
    assert width(found(confidence=0.99)) / width(found(confidence=0.95)) == pytest.approx(2.576 / 1.96, rel=0.01)


def test_extremes_and_test_statistics_have_no_interval():
    result = evaluate(errors(100), task="regression", metrics=["max_error", "jarque_bera", "jarque_bera_p"], **TWO)
    assert {(each.low, each.high) for each in result.metrics} == {(None, None)}


def test_two_outliers_widen_what_a_strict_gate_must_clear_and_veto_no_margin():
    spoiled = errors(1000).with_columns(new=pl.col("new") + 40 * (pl.int_range(1000) < 2))
    gates = [{"metric": "rmse", "max": bound, "mode": "strict"} for bound in (3.5, 1000)]
    result = evaluate(spoiled, task="regression", gates=gates, **TWO)
    # The rmse is about 2. The exact limit for a count of 2 is 7.2 such outliers, which would make it 3.5.
    assert [each.status for each in result.gates] == ["failed", "passed"]
    assert "fragile_interval" in findings(result)


def test_the_thread_count_changes_no_digit(tmp_path):
    inputs.binary(400_000, np.random.default_rng(0)).write_parquet(tmp_path / "rows.parquet", row_group_size=30_000)
    config = {
        "datasets": {"rows": {"path": "rows.parquet", "filter": "plan != 'plan_1'"}},
        "evaluations": {"e": inputs.BINARY},
    }
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))

    def run(threads):
        environment = os.environ | {"POLARS_MAX_THREADS": threads}
        subprocess.run(
            [sys.executable, "-m", "evalflow", "run", "c.yaml", "--quiet"], cwd=tmp_path, env=environment, check=True
        )
        (found,) = json.loads((tmp_path / "evalflow-report" / "results.json").read_text())["evaluations"]
        return found["metrics"], found["comparisons"]

    assert run("1") == run("5")


def test_slices_shorter_than_the_sampled_times_still_allow_for_serial_correlation(monkeypatch):
    monkeypatch.setattr(buckets, "_TIMES_SAMPLED", 16)
    noise = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=100_000))
    rows = pl.DataFrame({"y": 0.0, "p": noise}).with_row_index("t").with_columns(part=pl.col("t") // 1000)
    result = evaluate(rows, task="regression", models={"m": "p"}, metrics=["bias"], time="t", slices=["part"])
    true_error = 1 / (1 - 0.8) / 1000**0.5  # of the mean of an AR(1) series
    assert np.median([width(each) for each in result.metrics if each.slice]) == pytest.approx(4 * true_error, rel=0.2)
