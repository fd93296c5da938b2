"""What each mode makes of a claim, and how it tells someone who must decide."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from evalflow.core.wording import interval, number, p_value, percent
from evalflow.errors import counted, plural
from evalflow.gates.cases import Case
from evalflow.gates.claims import Claim
from evalflow.intervals.resampling import FEW_UNITS
from evalflow.spec.sections import Allowance, GateSpec

Outcome = Literal["passed", "failed", "skipped"]

_HANDFUL = 10  # rows; fewer give too rough an interval to go by
# The minimum detectable effect at 80% power, in arms: 1 + z(0.8) / z(0.975). With many checks it overstates a little.
_DETECTABLE_ARMS = 1.4


class ErrorRates(NamedTuple):
    interval: float  # 1 − the confidence of the intervals that are reported
    each_check: float  # in a lenient gate, the share of that which falls to one check


@dataclass(frozen=True)
class Reading:
    """One claim on one slice, as plain numbers. NaN stands for a missing limit."""

    value: float
    low: float
    high: float
    bound: float
    margin: float  # from the value to the bound; negative on the wrong side
    worst_margin: float  # at the unfavourable end of the interval
    best_margin: float  # at the favourable end; in a lenient gate, with the allowance for its many checks
    unvarying: bool
    rows_aside: int = 0  # outliers without which the claim was proved, or its breach shown
    times_needed: float = math.inf  # so many times the rows would settle a strict gate

    @property
    def is_inconclusive(self) -> bool:
        """Whether the interval holds the bound."""
        return self.worst_margin < 0 <= self.best_margin

    @property
    def numbers(self) -> dict[str, float]:
        """Those that a verdict records."""
        named = {name: getattr(self, name) for name in ("value", "low", "high", "bound", "margin")}
        return {name: value for name, value in named.items() if math.isfinite(value)}


def read(claim: Claim, rates: ErrorRates) -> list[Reading]:
    columns = (
        claim.value,
        *claim.limits(rates.interval),
        claim.bound,
        claim.margin,
        claim.worst_margin(rates.interval),
        claim.best_margin(rates.each_check),
        claim.unvarying,
    )
    return [Reading(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def is_in_doubt(mode: str, reading: Reading) -> bool:
    """Whether the estimate says one thing, and the width of its interval makes the gate say the other."""
    if mode == "strict":
        return reading.worst_margin < 0 < reading.margin
    return mode == "lenient" and reading.margin < 0 <= reading.best_margin


def decide(mode: str, reading: Reading, rows: int, unit: str) -> tuple[Outcome, str]:
    """The outcome, and what to say after the numbers."""
    if mode == "strict":
        return _strict(reading, rows, unit)
    if mode == "lenient":
        return _lenient(reading, unit)
    if reading.margin >= 0:
        return "passed", ""
    return "failed", "This is within noise: the interval reaches the allowed side." if reading.best_margin >= 0 else ""


def too_few_to_tell(reading: Reading, rests_on: float) -> bool:
    """Of a point gate that passed."""
    is_proved = reading.worst_margin >= 0 and not reading.unvarying
    return round(rests_on) < (_HANDFUL if is_proved else FEW_UNITS)


def _strict(reading: Reading, rows: int, unit: str) -> tuple[Outcome, str]:
    units = plural(unit)
    if reading.best_margin < 0:
        return "failed", "The model is shown to be beyond the bound."
    if reading.unvarying:
        return "failed", f"These {units} do not vary at all, and are too few for that to prove anything. Add {units}."
    if math.isnan(reading.worst_margin):
        return "failed", (
            f"These {units} give no interval, so nothing is shown: they are too few, or an extreme decides."
        )
    if reading.worst_margin < 0:
        return "failed", _rows_needed(reading, rows, unit)
    if reading.rows_aside:
        return "passed", (
            f"The whole interval is on the allowed side, even without the {counted(reading.rows_aside, unit)} most in "
            "the model's favour."
        )
    return "passed", "The whole interval is on the allowed side."


def _rows_needed(reading: Reading, rows: int, unit: str) -> str:
    needed = rows * reading.times_needed
    if not needed < 1e12:
        return "The data are too few to tell, and the estimate is so near the bound that more may not settle it."
    rounded = max(int(float(f"{needed * 1.05:.2g}")), rows + 1)  # to two digits, and never down
    settles = "prove it" if reading.margin > 0 else "show the breach"
    return (
        f"The data are too few to tell: if the estimate holds, about {counted(rounded, unit)} would {settles} "
        f"(there are {rows:,})."
    )


def _lenient(reading: Reading, unit: str) -> tuple[Outcome, str]:
    can_show_nothing = reading.best_margin == math.inf and reading.worst_margin < 0  # as for a far quantile
    if math.isnan(reading.best_margin) or can_show_nothing:
        return "skipped", "The data are too few for an interval, so they cannot show a breach."
    if reading.best_margin < 0:
        rows = counted(reading.rows_aside, unit)
        aside = f", and without the {rows} most against the model" if reading.rows_aside else ""
        return "failed", f"The data show a breach, even allowing for the number of checks{aside}."
    if reading.worst_margin >= 0:
        return "passed", ""
    unseen = _DETECTABLE_ARMS * (reading.best_margin - reading.margin)
    return (
        "passed",
        f"No breach is shown, but with these {plural(unit)} one of up to about {float(f'{unseen:.2g}'):g} beyond the "
        "bound could have been missed.",
    )


def state(case: Case, claim: Claim, reading: Reading, index: int, gate: GateSpec) -> str:
    """The numbers: `roc_auc is 0.79 (0.76 to 0.82), below the minimum 0.8.`"""
    if not claim.compares:
        stated = against_bound(reading, is_floor=claim.is_floor, is_p_value=case.metric.metric.is_p_value)
        return f"{case.metric} is {stated}."
    return _state_change(case, claim, _without_rounding_error(reading), index, getattr(gate, claim.kind))


def _without_rounding_error(reading: Reading) -> Reading:
    return replace(reading, value=reading.bound) if reading.margin == 0 else reading


def against_bound(reading: Reading, *, is_floor: bool, is_p_value: bool = False) -> str:
    """`0.79 (0.76 to 0.82), below the minimum 0.8`"""
    reading = _without_rounding_error(reading)
    holds = reading.margin >= 0
    if is_floor:
        relation = "meeting the minimum" if holds else "below the minimum"
    else:
        relation = "within the maximum" if holds else "above the maximum"
    write = p_value if is_p_value else number
    value = write(reading.value, beside=reading.bound) + _in_brackets(reading.low, reading.high, reading.bound)
    return f"{value}, {relation} {number(reading.bound, beside=reading.value)}"


def _state_change(case: Case, claim: Claim, reading: Reading, index: int, allowance: Allowance) -> str:
    """A change is said in words and without a sign: a degradation of −0.02 reads "better by 0.02"."""
    assert case.reference is not None
    own = case.own.value[index]
    other = case.reference.value[index]
    values = f"{number(own, beside=other)} against {number(other, beside=own)} for {case.reference_name}"

    is_negative = reading.value < 0
    direction = "better" if claim.is_floor != is_negative else "worse"
    if not case.metric.metric.has_direction:
        direction = "higher" if own > other else "lower"
    beside = -reading.bound if is_negative else reading.bound
    low, high = (-reading.high, -reading.low) if is_negative else (reading.low, reading.high)
    change = f"{direction} by {number(abs(reading.value), beside=beside)}" if reading.value else "no change"

    bound = number(reading.bound, beside=reading.value)
    if allowance.relative:
        bound += f" ({percent(allowance.amount)})"
    demand = f"it must be better by at least {bound}" if claim.is_floor else f"it may be worse by at most {bound}"
    if not case.metric.metric.has_direction:
        demand = f"it may differ by at most {bound}"
    return f"{case.metric} is {values}: {change}{_in_brackets(low, high, beside)}; {demand}."


def _in_brackets(low: float, high: float, beside: float) -> str:
    return "" if math.isnan(low) or math.isnan(high) else f" ({interval(low, high, beside=beside)})"
