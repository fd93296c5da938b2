"""Every metric of tags equals scikit-learn's, and no model gains from the rules for what is undefined."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import evalflow
from evalflow.engine import by_class
from evalflow.plugins.registry import Registry
from tests.helpers import findings, record, value
from tests.multilabel.support import OF_LABELS, OF_SCORES, TAGS, as_columns, as_lists, draw, tagged, values_of

PATTERN = {"probabilities": "p_{class}"}


def expected_of(oracles, y, output, w=None):
    return {name: oracle(y, output, sample_weight=w) for name, oracle in oracles.items()}


def test_every_metric_has_an_oracle():
    names = {metric.name for metric in Registry().for_task("multilabel") if metric.tasks}
    assert names == {each.partition("(")[0] for each in OF_LABELS | OF_SCORES}


@pytest.mark.parametrize(("is_weighted", "has_ties", "sorts"), [(False, False, 64), (True, True, 64), (True, False, 3)])
def test_values_equal_scikit_learn(is_weighted, has_ties, sorts, monkeypatch):
    monkeypatch.setattr(by_class, "_MOST_SORTS", sorts)
    y, p = draw(ties=has_ties)
    random = np.random.default_rng(1)
    w, group = random.lognormal(size=len(y)), random.choice(["a", "b"], len(y))
    rows = {"y": as_lists(y), "w": w, "group": group, **as_columns("p", p)}
    weight = {"weight": "w"} if is_weighted else {}
    result = tagged(rows, PATTERN, metrics=[*OF_LABELS, *OF_SCORES], slices=["group"], **weight)
    for where, chosen in ({}, slice(None)), ({"group": "b"}, group == "b"):
        weights = w[chosen] if is_weighted else None
        expected = expected_of(OF_LABELS, y[chosen], p[chosen] >= 0.5, weights)
        expected |= expected_of(OF_SCORES, y[chosen], p[chosen], weights)
        assert values_of(result, **where) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("target", ["names", "y_{class}", "vector"])
def test_every_layout_gives_the_same_values(target):
    y, p = draw()
    said = p >= 0.5
    backwards = TAGS[::-1]
    rows = pl.DataFrame(
        {"names": as_lists(y), "vector": y.astype(np.int8), "said": as_lists(said), "p": p[:, ::-1].tolist()}
        | as_columns("y", y.astype(np.int8))
        | as_columns("y_said", said)
        | as_columns("p", p.astype(np.float32))
        | {"hot": said[:, ::-1].astype(float).tolist(), "s": 10 * p - 5}
    )
    models = {
        "names": "said",
        "flags": {"label": "y_said_{class}"},
        "indicators": {"label": "hot", "classes": backwards},
        "columns": PATTERN,
        "mapping": {"score": {tag: f"p_{tag}" for tag in backwards}},
        "list": {"probabilities": "p", "classes": backwards},
        "array": {"score": "s", "classes": TAGS, "threshold": 0},
    }
    names = ["f1_macro", "recall(class=film noir)", "average_precision_weighted"]
    declared = {"classes": TAGS} if target == "vector" else {}
    result = tagged(rows, target=target, models=models, metrics=names, intervals=False, **declared)
    of_labels = [sk.f1_score(y, said, average="macro"), sk.recall_score(y[:, 1], said[:, 1])]
    for index, model in enumerate(models):
        area = None if index < 3 else sk.average_precision_score(y, p, average="weighted")
        assert list(values_of(result, model).values()) == pytest.approx([*of_labels, area]), model


def test_thresholds_come_from_the_metric_the_model_or_the_evaluation():
    y, p = draw(ties=True)
    rows = {"y": as_lists(y), **as_columns("p", p.astype(np.float32))}
    models = {"shared": PATTERN, "own": PATTERN | {"threshold": 0.7}}
    result = tagged(rows, models=models, threshold=0.3, metrics=["f1_micro", "f1_micro(threshold=0.9)"])
    for model, threshold in ("shared", 0.3), ("own", 0.7):
        expected = [sk.f1_score(y, p >= each, average="micro") for each in (threshold, 0.9)]
        assert list(values_of(result, model).values()) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:No positive class")
def test_a_tag_without_rows_counts_as_in_scikit_learn_on_the_whole_dataset():
    y, p = draw()
    y[:, 3] = False
    p[:, 2:] /= 3  # neither is ever predicted
    names = [*OF_LABELS, "average_precision_macro", "roc_auc_micro", "roc_auc_macro"]
    result = tagged(as_columns("y", y) | as_columns("p", p), PATTERN, target="y_{class}", metrics=names)
    expected = expected_of(OF_LABELS, y, p >= 0.5) | {name: OF_SCORES[name](y, p) for name in names[-3:-1]}
    assert values_of(result) == pytest.approx(expected | {"roc_auc_macro": sk.roc_auc_score(y[:, :3], p[:, :3])})
    assert "1 tag (war)" in findings(result)["tags_without_rows"].message
    assert "1 tag (law)" in findings(result)["class_never_predicted"].message


def test_tags_that_a_slice_lacks_do_not_hide_a_loss_in_it():
    rows = {"y": [[str(tag)] for tag in range(60)] + [["0"]] * 20, "group": ["many"] * 60 + ["one"] * 20}
    rows |= {"old": rows["y"], "new": rows["y"][:60] + [[]] * 20}
    gate = {"metric": "f1_macro", "max_degradation": 0.05, "slices": "all"}
    result = tagged(rows, models={"old": "old", "new": "new"}, baseline="old", slices=["group"], gates=[gate])
    assert [each.slice for each in result.gates if each.status == "failed"] == [{"group": "one"}]


def test_made_up_tags_only_harm_the_model_that_gives_them():
    y, p = draw()
    said = as_lists(p >= 0.5)
    rows = {"y": as_lists(y), "old": said, "new": [[*tags, f"junk {row % 40}"] for row, tags in enumerate(said)]}
    result = tagged(rows, models={"old": "old", "new": "new"}, metrics=list(OF_LABELS), intervals=False)
    assert values_of(result, "old") == pytest.approx(expected_of(OF_LABELS, y, p >= 0.5))
    junk = np.eye(40, dtype=bool)[np.arange(len(y)) % 40]
    expected = expected_of(OF_LABELS, np.c_[y, junk & False], np.c_[p >= 0.5, junk])
    expected["hamming_loss"] = sk.hamming_loss(y, p >= 0.5) + 1 / len(TAGS)
    assert values_of(result, "new") == pytest.approx(expected)
    assert findings(result)["tags_not_in_target"].model == "new"


def test_columns_for_further_tags_raise_no_score():
    y, p = draw()
    rows = {"y": as_lists(y), **as_columns("p", p), **as_columns("q", p), "q_a": p[:, 0] / 1e6, "q_b": p[:, 1] / 1e6}
    models = {"m": PATTERN, "padded": {"probabilities": "q_{class}"}}
    result = tagged(rows, models=models, metrics=["hamming_loss", "f1_macro", *OF_SCORES], intervals=False)
    assert values_of(result, "padded") == pytest.approx(values_of(result))
    assert values_of(result)["roc_auc_micro"] == pytest.approx(sk.roc_auc_score(y, p, average="micro"))


def test_a_model_that_predicts_nothing_gets_nothing():
    y, _ = draw()
    found = values_of(tagged({"y": as_lists(y), "p": [[]] * len(y)}, metrics=list(OF_LABELS)))
    assert found.pop("hamming_loss") == pytest.approx(y.mean())
    assert found.pop("subset_accuracy") == pytest.approx((~y).all(axis=1).mean())
    assert set(found.values()) == {0, None}


@pytest.mark.parametrize("name", ["f1_micro", "average_precision_micro", "roc_auc_macro", "recall_weighted"])
@pytest.mark.parametrize("is_flawless", [False, True])
def test_copies_of_a_tag_add_no_evidence(name, is_flawless):
    y, p = draw(tags=1)
    p = 0.8 * y + p / 10 if is_flawless else p

    def limits(copies):
        rows = {"y": np.tile(y, copies), "p": np.tile(p, copies)}
        found = record(tagged(rows, {"probabilities": "p"}, metrics=[name]), name)
        return found.low, found.high

    assert limits(30) == pytest.approx(limits(3), abs=0.004)
    assert limits(30)[0] < 0.97


def test_a_tag_with_one_row_leaves_the_interval_of_the_average_useful():
    y, p = draw(rows=1000, tags=20)
    y[:, 0] = np.arange(len(y)) == 0
    found = record(tagged({"y": y, "p": p}, {"probabilities": "p"}, metrics=["roc_auc_macro"]), "roc_auc_macro")
    assert found.value - 0.1 < found.low < found.value < found.high < found.value + 0.1


def test_each_tag_gets_a_verdict_and_a_lenient_gate_skips_only_what_the_target_leaves_undefined():
    rows = {"y": [["a", "b"], ["a"]] * 10, "p": [["a"]] * 20, "group": ["ab", "a"] * 10}
    gate = {"metric": "precision(class=*)", "min": 0.9, "slices": ["group"], "mode": "lenient"}
    assert {(each.metric, *each.slice.values()): each.status for each in tagged(rows, gates=[gate]).gates} == {
        ("precision(class=a)", "a"): "passed",
        ("precision(class=a)", "ab"): "passed",
        ("precision(class=b)", "a"): "skipped",
        ("precision(class=b)", "ab"): "failed",
    }


@evalflow.array_metric("multilabel", uses="score", better="lower")
def coverage_error(truth, scores):
    return sk.coverage_error(truth, scores)


@evalflow.metric("multilabel")
def tags_given(data):
    return data.mean(np.sum(data.prediction, axis=1))


def test_plugins_see_rows_by_tags():
    y, p = draw()
    rows = {"y": as_lists(y), **as_columns("p", p)}
    result = tagged(rows, PATTERN, plugins=[__name__], metrics=["coverage_error", "tags_given"], intervals=False)
    assert value(result, "coverage_error") == pytest.approx(sk.coverage_error(y, p))
    assert value(result, "tags_given") == pytest.approx((p >= 0.5).sum(axis=1).mean())
