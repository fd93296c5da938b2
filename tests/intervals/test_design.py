"""Intervals follow what the config says of the rows: their periods, ids, frequencies and exposures."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

from evalflow.errors import ConfigError, DataError
from tests.helpers import comparison, evaluate, findings, record, value
from tests.metrics.test_laws import SETTINGS, as_dataset, ids_of, make_rows, references_of

ONE = {"task": "regression", "models": {"m": "p"}, "metrics": ["bias"]}
BY_MONTH = {"column": "day", "every": "1mo"}


def width(found):
    return found.high - found.low


def days_that_differ(days=120, rows=50):
    random = np.random.default_rng(0)
    errors = random.normal(size=(days, 1)) + random.normal(size=(days, rows))
    dates = pl.Series([date(2030, 1, 1) + timedelta(day) for day in range(days)]).gather(np.arange(days).repeat(rows))
    return pl.DataFrame({"y": 0.0, "p": errors.ravel(), "day": dates, "row": np.arange(days * rows)})


def width_by_daily_means(rows):
    low, high = stats.ttest_1samp(rows.group_by("day").agg(pl.mean("p"))["p"], 0).confidence_interval()
    return high - low


@pytest.mark.parametrize("where", ["evaluation", "crossed", "gate"])
def test_a_column_that_is_cut_into_periods_is_allowed_for(where):
    keys = {
        "evaluation": {"slices": [BY_MONTH]},
        "crossed": {"slices": [["y", BY_MONTH]]},
        "gate": {"gates": [{"metric": "bias", "max": 9, "slices": [BY_MONTH]}]},
    }[where]
    rows = days_that_differ()
    result = evaluate(rows, **ONE, **keys)
    assert 0.95 < width(record(result, "bias")) / width_by_daily_means(rows) < 1.6
    assert "'day'" in " ".join(result.method)


def test_a_month_rests_on_its_days_and_a_day_on_its_rows():
    rows = days_that_differ()
    by_month, by_day = (evaluate(rows, **ONE, slices=[BY_MONTH | {"every": each}]) for each in ("1mo", "1d"))
    assert width(record(by_month, "bias", day="2030-01-01")) > 0.95 * width_by_daily_means(rows.head(31 * 50))
    low, high = stats.ttest_1samp(rows["p"].head(50), 0).confidence_interval()
    assert width(record(by_day, "bias", day="2030-01-01")) == pytest.approx(high - low, rel=0.15)


def test_cluster_overrules_the_periods():
    rows = days_that_differ()
    result = evaluate(rows, **ONE, slices=[BY_MONTH], cluster="row")
    assert width(record(result, "bias")) == pytest.approx(2 * 1.96 * rows["p"].std() / len(rows) ** 0.5, rel=0.1)


def test_rows_of_no_period_still_get_an_interval():
    rows = days_that_differ().with_columns(day=pl.when(pl.col("row") % 10 > 0).then("day"))
    result = evaluate(rows, **ONE, slices=[BY_MONTH])
    assert width(record(result, "bias")) > 0.8 * width_by_daily_means(rows.drop_nulls())
    assert 0 < width(record(result, "bias", day=None)) < 1


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize("design", [{}, {"time": "day"}, {"slices": ["group"]}], ids=str)
@pytest.mark.parametrize("id_", [["row"], ["name"], ["day", "name"]], ids=str)
def test_with_an_id_the_order_of_the_rows_changes_no_interval(rows, design, id_):
    table = days_that_differ(rows // 50).with_columns(
        name=pl.format("customer number {}", "row"), group=pl.col("row") % 3
    )
    first, second = (
        evaluate(each, **ONE | {"metrics": ["bias", "median_absolute_error"]}, id=id_, **design).metrics
        for each in (table, table.sample(fraction=1, shuffle=True, seed=1))
    )
    for one, other in zip(first, second, strict=True):
        assert (one.low, one.high) == pytest.approx((other.low, other.high), rel=1e-10)


@pytest.mark.parametrize("task", [task for task, settings in SETTINGS.items() if "time" not in settings])
def test_a_frequency_equals_repeated_rows_for_every_metric(task):
    rows = make_rows(task, 0)
    keys = {"task": task, "metrics": ids_of(task, None), "slices": ["group"], **SETTINGS[task]}
    copies = rows[np.repeat(np.arange(len(rows)), rows["w"])]
    counted = evaluate(as_dataset(rows, task), frequency="w", others=references_of(rows, task), **keys)
    repeated = evaluate(as_dataset(copies, task), others=references_of(copies, task), **keys)
    assert counted.rows == repeated.rows
    for one, other in zip(counted.metrics, repeated.metrics, strict=True):
        assert (one.rows, one.value, one.low, one.high) == pytest.approx(
            (other.rows, other.value, other.low, other.high)
        )


GRADES = pl.DataFrame({"p": np.repeat([0.01, 0.05, 0.2], 2), "y": [1, 0] * 3, "n": [300, 9700, 900, 9100, 1500, 3500]})
FIT_GATES = [{"metric": name, "min": 0.05} for name in ("spiegelhalter_p", "hosmer_lemeshow_p")]


@pytest.mark.parametrize("times", [1, 10**6])
def test_a_table_of_counts_is_judged_as_its_rows(times):
    rows = GRADES.with_columns(pl.col("n") * times, old=pl.col("p") * 2)
    keys = {"task": "binary", "models": {"old": "old", "m": "p"}, "baseline": "old", "threshold": 0.1}
    result = evaluate(rows, frequency="n", gates=FIT_GATES, metrics=["recall", "brier", "roc_auc"], **keys)
    assert [(each.status, each.value < 1e-50) for each in result.gates] == [("failed", True)] * 2
    assert result.rows == 25_000 * times
    assert value(result, "roc_auc", "m") == pytest.approx(
        metrics.roc_auc_score(rows["y"], rows["p"], sample_weight=rows["n"])
    )
    exact = stats.binomtest(1500 * times, 2700 * times).proportion_ci()
    assert width(record(result, "recall", "m")) == pytest.approx(exact.high - exact.low, rel=0.1)
    gain = ((rows["p"] - rows["y"]) ** 2 - (rows["old"] - rows["y"]) ** 2).to_numpy()
    error = np.sqrt(np.cov(gain, fweights=GRADES["n"]) / result.rows)
    assert width(comparison(result, "brier")) == pytest.approx(2 * 1.96 * error, rel=0.1)


@pytest.mark.parametrize("count", [-1, 2.5, None, float("inf"), 1e30])
def test_a_frequency_is_a_count(count):
    with pytest.raises(DataError, match=r"'n'|frequenc"):
        evaluate({"y": [1, 0], "p": [0.4, 0.3], "n": [3.0, count]}, task="binary", models={"m": "p"}, frequency="n")


@pytest.mark.parametrize("grades", [3, 25, 200])
def test_counts_given_as_weights_support_no_test(grades):
    p = np.geomspace(0.01, 0.3, grades).repeat(2)
    y = np.tile([1, 0], grades)
    rows = {"p": p, "y": y, "n": np.round(10_000 * np.where(y, 2 * p, 1 - 2 * p))}
    result = evaluate(rows, task="binary", models={"m": "p"}, weight="n", gates=FIT_GATES)
    assert [(each.status, "`frequency`" in each.message) for each in result.gates] == [("failed", True)] * 2


def sampled_negatives(random, times_too_low):
    p = stats.beta(1.2, 20).rvs(20_000, random).clip(1e-4, 0.7)
    y = random.random(len(p)) < p * times_too_low
    return pl.DataFrame({"p": p, "y": y, "w": np.where(y, 1, 10)}).filter(y | (random.random(len(p)) < 0.1))


def test_tests_of_calibration_keep_their_power_where_negatives_were_sampled():
    rows = sampled_negatives(np.random.default_rng(0), 1.25)
    result = evaluate(rows, task="binary", models={"m": "p"}, weight="w", gates=FIT_GATES)
    assert all(each.value < 1e-4 for each in result.gates)
    assert "miscalibrated" in findings(result)


def test_and_their_level():
    random = np.random.default_rng(1)
    rows = pl.concat(sampled_negatives(random, 1).with_columns(run=run) for run in range(200))
    names = [gate["metric"] for gate in FIT_GATES]
    result = evaluate(rows, task="binary", models={"m": "p"}, weight="w", metrics=names, slices=["run"])
    for name in names:
        p_values = [each.value for each in result.metrics if each.metric == name and each.slice]
        assert stats.kstest(p_values, "uniform").pvalue > 0.01, name


def test_a_test_of_normality_keeps_its_power_where_small_residuals_were_sampled():
    random = np.random.default_rng(2)
    errors = random.standard_t(20, 20_000)
    is_large = abs(errors) > 1.5
    rows = pl.DataFrame({"y": errors, "p": 0.0, "w": np.where(is_large, 1, 50)})
    rows = rows.filter(is_large | (random.random(len(errors)) < 0.02))
    assert stats.jarque_bera(errors).pvalue < 1e-10
    assert value(evaluate(rows, **ONE | {"metrics": ["jarque_bera_p"]}, weight="w"), "jarque_bera_p") < 0.01


def policies(exposures=None):
    random = np.random.default_rng(3)
    years = random.uniform(0.1, 1, 2000) if exposures is None else random.choice(exposures, 2000)
    rate = random.gamma(4, 0.1, 2000)
    claims = random.poisson(rate * years)
    return pl.DataFrame({"y": claims, "years": years, "p": rate, "observed": claims / years})


def test_with_an_exposure_metrics_are_of_rates_and_dispersion_of_rows():
    rows = policies()
    result = evaluate(rows, task="count", models={"m": "p"}, exposure="years")
    y, years, rate, observed = (rows[name].to_numpy() for name in rows.columns)
    pearson = (y - rate * years) ** 2 / (rate * years)
    assert value(result, "dispersion") == pytest.approx(pearson.mean())
    assert value(result, "pearson_chi2") == pytest.approx(pearson.sum())
    assert value(result, "poisson_deviance") == pytest.approx(
        metrics.mean_poisson_deviance(observed, rate, sample_weight=years)
    )
    assert value(result, "mae") == pytest.approx(metrics.mean_absolute_error(observed, rate, sample_weight=years))


@pytest.mark.parametrize("exposures", [None, [0.25, 0.5, 1]], ids=["any", "whole rates"])
def test_rates_with_their_exposure_as_weight_get_no_dispersion(exposures):
    keys = {"task": "count", "target": "observed", "models": {"m": "p"}, "weight": "years"}
    assert not {"dispersion", "pearson_chi2"} & set(evaluate(policies(exposures), **keys).metric_info)
    with pytest.raises(ConfigError, match="`exposure`"):
        evaluate(policies(exposures), gates=[{"metric": "dispersion", "max": 9}], **keys)


def test_no_exposure_is_no_row_unless_something_happened():
    keys = {"task": "count", "models": {"m": "p"}, "exposure": "e"}
    assert evaluate({"y": [1, 2, 0], "p": [1, 1, 1], "e": [1, 2, 0]}, **keys).rows == 2
    with pytest.raises(DataError, match="'e' is 0, though the target is not"):
        evaluate({"y": [1, 2, 1], "p": [1, 1, 1], "e": [1, 2, 0]}, **keys)


@pytest.mark.parametrize("days", [2, 3])
def test_a_few_days_are_not_taken_for_their_many_rows(days):
    rows = days_that_differ(days, 200).with_columns(p=pl.col("p") + 3 * pl.col("day").rank("dense"))
    error_of_daily_means = stats.sem(rows.group_by("day").agg(pl.mean("p"))["p"])
    assert width(record(evaluate(rows, **ONE, time="day"), "bias")) > 2 * 1.96 * error_of_daily_means


def test_a_lenient_gate_on_slices_that_are_single_clusters_fails():
    rows = days_that_differ(40).with_columns(branch=pl.col("day").rank("dense"))
    gate = {"metric": "bias", "max": 9, "slices": "all", "mode": "lenient"}
    result = evaluate(rows, **ONE, cluster="branch", slices=["branch"], gates=[gate])
    (failed,) = (each for each in result.gates if each.status == "failed")
    assert "checked nothing by branch" in failed.message
