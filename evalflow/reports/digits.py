"""Numbers that are read together get the same decimals, so that a table's digits line up."""

import math
from collections.abc import Iterable

from evalflow.core.wording import number

_FEWEST_DIGITS = 2  # a number that the common decimals would leave with fewer is written by itself
_MOST_DECIMALS = 8


class EvenDigits:
    def __init__(self, values: Iterable[float | None], *, digits: int = 4) -> None:
        """The largest value gets so many significant `digits`, unless all are exact with fewer."""
        sizes = [abs(each) for each in values if each and math.isfinite(each)]
        decimals = max(digits - 1 - math.floor(math.log10(max(sizes, default=1))), 0)
        exact = (each for each in range(decimals) if all(_is_exact(size, each) for size in sizes))
        self._decimals = next(exact, decimals)
        self._is_plain = self._decimals <= _MOST_DECIMALS and max(sizes, default=0) < 1e15

    def number(self, value: float | None, *, beside: float | None = None) -> str:
        """With more digits where it would otherwise read as the bound that it stands `beside`."""
        if value is None or not math.isfinite(value) or not self._is_plain:
            return number(value, beside=beside)
        rounded = round(value, self._decimals)
        is_too_short = abs(value) < 10.0 ** (_FEWEST_DIGITS - 1 - self._decimals)
        meets_the_bound = beside is not None and rounded == round(beside, self._decimals)
        if not _is_exact(value, self._decimals) and (is_too_short or meets_the_bound):
            return number(value, beside=beside) if meets_the_bound else number(float(f"{value:.{_FEWEST_DIGITS}g}"))
        return f"{value:z,.{self._decimals}f}"

    def signed(self, value: float, *, beside: float | None = None) -> str:
        return ("+" if value > 0 else "") + self.number(value, beside=beside)

    def interval(self, low: float | None, high: float | None, *, beside: float | None = None) -> str:
        if low is None and high is None:
            return ""
        ends = (-math.inf if low is None else low, math.inf if high is None else high)
        return " to ".join(self.number(end, beside=beside) for end in ends)


def _is_exact(value: float, decimals: int) -> bool:
    return math.isclose(round(value, decimals), value, rel_tol=1e-12)
