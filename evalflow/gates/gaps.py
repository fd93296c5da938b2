"""`max_gap`: the distance between the highest and the lowest slice of one slicing."""

from typing import Any

import numpy as np

from evalflow.core.wording import number, slice_name
from evalflow.gates.cases import Case
from evalflow.gates.claims import beyond_rounding
from evalflow.result.records import GateStatus


def judge_gap(case: Case, compared: list[int], bound: float) -> tuple[GateStatus, str, dict[str, Any]]:
    """The status, the message and the verdict's numbers, over the slices at the `compared` positions."""
    by = " and ".join(case.slicing.spec.names)
    values = case.own.value
    slices = case.slicing.slices
    if len(compared) < 2:
        return "failed", f"Fewer than two slices by {by} can be compared, so the gate checked no gap.", {}
    low, high = (pick(compared, key=values.item) for pick in (min, max))
    gap = float(values[high] - values[low])
    margin = float(beyond_rounding(np.array(bound - gap), abs(values[[low, high]]).max()))
    message = (
        f"The gap in {case.metric} by {by} is {number(bound if margin == 0 else gap, beside=bound)}, "
        f"{'within' if margin >= 0 else 'above'} the maximum {number(bound, beside=gap)}: "
        f"{number(values[low])} for {slice_name(slices[low])}, {number(values[high])} for {slice_name(slices[high])}."
    )
    rows = int(case.slicing.rows[compared].sum())
    numbers = {"rows": rows, "kind": "max_gap", "value": gap, "bound": bound, "margin": margin}
    return "passed" if margin >= 0 else "failed", message, numbers
