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


def run(rows, run_date=None, **keys):
    config = {"evaluations": {"e": BINARY | keys}}
    return evalflow.run(config, data={"today": pl.DataFrame(rows)}, run_date=run_date).evaluations[0]


def test_without_the_key():
    result = run({"p": SCORES}, metrics=FREE, gates=[{"metric": "selection_rate", "max": 0.5}])
    assert [value(result, each) for each in FREE] == pytest.approx([0.8, 0.64, 5])
    assert (result.status, result.target, result.rows) == ("failed", None, 5)
    with pytest.raises(ConfigError, match="needs `target` for roc_auc"):
        run({"p": SCORES}, gates=[{"metric": "roc_auc", "min": 0.5}])


@pytest.mark.parametrize("labels", [[None] * 5, [None, None, None, 0, 1]])
def test_metrics_that_need_no_target_take_all_rows(evaluate, labels):
    result = evaluate({"y": labels, "p": SCORES, "g": [*"aabbb"]}, metrics=FREE, slices=["g"], **BINARY)
    assert [value(result, each) for each in FREE] == pytest.approx([0.8, 0.64, 5])
    assert (record(result, "selection_rate", g="a").rows, value(result, "selection_rate", g="a")) == (2, 1)


def test_beside_measured_metrics_on_the_labelled_rows(evaluate):
    rows = {"y": [None, None, None, 0, 0], "p": SCORES}
    gates = [{"metric": "selection_rate", "max": 0.6, "min_rows": 5}]
    result = evaluate(rows, metrics=["selection_rate", "accuracy"], max_missing={"target": 0.6}, gates=gates, **BINARY)
    assert [(each.metric, each.rows, each.value) for each in result.metrics] == [
        ("selection_rate", 5, 0.8),
        ("accuracy", 2, 0.5),
    ]
    assert verdicts(result) == {(): "failed"}
    with pytest.raises(DataError, match="max_missing"):
        evaluate(rows, metrics=["selection_rate", "accuracy"], **BINARY)


@pytest.mark.parametrize("gate", [{}, {"mode": "lenient"}, {"on_undefined": "skip"}, {"slices": ["g"]}])
def test_a_gate_on_a_measured_metric_fails_without_labels(evaluate, gate):
    gates = [{"metric": "accuracy", "min": 0, **gate}]
    result = evaluate({"y": [None] * 5, "p": SCORES, "g": 1}, metrics=["selection_rate"], gates=gates, **BINARY)
    assert result.status == "failed"
    assert "no row has a target yet" in result.gates[0].message
    assert findings(result)["no_target_yet"].prominent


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
    assert value(evaluate({"y": [1.0, None], "p": [1.0, 5.0]}, plugins=[plugin], **keys), "spread") == 4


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
