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
            return plus(*slopes)
        case np.subtract:
            return _minus(*slopes)
        case np.multiply:
            return plus(times(slopes[0], second), times(slopes[1], first))
        case np.divide:  # (u / v)′ = (u′ − v′ × u / v) / v
            return _over(_minus(slopes[0], times(slopes[1], term)), second)
        case np.minimum | np.maximum:
            return np.where(term == first, *slopes)
    raise TypeError(
        f"a mean over ranks may use + - * /, np.where, np.minimum and np.maximum, not {term.function.__name__}"
    )


def is_number(value: Any, number: float) -> bool:
    return not isinstance(value, Term) and value == number


# These leave out zeros, ones and double negations, each of which would cost an operation on every step.


def plus(first: Any, second: Any) -> Any:
    if is_number(first, 0):
        return second
    return first if is_number(second, 0) else first + second


def times(slope: Any, factor: Any) -> Any:
    if is_number(slope, 0):
        return 0
    return factor if is_number(slope, 1) else slope * factor


def _minus(first: Any, second: Any) -> Any:
    if is_number(first, 0):
        return second.arguments[0] if _is_negation(second) else -second
    return first if is_number(second, 0) else first - second


def _over(slope: Any, divisor: Any) -> Any:
    if _is_negation(slope):  # the sign goes outside, where another may cancel it
        return -(slope.arguments[0] / divisor)
    return 0 if is_number(slope, 0) else slope / divisor


def _is_negation(value: Any) -> bool:
    return isinstance(value, Term) and value.function is np.negative
