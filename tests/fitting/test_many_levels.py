"""A feature of hundreds of levels, against statsmodels on the full matrix of indicators."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from evalflow.errors import DataError
from evalflow.fitting import clustered
from tests.fitting.support import assert_matches, evaluate, values

LEVELS = 510
ROWS = LEVELS * 6
GENERATOR = np.random.default_rng(0)
STORE = np.arange(ROWS) % LEVELS
VISIT = np.arange(ROWS) // LEVELS
X = GENERATOR.normal(size=ROWS) + STORE / LEVELS
SITE = GENERATOR.integers(0, 8, ROWS)
NOISE = GENERATOR.normal(size=ROWS)
DATA = pl.DataFrame(
    {
        "x": X,
        "store": STORE,
        "site": SITE,
        "half": VISIT % 2,
        "w": GENERATOR.uniform(0.5, 2, ROWS),
        "y": X + np.sin(STORE) + np.cos(SITE) + NOISE,
        # Each store has both outcomes, and a count above 0.
        "event": np.where(VISIT < 2, VISIT, X + 2 * NOISE > 0).astype(int),
        "count": GENERATOR.poisson(np.exp(X / 2)) + (VISIT == 0),
    }
)
MATRIX = np.column_stack([np.ones(ROWS), X, STORE[:, None] == np.arange(1, LEVELS)])
TERMS = ["intercept", "x", *(f"store[{level}]" for level in range(1, LEVELS))]
Y = DATA["y"].to_numpy()


def run(fit="ols", model=None, data=DATA, **keys):
    model = {"fit": fit, "features": ["x", "store"], "categorical": ["store"], **(model or {})}
    return evaluate(data, model, **{"cross_validation": False, "intervals": False, **keys})


def by_term(evaluation, metric):
    found = values(evaluation)
    return [found[f"fit.{metric}(term={term})"].value for term in TERMS]


def assert_same_terms(fit, reference, model=None, **keys):
    metrics = ["fit.coefficient(term=*)", "fit.std_error(term=*)"]
    evaluation = run(fit, {"errors": "classical", **(model or {})}, metrics=metrics, **keys)
    np.testing.assert_allclose(by_term(evaluation, "coefficient"), reference.params, atol=1e-7)
    np.testing.assert_allclose(by_term(evaluation, "std_error"), reference.bse, rtol=1e-7)
    return evaluation


def test_least_squares():
    reference = sm.OLS(Y, MATRIX).fit()
    evaluation = assert_same_terms("ols", reference)
    breusch_pagan = ROWS * sm.OLS(reference.resid**2, MATRIX).fit().rsquared
    assert_matches(evaluation, {"fit.f": reference.fvalue, "fit.breusch_pagan": breusch_pagan})


def test_inflation():
    found = values(run(metrics=["fit.vif(term=*)"]))
    expected = np.diag(np.linalg.inv(np.corrcoef(MATRIX[:, 1:].T)))
    np.testing.assert_allclose([found[f"fit.vif(term={term})"].value for term in TERMS[1:]], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("fit", "task", "target", "model"),
    [("logistic", "binary", "event", sm.Logit), ("poisson", "count", "count", sm.Poisson)],
)
def test_maximum_likelihood(fit, task, target, model):
    reference = model(DATA[target].to_numpy(), MATRIX).fit(disp=False)
    assert_matches(assert_same_terms(fit, reference, task=task, target=target), {"fit.aic": reference.aic})


def test_weights():
    assert_same_terms("ols", sm.WLS(Y, MATRIX, DATA["w"].to_numpy()).fit(cov_type="HC3"), weight="w")


def test_clusters_in_several_batches(monkeypatch):
    monkeypatch.setattr(clustered, "_ROWS_AT_ONCE", 1000)
    gram, products = MATRIX.T @ MATRIX, MATRIX.T @ Y
    whole = np.linalg.solve(gram, products)
    left_out = [(MATRIX[site == SITE], Y[site == SITE]) for site in range(8)]
    shifts = np.array([np.linalg.solve(gram - x.T @ x, products - x.T @ y) - whole for x, y in left_out])
    jackknife = by_term(run(model={"errors": "hc3"}, cluster="site", metrics=["fit.std_error(term=*)"]), "std_error")
    for found, expected in zip(jackknife, np.sqrt(7 / 8 * np.square(shifts).sum(axis=0)), strict=True):
        assert found is None or found == pytest.approx(expected, rel=1e-6)
    assert sum(each is not None for each in jackknife) > LEVELS / 2


@pytest.mark.parametrize("slopes", [[], ["x"]])
def test_a_multilevel_fit_is_generalized_least_squares_at_the_restricted_maximum(slopes):
    data = DATA.filter(pl.col("store") < 40).with_columns(y=pl.col("y") + pl.col("x") * pl.col("site").sin())
    fixed = MATRIX[STORE < 40, :41]
    random = fixed[:, : 1 + len(slopes)]
    model = {"group": "site", "random_slopes": slopes, "errors": "classical"}
    found = values(run("multilevel", model, data))
    reference = sm.MixedLM(data["y"].to_numpy(), fixed, data["site"].to_numpy(), random).fit(method="bfgs", gtol=1e-9)
    assert found["fit.log_likelihood"].value == pytest.approx(reference.llf, abs=1e-6)
    assert found["fit.variance(term=intercept)"].value == pytest.approx(reference.cov_re[0, 0], rel=1e-4)
    same_site = data["site"].to_numpy()[:, None] == data["site"].to_numpy()
    covariance = same_site * (random @ reference.cov_re @ random.T) + reference.scale * np.eye(len(data))
    generalized = sm.GLS(data["y"].to_numpy(), fixed, covariance).fit()
    for at, term in enumerate(TERMS[:41]):
        assert found[f"fit.coefficient(term={term})"].value == pytest.approx(generalized.params[at], abs=1e-5)
        assert found[f"fit.std_error(term={term})"].value == pytest.approx(generalized.bse[at], rel=1e-4)


def test_the_result_holds_the_levels_that_the_config_names():
    evaluation = run(gates=[{"metric": "fit.coefficient(term=store[77])", "max": 100}])
    stated = {id for id in values(evaluation) if "term=" in id}
    assert {id for id in stated if "store" in id} == {"fit.coefficient(term=store[77])"}
    assert "fit.p_value(term=x)" in stated
    assert evaluation.status == "passed"
    table = next(figure for figure in evaluation.figures if figure.title == "Coefficients")
    assert len(table.rows) == 42
    assert "469 more" in table.caption


def test_a_gate_on_every_term_judges_every_level():
    evaluation = run(gates=[{"metric": "fit.coefficient(term=*)", "max": 1}])
    failed = {gate.metric for gate in evaluation.gates if gate.status == "failed"}
    too_large = np.array(TERMS)[np.linalg.lstsq(MATRIX, Y)[0] > 1]
    assert len(evaluation.gates) == len(TERMS)
    assert failed == {f"fit.coefficient(term={term})" for term in too_large}


def test_a_failed_fit_fails_the_gate_on_a_level():
    gates = [{"metric": "fit.coefficient(term=store[77])", "max": 100}]
    data = DATA.with_columns(count=pl.col("count") * (pl.col("store") != 300))
    evaluation = run("poisson", data=data, task="count", target="count", gates=gates)
    assert evaluation.status == "failed"
    assert "6 of 3,060 rows follows from store[300]" in values(evaluation)[gates[0]["metric"]].undefined


def test_a_feature_that_the_levels_determine_is_collinear():
    found = values(run(data=DATA.with_columns(x=1e8 + (pl.col("store") == 9))))
    assert "one of x, store[9] is determined" in found["fit.r2"].undefined


def test_an_identifier_is_refused():
    data = pl.DataFrame({"store": np.arange(10_001), "x": 1.0, "y": 1.0})
    with pytest.raises(DataError, match="10,001 levels"):
        run(data=data)
