"""Tied scores can keep a threshold off the rate that its rule asks for. No check may pass by that."""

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
    """Of a check that passes: why it must not, if it would fail with the tied rows shared to meet the rule exactly."""
    gain = _gain_from_ties(case, claim, index)
    if gain <= 0:
        return None
    margins = np.array([reading.margin, reading.worst_margin, reading.best_margin])
    margin, worst, best = beyond_rounding(margins - gain, claim.size[index]).tolist()
    without_gain = replace(reading, margin=margin, worst_margin=worst, best_margin=best)
    if modes.decide(mode, without_gain, rows=1, unit="row")[0] != "failed":
        return None
    return (
        f"But tied scores keep a threshold from meeting its rule exactly, which is worth {number(gain)} here, and "
        "without that the check fails. Ask for a rate that the scores can reach, or set the thresholds by number."
    )


def value_at_rule(estimate: Estimate | Stated) -> Array:
    """The value by which models are ranked."""
    shared = estimate.if_ties_shared if isinstance(estimate, Estimate) else None
    return estimate.value if shared is None else estimate.value + shared.change


def _gain_from_ties(case: Case, claim: Claim, index: int) -> float:
    """How much of the margin would go."""

    def change(of: IfTiesShared | None, slope: Array | float) -> float:
        return float((of.change * slope)[index]) if of else 0.0

    own = case.own.if_ties_shared if isinstance(case.own, Estimate) else None
    if not claim.compares:  # the value is what the threshold gives, so it stands unless the rule is broken
        return -change(own, claim.slope) if own and own.breaks_rule else 0.0
    if isinstance(case.reference, Estimate):
        return -change(own, claim.slope) - change(case.reference.if_ties_shared, claim.baseline_slope)
    if isinstance(case.reference, Stated):  # an earlier run's ties are not known; slight ones are taken to be alike
        return -change(own, claim.slope) if own and own.is_far else 0.0
    return 0.0  # the reference dataset has the same threshold
