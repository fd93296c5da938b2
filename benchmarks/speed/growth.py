"""Shapes that grow in something other than their rows."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.speed import drift, ranking, shapes, tags
from benchmarks.speed.inputs import BINARY, MULTICLASS, binary, multiclass, regression, text_column
from benchmarks.speed.shapes import Shape, adding

ROWS = 200_000


def _slices(count):
    return Shape(
        adding(binary, store=partial(text_column, "store", count)), BINARY | shapes.GATED | {"slices": ["store"]}
    )


def _numbers(count):
    return {f"x{index}": lambda rows, random: random.normal(size=rows) for index in range(count)}


def _slicings(count):
    columns = {f"c{index}": partial(text_column, "level", 5) for index in range(count)}
    return Shape(adding(binary, **columns), BINARY | {"slices": list(columns)})


def _searched(columns):
    return Shape(adding(binary, **columns), BINARY | {"slices": None, "metrics": ["log_loss"], "search": list(columns)})


def _drifting(columns, **keys):
    make = adding(lambda rows, _: pl.DataFrame({"x": np.sin(np.arange(rows))}), **columns)
    return Shape(make, drift.EVALUATION | {"columns": [name for name in columns if name != "day"]} | keys, _reversed)


def _reversed(frame):
    return {"reference": frame.head(-1).reverse()}


def _levels(count):
    return {"level": partial(text_column, "level", count)}


def _tags(count):
    names = [f"tag{index}" for index in range(count)]
    return Shape(partial(tags.in_columns, tags=names), tags.JOBS["L"].evaluation)


def _fitted(columns):
    return Shape(adding(regression, **columns), shapes.fitted("regression", "ols", list(columns)))


def _chain(count):
    paths = {f"x{index + 1}": [f"x{index}"] for index in range(count - 1)}
    return Shape(adding(regression, **_numbers(count)), {"task": "path", "models": {"m": {"paths": paths}}})


def _queries(items):
    def make(rows, random):
        return ranking.make(rows, random).with_columns(query=np.arange(rows) // items, item=np.arange(rows))

    return Shape(make, ranking.EVALUATION)


# What grows: the shape for each size, and the least of three sizes. Each next one is ten times as large.
GROWING = {
    "gated slices": (_slices, 100),
    "slicings": (_slicings, 1),
    "models": (lambda count: Shape(*shapes.with_models(count + 1)), 1),
    "series": (lambda count: Shape(partial(shapes.panel, length=ROWS // count), shapes.FORECAST), 100),
    "classes, as labels": (lambda count: Shape(partial(shapes.labels, classes=count), shapes.LABELS), 100),
    "classes, as probabilities": (lambda count: Shape(partial(multiclass, classes=count), MULTICLASS), 10),
    "tags": (_tags, 5),
    "items in a query": (_queries, 10),
    "samples of a question": (lambda count: Shape(partial(shapes.answers, samples=count), shapes.SCORES), 10),
    "files": (lambda count: Shape(binary, BINARY, saved_as=str(count)), 50),
    "searched columns": (lambda count: _searched(_numbers(count)), 1),
    "levels of a searched column": (lambda count: _searched(_numbers(3) | _levels(count)), 10),
    "drifting columns": (lambda count: _drifting(_numbers(count)), 3),
    "levels of a drifting column": (lambda count: _drifting(_levels(count)), 100),
    "days of a reference": (
        lambda count: _drifting(_numbers(5) | {"day": partial(shapes.days, count=count)}, time="day"),
        30,
    ),
    "features of a fit": (lambda count: _fitted(_numbers(count)), 2),
    "levels of a feature": (lambda count: _fitted(_numbers(2) | _levels(count)), 20),
    "path variables": (lambda count: _chain(count + 1), 1),
}
