"""The external sort and the scan of its stretches, with every size shrunk so that small data takes every path."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from evalflow.engine import ranking, run_storage, runs, scan, sorting
from evalflow.errors import EvalflowError
from tests.helpers import evaluate, record

SCORES = {
    "distinct": lambda score: score,
    "few values": lambda score: score.round(0),
    "mostly zero": lambda score: np.where(score < 1, 0.0 * score, score),
    "some ties": lambda score: score.round(2),
    "one value": np.zeros_like,
    "last bits": lambda score: np.where(score > 2, -1e300, 1 + np.round(score * 50) * 2.0**-52),
}


def sample(kind, rows=3000):
    random = np.random.default_rng(0)
    y = random.random(rows) < 0.3
    score = SCORES[kind](random.normal(size=rows) + y)
    return pl.DataFrame({"y": y, "s": score, "w": random.lognormal(size=rows), "g": random.integers(0, 3, rows)})


def measure(rows, **keys):
    names = ["roc_auc", "average_precision", "ks"]
    return evaluate(rows, task="binary", models={"m": {"score": "s"}}, metrics=names, slices=["g"], **keys)


@pytest.fixture
def shrink(monkeypatch):
    def apply():
        monkeypatch.setattr(scan, "BATCH_ROWS", 500)
        monkeypatch.setattr(scan, "SORT_MEMORY", 10_000)
        monkeypatch.setattr(runs, "_SAMPLE_EVERY", 8)
        monkeypatch.setattr(ranking, "_sizes", lambda *_: (400, 90))

    return apply


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("sort", [False, True])
def test_spilled_stretches_give_exact_values_and_the_same_intervals(kind, weighted, sort, shrink):
    rows, keys = sample(kind).sort("s") if sort else sample(kind), {"weight": "w"} if weighted else {}
    at_once = measure(rows, **keys)
    shrink()
    in_pieces = measure(rows, **keys)
    for slice, part in [({}, rows), ({"g": "1"}, rows.filter(g=1))]:
        for name, oracle in ("roc_auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score):
            expected = oracle(part["y"], part["s"], sample_weight=part["w"] if weighted else None)
            assert record(in_pieces, name, **slice).value == pytest.approx(expected, rel=1e-12)
    for one, other in zip(at_once.metrics, in_pieces.metrics, strict=True):
        assert (one.value, one.low, one.high) == pytest.approx((other.value, other.low, other.high), rel=1e-9)


def test_a_slice_of_positives_alone_leaves_the_other_intervals_as_they_are():
    rows = sample("distinct", 300)
    with_positives_alone = rows.with_columns(y=pl.col("y") | (pl.col("g") == 0))
    usual, found = (record(measure(each), "roc_auc", g="2") for each in (rows, with_positives_alone))
    assert (found.low, found.high) == pytest.approx((usual.low, usual.high))


@given(st.lists(st.floats(allow_nan=False), max_size=60))
def test_keys_sort_as_the_scores_descend(scores):
    keys, rows = sorting.sort_by_key([sorting.to_keys(np.array(scores)), np.arange(len(scores))])
    assert sorting.to_scores(keys).tolist() == [scores[row] for row in rows] == sorted(scores, reverse=True)


def test_nothing_is_left_on_disk_after_an_error(shrink, monkeypatch, tmp_path):
    spilled, spill = [], run_storage.Spilled

    def fail(*_):
        assert spilled and not any(tmp_path.iterdir())
        raise MemoryError

    shrink()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(spill, "__new__", lambda *each: spilled.append(each) or tuple.__new__(spill, each[1:]))
    monkeypatch.setattr(ranking, "_scan", fail)
    with pytest.raises(EvalflowError, match="MemoryError"):
        measure(sample("distinct"))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["distinct", "some ties"])
def test_a_heavy_slice_costs_a_light_one_no_digits(kind):
    rows = sample(kind).with_columns(w=pl.col("w") * 1e-15 ** pl.col("g"))
    found, light = measure(rows, weight="w"), rows.filter(g=1)
    for name, oracle in ("roc_auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score):
        expected = oracle(light["y"], light["s"], sample_weight=light["w"])
        assert record(found, name, g="1").value == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("weighted", [False, True])
def test_rounding_does_not_pass_for_the_spread_of_flawless_orders(task, sign, weighted):
    """Both models order a dozen rows perfectly, or one of them perfectly backwards. That proves little."""
    random = np.random.default_rng(0)
    y = np.arange(1200) % 2
    scores = {"old": sign * (y + random.random(1200) / 2), "new": y + random.random(1200) / 2}
    rows = pl.DataFrame({"y": y, **scores, "w": random.uniform(1, 3, 1200), "g": np.arange(1200) // 12})
    models = {name: {"score" if task == "binary" else "prediction": name} for name in scores}
    names = ["roc_auc", "average_precision", "ks", "gini"] if task == "binary" else ["gini"]
    keys = {"weight": "w"} if weighted else {}
    found = evaluate(rows, task=task, models=models, baseline="old", metrics=names, slices=["g"], **keys)
    widths = [each.high - each.low for each in found.comparisons if each.slice]
    assert len(widths) == 100 * len(names)
    assert min(widths) > 0.1
