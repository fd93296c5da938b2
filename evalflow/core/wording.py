"""How numbers and slices are written, the same in gate messages and in every report."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from evalflow.core.columns import FOUND
from evalflow.errors import counted

_DIGITS = 4
_TYPED_DIGITS = 6  # a number this short was probably typed as a bound
_MOST_DIGITS = 13  # beyond this, a difference is floating-point noise
_SMALLEST_P = 0.0001
_P_VALUE = re.compile(r"(^|[_. ])p([_ -]value)?$")
_WHOLE_DAYS = re.compile(r"(-?\d+ days?), 0:00:00")  # as Python writes a duration
_MISSING = "(missing)"
_OPEN_BIN = re.compile(r"(<|>=)-?\d")


def number(value: float | None, *, beside: float | None = None, among: Sequence[float | None] = ()) -> str:
    """Four significant digits, or as many more as tell the value from the one that it stands `beside`.

    Differences that are read together are given `among` each other: all get the decimals of the largest.

    >>> number(0.799961234), number(0.799961234, beside=0.8), number(0.8), number(1234567.8)
    ('0.8000', '0.79996', '0.8', '1,234,568')
    """
    if value is None or math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return str(value)
    digits = _digits_among(value, among) if among and value else _DIGITS
    return _written(value, digits if beside is None else _digits_to_differ(value, beside, digits))


def is_p_value(name: str) -> bool:
    """Of a metric's id or a table's heading."""
    return bool(_P_VALUE.search(name.partition("(")[0]))


def p_value(value: float, *, beside: float | None = None) -> str:
    """None is ever 0, though it may be too small to compute. The digits of a tiny one matter only beside a bound."""
    floor = min(_SMALLEST_P, beside or 1)
    return f"< {number(floor)}" if value < floor else number(value, beside=beside)


def signed(value: float | None, *, beside: float | None = None, among: Sequence[float | None] = ()) -> str:
    """A difference, with its plus sign."""
    return ("+" if value is not None and value > 0 else "") + number(value, beside=beside, among=among)


def interval(
    low: float | None, high: float | None, *, beside: float | None = None, among: Sequence[float | None] = ()
) -> str:
    """`0.78 to 0.84`, or nothing where there is no interval."""
    if low is None and high is None:
        return ""
    ends = (-math.inf if low is None else low, math.inf if high is None else high)
    return " to ".join(number(end, beside=beside, among=among) for end in ends)


def nearest(value: float | None, bounds: Iterable[float]) -> float | None:
    """The bound that the value is most easily taken for."""
    return None if value is None else min(bounds, key=lambda bound: abs(bound - value), default=None)


def percent(share: float) -> str:
    """`12.5%`. Only none and all read as 0% and 100%."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def slice_name(slice: Mapping[str, str | None]) -> str:
    """`overall`, `region=north`, `age<30`, `region=(missing), plan=pro`."""
    if condition := slice.get(FOUND):
        return condition
    names = (
        column + ("" if _OPEN_BIN.match(value or "") else "=") + slice_value(value) for column, value in slice.items()
    )
    return ", ".join(names) or "overall"


def slice_value(value: str | None) -> str:
    if value is None:
        return _MISSING
    if days := _WHOLE_DAYS.fullmatch(value):
        return days[1]
    return f'"{value}"' if value == _MISSING or not value.strip() else value


def _digits_among(value: float, others: Sequence[float | None]) -> int:
    """Three digits for the largest, and at least one, so that nothing but zero reads as zero."""
    largest = max(abs(each) for each in (value, *others) if each and math.isfinite(each))
    return max(3 - math.floor(math.log10(largest)) + math.floor(math.log10(abs(value))), 1)


def _digits_to_differ(value: float, other: float, fewest: int) -> int:
    if _rounded(value, _TYPED_DIGITS) == value:
        return _TYPED_DIGITS
    for digits in range(fewest, _MOST_DIGITS + 1):
        if _rounded(value, digits) != _rounded(other, digits):
            return digits
    return _DIGITS


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _written(value: float, digits: int) -> str:
    """Trailing zeros stay unless the number is exact without them."""
    if value == 0:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    if not -5 <= exponent < 15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - exponent, 0)}f}"
    is_exact = math.isclose(_rounded(value, digits), value, rel_tol=1e-14)
    return text.rstrip("0").rstrip(".") if is_exact and "." in text else text


def too_few_sentence(subject: str, rests_on: int, out_of: int | None, unit: str) -> str:
    """`It rests on only 4 rows of 2,000, which are too few to tell.`"""
    whole = f" of {out_of:,}" if out_of and out_of > rests_on else ""
    verb = "is" if rests_on == 1 else "are"
    return f"{subject} rests on only {counted(rests_on, unit)}{whole}, which {verb} too few to tell."
