"""A fit that cannot be trusted is named, and passes no gate. Bad input is refused with its cause."""

import numpy as np
import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError
from evalflow.fitting import glm
from tests.fitting.support import evaluate, values
from tests.helpers import findings

GENERATOR = np.random.default_rng(0)
X, Z, NOISE = GENERATOR.normal(size=(3, 120))
DATA = pl.DataFrame(
    {
        "x": X,
        "z": Z,
        "y": X + NOISE,
        "event": (X + NOISE > 0).astype(int),
        "count": GENERATOR.poisson(3, 120),
        "level": ["a", "b", "c"] * 40,
        "site": np.arange(120) // 10,
    }
)
OLS = {"fit": "ols", "features": ["x", "z"]}
LOGISTIC = {"fit": "logistic", "features": ["x", "z", "level"]}
POISSON = {"fit": "poisson", "features": ["x", "level"]}
MULTILEVEL = {"fit": "multilevel", "features": ["x"], "group": "site"}
TASKS = {
    "logistic": {"task": "binary", "target": "event"},
    "poisson": {"task": "count", "target": "count"},
    "ols": {"target": "y"},
    "multilevel": {"target": "y"},
}
x, z, y, level = pl.col("x"), pl.col("z"), pl.col("y"), pl.col("level")
CENTRED_IN_SITE = {"x": x - x.mean().over("site"), "y": y - y.mean().over("site")}

FAILURES = {
    "a multiple": (OLS, {"z": 2 * x + 1}, "collinearity", "x, z"),
    "a multiple, rounded to Float32": (OLS, {"z": (x / 3).cast(pl.Float32)}, "collinearity", "x, z"),
    "a constant": (OLS, {"z": pl.lit(0.1)}, "collinearity", "no variation in z"),
    "one level": (POISSON, {"level": pl.lit("a")}, "collinearity", "level[a]"),
    "complete separation": (LOGISTIC, {"event": (x > 0).cast(int)}, "separation", "x"),
    "separation by a sum": (LOGISTIC, {"event": (x + z > 0).cast(int)}, "separation", "x, z"),
    "a level with one outcome": (LOGISTIC, {"event": pl.col("event") * (level != "c")}, "separation", "from level[c]"),
    "a level with no counts": (POISSON, {"count": pl.col("count") * (level != "b")}, "separation", "from level[b]"),
    "no counts": (POISSON, {"count": pl.lit(0)}, "separation", "same outcome"),
    "groups that do not differ": (MULTILEVEL, CENTRED_IN_SITE, "singular_fit", "no variance"),
    "one group": (MULTILEVEL, {"site": pl.lit(1)}, "singular_fit", "one group"),
    "a group for each row": (MULTILEVEL, {"site": pl.int_range(120)}, "singular_fit", "too few"),
}


def run(model, data=DATA, **keys):
    return evaluate(data, model, **TASKS[model["fit"]], **keys)


def assert_fails_every_gate(model, data, code, words):
    out_of_fold = "log_loss" if model["fit"] == "logistic" else "mae"
    metrics = ["fit.coefficient(term=*)", "fit.aic", out_of_fold]
    evaluation = run(model, data, gates=[{"metric": metric, "max": 1e12} for metric in metrics])
    assert {gate.status for gate in evaluation.gates} == {"failed"}
    assert code in findings(evaluation)
    for id, each in values(evaluation).items():
        assert id == "rows" or (each.value is None and words in each.undefined), id


@pytest.mark.parametrize("case", FAILURES)
def test_a_failed_fit_is_named_and_fails_its_gates(case):
    model, columns, code, words = FAILURES[case]
    assert_fails_every_gate(model, DATA.with_columns(**columns), code, words)


def test_non_convergence(monkeypatch):
    monkeypatch.setattr(glm, "MOST_ITERATIONS", 1)
    assert_fails_every_gate(LOGISTIC, DATA, "non_convergence", "non-convergence")


def test_an_extreme_row_is_not_separation():
    data = pl.concat([DATA, DATA.head(1).with_columns(x=pl.lit(1e4), event=pl.lit(1, pl.Int64))])
    found, expected = (values(run(LOGISTIC, each))["fit.coefficient(term=x)"].value for each in (data, DATA))
    assert found == pytest.approx(expected, rel=1e-7)


def test_a_perfect_fit_has_coefficients_and_no_tests():
    found = values(run(OLS, DATA.with_columns(y=2 * x)))
    assert found["fit.coefficient(term=x)"].value == pytest.approx(2)
    assert all("perfect" in found[id].undefined for id in ("fit.p_value(term=z)", "fit.aic", "fit.breusch_pagan_p"))


@pytest.mark.parametrize("mode", ["strict", "lenient"])
def test_a_clusters_own_indicator_has_no_error(mode):
    model = {"fit": "ols", "features": ["x", "site"], "categorical": ["site"]}
    gates = [{"metric": "fit.coefficient(term=site[3])", "min": 100, "mode": mode}]
    evaluation = run(model, cluster="site", cross_validation=False, gates=gates)
    assert "clusters" in values(evaluation)["fit.p_value(term=site[3])"].undefined
    assert values(evaluation)["fit.p_value(term=x)"].value < 0.001
    assert evaluation.status == "failed"


def test_a_term_that_one_row_determines_has_no_robust_error():
    data = DATA.with_columns(z=(pl.int_range(120) == 5).cast(float))
    found = values(run({**OLS, "errors": "hc3"}, data, cross_validation=False))
    assert "one row" in found["fit.std_error(term=z)"].undefined
    assert found["fit.std_error(term=x)"].value > 0


def test_weights_give_no_likelihood():
    found = values(run(OLS, DATA.with_columns(w=z.abs()), weight="w"))
    assert all("weight" in found[id].undefined for id in ("fit.aic", "fit.log_likelihood", "fit.breusch_pagan_p"))


@pytest.mark.parametrize(
    ("model", "columns", "keys", "code"),
    [
        (POISSON, {"count": pl.col("count") ** 3}, {}, "overdispersion"),
        (OLS, {"z": x + z / 10}, {}, "high_vif"),
        (OLS, {"y": y * x.exp()}, {}, "heteroscedasticity"),
        (OLS, {"y": y.cum_sum(), "day": pl.int_range(120)}, {"time": "day"}, "serial_residuals"),
    ],
)
def test_doubtful_assumptions_are_pointed_out(model, columns, keys, code):
    assert code in findings(run(model, DATA.with_columns(**columns), **keys))
    assert code not in findings(run(model, DATA.with_columns(day=pl.int_range(120)), **keys))


@pytest.mark.parametrize(
    ("model", "keys", "message"),
    [
        ({**OLS, "features": ["x", "x:y"]}, {}, "target"),
        ({**OLS, "features": ["x:z", "z:x"]}, {}, "twice"),
        ({**OLS, "categorical": ["level"]}, {}, "level"),
        (MULTILEVEL, {"weight": "count"}, "weight"),
        (MULTILEVEL, {"cluster": "level"}, "level"),
        ({**MULTILEVEL, "errors": "hc3"}, {}, "errors"),
        (OLS, {"time": "site", "cross_validation": {"repeats": 2}}, "repeats"),
    ],
)
def test_what_cannot_be_honoured_is_refused(model, keys, message):
    with pytest.raises(ConfigError, match=message):
        run(model, **keys)


@pytest.mark.parametrize(
    ("task", "baseline", "model", "metric"),
    [
        ("count", OLS, POISSON, "fit.aic"),
        ("regression", MULTILEVEL, {**MULTILEVEL, "features": ["z"]}, "fit.log_likelihood"),
        ("path", {"paths": {"y": ["x"], "z": ["x"]}}, {"paths": {"y": ["x", "z"]}}, "fit.bic"),
        ("path", {"paths": {"y": ["x"], "z": ["x"]}}, {"paths": {"y": ["x"]}}, "fit.chi2"),
    ],
)
def test_likelihoods_of_different_things_are_not_gated_against_each_other(task, baseline, model, metric):
    keys = {
        "models": {"old": baseline, "new": model},
        "baseline": "old",
        **({} if task == "path" else {"target": "count"}),
    }
    with pytest.raises(ConfigError, match="cannot be compared"):
        evaluate(DATA, task=task, gates=[{"metric": metric, "max_degradation": 0}], **keys)


def in_row_7(value, otherwise):
    return pl.when(pl.int_range(120) == 7).then(pl.lit(value)).otherwise(otherwise)


@pytest.mark.parametrize(
    ("model", "columns", "message"),
    [
        (OLS, {"x": in_row_7(None, x)}, "'x' has no finite value in 1 row"),
        (OLS, {"x": in_row_7(float("inf"), x)}, "'x' has no finite value in 1 row"),
        (OLS, {"x": in_row_7("1O", pl.col("site").cast(str))}, r"'x' holds text .* 1 row.*1O"),
        (OLS, {"x": pl.col("site").cast(pl.Date)}, "'x' is of type Date"),
        (POISSON, {"level": in_row_7(None, level)}, "'level' has no value in 1 row"),
        ({**POISSON, "exposure": "z"}, {"z": in_row_7(0, 1)}, "'z' is not above zero in 1 row"),
    ],
)
def test_unusable_values_are_data_errors(model, columns, message):
    with pytest.raises(DataError, match=message):
        run(model, DATA.with_columns(**columns))


def test_features_are_names_and_never_code():
    odd = {"x": "np.log(x) + 1", "z": "a, b"}
    found = values(run({"fit": "ols", "features": list(odd.values())}, DATA.rename(odd)))
    expected = np.linalg.lstsq(np.column_stack([X, Z, np.ones(120)]), X + NOISE)[0][:2]
    assert [found[f'fit.coefficient(term="{name}")'].value for name in odd.values()] == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.String])
def test_numeric_levels_sort_as_numbers(dtype):
    data = DATA.with_columns(level=pl.Series([10, 9, 100] * 40).cast(dtype))
    found = values(run({"fit": "ols", "features": ["level"], "categorical": ["level"]}, data))
    assert [id for id in found if id.startswith("fit.vif")] == ["fit.vif(term=level[10])", "fit.vif(term=level[100])"]
