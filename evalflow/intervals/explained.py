"""Values without intervals, of which a task can say more than the number."""

from collections.abc import Callable
from dataclasses import dataclass

from evalflow.intervals.estimates import Estimate
from evalflow.intervals.significance import Significance


@dataclass(frozen=True, kw_only=True)
class Explained(Estimate):
    explain: Callable[[int], str]  # what lies behind a slice's value, for the message of a failed gate
    is_fault_of_data: bool = False  # the value is undefined because the data are broken, which no setting excuses
    tests: list[Significance | None] | None = None  # if the values are p-values: each slice's test
    allows_for: int = 1  # the number of a gate's tests that these p-values allow for
