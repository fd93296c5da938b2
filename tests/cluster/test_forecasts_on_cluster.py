import polars as pl
import pytest

import evalflow
from evalflow.data import groups
from evalflow.errors import DataError
from tests.cluster.test_cluster import assert_same, config_of
from tests.pricing.test_pricing import policies
from tests.series.test_backtests import CALENDARS, backtest
from tests.series.test_whole_series import FORECAST, LAYOUTS, stores
from tests.series.test_whole_series import assert_same as assert_same_evaluation


def in_files(rows, folder):
    for index, part in enumerate(rows.iter_slices(len(rows) // 3)):
        part.write_parquet(folder / f"{index}.parquet")
    return {"rows": folder / "*.parquet"}


def test_horizons_and_quantiles_equal_the_local_run(client, tmp_path):
    names = ["days", "business days", "month starts"] * 2
    series = [backtest(CALENDARS[name], range(20), range(1, 8), str(seed), seed) for seed, name in enumerate(names)]
    rows = (
        pl.concat(series)
        .with_columns(low=pl.col("m") - 2, high=pl.col("m") + 2)
        .sample(fraction=1, shuffle=True, seed=0)
    )
    evaluation = {
        "task": "forecast",
        "target": "y",
        "time": "ds",
        "cutoff": "cutoff",
        "series": "unique_id",
        "models": {"old": "h", "new": {"quantiles": {0.1: "low", 0.5: "m", 0.9: "high"}}},
        "baseline": "old",
        "metrics": ["mae", "mase(season=7)", "rmsse", "crps", "interval_score(level=0.8)"],
        "slices": ["horizon"],
    }
    config = config_of(in_files(rows, tmp_path), evaluation)
    result = evalflow.run(config, client=client)
    assert_same(result, evalflow.run(config))
    assert "Error by horizon" in [each.title for each in result.evaluations[0].figures]

    rows.head(1).write_parquet(tmp_path / "9.parquet")
    with pytest.raises(DataError, match="repeated time"):
        evalflow.run(config, client=client)


@pytest.mark.parametrize("layout", ["by series", "shuffled"])
def test_metrics_of_order_charts_and_findings_equal_the_local_run(client, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(groups, "PORTION_BYTES", 20_000)  # so that even these few rows are dealt to several workers
    gates = [{"metric": "mase", "max_degradation": "20%", "mode": "strict", "slices": "all"}]
    evaluation = FORECAST | {"weight": "w", "slices": ["late", "kind"], "gates": gates}
    config = config_of(in_files(LAYOUTS[layout](stores()), tmp_path), evaluation)
    result, local = evalflow.run(config, client=client), evalflow.run(config)
    assert_same(result, local)
    assert_same_evaluation(result.evaluations[0], local.evaluations[0])
    assert "Autocorrelation of the residuals" in [each.title for each in result.evaluations[0].figures]


@pytest.mark.parametrize("series", [{"series": "store"}, {}], ids=["alternating", "one"])
def test_series_without_time_run_on_through_the_parts(client, tmp_path, series):
    config = config_of(in_files(stores().sort("t"), tmp_path), {"task": "series", "target": "y", **series})
    assert_same_evaluation(evalflow.run(config, client=client).evaluations[0], evalflow.run(config).evaluations[0])


def test_a_time_that_is_repeated_in_another_part_is_refused(client, tmp_path):
    rows = pl.concat(backtest(CALENDARS["days"], range(30), [1], name) for name in "ab")
    evaluation = {"task": "forecast", "target": "y", "time": "ds", "series": "unique_id", "models": {"m": "m"}}
    config = config_of(in_files(rows, tmp_path), evaluation | {"metrics": ["mae"]})
    assert evalflow.run(config, client=client).evaluations[0].rows == 60

    rows.head(1).write_parquet(tmp_path / "9.parquet")
    with pytest.raises(DataError, match=r"repeated time within one 'unique_id' in 2 rows: .*9\.parquet"):
        evalflow.run(config, client=client)


def test_prices_equal_the_local_run(client, tmp_path):
    evaluation = {"task": "regression", "target": "y", "exposure": "years", "models": {"old": "old", "new": "new"}}
    evaluation |= {"baseline": "old", "metrics": ["gini", "tweedie_deviance(power=1.5)"], "slices": ["region"]}
    config = config_of(in_files(policies(), tmp_path), evaluation)
    assert_same(evalflow.run(config, client=client), evalflow.run(config))
