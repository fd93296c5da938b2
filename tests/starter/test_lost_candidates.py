"""Files on which `init` could judge the wrong columns or rows, and so give the wrong verdict."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import evalflow
from evalflow.cli import execute
from tests.helpers import value

N = 600
random = np.random.default_rng(0)
p = random.beta(0.6, 0.6, N)
y = (random.random(N) < p) * 1
amount = 100 * p + random.normal(0, 5, N)
blank = [None] * N
kinds = random.choice(["a", "b", "c"], N)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(columns, *options):
    pl.DataFrame(columns).write_csv("d.csv")
    return execute(["init", "d.csv", *options])


def config():
    return yaml.safe_load(Path("evalflow.yaml").read_text())["evaluations"]["release"]


@pytest.mark.parametrize(
    ("columns", "remedy"),
    [
        ({"y": y, "score_old": p, "score_new": blank}, "--model=score_old"),
        ({"y": y, "score_old": p, "xgb": blank}, "--model=score_old"),
        ({"y": y, "score_old": p, "score_new": ["ERROR"] * N}, "--model=score_old"),
        ({"y": y, "champion": p, "tuned": random.permutation(p)}, "--model=champion"),
        ({"actual": amount, "baseline": 100 * p, "transformer": np.log(100 * p)}, "--model=baseline"),
        ({"actual": amount, "v1": 100 * p, "v2": random.permutation(amount)}, "--model=v1"),
        ({"truth": kinds, "old": np.where(p > 0.9, "a", kinds), "tuned": random.permutation(kinds)}, "--model=old"),
        ({"correct_v1": y, "correct_v2": blank}, "--score=correct_v1=higher"),
    ],
)
def test_a_broken_candidate_is_not_dropped(capsys, columns, remedy):
    assert init(columns) in (2, 3)
    said = capsys.readouterr().err
    assert repr(list(columns)[-1]) in said
    assert remedy.partition("=")[0] in said
    assert init(columns, remedy) == 0


def test_other_columns_do_not_stop_it(capsys):
    assert init({"y": y, "score": p, "notes": blank, "score_band": ["a"] * N, "mine": random.permutation(p)}) == 0
    assert "Not judged, though between 0 and 1: 'mine'" in capsys.readouterr().out


@pytest.mark.parametrize("parts", [("DEV", "OOT"), ("development", "validation"), ("in-sample", "out-of-sample")])
def test_only_held_out_rows_are_judged(parts):
    is_late = np.arange(N) >= 400
    assert init({"y": y, "score": np.where(is_late, p, 0.1 + 0.8 * y), "sample": np.array(parts)[is_late * 1]}) == 0
    result = evalflow.run("evalflow.yaml").evaluations[0]
    assert value(result, "roc_auc") == pytest.approx(roc_auc_score(y[is_late], p[is_late]))


@pytest.mark.parametrize(("prompts", "baseline"), [(("v1", "v2"), "v1"), (("terse", "steps"), None)])
def test_a_few_prompts_are_rivals(prompts, baseline):
    row = np.arange(N)
    columns = {"question": row // 6, "sample": row // 2 % 3, "prompt": np.array(prompts)[row % 2], "correct": y}
    assert init(columns) == 0
    assert [config().get(key) for key in ("long", "cluster", "baseline")] == ["prompt", "question", baseline]


def test_what_differs_by_model_is_nothing_to_search():
    columns = {"id": [*range(N)] * 2, "model": ["old"] * N + ["new"] * N, "y": np.r_[y, y], "ms": random.random(2 * N)}
    assert init(columns | {"y_score": np.r_[random.permutation(p), p]}) == 0
    assert evalflow.run("evalflow.yaml").status == "passed"


def test_an_id_is_nothing_to_search():
    assert init({"customer": np.arange(N), "y": y, "score_v1": random.permutation(p), "score_v2": p}) == 0
    assert evalflow.run("evalflow.yaml").status == "passed"
