"""Flipped rows, and the worst regression in a declared slice."""

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.reports import render_html, render_markdown
from evalflow.reports.terminal import render_terminal
from tests.helpers import evaluate, findings

TWO = {"models": {"old": "old", "new": "new"}, "baseline": "old"}


def counts(evaluation):
    return [(each.model, each.to_wrong, each.to_right) for each in evaluation.flips]


def test_flips_are_counted_at_each_models_own_threshold():
    rows = {"y": [1, 1, 0, 0, 1], "old": [0.9, 0.6, 0.7, 0.1, 0.2], "new": [0.9, 0.6, 0.7, 0.9, 0.3]}
    models = {"old": "old", "new": {"prediction": "new", "threshold": 0.8}}
    assert counts(evaluate(rows, task="binary", models=models, baseline="old")) == [("new", 2, 1)]


def test_flips_count_frequencies_and_not_weights():
    rows = {"y": list("abc"), "old": list("aac"), "new": list("bbc"), "n": [5, 2, 9]}
    assert counts(evaluate(rows, task="multiclass", frequency="n", **TWO)) == [("new", 5, 2)]
    assert counts(evaluate(rows, task="multiclass", weight="n", **TWO)) == [("new", 1, 1)]


@pytest.mark.parametrize(("task", "metric"), [("binary", "roc_auc"), ("regression", "mae")])
def test_without_right_and_wrong_there_are_no_flips(task, metric):
    rows = {"y": [1, 0, 1], "old": [3.5, -2.0, 1.5], "new": [2.5, 4.0, 7.0]}
    assert evaluate(rows, task=task, metrics=[metric], **TWO).flips == []


def by_year(error_of_new):
    random = np.random.default_rng(0)
    year = random.integers(2000, 2020, 20_000)
    y = random.integers(0, 2, len(year))
    old = y ^ (random.random(len(y)) < 0.2)
    new = y ^ (random.random(len(y)) < error_of_new(year))
    return pl.DataFrame({"y": y, "year": year, "old": old, "new": new})


def test_every_report_names_the_worst_real_regression_though_the_gate_passes():
    rows = by_year(lambda year: np.select([year == 2007, year == 2011], [0.34, 0.29], 0.13))
    gates = [{"metric": "accuracy", "min_improvement": 0}]
    evaluation = {"task": "binary", "target": "y", **TWO, "slices": ["year"], "gates": gates}
    result = evalflow.run({"evaluations": {"e": evaluation}}, data={"rows": rows})
    lost = rows.filter(pl.col("old") == pl.col("y"), pl.col("new") != pl.col("y")).height
    assert result.status == "passed"
    for text in (render_terminal(result), render_markdown(result), render_html(result)):
        assert "worst regression in a slice is at year=2007" in text
        assert f"{lost:,} rows went from right to wrong" in text


def test_a_regression_that_so_many_slices_explain_is_not_named():
    rows = by_year(lambda year: 0.2).with_columns(part=pl.int_range(pl.len()) % 200)
    evaluation = evaluate(rows, task="binary", slices=["part"], metrics=["accuracy"], **TWO)
    assert any(each.high < 0 for each in evaluation.comparisons)
    assert "worst_regression" not in findings(evaluation)
