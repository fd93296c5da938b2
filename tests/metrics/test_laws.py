"""Laws that the point value of every metric keeps, unless its `exempt` names them. New metrics join by themselves."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import special

from evalflow.engine import scan
from evalflow.metrics.definition import REQUIRED
from evalflow.plugins.registry import Registry
from tests.helpers import evaluate

ROWS, SEEDS = 90, range(3)
REGISTRY = Registry()
# A value for each argument that has no default. A metric with a new one needs an entry.
ARGUMENTS = {
    "beta": 2,
    "k": 2,
    "class": "*",
    "precision": 0.6,
    "fpr": 0.2,
    "lag": 1,
    "lags": 3,
    "season": 1,
    "power": 1.5,
    "column": "*",
    "of": "p",
    "q": 0.8,
    "by": "graded",
}
# Where the defaults would leave nothing to check.
GIVEN = {"cost": "fp=2, fn=amount", "pass_at": "of=passed, k=2"}

NUMBERS = {"models": {"m": {"prediction": "p", "lower": "low", "upper": "high", "level": 0.8, "n_features": 2}}}
SETTINGS = {
    "regression": NUMBERS,
    "count": NUMBERS,
    "forecast": NUMBERS | {"time": "time"},
    "series": {"time": "time"},
    "binary": {"models": {"m": "p"}, "positive": "1"},
    "multiclass": {"models": {"m": {"probabilities": "p", "classes": [0, 1, 2, 3, 4]}}},
    "drift": {"reference": "shifted", "columns": ["y", "p", "group"]},
    "multilabel": {"models": {"m": {"probabilities": "p"}}},
    "ranking": {"models": {"m": "p"}, "query": "query"},
    "scores": {"scores": {"p": "lower", "graded": "lower", "passed": "higher"}, "models": {"m": {}}, "cluster": "user"},
}


def make_rows(task, seed):
    """Every other seed gives many ties."""
    random, decimals = np.random.default_rng(seed), 1 if seed % 2 else 12
    if task == "binary":
        y = random.integers(2, size=ROWS)
        columns = {"p": special.expit(random.normal(y - 0.5)).round(decimals).clip(0.05, 0.95)}
    elif task == "ranking":
        y = random.integers(3, size=(ROWS, 5))
        columns = {"p": random.normal(y).round(decimals - 1)}
    elif task == "multiclass":
        y = random.integers(5, size=ROWS)
        columns = {"p": special.softmax(random.normal(np.eye(5)[y]).round(decimals - 1), axis=1)}
    elif task == "multilabel":
        y = random.integers(2, size=(ROWS, 3))
        columns = {"p": special.expit(random.normal(y - 0.5)).round(decimals)}
    else:
        mean = random.gamma(5, 1, ROWS).round(decimals) + 1
        y, columns = random.poisson(mean) + 1, {"p": mean, "low": mean - 2, "high": mean + 2}
    design = {"time": np.arange(ROWS), "group": random.choice(["a", "b"], ROWS), "amount": random.gamma(2, 5, ROWS)}
    rows = pl.DataFrame({"y": y, "w": random.integers(1, 4, ROWS), **columns, **design})
    if task == "scores":  # a cluster has one weight, and three samples in each group
        place = pl.col("time")
        rows = rows.with_columns(user=place // 6, passed=pl.col("y") > 7, graded=pl.when(place % 5 < 2).then("y"))
        return rows.with_columns(pl.col("w").first().over("user"), group=np.resize(["a", "b"], ROWS))
    return rows


def as_dataset(rows, task):
    """The laws are about units. A query is one, so it is made as one row of arrays, which here become its items."""
    return rows.with_row_index("query").explode(pl.selectors.array()) if task == "ranking" else rows


def references_of(rows, task):
    """Made row by row, so that what a law does to the rows is done to the reference too."""
    if "reference" not in SETTINGS[task]:
        return {}
    return {"shifted": rows.with_columns(pl.col("y") + 1, p=pl.col("amount") / 2)}


def ids_of(task, law):
    ids = []
    for metric in REGISTRY.for_task(task):
        if metric.uses != "fit" and metric.name != "age_days" and law not in metric.exempt:
            required = [
                f"{each.name}={ARGUMENTS[each.name]}" for each in metric.own_parameters if each.default is REQUIRED
            ]
            ids.append(f"{metric.name}({GIVEN.get(metric.name) or ', '.join(required)})")
    return ids


def values(rows, task, law, where=None, **settings):
    settings = SETTINGS[task] | settings
    settings["others"] = references_of(rows, task)
    result = evaluate(as_dataset(rows, task), task=task, metrics=ids_of(task, law), intervals=False, **settings)
    return {each.metric: each.value for each in result.metrics if each.slice == (where or {})}


def assert_same(found, expected):
    assert any(each is not None for each in expected.values())
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-11)


def weighings(task):
    """Metrics of the rows' order are undefined with weights."""
    return [{}] if "time" in SETTINGS[task] else [{}, {"weight": "w"}]


every_task = pytest.mark.parametrize(("task", "seed"), list(product(SETTINGS, SEEDS)))
weighted_tasks = pytest.mark.parametrize(
    ("task", "seed"), [(task, seed) for task, seed in product(SETTINGS, SEEDS) if len(weighings(task)) > 1]
)


def test_every_task_with_formulas_is_covered():
    assert set(REGISTRY.tasks) - set(SETTINGS) == {"path"}


@every_task
def test_every_metric_is_defined_on_these_rows_and_within_its_range(task, seed):
    for name, found in values(make_rows(task, seed), task, None).items():
        low, high = REGISTRY.resolve(name, task).metric.range
        assert found is not None and low <= found <= high, name


@every_task
def test_row_order_is_irrelevant(task, seed):
    rows = make_rows(task, seed)
    for weight in weighings(task):
        shuffled = rows.sample(fraction=1, shuffle=True, seed=seed)
        assert_same(values(shuffled, task, "row_order", **weight), values(rows, task, "row_order", **weight))


@weighted_tasks
def test_integer_weights_equal_repeated_rows(task, seed):
    rows = make_rows(task, seed)
    repeated = rows[np.repeat(np.arange(ROWS), rows["w"])]
    assert_same(values(rows, task, "repeated_rows", weight="w"), values(repeated, task, "repeated_rows"))


@weighted_tasks
def test_a_zero_weight_equals_a_removed_row(task, seed):
    rows = make_rows(task, seed).with_columns(pl.col("w") - 1)
    assert_same(values(rows, task, None, weight="w"), values(rows.filter(pl.col("w") > 0), task, None, weight="w"))


@weighted_tasks
def test_equal_weights_equal_none(task, seed):
    rows = make_rows(task, seed).with_columns(w=1.0)
    assert_same(values(rows, task, None, weight="w"), values(rows, task, None))


@every_task
def test_a_slice_equals_its_rows_alone(task, seed):
    rows = make_rows(task, seed)
    for weight in weighings(task):
        sliced = values(rows, task, "slice_alone", {"group": "b"}, slices=["group"], **weight)
        assert_same(sliced, values(rows.filter(group="b"), task, "slice_alone", **weight))


@every_task
def test_merged_parts_equal_the_whole(task, seed, monkeypatch):
    rows = make_rows(task, seed)
    for weight in weighings(task):
        whole = values(rows, task, "merged_halves", **weight)
        with monkeypatch.context() as patch:
            patch.setattr(scan, "BATCH_ROWS", ROWS // 2 if seed % 2 else 13)
            assert_same(values(rows, task, "merged_halves", **weight), whole)


@pytest.mark.parametrize(("task", "seed"), list(product(["binary", "multiclass"], SEEDS)))
def test_text_labels_equal_integer_labels(task, seed):
    rows, words = make_rows(task, seed), ["vole", "mole", "stoat", "hare", "wren"]  # not in alphabetical order
    worded = rows.with_columns(pl.col("y").replace_strict(dict(enumerate(words))))
    told = {"positive": "mole"} if task == "binary" else {"models": {"m": {"probabilities": "p", "classes": words}}}
    found = values(worded, task, None, **told)
    for number, word in enumerate(words):
        found = {name.replace(f"={word})", f"={number})"): each for name, each in found.items()}
    assert_same(found, values(rows, task, None))


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass", "ranking"])
@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_rescaled_weights_change_no_ratio_and_no_interval(task, factor):
    def numbers(rows):
        ids = [each for each in ids_of(task, None) if not each.endswith(("_positives()", "_negatives()"))]
        result = evaluate(as_dataset(rows, task), task=task, metrics=ids, weight="w", **SETTINGS[task])
        found = {(each.metric, end): getattr(each, end) for each in result.metrics for end in ("value", "low", "high")}
        return {key: number for key, number in found.items() if number is not None}

    rows = make_rows(task, 0)
    assert numbers(rows.with_columns(pl.col("w") * factor)) == pytest.approx(numbers(rows), rel=1e-7)
