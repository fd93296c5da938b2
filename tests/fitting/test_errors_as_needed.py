"""The default leaves the textbook's errors where the data show that they are too small, and only there."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import special, stats

from benchmarks.uncertainty.coefficients import WORLDS, pass_rates
from evalflow.errors import DataError
from tests.fitting.support import evaluate, values
from tests.helpers import findings

SLOPE = "fit.coefficient(term=x)"
PROVEN_POSITIVE = [{"metric": SLOPE, "min": 0, "mode": "strict"}, {"metric": "fit.p_value(term=x)", "max": 0.05}]
CLASSICAL = {"errors": "classical"}
OLS = {"fit": "ols", "features": ["x"]}
POISSON = {"fit": "poisson", "features": ["x"]}
MULTILEVEL = {"fit": "multilevel", "features": ["x"], "group": "site"}
IN_GROUP = np.arange(500) < 50


def statuses(evaluation):
    return [gate.status for gate in evaluation.gates]


def with_slope(noise, x, slope):
    """The noise, shifted so that its least-squares slope on x is exactly that."""
    return noise + (slope - np.polyfit(x, noise, 1)[0]) * x


@pytest.mark.parametrize(
    "world",
    [
        "OLS, 50 of 500 rows with 5 times the spread",
        "OLS, 5 of 100 rows with 5 times the spread",
        "OLS, 500 rows, spread exp(x)",
        "OLS, 100 rows, AR(0.8)",
        "OLS, 12 clusters, 4 features",
        "OLS, 40 clusters, 4 of them large",
        "OLS, 20 clusters on 40 days",
        "Poisson, 500 rows, dispersion 8",
        "Poisson, 30 rows, dispersion 5",
        "Logistic, 500 rows, risk rises with x²",
        "Multilevel, 30 groups whose slopes differ",
        "Path, 50 of 500 rows with 5 times the spread",
    ],
)
def test_a_true_zero_seldom_passes(world):
    runs = 100 if world.startswith("Multilevel") else 300
    rates = pass_rates(WORLDS[world], runs)
    allowed = 0.05 + 2 * np.sqrt(0.05 * 0.95 / runs)
    assert np.nanmax([rates.strict, rates.p_value, rates.joint]) <= allowed


@pytest.mark.parametrize("world", [name for name in WORLDS if name.endswith("all assumptions hold")])
def test_errors_mostly_stay_classical_where_their_assumptions_hold(world):
    assert pass_rates(WORLDS[world], 100).widened <= 0.2


def test_a_noisy_group_proves_nothing_by_chance():
    noise = np.random.default_rng(0).normal(size=500) * np.where(IN_GROUP, 5, 1)
    rows = {"x": IN_GROUP * 1.0, "y": with_slope(noise, IN_GROUP * 1.0, 0.9)}
    reference = sm.OLS(rows["y"], sm.add_constant(rows["x"])).fit()
    default, classical = (evaluate(rows, model, gates=PROVEN_POSITIVE) for model in (OLS, OLS | CLASSICAL))

    assert statuses(default) == ["failed", "failed"]
    assert values(default)["fit.std_error(term=x)"].value == pytest.approx(reference.HC3_se[1], rel=0.01)
    assert values(default)["fit.f_p"].value == pytest.approx(values(default)["fit.p_value(term=x)"].value)
    assert "robust by row (HC3)" in " ".join(default.method)

    assert values(classical)["fit.std_error(term=x)"].value == pytest.approx(reference.bse[1])
    assert values(classical)["fit.f_p"].value == pytest.approx(reference.f_pvalue)
    assert findings(classical)["heteroscedasticity"].prominent


@pytest.mark.parametrize("slope", [0, 1])
def test_hundreds_of_rare_levels_neither_hide_a_clear_term_nor_make_one(slope):
    random = np.random.default_rng(0)
    x = random.normal(size=2400)
    rows = {"x": x, "y": slope * x + x * random.normal(size=2400), "plane": [f"N{each % 400}" for each in range(2400)]}
    found = values(evaluate(rows, OLS | {"features": ["x", "plane"]}, metrics=["fit.f_p"]))["fit.f_p"].value
    assert found < 1e-10 if slope else found > 0.05


def test_a_real_effect_is_still_proven():
    y = np.random.default_rng(0).normal(size=500) * np.where(IN_GROUP, 5, 1) + 3 * IN_GROUP
    assert evaluate({"x": IN_GROUP * 1.0, "y": y}, OLS, gates=PROVEN_POSITIVE).status == "passed"


def test_overdispersed_counts_prove_nothing_by_chance():
    generator = np.random.default_rng(7)
    rows = {"x": generator.normal(size=500), "y": generator.negative_binomial(0.5, 0.1, 500)}
    reference = sm.GLM(rows["y"], sm.add_constant(rows["x"]), sm.families.Poisson())
    default, classical = (evaluate(rows, model, task="count") for model in (POISSON, POISSON | CLASSICAL))

    assert values(classical)["fit.p_value(term=x)"].value == pytest.approx(reference.fit().pvalues[1], rel=1e-3)
    robust = max(reference.fit(cov_type="HC0").bse[1], reference.fit(scale="X2").bse[1])
    assert values(default)["fit.std_error(term=x)"].value == pytest.approx(robust, rel=0.05)
    robust_p = 2 * special.ndtr(-abs(reference.fit().params[1]) / robust)
    assert robust_p <= values(default)["fit.likelihood_ratio_p"].value
    assert values(default)["fit.likelihood_ratio_p"].value == pytest.approx(
        values(default)["fit.p_value(term=x)"].value
    )
    assert values(classical)["fit.likelihood_ratio_p"].value < robust_p - 0.1
    assert "vary more than Poisson's" in " ".join(default.method)


def test_many_even_clusters_keep_the_textbooks_errors():
    generator = np.random.default_rng(0)
    site = np.repeat(np.arange(60), 20)
    x, noise = generator.normal(size=(2, 1200))
    y = noise + generator.normal(size=60)[site]
    reference = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": site}, use_t=True)
    found = values(evaluate({"x": x, "y": y, "site": site}, OLS, cluster="site"))[SLOPE]
    assert [found.low, found.high] == pytest.approx(reference.conf_int()[1])


def days_that_differ():
    """60 days of 20 rows. The feature and the noise each have a part that is the day's."""
    generator = np.random.default_rng(0)
    day = np.repeat(np.arange(60), 20)
    x, noise = generator.normal(size=(2, 60))[:, day] + generator.normal(size=(2, 1200)) / 2
    columns = {"x": x, "y": with_slope(noise, x, 0.12), "date": day, "site": np.arange(1200) % 20}
    return pl.DataFrame(columns).with_columns(pl.col("date").cast(pl.Date), y=pl.col("y") + pl.col("site") % 2)


@pytest.mark.parametrize("model", [OLS, MULTILEVEL])
@pytest.mark.parametrize("undated", [0, 400])
def test_a_column_cut_into_periods_widens_errors_and_changes_no_fold(model, undated):
    rows = days_that_differ().with_columns(date=pl.when(pl.int_range(1200) >= undated).then("date"))
    by_month = [{"column": "date", "every": "1mo"}]
    plain, cut = (evaluate(rows, model, gates=PROVEN_POSITIVE, slices=slices) for slices in ([], by_month))
    assert statuses(plain) == ["passed", "passed"]
    assert statuses(cut) == ["failed", "failed"]
    assert values(cut)["mae"].value == pytest.approx(values(plain)["mae"].value, rel=1e-12)


def test_time_is_allowed_for_beside_clusters():
    assert statuses(evaluate(days_that_differ(), OLS, gates=PROVEN_POSITIVE, cluster="site")) == ["passed", "passed"]
    both = evaluate(days_that_differ(), OLS, gates=PROVEN_POSITIVE, cluster="site", time="date")
    assert statuses(both) == ["failed", "failed"]


def slopes_that_differ():
    """Each site has the same x, so the fixed slope is the mean of the sites' own slopes."""
    generator = np.random.default_rng(0)
    site, x = np.divmod(np.arange(400), 10)
    intercept, slope = generator.normal(size=(2, 40))[:, site]
    y = with_slope(3 * intercept + slope * (x - 4.5) + generator.normal(size=400), x, 0.2)
    return {"x": x, "y": y, "site": site}


def test_a_missing_random_slope_proves_nothing_by_chance():
    rows = slopes_that_differ()
    own_slopes = np.polyfit(np.arange(10), rows["y"].reshape(40, 10).T, 1)[0]
    default, classical = (
        evaluate(rows, model, gates=PROVEN_POSITIVE) for model in (MULTILEVEL, MULTILEVEL | CLASSICAL)
    )
    assert statuses(classical) == ["passed", "passed"]
    assert statuses(default) == ["failed", "failed"]
    expected = stats.ttest_1samp(own_slopes, 0).confidence_interval()
    assert [values(default)[SLOPE].low, values(default)[SLOPE].high] == pytest.approx(expected, abs=0.02)


def test_no_gate_reads_a_multilevel_error_that_is_too_small():
    with pytest.raises(DataError, match=r"Gate on fit\.coefficient"):
        evaluate(slopes_that_differ(), MULTILEVEL, gates=[{"metric": "fit.statistic(term=x)", "min": 2}])


def noisy_diagram():
    generator = np.random.default_rng(0)
    x = IN_GROUP * 1.0
    middle = x + generator.normal(size=500)
    noise = with_slope(generator.normal(size=500) * np.where(IN_GROUP, 5, 1), x, 0.9)
    return {"x": x, "middle": middle, "y": middle + noise}


def test_path_errors_and_tests_allow_for_unequal_variance():
    rows = noisy_diagram()
    reference = sm.OLS(rows["y"], sm.add_constant(np.column_stack([rows["x"], rows["middle"]]))).fit()
    robust_p = 2 * special.ndtr(-abs(reference.params[1] / reference.HC0_se[1]))
    models = {
        "m": {"paths": {"middle": ["x"], "y": ["x", "middle"]}},
        "less": {"paths": {"middle": ["x"], "y": ["middle"]}},
    }
    evaluation = evaluate(rows, task="path", models=models)
    (nested,) = [each for each in evaluation.comparisons if each.metric == "fit.chi2"]

    assert reference.pvalues[1] < 0.01 < 0.05 < robust_p
    assert values(evaluation)["fit.std_error(from=x, to=y)"].value == pytest.approx(reference.HC3_se[1], rel=0.02)
    assert [values(evaluation, "less")["fit.chi2_p"].value, nested.p_value] == pytest.approx([robust_p] * 2, rel=0.2)
    classical = evaluate(rows, models["m"] | CLASSICAL, task="path")
    assert values(classical)["fit.std_error(from=x, to=y)"].value == pytest.approx(
        reference.bse[1] * np.sqrt(497 / 500)
    )


def test_long_tails_widen_only_standardized_path_values():
    generator = np.random.default_rng(0)
    x = np.tile([-1.0, 1.0], 250)
    noise = generator.normal(size=500) * np.where(np.arange(500) % 25, 1, 8)
    rows = {"x": x, "y": 2 * x + noise}
    model = {"paths": {"y": ["x"]}}
    default, classical = (values(evaluate(rows, each, task="path")) for each in (model, model | CLASSICAL))
    assert default["fit.coefficient(from=x, to=y)"] == classical["fit.coefficient(from=x, to=y)"]
    left_out = [np.corrcoef(np.delete(x, row), np.delete(rows["y"], row))[0, 1] for row in range(500)]
    found, narrow = (each["fit.standardized(from=x, to=y)"] for each in (default, classical))
    assert narrow.high - narrow.low < 2 * 1.96 * np.std(left_out) * np.sqrt(499) <= found.high - found.low


def test_pearsons_test_holds_for_small_expected_counts():
    generator = np.random.default_rng(0)
    p_values = []
    for _ in range(60):
        x = generator.normal(size=500)
        rows = {"x": x, "y": generator.poisson(np.exp(1.5 * x - 2))}
        evaluation = evaluate(rows, POISSON, task="count", cross_validation=False, intervals=False, metrics=["mae"])
        p_values.append(values(evaluation)["fit.pearson_chi2_p"].value)
    assert np.mean(np.array(p_values) < 0.05) <= 0.1
