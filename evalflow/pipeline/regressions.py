"""Names the worst real regression in a slice, whatever the gates say."""

import math
from collections.abc import Iterator, Mapping

from evalflow.core.columns import FOLD
from evalflow.core.wording import interval, number, slice_name
from evalflow.errors import counted
from evalflow.metrics.definition import Metric
from evalflow.result.records import Comparison, Evaluation, Finding, FoundSlice, MetricValue


def worst_regressions(evaluation: Evaluation, metrics: Mapping[str, Metric]) -> Iterator[Finding]:
    """`metrics` are by id."""
    if real := _real_regressions(evaluation, metrics):
        yield _on_declared(real, evaluation, metrics)


def on_found(found: FoundSlice, baseline: str | None, unit: str) -> Finding:
    low, high = sorted([abs(found.low), abs(found.high)]) if found.low * found.high > 0 else (None, None)
    limits = f" ({interval(low, high)})" if low else ""
    message = (
        f"The worst regression in a found slice is where {found.filter} ({counted(found.rows, unit)}): "
        f"{found.metric} of {found.model} is worse than that of {baseline} by {number(abs(found.value))}{limits}. "
        "It is real, even allowing for the whole search."
    )
    return Finding("worst_found_regression", message, found.model, prominent=True)


def _real_regressions(evaluation: Evaluation, metrics: Mapping[str, Metric]) -> list[Comparison]:
    """Those in declared slices that chance cannot explain, even among so many comparisons (Bonferroni)."""
    directed = {name for name, metric in metrics.items() if metric.better and not metric.biased}
    tested = [
        each
        for each in evaluation.comparisons
        if each.p_value is not None and each.slice and FOLD not in each.slice and each.metric in directed
    ]
    level = (1 - (evaluation.confidence or 1)) / max(len(tested), 1)
    significant = (each for each in tested if each.p_value is not None and each.p_value <= level)
    # The limits allow for long tails, which the p-value does not.
    return [
        each
        for each in significant
        if _degradation(each, metrics[each.metric])[1] > 0 and not evaluation.is_passed_over(each.model)
    ]


def _degradation(comparison: Comparison, metric: Metric) -> tuple[float, float, float]:
    """How much worse the model is, with the lower and the upper limit."""
    numbers = comparison.value, comparison.low, comparison.high
    value, low, high = (math.nan if each is None else each for each in numbers)
    return (value, low, high) if metric.better == "lower" else (-value, -high, -low)


def _on_declared(real: list[Comparison], evaluation: Evaluation, metrics: Mapping[str, Metric]) -> Finding:
    overall = {each.metric: each for each in evaluation.metrics if not each.slice and each.model == evaluation.baseline}

    def size(comparison: Comparison) -> float:
        """In units of the baseline's overall distance from the best value, so that metrics can be compared."""
        metric = metrics[comparison.metric]
        best = metric.range[0 if metric.better == "lower" else 1]
        distance = abs((overall[comparison.metric].value or 0) - (best if math.isfinite(best) else 0))
        return _degradation(comparison, metric)[0] / (distance or 1)

    worst = max(real, key=size)
    gated = {verdict.metric for verdict in evaluation.gates}
    in_that_slice = [each for each in real if (each.model, each.slice) == (worst.model, worst.slice)]
    shown = max(in_that_slice, key=lambda each: (each.metric in gated, size(each)))

    own = _value_beside(shown, shown.model, evaluation)
    other = _value_beside(shown, shown.baseline, evaluation)
    value, low, high = _degradation(shown, metrics[shown.metric])
    rows = counted(own.rows, evaluation.unit)
    message = (
        f"The worst regression in a declared slice is at {slice_name(shown.slice)} ({rows}): "
        f"{shown.metric} of {shown.model} is {number(own.value, beside=other.value)} against "
        f"{number(other.value, beside=own.value)} for {shown.baseline}, worse by {number(value)} "
        f"({interval(low, high)}). It is real, even allowing for the number of slices."
    )
    return Finding("worst_regression", message, shown.model, prominent=True)


def _value_beside(comparison: Comparison, model: str, evaluation: Evaluation) -> MetricValue:
    wanted = (model, comparison.metric, comparison.slice)
    return next(each for each in evaluation.metrics if (each.model, each.metric, each.slice) == wanted)
