"""Synthetic inputs, and the evaluations that go with them."""

import numpy as np
import polars as pl
import pyarrow.parquet as pq

SLICES = {"region": 12, "plan": 8}
TWO_MODELS = {"target": "y", "models": {"champion": "champion", "candidate": "candidate"}, "baseline": "champion"}
BINARY_METRICS = ["roc_auc", "average_precision", "log_loss", "brier", "accuracy", "precision", "recall", "f1"]
BINARY = {"task": "binary", **TWO_MODELS, "slices": list(SLICES), "metrics": BINARY_METRICS}
REGRESSION = {"task": "regression", **TWO_MODELS, "slices": list(SLICES), "metrics": ["mse", "mae", "r2"]}
MULTICLASS = {
    "task": "multiclass",
    "target": "y",
    "models": {"model": {"probabilities": "p_{class}"}},
    "metrics": ["accuracy", "top_k_accuracy(k=5)", "log_loss", "f1_macro"],
}
_ROWS_AT_ONCE = 5_000_000


def text_column(name, values, rows, random):
    return pl.Series(name, [f"{name}_{index}" for index in range(values)]).gather(random.integers(0, values, rows))


def _with_slices(columns, random):
    rows = len(columns["y"])
    return pl.DataFrame(columns).with_columns(text_column(*each, rows, random) for each in SLICES.items())


def binary(rows, random, positives=0.3):
    y, shared = random.random(rows) < positives, random.normal(size=rows)
    scores = {
        name: 1 / (1 + np.exp(1.5 - gap * y - 0.9 * shared - 0.45 * random.normal(size=rows)))
        for name, gap in (("champion", 1.2), ("candidate", 1.3))
    }
    return _with_slices({"y": y.astype(np.int8), **scores}, random)


def regression(rows, random):
    y = random.normal(100, 15, rows)
    return _with_slices(
        {"y": y, "champion": y + random.normal(0, 6, rows), "candidate": y + random.normal(0, 5, rows)}, random
    )


def multiclass(rows, random, classes=100):
    y, scores = random.integers(0, classes, rows), random.standard_normal((classes, rows), dtype=np.float32)
    scores[y, np.arange(rows)] += 3
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return pl.DataFrame({"y": y, **{f"p_{index}": column for index, column in enumerate(scores)}})


def write(path, make, rows):
    """Write the file unless it is there already. A huge one is written a piece at a time."""
    if path.exists():
        return path
    random, unfinished = np.random.default_rng(0), path.with_name(f"unfinished-{path.name}")
    if path.suffix == ".csv":
        make(rows, random).write_csv(unfinished)
    elif rows <= 2 * _ROWS_AT_ONCE:
        make(rows, random).write_parquet(unfinished)
    else:
        with pq.ParquetWriter(
            unfinished, make(1, random).to_arrow().schema, compression="zstd", use_dictionary=list(SLICES)
        ) as file:
            for _ in range(rows // _ROWS_AT_ONCE):
                file.write_table(make(_ROWS_AT_ONCE, random).to_arrow(), row_group_size=125_000)
    return unfinished.rename(path)
