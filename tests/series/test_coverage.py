"""How often 95% intervals hold the truth. Each slice is one simulated dataset."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from benchmarks.uncertainty.series import strict_passes
from tests.helpers import evaluate

TRIALS = 400


def autoregressive(random, shape, likeness):
    """With variance 1, along the last axis."""
    shocks = random.normal(size=(*shape[:-1], shape[-1] + 100)) * np.sqrt(1 - likeness**2)
    return lfilter([1], [1, -likeness], shocks)[..., 100:]


def trials(**columns):
    """Arrays by trial, series and time as rows."""
    trial, series, time = np.indices(columns["y"].shape)
    return {name: each.ravel() for name, each in (columns | {"trial": trial, "s": series, "t": time}).items()}


def covered(records, metric, truth):
    found = [each for each in records if each.metric == metric and list(each.slice) == ["trial"]]
    return np.mean([each.low <= truth <= each.high for each in found])


def forecasts(rows, metric, **evaluation):
    design = {"task": "forecast", "time": "t", "series": ["trial", "s"], "slices": ["trial"], "models": {"m": "p"}}
    return evaluate(rows, metrics=[metric], **design | evaluation)


@pytest.mark.parametrize(("likeness", "lag"), [(0, 1), (0.8, 1), (0.8, 3), (-0.5, 1)])
def test_acf(likeness, lag):
    y, metric = autoregressive(np.random.default_rng(0), (TRIALS, 1, 100), likeness), f"acf(lag={lag})"
    assert 0.92 <= covered(forecasts(trials(y=y, p=0 * y), metric).metrics, metric, likeness**lag) <= 0.99


@pytest.mark.parametrize(("rows", "likeness", "lag"), [(20, 0.8, 3), (50, 0.95, 7), (20, -0.8, 7)])
def test_a_strict_gate_on_a_short_series_seldom_passes_on_its_bound(rows, likeness, lag):
    """The promised 5%, give or take two simulation errors."""
    runs = 200
    for metric, (at_min, at_max, _) in strict_passes(rows, likeness, runs, [lag]).items():
        assert max(at_min, at_max) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / runs), metric


@pytest.mark.parametrize(("series", "likeness"), [(1, 0), (1, 0.8), (5, 0.5)])
def test_mase_and_its_difference(series, likeness):
    random, shape = np.random.default_rng(0), (TRIALS, series, 200)
    y = random.normal(size=shape).cumsum(axis=-1)
    error = autoregressive(random, shape, likeness)
    other = 0.6 * error + 0.8 * autoregressive(random, shape, likeness)
    found = forecasts(trials(y=y, p=y + error, q=y + other), "mase", models={"m": "p", "n": "q"}, baseline="m")
    assert 0.91 <= covered(found.metrics, "mase", 1) <= 0.99
    assert 0.91 <= covered(found.comparisons, "mase", 0) <= 0.99


@pytest.mark.parametrize("shared", [0, 0.9])
def test_white_noise_share_of_series_that_may_share_their_shocks(shared):
    random = np.random.default_rng(0)
    y = np.sqrt(shared) * random.normal(size=(150, 1, 60)) + np.sqrt(1 - shared) * random.normal(size=(150, 40, 60))
    metric = "white_noise_share(lags=3)"
    assert covered(forecasts(trials(y=y, p=0 * y), metric).metrics, metric, 0.95) >= 0.93


def test_count_metrics():
    random, means, support = np.random.default_rng(0), np.array([0.5, 2, 6]), np.arange(60)[:, None]
    mean = random.choice(means, (TRIALS, 1, 200))
    found = evaluate(trials(y=random.poisson(mean), p=mean), task="count", models={"m": "p"}, slices=["trial"])

    def deviance(about):
        excess = stats.poisson.logpmf(support, support) - stats.poisson.logpmf(support, about)
        return 2 * (stats.poisson.pmf(support, means) * excess).sum() / 3

    truths = {"poisson_deviance": deviance(means), "d2": 1 - deviance(means) / deviance(means.mean()), "dispersion": 1}
    for metric, truth in truths.items():
        assert 0.92 <= covered(found.metrics, metric, truth) <= 0.985, metric
