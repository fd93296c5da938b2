"""What `evalflow init` shows the tasks of a file, and what a task answers if the file looks like its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalflow.data.profile import ColumnProfile

Model = str | dict[str, Any]  # as the config will write it


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options that settle what the data cannot tell."""

    task: str | None = None
    target: str | None = None
    model: tuple[str, ...] = ()
    baseline: str | None = None
    positive: str | None = None
    higher: str | None = None
    score: Mapping[str, str] = field(default_factory=dict)
    predicts: str | None = None
    max_missing: str | None = None
    judgements: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundColumns:
    target: ColumnProfile | None  # None if no column is surely it
    predictions: list[ColumnProfile]
    class_columns: dict[str, dict[str, ColumnProfile]]  # by pattern, such as p_{class}: the column of each class
    others: list[ColumnProfile]
    features: list[ColumnProfile]  # those of the others on which a model could be fitted
    time: ColumnProfile | None
    rows: int  # of one model
    identifies: Callable[[Sequence[ColumnProfile]], bool]  # whether these columns tell one model's rows apart
    choices: Choices

    def saying(self, *meanings: str) -> list[ColumnProfile]:
        return [column for column in self.others if column.says(*meanings)]


@dataclass(frozen=True)
class Guess:
    key: str
    value: Any
    reason: str


@dataclass(frozen=True)
class Floor:
    """A metric that a useless model fails. `init` sets its bound from a trial run."""

    metric: str
    guessing: float | None = None  # what guessing gets on any rows, if that is one number
    perfect: float | None = None  # what a copy of the target gets
    mode: str = "strict"
    holds_in_slices: bool = False
    better: str = "higher"


@dataclass(frozen=True)
class Margin:
    """By how much a model may be worse than the baseline."""

    metric: str
    amount: float
    is_relative: bool = False


@dataclass(frozen=True, kw_only=True)
class Plan:
    models: Mapping[str, Model] = field(default_factory=dict)
    keys: Sequence[Guess] = ()  # further keys of the evaluation; they replace those that `init` would write
    columns: Mapping[str, str] = field(default_factory=dict)  # to derive
    used: Sequence[ColumnProfile] = ()  # of the other columns, those that now have a role
    has_own_layout: bool = False  # its keys say how the rows belong together, in place of `id`, `cluster` and `time`
    fitted_model: Mapping[str, str] | None = None  # the form to use if the file has no predictions
    floors: Sequence[Floor] = ()
    margins: Sequence[Margin] = ()
    gates: Sequence[Mapping[str, Any]] = ()  # those whose bounds need no trial
    guessing_model: Model | None = None  # a model that guesses, where no one number says what that gets


@dataclass(frozen=True, kw_only=True)
class Hints:
    reason: str  # why the file looks like this task
    specificity: int  # of the tasks that fit, the highest is taken; any numbers fit `regression`, which has 0
    plan: Callable[[], Plan]  # called if the task is taken. Where it cannot tell, it raises and names the option


def sql_name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def sql_text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
