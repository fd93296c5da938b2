"""Rows whose labels have not come: what is still measured, and what fails closed."""

from datetime import date, datetime

import polars as pl
import pytest

import evalflow
from evalflow.errors import ConfigError, DataError
from tests.helpers import findings, record, value, verdicts

SCORES = [0.9, 0.8, 0.7, 0.2, 0.6]
BINARY = {"task": "binary", "models": {"m": "p"}}
FREE = ["selection_rate", "mean_prediction", "rows"]
USUAL = pl.DataFrame({"y": [0, 1, 0, 1], "p": [0.1, 0.8, 0.4, 0.3], "g": [*"aabb"]})
WITH_REFERENCE = {"reference": "usual", "others": {"usual": USUAL}}


def run(rows, run_date=None, **keys):
    config = {"evaluations": {"e": BINARY | keys}}
    return evalflow.run(config, data={"today": pl.DataFrame(rows)}, run_date=run_date).evaluations[0]


def test_without_the_key():
    result = run({"p": SCORES}, metrics=FREE, gates=[{"metric": "selection_rate", "max": 0.5}])
    assert [value(result, each) for each in FREE] == pytest.approx([0.8, 0.64, 5])
    assert (result.status, result.target, result.rows) == ("failed", None, 5)
    with pytest.raises(ConfigError, match="needs `target` for roc_auc"):
        run({"p": SCORES}, gates=[{"metric": "roc_auc", "min": 0.5}])


@pytest.mark.parametrize(("labels", "keys"), [([None] * 5, {}), ([None, None, None, 0, 1], WITH_REFERENCE)])
def test_metrics_that_need_no_target_take_all_rows(evaluate, labels, keys):
    result = evaluate({"y": labels, "p": SCORES, "g": [*"aabbb"]}, metrics=FREE, slices=["g"], **BINARY, **keys)
    assert [value(result, each) for each in FREE] == pytest.approx([0.8, 0.64, 5])
    assert (record(result, "selection_rate", g="a").rows, value(result, "selection_rate", g="a")) == (2, 1)


def test_beside_measured_metrics_on_the_labelled_rows(evaluate):
    rows = {"y": [None, None, None, 0, 0], "p": SCORES}
    gates = [{"metric": "selection_rate", "max": 0.6, "min_rows": 5}]
    keys = {"metrics": ["selection_rate", "accuracy"], **BINARY, **WITH_REFERENCE}
    result = evaluate(rows, max_missing={"target": 0.6}, gates=gates, **keys)
    assert [(each.metric, each.rows, each.value) for each in result.metrics] == [
        ("selection_rate", 5, 0.8),
        ("accuracy", 2, 0.5),
    ]
    assert verdicts(result) == {(): "failed"}
    with pytest.raises(DataError, match="max_missing"):
        evaluate(rows, **keys)


def test_a_test_set_drops_its_unlabelled_rows_for_every_metric_but_the_age():
    days = [date(2030, 1, day) for day in (9, 8, 7, 2, 1)]
    rows = {"y": [None, None, None, 0, 1], "p": SCORES, "t": days}
    keys = {"target": "y", "time": "t", "metrics": [*FREE, "age_days"], "gates": [{"metric": "rows", "min": 5}]}
    result = run(rows, "2030-01-10", max_missing={"target": 0.6}, **keys)
    assert [value(result, each) for each in keys["metrics"]] == pytest.approx([0.5, 0.4, 2, 1])
    assert result.status == "failed"
    with pytest.raises(DataError, match="max_missing"):
        run(rows, target="y", metrics=FREE)


@pytest.mark.parametrize("gate", [{}, {"mode": "lenient"}, {"on_undefined": "skip"}, {"slices": ["g"]}])
def test_a_gate_on_a_measured_metric_fails_without_labels(evaluate, gate):
    gates = [{"metric": "accuracy", "min": 0, **gate}]
    result = evaluate({"y": [None] * 5, "p": SCORES, "g": 1}, metrics=["selection_rate"], gates=gates, **BINARY)
    assert result.status == "failed"
    assert "no row has a target yet" in result.gates[0].message
    assert findings(result)["no_target_yet"].prominent


def test_an_unlabelled_row_does_not_hide_that_a_model_gives_labels(evaluate):
    usual = pl.DataFrame({"y": [None, 0, 1, 1], "p": [0.4, 0, 1, 0]})
    keys = {"reference": "usual", "others": {"usual": usual}, "max_missing": {"target": 0.5}, **BINARY}
    with pytest.raises(ConfigError, match="gives labels"):
        evaluate({"y": [0, 1, 1], "p": [0.0, 1, 1]}, metrics=["roc_auc"], **keys)


def test_a_misspelt_target_is_an_error(evaluate):
    with pytest.raises(DataError, match="'yy'"):
        evaluate({"y": [0, 1, 0, 1, 1], "p": SCORES}, target="yy", metrics=FREE, **BINARY)


def test_a_dataset_of_labels_that_has_none_yet(evaluate):
    others = {"labels": pl.DataFrame(schema={"id": pl.Int64, "y": pl.Int64})}
    keys = {"id": "id", "target": {"column": "y", "dataset": "labels"}, "metrics": FREE}
    assert value(evaluate({"id": range(5), "p": SCORES}, others=others, **keys, **BINARY), "selection_rate") == 0.8


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        ({"p": ["yes", "no", "yes", "yes"]}, {}),
        ({"p": ["churn", "stay", "churn", "churn"]}, {"positive": "churn"}),
        (
            {"p_no": [0.1, 0.9, 0.2, 0.3], "p_yes": [0.9, 0.1, 0.8, 0.7]},
            {"positive": "yes", "models": {"m": {"probabilities": "p_{class}"}}},
        ),
    ],
)
def test_the_positive_class_without_a_target(rows, keys):
    assert value(run(rows, metrics=["selection_rate"], **keys), "selection_rate") == 0.75


def test_labels_that_do_not_tell_the_positive_class_are_refused():
    with pytest.raises(ConfigError, match="Set `positive`"):
        run({"p": ["churn", "churn"]}, metrics=["selection_rate"])


def test_a_plugin_formula_that_needs_no_target(evaluate, tmp_path):
    (plugin := tmp_path / "spread.py").write_text(
        "from evalflow import metric\n@metric('regression')\n"
        "def spread(data):\n    return data.variance(data.prediction)"
    )
    keys = {"task": "regression", "models": {"m": "p"}, "metrics": ["spread"]}
    result = evaluate({"y": [1.0, None], "p": [1.0, 5.0]}, plugins=[plugin], **keys, **WITH_REFERENCE)
    assert value(result, "spread") == 4


def test_age_by_slice_passes_over_rows_of_the_future():
    days = [date(2030, 1, 10), date(2030, 1, 2), date(2030, 1, 3), date(2099, 1, 1), date(2030, 1, 11)]
    gates = [{"metric": "age_days", "max": 1, "slices": "all"}]
    result = run({"p": SCORES, "t": days, "g": [*"abbbc"]}, "2030-01-10", time="t", slices=["g"], gates=gates)
    assert [each.value for each in result.metrics] == [0, 0, 7, None]
    assert verdicts(result) == {(): "passed", ("a",): "passed", ("b",): "failed", ("c",): "failed"}


@pytest.mark.parametrize("late_evening", ["2030-01-08T23:30:00-05:00", datetime(2030, 1, 8, 23, 30)])
def test_age_follows_the_clock_of_the_data(late_evening):
    result = run({"p": [0.3], "t": [late_evening]}, "2030-01-10", time="t", metrics=["age_days"])
    assert value(result, "age_days") == 2


def test_age_of_a_series():
    rows = pl.DataFrame({"y": [1.0, 2.0], "t": [date(2030, 1, 1), date(2030, 1, 5)]})
    config = {"evaluations": {"e": {"task": "series", "target": "y", "time": "t", "metrics": ["age_days"]}}}
    assert evalflow.run(config, data={"today": rows}, run_date="2030-01-10").metrics["value"].to_list() == [5]


def test_age_needs_dates():
    with pytest.raises(ConfigError, match="age_days needs `time`"):
        run({"p": SCORES}, metrics=["age_days"])
    with pytest.raises(DataError, match="holds numbers, not dates"):
        run({"p": SCORES, "t": range(5)}, time="t", metrics=["age_days"])
