"""A sample with hardly any error proves no metric to be near 0."""

import numpy as np
import pytest

from tests.helpers import evaluate, record


@pytest.mark.parametrize("metric", ["log_loss", "brier"])
@pytest.mark.parametrize("classes", [2, 4])
def test_forty_confident_right_answers_leave_room_for_a_wrong_one(metric, classes):
    y = np.arange(40) % classes
    doubt = np.random.default_rng(0).uniform(1e-5, 1e-4, (40, 1))
    rows = {"y": y, "p": np.eye(classes)[y] * (1 - doubt) + doubt / classes}
    gates = [{"metric": metric, "max": 0.01, "mode": "strict"}]
    task = "binary" if classes == 2 else "multiclass"
    result = evaluate(rows, task=task, models={"m": {"probabilities": "p"}}, gates=gates)
    assert record(result, metric).value < 1e-3
    assert result.status == "failed"


def test_errors_too_small_to_square_give_no_rmse_of_0():
    rows = {"y": [1, 2, 1e-200, 3e-200], "p": [1, 2, 2e-200, 1e-200], "size": ["usual"] * 2 + ["tiny"] * 2}
    result = evaluate(rows, task="regression", models={"m": "p"}, metrics=["rmse"], slices=["size"])
    assert "too small to square" in record(result, "rmse", size="tiny").undefined
    assert record(result, "rmse", size="usual").value == 0
