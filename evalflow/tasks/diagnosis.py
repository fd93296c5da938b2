"""What a task's charts and findings are made from, and what they are."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from evalflow.data.rows import Rows
from evalflow.data.slicing import Slicing
from evalflow.engine.replicates import FULL
from evalflow.engine.store import PendingError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value
from evalflow.result.figures import Figure
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec

Spec = TypeVar("Spec", bound=EvaluationSpec, covariant=True)


@dataclass
class Diagnosis:
    figures: list[Figure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    method: list[str] = field(default_factory=list)  # sentences that only measuring can give

    def __add__(self, other: "Diagnosis") -> "Diagnosis":
        return Diagnosis(self.figures + other.figures, self.findings + other.findings, self.method + other.method)


@dataclass(frozen=True)
class WholeDataset(Generic[Spec]):
    """All rows, with a summary for each model.

    Like a formula, `diagnose` is first called with placeholders. So it should ask for all that it needs before it
    calls `read`, as each further request costs a pass over the rows.
    """

    spec: Spec
    rows: Rows
    series: Slicing | None  # by series, where the config names them
    plain: dict[str | None, Summary]  # without buckets, for large tallies
    shared: dict[str | None, Summary]  # as metrics see it, so that what they have computed costs nothing more
    count: Callable[[Term], Array]  # the rows that meet a condition, whatever their weights
    by_column: dict[str, tuple[Slicing, dict[str | None, Summary]]]  # as `plain`, by the task's `own_slice_columns`
    # What the metrics `use`, such as `prediction` or `score`: of the gates; of all that the config names; of all.
    gated: frozenset[str] = frozenset()
    named: frozenset[str] = frozenset()
    measured: frozenset[str] = frozenset()

    @property
    def any_model(self) -> Summary:
        """One of `plain`, for what all models share: the target, and `wait()`."""
        return next(iter(self.plain.values()))

    def read(self, result: Value) -> Value:
        """The value of a summary's result: a number, or for a tally an array."""
        self.any_model.wait()
        return result[FULL, 0]


def diagnose_together(whole: WholeDataset[Spec], *parts: Callable[[WholeDataset[Spec]], Diagnosis]) -> Diagnosis:
    """One after the other. Each asks for its results before any waits for them, so they share their passes."""
    joined = Diagnosis()
    for part in parts:
        with suppress(PendingError):  # the store knows that results are pending, and calls again
            joined += part(whole)
    return joined
