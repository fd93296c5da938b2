"""Forest plots by slice, and line charts for slicings by time."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from evalflow.core.columns import FOLD
from evalflow.core.wording import number, slice_name
from evalflow.errors import counted
from evalflow.reports.gate_plots import FOREST_ROWS, Subject, gain_over, gate_plots
from evalflow.reports.slices import Columns, Slices
from evalflow.reports.tables import direction
from evalflow.reports.verdict import GateOutcome
from evalflow.result.figures import Chart, Forest, ForestRow, Rule, Trace
from evalflow.result.records import BETWEEN_SLICES, Comparison, MetricValue

# As much as a reader takes in. The slice tables have the rest.
_MOST_GATE_PLOTS = 8
_MOST_PLOTS = 6
_PLOTTED_METRICS = 2  # unless more are gated by slice

Record = Comparison | MetricValue


def forests(slices: Slices, gates: list[GateOutcome]) -> list[Forest]:
    """Of the gates; then, without marks, of the differences from the baseline, or else of the values."""
    of_gates = gate_plots(gates)[:_MOST_GATE_PLOTS]
    slicings = [columns for columns in slices.records if columns not in slices.over_time and FOLD not in columns]
    metrics = _plotted(slices, slicings)
    records = _records_by_subject(slices, slicings, metrics)
    compared = [Subject(check.metric, check.model, False) for check in slices.checks if check.kind in BETWEEN_SLICES]
    usual = sorted(_usual_subjects(slices, records), key=lambda subject: metrics.index(subject.metric))
    drawn = {subject for subject, _ in of_gates}
    others = [
        _forest(slices, records[subject])
        for subject in dict.fromkeys([*compared, *usual])
        if subject not in drawn and not slices.evaluation.is_passed_over(subject.model)
        if any(each.slice for each in records.get(subject, ()))
    ]
    return [plot for _, plot in of_gates] + others[: max(_MOST_PLOTS - len(of_gates), 0)]


def _records_by_subject(slices: Slices, slicings: list[Columns], metrics: list[str]) -> dict[Subject, list[Record]]:
    found = defaultdict[Subject, list[Record]](list)
    records: list[Record] = [*slices.evaluation.comparisons, *slices.evaluation.metrics]
    for each in records:
        is_wanted = each.metric in metrics and (not each.slice or tuple(each.slice) in slicings)
        if is_wanted and each.value is not None:
            found[Subject(each.metric, each.model, isinstance(each, Comparison))].append(each)
    return found


def _usual_subjects(slices: Slices, records: dict[Subject, list[Record]]) -> list[Subject]:
    differences = [subject for subject in records if subject.is_change]
    if slices.evaluation.confidence:
        # The difference of two test statistics, which has no interval, says little.
        differences = [subject for subject in differences if any(map(_has_interval, records[subject]))]
    if differences:
        return differences
    values = [subject for subject in records if not subject.is_change]
    return [subject for subject in values if not subject.model or subject.model != slices.evaluation.baseline]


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
    whole = [each for each in records if not each.slice]
    parts = [each for each in records if each.slice]
    chosen = sorted(parts, key=slices.badness, reverse=True)[:FOREST_ROWS]
    info = slices.info(first.metric)
    is_difference = isinstance(first, Comparison)
    is_gain = is_difference and bool(info.better)  # as in the plots of gates, beside which it stands
    estimates = [_row(each, is_turned=is_gain and info.better == "lower") for each in whole + chosen]

    order = "worst first" if info.better else "lowest first" if info.ideal is None else "furthest out first"
    measured = _slices_with_a_value(slices, parts)
    extent = f"{len(chosen)} of {measured:,} slices" if len(chosen) < measured else counted(measured, "slice")
    overall = whole[0].value if whole else None
    models = [first.model, first.baseline] if isinstance(first, Comparison) else [first.model]
    subject = (" against " if is_gain else " − ").join(
        slices.short_names.get(model, model) for model in models if model
    )
    measure = "difference" if is_difference else "value" + (f" ({direction(info)})" if direction(info) else "")
    notes = [f"{extent}, {order}."]
    if whole and not is_difference:
        notes.append("The solid line is the overall value.")
    if any(map(_has_interval, records)) and not all(map(_has_interval, chosen)):
        notes.append("A dot without a line has no interval, and may be far from the true value.")
    return Forest(
        title=f"{first.metric} by slice" + (f": {subject}" if subject else ""),
        caption=" ".join(notes),
        x_label=gain_over("the baseline") if is_gain else measure,
        estimates=estimates,
        reference=0.0 if is_difference else overall,
    )


def _slices_with_a_value(slices: Slices, kept: list[Record]) -> int:
    """Those that the result only sums up count too."""
    first = kept[0]
    subject = first.metric, first.model, isinstance(first, Comparison)
    summarised = {
        columns: each.slices - each.undefined
        for columns, summaries in slices.summaries.items()
        for each in summaries
        if (each.metric, each.model, each.baseline is not None) == subject and columns not in slices.over_time
    }
    return sum(summarised.values()) + sum(tuple(each.slice) not in summarised for each in kept)


def _row(record: Record, *, is_turned: bool) -> ForestRow:
    numbers = [record.value, record.low, record.high]
    if is_turned:
        numbers = [None if each is None else -each for each in (record.value, record.high, record.low)]
    value, low, high = numbers
    return ForestRow(label=slice_name(record.slice), model=record.model, value=value, low=low, high=high)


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
    checks = [each for each in slices.checks if each.metric == metric and tuple(each.slice) == columns]
    bounds = {check.bound: check.kind for check in checks if check.kind in ("min", "max")}
    has_bands = any(low is not None for trace in traces for low in trace.low or ())
    return Chart(
        title=f"{metric} by {columns[0]}",
        caption="Each period is drawn at its start." + (" The bands are intervals." if has_bands else ""),
        x_label=columns[0],
        y_label=metric,
        x_scale="time",
        traces=traces,
        flags={
            check.slice[columns[0]] or "": "failed"
            for check in checks
            if check.status == "failed" and check.bound in bounds and check.kind in ("min", "max")
        },
        rules=[
            Rule(value=at, label=f"{kind} {number(at, beside=at)}") for at, kind in bounds.items() if at is not None
        ],
    )
