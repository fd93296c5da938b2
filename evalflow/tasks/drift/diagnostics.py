"""The ranking of the columns, their distributions, and the sentences on what was compared and how."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from evalflow.core.wording import percent
from evalflow.engine.terms import Array
from evalflow.errors import counted, listing
from evalflow.intervals.significance import Significance, allowing_for_their_number
from evalflow.metrics.definition import Metric
from evalflow.result.figures import Chart, Figure, Table, Trace
from evalflow.result.records import Finding
from evalflow.sources.table import matches
from evalflow.tasks.comparing import BothDatasets
from evalflow.tasks.diagnosis import Diagnosis
from evalflow.tasks.drift import metrics
from evalflow.tasks.drift.columns import columns_read
from evalflow.tasks.drift.comparing import ComparedColumn
from evalflow.tasks.drift.distributions import MISSING, ComparedSlice, Distributions, DriftEvidence, UndefinedError
from evalflow.tasks.drift.keys import DriftSpec
from evalflow.tasks.drift.periods import ReferencePeriods
from evalflow.tasks.drift.sentences import shown_levels, what_changed

_LEVEL = 0.05  # at which a column is said to have drifted; gates have their own
_MOST_FINDINGS = 5
_MOST_CHARTS = 30
_MOST_BARS = 8  # levels in a chart, beside the others and missing
_LABELLED_BARS = 4  # of more, a narrow axis may name only some


def diagnose(
    both: BothDatasets[DriftSpec],
    columns: dict[str, ComparedColumn],
    whole: ComparedSlice,
    periods: ReferencePeriods | None,
    *,
    tests: bool,
) -> Diagnosis:
    ranked = _in_order_shown(whole)
    charts = (_chart(name, whole.columns[name]) for name in ranked)
    figures: list[Figure] = [_ranking(ranked, columns, whole, tests=tests), *list(filter(None, charts))[:_MOST_CHARTS]]
    findings = [*_on_changes(whole), *_on_columns_not_compared(both, columns, whole.watched)]
    if both.own.rows.count == both.reference.rows.count and not any(map(_differs, whole.columns.values())):
        message = "Today's rows are distributed exactly as the reference's. Check that they are not the same rows."
        findings.append(Finding("same_as_reference", message, prominent=True))
    method = [f"{counted(len(whole.watched), 'column')} compared with the reference {both.spec.reference!r}."]
    if periods:
        method.append(
            f"drift_p ranks today among the reference's {periods.description} in {both.spec.time!r}, so it is never "
            f"below 1 / {periods.count + 1:,} unless a column is absent or has changed its type."
        )
    elif tests:
        units = f"the groups of {both.spec.cluster!r}" if both.spec.cluster else "rows"
        method.append(f"Without `time`, {units} are taken as independent.")
        message = (
            f"drift_p takes {units} as independent. Real days differ by more than that allows: with `time`, today is "
            "judged against how much the reference's own periods differ."
        )
        findings.append(Finding("rows_taken_as_independent", message))
    return Diagnosis(figures, findings, method)


def _differs(found: Distributions) -> bool:
    return not np.allclose(found.today.weight, found.reference.weight, rtol=1e-9, atol=0)


def _joint_tests(data: ComparedSlice) -> dict[str, Significance]:
    evidence = {name: data.columns[name].evidence for name in data.watched}
    tests = {name: each.test for name, each in evidence.items() if isinstance(each, DriftEvidence)}
    return dict(zip(tests, allowing_for_their_number(list(tests.values())), strict=True))


def _ranked(data: ComparedSlice) -> list[str]:
    """The broken columns, then by the strength of the evidence, then by the size of the change."""

    def urgency(name: str) -> tuple[bool, float, float, float]:
        found = data.columns[name]
        test = found.evidence.test if isinstance(found.evidence, DriftEvidence) else Significance(1.0)
        size = _value(metrics.js_distance, data, name) or 0
        return not found.fault, -test.score, 0 if test.periods else test.p, -size

    return sorted(data.watched, key=urgency)


def _drifted(data: ComparedSlice) -> list[str]:
    tests = _joint_tests(data)
    return [name for name in _ranked(data) if data.columns[name].fault or (name in tests and tests[name].p < _LEVEL)]


def _in_order_shown(data: ComparedSlice) -> list[str]:
    """By what the table shows: a score among periods is in no column of it, and only breaks ties."""
    drifted = set(_drifted(data))

    def place(name: str) -> tuple[bool, float]:
        evidence = data.columns[name].evidence
        return name not in drifted, evidence.test.p if isinstance(evidence, DriftEvidence) else 1.0

    return sorted(_ranked(data), key=place)


def most_changed(data: ComparedSlice) -> list[str]:
    """The columns that have drifted, or else the one that comes nearest."""
    return _drifted(data) or _ranked(data)[:1]


def _value(metric: Metric, data: ComparedSlice, column: str) -> float | None:
    try:
        found = metric.formula(data, column)
    except UndefinedError:
        return None
    return found.p if isinstance(found, Significance) else float(found)


def _ranking(ranked: list[str], columns: dict[str, ComparedColumn], whole: ComparedSlice, *, tests: bool) -> Table:
    shown = {each: kinds for each, kinds in metrics.KINDS_SERVED.items() if tests or each is not metrics.drift_p}
    drifted = _drifted(whole)
    rows: list[list[str | int | float | None]] = []
    for name in ranked:
        values = [_value(each, whole, name) if columns[name].kind in kinds else None for each, kinds in shown.items()]
        rows.append([name, *(["yes" if name in drifted else "no"] if tests else []), *values])
    caption = "Any broken columns come first, then the largest js_distance."
    if tests:
        caption = (
            "Any drifted columns come first, then the smallest drift_p. "
            f"A column has drifted if its drift_p is below {_LEVEL} after allowing for the number of columns."
        )
    header = ["column", *(["drifted"] if tests else []), *(each.name for each in shown)]
    return Table(title="Columns", section="Drift", caption=caption, columns=header, rows=rows)


def _on_changes(whole: ComparedSlice) -> Iterator[Finding]:
    drifted = _drifted(whole)
    for name in drifted[:_MOST_FINDINGS]:
        found = whole.columns[name]
        if found.fault:
            yield Finding("column_broken", f"Broken: {found.fault}.", prominent=True)
        else:
            yield Finding("column_drifted", f"Drift: {what_changed(name, found)}.")
    if others := drifted[_MOST_FINDINGS:]:
        yield Finding("column_drifted", f"{counted(len(others), 'more column')} changed: {listing(others, most=30)}.")


def _on_columns_not_compared(
    both: BothDatasets[DriftSpec], columns: dict[str, ComparedColumn], watched: list[str]
) -> Iterator[Finding]:
    by_presence = [name for name in watched if columns[name].kind == "presence" and not columns[name].is_lost]
    if partly := [f"{name} ({columns[name].holds})" for name in by_presence]:
        yield Finding("columns_partly_compared", f"Only the missing share is compared of {listing(partly, most=30)}.")
    if both.spec.columns:
        return
    if sparse := [name for name in watched if columns[name].is_sparse]:
        message = (
            f"Left out of psi(column=*) and js_distance(column=*), for having too many levels for today's rows, as ids "
            f"do: {listing(sparse, most=30)}. The other metrics still cover that."
        )
        yield Finding("columns_partly_compared", message)
    by_reason = defaultdict[str, list[str]](list)
    for name, reason in ({name: each.holds for name, each in columns.items()} | both.spec.set_aside).items():
        if reason and name not in watched:
            by_reason[reason].append(name)
    if by_reason:
        groups = "; ".join(f"{listing(names, most=100)} ({reason})" for reason, names in by_reason.items())
        yield Finding("columns_left_out", f"Left out of `all`: {groups}.")
    is_broken = any(columns[name].whole.fault for name in watched)
    if new := [name for name in columns_read(both.own.rows) if not matches(name, list(columns))]:
        message = f"The reference lacks {listing(new, most=30)}, so there is nothing to compare that with."
        yield Finding("columns_new", message, prominent=is_broken)  # a column may have been renamed


def _chart(name: str, found: Distributions) -> Chart | None:
    sentence = what_changed(name, found)
    chart = Chart(title=name, section="Distributions", caption=f"{sentence}.", x_label=name, y_label="share of rows")
    if found.numbers:
        if (histogram := found.numbers.histogram) is None:
            return None
        shares = [histogram.reference, histogram.today]
        x: list[float] | list[str] = [float(f"{each:.12g}") for each in histogram.centres]
        if not found.fault and (undrawn := 1 - histogram.today.sum()) > 0.03:  # more than the tails that are cut off
            chart.caption += f" {percent(undrawn)} of today's rows are missing or off the chart."
    else:
        x, shares = _bars(found)
        chart.x_scale = "category"
        if len(x) > _LABELLED_BARS:
            chart.caption += f" From the left: {', '.join(map(str, x))}."
    for label, values in zip(["reference"] if found.fault else ["reference", "today"], shares, strict=False):
        y: list[float | None] = np.round(values, 5).tolist()
        chart.traces.append(Trace(name=label, mark="steps" if found.numbers else "bars", x=x, y=y))
    return chart


def _bars(found: Distributions) -> tuple[list[str], list[Array]]:
    """The levels that are commonest in either dataset or have changed most, then the others, new ones and missing."""
    reference = found.reference.shares
    today = found.today.shares
    shown = shown_levels(found)
    by_size = sorted(shown, key=lambda at: -max(today[at], reference[at]))
    by_change = sorted(shown, key=lambda at: -abs(np.sqrt(today[at]) - np.sqrt(reference[at])))
    chosen = set(list(dict.fromkeys([*by_change[:2], *by_size]))[:_MOST_BARS])
    levels = [at for at in by_size if at in chosen]
    names = [*(shown[at] for at in levels), "(others)", "(new)", "(missing)"]
    groups = len(levels) + found.is_unseen.astype(np.intp)
    groups[levels] = range(len(levels))
    groups[MISSING] = len(names) - 1
    bars = [np.bincount(groups, shares) for shares in (reference, today)]
    is_filled = bars[0] + bars[1] > 0
    return [name for name, filled in zip(names, is_filled, strict=True) if filled], [each[is_filled] for each in bars]
