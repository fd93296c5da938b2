"""A small file in each tool's layout. `init` then `run` gives scikit-learn's value, or `init` stops with the cause."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from sklearn import metrics as sk

import evalflow
from evalflow.cli import execute

N = 120
random = np.random.default_rng(1)
ids = np.arange(N)
x = random.normal(size=N)
p, worse = (np.round(1 / (1 + np.exp(-z)), 6) for z in (2 * x, x + random.normal(size=N)))
y = (random.random(N) < p) * 1
said = (p > 0.5) * 1
top = np.maximum(p, 1 - p)
AUC = sk.roc_auc_score(y, p)
kinds = np.array(["cat", "dog", "fox"])
k = random.integers(0, 3, N)
shares = random.dirichlet(np.ones(3), N) * 0.7 + np.eye(3)[k] * 0.3
amount = 50 + 10 * x + random.normal(0, 3, N)
fit = 50 + 10 * x
RMSE = sk.root_mean_squared_error(amount, fit)
MAE = sk.mean_absolute_error(amount, fit)
exposure = random.uniform(0.1, 1, N)
rate = np.exp(x / 2)
claims = random.poisson(rate * exposure)
OF_RATES = sk.root_mean_squared_error(claims / exposure, rate, sample_weight=exposure)
tags = (random.random((N, 3)) < shares) * 1
grade = np.where(ids % 10 == 0, 2, y)
NDCG = sk.ndcg_score(grade.reshape(-1, 10), p.reshape(-1, 10), k=10)
days = [date(2026, 1, 1) + timedelta(int(day)) for day in ids % 60]
cutoffs = [date(2025, 12, 31) + timedelta(int(day)) for day in ids % 60 // 5 * 5]


def word(values, words=("ham", "spam")):
    return np.array(words)[values]


def twice(values):
    return np.r_[values, values]


def spark(rows):
    return [{"type": 1, "size": None, "indices": None, "values": list(row)} for row in rows]


def falling(row, names):
    return sorted(zip(names, map(float, row), strict=True), key=lambda pair: -pair[1])


both = np.c_[1 - p, p]
auc = ("roc_auc", AUC)
loss = ("log_loss", sk.log_loss(k, shares))
# Name: the columns, the metric with the last model's value, and keys that the config must have.
LAYOUTS = {
    "scikit-learn.csv": ({"": ids, "y_test": y, "y_pred": said, "y_proba": p}, auc, {}),
    "predict_proba.csv": ({"species": kinds[k], **{f"proba_{at}": shares[:, at] for at in range(3)}}, loss, {}),
    "text labels.csv": (
        {"y_true": word(y, ("a", "b")), "y_pred": word(said, ("a", "b")), "y_prob": p},
        auc,
        {"positive": "b"},
    ),
    "points.csv": ({"y_true": y, "score": p * 1000}, auc, {}),
    "numpy.csv": ({"# y_true": y, "y_score": [f"[{each}]" for each in p]}, auc, {}),
    "caret.csv": (
        {
            "pred": twice(word(said, ("no", "yes"))),
            "obs": twice(word(y, ("no", "yes"))),
            "no": twice(1 - p),
            "yes": twice(p),
            "rowIndex": twice(ids),
            "Resample": [f"Fold{at % 5}.Rep{at // N}" for at in range(2 * N)],
        },
        auc,
        {"cluster": "rowIndex", "id": ["rowIndex", "Resample"]},
    ),
    "tidymodels.csv": (
        {
            "id": [f"Fold{at % 5}" for at in ids],
            ".pred_class": word(said),
            ".pred_ham": 1 - p,
            ".pred_spam": p,
            ".row": ids,
            "type": word(y),
            ".config": "Preprocessor1_Model1",
        },
        auc,
        {"id": ".row", "target": "type"},
    ),
    "broom.csv": (
        {
            "mpg": amount,
            "wt": x,
            ".fitted": fit,
            ".resid": amount - fit,
            ".hat": p / 9,
            ".sigma": 3 + p / 9,
            ".cooksd": p / 99,
            ".std.resid": (amount - fit) / 3,
        },
        ("rmse", RMSE),
        {"models": {".fitted": ".fitted"}},
    ),
    "spark.parquet": (
        {
            "label": y * 1.0,
            "features": spark(np.c_[x, x]),
            "rawPrediction": spark(np.c_[-x, x]),
            "probability": spark(both),
            "prediction": said * 1.0,
        },
        auc,
        {"models": {"probability": {"probabilities": "probability"}}},
    ),
    "h2o.csv": ({"predict": said, "p0": 1 - p, "p1": p, "response": y}, auc, {}),
    "h2o classes.csv": (
        {"predict": kinds[shares.argmax(1)], **dict(zip(kinds, shares.T, strict=True)), "animal": kinds[k]},
        loss,
        {},
    ),
    "pycaret.csv": (
        {
            "x": x,
            "Purchase": word(y, ("CH", "MM")),
            "prediction_label": word(said, ("CH", "MM")),
            "prediction_score": top,
        },
        auc,
        {},
    ),
    "pycaret classes.csv": (
        {"target": k, "prediction_label": shares.argmax(1), "prediction_score": shares.max(1)},
        ("accuracy", np.mean(shares.argmax(1) == k)),
        {},
    ),
    "transformers.jsonl": (
        {"label": y, "prediction": [{"label": f"LABEL_{a}", "score": b} for a, b in zip(said, top, strict=True)]},
        auc,
        {},
    ),
    "transformers top_k.jsonl": (
        {
            "label": kinds[k],
            "predictions": [[{"label": a, "score": b} for a, b in falling(row, kinds)] for row in shares],
        },
        loss,
        {},
    ),
    "zero-shot.jsonl": (
        {
            "label": kinds[k],
            "labels": [[a for a, _ in falling(row, kinds)] for row in shares],
            "scores": np.sort(shares)[:, ::-1].tolist(),
        },
        loss,
        {},
    ),
    "sagemaker.csv": (
        {
            "target": y,
            "predicted_label": said,
            "probability": 1 - p,
            "probabilities": [str([float(each), float(1 - each)]) for each in p],
            "labels": "['1', '0']",
        },
        auc,
        {},
    ),
    "bigquery.jsonl": (
        {
            "predicted_kind": word(said),
            "predicted_kind_probs": [
                [{"label": a, "prob": b} for a, b in falling(row, ("ham", "spam"))] for row in both
            ],
            "kind": word(y),
            "x": x,
        },
        auc,
        {"target": "kind"},
    ),
    "nixtla.csv": (
        {
            "unique_id": word(ids // 60),
            "ds": days,
            "cutoff": cutoffs,
            "y": amount,
            "SeasonalNaive": fit + 9 * worse,
            "MSTL": fit,
            "MSTL-lo-90": fit - 5,
            "MSTL-hi-90": fit + 5,
        },
        ("coverage", np.mean(abs(amount - fit) <= 5)),
        {"task": "forecast", "series": ["unique_id"], "cutoff": "cutoff", "baseline": "SeasonalNaive"},
    ),
    "prophet.csv": (
        {
            "ds": days[:60],
            "yhat": fit[:60],
            "yhat_lower": fit[:60] - 4,
            "yhat_upper": fit[:60] + 4,
            "y": amount[:60],
            "cutoff": cutoffs[:60],
        },
        ("mae", sk.mean_absolute_error(amount[:60], fit[:60])),
        {"cutoff": "cutoff", "models": {"yhat": {"prediction": "yhat", "lower": "yhat_lower", "upper": "yhat_upper"}}},
    ),
    "quantiles.csv": ({"actual": amount, "pred_q10": fit - 4, "pred_q50": fit, "pred_q90": fit + 4}, ("mae", MAE), {}),
    "pricing.csv": (
        {"ClaimNb": claims, "Exposure": exposure, "Frequency": claims / exposure, "glm": rate},
        ("rmse", OF_RATES),
        {"exposure": "Exposure"},
    ),
    "pricing totals.csv": (
        {"claims": claims, "exposure": exposure, "prediction": rate * exposure},
        ("rmse", OF_RATES),
        {},
    ),
    "splits.csv": (
        {"sample": ["train"] * N + ["test"] * N, "default": twice(y), "pd": np.r_[y * 0.8 + 0.1, p]},
        auc,
        {},
    ),
    "flagged splits.csv": (
        {"is_train": [True] * N + [False] * N, "y": twice(y), "p": np.r_[y * 0.8 + 0.1, p]},
        auc,
        {},
    ),
    "long.csv": (
        {"id": twice(ids), "y": twice(y), "model": ["a_prod"] * N + ["b"] * N, "score": np.r_[worse, p]},
        auc,
        {"long": "model", "baseline": "a_prod"},
    ),
    "panel.csv": ({"user_id": ids // 4, "date": days, "y": y, "score": p}, auc, {"cluster": "user_id", "time": "date"}),
    "ranking.csv": (
        {"query_id": ids // 10, "doc_id": ids, "relevance": grade, "score_old": worse, "score_new": p},
        ("ndcg(k=10)", NDCG),
        {"baseline": "score_old"},
    ),
    "scores.csv": (
        {"question": ids, "correct_v1": said, "latency_ms_v1": amount, "correct_v2": y, "latency_ms_v2": fit},
        ("mean(of=correct)", y.mean()),
        {"baseline": "v1", "scores": {"correct": "higher", "latency_ms": "lower"}},
    ),
    "long scores.jsonl": (
        {"id": twice(ids), "model": ["a"] * N + ["b"] * N, "correct": np.r_[said, y] == 1},
        ("mean(of=correct)", y.mean()),
        {"baseline": None},
    ),
    "tag columns.csv": (
        {
            **{f"y_{name}": tags[:, at] for at, name in enumerate(kinds)},
            **{f"p_{name}": shares[:, at] for at, name in enumerate(kinds)},
        },
        ("f1_micro", sk.f1_score(tags, shares >= 0.5, average="micro")),
        {},
    ),
    "tag records.jsonl": (
        {
            "tags": [kinds[row == 1].tolist() for row in tags],
            "predictions": [[{"label": a, "score": b} for a, b in falling(row, kinds)] for row in shares],
        },
        ("f1_micro", sk.f1_score(tags, shares >= 0.5, average="micro")),
        {},
    ),
    "tag lists.jsonl": (
        {
            "tags": [kinds[row == 1].tolist() for row in tags],
            "predicted": [kinds[row > 0.4].tolist() for row in shares],
        },
        ("f1_micro", sk.f1_score(tags, shares > 0.4, average="micro")),
        {},
    ),
}
# Name: the columns, what the message says, and the options that settle it.
STOPS = {
    "which class": ({"y": word(y, ("a", "b")), "score": p}, "--positive", ["--positive", "b"]),
    "which direction": ({"default": y, "score": 900 - p * 600}, "--higher", ["--higher", "negative"]),
    "which rows": (
        {"split": [0] * N + [1] * N, "y": twice(y), "p": np.r_[worse, p]},
        "--filter",
        ["--filter", "split = 1"],
    ),
    "only training rows": ({"split": "train", "y": y, "p": p}, "--filter", ["--filter", "true"]),
    "which target": ({"outcome": y, "response": said, "p": p}, "--target", ["--target", "outcome"]),
    "no target": ({"age": amount, "owns_car": (x > 1) * 1, "score": p}, "--target", None),
    "only a model's output": ({"label": word(said), "score": top}, "--target", None),
    "a confidence alone": ({"y": y, "score": top}, "confidence", None),
    "long with no id": (
        {"y": twice(y), "model": ["old"] * N + ["new"] * N, "p": np.r_[worse, p]},
        "--filter",
        ["--filter", "model = 'new'"],
    ),
    "blanks on the misses": ({"y": y, "p": np.where(y > said, np.nan, p)}, "--max-missing", None),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, columns):
    frame = pl.DataFrame(columns)
    {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "parquet": frame.write_parquet}[name.split(".")[1]](name)
    return name


def config():
    return yaml.safe_load(Path("evalflow.yaml").read_text())["evaluations"]["release"]


def value_of(metric):
    found = evalflow.run("evalflow.yaml").evaluations[0]
    values = {each.model: each.value for each in found.metrics if each.metric == metric and not each.slice}
    return values[found.models[-1]]


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(capsys, name):
    columns, (metric, value), keys = LAYOUTS[name]
    assert execute(["init", save(name, columns)]) == 0, capsys.readouterr().err
    assert {key: config().get(key) for key in keys} == keys
    assert value_of(metric) == pytest.approx(value)


@pytest.mark.parametrize("name", STOPS)
def test_stop(capsys, name):
    columns, cause, options = STOPS[name]
    assert execute(["init", save("d.csv", columns)]) in (2, 3)
    assert cause in capsys.readouterr().err
    assert not Path("evalflow.yaml").exists()
    if options:
        assert execute(["init", "d.csv", *options]) == 0, capsys.readouterr().err
        assert value_of("roc_auc") == pytest.approx(AUC)


def test_trec(capsys):
    Path("a.run").write_text("".join(f"{at // 10} Q0 d{at} {at % 10 + 1} {p[at]} mine\n" for at in ids))
    Path("a.qrels").write_text("".join(f"{at // 10} 0 d{at} {grade[at]}\n" for at in ids))
    assert execute(["init", "a.run"]) in (2, 3)
    assert "--judgements" in capsys.readouterr().err
    assert execute(["init", "a.run", "--judgements", "a.qrels"]) == 0, capsys.readouterr().err
    assert value_of("ndcg(k=10)") == pytest.approx(NDCG)


@pytest.mark.parametrize(
    ("models", "baseline"),
    [
        ("candidate_score live_score", "live_score"),
        ("score_v2 score_v1", "score_v1"),
        ("score_v10 score_v9", "score_v9"),
        ("score_new score", "score"),
        ("naive champion xgb", "champion"),
        ("score_a score_b", None),
        ("model_1 model_2", None),
        ("p_v1 p_v2 p_v3", None),
        ("previous current", None),
    ],
)
def test_only_names_tell_the_baseline(models, baseline):
    from evalflow.starter.baseline import find_baseline

    assert getattr(find_baseline(models.split(), None), "value", None) == baseline


def test_run_takes_a_data_file(capsys):
    save("d.csv", {"y": y, "score_a": random.permutation(p), "score_b": p})
    assert execute(["run", "d.csv"]) == 1
    assert "--baseline" in capsys.readouterr().out
    assert execute(["run", "d.csv", "--baseline", "score_a", "--target", "y"]) == 0
    assert "baseline: score_a" in capsys.readouterr().out
    assert json.loads(Path("evalflow-report/results.json").read_text())["status"] == "passed"
    assert sorted(path.name for path in Path().iterdir()) == ["d.csv", "evalflow-report"]
    assert execute(["run", "d.csv", "--target", "z"]) == 2
    assert not Path("evalflow-report/results.json").exists()
    Path("c.yaml").write_text("")
    assert execute(["run", "c.yaml", "--target", "y"]) == 2
    assert "is for a data file" in capsys.readouterr().err


def test_a_loss_that_the_rows_cannot_prove_is_warned_of():
    save("d.csv", {"y": y, "score_old": p, "score_new": 0.35 * p + 0.65 * worse})
    assert execute(["init", "d.csv"]) == 0
    (verdict,) = [each for each in evalflow.run("evalflow.yaml").evaluations[0].gates if "looks" in each.name]
    assert sk.roc_auc_score(y, 0.35 * p + 0.65 * worse) < AUC - 0.01
    assert verdict.status == "warned"
