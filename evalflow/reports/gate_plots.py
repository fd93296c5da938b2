"""A forest plot of a gate's own checks, so that every mark belongs to the bound that is drawn beside it."""

from collections import defaultdict
from typing import NamedTuple

from evalflow.errors import counted
from evalflow.reports.checks import as_drawn, place, tally
from evalflow.reports.verdict import GateOutcome
from evalflow.result.figures import Forest, ForestRow
from evalflow.result.records import BETWEEN_SLICES, CHANGES, Verdict

FOREST_ROWS = 20  # as many as a reader takes in; the gate's list and the slice tables have the rest
_MOST_SKIPPED = 4  # rows of a plot that has no room for all
_COMPARED_WITH = {"pinned": "the pinned run", "last_passed": "the last passed run", "reference": "the reference"}
_SIGNS = {"failed": "✕ failed", "warned": "! warned", "waived": "! waived", "skipped": "○ skipped"}


class Subject(NamedTuple):
    """What one forest plot shows."""

    metric: str
    model: str | None
    is_change: bool


def gate_plots(gates: list[GateOutcome]) -> list[tuple[Subject, Forest]]:
    """In the order of the gates. A gate that bounds both values and changes gets a plot of each."""
    plots = []
    for gate in gates:
        by_measure = defaultdict[bool, list[Verdict]](list)
        for check in gate.checks:
            if check.value is not None and check.kind not in BETWEEN_SLICES:
                by_measure[check.kind in CHANGES].append(check)
        without_a_value = [check for check in gate.checks if check.value is None and check.slice]
        for is_change, checks in by_measure.items():
            if (len(checks) > 1 or checks[0].slice or without_a_value) and not gate.is_passed_over:
                subject = Subject(checks[0].metric, gate.model, is_change)
                plots.append((subject, _plot(gate, [*checks, *without_a_value], is_change)))
    return plots


def _plot(gate: GateOutcome, checks: list[Verdict], is_change: bool) -> Forest:
    shown = _most_telling(checks)
    extent = f"{len(shown)} of {len(checks):,} checks" if len(shown) < len(checks) else counted(len(checks), "check")
    signs = [sign for status, sign in _SIGNS.items() if any(check.status == status for check in shown)]
    caption = f"{extent}{', the worst first' if checks[1:] else ''}: {tally(checks)}. "
    if len({check.bound for check in shown if check.value is not None}) > 1:
        caption += "The dashes in each row are its nearest bound."
    else:
        caption += "The dashed line is the bound."
    if signs:
        caption += f" Marks: {', '.join(signs)}."
    return Forest(
        title=gate.name + (f": {gate.model}" if gate.model else ""),
        caption=caption,
        x_label=_axis_label(checks, is_change),
        estimates=[_row(as_drawn(check)) for check in shown],
        reference=0.0 if is_change else None,
    )


def _axis_label(checks: list[Verdict], is_change: bool) -> str:
    if not is_change:
        metrics = {check.metric for check in checks}
        if len(metrics) > 1:
            metrics = {metric.partition("(")[0] for metric in metrics}
        return metrics.pop() if len(metrics) == 1 else "value"
    other = _COMPARED_WITH.get(checks[0].against or "", "the baseline")
    return f"change from {other}" if checks[0].towards else gain_over(other)


def gain_over(other: str) -> str:
    return f"gain over {other} (below 0 is worse)"


def _label(check: Verdict) -> str:
    """Of `f1(class=a), overall`, the title says all but `class=a`."""
    name = place(check)
    if check.slice or not name.startswith(f"{check.metric}, "):
        return name
    return check.metric.partition("(")[2].removesuffix(")")


def _most_telling(checks: list[Verdict]) -> list[Verdict]:
    """The whole dataset, then the breaches and the nearest passes, and last some that were skipped."""
    skipped = [check for check in checks if check.status == "skipped"]
    judged = [check for check in checks if check.status != "skipped"]
    judged.sort(key=lambda check: (bool(check.slice), check.status == "passed"))
    judged = judged[: FOREST_ROWS - min(len(skipped), _MOST_SKIPPED)]
    return judged + skipped[: FOREST_ROWS - len(judged)]


def _row(check: Verdict) -> ForestRow:
    return ForestRow(
        label=_label(check),
        model=check.model,
        value=check.value,
        low=check.low,
        high=check.high,
        bound=check.bound,
        failed=check.status == "failed",
        remark=check.status if check.status in ("warned", "waived", "skipped") else "",
    )
