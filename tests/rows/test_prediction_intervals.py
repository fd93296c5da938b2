"""What metrics and comparisons make of `lower`, `upper` and `level`."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from evalflow.errors import ConfigError
from tests.helpers import evaluate, findings, value

Y = np.random.default_rng(0).normal(size=2000)


def with_reaches(old, new, levels=(0.8, 0.8), **keys):
    """Two models with one point prediction, whose intervals reach so far either side of it."""
    rows, models = {"y": Y, "p": 0 * Y}, {}
    for name, reach, level in zip(("old", "new"), (old, new), levels, strict=True):
        rows |= {f"{name}_low": 0 * Y - reach, f"{name}_high": 0 * Y + reach}
        models[name] = {"prediction": "p", "lower": f"{name}_low", "upper": f"{name}_high"}
        models[name] |= {"level": level} if level else {}
    return evaluate(rows, task="regression", models=models, baseline="old", **keys)


def reach_of(level):
    return stats.norm.ppf((1 + level) / 2)


RIGHT = reach_of(0.8)


@pytest.mark.parametrize("mode", ["point", "strict", "lenient"])
@pytest.mark.parametrize(
    ("old", "new", "status"), [(RIGHT, 1000, "failed"), (RIGHT, 1, "failed"), (3, RIGHT, "passed")]
)
def test_coverage_nearer_the_level_is_better(mode, old, new, status):
    result = with_reaches(old, new, gates=[{"metric": "coverage", "max_degradation": 0.02, "mode": mode}])
    old_miss, new_miss = (abs(np.mean(abs(Y) <= reach) - 0.8) for reach in (old, new))
    (verdict,) = result.gates
    assert (verdict.status, verdict.value) == (status, pytest.approx(new_miss - old_miss))
    assert verdict.low < verdict.value < verdict.high


def test_each_model_is_held_to_its_own_level():
    gates = [{"metric": "coverage", "max_degradation": 0.05, "mode": "strict"}]
    assert with_reaches(RIGHT, reach_of(0.95), (0.8, 0.95), gates=gates).status == "passed"
    assert with_reaches(RIGHT, RIGHT + 1e-9, (0.8, 0.95), gates=gates).status == "failed"


def test_the_result_says_where_coverage_is_best():
    info = with_reaches(RIGHT, 1000).metric_info["coverage"]
    assert (info.better, info.ideal) == (None, 0.8)


@pytest.mark.parametrize("levels", [(None, None), (0.8, None), (None, 0.8)])
@pytest.mark.parametrize("bound", ["max_degradation", "min_improvement"])
def test_a_comparison_of_coverage_needs_the_levels(levels, bound):
    with pytest.raises(ConfigError, match="Add `level`"):
        with_reaches(RIGHT, 1000, levels, gates=[{"metric": "coverage", bound: 0.02}])


def test_bounds_on_coverage_need_no_level():
    gates = [{"metric": "coverage", "min": 0.75, "max": 0.85}]
    assert [with_reaches(1, new, (None, None), gates=gates).status for new in (RIGHT, 1000)] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"level": 0.8}, "`level` needs `lower`"), ({"lower": "y", "upper": "y", "level": "100%"}, "below 1")],
)
def test_a_level_needs_an_interval_and_a_share(keys, message):
    with pytest.raises(ConfigError, match=message):
        evaluate({"y": Y}, task="regression", models={"m": {"prediction": "y", **keys}})


@pytest.mark.parametrize(("quantile", "predicted"), [(0.1, -2), (0.5, 0), (0.9, 2)])
def test_pinball_scores_the_quantile_s_own_column(quantile, predicted):
    metric = f"pinball(quantile={quantile})"
    expected = mean_pinball_loss(Y, 0 * Y + predicted, alpha=quantile)
    assert value(with_reaches(RIGHT, 2, metrics=[metric]), metric, "new") == pytest.approx(expected)


@pytest.mark.parametrize(("level", "message"), [(None, "have no `level`"), (0.9, "quantiles 0.05, 0.95")])
def test_pinball_of_a_quantile_that_the_model_does_not_give_is_refused(level, message):
    with pytest.raises(ConfigError, match=message):
        with_reaches(RIGHT, 2, (level, level), metrics=["pinball(quantile=0.9)"])


def test_pinball_takes_a_prediction_for_a_quantile_only_where_no_model_has_an_interval():
    rows, metric = {"y": Y, "p": 0 * Y, "low": 0 * Y - 1, "high": 0 * Y + 1}, "pinball(quantile=0.9)"
    alone = evaluate(rows, task="regression", models={"m": "high"}, metrics=[metric])
    assert value(alone, metric) == pytest.approx(mean_pinball_loss(Y, rows["high"], alpha=0.9))
    models = {"point": "p", "wide": {"prediction": "p", "lower": "low", "upper": "high", "level": 0.8}}
    with pytest.raises(ConfigError, match=r"'point'.*this one has none"):
        evaluate(rows, task="regression", models=models, metrics=[metric])


@pytest.mark.parametrize("task", ["regression", "count", "forecast"])
def test_a_crossed_interval_covers_nothing_and_is_pointed_out(task):
    rows = {"y": [1, 2, 3, 4], "p": [1, 2, 3, 4], "low": [0, 1, 2, 5], "high": [2, 3, 4, 3]}
    result = evaluate(rows, task=task, models={"m": {"prediction": "p", "lower": "low", "upper": "high"}})
    assert value(result, "coverage") == 0.75
    assert findings(result)["crossed_intervals"].message.startswith("In 1 row")


def test_models_are_identical_only_if_their_intervals_are_too():
    assert "identical_predictions" not in findings(with_reaches(1, 2))
    assert "identical_predictions" in findings(with_reaches(1, 1))
