"""What each mode makes of a claim, and how it tells someone who must decide."""

import math
from dataclasses import dataclass
from typing import Literal

from evalflow.config.model import GateSpec
from evalflow.gates.cases import Case
from evalflow.gates.claims import Claim
from evalflow.result.wording import interval, number, percent

Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Reading:
    """One claim on one slice, as plain numbers. NaN stands for a missing limit."""

    value: float
    low: float
    high: float
    bound: float
    margin: float
    worst: float  # the margin at the unkind end of the interval
    best: float  # and at the kind end; in a lenient gate, with the allowance for its many checks
    fragile: bool


def read(claim: Claim, alpha: float, alpha_each: float) -> list[Reading]:
    columns = (
        claim.value,
        *claim.limits(alpha),
        claim.bound,
        claim.margin,
        claim.worst_margin(alpha),
        claim.best_margin(alpha_each),
        claim.fragile,
    )
    return [Reading(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def decide(mode: str, reading: Reading, rows: int) -> tuple[Outcome, str]:
    """The outcome, and what to say after the numbers."""
    if mode == "strict":
        return _strict(reading, rows)
    if mode == "lenient":
        return _lenient(reading)
    if reading.margin >= 0:
        return "passed", ""
    return "failed", "This is within noise: the interval reaches the allowed side." if reading.best >= 0 else ""


def _strict(reading: Reading, rows: int) -> tuple[Outcome, str]:
    if reading.best < 0:
        return "failed", "The model is shown to be worse than the bound allows."
    if math.isnan(reading.worst):
        return "failed", "The data are too few for an interval, so nothing is shown."
    if reading.worst < 0:
        arm = reading.margin - reading.worst if reading.margin > 0 else reading.best - reading.margin
        needed = rows * (arm / reading.margin) * (arm / reading.margin) if reading.margin else math.inf
        if not needed < 1e12:
            return (
                "failed",
                "The data are too few to tell, and the estimate is so near the bound that more may not settle it.",
            )
        rounded = max(int(float(f"{needed * 1.05:.2g}")), rows + 1)
        settles = "prove it" if reading.margin > 0 else "show the breach"
        return (
            "failed",
            f"The data are too few to tell: if the estimate holds, about {rounded:,} rows would {settles} (there are "
            f"{rows:,}).",
        )
    if reading.fragile and reading.low == reading.high:
        return "failed", "These few rows do not vary at all, so their interval cannot be trusted. Add rows."
    if reading.fragile:
        return (
            "failed",
            "A few extreme rows decide the interval, so it cannot be trusted. Look at them, or gate on a metric that "
            "they sway less.",
        )
    return "passed", "The whole interval is on the allowed side."


def _lenient(reading: Reading) -> tuple[Outcome, str]:
    if math.isnan(reading.best):
        return "skipped", "The data are too few for an interval, so they cannot show a breach."
    if reading.best < 0:
        return "failed", "The data show a breach, even allowing for the number of checks."
    if reading.worst >= 0:
        return "passed", ""
    # A breach is caught about four times in five once it passes the critical distance by 0.4 of it.
    unseen = 1.4 * (reading.best - reading.margin)
    return (
        "passed",
        f"No breach is shown, but with these rows a drop of up to about {float(f'{unseen:.2g}'):g} beyond the bound "
        "could have been missed.",
    )


def state(case: Case, claim: Claim, reading: Reading, index: int, gate: GateSpec) -> str:
    """The numbers: `roc_auc is 0.79 (0.76 to 0.82), below the minimum 0.8.`"""
    value, bound, holds = reading.value, number(reading.bound, beside=reading.value), reading.margin >= 0
    if reading.margin == 0:
        value = reading.bound
    limits = (None, None) if math.isnan(reading.low) else (reading.low, reading.high)
    if claim.kind in ("min", "max"):
        around = interval(*limits, beside=reading.bound)
        relation = (
            ("meeting" if holds else "below") + " the minimum"
            if claim.is_floor
            else ("within" if holds else "above") + " the maximum"
        )
        return (
            f"{case.metric} is {number(value, beside=reading.bound)}{f' ({around})' if around else ''}, {relation} "
            f"{bound}."
        )
    assert case.reference is not None
    allowance, own, other = getattr(gate, claim.kind), case.own.value[index], case.reference.value[index]
    if allowance.relative:
        bound += f" ({percent(allowance.amount)})"
    words = ("better", "worse") if claim.is_floor else ("worse", "better")
    shown, beside = (value, reading.bound) if value >= 0 else (-value, -reading.bound)
    if value < 0 and limits[0] is not None:
        limits = -reading.high, -reading.low
    around = interval(*limits, beside=beside)
    change = f"{words[value < 0]} by {number(shown, beside=beside)}" if value else "no change"
    demand = f"it must be better by at least {bound}" if claim.is_floor else f"it may be worse by at most {bound}"
    return (
        f"{case.metric} is {number(own, beside=other)} against {number(other, beside=own)} for {case.reference_name}: "
        f"{change}{f' ({around})' if around else ''}; {demand}."
    )
