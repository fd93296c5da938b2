"""Slices that have rows enough to be judged, but have lost their targets: a source that never sent its labels."""

import numpy as np

from evalflow.data.slicing import Slicing
from evalflow.errors import counted
from evalflow.gates.gate import Gate
from evalflow.intervals.resampling import FEW_UNITS

_FAR_FEWER = 0.1  # of the labels that the dataset's own rate would give the slice; chance does not go so low


def lost_labels(gate: Gate, slicing: Slicing, whole: Slicing) -> dict[int, str]:
    """By slice, why it fails. To skip it as too small would leave all its rows unjudged."""
    is_by_time = any(each.every or each.column == gate.time for each in slicing.spec.columns)
    if is_by_time or gate.spec.on_undefined == "skip":  # the latest periods always wait for their labels
        return {}
    rows = slicing.rows + slicing.dropped
    labelled = rows - slicing.no_target
    expected = rows * (1 - whole.no_target[0] / max(whole.rows[0] + whole.dropped[0], 1))
    enough = max(gate.spec.min_rows, FEW_UNITS)
    is_lost = (labelled < enough) & (expected >= enough) & (labelled < _FAR_FEWER * expected)
    return {
        index: (
            f"Of this slice's {counted(int(rows[index]), slicing.unit)}, {int(slicing.no_target[index]):,} lack a "
            "target, far more than elsewhere, so it cannot be judged. Supply its targets, or leave it out with the "
            "dataset's `filter` or a waiver."
        )
        for index in np.flatnonzero(is_lost).tolist()
    }
