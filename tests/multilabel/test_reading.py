"""Tags as people save them are read rightly, or refused with the remedy."""

import json

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.errors import ConfigError, DataError
from evalflow.sources import open_dataset
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import DatasetSpec
from tests.helpers import evaluate, value
from tests.multilabel.support import saved, tagged, values_of

AWKWARD = [["a, b", "it's", 'say "hi"'], [], ["é😀", "[x]", "back\\slash", "NA"], [f"long tag {n}" for n in range(12)]]


def read(folder, cells, **keys):
    spec = DatasetSpec(path=[str(saved(folder, tags=cells, row=range(len(cells))))], **keys)
    wanted = Wanted("tags", "labels")
    return open_dataset("d", spec, [wanted], scratch=folder).frame.collect()[wanted.alias].to_list()


@pytest.mark.parametrize(
    "write",
    [json.dumps, str, np.array, tuple, lambda tags: list(np.array(tags)), lambda tags: repr(np.array(tags, object))],
    ids=["json", "python", "numpy", "tuple", "numpy scalars", "repr of an array"],
)
def test_lists_as_programs_print_them(write, tmp_path):
    assert read(tmp_path, [str(write(tags)) for tags in AWKWARD]) == AWKWARD


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["[ 1 20]", "[3]", "[]", "[1. 0.]"], [["1", "20"], ["3"], [], ["1", "0"]]),
        (["[sci fi, war]", "[sci fi]"], [["sci fi", "war"], ["sci fi"]]),
        (['{war,"sci fi"}', "{}", "set()"], [["war", "sci fi"], [], []]),
        (['c("a", "b")', "a", "character(0)"], [["a", "b"], ["a"], []]),
        (["[]", None, "NA", "nan"], [[], None, None, None]),
        (["[]", "[]"], [[], []]),
        (['["a", null]'], [["a", None]]),
    ],
    ids=lambda each: str(each[0]),
)
def test_other_lists(cells, expected, tmp_path):
    assert read(tmp_path, cells) == expected


@pytest.mark.parametrize("separator", ["|", ",", " "])
def test_joined_tags_are_read_once_their_separator_is_named(separator, tmp_path):
    cells = [f"a{separator} b", None, "c", "NA", "(none)"]
    with pytest.raises(DataError, match=r"line 2, column 'tags'.* may be one label or several.*`list_separator"):
        read(tmp_path, cells)
    assert read(tmp_path, cells, list_separator=separator) == [["a", "b"], [], ["c"], None, ["(none)"]]
    with pytest.raises(DataError, match="no cell of the column has the `list_separator`"):
        read(tmp_path, ["a;b", "c"], list_separator=separator)
    with pytest.raises(DataError, match="cannot be told apart"):
        read(tmp_path, cells, list_separator=separator, missing=["NA"])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (str(np.arange(2000)), "shortened"),
        (str(np.arange(2000).astype(str)), "not a list of labels"),
        ("['a', 'b'", "not a list of labels"),
        ('[{"label": "a", "score": 0.9}]', "not a list of labels"),
        ('[["a"], ["b"]]', "not a list of labels"),
        ("[a b]", "one label or several"),
        ("[a|b]", "one label or several"),
    ],
    ids=lambda each: each[:12],
)
def test_doubtful_cells_are_refused(cell, message, tmp_path):
    with pytest.raises(DataError, match=f"line 3.*{message}"):
        read(tmp_path, ["[]", cell])


def test_the_remedy_for_lists_as_classes_works(tmp_path):
    records = [{"y": ["red", "big"], "p": ["red", "red"]}, {"y": ["red"], "p": []}, {"y": [], "p": ["big"]}]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    for rows in path, records:
        with pytest.raises(DataError, match="multilabel"):
            evaluate(rows, task="multiclass", models={"m": "p"})
        assert value(tagged(rows), "f1_micro") == pytest.approx(2 / 5)


def test_an_empty_list_is_a_value_and_a_blank_is_none():
    rows = {"y": [["a"], ["a"], ["a"], None], "p": [["a"], [], None, ["a"]]}
    with pytest.raises(DataError, match=r"no tags are written as \[\], has no value in 1 row"):
        tagged(rows)
    result = tagged(rows, max_missing={"target": 0.3, "prediction": 0.3})
    assert (result.rows, value(result, "recall_micro")) == (2, 0.5)


@pytest.mark.parametrize(
    ("y", "p", "recall"),
    [
        ([[1, 2], [2]], [["1.0"], ["2"]], 2 / 3),
        ([[0, 1], [1], []], [[0, 1], [0, 1], [0, 1]], 1),  # the tags 0 and 1
        ([[0, 1], [1, 0]], [[0, 1], [0, 1]], 0.5),  # a place for each tag
        ([["a", "b"], ["b"]], ["a", "b"], 2 / 3),
        ([["e\u0301"], ["b"]], [["é "], [""]], 0.5),
    ],
    ids=str,
)
def test_what_the_items_mean(y, p, recall):
    assert value(tagged({"y": y, "p": p}, intervals=False), "recall_micro") == pytest.approx(recall)


def test_flags_in_text_and_a_missing_one(tmp_path):
    path = saved(
        tmp_path, toxic=["TRUE", "false", "true"], rude=["yes", "no", "NA"], p_toxic=[1, 1, 0], p_rude=[0.0] * 3
    )
    result = tagged(path, "p_{class}", target="{class}", classes=["toxic", "rude"], max_missing={"target": 0.4})
    assert (result.rows, value(result, "hamming_loss")) == (2, 0.5)


ROWS = {
    "y": [["a", "b"], ["b"], []],
    "y_a": [1, 0, 0],
    "y_b": [1, 1, 0],
    "p_a": [0.9, 0.2, 0.1],
    "p_b": [0.6, 0.7, 0.3],
    "few_a": [0.9, 0.2, 0.1],
    "s_a": [2.0, -1.0, -3.0],
    "s_b": [1.0, 1.0, -1.0],
    "hard_a": [1, 1, 0],
    "hard_b": [1, 1, 0],
    "other": [["a"], ["b", "z"], []],
    "capitals": [["a"], ["B"], []],
    "ids": [[7], [8], []],
    "padded": [["a", "-", "-"], ["b", "-", "-"], ["a", "b", "-"]],
    "lost": [["a", None], [], []],
    "ragged": [[0.1, 0.2], [0.1], [0.1, 0.2]],
}


@pytest.mark.parametrize(
    ("model", "keys", "error", "message"),
    [
        ({"probabilities": "few_{class}"}, {}, DataError, "no column for the tag 'b'"),
        ("other", {"classes": ["a", "b"]}, DataError, "unknown tag 'z', which `classes` does not list, in 1 row"),
        ("other", {"target": "y_{class}"}, DataError, "unknown tag 'z', which the target has no column for"),
        ("other", {"classes": ["a", "z"]}, DataError, "Column 'y' has the unknown tag 'b'"),
        ({"score": "p_{class}"}, {"target": "few_{class}"}, DataError, "unknown tag 'b', of which the target says"),
        ("other", {"metrics": ["f1(class=bb)"]}, ConfigError, "unknown tag 'bb'. Did you mean 'b'"),
        ("capitals", {}, DataError, "differ only in letter case"),
        ("ids", {}, DataError, "none is among the target's"),
        ("padded", {}, DataError, "3 items in every row, and they often repeat"),
        ("lost", {}, DataError, "has a missing item in 1 row"),
        ("ragged", {}, DataError, "name scores under `probabilities`"),
        ("p_{class}", {}, DataError, r"neither 0 nor 1 in 3 rows: .*\(p_a: 0.9\).* Name scores under"),
        ({"probabilities": "s_{class}"}, {}, DataError, r"outside \[0, 1\] in 3 rows.*under `score`"),
        ({"probabilities": "ragged"}, {}, DataError, "no place in its lists for the tag 'a', 'b'.*`classes`"),
        ({"probabilities": "ragged", "classes": ["a", "b"]}, {}, DataError, "does not have 2 numbers in 1 row"),
        ({"probabilities": "p_a"}, {}, DataError, "one number in a row"),
        ({"score": "s_{class}"}, {"metrics": ["f1_micro"]}, ConfigError, "set `threshold`"),
        ({"probabilities": "hard_{class}"}, {"metrics": ["roc_auc_macro"]}, ConfigError, "all 0 or 1"),
        ({"probabilities": "p_{class}"}, {"threshold": 50}, ConfigError, "no probability"),
        ("other", {"threshold": 0.3}, ConfigError, "would be ignored"),
        ("other", {"metrics": ["f1_micro(threshold=0.3)"]}, ConfigError, "no threshold changes"),
        ("other", {"metrics": ["roc_auc_macro"]}, ConfigError, "not only labels"),
        ("y", {"gates": [{"metric": "f1_micro", "min": 0.5}]}, ConfigError, "the target's own column"),
    ],
)
def test_bad_input_names_its_cause(model, keys, error, message):
    with pytest.raises(error, match=message):
        tagged(ROWS, model, **keys)


def test_rows_may_be_sliced_by_one_of_their_tags():
    result = tagged(ROWS, {"probabilities": "p_{class}"}, target="y_{class}", slices=["y_a"], metrics=["f1(class=a)"])
    assert value(result, "f1(class=a)", y_a="1") == 1


def test_scores_without_a_threshold_get_the_default_metrics_of_ranks():
    assert values_of(tagged(ROWS, {"score": "s_{class}"})) == {"average_precision_macro": 1}


def test_late_labels_a_joined_model_frequencies_and_a_reference():
    frames = {
        "rows": pl.DataFrame({"id": [1, 2, 3], "n": [3, 1, 5]}),
        "labels": pl.DataFrame({"id": [2, 1], "y_a": [0, 1], "y_b": [1, 1]}),
        "scores": pl.DataFrame({"id": [3, 2, 1], "p_a": [0.1, 0.6, 0.9], "p_b": [0.1, 0.2, 0.8]}),
    }
    evaluation = {"task": "multilabel", "dataset": "rows", "id": "id", "frequency": "n", "max_missing": {"target": 0.6}}
    evaluation["target"] = {"column": "y_{class}", "dataset": "labels"}
    evaluation["models"] = {"m": {"probabilities": "p_{class}", "dataset": "scores"}}
    (result,) = evalflow.run({"evaluations": {"e": evaluation}}, data=frames).evaluations
    assert (result.rows, value(result, "recall_micro")) == (4, pytest.approx(6 / 7))

    earlier = {"y": [["b"], ["b"]], "p": [["b"], ["b"]]}
    gate = {"metric": "recall_macro", "max_degradation": 0.1, "against": "reference"}
    result = tagged({"y": [["a"], ["b"]], "p": [[], ["b"]]}, others={"old": earlier}, reference="old", gates=[gate])
    assert [(each.status, each.value) for each in result.gates] == [("failed", 0.5)]


def test_the_models_of_long_data_may_list_the_true_tags_in_different_orders():
    keys = {"id": "id", "long": "model", "models": {"*": "p"}, "metrics": ["f1_micro"]}
    rows = {"id": [1, 1], "model": ["m", "other"]}
    names = rows | {"y": [["art", "law"], ["law", "art"]], "p": [["art"], ["law"]]}
    assert values_of(tagged(names, **keys)) == {"f1_micro": pytest.approx(2 / 3)}
    flags = rows | {"y": [[0, 1, 1], [1, 1, 0]], "p": [[0, 1, 1], [0, 1, 1]]}
    with pytest.raises(DataError, match="must agree"):
        tagged(flags, **keys)
