"""Labels that are looked up in another dataset must not flatter a model."""

import numpy as np
import polars as pl
import pytest

from evalflow.errors import DataError
from tests.helpers import evaluate, findings, record


def test_rows_that_share_a_label_are_one_cluster():
    random = np.random.default_rng(0)
    labels = pl.DataFrame({"user": range(60), "y": [0, 1] * 30})
    rows = labels.with_columns(p=pl.col("y") * 0.5 + random.normal(size=60))
    rows = pl.concat([rows] * 10).drop("y")
    keys = {"task": "binary", "models": {"m": "p"}, "metrics": ["roc_auc"]}
    looked_up = evaluate(
        rows, others={"labels": labels}, target={"column": "y", "dataset": "labels", "key": "user"}, **keys
    )
    clustered = evaluate(rows.join(labels, on="user"), cluster="user", **keys)
    assert record(looked_up, "roc_auc").low == pytest.approx(record(clustered, "roc_auc").low)
    assert "within each 'user'" in " ".join(looked_up.method)


def test_labels_that_no_row_claims_are_counted():
    labels, rows = {"id": [1, 2, 3], "y": [1.0, 2.0, 3.0]}, {"id": [1, 2], "p": [1.0, 2.0]}
    target = {"column": "y", "dataset": "labels"}
    result = evaluate(rows, others={"labels": labels}, task="regression", id="id", target=target, models={"m": "p"})
    assert "1 id with no row" in findings(result)["labels_unused"].message


def test_unlabelled_rows_do_not_dilute_the_share_of_missing_predictions():
    rows = {"y": [1.0] * 100 + [None] * 900, "p": [None] * 40 + [1.0] * 960}
    limits, gates = {"target": "95%", "prediction": "5%"}, [{"metric": "mae", "max": 1}]
    with pytest.raises(DataError, match="40 rows of 100 that have a target"):
        evaluate(rows, task="regression", models={"m": "p"}, max_missing=limits, gates=gates)


def test_a_training_dataset_may_hold_its_own_target():
    training = {"x": [0.0, 1.0, 2.0, 3.0], "y": [1.5, 2.5, 4.5, 7.5]}  # least squares: 1 + 2x
    found = evaluate(
        {"id": [1, 2], "x": [4.0, 5.0]},
        others={"labels": {"id": [1, 2], "y": [10.0, 14.0]}, "past": training},
        task="regression",
        target={"column": "y", "dataset": "labels", "key": "id"},
        models={"m": {"fit": "ols", "features": ["x"]}},
        cross_validation={"train": "past"},
    )
    assert record(found, "mae").value == pytest.approx(2)
