"""A formula gives what the same NumPy code gives on each slice's rows, or it is refused."""

import numpy as np
import pytest
from scipy import special

from evalflow.engine import scan
from evalflow.errors import ConfigError, PluginError
from tests.helpers import comparison, record, value

RANDOM = np.random.default_rng(0)
GROUP = np.repeat(["a", "b"], 200)
Y = RANDOM.gamma(2, np.where(GROUP == "a", 1, 10))
ROWS = {"y": Y, "p": Y * RANDOM.normal(1.3, 0.1, 400), "g": GROUP, "w": RANDOM.uniform(1, 3, 400)}
CLASS = RANDOM.integers(3, size=400)
SHARES = special.softmax(RANDOM.normal(np.eye(3)[CLASS]), axis=1)

HEADER = """
import numpy as np
from evalflow import metric
from evalflow.engine.terms import apply
from evalflow.tasks.regression.metrics import mae
from evalflow.metrics.definition import Column

def centred(values):
    return values - values.mean()

def minus(values, centre):
    return values - centre
"""


@pytest.fixture
def run(with_plugin):
    """Evaluates `return <expression>` as the metric `it`."""

    def of(expression, task="regression", rows=ROWS, **keys):
        source = f"{HEADER}\n@metric({task!r}, better='lower')\ndef it(data):\n    return {expression}\n"
        return with_plugin(source)(rows, task=task, **{"models": {"m": "p"}, "metrics": ["it"], "slices": ["g"]} | keys)

    return of


def slices():
    return ({}, slice(None)), ({"g": "a"}, GROUP == "a"), ({"g": "b"}, GROUP == "b")


RIGHT = {
    "data.mean(abs(data.error - data.mean(data.error)))": lambda y, e: abs(e - e.mean()).mean(),
    "data.mean(abs(data.mean(data.error) - data.error))": lambda y, e: abs(e - e.mean()).mean(),
    "data.mean(abs(apply(minus, data.error, data.mean(data.error))))": lambda y, e: abs(e - e.mean()).mean(),
    "data.mean(abs(data.error) / data.maximum(data.target))": lambda y, e: abs(e).mean() / y.max(),
    "data.total(abs(data.error) > 2 * mae(data))": lambda y, e: (abs(e) > 2 * abs(e).mean()).sum(),
    "data.maximum(data.error - data.mean(data.error))": lambda y, e: e.max() - e.mean(),
    "data.variance(np.clip(data.error, 0, a_max=data.mean(data.error)))": lambda y, e: e.clip(0, e.mean()).var(),
    "data.tally(data.target > data.mean(data.target), 2)[..., 1]": lambda y, e: (y > y.mean()).sum(),
    "data.mean(np.where(data.mean(data.target) > 5, data.error, 0))": lambda y, e: e.mean() * (y.mean() > 5),
    "data.mean(data.error - np.max([mae(data), 0 * data.rows], axis=0))": lambda y, e: e.mean() - abs(e).mean(),
    "np.stack([mae(data), data.mean(data.target)]).mean(axis=0)": lambda y, e: (abs(e).mean() + y.mean()) / 2,
    "data.mean(np.interp(data.target, [0, 9], [1, 2]))": lambda y, e: np.interp(y, [0, 9], [1, 2]).mean(),
    "data.mean(np.divide(data.error, data.target, out=np.zeros_like(data.error), where=data.target > 1))": (
        lambda y, e: (e / y * (y > 1)).mean()
    ),
}


@pytest.mark.parametrize("expression", RIGHT)
@pytest.mark.parametrize("intervals", [False, True])
def test_a_formula_equals_numpy_on_each_slice(run, expression, intervals, monkeypatch):
    monkeypatch.setattr(scan, "BATCH_ROWS", 150)
    result = run(expression, intervals=intervals)
    for where, chosen in slices():
        expected = RIGHT[expression](Y[chosen], (ROWS["p"] - Y)[chosen])
        assert value(result, "it", **where) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("keys", [{}, {"weight": "w"}], ids=str)
def test_the_interval_allows_for_the_uncertainty_of_a_result_inside_a_term(run, keys):
    """Errors are nearly proportional to the target, so their ratio is far surer than either mean."""
    inside = run("data.mean(data.error / data.mean(data.target))", **keys)
    outside = run("data.mean(data.error) / data.mean(data.target)", **keys)
    for where, _ in slices():
        found, expected = (record(each, "it", **where) for each in (inside, outside))
        assert found.high - found.low == pytest.approx(expected.high - expected.low, rel=0.03)


@pytest.mark.parametrize(
    "expression",
    [
        *(
            f"data.mean(data.error / np.{name}(data.target))"
            for name in ("amax", "amin", "nanvar", "nanprod", "flip", "gradient", "size", "linalg.norm", "add.reduce")
        ),
        "data.mean(data.error / np.nanquantile(data.target, 0.9))",
        "data.mean(data.error / np.max(data.target, axis=-1))",
        "data.mean(np.cumsum(data.error, axis=-1))",
        "data.mean(data.error * (data.error @ data.error))",
        "data.mean(np.isin(data.error, data.target))",
        "data.mean(data.error * np.arange(400))",
        "data.mean(abs(apply(centred, data.error)))",
        "data.mean(data.error / apply(np.amax, data.target))",
        "mae(data) / np.max(data.maximum(data.target))",
        "mae(data) / data.mean(data.target).mean()",
        "np.cumsum(mae(data), axis=-1)",
        "np.sort(mae(data))",
        "mae(data) - np.median(mae(data))",
        "data.tally(data.target > 1, 3)[1]",
    ],
)
def test_what_would_mix_rows_or_slices_is_refused(run, expression):
    with pytest.raises(PluginError, match=r"each row by itself|an array is combined|mix the slices|pick a class"):
        run(expression)


BY_CLASS = {
    "data.mean(np.amax(data.probabilities, axis=-1))": lambda y, p: p.max(axis=1).mean(),
    "data.mean(data.probabilities @ np.array([0, 1, 5]))": lambda y, p: (p @ [0, 1, 5]).mean(),
    "data.mean(np.sum(data.probabilities * (np.expand_dims(data.target, -1) == np.arange(3)), axis=1))": (
        lambda y, p: p[np.arange(len(y)), y].mean()
    ),
    "data.mean(np.sum(abs(data.probabilities - data.confusion.actual / data.total()[..., None]), axis=-1))": (
        lambda y, p: abs(p - np.bincount(y) / len(y)).sum(axis=1).mean()
    ),
    "(data.confusion.correct / data.confusion.actual).min(axis=-1)": (
        lambda y, p: min((p.argmax(axis=1) == y)[y == each].mean() for each in range(3))
    ),
}
MULTICLASS = {"rows": {"y": CLASS, "p": SHARES, "g": GROUP}, "models": {"m": {"probabilities": "p"}}}


@pytest.mark.parametrize("expression", BY_CLASS)
def test_functions_along_the_classes_are_row_wise(run, expression):
    result = run(expression, "multiclass", **MULTICLASS)
    for where, chosen in slices():
        found = record(result, "it", **where)
        assert found.value == pytest.approx(BY_CLASS[expression](CLASS[chosen], SHARES[chosen]))
        assert found.low < found.value < found.high


def test_rows_are_not_lined_up_with_classes(run):
    square = {"y": [0, 1, 2], "p": SHARES[:3], "g": ["a"] * 3}
    with pytest.raises(PluginError, match="expand_dims"):
        run(
            "data.mean(np.sum(data.probabilities * data.target, axis=1))", "multiclass", **MULTICLASS | {"rows": square}
        )


def test_helpers_of_one_name_stay_apart(with_plugin):
    source = """
@metric("regression")
def first(data):
    def loss(error): return abs(error)
    return data.mean(apply(loss, data.error))

@metric("regression")
def second(data, power: int):
    def loss(error, power=power): return error**power
    return data.mean(apply(loss, data.error))
"""
    ids, error = ["first", "second(power=2)", "second(power=4)"], ROWS["p"] - Y
    result = with_plugin(HEADER + source)(ROWS, task="regression", models={"m": "p"}, metrics=ids)
    expected = [abs(error).mean(), (error**2).mean(), (error**4).mean()]
    assert [value(result, each) for each in ids] == pytest.approx(expected)


WIDTHS = """
@metric("regression", better="lower")
def named_width(data, low: Column, high: Column):
    data.prediction  # looked at, and never used
    return data.mean(high - low)

@metric("regression", better="lower")
def width(data):
    return data.mean(data.upper - data.lower)
"""
TWO_INTERVALS = {
    "rows": ROWS | {"a": Y - 1, "b": Y + 1, "c": Y + 5},
    "task": "regression",
    "models": {name: {"prediction": "p", "lower": "a", "upper": upper} for name, upper in (("old", "b"), ("new", "c"))},
    "baseline": "old",
}


@pytest.mark.parametrize("bound", ["max_degradation", "min_improvement"])
def test_a_comparison_on_a_metric_that_reads_no_model_is_refused(with_plugin, bound):
    with pytest.raises(ConfigError, match="reads nothing of a model"):
        with_plugin(HEADER + WIDTHS)(gates=[{"metric": "named_width(low=a, high=c)", bound: 0}], **TWO_INTERVALS)


def test_a_metric_that_reads_no_model_takes_bounds_and_is_not_compared(with_plugin):
    result = with_plugin(HEADER + WIDTHS)(gates=[{"metric": "named_width(low=a, high=c)", "max": 7}], **TWO_INTERVALS)
    assert result.status == "passed"
    assert not any(each.metric.startswith("named_width") for each in result.comparisons)


def test_a_formula_reads_each_model_s_own_interval(with_plugin):
    result = with_plugin(HEADER + WIDTHS)(gates=[{"metric": "width", "max_degradation": "2%"}], **TWO_INTERVALS)
    assert (result.status, comparison(result, "width").value) == ("failed", pytest.approx(4))
