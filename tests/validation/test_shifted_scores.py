"""Thresholds from a reference that leave two models at different rates."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from tests.helpers import evaluate, findings, value


def scored(seed):
    random = np.random.default_rng(seed)
    risk, noise, more_noise = random.normal(size=(3, 2000))
    y = random.random(2000) < expit(2 * risk - 1)
    return pl.DataFrame({"y": y, "live": risk + noise, "poor": risk + 3 * more_noise, "good": risk})


REFERENCE, HOLDOUT = scored(0), scored(1)
SETTINGS = {"task": "binary", "models": {name: name for name in ("live", "poor", "good")}, "baseline": "live"}


def ruled(rows, rule, **keys):
    return evaluate(rows, others={"earlier": REFERENCE}, reference="earlier", threshold=rule, **SETTINGS, **keys)


@pytest.mark.parametrize(
    ("rule", "metric", "shift"),
    [
        ({"selection_rate": 0.2}, "recall", 1),
        ({"false_positive_rate": 0.05}, "recall", 1),
        ({"precision": 0.7}, "recall", 3),
        ({"recall": 0.8}, "specificity", -1),
    ],
    ids=str,
)
def test_only_the_better_model_passes_however_the_scores_shift(rule, metric, shift):
    rows = HOLDOUT.with_columns(pl.col("poor") + 4 * shift, pl.col("good") + 0.3 * shift)
    result = ruled(rows, rule, select=metric, gates=[{"metric": metric, "min_improvement": 0, "mode": "strict"}])
    poor, good = result.gates
    assert value(result, metric, "poor") > value(result, metric, "live")
    assert (poor.status, good.status, result.selected) == ("failed", "passed", "good")
    assert "different rates" in poor.message and "rates_apart" in findings(result)


def test_values_stay_those_of_the_thresholds_from_the_reference():
    rows = HOLDOUT.with_columns(pl.col("poor") + 4)
    result = ruled(rows, {"selection_rate": 0.2}, select="recall")
    threshold = REFERENCE["poor"].sort()[-400]
    assert value(result, "selection_rate", "poor") == pytest.approx((rows["poor"] >= threshold).mean())
    assert result.selected == "good"


@pytest.mark.parametrize("rule", [{"selection_rate": 0.2}, {"recall": 0.8}], ids=str)
@pytest.mark.parametrize("rows", [HOLDOUT, HOLDOUT.head(50), HOLDOUT.drop("y")], ids=["all", "few", "no target"])
def test_noise_sets_no_models_apart(rule, rows):
    assert "rates_apart" not in findings(ruled(rows, rule, metrics=["selection_rate"]))
