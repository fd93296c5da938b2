"""What a task supplies for `estimated.` metrics: how the target follows from a model's output on the reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from evalflow.engine.roles import Roles
from evalflow.engine.terms import Array, Term


class PossibleTargets(NamedTuple):
    """The targets that each row may turn out to have. Both are by row and outcome, and a row's chances sum to 1."""

    targets: Array
    chances: Array


class Calibration(Protocol):
    def outcomes(self, output: Array) -> PossibleTargets: ...

    def is_unseen(self, output: Array) -> Array:
        """By row: whether the reference holds no such output, so that its outcomes are a guess."""


@dataclass(frozen=True)
class Calibrator:
    """For one model."""

    output: Term  # all that the calibration knows of a row
    # From the reference's outputs and targets, a calibration for each set of weights. A weight of 0 leaves a row out.
    learn: Callable[[Array, Array, Sequence[Array]], Sequence[Calibration]]
    roles: Roles  # those that an estimate may read
    most_outcomes: int
    method: str  # in words, for the report
