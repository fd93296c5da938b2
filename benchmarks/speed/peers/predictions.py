"""Each job as a peer's user would write it. Run as a script: `predictions.py NAME FILE` prints the values as JSON.

Each peer imports its own libraries only, since start-up is part of the time.
"""

import json
import sys
from pathlib import Path

MODELS, SLICES = ("champion", "candidate"), ("region", "plan")


def _polars_frame(path):
    import polars as pl

    return pl.read_csv(path) if path.endswith(".csv") else pl.read_parquet(path)


def _pandas_slices(path):
    import pandas as pd

    frame = pd.read_csv(path, engine="pyarrow") if path.endswith(".csv") else pd.read_parquet(path)
    yield "", frame
    for column in SLICES:
        yield from frame.groupby(column)[["y", *MODELS]]


def _by_slice(frame, expressions):
    """Expressions named `model metric`, on the whole and on each slice."""
    import polars as pl

    lazy = frame.lazy()
    queries = [lazy.select(expressions), *(lazy.group_by(slice=each).agg(expressions) for each in SLICES)]
    for table in pl.collect_all(queries):
        for row in table.unnest(pl.selectors.struct(), separator=" ").iter_rows(named=True):
            name = row.pop("slice", "")
            yield from ((*key.split(), name, value) for key, value in row.items())


def binary_polars_ds(path):
    return _with_polars_ds(_polars_frame(path))


def joined_polars_ds(path, other):
    return _with_polars_ds(_polars_frame(path).join(_polars_frame(other), on="id", validate="1:1").drop("id"))


def _with_polars_ds(frame):
    import polars as pl
    import polars_ds as pds

    y, expressions = pl.col("y"), []
    for model in MODELS:
        score = pl.col(model)
        expressions += [
            pds.query_binary_metrics(y, score, threshold=0.5).alias(model),
            pds.query_log_loss(y, score).alias(f"{model} log_loss"),
            (score - y).pow(2).mean().alias(f"{model} brier"),
            ((score >= 0.5) == y).mean().alias(f"{model} accuracy"),
        ]
    for model, metric, *rest in _by_slice(frame, expressions):
        yield model, {"f": "f1", "avg_precision": "average_precision"}.get(metric, metric), *rest


def binary_rapidstats(path):
    import polars as pl
    from rapidstats import metrics

    frame = _polars_frame(path).with_columns(pl.col("y").cast(pl.Boolean))
    parts = [(("",), frame), *(each for column in SLICES for each in frame.group_by(column))]
    for (name,), part in parts:
        for model in MODELS:
            y, score = part["y"], part[model]
            confusion = metrics.confusion_matrix(y, score >= 0.5)
            values = {
                "roc_auc": metrics.roc_auc(y, score),
                "average_precision": metrics.average_precision(y, score),
                "log_loss": -score.zip_with(y, 1 - score).log().mean(),
                "brier": metrics.brier_loss(y, score),
                "accuracy": confusion.acc,
                "precision": confusion.precision,
                "recall": confusion.tpr,
                "f1": confusion.fbeta,
            }
            yield from ((model, metric, name, value) for metric, value in values.items())


def binary_scikit_learn(path):
    from sklearn import metrics

    for name, part in _pandas_slices(path):
        for model in MODELS:
            y, score = part["y"].to_numpy(), part[model].to_numpy()
            precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, score >= 0.5, average="binary")
            values = {
                "roc_auc": metrics.roc_auc_score(y, score),
                "average_precision": metrics.average_precision_score(y, score),
                "log_loss": metrics.log_loss(y, score),
                "brier": metrics.brier_score_loss(y, score),
                "accuracy": metrics.accuracy_score(y, score >= 0.5),
                "precision": precision,
                "recall": recall,
                "f1": f1,
            }
            yield from ((model, metric, name, value) for metric, value in values.items())


def interval_rapidstats(path):
    import rapidstats

    frame = _polars_frame(path)
    _, value, _ = rapidstats.Bootstrap(iterations=1000, seed=0).roc_auc(frame["y"], frame["candidate"])
    yield "candidate", "roc_auc", "", value


def regression_scikit_learn(path):
    from sklearn import metrics

    functions = {"mse": metrics.mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    for name, part in _pandas_slices(path):
        for model in MODELS:
            yield from ((model, metric, name, each(part["y"], part[model])) for metric, each in functions.items())


def multiclass_scikit_learn(path):
    import pandas as pd
    from sklearn import metrics

    frame = pd.read_parquet(path)
    y, scores = frame.pop("y").to_numpy(), frame.to_numpy()
    predicted = scores.argmax(axis=1)
    yield "model", "accuracy", "", metrics.accuracy_score(y, predicted)
    yield "model", "top_k_accuracy(k=5)", "", metrics.top_k_accuracy_score(y, scores, k=5)
    yield "model", "log_loss", "", metrics.log_loss(y, scores)
    yield "model", "f1_macro", "", metrics.f1_score(y, predicted, average="macro")


def small_evidently(path):
    """Both models on the whole dataset, with no slices: less than evalflow is asked for."""
    import pandas as pd
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.presets import ClassificationPreset

    frame = pd.read_csv(path)
    definition = DataDefinition(classification=[BinaryClassification(target="y", prediction_probas="score")])
    champion, candidate = (Dataset.from_pandas(frame.assign(score=frame[model]), definition) for model in MODELS)
    snapshot = Report([ClassificationPreset()]).run(candidate, champion)
    snapshot.save_html(str(Path(path).with_suffix(".html")))
    area = next(each["value"] for each in snapshot.dict()["metrics"] if each["metric_name"].startswith("RocAuc("))
    yield "candidate", "roc_auc", "", area


if __name__ == "__main__":
    print(json.dumps([(*key, float(value)) for *key, value in globals()[sys.argv[1]](*sys.argv[2:])]))
