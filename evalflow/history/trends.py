"""Which values are followed from run to run, and their charts."""

import json
from collections import defaultdict
from typing import NamedTuple

from evalflow.core.wording import number
from evalflow.result.figures import Chart, Figure, Rule, Trace
from evalflow.result.records import CHANGES, ESTIMATED, Evaluation, MetricValue, Verdict
from evalflow.spec.sections import EvaluationSpec

# A report shows a window, so that neither its size nor a run's time grows with the history.
MOST_DATES = 90
MOST_CHARTS = 8


class Point(NamedTuple):
    """One metric of one model on the whole dataset, in one run."""

    run: int
    run_date: str
    evaluation: str
    metric: str
    model: str | None
    value: float | None
    low: float | None
    high: float | None
    bounds: str  # JSON: each bound's label, with the value of the metric at which it is breached


def followed(evaluation: Evaluation, spec: EvaluationSpec) -> list[tuple[MetricValue, dict[str, float]]]:
    """The values on the whole dataset with their bounds, those of gated metrics first."""
    gated = {verdict.metric for verdict in evaluation.gates}
    whole = sorted((each for each in evaluation.metrics if not each.slice), key=lambda each: each.metric not in gated)
    verdicts = defaultdict[tuple[str, str | None], list[Verdict]](list)
    for verdict in evaluation.gates:
        if not verdict.slice:
            verdicts[verdict.metric, verdict.model].append(verdict)
    return [
        (each, _bounds(each, verdicts[each.metric, each.model], evaluation, spec) if each.metric in gated else {})
        for each in whole
    ]


def _bounds(
    measured: MetricValue, verdicts: list[Verdict], evaluation: Evaluation, spec: EvaluationSpec
) -> dict[str, float]:
    """`verdicts` are those on this value."""
    levels: list[tuple[str, float | None]] = []
    for gate in spec.gates:
        is_of_slices_only = gate.slices.slicings or gate.slices.one or gate.slices.found
        if gate.metric == measured.metric and not is_of_slices_only:
            levels += [(_label(kind, gate.severity), getattr(gate, kind)) for kind in ("min", "max")]
    info = evaluation.metric_info.get(measured.metric)
    for verdict in verdicts:
        label = _label(verdict.kind or "", verdict.severity)
        if verdict.kind in ("min", "max"):  # also of gates on `class=*`, whose own id is no metric's
            levels.append((label, verdict.bound))
        elif verdict.kind in CHANGES and info and info.better:
            levels.append((label, _breached_at(measured.value, verdict.margin, info.better)))
    return {label: level for label, level in levels if level is not None}


def _breached_at(value: float | None, margin: float | None, better: str) -> float | None:
    """A bound on a change is breached where the metric is worse than now by the whole margin."""
    if value is None or margin is None:
        return None
    return value - margin if better == "higher" else value + margin


def _label(kind: str, severity: str) -> str:
    return f"{kind} (warn)" if severity == "warn" else kind


def charts(newest_first: list[Point], bad_days: dict[str, str]) -> list[Figure]:
    """A chart for each metric, which its estimate shares. There is no trend until there are two dates.

    `bad_days` has the status of each date that failed or ended in an error. An error leaves a gap in the lines.
    """
    dates = sorted({*(point.run_date for point in newest_first), *bad_days})
    by_metric = defaultdict[str, list[Point]](list)
    for point in newest_first:
        by_metric[point.metric.removeprefix(ESTIMATED)].append(point)
    return [_chart(metric, points, dates, bad_days) for metric, points in by_metric.items()] if len(dates) > 1 else []


def _chart(metric: str, points: list[Point], dates: list[str], bad_days: dict[str, str]) -> Chart:
    by_model = defaultdict[tuple[str | None, bool], dict[str, Point]](dict)  # and by whether it is estimated
    by_bound = defaultdict[str, dict[str, float]](dict)
    for point in points:
        by_model[point.model, point.metric != metric][point.run_date] = point
        for label, level in json.loads(point.bounds).items():
            by_bound[label].setdefault(point.run_date, level)
    has_estimates = any(is_estimate for _, is_estimate in by_model)
    chart = Chart(title=metric, x_label="run date", y_label=metric, x_scale="time", flags=bad_days)
    if has_estimates:
        chart.title = f"{metric} and {ESTIMATED}{metric}"
        chart.caption = "The line is an estimate, made without labels. Run a date again to add its measured value."
    for (model, is_estimate), by_date in by_model.items():
        y, low, high = ([getattr(by_date.get(day), field, None) for day in dates] for field in ("value", "low", "high"))
        has_band = any(each is not None for each in low)
        name = model or metric
        if has_estimates:
            name += ", estimated" if is_estimate else ", measured"
        chart.traces.append(
            Trace(
                name=name,
                model=model,
                mark="points" if has_estimates and not is_estimate else "line",
                x=dates,
                y=y,
                low=low if has_band else None,
                high=high if has_band else None,
            )
        )
    for label, levels in by_bound.items():
        if len(set(levels.values())) == 1 and levels.keys() == {point.run_date for point in points}:
            level = next(iter(levels.values()))
            chart.rules.append(Rule(value=level, label=f"{label} {number(level)}"))
        else:
            chart.traces.append(Trace(name=label, mark="reference", x=dates, y=[levels.get(day) for day in dates]))
    return chart
