"""The values of the task `scores`, against NumPy, enumeration and ppi-python."""

import importlib
import sys
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evalflow.data import groups
from tests.helpers import comparison, findings, record, value
from tests.scores.support import ANSWERS, QUESTIONS, SAMPLES, SCORES, by_question, run_scores


def test_every_way_to_give_the_models_has_the_same_result(tmp_path):
    shared = ANSWERS.select("question", "sample", "topic")
    own = {model: shared.with_columns(**{s: ANSWERS[f"{s}_{model}"] for s in SCORES}) for model in ("v1", "v2")}
    long = pl.concat(rows.with_columns(model=pl.lit(model)) for model, rows in own.items())
    long.with_columns(pl.col("correct").cast(pl.String).str.to_titlecase()).write_csv(saved := tmp_path / "long.csv")
    keys = {"id": ["question", "sample"], "cluster": "question", "slices": ["topic"]}
    mapping = {model: {"scores": {score: f"{score}_{model}" for score in SCORES}} for model in own}
    datasets = {"models": {model: {"dataset": model} for model in own}, "data": own | {"v2": own["v2"].reverse()}}

    expected = run_scores(**keys)
    assert {each.metric for each in expected.metrics} == {f"mean(of={score})" for score in SCORES}
    assert value(expected, "mean(of=correct)", "v2") == pytest.approx(ANSWERS["correct_v2"].mean())
    assert value(expected, "mean(of=latency)", "v1") == pytest.approx(ANSWERS["latency_v1"].mean())
    for found in (
        run_scores(**keys, models=mapping),
        run_scores(**keys, **datasets),
        run_scores(long, **keys, long="model", models={"*": "{score}"}),
        run_scores(saved, **keys, long="model", models=None),
    ):
        assert (found.metrics, found.comparisons) == (expected.metrics, expected.comparisons)


def test_a_metric_points_the_way_of_its_score():
    ids = ["mean(of=grade)", "mean(of=latency)", "quantile(of=latency, q=0.5)", "quantile(of=grade, q=0.5)"]
    rows = ANSWERS.with_columns(grade_v2=pl.col("grade_v1") + 1, latency_v2=pl.col("latency_v1") + 1)
    result = run_scores(rows, gates=[{"metric": each, "max_degradation": 0.5} for each in ids], select=ids[1])
    assert [each.status for each in result.gates] == ["passed", "failed", "failed", "passed"]
    assert [result.metric_info[each].better for each in ids] == ["higher", "lower", "lower", "higher"]


@pytest.mark.parametrize("right", [0, 17, 20])
def test_a_score_of_0_and_1_has_an_exact_binomial_interval(right):
    passed = np.arange(20) < right
    found = record(run_scores({"ok_v1": passed, "ok_v2": passed}, scores={"ok": "higher"}), "mean(of=ok)", "v2")
    exact = stats.binomtest(right, 20).proportion_ci()
    # The effective number of trials comes from the variance, whose divisor is 19.
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=0.01 if 0 < right < 20 else 1e-9)


def test_another_score_that_never_differs_does_not_widen_a_difference():
    rows = ANSWERS.with_columns(correct_v2="correct_v1")
    alone, beside = (run_scores(rows, scores=scores) for scores in ({"latency": "lower"}, SCORES))
    assert comparison(alone, "mean(of=latency)") == comparison(beside, "mean(of=latency)")


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_quantile_is_the_lowest_value_with_that_share_at_or_below_it(weight):
    levels = (0.001, 0.25, 0.5, 0.95, 0.999)
    ids = {(score, q): f"quantile(of={score}, q={q})" for score in SCORES for q in levels}
    result = run_scores(metrics=list(ids.values()), slices=["topic"], weight=weight, intervals=False)
    for where, rows in (({}, ANSWERS), ({"topic": "b"}, ANSWERS.filter(topic="b"))):
        weights = rows[weight].to_numpy() if weight else None
        for (score, q), name in ids.items():
            expected = np.quantile(rows[f"{score}_v2"].cast(pl.Float64), q, weights=weights, method="inverted_cdf")
            assert value(result, name, "v2", **where) == expected, name


def test_the_limits_of_a_quantile_are_the_binomial_order_statistics():
    sizes = [5, 50, 71, 72, 200, 367, 368, 1000]
    ranks = np.concatenate([np.arange(1.0, size + 1) for size in sizes])
    rows = {"t_v1": ranks, "t_v2": ranks, "size": np.repeat(sizes, sizes)}
    ids = {q: f"quantile(of=t, q={q})" for q in (0.05, 0.95, 0.99)}
    result = run_scores(rows, scores={"t": "lower"}, metrics=list(ids.values()), slices=["size"])
    for q, name in ids.items():
        for size in sizes:
            found = record(result, name, "v2", size=str(size))
            exact = stats.quantile_test(np.arange(1.0, size + 1), p=q).confidence_interval(0.95)
            assert [found.low, found.high] == [None if np.isnan(end) else end for end in exact], (q, size)


def chance_by_enumeration(outcomes, k):
    return np.mean([any(drawn) for drawn in combinations(outcomes, k)])


def test_pass_at_k_is_the_share_of_subsets_with_a_pass(monkeypatch):
    monkeypatch.setattr(groups, "PORTION_BYTES", 4000)
    # Clusters of unequal size, in no order, which the slices by `heat` cut in two.
    rows = ANSWERS.filter((pl.col("sample") > 0) | (pl.col("question") % 3 > 0)).sample(
        fraction=1, shuffle=True, seed=0
    )
    ids = {k: f"pass_at(of=correct, k={k})" for k in (1, 2, 4)}
    result = run_scores(rows, cluster="question", weight="w", metrics=list(ids.values()), slices=["heat", "topic"])
    for where in ({}, {"topic": "a"}, {"heat": "hot"}):
        clusters = by_question(rows.filter(**where) if where else rows, "correct_v2", "w")
        for k, name in ids.items():
            if k == 4 and "heat" in where:
                assert "fewer than 4 samples" in record(result, name, "v2", **where).undefined
                continue
            chances = [chance_by_enumeration(outcomes, k) for outcomes, _ in clusters]
            expected = np.average(chances, weights=[weights[0] for _, weights in clusters])
            assert value(result, name, "v2", **where) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("times", [1, 100_000])
def test_pass_at_k_counts_the_samples_of_a_frequency(times):
    counts = ANSWERS.group_by("question", "correct_v1", "correct_v2").len().with_columns(pl.col("len") * times)
    name = "pass_at(of=correct, k=3)"
    result = run_scores(counts, scores={"correct": "higher"}, cluster="question", frequency="len", metrics=[name])
    passes = np.array([sum(outcomes) for (outcomes,) in by_question(ANSWERS, "correct_v2")])
    expected = np.mean(1 - stats.hypergeom.pmf(0, SAMPLES * times, passes * times, 3))
    assert value(result, name, "v2") == pytest.approx(expected, abs=1e-8)


def test_pass_at_1_and_a_clustered_mean_rest_on_the_questions():
    alike = ANSWERS.with_columns(pl.col("^correct_.*$").first().over("question"))
    result = run_scores(alike, cluster="question", metrics=["pass_at(of=correct, k=1)", "mean(of=correct)"])
    exact = stats.binomtest(int(alike["correct_v2"].sum()) // SAMPLES, QUESTIONS).proportion_ci()
    for each in (each for each in result.metrics if each.model == "v2"):
        assert (each.low, each.high) == pytest.approx((exact.low, exact.high), abs=0.02)


@pytest.fixture
def ppi(monkeypatch):
    """ppi-python compiles with numba, which is slow to load and changes no number."""
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(njit=lambda function: function))
    return importlib.import_module("ppi_py")


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_corrected_mean_equals_ppi_python(ppi, weight):
    random = np.random.default_rng(1)
    true = random.normal(size=3000)
    judge = 0.8 * true + 0.5 + random.normal(0, 0.5, 3000)
    graded = random.random(3000) < 0.05
    w = random.uniform(1, 3, 3000) if weight else np.ones(3000)
    rows = {"judge_v1": judge, "human_v1": np.where(graded, true, np.nan), "w": w}
    keys = {"scores": {"judge": "higher", "human": "higher"}, "models": {"v1": "{score}_v1"}, "baseline": None}
    name = "corrected_mean(of=judge, by=human)"
    result = run_scores(rows, **keys, weight=weight, metrics=[name, "mean(of=human)", "mean(of=judge)"])

    arguments = {"Y": true[graded], "Yhat": judge[graded], "Yhat_unlabeled": judge, "w": w[graded], "w_unlabeled": w}
    found = record(result, name)
    assert found.value == pytest.approx(ppi.ppi_mean_pointestimate(**arguments, lam=1).item(), abs=1e-12)
    low, high = (each.item() for each in ppi.ppi_mean_ci(**arguments, lam=1, alpha=0.05))
    assert found.high - found.low == pytest.approx(high - low, rel=0.15)
    assert value(result, "mean(of=human)") == pytest.approx(np.average(true[graded], weights=w[graded]))
    assert value(result, "mean(of=judge)") == pytest.approx(np.average(judge, weights=w))
    assert (result.rows, result.dropped_rows) == (3000, 0)
    assert "grades_not_random" not in findings(result)


def test_the_report_has_the_tasks_own_figures():
    result = run_scores(cluster="question", metrics=["pass_at(of=correct, k=3)"])
    figures = {each.title: each for each in result.figures}
    assert figures["pass@k of correct"].traces[1].y[0] == pytest.approx(ANSWERS["correct_v2"].mean(), abs=1e-4)
    shares = ANSWERS["grade_v1"].value_counts(normalize=True).sort("grade_v1")["proportion"].to_list()
    assert figures["Distribution of grade"].traces[0].y == pytest.approx(shares, abs=1e-4)
    assert sum(figures["Distribution of latency"].traces[0].y) == pytest.approx(1, abs=0.02)
    faster = (ANSWERS["latency_v2"] < ANSWERS["latency_v1"]).sum()
    assert figures["Row by row against v1"].rows[-1] == ["v2", "latency", faster, 0, len(ANSWERS) - faster]
