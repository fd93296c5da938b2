"""Keeps the promise of a `min` on p-values: a gate that makes many tests raises no more false alarms than one."""

from dataclasses import replace

import numpy as np

from evalflow.core.wording import number
from evalflow.errors import DataError, counted
from evalflow.gates.checks import Checks
from evalflow.intervals.explained import Explained
from evalflow.intervals.significance import Significance, allowing_for_their_number


def tested_jointly(of_model: list[Checks]) -> list[Checks]:
    """The same checks, on p-values that allow for all of them."""
    found = {
        (position, index): test
        for position, checks in enumerate(of_model)
        for index, test in _judged_tests(checks).items()
    }
    if not found:
        return of_model
    by_checks: list[dict[int, Significance]] = [{} for _ in of_model]
    for (position, index), test in zip(found, allowing_for_their_number(list(found.values())), strict=True):
        by_checks[position][index] = test
    return [_with_tests(checks, tests, len(found)) for checks, tests in zip(of_model, by_checks, strict=True)]


def _judged_tests(checks: Checks) -> dict[int, Significance]:
    own = checks.measured.estimates.get(checks.key)
    if not (isinstance(own, Explained) and own.tests and checks.gate.spec.min):
        return {}
    return {index: test for index, test in enumerate(own.tests) if test and checks.is_judged[index]}


def _with_tests(checks: Checks, tests: dict[int, Significance], count: int) -> Checks:
    own = checks.measured.estimates.get(checks.key)
    if not isinstance(own, Explained):
        return checks
    value = own.value.copy()
    undefined = list(own.undefined)
    for index, test in tests.items():
        undefined[index] = _why_it_cannot_fail(checks, test)
        value[index] = np.nan if undefined[index] else test.p
    adjusted = replace(own, value=value, undefined=undefined, allows_for=count)
    return replace(checks, measured=replace(checks.measured, estimates={checks.key: adjusted}))


def _why_it_cannot_fail(checks: Checks, test: Significance) -> str | None:
    """Raises if it is so for the whole dataset."""
    _, metric, slicing = checks.key
    bound = checks.gate.spec.min
    if not bound or test.periods is None or 1 / (test.periods + 1) < bound:
        return None
    reason = (
        f"the reference has {counted(test.periods, 'period')} to rank it among, so it is never below 1 / "
        f"{test.periods + 1:,}, and `min: {number(bound)}` needs {int(round(1 / bound, 6)):,}"
    )
    if slicing.spec.columns:
        return reason
    raise DataError(f"The gate on {metric} could never fail: {reason}. Use a longer reference, or raise the bound.")
