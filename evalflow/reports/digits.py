"""Numbers that are read together get the same decimals, so that a table's digits line up."""

import math
from collections.abc import Iterable

from evalflow.core.wording import number, p_value

_FEWEST_DIGITS = 2  # a number that the common decimals would leave with fewer is written by itself
_MOST_DECIMALS = 8
_P_DECIMALS = 4


class EvenDigits:
    def __init__(self, values: Iterable[float | None], *, digits: int = 4) -> None:
        """The largest value gets so many significant `digits`, unless all are exact with fewer."""
        sizes = [abs(each) for each in values if each and math.isfinite(each)]
        self._digits = digits
        self._full_decimals = _decimals_for(max(sizes, default=1), digits)
        exact = (each for each in range(self._full_decimals) if all(_is_exact(size, each) for size in sizes))
        self._decimals = next(exact, self._full_decimals)
        self._is_plain = self._decimals <= _MOST_DECIMALS and max(sizes, default=0) < 1e15

    def number(self, value: float | None, *, beside: float | None = None) -> str:
        """With more digits where it would otherwise read as the bound that it stands `beside`."""
        if value is None or not math.isfinite(value) or not self._is_plain:
            return number(value, beside=beside)
        rounded = round(value, self._decimals)
        is_too_short = abs(value) < 10.0 ** (_FEWEST_DIGITS - 1 - self._decimals)
        meets_the_bound = beside is not None and rounded == round(beside, self._decimals)
        if meets_the_bound and value:  # one that is the bound is written as the bound is, and so does not seem rounded
            return number(value, beside=beside)
        if is_too_short and not _is_exact(value, self._decimals):
            return number(float(f"{value:.{_FEWEST_DIGITS}g}"))
        return f"{value:z,.{self._decimals}f}"

    def signed(self, value: float, *, beside: float | None = None) -> str:
        return ("+" if value > 0 else "") + self.number(value, beside=beside)

    def interval(self, low: float | None, high: float | None, *, beside: float | None = None) -> str:
        if low is None and high is None:
            return ""
        ends = (-math.inf if low is None else low, math.inf if high is None else high)
        digits = self.suited_to(ends)
        return " to ".join(digits.number(end, beside=beside) for end in ends)

    def suited_to(self, values: Iterable[float]) -> "EvenDigits":
        """For an interval or a spread: round values must not round it away, nor tiny ones give it a long tail."""
        own = EvenDigits(values, digits=self._digits)
        return self if self._decimals == self._full_decimals <= own._full_decimals + 1 else own


def even_p(value: float, *, beside: float | None = None) -> str:
    """A p-value among others, with four decimals unless those would make it 0 or its bound."""
    rounded = round(value, _P_DECIMALS)
    is_rounded_onto_it = beside is not None and value != beside and rounded == round(beside, _P_DECIMALS)
    if value < 10**-_P_DECIMALS or is_rounded_onto_it:
        return p_value(value, beside=beside)
    return f"{value:.{_P_DECIMALS}f}"


def distinct_digits(values: list[float | None]) -> EvenDigits:
    """For numbers that name their rows, such as thresholds: with enough digits to tell them apart."""
    for count in range(4, _MOST_DECIMALS + 1):
        digits = EvenDigits(values, digits=count)
        if len(set(map(digits.number, values))) == len(set(values)):
            return digits
    return EvenDigits(values)


def _decimals_for(largest: float, digits: int) -> int:
    """A share of exactly 1 has the decimals of those just below it."""
    return digits if largest == 1 else max(digits - 1 - math.floor(math.log10(largest)), 0)


def _is_exact(value: float, decimals: int) -> bool:
    return math.isclose(round(value, decimals), value, rel_tol=1e-12)
