"""Rows with a slice planted in them, and short ways to search them."""

import numpy as np
import polars as pl

import evalflow

TWO = {"models": {"old": "old", "new": "new"}, "baseline": "old"}
ONE = {"models": {"new": "new"}}


def features(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame({"region": random.choice(list("nesw"), rows), "age": random.uniform(20, 80, rows)})


def labelled(frame, is_bad, *, bad=0.6, usual=0.1, of_old=0.1, seed=1):
    """`new` is wrong on the share `bad` of the rows that an expression or an array marks."""
    random = np.random.default_rng(seed)
    is_bad = frame.select(is_bad).to_series().to_numpy() if isinstance(is_bad, pl.Expr) else is_bad
    y = random.integers(0, 2, len(frame))
    new = y ^ (random.random(len(y)) < np.where(is_bad, bad, usual))
    return frame.with_columns(y=y, old=y ^ (random.random(len(y)) < of_old), new=new)


def run(rows, *, dataset=None, client=None, **keys):
    """`rows` is a frame or a path, and `dataset` has the dataset's further keys."""
    evaluation = {"task": "binary", "target": "y", **TWO, "search": "all", **keys}
    evaluation = {key: value for key, value in evaluation.items() if value is not None}
    is_frame = isinstance(rows, pl.DataFrame)
    source = {**({} if is_frame else {"path": str(rows)}), **(dataset or {})}
    config = {"evaluations": {"e": evaluation}, **({"datasets": {"rows": source}} if source else {})}
    return evalflow.run(config, data={"rows": rows} if is_frame else {}, client=client)


def searched(rows, **keys):
    return run(rows, **keys).evaluations[0]


def filters(evaluation, kind):
    return [each.filter for each in evaluation.found if each.kind == kind and each.model == "new"]
