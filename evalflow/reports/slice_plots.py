"""Forest plots by slice, and line charts for slicings by time."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from evalflow.core.columns import FOLD
from evalflow.core.wording import number, slice_name
from evalflow.errors import counted
from evalflow.reports.slices import Columns, Slices
from evalflow.reports.tables import direction
from evalflow.result.figures import Chart, Forest, ForestRow, Rule, Trace
from evalflow.result.records import Comparison, MetricValue

# As much as a reader takes in. The slice tables have the rest.
_FOREST_ROWS = 20
_MOST_PLOTS = 6
_PLOTTED_METRICS = 2  # unless more are gated by slice

Record = Comparison | MetricValue


class _Subject(NamedTuple):
    """What one forest plot shows."""

    metric: str
    model: str | None
    is_difference: bool


def forests(slices: Slices) -> list[Forest]:
    """Of what gates bound, then of the differences from the baseline, or of the values where there are none."""
    slicings = [columns for columns in slices.records if columns not in slices.over_time and FOLD not in columns]
    metrics = _plotted(slices, slicings)
    records = _records_by_subject(slices, slicings, metrics)
    others = sorted(_usual_subjects(slices, records), key=lambda subject: metrics.index(subject.metric))
    subjects = dict.fromkeys([*_gated_subjects(slices), *others])
    drawable = [subject for subject in subjects if any(map(_is_value_of_slice, records.get(subject, ())))]
    return [_forest(slices, records[subject]) for subject in drawable[:_MOST_PLOTS]]


def _records_by_subject(slices: Slices, slicings: list[Columns], metrics: list[str]) -> dict[_Subject, list[Record]]:
    found = defaultdict[_Subject, list[Record]](list)
    records: list[Record] = [*slices.evaluation.comparisons, *slices.evaluation.metrics]
    for each in records:
        is_wanted = each.metric in metrics and (not each.slice or tuple(each.slice) in slicings)
        # An undefined value has a row only where it failed a gate.
        if is_wanted and (each.value is not None or (each.slice and slices.bounds.failed(each))):
            found[_Subject(each.metric, each.model, isinstance(each, Comparison))].append(each)
    return found


def _gated_subjects(slices: Slices) -> list[_Subject]:
    has_baseline = bool(slices.evaluation.comparisons)
    return [
        _Subject(check.metric, check.model, has_baseline and check.kind in ("max_degradation", "min_improvement"))
        for check in slices.checks
        if check.kind
    ]


def _usual_subjects(slices: Slices, records: dict[_Subject, list[Record]]) -> list[_Subject]:
    differences = [subject for subject in records if subject.is_difference]
    if slices.evaluation.confidence:
        # The difference of two test statistics, which has no interval, says little.
        differences = [subject for subject in differences if any(map(_has_interval, records[subject]))]
    if differences:
        return differences
    values = [subject for subject in records if not subject.is_difference]
    return [subject for subject in values if not subject.model or subject.model != slices.evaluation.baseline]


def _is_value_of_slice(record: Record) -> bool:
    return bool(record.slice) and record.value is not None


def timelines(slices: Slices) -> list[Chart]:
    slicings = [columns for columns in slices.records if columns in slices.over_time and len(columns) == 1]
    charts = (_timeline(slices, columns, metric) for columns in slicings for metric in _plotted(slices, [columns]))
    return list(islice(charts, _MOST_PLOTS))


def _has_interval(record: Record) -> bool:
    return record.low is not None or record.high is not None


def _plotted(slices: Slices, slicings: Collection[Columns]) -> list[str]:
    return slices.metrics(slicings)[: min(max(_PLOTTED_METRICS, len(slices.gated)), _MOST_PLOTS)]


def _forest(slices: Slices, records: list[Record]) -> Forest:
    first = records[0]
    failed = slices.bounds.failed
    whole = [each for each in records if not each.slice]
    parts = [each for each in records if each.slice]
    chosen = sorted(parts, key=lambda each: (failed(each), slices.badness(each)), reverse=True)[:_FOREST_ROWS]
    estimates = [_forest_row(slices, each) for each in whole + sorted(chosen, key=slices.badness, reverse=True)]

    info = slices.info(first.metric)
    is_difference = isinstance(first, Comparison)
    order = "worst first" if info.better else "lowest first" if info.ideal is None else "furthest out first"
    extent = f"{len(chosen)} of {len(parts):,} slices" if len(chosen) < len(parts) else counted(len(parts), "slice")
    caption = f"{extent}, {order}."
    if any(each.bound is not None for each in estimates):
        caption += " A dashed line is a gate's bound."
    if any(each.failed for each in estimates):
        caption += " ✕ marks a failed gate."
    overall = whole[0].value if whole else None
    subject = f"{first.model} − {first.baseline}" if isinstance(first, Comparison) else first.model
    hint = direction(info) if info.better or not is_difference else ""
    return Forest(
        title=f"{first.metric} by slice" + (f": {subject}" if subject else ""),
        caption=caption,
        x_label=("difference" if is_difference else "value") + (f" ({hint})" if hint else ""),
        estimates=estimates,
        reference=0.0 if is_difference else overall,
    )


def _forest_row(slices: Slices, record: Record) -> ForestRow:
    return ForestRow(
        label=slice_name(record.slice),
        model=record.model,
        value=record.value,
        low=record.low,
        high=record.high,
        bound=slices.bounds.beside(record),
        failed=slices.bounds.failed(record),
    )


def _timeline(slices: Slices, columns: Columns, metric: str) -> Chart:
    by_period = {values[0]: records for values, records in slices.records[columns].items() if values[0]}
    traces = []
    for model in slices.models:
        points = {at: by_period[at][metric, model] for at in sorted(by_period) if (metric, model) in by_period[at]}
        traces.append(
            Trace(
                name=model or metric,
                model=model,
                x=list(points),
                y=[each.value for each in points.values()],
                low=[each.low for each in points.values()],
                high=[each.high for each in points.values()],
                notes=[counted(each.rows, slices.evaluation.unit) for each in points.values()],
            )
        )
    checks = (each for each in slices.checks if each.metric == metric and tuple(each.slice) == columns)
    bounds = {check.bound: check.kind for check in checks if check.kind in ("min", "max")}
    return Chart(
        title=f"{metric} by {columns[0]}",
        x_label=columns[0],
        y_label=metric,
        x_scale="time",
        traces=traces,
        rules=[
            Rule(value=at, label=f"{kind} {number(at, beside=at)}") for at, kind in bounds.items() if at is not None
        ],
    )
