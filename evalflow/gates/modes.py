"""What each mode makes of a claim, and how it tells someone who must decide."""

import math
from dataclasses import dataclass
from typing import Literal

from evalflow.core.wording import interval, number, percent
from evalflow.errors import counted
from evalflow.gates.cases import Case
from evalflow.gates.claims import Claim
from evalflow.intervals.resampling import FEW_UNITS
from evalflow.spec.sections import GateSpec

Outcome = Literal["passed", "failed", "skipped"]

_HANDFUL = 10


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
    unvarying: bool
    rows_aside: int = 0  # outliers without which the claim was proved, or its breach shown
    times_needed: float = math.inf  # so many times the rows would settle a strict gate


def read(claim: Claim, alpha: float, alpha_each: float) -> list[Reading]:
    columns = (
        claim.value,
        *claim.limits(alpha),
        claim.bound,
        claim.margin,
        claim.worst_margin(alpha),
        claim.best_margin(alpha_each),
        claim.unvarying,
    )
    return [Reading(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def is_in_doubt(mode: str, reading: Reading) -> bool:
    """Whether the estimate says one thing, and the width of its interval makes the gate say the other."""
    if mode == "strict":
        return reading.worst < 0 < reading.margin
    return mode == "lenient" and reading.margin < 0 <= reading.best


def decide(mode: str, reading: Reading, rows: int) -> tuple[Outcome, str]:
    """The outcome, and what to say after the numbers."""
    if mode == "strict":
        return _strict(reading, rows)
    if mode == "lenient":
        return _lenient(reading)
    if reading.margin >= 0:
        return "passed", ""
    return "failed", "This is within noise: the interval reaches the allowed side." if reading.best >= 0 else ""


def too_few_to_tell(reading: Reading, rests_on: float) -> bool:
    """Of a point gate that passed. The interval of a mere handful of rows is itself too rough to go by."""
    is_proved = reading.worst >= 0 and not reading.unvarying
    return round(rests_on) < (_HANDFUL if is_proved else FEW_UNITS)


def _strict(reading: Reading, rows: int) -> tuple[Outcome, str]:
    if reading.best < 0:
        return "failed", "The model is shown to be worse than the bound allows."
    if reading.unvarying:
        return "failed", "These rows do not vary at all, and are too few for that to prove anything. Add rows."
    if math.isnan(reading.worst):
        return "failed", "These rows give no interval, so nothing is shown: they are too few, or an extreme decides."
    if reading.worst < 0:
        return "failed", _rows_needed(reading, rows)
    if reading.rows_aside:
        return "passed", (
            f"The whole interval is on the allowed side, even without the {counted(reading.rows_aside, 'row')} most in "
            "the model's favour."
        )
    return "passed", "The whole interval is on the allowed side."


def _rows_needed(reading: Reading, rows: int) -> str:
    needed = rows * reading.times_needed
    if not needed < 1e12:
        return "The data are too few to tell, and the estimate is so near the bound that more may not settle it."
    rounded = max(int(float(f"{needed * 1.05:.2g}")), rows + 1)  # to two digits, and never down
    settles = "prove it" if reading.margin > 0 else "show the breach"
    return (
        f"The data are too few to tell: if the estimate holds, about {rounded:,} rows would {settles} (there are "
        f"{rows:,})."
    )


def _lenient(reading: Reading) -> tuple[Outcome, str]:
    if math.isnan(reading.best):
        return "skipped", "The data are too few for an interval, so they cannot show a breach."
    if reading.best < 0:
        rows = counted(reading.rows_aside, "row")
        aside = f", and without the {rows} most against the model" if reading.rows_aside else ""
        return "failed", f"The data show a breach, even allowing for the number of checks{aside}."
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
