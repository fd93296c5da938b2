import numpy as np
import polars as pl
import pytest
from junitparser import JUnitXml
from scipy import stats

import evalflow
from benchmarks.uncertainty.choices import equal_candidates
from evalflow.errors import ConfigError
from evalflow.reports import render_html, render_junit, render_markdown
from evalflow.reports.terminal import render_terminal
from tests.helpers import evaluate

RANDOM = np.random.default_rng(0)
NOISE = {"live": 2.0, "poor": 3.0, "good": 1.0, "twin": 1.01, "shifted": 0.3}
ROWS = {"y": np.zeros(1000)} | {name: RANDOM.normal(0, sd, 1000) for name, sd in NOISE.items()}
ROWS["shifted"] += 0.5
MAE = {name: np.abs(ROWS[name]).mean() for name in NOISE}
GATES = [{"metric": "mae", "min_improvement": 0, "mode": "strict"}, {"metric": "bias", "min": -0.2, "max": 0.2}]
SWEEP = {"task": "regression", "models": {name: name for name in NOISE}, "baseline": "live", "select": "mae"}


def test_the_best_candidate_that_passes_is_selected():
    result = evaluate(ROWS, **SWEEP, gates=GATES)
    standings = {each.model: each for each in result.leaderboard.standings}
    winner, runner_up = sorted(["good", "twin"], key=MAE.get)
    assert (result.status, result.selected) == ("passed", winner)
    assert list(standings) == sorted(NOISE, key=MAE.get)
    assert [model for model, each in standings.items() if each.is_tied] == [runner_up]
    assert {model for model, each in standings.items() if each.failed_gates} == {"poor", "shifted"}
    assert standings["poor"].behind == pytest.approx(MAE["poor"] - MAE[winner])


def test_a_metric_with_an_ideal_ranks_by_the_distance_from_it():
    result = evaluate(ROWS, **SWEEP | {"select": "bias"})
    nearest = min(NOISE.keys() - {"live"}, key=lambda name: abs(ROWS[name].mean()))
    assert (result.status, result.selected) == ("ungated", nearest)


@pytest.mark.parametrize("gate", [{"metric": "mae", "max": 0.1}, {"metric": "mae", "max": 1, "models": ["live"]}])
def test_nothing_is_selected_if_all_fail_or_the_baseline_does(gate):
    result = evaluate(ROWS, **SWEEP, gates=[*GATES, gate])
    assert (result.status, result.selected) == ("failed", None)


def test_a_candidate_that_cannot_be_ranked_is_not_selected():
    rows = {"y": [0, 1] * 20, "silent": [0] * 40}
    gates = [{"metric": "accuracy", "min": 0.4}]
    result = evaluate(rows, task="binary", models={"m": {"label": "silent"}}, select="precision", gates=gates)
    assert (result.status, result.selected) == ("failed", None) and "cannot be ranked" in result.gates[-1].message


def test_a_strict_interval_allows_for_the_number_of_candidates():
    verdict = next(each for each in evaluate(ROWS, **SWEEP, gates=GATES).gates if each.model == "good")
    gain = np.abs(ROWS["live"]) - np.abs(ROWS["good"])
    assert verdict.value - verdict.low == pytest.approx(stats.t.isf(0.025 / 4, 999) * stats.sem(gain), rel=0.02)


def test_equal_candidates_seldom_pass():
    passed, some_gain = equal_candidates(runs=40, rows=300)
    assert passed <= 0.05 < some_gain


def test_the_reports_name_the_winner_and_no_loser_fails_ci():
    result = evalflow.run(
        {"evaluations": {"sweep": SWEEP | {"target": "y", "gates": GATES}}}, data={"rows": pl.DataFrame(ROWS)}
    )
    winner, runner_up = sorted(["good", "twin"], key=MAE.get)
    for text in render_html(result), render_markdown(result), render_terminal(result):
        assert f"{winner} may ship" in text and f"cannot tell it from {runner_up}" in text and "ruled out" in text
    junit = JUnitXml.fromstring(render_junit(result))
    assert (junit.failures, junit.skipped) == (0, 2)
    assert evalflow.Result.from_json(result.to_json()).evaluations == result.evaluations


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"select": "rows"}, "no good direction"),
        ({"select": "mea"}, "no metric 'mea'"),
        ({"gates": [{"metric": "mae", "max": 1, "models": ["good"]}]}, "No gate can rule out poor, twin, shifted"),
        ({"models": {"live": "live"}}, "no candidate"),
    ],
)
def test_a_selection_that_could_mislead_is_refused(change, cause):
    with pytest.raises(ConfigError, match=cause):
        evaluate(ROWS, **SWEEP | change)


def twice(first, second, **changes):
    sweep = SWEEP | {"target": "y", "models": {name: name for name in ("live", "good", "shifted")}}
    evaluations = {"first": sweep | {"gates": [first]}, "second": sweep | {"gates": [second]} | changes}
    return evalflow.run({"evaluations": evaluations}, data={"rows": pl.DataFrame(ROWS | {"other": ROWS["y"]})})


ACCURATE, UNBIASED = {"metric": "mae", "max": 0.6}, GATES[1]  # only `shifted` is the one, and only `good` the other


def test_a_winner_must_pass_the_gates_of_every_evaluation():
    result = twice(GATES[0], UNBIASED)
    assert (result.status, [each.selected for each in result.evaluations]) == ("passed", ["good", "good"])
    assert JUnitXml.fromstring(render_junit(result)).failures == 0


def test_a_run_fails_if_each_candidate_fails_somewhere():
    result = twice(ACCURATE, UNBIASED)
    assert (result.status, [each.selected for each in result.evaluations]) == ("failed", [None, None])
    assert "failed a gate of the evaluation 'second'" in result.evaluations[0].gates[-1].message


def test_models_of_different_targets_are_selected_apart():
    result = twice(ACCURATE, UNBIASED, target="other")
    assert (result.status, [each.selected for each in result.evaluations]) == ("passed", ["shifted", "good"])
