"""A fitted model passes no gate on rows that it has seen, nor by failing."""

import numpy as np
import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError
from tests.fitting.support import evaluate
from tests.helpers import findings

X, Z, NOISE = np.random.default_rng(0).normal(size=(3, 2000))
ROWS = pl.DataFrame({"x": X, "z": Z, "y": X + NOISE, "site": np.arange(2000) // 20, "fold": np.arange(2000) % 4})
OLS = {"fit": "ols", "features": ["x"]}
TREE = {"estimator": "sklearn.tree.DecisionTreeRegressor", "features": ["x"]}
BOUND = {"metric": "rmse", "max": 5}


@pytest.mark.parametrize(
    ("model", "gate"),
    [
        (TREE, BOUND),
        (OLS, BOUND | {"mode": "strict"}),
        ({"fit": "ols", "features": ["x", "z"]}, {"metric": "rmse", "min_improvement": 0}),
    ],
)
def test_in_sample_scores_prove_nothing(model, gate):
    with pytest.raises(ConfigError, match="rows that it was fitted to"):
        evaluate(ROWS, models={"old": OLS, "new": model}, baseline="old", gates=[gate], cross_validation=False)


def test_a_regressions_own_residuals_can_be_bounded():
    assert (
        evaluate(ROWS, OLS, gates=[BOUND, {"metric": "fit.r2", "min": 0.3}], cross_validation=False).status == "passed"
    )


def trained_on(first_row, **keys):
    return evaluate(
        ROWS[:1000], TREE, others={"before": ROWS[first_row:]}, cross_validation={"train": "before"}, **keys
    )


@pytest.mark.parametrize("shared", [1000, 40])
def test_no_gate_rests_on_rows_that_training_has_seen(shared):
    with pytest.raises(DataError, match=f"{shared:,} of the scored rows are also in"):
        trained_on(1000 - shared, gates=[BOUND])
    assert "training_overlap" in findings(trained_on(1000 - shared, gates=[{"metric": "rows", "min": 1}]))


@pytest.mark.parametrize("digits", [0, 1, 2, 9])
def test_rows_that_coincide_by_chance_are_no_leak(digits):
    rows = ROWS.with_columns(pl.col("x", "y").round(digits))
    keys = {"others": {"before": rows[1000:]}, "cross_validation": {"train": "before"}, "gates": [BOUND]}
    assert evaluate(rows[:1000], TREE, **keys).status == "passed"


def test_no_gate_rests_on_folds_that_split_clusters():
    with pytest.raises(DataError, match="split 100 clusters"):
        evaluate(ROWS, TREE, cluster="site", cross_validation={"column": "fold"}, gates=[BOUND])


@pytest.mark.parametrize("gate", [{"metric": "fit.cfi", "min": 0.95}, {"metric": "fit.rmsea", "max": 0.05}])
def test_a_gate_on_a_saturated_diagrams_fit_is_refused(gate):
    with pytest.raises(ConfigError, match="cannot fail"):
        evaluate(ROWS, {"paths": {"y": ["x", "z"]}}, task="path", gates=[gate])


@pytest.mark.parametrize("mode", ["point", "strict", "lenient"])
@pytest.mark.parametrize("on_undefined", ["fail", "skip"])
@pytest.mark.parametrize("baseline", [["x"], ["x", "twice"]])
def test_a_failed_fit_fails_in_every_mode(mode, on_undefined, baseline):
    rows = ROWS.head(200).with_columns(twice=2 * pl.col("x"))
    models = {"old": {"fit": "ols", "features": baseline}, "new": {"fit": "ols", "features": ["x", "twice", "z"]}}
    gates = [
        BOUND,
        {"metric": "mae", "max_degradation": 1, "slices": ["fold"]},
        {"metric": "fit.coefficient(term=*)", "max": 9},
    ]
    gates = [gate | {"mode": mode, "on_undefined": on_undefined, "name": gate["metric"]} for gate in gates]
    verdicts = evaluate(rows, models=models, baseline="old", gates=gates).gates
    assert {each.name for each in verdicts if each.status == "failed"} == {gate["name"] for gate in gates}
