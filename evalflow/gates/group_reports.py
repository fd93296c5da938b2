"""What a reviewer needs beside the verdict of `max_gap` or `min_ratio`: every group, and those too small to judge."""

from collections.abc import Iterator

import numpy as np

from evalflow.core.wording import interval, percent, slice_name
from evalflow.errors import counted, listing, plural
from evalflow.gates.groups import GroupComparison
from evalflow.intervals.disparities import MOST_GROUPS
from evalflow.result.figures import Table
from evalflow.result.numbers import numbers
from evalflow.result.records import Finding

_MOST_NAMED = 30  # in a sentence; the table names them all


def groups_too_small(comparison: GroupComparison) -> Iterator[Finding]:
    case = comparison.case
    positions = sorted([*_left_out(comparison), *(comparison.compared[group] for group in comparison.too_small)])
    names = [
        f"{slice_name(case.slicing.slices[at])} ({counted(int(case.slicing.rows[at]), case.slicing.unit)})"
        for at in positions
    ]
    if names:
        whose = f" of {case.model}" if case.model else ""
        message = (
            f"Too small to judge against {comparison.kind} {comparison.bound:g} for {case.metric}{whose}: "
            f"{listing(names, most=_MOST_NAMED)}."
        )
        # A lenient gate passes such groups, and `min_rows` leaves them out, so the verdict alone would mislead.
        goes_unjudged = comparison.gate.mode == "lenient" or bool(_left_out(comparison))
        yield Finding("groups_too_small", message, case.model, prominent=goes_unjudged)


def group_table(comparison: GroupComparison) -> Iterator[Table]:
    case = comparison.case
    disparity = comparison.disparity
    if len(case.slicing.slices) > MOST_GROUPS:
        return
    base = comparison.base
    low, high = disparity.limits_by_pair(disparity.simultaneous(comparison.rates.interval))
    columns = zip(numbers(disparity.values), numbers(comparison.by_group), low[:, base], high[:, base], strict=True)
    cells: dict[int, list[str | float | None]] = {at: [None, None, None, "left out"] for at in _left_out(comparison)}
    remarks = {"beyond the bound": set(comparison.beyond_the_bound), "too small to judge": set(comparison.too_small)}
    for group, (value, compared, lowest, highest) in enumerate(columns):
        limits = None if np.isnan(lowest) else interval(lowest, highest, beside=comparison.bound)
        remark = ", ".join(words for words, groups in remarks.items() if group in groups)
        cells[comparison.compared[group]] = [value, compared, limits, remark]

    what = "ratio" if comparison.is_ratio else "gap"
    yield Table(
        title=f"{case.metric} by {comparison.by}: {what} to {comparison.name_of(base)}"
        + (f", for {case.model}" if case.model else ""),
        section="Groups compared",
        caption=f"The intervals hold together, with {percent(1 - comparison.rates.interval)} confidence. So each is "
        "wider than the gate needs in order to prove that all groups meet the bound.",
        columns=["group", plural(case.slicing.unit), str(case.metric), what, "interval", "remark"],
        rows=[[slice_name(case.slicing.slices[at]), int(case.slicing.rows[at]), *cells[at]] for at in sorted(cells)],
    )


def _left_out(comparison: GroupComparison) -> list[int]:
    """The slices that have fewer rows than the gate asks for, or no value."""
    return sorted(set(range(len(comparison.case.slicing.slices))) - set(comparison.compared))
