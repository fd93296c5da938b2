"""`against: reference`: the same model on two datasets."""

import numpy as np
import polars as pl
import pytest
from scipy import special
from sklearn import linear_model, metrics

import evalflow
from benchmarks.uncertainty.estimates import against_reference
from evalflow.errors import ConfigError, DataError
from evalflow.reports.checks import reading
from evalflow.reports.gate_plots import gate_plots
from evalflow.reports.terminal import render_terminal
from evalflow.reports.verdict import summarise
from tests.helpers import evaluate, verdicts


def scored(rows, signal=1.5, seed=0, regions="ab", shift=0.0):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    p = special.expit(random.normal(signal * (y - 0.5) + shift))
    return pl.DataFrame({"y": y, "p": p, "region": random.choice(list(regions), rows)})


def judged(today, usual, gate, **keys):
    gates = [{"metric": "roc_auc", "against": "reference", "max_degradation": 0.03, **gate}]
    keys = {"task": "binary", "models": {"m": "p"}, "metrics": ["roc_auc"], **keys}
    return evaluate(today, others={"usual": usual}, reference="usual", gates=gates, **keys)


@pytest.mark.parametrize(
    ("rows", "signal", "expected"),
    [(8000, 1.5, "passed passed passed"), (8000, 1.0, "failed failed failed"), (150, 1.5, "failed passed")],
)
def test_modes(rows, signal, expected):
    modes = ["point", "strict", "lenient"][-len(expected.split()) :]
    found = [judged(scored(rows, signal, 1), scored(8000), {"mode": mode}).status for mode in modes]
    assert found == expected.split()


def test_a_strict_gate_on_its_bound_seldom_passes():
    passes, holds = against_reference(samples=600, rows=100, metric="roc_auc")
    assert passes <= 0.05
    assert 0.93 <= holds <= 0.99


def test_values_and_the_unpaired_interval_equal_those_of_two_plain_means():
    random = np.random.default_rng(0)
    today, usual = (pl.DataFrame({"y": 0.0, "p": random.normal(mean, 1, 1000)}) for mean in (20.2, 20))
    result = judged(today, usual, {"metric": "mae"}, task="regression", metrics=["mae"])
    (verdict,) = result.gates
    arm = 1.96 * np.sqrt((today["p"].var() + usual["p"].var()) / 1000)
    assert verdict.value == pytest.approx(today["p"].mean() - usual["p"].mean())
    assert (verdict.value - verdict.low, verdict.high - verdict.value) == pytest.approx((arm, arm), rel=0.03)
    assert [each.value for each in result.reference_metrics] == [pytest.approx(usual["p"].mean())]


@pytest.mark.parametrize("mode", ["point", "lenient"])
def test_a_slice_that_one_side_lacks_fails(mode):
    gate = {"slices": ["region"], "mode": mode, "max_degradation": 0.2}
    result = judged(scored(900, seed=1, regions="bc"), scored(900), gate)
    assert verdicts(result) == {("a",): "failed", ("b",): "passed", ("c",): "failed"}
    in_b = scored(900).filter(region="b")
    (found,) = (each.value for each in result.reference_metrics if each.slice == {"region": "b"})
    assert found == pytest.approx(metrics.roc_auc_score(in_b["y"], in_b["p"]))


def test_each_period_is_compared_with_the_whole_reference():
    usual = scored(4000).with_columns(day=pl.date(2029, 1, 1))
    today = pl.concat(
        scored(4000, signal, day).with_columns(day=pl.date(2030, 1, day)) for day, signal in ((1, 1.5), (2, 0.5))
    )
    result = judged(today, usual, {"slices": [{"column": "day", "every": "1d"}]})
    assert verdicts(result) == {("2030-01-01",): "passed", ("2030-01-02",): "failed"}


@pytest.mark.parametrize(
    ("shift", "status", "word"), [(0, "passed", ""), (1, "failed", "higher"), (-1, "failed", "lower")]
)
def test_a_metric_without_a_direction_may_move_neither_way(shift, status, word):
    today = scored(5000, seed=1, shift=shift).drop("y")
    (verdict,) = judged(today, scored(5000), {"metric": "selection_rate"}).gates
    assert (verdict.status, f"{word} by" in verdict.message) == (status, True)


@pytest.mark.parametrize(("shift", "word"), [(0.5, "higher"), (-0.5, "lower")])
def test_reports_call_no_move_of_such_a_metric_better_or_worse(shift, word):
    today, usual = scored(2000, seed=1, shift=shift), scored(2000)
    gate = {"metric": "mean_prediction", "slices": "all", "mode": "strict"}
    gates = [gate | {"against": "reference", "max_degradation": 0.03}]
    keys = {"task": "binary", "models": {"m": "p"}, "reference": "usual", "slices": ["region"], "gates": gates}
    result = evalflow.run({"evaluations": {"e": keys}}, data={"today": today, "usual": usual})
    whole = result.evaluations[0].gates[0]
    numbers = reading(whole)
    assert numbers.value.startswith(f"{word} by")
    assert (numbers.bound, "worse" in whole.message) == ("differs by at most 0.03", False)
    ((_, plot),) = gate_plots(summarise(result).gates)
    assert plot.x_label == "change from the reference"
    assert plot.estimates[0].value == pytest.approx(today["p"].mean() - usual["p"].mean())
    assert plot.estimates[0].bound == np.sign(shift) * 0.03


def test_a_lone_baseline_is_judged_and_a_new_baseline_excuses_nothing(tmp_path):
    gates = [{"metric": "roc_auc", "against": "reference", "max_degradation": 0.03}]
    keys = {"task": "binary", "target": "y", "models": {"m": "p"}, "baseline": "m", "gates": gates}
    config = {"history": tmp_path / "h.sqlite", "evaluations": {"e": keys | {"reference": "usual"}}}
    result = evalflow.run(config, data={"today": scored(2000, 0.5), "usual": scored(2000)}, new_baseline=True)
    assert result.status == "failed"
    assert "m on reference" in render_terminal(result)


def test_the_same_rows_are_refused_in_any_format_and_order(tmp_path):
    rows = scored(200)
    rows.reverse().write_csv(tmp_path / "copy.csv")
    with pytest.raises(DataError, match="holds the same rows"):
        judged(rows, tmp_path / "copy.csv", {}, slices=["region"])


def test_labels_with_the_same_counts_are_other_rows():
    today, usual = ({"y": [0, 1] * 20, "p": p} for p in ([0, 1, 1, 0] * 10, [1, 0, 0, 1] * 10))
    assert judged(today, usual, {"metric": "accuracy"}, metrics=["accuracy"]).status == "passed"


def test_training_against_out_of_time_data():
    random = np.random.default_rng(0)
    past, later = (
        pl.DataFrame({"x": (x := random.normal(size=300)), "y": x + random.normal(0, noise, 300)}) for noise in (1, 2)
    )
    keys = {"models": {"m": {"fit": "ols", "features": ["x"]}}, "cross_validation": {"train": "usual"}}
    (verdict,) = judged(later, past, {"metric": "mse"}, task="regression", metrics=["mse"], **keys).gates
    line = linear_model.LinearRegression().fit(past[["x"]].to_numpy(), past["y"])
    then, now = (metrics.mean_squared_error(each["y"], line.predict(each[["x"]].to_numpy())) for each in (past, later))
    assert (verdict.status, verdict.value) == ("failed", pytest.approx(now - then))


def test_a_class_that_the_reference_lacks():
    usual = {"y": [*"aabb"], "p": [*"aaba"]}
    today = {"y": [*"aabbc"], "p": [*"aabbc"]}
    result = judged(today, usual, {"metric": "recall(class=*)"}, task="multiclass", metrics=["accuracy"])
    assert [each.status for each in result.gates] == ["passed", "passed", "failed"]


def test_it_needs_a_reference():
    gates = [{"metric": "roc_auc", "against": "reference", "max_degradation": 0.03}]
    with pytest.raises(ConfigError, match="add `reference`"):
        evaluate(scored(10), task="binary", models={"m": "p"}, gates=gates)
