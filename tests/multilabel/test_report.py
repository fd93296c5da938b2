"""The charts, tables and findings of tags."""

import numpy as np
import pytest
from sklearn import metrics as sk

from benchmarks.uncertainty import tags as simulated
from tests.helpers import comparison, findings
from tests.multilabel.support import TAGS, as_columns, as_lists, draw, tagged


def figures(result):
    return {each.title: each for each in result.figures}


def test_the_table_by_tag_equals_scikit_learn():
    y, p = draw()
    result = tagged({"y": as_lists(y), **as_columns("p", p)}, {"probabilities": "p_{class}"})
    precision, recall, f1, rows = sk.precision_recall_fscore_support(y, p >= 0.5)
    areas = sk.average_precision_score(y, p, average=None)
    table = figures(result)["By tag: m"]
    assert [row[0] for row in table.rows] == TAGS
    assert np.allclose([row[1:] for row in table.rows], np.c_[rows, (p >= 0.5).sum(0), precision, recall, f1, areas])
    sizes = figures(result)["Tags in a row"].traces[0]
    assert sizes.y == pytest.approx(np.bincount(y.sum(axis=1)) / len(y))
    assert not result.findings


def test_a_broken_tag_is_found_among_a_thousand():
    random = np.random.default_rng(0)
    y = np.c_[np.arange(4000) % 1000, random.integers(20, size=4000)]
    old, new = (np.where(random.random(y.shape) < 0.2, 999, y) for _ in range(2))
    rows = {"y": y.tolist(), "old": old.tolist(), "new": np.where(new == 7, 999, new).tolist()}
    result = tagged(rows, models={"old": "old", "new": "new"}, baseline="old", metrics=["f1(class=7)"])
    assert "on 1 tag: 7 (" in findings(result)["tags_worse"].message
    drawn = figures(result)
    assert len(drawn["By tag: new"].rows) == 1000
    assert drawn["F1 by tag"].traces[0].x[-1] == "901–1000"
    worst, *others = drawn["Change in f1 by tag: new"].estimates
    measured = comparison(result, "f1(class=7)")
    assert (worst.label, len(others)) == ("7", 15)
    assert (worst.value, worst.low, worst.high) == pytest.approx(
        (measured.value, measured.low, measured.high), rel=0.01
    )


def test_findings_on_guessing_and_on_rows_without_tags():
    rows = {"y": [["a"], ["a", "b"], ["a"], []], "p": [["a"]] * 4}
    found = findings(tagged(rows, metrics=["f1_samples"]))
    assert "no better than the 0.75 of giving every row a" in found["no_better_than_guessing"].message
    assert found["rows_without_tags"].message.startswith("25% of the rows have no tag")


def test_simulated_intervals_cover():
    (shares,) = simulated.coverage(simulated.TaggedWorld(200), ["f1_macro"], runs=340).values()
    assert all(0.92 <= share <= 0.98 for share in shares)
