"""What a task offers to formulas for one model: its columns, by the part that they play."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evalflow.core.columns import is_model_column
from evalflow.engine.terms import Term
from evalflow.errors import ConfigError, EvalflowError


class NotApplicableError(Exception):
    """The model lacks what a metric needs. Default metrics then leave the metric out."""

    def __init__(self, reason: str, *, refuse_as: type[EvalflowError] | None = None) -> None:
        """With `refuse_as`, asking for the metric is an error even if it applies to another model."""
        super().__init__(reason)
        self.refuse_as = refuse_as


class NoTargetError(NotApplicableError):
    """The rows are still awaiting their labels. That is no fault of the config, so a metric is only undefined."""

    def __init__(self) -> None:
        super().__init__("no row has a target yet")


@dataclass(frozen=True)
class Tie:
    """Rows of one score, of which a rule would take only a part."""

    threshold_across: float  # the one on their other side
    reached_across: float
    share: float  # of them, that would have to change sides to meet the rule exactly
    is_far: bool  # whether that leaves the threshold far from what the rule asks
    breaks_rule: bool  # a bound, unlike an exact rate, is met however far beyond it


@dataclass(frozen=True)
class Recheck:
    """How a threshold from the reference fares on the evaluated rows."""

    rule: str
    reached: float
    tolerance: float  # two models whose rates differ by more are not at one rate
    threshold: float  # the one that would meet the rule on these rows


@dataclass(frozen=True)
class Tuning:
    """How a rule chose a model's threshold. Thresholds are in the model's own units."""

    threshold: float
    reached: float  # the value of the rule's metric, on the rows where it was chosen
    rows: int  # their number
    tie: Tie | None = None
    # Where it holds the evaluated rows to a selection rate: two thresholds around it, as another sample might give.
    nearby: tuple[float, float] | None = None
    apart: Recheck | None = None  # where models that follow one rule reach different rates on the evaluated rows


@dataclass(frozen=True)
class Roles:
    terms: dict[str, Term]
    # Why a role is absent, where more can be said than that it is.
    lacking: dict[str, NotApplicableError] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    gives_labels_as_named: bool = False  # plain functions get the classes' labels, not their positions
    counts_events: bool = False  # the target is a count, so a sample may hold few events, or none
    threshold: float | None = None  # in the model's own units
    tuning: Tuning | None = None  # if a rule chose the threshold
    score_sign: int = 1  # −1 where its own scores point to the negative class; the terms are then turned round
    n_features: int | None = None
    in_sample: bool = False
    order: tuple[Term, ...] = ()  # where the rows have one: time, then series
    level: float | None = None  # the nominal coverage of the prediction interval
    # Whether any model of the evaluation has a prediction interval. If so, a prediction is a central forecast.
    beside_intervals: bool = False
    timed: bool = False  # whether the distance between two rows' times says how many rows are absent between them
    is_one_series: bool = False  # known to be, so that nothing need be compared between series
    # Whether a metric reads only a part of the model's output, such as the top of a list. Two models may then differ in
    # every row, and their metric in few.
    is_read_in_part: bool = False
    # Where the task knows its rows to be worth fewer trials: from a summary, about how many each slice has.
    independent_rows: Callable[[Any], Any] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # the task's own keys in the config

    @property
    def outputs(self) -> list[str]:
        """The roles that hold what the model said."""
        return [role for role, term in self.terms.items() if any(map(is_model_column, term.columns))]

    @property
    def output_columns(self) -> set[str]:
        """The columns that hold what the model said."""
        return {column for term in self.terms.values() for column in term.columns if is_model_column(column)}

    @property
    def gives_labels(self) -> bool:
        """Of a model of classes or tags. Scores on a scale of their own need a threshold for that."""
        return "prediction" in self.terms or self.threshold is not None

    def with_terms(self, terms: Mapping[str, Term]) -> "Roles":
        """With these in place of its own. A role that it lacks stays lacking."""
        return replace(self, terms={role: terms.get(role, own) for role, own in self.terms.items()})

    def without(self, role: str, reason: NotApplicableError) -> "Roles":
        terms = {name: term for name, term in self.terms.items() if name != role}
        return replace(self, terms=terms, lacking=self.lacking | {role: reason})

    def __getitem__(self, role: str) -> Term:
        if role not in self.terms:
            raise self.lacking.get(role) or NotApplicableError(f"the model gives no {role}")
        if role == "prediction" and self.threshold is not None:  # scores become predictions through `thresholded`
            reason = (
                "the model gives labels, which no threshold changes; remove `threshold` from the metric, and set it on "
                "the models that give scores"
            )
            raise NotApplicableError(reason, refuse_as=ConfigError)
        return self.terms[role]
