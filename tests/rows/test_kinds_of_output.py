"""One kind of output is never taken for another: labels for scores, probabilities for logits, lists for classes."""

import numpy as np
import polars as pl
import pytest
from scipy import special
from sklearn import metrics as sk

from evalflow.errors import ConfigError, DataError
from tests import helpers
from tests.helpers import value

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=300)
SCORE = special.expit(RANDOM.normal(2 * Y - 1))
ROWS = {"y": Y, "score": SCORE, "hard": (SCORE >= 0.5).astype(int)}


def binary(evaluate, model, rows=ROWS, **keys):
    return evaluate(rows, task="binary", models={"old": model, "new": "score"}, baseline="old", **keys)


@pytest.mark.parametrize(
    "metric", ["roc_auc", "gini", "average_precision", "ks", "recall_at_fpr(fpr=0.1)", "log_loss", "brier", "ece"]
)
def test_no_metric_on_scores_takes_hard_labels(evaluate, metric):
    with pytest.raises(ConfigError, match=r"'old'.*\{score: column\}"):
        binary(evaluate, "hard", gates=[{"metric": metric, "max_degradation": 0}])


@pytest.mark.parametrize(
    "hard",
    [ROWS["hard"] * 1.0, ROWS["hard"] * 2 - 1, ROWS["hard"] + 1, ROWS["hard"] * 100, Y * 0],
    ids=["floats", "signs", "1 and 2", "percent", "never positive"],
)
@pytest.mark.parametrize("keys", [{}, {"threshold": 0.3}], ids=str)
def test_hard_labels_in_any_coding_are_no_scores(evaluate, hard, keys):
    with pytest.raises(ConfigError, match=r"\{score: column\}"):
        binary(evaluate, "hard", ROWS | {"hard": hard}, metrics=["roc_auc"], **keys)


def test_hard_labels_are_no_probabilities_and_a_row_left_out_does_not_hide_them(evaluate):
    rows = ROWS | {"hard": [0.4, *ROWS["hard"][1:] * 1.0], "y": [None, *Y[1:].tolist()]}
    with pytest.raises(ConfigError, match=r"\{score: column\}"):
        binary(evaluate, {"probabilities": "hard"}, rows, metrics=["roc_auc"], max_missing={"target": 0.1})


def test_hard_labels_keep_their_own_metrics_and_get_no_default_on_scores(evaluate):
    result = binary(evaluate, "hard")
    assert value(result, "f1", "old") == pytest.approx(sk.f1_score(Y, ROWS["hard"]))
    assert [each.model for each in result.metrics if each.metric == "roc_auc"] == ["new"]


def test_the_form_score_takes_any_values(evaluate):
    result = binary(evaluate, {"score": "hard"}, metrics=["roc_auc"])
    assert value(result, "roc_auc", "old") == pytest.approx(sk.roc_auc_score(Y, ROWS["hard"]))


@pytest.mark.parametrize("scores", [SCORE.round(1), (SCORE * 4).round(), np.where(SCORE > 0.5, 0.8, 0.1)])
def test_coarse_scores_are_still_scores(evaluate, scores):
    result = binary(evaluate, "hard", ROWS | {"hard": scores}, metrics=["roc_auc"])
    assert value(result, "roc_auc", "old") == pytest.approx(sk.roc_auc_score(Y, scores))


def test_a_threshold_for_another_model_does_not_invert_labels(evaluate):
    with pytest.raises(ConfigError, match="like the target"):
        binary(evaluate, "hard", positive="0", threshold=0.4)


@pytest.mark.parametrize("model", ["hard", {"label": "hard"}, "truth"], ids=str)
def test_a_metric_s_threshold_on_labels_is_refused(evaluate, model):
    with pytest.raises(ConfigError, match="no threshold changes"):
        binary(evaluate, model, ROWS | {"truth": SCORE > 0.5}, metrics=["recall(threshold=0.99)"])


@pytest.mark.parametrize(
    "keys",
    [{"models": {"m": {"prediction": "truth", "threshold": 0.9}}}, {"models": {"m": "hard"}, "threshold": 0.9}],
    ids=["model", "evaluation"],
)
def test_a_threshold_that_nothing_uses_is_refused(evaluate, keys):
    with pytest.raises(ConfigError, match="would be ignored"):
        evaluate(ROWS | {"truth": SCORE > 0.5}, task="binary", **keys)


def test_the_evaluation_s_threshold_serves_the_models_with_scores(evaluate):
    result = binary(evaluate, {"label": "hard"}, threshold=0.8, metrics=["recall"])
    expected = [sk.recall_score(Y, ROWS["hard"]), sk.recall_score(Y, SCORE >= 0.8)]
    assert [value(result, "recall", model) for model in ("old", "new")] == pytest.approx(expected)


def test_classes_that_would_be_ignored_are_refused(evaluate):
    with pytest.raises(DataError, match="holds one number"):
        binary(evaluate, {"probabilities": "hard", "classes": [1, 0]}, ROWS | {"hard": 1 - SCORE})
    with pytest.raises(ConfigError, match="`classes` differs"):
        binary(evaluate, {"probabilities": {"0": "hard", "1": "score"}, "classes": ["a", "b"]})


@pytest.mark.parametrize("mode", ["point", "strict", "lenient"])
def test_inverted_scores_fail_a_gate_on_ks(mode):
    gates = [{"metric": "ks", "min": 0.3, "mode": mode}]
    result = helpers.evaluate(ROWS | {"inverted": 1 - SCORE}, task="binary", models={"m": "inverted"}, gates=gates)
    false_positive_rate, recall, _ = sk.roc_curve(Y, 1 - SCORE)
    assert value(result, "ks") == pytest.approx((recall - false_positive_rate).max(), abs=1e-12)
    assert result.status == "failed"


CLASS = RANDOM.integers(3, size=200)
LOGITS = RANDOM.normal(2 * np.eye(3)[CLASS])
SHARES = special.softmax(LOGITS, axis=1)


def of_logits(evaluate, table):
    rows = {"y": CLASS} | {f"z{index}": column for index, column in enumerate(table.T)}
    return evaluate(rows, task="multiclass", models={"m": {"logits": "z{class}"}}, metrics=["log_loss"])


@pytest.mark.parametrize(
    "table",
    [SHARES, SHARES.round(2), SHARES * 100, np.vstack([LOGITS[:1], SHARES[1:]])],
    ids=["exact", "rounded", "percent", "one odd row"],
)
def test_probabilities_are_no_logits(evaluate, table):
    with pytest.raises(DataError, match="under `probabilities`"):
        of_logits(evaluate, table)


def test_probabilities_in_a_list_or_in_one_column_are_no_logits():
    with pytest.raises(DataError, match="under `probabilities`"):
        helpers.evaluate({"y": CLASS, "z": SHARES}, task="multiclass", models={"m": {"logits": "z"}})
    with pytest.raises(DataError, match="under `probabilities`"):
        helpers.evaluate(ROWS, task="binary", models={"m": {"logits": "score"}})


@pytest.mark.parametrize(
    "table", [LOGITS, np.log(SHARES), LOGITS - LOGITS.min(), 0 * LOGITS, np.vstack([SHARES[:1], LOGITS[1:]])]
)
def test_true_logits_are_read(evaluate, table):
    expected = sk.log_loss(CLASS, special.softmax(table, axis=1))
    assert value(of_logits(evaluate, table), "log_loss") == pytest.approx(expected)


@pytest.mark.parametrize(
    "labels",
    [
        ['["a", "b"]', '["a"]'],
        ["['a']", "['b']"],
        ["[a, b]", "[a]"],
        ["{a,b}", "{b}"],
        ["[0 1 1]", "[1 0 0]"],
        ["[0, 1]", "[1, 0]"],
        ["('a', 'b')", "('a',)"],
        ['c("a", "b")', "a"],
        ["[]", "[3]"],
        ["a|b", "a", "b"],
        ["a, b", "a", "b"],
    ],
    ids=lambda labels: labels[0],
)
def test_lists_of_labels_are_no_classes(evaluate, labels):
    with pytest.raises(DataError, match="multilabel"):
        evaluate({"y": labels, "p": labels[::-1]}, task="multiclass", models={"m": "p"})


def test_a_model_that_predicts_lists_is_refused(evaluate):
    with pytest.raises(DataError, match=r"Column 'p' holds lists"):
        evaluate({"y": ["a", "b"], "p": ['["a", "b"]', "b"]}, task="multiclass", models={"m": "p"})


@pytest.mark.parametrize(
    "labels",
    [["[0,10]", "(10,20]"], ["[0, 9]", "[10, 19]"], ["[UNK]", "(not set)"], ["Food, drink", "Food"], ["1", "1,5", "5"]],
    ids=lambda labels: labels[0],
)
def test_labels_that_only_look_like_lists_are_classes(labels):
    assert value(helpers.evaluate({"y": labels, "p": labels}, task="multiclass", models={"m": "p"}), "accuracy") == 1


@pytest.mark.parametrize(("task", "key"), [("binary", "exposure"), ("forecast", "exposure"), ("forecast", "frequency")])
def test_a_column_role_that_the_task_cannot_use_is_refused(task, key):
    with pytest.raises(ConfigError, match=f"`{key}` is for .*not for {task}"):
        helpers.evaluate(pl.DataFrame(ROWS), task=task, models={"m": "score"}, **{key: "hard"})


@pytest.mark.parametrize("model", ["y", "Y", {"label": "y"}, {"score": "y"}], ids=str)
def test_no_gate_judges_the_target_as_a_model(model):
    with pytest.raises(ConfigError, match="the target's own column"):
        helpers.evaluate(ROWS, task="binary", models={"m": model}, gates=[{"metric": "accuracy", "min": 0.9}])
