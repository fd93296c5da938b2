"""Which rows count, and for how much: weights, filters and `max_missing`."""

import pytest

import evalflow
from evalflow.errors import DataError
from tests.helpers import findings, record, value, verdicts

NUMERIC = {"task": "regression", "models": {"m": "p"}}


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([2.0, -1.0], "'w' is negative in 1 row"),
        ([0.0, 0.0], "weight above 0"),
        ([1.0, None], "'w' has no value"),
        ([1.0, float("nan")], "'w' has no value"),
        ([1.0, float("inf")], "'w' is infinite"),
    ],
)
def test_bad_weights_are_refused(evaluate, weights, message):
    with pytest.raises(DataError, match=message):
        evaluate({"y": [1, 2], "p": [1, 3], "w": weights}, weight="w", **NUMERIC)


def test_a_row_of_weight_zero_is_gone_with_its_slice_and_its_faults(evaluate):
    rows = {"y": [1, 2, 3], "p": [1, 3, None], "w": [1, 3, 0], "g": ["a", "a", "b"]}
    result = evaluate(rows, weight="w", slices=["g"], metrics=["mae"], **NUMERIC)
    assert [(each.slice, each.rows, each.value) for each in result.metrics] == [({}, 2, 0.75), ({"g": "a"}, 2, 0.75)]


@pytest.mark.parametrize(("text", "options"), [("y,p\n", {}), ("y,p\n1,2\n", {"filter": "y > 5"})])
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_no_rows_are_a_data_error(tmp_path, task, text, options):
    (path := tmp_path / "rows.csv").write_text(text)
    evaluation = {"task": task, "target": "y", "models": {"m": "p"}}
    with pytest.raises(DataError, match="no row"):
        evalflow.run(
            {"name": "test", "datasets": {"d": {"path": str(path), **options}}, "evaluations": {"e": evaluation}}
        )


GAPS = {
    "y": [None, 2, 3, 4, 5, 6, 7, 8, 9, 10],
    "a": [0, None, 3, 4, 5, 6, 7, 8, 9, 18],
    "b": [0, 99, 4, 5, 6, 7, 8, 9, 10, 11],
    "g": ["x"] * 5 + ["z"] * 5,
}
PAIR = {"task": "regression", "models": {"a": "a", "b": "b"}, "slices": ["g"]}


def test_rows_that_lack_a_value_are_dropped_for_every_model_and_counted(evaluate):
    result = evaluate(GAPS, max_missing={"target": "10%", "prediction": "10%"}, **PAIR)
    assert (result.rows, result.dropped_rows) == (8, 2)
    assert [value(result, "mae", model) for model in "ab"] == [1, 1]
    assert record(result, "mae", "b", g="x").rows == 3
    counts = [(each.slice, each.rows, each.missing_target, each.missing_prediction) for each in result.dropped]
    assert counts == [({}, 2, 1, 1), ({"g": "x"}, 2, 1, 1)]
    assert "2 rows (20%)" in findings(result)["rows_dropped"].message


@pytest.mark.parametrize(
    ("allowed", "column"),
    [({"target": "9%", "prediction": "50%"}, "y"), ({"target": "50%"}, "a"), ({"prediction": "50%"}, "y")],
)
def test_each_limit_holds_by_itself(evaluate, allowed, column):
    with pytest.raises(DataError, match=f"'{column}' has no value in 1 row.*max_missing"):
        evaluate(GAPS, max_missing=allowed, **PAIR)


def abstaining(blank):
    """A model that leaves out the rows of a small slice on which it would be wrong."""
    return {"y": [1] * 100, "p": [None] * blank + [1] * (100 - blank), "g": ["hard"] * 10 + ["easy"] * 90}


@pytest.mark.parametrize("where", ["all", ["g"], {"g": "hard"}])
@pytest.mark.parametrize("extra", [{}, {"min_rows": 8}, {"on_undefined": "skip"}])
def test_a_model_cannot_pass_a_slice_by_abstaining(evaluate, where, extra):
    gate = {"metric": "mae", "max": 1, "slices": where, **extra}
    with pytest.raises(DataError, match=r"g=hard.* 4 rows of 10 \(40%\)"):
        evaluate(abstaining(4), max_missing={"prediction": "5%"}, slices=["g"], gates=[gate], **NUMERIC)


def test_the_limit_does_not_hold_in_a_slice_without_a_gate(evaluate):
    gate = {"metric": "mae", "max": 1, "slices": {"g": "easy"}}
    result = evaluate(abstaining(4), max_missing={"prediction": "5%"}, slices=["g"], gates=[gate], **NUMERIC)
    assert verdicts(result) == {("easy",): "passed"}


def test_abstaining_within_the_limit_does_not_make_a_slice_too_small_to_judge(evaluate):
    rows = {"y": [0] * 40, "p": [None] + [9] * 19 + [0] * 20, "g": ["hard"] * 20 + ["easy"] * 20}
    gate = {"metric": "mae", "max": 1, "slices": ["g"], "min_rows": 20}
    result = evaluate(rows, max_missing={"prediction": "5%"}, gates=[gate], **NUMERIC)
    assert verdicts(result) == {("easy",): "passed", ("hard",): "failed"}


def test_a_slice_whose_targets_are_all_missing_fails_its_gate(evaluate):
    rows = {"y": [1, 2, None], "p": [1, 2, 3], "g": ["old", "old", "new"]}
    gate = {"metric": "mae", "max": 1, "slices": ["g"]}
    result = evaluate(rows, max_missing={"target": "50%"}, gates=[gate], **NUMERIC)
    assert verdicts(result) == {("new",): "failed", ("old",): "passed"}


def test_a_cost_column_needs_a_number_in_every_row(evaluate):
    rows = {"y": [1, 1, 0, 0], "p": [0.1, 0.9, 0.9, 0.1], "amount": [70, 30, 20, 10]}
    settings = {"task": "binary", "models": {"m": "p"}, "metrics": ["cost(fp=5, fn=amount)"]}
    assert value(evaluate(rows, **settings), "cost(fp=5, fn=amount)") == 75 / 4
    with pytest.raises(DataError, match="'amount' has no value"):
        evaluate(rows | {"amount": [None, 30, 20, 10]}, **settings)
