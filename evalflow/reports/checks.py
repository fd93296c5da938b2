"""One check of a gate, in the words and numbers that every report uses."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from evalflow.core.wording import interval, is_p_value, number, p_value, signed, slice_name
from evalflow.reports.digits import EvenDigits, even_p
from evalflow.result.records import BETWEEN_SLICES, CHANGES, FLOORS, Verdict

_MEASURES = {"max_degradation": "change", "min_improvement": "change", "max_gap": "gap", "min_ratio": "ratio"}
_DEMANDS = {"max_degradation": "worse by at most", "min_improvement": "better by at least"}


class CheckNumbers(NamedTuple):
    """A check's numbers as text, with enough digits to tell each from the bound."""

    measure: str
    value: str
    interval: str
    bound: str
    margin: str


def place(check: Verdict) -> str:
    """What tells a check from the others of its gate."""
    where = slice_of(check)
    return f"{check.metric}, {where}" if "(" in check.metric and check.metric not in check.name else where


def slice_of(check: Verdict) -> str:
    return "between slices" if check.kind in BETWEEN_SLICES else slice_name(check.slice)


def is_floor(check: Verdict) -> bool:
    return check.kind in FLOORS


def is_unproved(check: Verdict) -> bool:
    """Whether it passed on the wrong side of its bound, as a lenient gate allows where the data show no breach."""
    return check.status == "passed" and check.margin is not None and check.margin < 0


def as_drawn(check: Verdict) -> Verdict:
    """Turned round, so that right is better in every picture of a change; or higher, where neither way is better."""
    if check.kind != "max_degradation" or check.towards == "higher":
        return check
    numbers = (check.value, check.high, check.low, check.bound)
    value, low, high, bound = (None if each is None else -each for each in numbers)
    return replace(check, kind="min_improvement", value=value, low=low, high=high, bound=bound)


def reading(check: Verdict, digits: EvenDigits | None = None) -> CheckNumbers:
    """With the `digits` of its column, where it stands in a table."""
    demand = _DEMANDS.get(check.kind or "") or ("at least" if is_floor(check) else "at most")
    if check.towards:
        demand = "differs by at most"
    value, limits = _change(check) if check.kind in CHANGES and check.value is not None else _value(check, digits)
    return CheckNumbers(
        measure=_MEASURES.get(check.kind or "", "value"),
        value=value,
        interval=limits,
        bound="–" if check.bound is None else f"{demand} {number(check.bound, beside=check.value)}",
        margin="–" if check.margin is None else signed(check.margin),
    )


def _value(check: Verdict, digits: EvenDigits | None) -> tuple[str, str]:
    if check.value is None:
        return "–", ""
    write = digits.number if digits else number
    limits = (digits.interval if digits else interval)(check.low, check.high, beside=check.bound)
    if is_p_value(check.metric) and check.kind not in BETWEEN_SLICES:
        return (even_p if digits else p_value)(check.value, beside=check.bound), limits
    return write(check.value, beside=check.bound), limits


def _change(check: Verdict) -> tuple[str, str]:
    """In words and without a sign: a degradation of −0.02 reads "better by 0.02". The interval follows suit."""
    assert check.value is not None
    sign = -1 if check.value < 0 else 1
    bound, *ends = (None if each is None else sign * each for each in (check.bound, check.low, check.high))
    direction = "better" if is_floor(check) == (sign > 0) else "worse"
    if check.towards:
        direction = "higher" if (check.towards == "higher") == (sign > 0) else "lower"
    words = f"{direction} by {number(abs(check.value), beside=bound)}" if check.value else "no change"
    return words, interval(*ends[::sign], beside=bound)


def gist(check: Verdict) -> str:
    """`0.93; bound: at least 0.8`"""
    if check.value is None:
        return ""
    numbers = reading(check)
    if is_unproved(check):
        return f"{numbers.value} misses the bound ({numbers.bound}), but the data do not show a breach"
    return f"{numbers.value}; bound: {numbers.bound}"


def tally(checks: Iterable[Verdict]) -> str:
    """`2 failed, 14 passed (3 of them beyond the bound, but within noise)`"""
    checks = list(checks)
    counts = Counter(check.status for check in checks)
    parts = {status: f"{count:,} {status}" for status, count in counts.items()}
    if unproved := sum(map(is_unproved, checks)):
        parts["passed"] += f" ({unproved:,} beyond the bound, but within noise)"
    return ", ".join(parts.values())
