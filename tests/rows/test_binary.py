"""How labels and scores are read in a binary task."""

import math

import polars as pl
import pytest
from scipy.special import expit

from evalflow.errors import ConfigError, DataError
from tests import helpers
from tests.helpers import record, value

SCORED = {"task": "binary", "models": {"m": "p"}}
LABELLED = {"task": "binary", "models": {"m": {"label": "p"}}}
FALLING = [0.9, 0.8, 0.2, 0.1]


def test_positive_names_the_class(evaluate):
    rows = {"y": ["fraud", "fraud", "ok", "ok"], "p": FALLING}
    assert value(evaluate(rows, positive="fraud", **SCORED), "roc_auc") == 1
    with pytest.raises(ConfigError, match=r"fraud, ok.*`positive`"):
        evaluate(rows, **SCORED)
    with pytest.raises(ConfigError, match=r"'frud'.*fraud, ok"):
        evaluate(rows, positive="frud", **SCORED)


@pytest.mark.parametrize(
    ("yes", "no"), [(1, 0), (1, -1), (1.0, 0.0), (True, False), ("TRUE", "False"), ("Yes", "no"), (" 1", "0 ")]
)
def test_usual_labels_need_no_positive(evaluate, yes, no):
    assert value(evaluate({"y": [yes, yes, no, no], "p": FALLING}, **SCORED), "roc_auc") == 1


@pytest.mark.parametrize(
    ("labels", "positive"), [((0, 1), 0), ((False, True), False), (("no", "yes"), "no"), ((2, 1), 2)]
)
def test_positive_may_be_the_lower_label(evaluate, labels, positive):
    rows = {"y": [labels[0]] * 2 + [labels[1]] * 2, "p": FALLING}
    result = evaluate(rows, positive=positive, **SCORED)
    assert (value(result, "roc_auc"), value(result, "accuracy")) == (1, 1)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["ok", "unused", "fraud"])])
def test_categories_are_labels(dtype):
    rows = pl.DataFrame({"y": ["fraud", "fraud", "ok"], "p": ["fraud", "ok", "ok"]}).cast(dtype)
    assert value(helpers.evaluate(rows, positive="fraud", **SCORED), "recall") == 0.5


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.Float32, pl.Decimal(4, 2), pl.Boolean])
def test_labels_of_any_numeric_type(dtype):
    rows = pl.DataFrame({"y": [1, 1, 0], "p": [1, 0, 0]}).cast(dtype)
    assert [value(helpers.evaluate(rows, **each), "recall") for each in (SCORED, LABELLED)] == [0.5, 0.5]


def test_inverted_scores_are_never_flipped(evaluate):
    result = evaluate({"y": [0, 0, 1, 1], "p": FALLING}, **SCORED)
    assert value(result, "roc_auc") == 0
    assert any("positive" in each.message for each in result.findings)


@pytest.mark.parametrize(("labels", "positive"), [((1, 2), 2), ((1, 2), 1), ((-1, 1), 1), ((0, 1), 0)])
def test_numeric_labels_are_not_taken_for_scores(evaluate, labels, positive):
    rows = {"y": labels * 2, "p": labels * 2}
    with pytest.raises(ConfigError, match=r"label:.*threshold:"):
        evaluate(rows, positive=positive, **SCORED)
    assert value(evaluate(rows, positive=positive, **LABELLED), "accuracy") == 1


@pytest.mark.parametrize(
    ("y", "p"), [([1, 0], [1.0, 0.0]), (["TRUE", "FALSE"], ["true", "false"]), ([1, 0], [True, False])]
)
def test_spellings_of_one_label_are_equal(evaluate, y, p):
    assert value(evaluate({"y": y, "p": p}, **LABELLED), "accuracy") == 1


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        (["a", "b", "c"], ["a", "b", "a"], "3 labels.*multiclass"),
        (["a", "b", "a"], ["a", "c", "a"], "'p' has the labels a, c"),
        (["a", "A", "b"], ["a", "a", "b"], "letter case"),
        (["a", "b", "NA"], ["a", "b", "b"], "'y' has no value in 1 row"),
        (["a", "b", "b"], ["a", "b", "NA"], "'p' has no value in 1 row"),
    ],
)
def test_stray_labels_are_refused(evaluate, y, p, message):
    with pytest.raises(DataError, match=message):
        evaluate({"y": y, "p": p}, positive="a", **SCORED)


def test_a_stray_word_among_scores_is_named(evaluate):
    with pytest.raises(DataError, match="timeout"):
        evaluate({"y": [0, 1] * 10, "p": [f"0.{each + 11}" for each in range(19)] + ["timeout"]}, **SCORED)


def test_a_slice_with_one_class_has_a_log_loss_and_no_auc(evaluate):
    result = evaluate({"y": [1, 1, 0], "p": [0.9, 0.8, 0.1], "g": ["a", "a", "b"]}, slices=["g"], **SCORED)
    assert "no negatives" in record(result, "roc_auc", g="a").undefined
    assert value(result, "log_loss", g="a") == pytest.approx(0.164252, abs=1e-6)


@pytest.mark.parametrize(
    ("y", "positive", "accuracy"), [(0, {}, 0.25), (1, {}, 0.75), ("ok", {"positive": "bad"}, 0.25)]
)
def test_a_dataset_with_one_class_is_evaluated(evaluate, y, positive, accuracy):
    result = evaluate({"y": [y] * 4, "p": [0.9, 0.8, 0.7, 0.1]}, **positive, **SCORED)
    assert (value(result, "accuracy"), value(result, "roc_auc")) == (accuracy, None)


def test_tied_scores_are_one_threshold(evaluate):
    result = evaluate({"y": [1, 0, 0, 0, 0], "p": [0.5] * 5}, **SCORED)
    assert (value(result, "average_precision"), value(result, "roc_auc")) == pytest.approx((0.2, 0.5))


@pytest.mark.parametrize(
    "scores", [[40, 41, 42, 43], [0.0001, 0.0002, 0.0003, 0.0004], [1e-300, 2e-300, 3e-300, 4e-300]]
)
def test_scores_of_any_size_are_ranked(evaluate, scores):
    assert value(evaluate({"y": [0, 0, 1, 1], "p": scores}, **SCORED), "roc_auc") == 1


def test_scores_outside_0_and_1_are_no_probabilities(evaluate):
    rows = {"y": [0, 0, 1, 1], "p": [40, 41, 42, 43]}
    assert {each.metric for each in evaluate(rows, **SCORED).metrics} == {"roc_auc", "average_precision"}
    with pytest.raises(DataError, match=r"log_loss.*40 to 43"):
        evaluate(rows, metrics=["log_loss"], **SCORED)
    with pytest.raises(ConfigError, match="set `threshold`"):
        evaluate(rows, metrics=["accuracy"], **SCORED)
    with pytest.raises(DataError, match=r"outside \[0, 1\]"):
        evaluate(rows, task="binary", models={"m": {"probabilities": "p"}})
    assert value(evaluate(rows, threshold=42, **SCORED), "accuracy") == 1


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_log_loss_clips_alike_for_every_type(evaluate, dtype):
    rows = pl.DataFrame({"y": [0, 1], "p": pl.Series([1, 1], dtype=dtype)})
    assert value(evaluate(rows, task="binary", models={"m": {"score": "p"}}), "log_loss") == pytest.approx(
        18.021827, abs=1e-6
    )


def test_a_score_at_the_threshold_is_positive(evaluate):
    assert value(evaluate({"y": [1, 1, 0], "p": [0.5, 0.9, 0.1]}, **SCORED), "recall") == 1


def test_a_float32_score_at_the_threshold_is_positive(evaluate):
    rows = pl.DataFrame({"y": [1, 1, 0], "p": pl.Series([0.7, 0.9, 0.1], dtype=pl.Float32)})
    assert value(evaluate(rows, threshold=0.7, **SCORED), "recall") == 1


def test_a_metric_s_threshold_beats_a_model_s_which_beats_the_evaluation_s(evaluate):
    rows = {"y": [1] * 4, "p": [0.1, 0.3, 0.6, 0.8], "q": [0.1, 0.3, 0.6, 0.8]}
    models, ids = {"plain": "p", "own": {"prediction": "q", "threshold": 0.7}}, ["recall", "recall(threshold=0)"]
    result = evaluate(rows, task="binary", models=models, threshold=0.2, metrics=ids)
    assert [value(result, each, model) for each in ids for model in models] == [0.75, 0.25, 1, 1]


@pytest.mark.parametrize("given", [{"threshold": 0}, {"threshold": 2}, {"metrics": ["recall(threshold=0)"]}], ids=str)
def test_a_threshold_on_logits_is_a_probability(evaluate, given):
    with pytest.raises(ConfigError, match="probability"):
        evaluate({"y": [1, 0], "p": [3, -3]}, task="binary", models={"m": {"logits": "p"}}, **given)


def test_a_probability_of_1_is_in_the_last_bin(evaluate):
    assert value(evaluate({"y": [1, 0], "p": [0.92, 1.0]}, metrics=["ece"], **SCORED), "ece") == pytest.approx(0.46)


@pytest.mark.parametrize("y", [[1, 1, 1, 1, 0, 0, 0, 0], [0, 1] * 4])
def test_ties_stay_in_one_hosmer_lemeshow_group(evaluate, y):
    assert value(evaluate({"y": y, "p": [0.5] * 8}, metrics=["hosmer_lemeshow"], **SCORED), "hosmer_lemeshow") is None


LOG_ODDS = [2.0, -0.5, 0.25, -1.0]
YES = expit(LOG_ODDS)
FORMS = {
    "y": ["yes", "yes", "no", "no"],
    "p_yes": YES,
    "p_no": 1 - YES,
    "z": LOG_ODDS,
    "z_yes": [each + 7 for each in LOG_ODDS],
    "z_no": [7.0] * 4,
}
LISTS = {
    "pair": [[1 - each, each] for each in YES],
    "reversed": [[each, 1 - each] for each in YES],
    "z_pair": [[0.0, each] for each in LOG_ODDS],
}


def assert_reads_the_forms(result):
    log_loss = -(math.log(YES[0] * YES[1] * (1 - YES[2]) * (1 - YES[3]))) / 4
    found = [value(result, each) for each in ("log_loss", "roc_auc", "accuracy")]
    assert found == pytest.approx([log_loss, 0.75, 0.5])


@pytest.mark.parametrize(
    "model",
    [
        "p_yes",
        {"prediction": "p_yes"},
        {"probabilities": "p_yes"},
        {"probabilities": "p_{class}"},
        {"probabilities": {"yes": "p_yes", "no": "p_no"}},
        {"probabilities": {"yes": "p_yes"}},
        {"logits": "z"},
        {"logits": "z_{class}"},
        {"logits": {"no": "z_no", "yes": "z_yes"}},
    ],
    ids=str,
)
def test_every_form_of_columns(evaluate, model):
    assert_reads_the_forms(evaluate(FORMS, task="binary", models={"m": model}))


@pytest.mark.parametrize(
    "model",
    [{"probabilities": "pair"}, {"probabilities": "reversed", "classes": ["yes", "no"]}, {"logits": "z_pair"}],
    ids=str,
)
def test_every_form_of_lists(model):
    assert_reads_the_forms(helpers.evaluate(FORMS | LISTS, task="binary", models={"m": model}))


def test_a_model_of_labels_is_compared_with_one_of_scores(evaluate):
    rows = {"y": [1, 1, 0, 0], "p": FALLING, "rule": [True, False, False, False]}
    gate = {"metric": "roc_auc", "min": 0.5}
    result = evaluate(rows, task="binary", models={"m": "p", "rule": "rule"}, baseline="m", gates=[gate])
    assert helpers.comparison(result, "accuracy").value == -0.25
    assert result.status == "failed" and "labels, not scores" in result.gates[0].message


def test_ones_and_zeros_are_not_taken_for_scores_of_the_class_false(evaluate):
    with pytest.raises(ConfigError, match="label:"):
        evaluate({"y": [False, True], "p": [0, 1]}, positive=False, **SCORED)


@pytest.mark.parametrize("positive", [True, False])
def test_columns_0_and_1_serve_a_boolean_target(evaluate, positive):
    rows, models = {"y": [True, False], "p_1": [0.8, 0.3], "p_0": [0.2, 0.7]}, {"m": {"probabilities": "p_{class}"}}
    assert value(evaluate(rows, task="binary", positive=positive, models=models), "brier") == pytest.approx(0.065)
