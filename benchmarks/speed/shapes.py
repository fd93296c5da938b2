"""Times awkward shapes of data at three sizes, through the command line and through Python."""

import shutil
import time
from datetime import date
from functools import partial

import numpy as np
import polars as pl

import evalflow
from benchmarks.speed.inputs import BINARY, MULTICLASS, REGRESSION, binary, multiclass, regression, text_column
from benchmarks.speed.timing import run_command, time_once, write_config
from benchmarks.tables import print_table

SIZES = (10_000, 1_000_000, 10_000_000)
_SCORES = pl.col("champion", "candidate")


def _with(make, **columns):
    """`columns` are functions of (rows, random)."""
    return lambda rows, random: make(rows, random).with_columns(
        **{name: each(rows, random) for name, each in columns.items()}
    )


def _ids(rows, random):
    return pl.format("order-{}", pl.Series(random.permutation(rows) + 10**9))


def _counts(rows, random):
    frame = regression(rows, random).with_columns(_SCORES.abs() / 30 + 0.1)
    return frame.with_columns(y=random.poisson(frame["candidate"].to_numpy()))


def _labels(rows, random):
    frame = pl.DataFrame({name: text_column("class", 1000, rows, random) for name in ("y", "champion", "candidate")})
    right = {name: pl.Series(random.random(rows) < 0.7) for name in ("champion", "candidate")}
    return frame.with_columns(pl.when(each).then("y").otherwise(name).alias(name) for name, each in right.items())


_panel = _with(regression, store=lambda rows, _: np.arange(rows) // 200, day=lambda rows, _: np.arange(rows) % 200)
_dated = _with(
    binary,
    day=lambda rows, random: pl.lit(date(2026, 1, 1)) + pl.duration(days=pl.Series(random.integers(0, 365, rows))),
)
_ten = {
    f"model_{index}": lambda rows, random: pl.col("champion") * 0.9 + random.random(rows) * 0.1 for index in range(10)
}
_JOINED = {"id": "id", "models": {"champion": "champion", "candidate": {"prediction": "candidate", "dataset": "other"}}}
_FITTED = {"models": {"fit": {"fit": "ols", "features": ["champion", "candidate", "region"]}}, "baseline": None}
_GATED = {
    "gates": [{"metric": "roc_auc", "max_degradation": 0.01, "slices": "all", "mode": "lenient", "severity": "warn"}]
}
_ORDERED = {"target": "y", "time": "day", "series": "store"}

# name: (maker of rows, evaluation, most rows)
SHAPES = {
    "binary": (binary, BINARY, None),
    "CSV": (binary, BINARY, None),
    "1,000 files": (binary, BINARY, None),
    "weights": (_with(binary, w=lambda rows, random: random.lognormal(size=rows)), BINARY | {"weight": "w"}, None),
    "text clusters": (
        _with(binary, user=lambda rows, random: text_column("user", rows // 20, rows, random)),
        BINARY | {"cluster": "user"},
        None,
    ),
    "time, weekly slices": (_dated, BINARY | {"time": "day", "slices": [{"column": "day", "every": "1w"}]}, None),
    "heavy ties": (lambda *args: binary(*args).with_columns(_SCORES.round(1)), BINARY, None),
    "0.1% positives": (partial(binary, positives=0.001), BINARY, None),
    "2,000 gated slices": (
        _with(binary, store=partial(text_column, "store", 2000)),
        BINARY | _GATED | {"slices": ["store"]},
        None,
    ),
    "10 models": (
        _with(binary, **_ten),
        BINARY | {"models": {name: name for name in _ten}, "baseline": "model_0"},
        None,
    ),
    "join on text ids": (_with(binary, id=_ids), BINARY | _JOINED, None),
    "calibration": (
        binary,
        BINARY | {"metrics": ["ece", "calibration_slope", "hosmer_lemeshow_p", "spiegelhalter_p"]},
        None,
    ),
    "thresholds": (binary, BINARY | {"metrics": ["ks", "recall_at_fpr(fpr=0.01)", "cost(fp=1, fn=5)"]}, None),
    "regression": (regression, REGRESSION, None),
    "median": (regression, REGRESSION | {"metrics": ["median_absolute_error"]}, None),
    "count": (_counts, REGRESSION | {"task": "count", "metrics": None}, None),
    "forecast, series of 200": (
        _panel,
        REGRESSION | _ORDERED | {"task": "forecast", "metrics": None, "slices": []},
        None,
    ),
    "series of 200": (_panel, _ORDERED | {"task": "series"}, None),
    "1,000 classes, labels": (_labels, REGRESSION | {"task": "multiclass", "metrics": None, "slices": []}, None),
    "1,000 classes, probabilities": (partial(multiclass, classes=1000), MULTICLASS, 10**6),
    "cross-validated OLS": (regression, REGRESSION | _FITTED, None),
    "path": (regression, {"task": "path", "models": {"m": {"paths": {"y": ["champion"], "candidate": ["y"]}}}}, None),
}


def time_shape(name, rows, folder):
    """Seconds through the command line, from files to reports; and in Python, from frames to a result."""
    make, evaluation, most = SHAPES[name]
    if most and rows > most:
        return "–"
    evaluation = {key: value for key, value in evaluation.items() if value not in (None, [])}
    frames = {"rows": make(rows, np.random.default_rng(7))}
    if "id" in evaluation:
        frames["other"] = frames["rows"].select("id", "candidate").sample(fraction=1, shuffle=True, seed=0)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    paths = {key: _save(frame, name, folder / key) for key, frame in frames.items()}
    command_line = time_once(run_command(write_config(folder, "shape", paths, evaluation))).seconds
    start = time.perf_counter()
    evalflow.run({"evaluations": {"shape": {"dataset": "rows", **evaluation}}}, data=frames)
    return f"{command_line:.2f} / {time.perf_counter() - start:.2f}"


def _save(frame, shape, stem):
    if shape == "1,000 files":
        stem.mkdir()
        for index, part in enumerate(frame.iter_slices(len(frame) // 1000)):
            part.write_parquet(stem / f"{index:04}.parquet")
        return stem
    path = stem.with_suffix(".csv" if shape == "CSV" else ".parquet")
    frame.write_csv(path) if shape == "CSV" else frame.write_parquet(path)
    return path


def print_timings(folder):
    rows = ([name, *(time_shape(name, size, folder / "shape") for size in SIZES)] for name in SHAPES)
    print_table("Seconds: command line / Python", ["Shape", *(f"{size:,} rows" for size in SIZES)], rows)
