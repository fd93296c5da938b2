"""Job L: a million rows of 50 tags, with the target as a column for each tag and as lists."""

import numpy as np
import polars as pl

from benchmarks.speed.job import File, Job

TAGS = [f"tag{index:02}" for index in range(50)]
_COMMON = {"task": "multilabel", "metrics": ["f1_micro", "f1_macro", "hamming_loss", "average_precision_macro"]}


def _draw(rows, random, tags):
    """The tags and their float32 probabilities, by tag and row."""
    shares = np.geomspace(0.3, 0.01, len(tags))  # of the rows that have each tag: 4.4 of 50 tags a row
    y = random.random((len(tags), rows), dtype=np.float32) < shares[:, None]
    log_odds = random.standard_normal(y.shape, dtype=np.float32) * np.float32(1.2) + np.float32(3) * y - np.float32(2.5)
    return y, 1 / (1 + np.exp(-log_odds))


def in_columns(rows, random, tags=TAGS):
    y, p = _draw(rows, random, tags)
    targets = {f"y_{tag}": column for tag, column in zip(tags, y.astype(np.int8), strict=True)}
    return pl.DataFrame(targets | {f"p_{tag}": column for tag, column in zip(tags, p, strict=True)})


def in_lists(rows, random):
    y, p = _draw(rows, random, TAGS)
    names = pl.concat_list(pl.when(pl.Series(has)).then(pl.lit(tag)) for tag, has in zip(TAGS, y, strict=True))
    return pl.select(y=names.list.drop_nulls(), p=pl.Series(np.ascontiguousarray(p.T)).arr.to_list())


def _job(name, make, evaluation):
    return Job({"rows": File(f"tags-{name}-1M.parquet", make, 10**6)}, evaluation, (f"{name}_scikit_learn",), "tags.py")


JOBS = {
    "L": _job(
        "columns", in_columns, _COMMON | {"target": "y_{class}", "models": {"m": {"probabilities": "p_{class}"}}}
    ),
    "L-lists": _job(
        "lists", in_lists, _COMMON | {"target": "y", "models": {"m": {"probabilities": "p", "classes": TAGS}}}
    ),
}
