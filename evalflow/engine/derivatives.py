"""Derivatives of terms. They turn a formula over ranked scores into each row's influence on it."""

from typing import Any

import numpy as np

from evalflow.engine.terms import Term


def derivative(term: Any, column: str) -> Any:
    """The derivative of `term` by a column: a term, or a plain number where it is constant."""
    if not isinstance(term, Term) or column not in term.columns:
        return 0
    if term.function is None:
        return 1
    if term.function is np.where:
        condition, *branches = term.arguments
        return np.where(condition, *(derivative(branch, column) for branch in branches))
    slopes = [derivative(argument, column) for argument in term.arguments]
    first = term.arguments[0]
    second = term.arguments[-1]
    match term.function:
        case np.add:
            return _plus(*slopes)
        case np.subtract:
            return _plus(slopes[0], _times(slopes[1], -1))
        case np.multiply:
            return _plus(_times(slopes[0], second), _times(slopes[1], first))
        case np.divide:  # (u / v)′ = (u′ − v′ × u / v) / v
            through_divisor = _times(_times(slopes[1], -1), term)
            return _times(_plus(slopes[0], through_divisor), 1 / second)
        case np.minimum | np.maximum:
            return np.where(term == first, *slopes)
    raise TypeError(
        f"a mean over ranks may use + - * /, np.where, np.minimum and np.maximum, not {term.function.__name__}"
    )


def is_number(value: Any, number: float) -> bool:
    return not isinstance(value, Term) and value == number


def _plus(first: Any, second: Any) -> Any:
    """This and `_times` leave out zeros and ones, each of which would cost an operation on every step."""
    if is_number(first, 0):
        return second
    return first if is_number(second, 0) else first + second


def _times(slope: Any, factor: Any) -> Any:
    if is_number(slope, 0):
        return 0
    return factor if is_number(slope, 1) else slope * factor
