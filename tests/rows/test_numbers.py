"""Numbers of every type are evaluated as float64, and bad ones are refused."""

from decimal import Decimal

import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError
from tests import helpers
from tests.helpers import record, value

NUMERIC = {"task": "regression", "models": {"m": "p"}}


def test_r2_of_a_constant_target_is_undefined(evaluate):
    found = record(evaluate({"y": [0.1] * 3, "p": [0.1, 0.2, 0.3]}, **NUMERIC), "r2")
    assert found.value is None and "constant" in found.undefined


def test_float32_is_widened_before_any_arithmetic(evaluate):
    rows = pl.DataFrame({"y": [100000, 100001, 100002], "p": [100001, 100001, 100002]}).cast(pl.Float32)
    assert value(evaluate(rows, **NUMERIC), "r2") == pytest.approx(0.5, rel=1e-12)


def test_r2_is_exact_far_from_zero(evaluate):
    rows = pl.DataFrame({"y": [0.0, 1, 2], "p": [1.0, 1, 2]}) + 1e12
    assert value(evaluate(rows, **NUMERIC), "r2") == pytest.approx(0.5, rel=1e-12)


@pytest.mark.parametrize(
    ("dtype", "y", "p", "mse"),
    [
        (pl.UInt8, 3, 35, 1024),
        (pl.UInt8, 35, 3, 1024),
        (pl.Int8, -100, 100, 40000),
        (pl.Int64, 4_000_000_000, 0, 1.6e19),
        (pl.Decimal(10, 2), Decimal("1.25"), Decimal("1.75"), 0.25),
        (pl.String, "1.25", "1.75", 0.25),
    ],
)
def test_no_type_wraps_or_truncates(evaluate, dtype, y, p, mse):
    rows = pl.DataFrame({"y": [y], "p": [p]}, schema={"y": dtype, "p": dtype})
    assert value(evaluate(rows, metrics=["mse"], **NUMERIC), "mse") == mse


def test_adjusted_r2_needs_more_rows_than_features(evaluate):
    ids = ["adjusted_r2(features=1)", "adjusted_r2(features=2)"]
    result = evaluate({"y": [1, 2, 3], "p": [1, 2, 4]}, metrics=ids, **NUMERIC)
    assert [value(result, each) for each in ids] == [pytest.approx(0), None]


def test_defaults_leave_out_what_does_not_apply_to_a_model(evaluate):
    rows = {"y": [1, 2, 3, 4], "p": [1, 2, 4, 4], "q": [1, 2, 3, 6], "a": [0, 2, 4, 0], "b": [1, 3, 5, 9]}
    rich = {"prediction": "q", "lower": "a", "upper": "b", "n_features": 1}
    result = evaluate(rows, task="regression", models={"plain": "p", "rich": rich})
    of = {model: {each.metric for each in result.metrics if each.model == model} for model in result.models}
    assert of["rich"] - of["plain"] == {"coverage", "adjusted_r2"}
    assert value(result, "coverage", "rich") == 0.75  # the ends are inside
    assert value(result, "adjusted_r2", "rich") == pytest.approx(1 - (4 / 5) * 3 / 2)


@pytest.mark.parametrize(("metric", "remedy"), [("coverage", "`lower` and `upper`"), ("adjusted_r2", "n_features")])
def test_a_named_metric_that_applies_to_no_model_is_refused(evaluate, metric, remedy):
    with pytest.raises(ConfigError, match=remedy):
        evaluate({"y": [1, 2, 3], "p": [1, 2, 4]}, metrics=[metric], **NUMERIC)


def test_swapped_prediction_limits_are_refused(evaluate):
    with pytest.raises(DataError, match="'a' is above 'b' in 2 rows"):
        model = {"prediction": "p", "lower": "a", "upper": "b"}
        evaluate({"y": [1, 2], "p": [1, 2], "a": [2, 3], "b": [0, 1]}, task="regression", models={"m": model})


@pytest.mark.parametrize("cell", ["", "NaN", "NA", "inf", "-inf"])
def test_a_prediction_that_is_no_number_is_refused_with_its_line(tmp_path, cell):
    (path := tmp_path / "rows.csv").write_text(f"y,p\n1,1\n2,2\n100,{cell}\n")
    with pytest.raises(DataError, match=r"'p'.* in 1 row: .*line 4"):
        helpers.evaluate(path, **NUMERIC)


@pytest.mark.parametrize("column", ["y", "p"])
@pytest.mark.parametrize("cell", [None, float("nan"), float("inf")])
def test_a_gap_in_a_frame_is_refused(column, cell):
    with pytest.raises(DataError, match=rf"'{column}'.* in 1 row"):
        helpers.evaluate({"y": [1.0, 2.0, 3.0], "p": [1.0, 2.0, 3.0]} | {column: [1.0, 2.0, cell]}, **NUMERIC)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("column", ["y", "p"])
@pytest.mark.parametrize("allowed", [0, "99%"])
def test_a_column_of_nulls_is_refused(evaluate, task, column, allowed):
    rows = {"y": [0, 1], "p": [0, 1], column: [None, None]}
    with pytest.raises(DataError, match=f"'{column}' has no value in 2 rows"):
        evaluate(rows, task=task, models={"m": "p"}, max_missing={"target": allowed, "prediction": allowed})


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_one_row_is_enough_for_a_value(evaluate, task):
    result = evaluate({"y": [1], "a": [1], "b": [0]}, task=task, models={"a": "a", "b": "b"}, baseline="a")
    metric, expected = ("mae", [0, 1]) if task == "regression" else ("accuracy", [1, 0])
    assert [value(result, metric, model) for model in "ab"] == expected


@pytest.mark.parametrize("name", ["a b", "^.*$", "**", "a:b/c", "role:target", "évaluation", "1.10", "len", "rows"])
def test_any_name_serves_for_a_model_and_a_column(evaluate, name):
    rows = {"y": [1, 2, 3], name: [1, 2, 5], "q": [2, 3, 4]}
    result = evaluate(rows, task="regression", models={name: name, "q": "q"}, baseline="q", slices=[name])
    assert value(result, "mae", name) == pytest.approx(2 / 3)
    assert value(result, "mae", name, **{name: "5"}) == 2
