from decimal import Decimal

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import d2_tweedie_score, mean_poisson_deviance

from evalflow.errors import DataError
from tests.helpers import evaluate, record, value


def counts(rows, **evaluation):
    return evaluate(rows, **{"task": "count", "models": {"m": "p"}} | evaluation)


def sample(size=400):
    random = np.random.default_rng(0)
    x = random.normal(size=size)
    mean = np.exp(0.5 + x)
    return {"x": x, "p": mean, "y": random.poisson(mean), "w": random.uniform(0.1, 5, size), "g": x > 0}


def test_a_count_of_zero_has_a_deviance():
    assert value(counts({"y": [0, 2], "p": [0.5, 2]}), "poisson_deviance") == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [(1, 0, "'p' is 0 or less in 1 row"), (0, -1, "'p' is 0 or less"), (-1, 1, "'y' is negative")],
)
def test_impossible_counts_and_means_are_data_errors(y, p, message):
    with pytest.raises(DataError, match=message):
        counts({"y": [3, y], "p": [2, p]})


def test_weighted_slices_equal_scikit_learn():
    rows = sample()
    found = counts(rows, weight="w", slices=["g"])
    y, p, w = (rows[name][rows["g"]] for name in "ypw")
    assert value(found, "poisson_deviance", g="true") == pytest.approx(mean_poisson_deviance(y, p, sample_weight=w))
    assert value(found, "d2", g="true") == pytest.approx(d2_tweedie_score(y, p, sample_weight=w, power=1))
    assert value(found, "dispersion", g="true") == pytest.approx(np.average((y - p) ** 2 / p, weights=w))


def test_huge_counts_keep_their_digits():
    y, p = [10**12 + 10**6 * step for step in (0, 1, 3)], [10**12 + 10**6 * step for step in (1, 1, 2)]

    def deviance(means):
        return sum(count * (count / Decimal(mean)).ln() - (count - mean) for count, mean in zip(y, means, strict=True))

    expected = 1 - deviance(p) / deviance([Decimal(sum(y)) / 3] * 3)
    assert value(counts({"y": y, "p": p}), "d2") == pytest.approx(float(expected), rel=1e-8)


def test_d2_of_a_constant_target_is_undefined():
    assert "constant" in record(counts({"y": [3, 3, 3], "p": [1, 2, 4]}), "d2").undefined


def test_a_fitted_line_that_goes_below_zero_fails_its_gate():
    gates = [{"metric": "poisson_deviance", "max": 1e9}]
    found = counts(sample(), models={"line": {"fit": "ols", "features": ["x"]}}, gates=gates)
    assert found.status == "failed"
    for metric in "poisson_deviance", "d2", "dispersion", "pearson_chi2":
        assert "0 or less" in record(found, metric).undefined
    assert value(found, "mae") > 0


def test_dispersion_in_sample_allows_for_the_coefficients():
    rows = sample()
    fit = sm.GLM(rows["y"], sm.add_constant(rows["x"]), sm.families.Poisson()).fit()
    found = counts(rows, models={"glm": {"fit": "poisson", "features": ["x"]}}, cross_validation=False)
    assert value(found, "dispersion") == pytest.approx(fit.pearson_chi2 / fit.df_resid)


def test_the_chart_compares_observed_shares_with_the_poisson_mixture():
    rows = sample()
    rows["p"], rows["y"] = np.minimum(rows["p"], 8), np.minimum(rows["y"], 10)
    (chart,) = (each for each in counts(rows).figures if each.title == "Observed and expected counts")
    observed, expected = chart.traces
    assert observed.x == [*map(str, range(10)), "≥10"]
    assert observed.y == pytest.approx(np.bincount(rows["y"]) / 400)
    assert expected.y[:10] == pytest.approx([stats.poisson.pmf(k, rows["p"]).mean() for k in range(10)], abs=2e-5)
    assert sum(expected.y) == pytest.approx(1, abs=1e-4)


def test_overdispersion_is_pointed_out():
    rows = sample()
    for factor, expected in (1, False), (5, True):
        found = counts(rows | {"y": rows["y"] * factor, "p": rows["p"] * factor})
        assert any(each.code == "overdispersion" for each in found.findings) == expected
