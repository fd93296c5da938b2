"""Tied scores, or a shift since the reference, can keep a threshold off the rate that its rule asks for.

No check may pass by that.
"""

from dataclasses import replace

import numpy as np

from evalflow.core.wording import number
from evalflow.engine.terms import Array
from evalflow.gates import modes
from evalflow.gates.cases import Case
from evalflow.gates.claims import Claim, beyond_rounding
from evalflow.gates.modes import Reading
from evalflow.intervals.estimates import Estimate, IfTiesShared, Stated


def why_not_earned(mode: str, case: Case, claim: Claim, reading: Reading, index: int) -> str | None:
    """Of a check that passes: why it must not, if it would fail with the rule met exactly."""
    from_shift = _gain_from_shift(case, claim, index)
    gain = max(_gain_from_ties(case, claim, index), from_shift)
    if gain <= 0:
        return None
    margins = np.array([reading.margin, reading.worst_margin, reading.best_margin])
    margin, worst, best = beyond_rounding(margins - gain, claim.size[index]).tolist()
    without_gain = replace(reading, margin=margin, worst_margin=worst, best_margin=best)
    if modes.decide(mode, without_gain, rows=1, unit="row")[0] != "failed":
        return None
    if gain == from_shift:
        return (
            "But the thresholds from the reference leave the models at different rates on these rows, which is worth "
            f"{number(gain)} here, and at one rate the check fails. Choose them on a reference that is like these "
            "rows and that no model was fitted to, or set them by number."
        )
    return (
        f"But tied scores keep a threshold from meeting its rule exactly, which is worth {number(gain)} here, and "
        "without that the check fails. Ask for a rate that the scores can reach, or set the thresholds by number."
    )


def value_at_rule(estimate: Estimate | Stated) -> Array:
    """The value by which models are ranked."""
    if isinstance(estimate, Estimate) and estimate.change_at_one_rate is not None:
        return np.asarray(estimate.value + estimate.change_at_one_rate)
    shared = estimate.if_ties_shared if isinstance(estimate, Estimate) else None
    return estimate.value if shared is None else estimate.value + shared.change


def _gain_from_shift(case: Case, claim: Claim, index: int) -> float:
    """How much of the margin over the baseline would go if both models met their rule on the evaluated rows."""
    if not (claim.compares and isinstance(case.own, Estimate) and isinstance(case.reference, Estimate)):
        return 0.0
    parts = (case.own.change_at_one_rate, claim.slope), (case.reference.change_at_one_rate, claim.baseline_slope)
    return -sum(_times_slope(change, slope, index) for change, slope in parts if change is not None)


def _gain_from_ties(case: Case, claim: Claim, index: int) -> float:
    """How much of the margin would go."""

    def change(of: IfTiesShared | None, slope: Array | float) -> float:
        return _times_slope(of.change, slope, index) if of else 0.0

    own = case.own.if_ties_shared if isinstance(case.own, Estimate) else None
    if not claim.compares:  # the value is what the threshold gives, so it stands unless the rule is broken
        return -change(own, claim.slope) if own and own.breaks_rule else 0.0
    if isinstance(case.reference, Estimate):
        return -change(own, claim.slope) - change(case.reference.if_ties_shared, claim.baseline_slope)
    if isinstance(case.reference, Stated):  # an earlier run's ties are not known; slight ones are taken to be alike
        return -change(own, claim.slope) if own and own.is_far else 0.0
    return 0.0  # the reference dataset has the same threshold


def _times_slope(change: Array, slope: Array | float, index: int) -> float:
    """In one slice. Multiplying the whole arrays for each would take the square of their number."""
    return float(change[index] * (slope[index] if isinstance(slope, np.ndarray) and slope.ndim else slope))
