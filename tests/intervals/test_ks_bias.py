"""The largest gap over all thresholds is above 0 even for noise, and the interval of `ks` must allow for that."""

import math

import numpy as np
import polars as pl
import pytest

from tests.helpers import evaluate

SAMPLES = 600


@pytest.mark.parametrize("shift", [0.0, 0.3])
@pytest.mark.parametrize("per_class", [50, 300])
def test_the_lower_limit_seldom_passes_the_truth_for_a_weak_model(shift, per_class):
    y = np.tile([0, 1], per_class * SAMPLES)
    score = np.random.default_rng(1).normal(size=len(y)) + shift * y
    rows = pl.DataFrame({"y": y, "s": score, "sample": np.repeat(np.arange(SAMPLES), 2 * per_class).astype(str)})
    found = evaluate(rows, task="binary", models={"m": {"score": "s"}}, metrics=["ks"], slices=["sample"])
    lows = np.array([each.low for each in found.metrics[1:]])
    truth = math.erf(shift / 2 / math.sqrt(2))  # the two normal distributions are furthest apart midway
    assert len(lows) == SAMPLES
    assert (lows > truth).mean() < 0.045  # 2.5%, and three standard errors of the simulation
