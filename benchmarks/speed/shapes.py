"""Every task and feature, on awkward shapes of data."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.speed import drift, ranking, search, tags
from benchmarks.speed.inputs import BINARY, MULTICLASS, REGRESSION, binary, multiclass, regression, text_column

_SCORES = pl.col("champion", "candidate")


class Shape(NamedTuple):
    make: Callable  # takes the number of rows and a random generator
    evaluation: dict  # a key whose value is None is left out
    others: Callable | None = None  # from the rows, the further datasets by name
    saved_as: str = "parquet"  # or csv, jsonl, or a number of Parquet files
    most_rows: int | None = None  # where a row holds so many numbers that more would not fit in memory


def adding(make, **columns):
    """`columns` are functions of (rows, random)."""
    return lambda rows, random: make(rows, random).with_columns(
        **{name: each(rows, random) for name, each in columns.items()}
    )


def text_ids(rows, random):
    return pl.format("order-{}", pl.Series(random.permutation(rows) + 10**9))


def days(rows, random, count=365):
    return pl.lit(date(2026, 1, 1)) + pl.duration(days=pl.Series(random.integers(0, count, rows)))


def counts(rows, random):
    frame = regression(rows, random).with_columns(_SCORES.abs() / 30 + 0.1)
    return frame.with_columns(y=random.poisson(frame["candidate"].to_numpy()))


def labels(rows, random, classes=1000):
    frame = pl.DataFrame({name: text_column("class", classes, rows, random) for name in ("y", "champion", "candidate")})
    right = {name: pl.Series(random.random(rows) < 0.7) for name in ("champion", "candidate")}
    return frame.with_columns(pl.when(each).then("y").otherwise(name).alias(name) for name, each in right.items())


def panel(rows, random, length=200):
    return regression(rows, random).with_columns(store=np.arange(rows) // length, day=np.arange(rows) % length)


def with_models(count):
    """The maker of rows, and the keys of the evaluation."""
    scores = {
        f"model_{index}": lambda rows, random: pl.col("champion") * 0.9 + random.random(rows) * 0.1
        for index in range(count)
    }
    return adding(binary, **scores), BINARY | {"models": {name: name for name in scores}, "baseline": "model_0"}


def answers(rows, random, samples=5):
    question = np.arange(rows) // samples
    ease = random.random(question[-1] + 1)[question]
    frame = pl.DataFrame({"question": question, "sample": np.arange(rows) % samples})
    for model in ("old", "new"):
        correct = (random.random(rows) < ease).astype(np.int8)
        frame = frame.with_columns(**{f"correct_{model}": correct, f"latency_{model}": random.lognormal(6, 1, rows)})
    return frame


def _long(rows, random):
    wide = adding(binary, id=text_ids)(rows // 2, random)
    return wide.unpivot(["champion", "candidate"], index=["id", "y", "region", "plan"], variable_name="model")


def _backtest(rows, random):
    """Series of 25 cutoffs a week apart, each with 8 horizons."""
    position = np.arange(rows) % 200
    cutoff = position // 8 * 7
    frame = panel(rows, random).with_columns(cutoff=cutoff, day=cutoff + position % 8 + 1)
    actual = pl.col("y").first().over("store", "day")
    return frame.with_columns(y=actual).with_columns(low=pl.col("candidate") - 7, high=pl.col("candidate") + 7)


def _half_as_reference(frame):
    return {"reference": frame.tail(len(frame) // 2).reverse()}


def _shuffled_model(frame):
    return {"other": frame.select("id", "candidate").sample(fraction=1, shuffle=True, seed=0)}


_over_a_month = adding(binary, day=partial(days, count=30))
_weighted = adding(binary, w=lambda rows, random: random.lognormal(size=rows))
_by_store = adding(binary, store=partial(text_column, "store", 2000))
_policies = adding(counts, years=lambda rows, random: random.uniform(0.1, 1, rows))
_WARNING = {"severity": "warn"}  # so that the command succeeds whatever the verdict
GATED = {"gates": [{"metric": "roc_auc", "max_degradation": 0.01, "slices": "all", "mode": "lenient"} | _WARNING]}
_FAIR = {"gates": [{"metric": "selection_rate", "min_ratio": 0.8, "slices": ["region"], "mode": "strict"} | _WARNING]}
_JOINED = {"id": "id", "models": {"champion": "champion", "candidate": {"prediction": "candidate", "dataset": "other"}}}
_IN_ORDER = {"target": "y", "time": "day", "series": "store"}
FORECAST = REGRESSION | _IN_ORDER | {"task": "forecast", "metrics": None, "slices": None}
_INTERVAL = {"prediction": "candidate", "lower": "low", "upper": "high", "level": 0.8}
_BACKTEST = FORECAST | {"cutoff": "cutoff", "models": {"champion": "champion", "candidate": _INTERVAL}}
LABELS = REGRESSION | {"task": "multiclass", "metrics": None, "slices": None}
_ESTIMATED = {"reference": "reference", "time": "day", "metrics": ["estimated.roc_auc", "estimated.accuracy"]}
SCORES = {
    "task": "scores",
    "scores": {"correct": "higher", "latency": "lower"},
    "id": ["question", "sample"],
    "cluster": "question",
    "models": {"old": "{score}_old", "new": "{score}_new"},
    "baseline": "old",
    "metrics": ["mean(of=correct)", "pass_at(of=correct, k=3)", "quantile(of=latency, q=0.95)"],
}


def fitted(task, form, features):
    return {"task": task, "target": "y", "models": {"fit": {"fit": form, "features": features}}, "slices": ["plan"]}


def _binary(make=binary, **keys):
    return Shape(make, BINARY | keys)


SHAPES = {
    "binary": _binary(),
    "default metrics": _binary(metrics=None),
    "CSV": Shape(binary, BINARY, saved_as="csv"),
    "JSON Lines": Shape(binary, BINARY, saved_as="jsonl"),
    "1,000 files": Shape(binary, BINARY, saved_as="1000"),
    "weights": _binary(_weighted, weight="w"),
    "frequencies": _binary(adding(binary, n=lambda rows, random: random.geometric(0.2, rows)), frequency="n"),
    "text ids": _binary(adding(binary, id=text_ids), id="id"),
    "text clusters": _binary(
        adding(binary, user=lambda rows, random: text_column("user", rows // 20, rows, random)), cluster="user"
    ),
    "time, weekly slices": _binary(adding(binary, day=days), time="day", slices=[{"column": "day", "every": "1w"}]),
    "quantile slices": _binary(slices=[{"column": "candidate", "quantiles": 10}]),
    "heavy ties": _binary(lambda *arguments: binary(*arguments).with_columns(_SCORES.round(1))),
    "0.1% positives": _binary(partial(binary, positives=0.001)),
    "2,000 gated slices": _binary(_by_store, slices=["store"], **GATED),
    "10 models": Shape(*with_models(10)),
    "join on text ids": Shape(adding(binary, id=text_ids), BINARY | _JOINED, _shuffled_model),
    "long data": _binary(_long, id="id", long="model", models={"*": "value"}),
    "calibration": _binary(metrics=["ece", "calibration_slope", "hosmer_lemeshow_p", "spiegelhalter_p"]),
    "thresholds": _binary(metrics=["ks", "recall_at_fpr(fpr=0.01)", "cost(fp=1, fn=5)"]),
    "lift and capture": _binary(metrics=["lift(top=0.1)", "capture_rate(top=0.2)", "jeffreys_p"]),
    "threshold by rule": Shape(
        binary, BINARY | {"threshold": {"recall": 0.8}, "reference": "reference"}, _half_as_reference
    ),
    "fairness": _binary(metrics=["selection_rate"], **_FAIR),
    "examples": _binary(examples={"rows": 20, "show": ["region"]}),
    "search": Shape(search.with_a_weak_slice, search.JOBS["W-two"].evaluation),
    "estimates": Shape(_over_a_month, BINARY | _ESTIMATED, _half_as_reference),
    "regression": Shape(regression, REGRESSION),
    "median": Shape(regression, REGRESSION | {"metrics": ["median_absolute_error"]}),
    "count": Shape(counts, REGRESSION | {"task": "count", "metrics": None}),
    "pricing": Shape(_policies, REGRESSION | {"exposure": "years", "metrics": ["tweedie_deviance(power=1.5)", "gini"]}),
    "forecast, series of 200": Shape(panel, FORECAST),
    "backtest with intervals": Shape(_backtest, _BACKTEST),
    "series of 200": Shape(panel, _IN_ORDER | {"task": "series"}),
    "10 classes": Shape(partial(multiclass, classes=10), MULTICLASS | {"metrics": None}),
    "1,000 classes, labels": Shape(labels, LABELS),
    "1,000 classes, probabilities": Shape(partial(multiclass, classes=1000), MULTICLASS, most_rows=10**6),
    "50 tags": Shape(tags.in_columns, tags.JOBS["L"].evaluation | {"metrics": None}, most_rows=10**6),
    "scores": Shape(answers, SCORES),
    "ranking, shuffled text ids": Shape(
        partial(ranking.make, shuffled=True, text=True), ranking.EVALUATION | {"metrics": None}
    ),
    "drift by day": Shape(
        adding(drift.features, day=partial(days, count=60)), drift.EVALUATION | {"time": "day"}, _half_as_reference
    ),
    "cross-validated OLS": Shape(regression, fitted("regression", "ols", ["champion", "candidate", "region"])),
    "cross-validated logistic": Shape(binary, fitted("binary", "logistic", ["champion", "candidate", "region"])),
    "path": Shape(regression, {"task": "path", "models": {"m": {"paths": {"y": ["champion"], "candidate": ["y"]}}}}),
}
