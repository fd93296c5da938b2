"""How labels and class probabilities are read in a multiclass task."""

import math

import numpy as np
import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError
from tests import helpers
from tests.helpers import value

LABELLED = {"task": "multiclass", "models": {"m": "p"}}
BY_PATTERN = {"task": "multiclass", "models": {"m": {"probabilities": "p_{class}"}}}
CLASSES = ["low", "mid", "high"]  # not in alphabetical order
SURE = np.eye(3) * 0.7 + 0.1


def columns(prefix, numbers, classes=CLASSES):
    return {f"{prefix}_{label}": np.asarray(numbers)[:, index] for index, label in enumerate(classes)}


@pytest.mark.parametrize(
    "model",
    [
        {"probabilities": "p_{class}"},
        {"probabilities": {"high": "p_high", "low": "p_low", "mid": "p_mid"}},
        {"logits": "z_{class}"},
        {"logits": {"high": "z_high", "low": "z_low", "mid": "z_mid"}},
    ],
    ids=str,
)
def test_columns_are_matched_to_classes_by_name(evaluate, model):
    rows = {"y": CLASSES} | columns("p", SURE) | columns("z", np.log(SURE) + 1000)
    result = evaluate(rows, task="multiclass", models={"m": model})
    assert (value(result, "log_loss"), value(result, "accuracy")) == pytest.approx((0.223144, 1), abs=1e-6)


@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float64, 3), pl.Array(pl.Float32, 3)])
@pytest.mark.parametrize(("y", "classes"), [(CLASSES, {"classes": CLASSES}), ([0, 1, 2], {})])
@pytest.mark.parametrize(("role", "numbers"), [("probabilities", SURE), ("logits", np.log(SURE))])
def test_lists_are_in_the_order_of_classes(dtype, y, classes, role, numbers):
    rows = {"y": y, "p": pl.Series(numbers.tolist(), dtype=dtype)}
    result = helpers.evaluate(rows, task="multiclass", models={"m": {role: "p", **classes}})
    assert value(result, "log_loss") == pytest.approx(0.223144, abs=1e-6)


def test_ten_comes_after_nine_in_a_list():
    rows = {"y": range(12), "p": np.eye(12)}
    assert value(helpers.evaluate(rows, task="multiclass", models={"m": {"probabilities": "p"}}), "accuracy") == 1


@pytest.mark.parametrize(
    ("lists", "classes", "message"),
    [
        (SURE.tolist(), {}, "target also has.*set `classes`"),
        (SURE.tolist(), {"classes": [*CLASSES, "top"]}, "does not have 4 numbers"),
        ([[0.8, 0.1, 0.1], [0.5, 0.5], [0.1, 0.1, 0.8]], {"classes": CLASSES}, "does not have 3 numbers in 1 row"),
        ([[0.8, 0.1, 0.1], [0.5, 0.5, None], None], {"classes": CLASSES}, "has no value in 2 rows"),
        ([0.8, 0.1, 0.1], {"classes": CLASSES}, "'p'.*list"),
    ],
)
def test_lists_that_do_not_fit_are_refused(lists, classes, message):
    with pytest.raises(DataError, match=message):
        helpers.evaluate({"y": CLASSES, "p": lists}, task="multiclass", models={"m": {"probabilities": "p", **classes}})


def test_a_class_without_a_column_is_refused(evaluate):
    with pytest.raises(DataError, match="'high'"):
        evaluate({"y": CLASSES, "p_low": [0.5] * 3, "p_mid": [0.5] * 3}, **BY_PATTERN)


def test_a_class_that_the_data_lack_can_still_be_predicted(evaluate):
    result = evaluate({"y": ["low", "mid", "mid"]} | columns("p", SURE), **BY_PATTERN)
    assert value(result, "accuracy") == pytest.approx(2 / 3)


def test_a_stray_column_that_fits_the_pattern_is_no_class(evaluate):
    rows = {"y": CLASSES, "p_value": [0.9] * 3, "p_note": ["x"] * 3} | columns("p", SURE)
    assert value(evaluate(rows, **BY_PATTERN), "accuracy") == 1


def test_a_stray_column_beside_an_absent_class_is_refused(evaluate):
    rows = {"y": ["low", "mid", "mid"], "p_value": [0.9] * 3} | columns("p", SURE)
    with pytest.raises(DataError, match=r"sum to 1.*`classes`"):
        evaluate(rows, **BY_PATTERN)


def test_among_numbered_classes_a_word_is_no_class(evaluate):
    rows = {"y": [0, 1, 2], "z_max": [9.0] * 3} | columns("z", np.log(SURE), range(3))
    assert value(evaluate(rows, task="multiclass", models={"m": {"logits": "z_{class}"}}), "accuracy") == 1


def test_of_tied_classes_a_list_s_first_is_predicted_and_among_columns_the_first_by_name():
    tied = [[0.4, 0.2, 0.4]]
    models = {"list": {"probabilities": "all", "classes": CLASSES}, "columns": {"probabilities": "p_{class}"}}
    result = helpers.evaluate({"y": ["low"], "all": tied} | columns("p", tied), task="multiclass", models=models)
    assert [value(result, "accuracy", model) for model in models] == [1, 0]


def test_two_models_may_have_overlapping_patterns(evaluate):
    rows = {"y": CLASSES} | columns("p", SURE) | columns("p_new", SURE[::-1])
    models = {"old": {"probabilities": "p_{class}"}, "new": {"probabilities": "p_new_{class}"}}
    result = evaluate(rows, task="multiclass", models=models)
    assert [value(result, "accuracy", model) for model in models] == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize("names", [("P_Low", "P_Mid", "P_High"), ("p_LOW", "p_MID", "p_HIGH")])
def test_a_pattern_matches_in_any_letter_case(evaluate, names):
    assert value(evaluate({"y": CLASSES} | dict(zip(names, SURE, strict=True)), **BY_PATTERN), "accuracy") == 1


def test_rounding_may_explain_a_sum_that_is_not_1(evaluate):
    result = evaluate({"y": CLASSES} | columns("p", [[0.34, 0.33, 0.32]] * 3), **BY_PATTERN)
    assert value(result, "log_loss") == pytest.approx(-math.log(0.34 * 0.33 * 0.32) / 3)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0.8, 0.7, 0.5], "does not sum to 1"),
        ([0.3412, 0.3312, 0.3176], "does not sum to 1"),
        ([0.0, 0.0, 0.0], "does not sum to 1"),
        ([1.2, -0.1, -0.1], "is negative"),
        ([0.5, 0.5, math.nan], "has no value"),
        ([0.5, 0.5, math.inf], "does not sum to 1"),
    ],
)
def test_numbers_that_are_no_probabilities_are_refused(evaluate, row, message):
    with pytest.raises(DataError, match=f"{message} in 1 row"):
        evaluate({"y": CLASSES} | columns("p", [*SURE[:2], row]), **BY_PATTERN)


def test_a_logit_of_minus_infinity_masks_a_class(evaluate):
    settings = {"task": "multiclass", "models": {"m": {"logits": "z_{class}"}}}
    rows = {"y": ["low", "mid"]} | columns("z", [[0, 0, -math.inf]] * 2)
    assert value(evaluate(rows, **settings), "log_loss") == pytest.approx(math.log(2))
    with pytest.raises(DataError, match="is infinite in 1 row"):
        evaluate(rows | {"z_high": [math.inf, 0.5]}, **settings)


def test_top_k_ties_share_the_credit(evaluate):
    rows = {"y": ["low", "low", "high"]} | columns("p", np.full((3, 3), 1 / 3))
    result = evaluate(rows, metrics=["top_k_accuracy(k=1)"], **BY_PATTERN)
    assert value(result, "top_k_accuracy(k=1)") == pytest.approx(1 / 3)


def test_a_predicted_class_that_the_target_lacks_is_wrong(evaluate):
    assert value(evaluate({"y": list("aabb"), "p": list("acbc")}, **LABELLED), "accuracy") == 0.5


def test_a_class_that_is_never_predicted_counts_and_is_named(evaluate):
    result = evaluate({"y": list("aab"), "p": list("aaa")}, **LABELLED)
    assert (value(result, "f1_macro"), value(result, "precision_macro")) == pytest.approx((0.4, 1 / 3))
    assert any("never predict" in each.message and "b" in each.message for each in result.findings)


@pytest.mark.parametrize(
    ("y", "p", "accuracy"),
    [
        ([1, 0, 2], [1.0, 0.0, 2.0], 1),
        (["TRUE", "maybe"], ["true", "maybe"], 1),
        (["007", "1"], ["7", "1"], 0.5),
        (["007"], ["7"], 0),
        ([0, 1, 0, 2], np.round([-0.2, 1.1, 0.1, 2]), 1),
        ([1, 20], ["1.000000000000000000e+00", "2.000000000000000000e+01"], 1),
        ([0.1, 0.7], pl.Series([0.1, 0.7], dtype=pl.Float32), 1),
        (["1.10", "1.1"], ["1.1", "1.1"], 0.5),
    ],
)
def test_labels_are_equal_where_people_take_them_to_be(evaluate, y, p, accuracy):
    assert value(evaluate({"y": y, "p": p}, **LABELLED), "accuracy") == accuracy


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        (["cat", "dog"], ["Cat", "dog"], "letter case"),
        (["cat", "dog"], [0, 1], "none is among the target's"),
        ([0, 1, 2], [0.0, 0.93, 2.0], r"fractions \(0.93\)"),
        ([0, 1, 2], ["0", "NA", "2"], "'p' has no value in 1 row"),
        (list("aab"), ["a", "NA", "b"], "'p' has no value in 1 row"),
        (["a", "NA", "b"], list("aab"), "'y' has no value in 1 row"),
        (["a", "nan", "b"], ["a", "nan", "b"], "'y' has no value in 1 row"),
        (list("aab"), ["a", None, "b"], "'p' has no value in 1 row"),
    ],
)
def test_labels_that_do_not_fit_are_refused(evaluate, y, p, message):
    with pytest.raises(DataError, match=message):
        evaluate({"y": y, "p": p}, **LABELLED)


def test_a_column_of_measurements_is_no_target():
    with pytest.raises(DataError, match="distinct values"):
        helpers.evaluate({"y": np.arange(20_000) / 7, "p": np.zeros(20_000)}, **LABELLED)


def test_labels_have_no_log_loss(evaluate):
    rows = {"y": list("abc"), "p": list("abc")}
    assert "log_loss" not in evaluate(rows, **LABELLED).metric_info
    with pytest.raises(ConfigError, match=r"log_loss needs.*probabilities"):
        evaluate(rows, metrics=["log_loss"], **LABELLED)


def test_a_star_stands_for_each_class(evaluate):
    result = evaluate({"y": ["a, b", "a, b", "c"], "p": ["a, b", "c", "c"]}, metrics=["recall(class=*)"], **LABELLED)
    assert {each.metric: each.value for each in result.metrics} == {'recall(class="a, b")': 0.5, "recall(class=c)": 1}


def test_a_decimal_s_scale_is_no_part_of_its_label():
    rows = {"y": [1.5, 20], "p": pl.Series([1.5, 20]).cast(pl.Decimal(5, 2))}
    assert value(helpers.evaluate(rows, **LABELLED), "accuracy") == 1
