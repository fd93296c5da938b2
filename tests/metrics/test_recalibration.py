"""With many rows, the recalibration starts from a histogram. That must save passes, and change no value."""

import numpy as np
import pytest
from scipy.special import expit

from evalflow.engine import store
from tests.helpers import evaluate, record, value
from tests.metrics.oracles import recalibration

ROWS = 20_000
LOG_ODDS = {
    "ordinary": lambda random: random.normal(-1, 1.5, ROWS),
    "within one bin": lambda random: random.exponential(0.002, ROWS) + 0.01,
    "beyond the bins": lambda random: random.normal(0, 7, ROWS).clip(-25, 25),
    "long tails": lambda random: random.standard_t(2, ROWS).clip(-25, 25),
    "three grades": lambda random: random.choice([-4.0, -2.0, 0.0], ROWS),
}
METRICS = ["calibration_intercept", "calibration_slope", "calibration_in_the_large"]


def sample(kind):
    random = np.random.default_rng(0)
    log_odds = LOG_ODDS[kind](random)
    y = random.random(ROWS) < expit(0.3 + 0.6 * log_odds)
    return {"y": y.astype(int), "p": expit(log_odds), "w": random.lognormal(size=ROWS), "g": np.arange(ROWS) % 2}


def measure(rows, **keys):
    return evaluate(rows, task="binary", models={"m": "p"}, metrics=METRICS, slices=["g"], **keys)


@pytest.mark.parametrize("kind", LOG_ODDS)
def test_values_equal_a_logistic_regression(kind):
    rows = sample(kind)
    measured = measure(rows, weight="w")
    for slice, kept in [({}, rows["g"] >= 0), ({"g": "1"}, rows["g"] == 1)]:
        y, p, w = (rows[name][kept] for name in "ypw")
        expected = [*recalibration(y, p, w, free_slope=True), recalibration(y, p, w, free_slope=False)[0]]
        assert [value(measured, name, **slice) for name in METRICS] == pytest.approx(expected, rel=1e-8)


def test_separated_classes_have_no_slope():
    rows = sample("ordinary")
    assert record(measure(rows | {"y": (rows["p"] > 0.4).astype(int)}), "calibration_slope").value is None


def test_two_passes_are_enough(monkeypatch):
    passes, scan = [], store.scan
    monkeypatch.setattr(store, "scan", lambda *arguments: passes.append(1) or scan(*arguments))
    measure(sample("ordinary"))
    assert len(passes) == 2
