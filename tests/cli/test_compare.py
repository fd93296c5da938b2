import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk

import evalflow
from tests.helpers import comparison, value

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(0, 2, 200)
OLD, NEW = (1 / (1 + np.exp(-gap * (Y - 0.5) - RANDOM.normal(size=200))) for gap in (2, 0.5))
KINDS = np.array(["cat", "dog", "eel"])[RANDOM.integers(0, 3, 200)]
CHANCES = RANDOM.dirichlet([1, 1, 1], 200)


def compare(*arguments, **keys):
    return evalflow.compare(*arguments, **keys).evaluations[0]


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.Series, pl.Series, lambda each: each[:, None]])
def test_the_first_model_is_the_baseline(form):
    result = compare(form(Y), {"old": form(OLD), "new": form(NEW)})
    assert (result.task, result.baseline) == ("binary", "old")
    assert comparison(result, "roc_auc").value == pytest.approx(sk.roc_auc_score(Y, NEW) - sk.roc_auc_score(Y, OLD))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_data_holds_further_columns_and_none_is_overwritten(frame):
    weight = np.linspace(1, 2, 200)
    result = compare(Y, {"m": OLD}, data=frame({"y": KINDS, "m": NEW}), slices=["y"], weight=weight)
    cats = KINDS == "cat"
    assert value(result, "brier", y="cat") == pytest.approx(np.average((OLD - Y)[cats] ** 2, weights=weight[cats]))
    assert value(compare(Y, {"m": "m"}, data=frame({"m": NEW})), "roc_auc") == pytest.approx(sk.roc_auc_score(Y, NEW))


def test_a_matrix_of_probabilities_is_in_scikit_learns_order_unless_named():
    expected = pytest.approx(sk.log_loss(KINDS, CHANCES))
    named = pd.DataFrame(CHANCES, columns=["cat", "dog", "eel"]).iloc[:, ::-1]
    listed = {"probabilities": CHANCES[:, ::-1], "classes": np.array(["eel", "dog", "cat"])}
    for given in CHANCES, CHANCES.tolist(), named, listed:
        assert value(compare(KINDS, {"m": given}), "log_loss") == expected
    assert value(compare(Y, {"m": np.c_[1 - OLD, OLD]}), "roc_auc") == pytest.approx(sk.roc_auc_score(Y, OLD))


@pytest.mark.parametrize(
    ("y", "predicted", "keys", "task"),
    [
        ([1.5, 2, 3], [1, 2, 3], {}, "regression"),
        ([1, 2, 3], [1, 2.5, 3], {}, "regression"),
        ([1, 2, 3], [1, 3, 3], {}, "multiclass"),
        ([1, 2, 3], [1, 3, 3], {"gates": [{"metric": "mae", "max": 1}]}, "regression"),
        ([1, 2, 3], [1, 2.5, 3], {"metrics": ["poisson_deviance"]}, "count"),
        (["a", "b", "c"], ["a", "b", "b"], {}, "multiclass"),
    ],
)
def test_the_values_and_the_metrics_tell_the_task(y, predicted, keys, task):
    assert compare(y, {"m": predicted}, **keys).task == task


def test_a_model_may_have_several_arrays():
    form = {"prediction": OLD, "lower": OLD - 0.3, "upper": OLD + 0.3, "level": 0.8}
    assert value(compare(NEW, {"m": form}), "coverage") == pytest.approx(np.mean(abs(NEW - OLD) <= 0.3))


@pytest.mark.parametrize(
    ("y", "predicted", "cause"),
    [
        (Y, OLD[:-1], "199 rows"),
        (pd.Series(Y), pd.Series(OLD).sample(frac=1, random_state=0), "different pandas indexes"),
        (np.where(KINDS == "eel", "dog", KINDS), CHANCES, "which is which"),
        (Y, np.zeros((200, 2, 2)), "3 dimensions"),
    ],
    ids=["length", "index", "classes", "shape"],
)
def test_arrays_that_may_not_match_are_refused(y, predicted, cause):
    with pytest.raises(evalflow.DataError, match=cause):
        compare(y, {"m": predicted})


def test_pytest_shows_the_failed_checks_with_their_numbers(tmp_path):
    (tmp_path / "test_model.py").write_text(
        "import evalflow\n\ndef test_it():\n"
        "    gates = [{'metric': 'mae', 'max': 0.5}, {'metric': 'mae', 'max': 9}]\n"
        "    evalflow.compare([1.5, 2.5, 3.5], {'m': [2.5, 4.5, 6.5]}, gates=gates[1:]).raise_for_status()\n"
        "    evalflow.compare([1.5, 2.5, 3.5], {'m': [2.5, 4.5, 6.5]}, gates=gates).raise_for_status()\n"
    )
    shown = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "test_model.py:6: AssertionError" in shown and "mae is 2 " in shown and "above the maximum 0.5" in shown


def test_what_a_mask_hides_is_missing():
    masked = np.ma.masked_greater(OLD, 0.9)
    with pytest.raises(evalflow.DataError, match="has no value"):
        compare(Y, {"m": masked})
    result = compare(np.ma.array(Y, mask=masked.mask), {"m": OLD}, max_missing={"target": "50%"})
    assert value(result, "roc_auc") == pytest.approx(sk.roc_auc_score(Y[OLD <= 0.9], OLD[OLD <= 0.9]))


@pytest.mark.parametrize("form", [np.asarray, lambda each: {"scores": {"judge": each}}])
def test_scores_need_no_target(form):
    models = {"old": form(OLD), "new": form(NEW)}
    result = compare(None, models, task="scores", scores={"judge": "higher"})
    assert comparison(result, "mean(of=judge)").value == pytest.approx(NEW.mean() - OLD.mean())
    with pytest.raises(evalflow.ConfigError, match="name the task"):
        compare(None, models)


def test_tags_as_scikit_learn_gives_them():
    truth = np.c_[Y, OLD > 0.5, NEW > 0.5] * 1
    expected = sk.f1_score(truth, CHANCES > 0.5, average="micro")
    of_each_tag = [np.c_[1 - each, each] for each in CHANCES.T]
    named = pd.DataFrame(truth, columns=["c", "a", "b"])
    sets = [
        [{tag for tag, has in zip("cab", row, strict=True) if has} for row in rows] for rows in (truth, CHANCES > 0.5)
    ]
    for y, predicted in (truth, of_each_tag), (named, CHANCES), sets:
        assert value(compare(y, {"m": predicted}), "f1_micro") == pytest.approx(expected)
