"""Names the worst real regression in a slice, whatever the gates say."""

import math
from typing import NamedTuple

import numpy as np

from evalflow.core.columns import FOLD
from evalflow.core.wording import interval, number, slice_name
from evalflow.engine.terms import Array
from evalflow.errors import counted
from evalflow.pipeline.by_slice import Differences
from evalflow.result.records import Evaluation, Finding, FoundSlice, Slice


class Regression(NamedTuple):
    slice: Slice
    finding: Finding


def worst_regression(differences: list[Differences], evaluation: Evaluation) -> Regression | None:
    """Among all slices, whether or not the result keeps them. `evaluation` has its verdicts."""
    overall = {each.metric: each.baseline.value[0] for each in differences if not each.slicing.spec.columns}
    sizes = {
        each: np.where(is_real, _relative_degradation(each, overall[each.metric]), -np.inf)
        for each, is_real in _real_regressions(differences, evaluation).items()
    }
    if not sizes:
        return None
    worst = max(sizes, key=lambda each: sizes[each].max())
    index = int(sizes[worst].argmax())

    gated = {verdict.metric for verdict in evaluation.gates}
    of_model = [each for each in sizes if (each.own.model, each.slicing.spec) == (worst.own.model, worst.slicing.spec)]
    in_that_slice = [each for each in of_model if sizes[each][index] > -np.inf]
    shown = max(in_that_slice, key=lambda each: (str(each.metric) in gated, sizes[each][index]))
    return Regression(shown.slicing.slices[index], _on_declared(shown, index, evaluation.unit))


def on_found(found: FoundSlice, baseline: str | None, unit: str) -> Finding:
    low, high = sorted([abs(found.low), abs(found.high)]) if found.low * found.high > 0 else (None, None)
    limits = f" ({interval(low, high)})" if low else ""
    message = (
        f"The worst regression in a found slice is where {found.filter} ({counted(found.rows, unit)}): "
        f"{found.metric} of {found.model} is worse than that of {baseline} by {number(abs(found.value))}{limits}. "
        "It is real, even allowing for the whole search."
    )
    return Finding("worst_found_regression", message, found.model, prominent=True)


def _real_regressions(differences: list[Differences], evaluation: Evaluation) -> dict[Differences, Array]:
    """The declared slices, if any, where chance cannot explain one, even among so many comparisons (Bonferroni)."""
    tested = [
        each
        for each in differences
        if each.slicing.spec.columns and FOLD not in each.slicing.spec.names
        if each.metric.metric.better and not each.metric.metric.biased
    ]
    tests = sum(int(np.isfinite(each.p_value).sum()) for each in tested)
    level = (1 - (evaluation.confidence or 1)) / max(tests, 1)
    real = {}
    for each in tested:
        is_significant = each.p_value <= level
        if is_significant.any() and not evaluation.is_passed_over(each.own.model):
            _, low, _ = _degradation(each)  # the limits allow for long tails, which the p-value does not
            real[each] = is_significant & (low > 0)
    return {each: is_real for each, is_real in real.items() if is_real.any()}


def _degradation(differences: Differences) -> tuple[Array, Array, Array]:
    """How much worse the model is, with the lower and the upper limit."""
    value = differences.value
    low, high = differences.limits
    return (value, low, high) if differences.metric.metric.better == "lower" else (-value, -high, -low)


def _relative_degradation(differences: Differences, overall: float) -> Array:
    """In units of the baseline's `overall` distance from the best value, so that metrics can be compared."""
    metric = differences.metric.metric
    best = metric.range[0 if metric.better == "lower" else 1]
    distance = abs((overall if math.isfinite(overall) else 0) - (best if math.isfinite(best) else 0))
    return np.asarray(_degradation(differences)[0] / (distance or 1))


def _on_declared(shown: Differences, index: int, unit: str) -> Finding:
    own = shown.own.value[index]
    other = shown.baseline.value[index]
    value, low, high = (each[index] for each in _degradation(shown))
    rows = counted(int(shown.slicing.rows[index]), unit)
    message = (
        f"The worst regression in a slice is at {slice_name(shown.slicing.slices[index])} ({rows}): "
        f"{shown.metric} of {shown.own.model} is {number(own, beside=other)} against "
        f"{number(other, beside=own)} for {shown.baseline.model}, worse by {number(value)} "
        f"({interval(low, high)}). It is real, even allowing for the number of slices."
    )
    return Finding("worst_regression", message, shown.own.model, prominent=True)
