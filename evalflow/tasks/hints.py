"""What `evalflow init` shows the tasks of a file, and what a task answers if the file looks like its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalflow.data.profile import ColumnProfile


@dataclass(frozen=True)
class FoundColumns:
    target: ColumnProfile
    predictions: list[ColumnProfile]
    models: dict[str, Any]  # as the config will write them
    time: ColumnProfile | None  # a column that gives each row its own time
    features: list[ColumnProfile]  # on which a model could be fitted


@dataclass(frozen=True)
class Guess:
    key: str
    value: Any
    reason: str


@dataclass(frozen=True)
class FirstGate:
    """No worse than the baseline; without one, better than guessing."""

    metric: str
    better_than_guessing: dict[str, float]  # such as {"min": 0.5}
    overall_margin: float | str
    slice_margin: float | str


@dataclass(frozen=True, kw_only=True)
class Hints:
    reason: str  # why the file looks like this task
    specificity: int  # of the tasks that fit, the highest is taken; any numbers fit `regression`, which has 0
    keys: Sequence[Guess] = ()  # further keys of the evaluation
    fitted_model: dict[str, str] | None = None  # the form to use if the file has no predictions
    gate: FirstGate | None = None  # None for a task that has no models
