"""Models and targets that live in other datasets."""

from datetime import datetime

import polars as pl
import pytest

import evalflow
from evalflow.data import piles
from evalflow.errors import DataError
from tests import helpers
from tests.helpers import value

TRUTH = {"id": [1, 2, 3], "y": [10, 20, 30]}
JOINED = {"task": "regression", "id": "id", "models": {"m": {"prediction": "p", "dataset": "scored"}}}


@pytest.fixture(params=[False, True], ids=["at once", "on disk"], autouse=True)
def _piles_on_disk(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(piles, "PILE_BYTES", 40)
        monkeypatch.setattr(piles, "MEMORY_BYTES", 0)


def scored(ids):
    return {"scored": {"id": ids, "p": [each * 10 + 1 if each else 0 for each in ids]}}


def test_rows_are_matched_by_id_and_not_by_position(evaluate):
    assert value(evaluate(TRUTH, others=scored([3, 1, 2]), **JOINED), "mae") == 1


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([1, 1, 1, 2, 3], "'scored'.* 1 id is repeated: 1 "),
        ([1, 2], "1 id of dataset 'main' is unmatched in dataset 'scored': 3 "),
        ([1, 2, 3, 4], "1 id of dataset 'scored' is unmatched in dataset 'main': 4 "),
        ([1, 2, 3, None], "'id' is empty in 1 row"),
    ],
)
def test_repeated_and_unmatched_ids_are_named(evaluate, ids, message):
    with pytest.raises(DataError, match=message):
        evaluate(TRUTH, others=scored(ids), **JOINED)


def test_a_bad_value_of_the_other_dataset_is_placed_by_the_row_that_it_is_joined_to(evaluate):
    others = {"scored": {"id": [3, 2, 1], "p": [0.0, 0.0, float("inf")]}}
    with pytest.raises(DataError, match=r"'scored' is infinite in 1 row, joined to .*main(', row 1|\.csv, line 2) "):
        evaluate(TRUTH, others=others, **JOINED)


def test_an_unmatched_row_is_a_missing_prediction(evaluate):
    result = evaluate(TRUTH, others=scored([2, 1]), max_missing={"prediction": "34%"}, **JOINED)
    assert (result.rows, result.dropped_rows, value(result, "mae")) == (2, 1, 1)


def test_an_id_may_be_several_columns(evaluate):
    truth = {"store": ["a", "a", "b"], "day": [1, 2, 1], "y": [1, 2, 3]}
    others = {"scored": {"day": [1, 2, 1], "store": ["b", "a", "a"], "p": [3, 2, 4]}}
    assert value(evaluate(truth, others=others, **JOINED | {"id": ["store", "day"]}), "mae") == 1


@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Int16, pl.UInt64, pl.Float64, pl.Categorical, pl.Enum(["3", "2", "1"])]
)
def test_ids_match_across_types(dtype):
    others = {"scored": pl.DataFrame({"id": pl.Series(["3", "1", "2"]).cast(dtype), "p": [31, 11, 21]})}
    assert value(helpers.evaluate(TRUTH, others=others, **JOINED), "mae") == 1


def test_ids_keep_their_leading_zeros(evaluate):
    others = {"scored": {"id": ["7", "007"], "p": [2, 1]}}
    assert value(evaluate({"id": ["007", "7"], "y": [1, 2]}, others=others, **JOINED), "mae") == 0


def run_filtered(tmp_path, evaluation, **datasets):
    """Each dataset is (rows, filter)."""
    specs = {}
    for name, (rows, condition) in datasets.items():
        pl.DataFrame(rows).write_csv(path := tmp_path / f"{name}.csv")
        specs[name] = {"path": str(path)} | ({"filter": condition} if condition else {})
    evaluations = {"e": {"dataset": "main", "target": "y", **evaluation}}
    return evalflow.run({"name": "test", "datasets": specs, "evaluations": evaluations}).evaluations[0]


def test_ids_are_checked_after_the_filter(tmp_path):
    rows = {"id": [1, 1, 2, None], "y": [1, 2, 3, 0], "p": [1, 2, 3, 0]}
    assert run_filtered(tmp_path, JOINED | {"models": {"m": "p"}}, main=(rows, "y > 1")).rows == 2
    with pytest.raises(DataError, match="repeated: 1 "):
        run_filtered(tmp_path, JOINED | {"models": {"m": "p"}}, main=(rows, "y > 0"))


LONG = {"id": [1, 2, 2, 1], "model": ["old", "old", "new", "new"], "y": [10, 20, 20, 10], "p": [14, 22, 21, 10]}


def test_filters_pick_two_models_of_one_long_file(tmp_path):
    models = {"old": "p", "new": {"dataset": "scored", "prediction": "p"}}
    result = run_filtered(
        tmp_path, JOINED | {"models": models}, main=(LONG, "model = 'old'"), scored=(LONG, "model = 'new'")
    )
    assert (value(result, "mae", "old"), value(result, "mae", "new")) == (3, 0.5)


def test_a_filter_picks_one_version_of_the_labels(tmp_path):
    late = {"task": "regression", "models": {"m": "p"}, "target": {"column": "p", "dataset": "labels", "key": "id"}}
    main = {"id": [1, 2], "q": [0, 0]}
    result = run_filtered(tmp_path, late | {"models": {"m": "q"}}, main=(main, None), labels=(LONG, "model = 'new'"))
    assert value(result, "mae") == 15.5


def test_rows_that_a_filter_drops_do_not_dilute_the_unmatched_share(tmp_path):
    predictions = {"id": [1, 2, 3, 4, *range(10, 110)], "p": [1] * 4 + [0] * 100}
    with pytest.raises(DataError, match="1 id of dataset 'scored' is unmatched"):
        run_filtered(
            tmp_path, JOINED | {"max_missing": {"target": 0.05}}, main=(TRUTH, None), scored=(predictions, "p = 1")
        )


@pytest.mark.parametrize("ids", [[1, 2, 3], [2, 3]])
def test_a_filtered_row_may_have_a_prediction_or_none(tmp_path, ids):
    result = run_filtered(tmp_path, JOINED, main=(TRUTH, "y > 10"), scored=(scored(ids)["scored"], None))
    assert (result.rows, value(result, "mae")) == (2, 1)


def test_predictions_that_their_own_filter_drops_need_no_match(tmp_path):
    result = run_filtered(tmp_path, JOINED, main=(TRUTH, None), scored=(scored([1, 2, 3, 4])["scored"], "p < 40"))
    assert (result.rows, value(result, "mae")) == (3, 1)


def test_a_prediction_that_its_filter_drops_is_missing(tmp_path):
    with pytest.raises(DataError, match="'p' of dataset 'scored' has no value in 1 row"):
        run_filtered(tmp_path, JOINED, main=(TRUTH, None), scored=(scored([1, 2, 3])["scored"], "p < 30"))


LATE = {"task": "binary", "models": {"m": "p"}, "target": {"column": "left", "dataset": "labels", "key": "user"}}
VISITS = {"user": ["u", "u", "v", "w"], "p": [0.9, 0.2, 0.1, 0.7]}


def test_many_rows_share_one_late_label(evaluate):
    labels = {"user": ["x", "w", "v", "u"], "left": [1, 0, 0, 1]}
    result = evaluate(VISITS, others={"labels": labels}, **LATE)
    assert (result.rows, value(result, "accuracy"), value(result, "roc_auc")) == (4, 0.5, 0.75)


def test_a_late_label_can_be_sliced_by(evaluate):
    result = evaluate(VISITS, others={"labels": {"user": ["w", "v", "u"], "left": [0, 0, 1]}}, slices=["left"], **LATE)
    assert [value(result, "brier", left=each) for each in "01"] == pytest.approx([0.25, 0.325])


def test_labels_that_have_not_come_yet_need_max_missing(evaluate):
    others = {"labels": {"user": ["v", "u"], "left": [0, 1]}}
    with pytest.raises(DataError, match="'left' of dataset 'labels' has no value in 1 row"):
        evaluate(VISITS, others=others, **LATE)
    result = evaluate(VISITS, others=others, max_missing={"target": "25%"}, **LATE)
    assert (result.rows, result.dropped_rows, value(result, "roc_auc")) == (3, 1, 1)


def test_a_key_with_two_labels_is_refused(evaluate):
    with pytest.raises(DataError, match=r"'labels'.*repeated: u "):
        evaluate(VISITS, others={"labels": {"user": ["u", "u", "v", "w"], "left": [1, 0, 0, 1]}}, **LATE)


def test_class_probabilities_come_from_another_dataset(evaluate):
    others = {"scored": {"id": [2, 1], "p_a": [0.3, 0.8], "p_b": [0.7, 0.2]}}
    models = {"m": {"probabilities": "p_{class}", "dataset": "scored"}}
    result = evaluate({"id": [1, 2], "y": ["a", "b"]}, others=others, task="multiclass", id="id", models=models)
    assert value(result, "accuracy") == 1


MOMENTS = pl.Series([datetime(2024, 1, 1), datetime(2024, 1, 2)])
IN_UTC = MOMENTS.dt.replace_time_zone("UTC")


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (MOMENTS, MOMENTS.cast(pl.Datetime("ns"))),
        (MOMENTS, MOMENTS.cast(pl.Date)),
        (IN_UTC, IN_UTC.dt.convert_time_zone("Asia/Tokyo")),
    ],
)
def test_a_moment_is_one_id_in_any_precision_or_zone(own, other):
    others = {"scored": {"id": other.reverse(), "p": [2, 1]}}
    assert value(helpers.evaluate({"id": own, "y": [1, 2]}, others=others, **JOINED), "mae") == 0


def test_unmatched_ids_are_shown_beside_the_other_datasets(evaluate):
    with pytest.raises(DataError, match=r"unmatched in dataset 'other': 0, 1 .* of 'other' begin n0, n1\."):
        evaluate(
            {"id": ["0", "1"], "y": [1.0, 2.0]},
            others={"other": {"id": ["n0", "n1"], "p": [1.0, 2.0]}},
            task="regression",
            id="id",
            models={"m": {"prediction": "p", "dataset": "other"}},
        )
