"""Verdicts on samples at the edge: one class, no errors, one outlier, a handful of rows, numbers beyond squaring."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import root_mean_squared_error

import evalflow
from evalflow.errors import ConfigError, DataError
from evalflow.reports.verdict import summarise
from tests.gates.support import accuracy, errors, judged
from tests.helpers import evaluate, record, verdicts


@evalflow.metric("regression", better="lower", range=(0, None))
def worst_miss(data):
    """The largest error, as a plugin might write it."""
    return data.maximum(abs(data.error))


plain_rmse = evalflow.array_metric("regression", name="plain_rmse", better="lower")(root_mean_squared_error)


def grade(name, predicted, positives, rows):
    return pl.DataFrame({"g": name, "new": predicted, "old": predicted * 1.05, "y": np.arange(rows) < positives})


@pytest.mark.parametrize("baseline", [{}, {"baseline": "old"}], ids=["alone", "with a baseline"])
@pytest.mark.parametrize(
    ("predicted", "positives", "rows", "status"),
    [
        (0.02, 39, 40, "failed"),
        (0.02, 40, 40, "failed"),
        (0.2, 1, 400, "failed"),
        (0.2, 0, 400, "failed"),
        (0.01, 0, 40, "skipped"),
    ],
)
def test_a_grade_far_from_its_probability_fails_a_lenient_gate(baseline, predicted, positives, rows, status):
    table = pl.concat([grade("a", predicted, positives, rows), grade("b", 0.1, 40, 400)])
    gate = {"metric": "calibration_in_the_large", "min": -0.25, "max": 0.25, "slices": ["g"], "mode": "lenient"}
    models = {"new": "new"} | ({"old": "old"} if baseline else {})
    assert verdicts(evaluate(table, task="binary", models=models, gates=[gate], **baseline)) == {
        ("a",): status,
        ("b",): "passed",
    }


def test_one_positive_gives_walds_interval():
    result = evaluate(grade("a", 0.2, 1, 400), task="binary", models={"m": "new"}, metrics=["calibration_in_the_large"])
    estimate, error = np.log(1 / 399) - np.log(0.2 / 0.8), np.sqrt(1 + 1 / 399)
    found = record(result, "calibration_in_the_large")
    assert (found.low, found.high) == pytest.approx((estimate - 1.96 * error, estimate + 1.96 * error), abs=0.03)


@pytest.mark.parametrize("metric", ["roc_auc", "recall", "f1", "mcfadden_r2"])
def test_lenient_skips_a_slice_that_its_target_leaves_undefined(metric):
    random = np.random.default_rng(0)
    y = np.r_[random.random(300) < 0.3, np.zeros(50, dtype=bool)]
    rows = {"y": y, "p": 0.1 + 0.5 * y + 0.3 * random.random(350), "g": ["a"] * 300 + ["b"] * 50}
    gate = {"metric": metric, "min": 0.1, "slices": ["g"], "mode": "lenient"}
    assert verdicts(evaluate(rows, task="binary", models={"m": "p"}, gates=[gate])) == {
        ("a",): "passed",
        ("b",): "skipped",
    }


def test_a_baseline_without_a_value_excuses_no_floor():
    silent = judged(40, 0, group="b").with_columns(new=pl.lit(0, pl.Int64), old=pl.lit(0, pl.Int64))
    result = evaluate(
        pl.concat([judged(40, 0), silent]), **accuracy(metric="precision", min=0.5, slices=["g"], mode="lenient")
    )
    assert verdicts(result) == {("a",): "passed", ("b",): "failed"}


@pytest.mark.parametrize("metric", ["mae", "rmse", "plain_rmse"])
@pytest.mark.parametrize("outlier", [0, 1000, 1e30])
def test_an_outlier_hides_no_breach(metric, outlier):
    y, error = np.random.default_rng(0).normal(size=(2, 2000))
    rows = {"y": y, "old": y + error, "new": y + 2 * error + outlier * (np.arange(2000) == 5)}
    (verdict,) = evaluate(rows, plugins=[__name__], **errors(metric, max_degradation="2%", mode="lenient")).gates
    assert verdict.status == "failed"
    assert verdict.low > verdict.bound  # the interval that is shown is the one that decided


def test_a_broken_day_hides_no_breach():
    random = np.random.default_rng(1)
    y, day = random.integers(2, size=6000), np.arange(6000) // 200
    rows = {"y": y, "old": y, "new": y ^ ((random.random(6000) < 0.03) | (day == 9)), "g": "a", "day": day}
    assert evaluate(rows, time="day", **accuracy(max_degradation=0.01, mode="lenient")).status == "failed"


@pytest.mark.parametrize(
    ("metric", "bound", "rows", "status"),
    [
        ("mae", 0.001, 40, "failed"),
        ("mae", 0.001, 4000, "passed"),
        ("rmse", 0.02, 4000, "failed"),
        ("rmse", 0.04, 4000, "passed"),
    ],
)
def test_errors_of_0_prove_as_much_as_right_answers_do(metric, bound, rows, status):
    """Of 4,000 rows, 0.092% may be wrong unseen. Wrong by 1, they would give an rmse of 0.030."""
    y = np.arange(rows) % 2
    assert evaluate({"y": y, "old": 1 - y, "new": y}, **errors(metric, max=bound, mode="strict")).status == status


def test_a_metric_of_the_largest_error_has_no_interval():
    y, error = np.random.default_rng(0).normal(size=(2, 200))
    result = evaluate(
        {"y": y, "old": y, "new": y + error}, plugins=[__name__], **errors("worst_miss", max=4, mode="strict")
    )
    assert (result.status, record(result, "worst_miss", "new").high) == ("failed", None)


@pytest.mark.parametrize("floor", [0.99, 0.999])
def test_advice_on_rows_comes_from_the_exact_interval(floor):
    (verdict,) = evaluate(judged(40, 0), **accuracy(min=floor, mode="strict")).gates
    advised = int(re.search(r"about ([\d,]+) rows", verdict.message)[1].replace(",", ""))
    assert 1 <= advised / (np.log(0.025) / np.log(floor)) < 1.12


@pytest.mark.parametrize(
    ("dataset", "keys", "words"),
    [({"filter": "row < 4"}, {}, "4 rows of 2,000"), ({}, {"weight": "w"}, "1 row of 2,000")],
    ids=["filter", "weight"],
)
def test_a_point_gate_says_when_it_passed_on_too_few_rows(tmp_path, dataset, keys, words):
    y, error = np.random.default_rng(0).normal(size=(2, 2000))
    rows = pl.DataFrame({"y": y, "p": y + error}).with_row_index("row").with_columns(w=1 + 1e9 * (pl.col("row") == 0))
    rows.write_parquet(path := tmp_path / "rows.parquet")
    evaluation = {"task": "regression", "target": "y", "models": {"m": "p"}, "gates": [{"metric": "mae", "max": 50}]}
    result = evalflow.run({"datasets": {"d": {"path": path, **dataset}}, "evaluations": {"e": evaluation | keys}})
    for sentence in (summarise(result).reason, result.evaluations[0].gates[0].message):
        assert words in sentence and "too few to tell" in sentence
    assert "too few" not in summarise(evalflow.run({"datasets": {"d": path}, "evaluations": {"e": evaluation}})).reason


@pytest.mark.parametrize("heavy", [1e8, 1e20, 1e90])
@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_one_huge_weight_proves_nothing(heavy, metric):
    y, error = np.random.default_rng(0).normal(size=(2, 500))
    rows = {"y": y, "old": y, "new": y + error * (np.arange(500) > 0), "w": np.r_[heavy, np.ones(499)]}
    bound = {"max": 0.5} if metric == "mae" else {"min": 0.9}
    assert evaluate(rows, weight="w", **errors(metric, mode="strict", **bound)).status == "failed"


def test_numbers_that_cannot_be_squared_are_refused():
    y = np.random.default_rng(0).normal(size=50)
    with pytest.raises(DataError, match=r"'w' is outside.*1e\+200"):
        evaluate({"y": y, "old": y, "new": -y, "w": np.r_[1e200, np.ones(49)]}, weight="w", **errors("mae", max=9))
    with pytest.raises(DataError, match="too small to square"):
        evaluate({"y": y * 1e-200, "old": y, "new": y * 2e-200}, **errors("rmse", max=0))


@pytest.mark.parametrize("metric", ["mse", "rmse", "r2"])
def test_a_slice_where_the_model_overflows_is_not_skipped(metric):
    y = np.random.default_rng(0).normal(size=200)
    store = np.arange(200) % 2
    rows = {"y": y, "old": y, "new": y + 1e200 * store, "store": store}
    bound = {"min": 0} if metric == "r2" else {"max": 1}
    result = evaluate(rows, **errors(metric, slices=["store"], on_undefined="skip", **bound))
    assert [each.status for each in result.gates if each.model == "new"] == ["passed", "failed"]


@pytest.mark.parametrize("metric", ["mae", "accuracy"])
def test_a_constant_error_in_one_of_many_series_is_no_noise(metric):
    """A sign test on its 47 weeks has p = 2⁻⁴⁶."""
    store, week = np.divmod(np.arange(1500 * 47), 47)
    y = np.random.default_rng(0).integers(2, size=len(store)) * (store > 0)
    rows = {"y": y, "old": y, "new": y + (store == 0), "store": store, "week": week}
    gate = {"metric": metric, "max_degradation": 0.05, "slices": ["store"], "mode": "lenient"}
    keys = {"task": "regression" if metric == "mae" else "binary", "models": {"old": "old", "new": "new"}}
    result = evaluate(rows, **keys, baseline="old", time="week", metrics=[metric], gates=[gate])
    assert [each.slice for each in result.gates if each.status == "failed"] == [{"store": "0"}]


def test_a_measured_breach_is_named_before_a_slice_without_a_value():
    rows = {"y": [0.0, 0.0, 1.0, 2.0], "old": [1.0] * 4, "new": [5.0] * 4, "store": ["idle", "idle", "busy", "busy"]}
    evaluation = {"dataset": "d", "target": "y", **errors("wape", max=0.5, slices=["store"])}
    result = evalflow.run({"evaluations": {"e": evaluation}}, data={"d": rows})
    assert "(store=busy and 1 more slice)" in summarise(result).reason


def test_too_many_slices_and_models_are_refused_before_they_are_measured():
    rows = pl.DataFrame({"y": np.arange(98_000) % 7, "g": np.arange(98_000) // 2})
    rows = rows.with_columns(**{f"m{index}": pl.col("y") + index + 1 for index in range(10)})
    with pytest.raises(ConfigError, match=r"49,001 slices, 10 models.*the limit is 1,500,000"):
        evaluate(rows, task="regression", models={name: name for name in rows.columns[2:]}, slices=["g"])


@pytest.mark.parametrize("bound", [{"max": 0.5}, {"max_degradation": 0.01}], ids=str)
def test_one_target_of_zero_does_not_excuse_its_slice(bound):
    y = np.arange(200.0)
    rows = {"y": y, "old": y + 1, "new": y + 1 + 500 * (y < 100), "g": y < 100}
    gate = {"metric": "mape", "slices": ["g"], "mode": "lenient", **bound}
    result = evaluate(rows, task="regression", models={"old": "old", "new": "new"}, baseline="old", gates=[gate])
    assert verdicts(result) == {("false",): "passed", ("true",): "failed"}
