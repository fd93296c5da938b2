import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from evalflow.cli import execute

ROWS = 600
rng = np.random.default_rng(0)
signal = rng.normal(size=ROWS)
good, worse = (1 / (1 + np.exp(-x)) for x in (2 * signal, signal + rng.normal(size=ROWS)))
event = (rng.random(ROWS) < good).astype(int)
region = rng.choice(["north", "south", "NA"], ROWS)
days = [date(2026, 1, 1) + timedelta(day) for day in range(ROWS)]
digit = rng.integers(0, 4, ROWS)
shares = (rng.dirichlet(np.ones(4), ROWS) + np.eye(4)[digit]) / 2

FILES = {
    "two scores": (
        {
            "customer_id": range(ROWS),
            "region": region,
            "credit_score": rng.integers(300, 850, ROWS),
            "churned": np.where(event, "yes", "no"),
            "score_new": good,
            "score_old": worse,
            "day": days,
        },
        {
            "task": "binary",
            "target": "churned",
            "models": {"score_new": "score_new", "score_old": "score_old"},
            "baseline": "score_old",
            "slices": ["region", {"column": "day", "every": "1mo"}],
        },
    ),
    "labels beside scores": (
        {"y_true": event, "y_pred": (good > 0.5) * 1, "y_proba": good},
        {"target": "y_true", "models": {"y_proba": "y_proba"}},
    ),
    "named for algorithms": (
        {"status": np.where(event, "fraud", "ok"), "xgboost": worse, "lightgbm": good, "amount": rng.random(ROWS) * 99},
        {"target": "status", "positive": "fraud", "models": {"xgboost": "xgboost", "lightgbm": "lightgbm"}},
    ),
    "labels 1 and 2": (
        {"truth": event + 1, "prediction": (good > 0.5) + 1},
        {"task": "binary", "models": {"prediction": {"label": "prediction"}}},
    ),
    "log-odds": ({"target": event, "logit": signal}, {"models": {"logit": {"logits": "logit"}}}),
    "missing scores": (
        {"y": event, "score": np.where(np.arange(ROWS) % 60, good, np.nan), "region": region},
        {"max_missing": {"prediction": "4%"}},
    ),
    "a column for each class": (
        {"digit": digit, **{f"p_{k}": shares[:, k] for k in range(4)}},
        {"task": "multiclass", "target": "digit", "models": {"model": {"probabilities": "p_{class}"}}},
    ),
    "a list of probabilities": (
        {"label": digit, "probs": [str(row) for row in shares.tolist()]},
        {"task": "multiclass", "models": {"probs": {"probabilities": "probs"}}},
    ),
    "awkward names": (
        {"Price: #1": signal * 1e4, "Predicted [EUR]": signal * 9e3, "no": region},
        {"task": "regression", "target": "Price: #1", "slices": ["no"]},
    ),
    "counts": ({"visits": rng.poisson(good * 3), "prediction": good * 3}, {"task": "count", "target": "visits"}),
    "a forecast": ({"day": days, "actual": signal, "forecast": signal / 2}, {"task": "forecast", "time": "day"}),
    "one series": ({"day": days, "passengers": signal}, {"task": "series", "target": "passengers"}),
    "training data": (
        {"x": signal, "region": region, "label": event},
        {"task": "binary", "models": {"fitted": {"fit": "logistic", "features": ["x", "region"]}}},
    ),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def guessed(config="evalflow.yaml"):
    return yaml.safe_load(Path(config).read_text(encoding="utf-8"))["evaluations"]["release"]


@pytest.mark.parametrize(("columns", "expected"), FILES.values(), ids=FILES)
def test_the_guessed_config_is_right_and_runs(capsys, columns, expected):
    pl.DataFrame(columns).write_csv("my predictions.csv")
    assert execute(["init", "my predictions.csv"]) == 0
    assert {key: guessed().get(key) for key in expected} == expected
    assert f"task: {guessed()['task']} (" in capsys.readouterr().out
    assert execute(["run", "evalflow.yaml", "--quiet"]) in (0, 1), capsys.readouterr().err
    assert json.loads(Path("evalflow-report/results.json").read_text())["evaluations"][0]["metrics"]


def test_gates_have_a_floor_a_ceiling_a_comparison_and_a_row_count():
    pl.DataFrame(FILES["two scores"][0]).write_parquet("scores.parquet")
    assert execute(["init", "scores.parquet", "--output", "configs/gate.yaml"]) == 0
    gates = guessed("configs/gate.yaml")["gates"]
    assert {
        "better than guessing",
        "not a copy of the target",
        "calibrated",
        "roc_auc is no worse",
        "no slice is much worse",
        "enough rows",
    } <= {gate["name"] for gate in gates}
    assert execute(["run", "configs/gate.yaml", "--quiet"]) == 0


def test_without_data_the_example_is_written_and_passes():
    assert execute(["init"]) == 0
    assert execute(["run", "evalflow.yaml", "--quiet"]) == 0
    assert execute(["init", "--output", "again.yaml"]) == 0


@pytest.mark.parametrize("existing", ["evalflow.yaml", "data/flights.parquet"])
def test_nothing_is_overwritten(capsys, existing):
    Path("data").mkdir()
    Path(existing).write_text("mine")
    assert execute(["init"]) == 2
    assert "exists" in capsys.readouterr().err
    assert [(path.as_posix(), path.read_text()) for path in Path().rglob("*.*")] == [(existing, "mine")]


def test_options_settle_what_cannot_be_guessed(capsys):
    Path("d.csv").write_text("a;pred;b\n1,234;1,111;1\n2,345;2,222;2\n3,456;3,333;4\n")
    assert execute(["init", "d.csv"]) == 3
    assert "ambiguous" in capsys.readouterr().err
    assert execute(["init", "d.csv", "--decimal", ",", "--target", "bb"]) == 2
    assert execute(["init", "d.csv", "--decimal", ",", "--target", "b"]) == 0
    assert guessed()["target"] == "b"
    assert execute(["run", "evalflow.yaml", "--quiet"]) in (0, 1)


@pytest.mark.parametrize("content", ["y,p\n", "note\nsame\nsame\n", ""])
def test_data_without_a_target_writes_nothing(content):
    Path("d.csv").write_text(content)
    assert execute(["init", "d.csv"]) == 3
    assert not Path("evalflow.yaml").exists()
