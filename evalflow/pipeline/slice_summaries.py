"""Sums up a metric over all the slices of a slicing, where the result keeps only some of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evalflow.errors import listing
from evalflow.pipeline.by_slice import Differences, Values
from evalflow.result.numbers import numbers
from evalflow.result.records import KEEP_ALL_SLICES, Evaluation, Finding, MetricInfo, SliceSummary

_QUANTILES = {"minimum": 0, "p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95, "maximum": 1}


def summary_of(measure: Values | Differences, info: MetricInfo, kept: int) -> SliceSummary:
    defined = measure.value[np.isfinite(measure.value)]
    figures = {}
    if len(defined):
        found = np.array([defined.mean(), *np.quantile(defined, list(_QUANTILES.values()))])
        figures = dict(zip(["mean", *_QUANTILES], numbers(found), strict=True))
    summary = SliceSummary(
        model=measure.own.model if isinstance(measure, Differences) else measure.model,
        metric=str(measure.metric),
        columns=list(measure.slicing.spec.names),
        slices=len(measure.value),
        kept=kept,
        undefined=len(measure.value) - len(defined),
        **figures,  # type: ignore[arg-type]
    )
    if isinstance(measure, Values):
        return summary
    summary = replace(summary, baseline=measure.baseline.model)
    if not info.has_direction:
        return summary
    worse_by = info.badness(measure.own.value) - info.badness(measure.baseline.value)
    return replace(summary, better=int((worse_by < 0).sum()), worse=int((worse_by > 0).sum()))


def on_summaries(evaluation: Evaluation) -> Iterator[Finding]:
    summaries = evaluation.summaries
    for columns, slices in {tuple(each.columns): each.slices for each in summaries}.items():
        metrics = dict.fromkeys(each.metric for each in summaries if tuple(each.columns) == columns)
        message = (
            f"All {slices:,} slices by {' and '.join(columns)} were measured. Of {listing(metrics)}, the result keeps "
            "a summary, the worst and the best slices, and any that a gate names or finds beyond its bound."
        )
        p_values = [each.p_value for each in evaluation.comparisons if tuple(each.slice) == columns]
        if evaluation.confidence and p_values and all(each is None for each in p_values):
            message += " They have no intervals, so none was tested for a regression."
        message += f" {KEEP_ALL_SLICES} gives them all in full."
        yield Finding("slices_summarised", message)
