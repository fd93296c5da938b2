"""Forest plots by slice, and line charts for slicings by time."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from evalflow.core.columns import FOLD
from evalflow.core.wording import number, slice_name
from evalflow.errors import counted
from evalflow.reports.slices import Columns, Slices
from evalflow.reports.tables import direction
from evalflow.result.figures import Chart, Forest, ForestRow, Rule, Trace
from evalflow.result.records import Comparison, MetricValue

_FOREST_ROWS = 20
_MOST_PLOTS = 6
_PLOTTED_METRICS = 2  # unless more are gated by slice

Record = Comparison | MetricValue


def forests(slices: Slices) -> list[Forest]:
    """Of what gates bound, then of the differences from the baseline, or of the values where there are none."""
    slicings = [columns for columns in slices.records if columns not in slices.over_time and FOLD not in columns]
    evaluation, metrics = slices.evaluation, _plotted(slices, slicings)
    found = defaultdict[tuple[str, str | None, bool], list[Record]](list)  # by metric, model and whether a difference
    records: list[Record] = [*evaluation.comparisons, *evaluation.metrics]
    for each in records:
        is_placed = each.metric in metrics and (not each.slice or tuple(each.slice) in slicings)
        if is_placed and (each.value is not None or (each.slice and slices.bounds.failed(each))):
            found[each.metric, each.model, isinstance(each, Comparison)].append(each)
    # The difference of two test statistics, which has no interval, says little.
    compared = [key for key in found if key[2] and (not evaluation.confidence or any(map(_has_interval, found[key])))]
    others = compared or [key for key in found if not key[2] and not (key[1] and key[1] == evaluation.baseline)]
    gated = [
        (check.metric, check.model, bool(evaluation.comparisons) and check.kind not in ("min", "max", "max_gap"))
        for check in slices.checks
        if check.kind
    ]
    keys = dict.fromkeys([*gated, *sorted(others, key=lambda key: metrics.index(key[0]))])
    drawable = (key for key in keys if any(each.slice and each.value is not None for each in found.get(key, ())))
    plots = (_forest(slices, found[key]) for key in drawable)
    return list(islice(plots, _MOST_PLOTS))


def timelines(slices: Slices) -> list[Chart]:
    slicings = [columns for columns in slices.records if columns in slices.over_time and len(columns) == 1]
    charts = (_timeline(slices, columns, metric) for columns in slicings for metric in _plotted(slices, [columns]))
    return list(islice(charts, _MOST_PLOTS))


def _has_interval(record: Record) -> bool:
    return record.high is not None


def _plotted(slices: Slices, slicings: Collection[Columns]) -> list[str]:
    return slices.metrics(slicings)[: min(max(_PLOTTED_METRICS, len(slices.gated)), _MOST_PLOTS)]


def _forest(slices: Slices, records: list[Record]) -> Forest:
    first, failed = records[0], slices.bounds.failed
    whole, parts = [each for each in records if not each.slice], [each for each in records if each.slice]
    chosen = sorted(parts, key=lambda each: (failed(each), slices.badness(each)), reverse=True)[:_FOREST_ROWS]
    estimates = [_estimate(slices, each) for each in whole + sorted(chosen, key=slices.badness, reverse=True)]

    info, is_difference = slices.info(first.metric), isinstance(first, Comparison)
    order = "worst first" if info.better else "lowest first" if info.ideal is None else "furthest out first"
    extent = f"{len(chosen)} of {len(parts):,} slices" if len(chosen) < len(parts) else counted(len(parts), "slice")
    keys = " A dashed line is a gate's bound." * any(each.bound is not None for each in estimates)
    keys += " ✕ marks a failed gate." * any(each.failed for each in estimates)
    subject = f"{first.model} − {first.baseline}" if isinstance(first, Comparison) else first.model
    hint = direction(info) if info.better or not is_difference else ""
    return Forest(
        title=f"{first.metric} by slice" + (f": {subject}" if subject else ""),
        caption=f"{extent}, {order}.{keys}",
        x_label=("difference" if is_difference else "value") + (f" ({hint})" if hint else ""),
        estimates=estimates,
        reference=0.0 if is_difference else whole[0].value if whole else None,
    )


def _estimate(slices: Slices, record: Record) -> ForestRow:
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
                notes=[counted(each.rows, "row") for each in points.values()],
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
