"""A quick part of benchmarks/uncertainty/forecasts.py. The bounds allow for two simulation errors."""

import pytest

from benchmarks.uncertainty.forecasts import Backtest, Portfolio, of_quantiles

RUNS = 250


def shares_of(study):
    return [share for pair in study.values() for share in pair]


def test_interval_score_and_its_difference():
    study = of_quantiles(200, RUNS, ["interval_score(level=0.8)"], truth_rows=300_000)
    assert all(0.91 <= share <= 0.995 for share in shares_of(study)), study


def test_gini_and_observed_over_expected():
    study = Portfolio(0.2).coverage(200, RUNS, ["gini", "observed_over_expected"], truth_rows=300_000)
    assert all(0.91 <= share <= 0.995 for share in shares_of(study)), study


@pytest.mark.parametrize("backtest", [Backtest(1, 40, 1, 5), Backtest(1, 4, 7, 7), Backtest(10, 1, 1, 7)], ids=str)
def test_windows_that_overlap_or_are_few(backtest):
    study = backtest.coverage(RUNS, ["mae", "interval_score(level=0.8)", "mase"])
    assert min(shares_of(study)) >= 0.91, study
