"""Labels that are looked up in another dataset must not flatter a model."""

import numpy as np
import polars as pl
import pytest

from evalflow.errors import DataError
from tests.helpers import evaluate, findings, record, verdicts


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


def carriers(spelling="{}".format, lost=500):
    """1,500 flights. The model is wrong on all 500 of UA's, and so many of their labels are spelled as given."""
    rows = pl.DataFrame({"carrier": np.repeat(["AA", "DL", "UA"], 500), "number": range(1500)})
    rows = rows.with_columns(id=pl.format("{}{}", "carrier", "number"), p=pl.col("carrier").eq("UA") * 9.0)
    ids = rows["id"].to_list()
    return rows, pl.DataFrame({"id": [*ids[:-lost], *map(spelling, ids[-lost:])], "y": 0.0})


def joined(rows, labels, **keys):
    target = {"column": "y", "dataset": "labels"}
    keys |= {"task": "regression", "id": "id", "models": {"m": "p"}, "max_missing": {"target": "50%"}}
    return evaluate(rows, others={"labels": labels}, target=target, metrics=["mae"], **keys)


@pytest.mark.parametrize("spelling", [str.lower, " {}".format, "00{}".format])
def test_ids_that_are_spelled_otherwise_do_not_pass_for_labels_yet_to_come(spelling):
    with pytest.raises(DataError, match=f"500 ids .* spells such ids otherwise: '{spelling('UA1000')}' for 'UA1000'"):
        joined(*carriers(spelling))


def test_a_few_misspelled_labels_are_found_among_many_rows_without_one():
    rows, labels = carriers(str.lower, lost=5)
    with pytest.raises(DataError, match="5 ids of dataset 'labels' are unmatched"):
        joined(rows, labels.slice(100))


@pytest.mark.parametrize("lost", [500, 490])
@pytest.mark.parametrize("leniency", [{"min_rows": 100}, {"mode": "lenient"}])
def test_a_slice_that_has_lost_its_labels_is_not_skipped(leniency, lost):
    gate = {"metric": "mae", "max": 1, "slices": ["carrier"], **leniency}
    result = joined(*carriers("other {}".format, lost), gates=[gate])
    assert verdicts(result) == {("AA",): "passed", ("DL",): "passed", ("UA",): "failed"}
    assert f"Of this slice's 500 rows, {lost} lack a target" in result.gates[-1].message


def test_the_latest_period_may_wait_for_its_labels():
    rows, labels = carriers()
    rows = rows.with_columns(day=pl.date(2026, 1, 1) + pl.duration(days=pl.col("number") // 25))
    gate = {"metric": "mae", "max": 1, "slices": [{"column": "day", "every": "1w"}], "min_rows": 50}
    assert joined(rows, labels.head(1000), gates=[gate]).status == "passed"
