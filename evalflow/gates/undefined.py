"""What a gate makes of a slice on which the metric has no value."""

import numpy as np

from evalflow.core.wording import number
from evalflow.engine.remarks import OVERFLOW
from evalflow.engine.terms import Array
from evalflow.gates.cases import Case
from evalflow.intervals.estimates import Estimate, Stated
from evalflow.intervals.explained import Explained
from evalflow.metrics.on_reference import OnReference
from evalflow.result.records import GateStatus
from evalflow.spec.sections import GateSpec


def lacks_a_value(case: Case) -> Array:
    """By slice: whether the model has none or, in a comparison, what it is compared with."""
    lacking = np.array([reason is not None for reason in case.own.undefined], dtype=bool)
    if case.reference and _compares(case):
        lacking |= [reason is not None for reason in case.reference.undefined]
    return lacking


def is_infinite_by_chance(case: Case, alpha: float) -> Array:
    """By slice: whether the estimate is infinite, and yet the data rule out no value at all."""
    if not isinstance(case.own, Estimate):
        return np.zeros(len(case.own.value), dtype=bool)
    low, high = case.own.limits_if_infinite(alpha)
    return np.asarray(np.isinf(low) & np.isinf(high))


def breach_without_value(case: Case, alpha: float) -> dict[int, str]:
    """An infinite estimate is undefined, yet its one finite limit may lie beyond a bound. By slice, the sentence."""
    if not isinstance(case.own, Estimate):
        return {}
    low, high = case.own.limits_if_infinite(alpha)
    breaches = {}
    for claim in (each for each in case.claims if not each.compares):
        limit = high if claim.is_floor else low
        is_beyond = limit < claim.bound if claim.is_floor else limit > claim.bound
        for index in np.flatnonzero(is_beyond).tolist():
            shown = number(limit[index], beside=claim.bound[index])
            side = f"at most {shown}, below the minimum" if claim.is_floor else f"at least {shown}, above the maximum"
            breaches[index] = f"The data show a breach: it is {side} {number(claim.bound[index])}."
    return breaches


def judge_undefined(
    gate: GateSpec, case: Case, index: int, breach: str | None, *, may_skip: bool, is_no_fault: bool
) -> tuple[GateStatus, str]:
    """`is_no_fault` says that the target, or chance, has left the value undefined, and not the model.

    A lenient gate `may_skip` such a slice.
    """
    own = case.own.undefined[index]
    other = case.reference.undefined[index] if case.reference and _compares(case) else None
    # Missing history is no property of a slice's data, and no setting excuses it.
    has_no_history = gate.earlier_run and _compares(case) and not isinstance(case.reference, Stated)
    if own and not has_no_history:
        message = f"{case.metric} is undefined: {own}"
    else:
        message = f"{case.metric} is undefined for {case.reference_name}: {other}"
    message = message.rstrip(".") + ("" if message.endswith("?") else ".")
    if breach:
        return "failed", f"{message} {breach}"
    if has_no_history or own == OVERFLOW or (isinstance(case.own, Explained) and case.own.is_fault_of_data):
        return "failed", message
    # Nothing can be shown to be worse than a baseline that has no value.
    only_compares = all(claim.compares for claim in case.claims)
    is_new_slice = isinstance(case.reference, OnReference) and case.reference.counterpart.is_absent[index]
    shows_no_breach = (is_no_fault or (only_compares and other)) and not is_new_slice
    skips = gate.on_undefined == "skip" or (may_skip and shows_no_breach)
    return "skipped" if skips else "failed", message


def _compares(case: Case) -> bool:
    return any(claim.compares for claim in case.claims)
