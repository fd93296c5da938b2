"""A report leads with what bears on its gates, and leaves out what does not apply."""

import numpy as np
import pytest

from tests.helpers import evaluate, findings

RANDOM = np.random.default_rng(0)
CHANCE = RANDOM.uniform(0.01, 0.3, 500)  # never 0.5, so no row is predicted positive
ROWS = {"y": RANDOM.random(500) < CHANCE, "p": CHANCE}


def gated_on(metric, **keys):
    return evaluate(ROWS, task="binary", models={"m": "p"}, gates=[{"metric": metric, "max": 1}], **keys)


@pytest.mark.parametrize(
    ("metric", "first"), [("roc_auc", "ROC"), ("brier", "Calibration"), ("recall", "Metrics against")]
)
def test_the_first_chart_bears_on_the_gate(metric, first):
    assert gated_on(metric).figures[0].title.startswith(first)


def test_a_model_that_is_gated_on_probabilities_is_not_blamed_for_its_labels():
    assert "no_better_than_guessing" not in findings(gated_on("brier"))
    assert not any("Confusion" in each.title for each in gated_on("brier", metrics=["roc_auc"]).figures)
    for labels_matter in gated_on("recall"), gated_on("brier", threshold=0.5), gated_on("brier", metrics=["accuracy"]):
        assert "no_better_than_guessing" in findings(labels_matter)
