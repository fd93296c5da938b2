"""What a task offers to formulas for one model: its columns, by the part that they play."""

from dataclasses import dataclass, field

from evalflow.engine.terms import Term
from evalflow.errors import ConfigError, EvalflowError


class NotApplicableError(Exception):
    """The model lacks what a metric needs. Default metrics then leave the metric out."""

    def __init__(self, reason: str, *, refuse_as: type[EvalflowError] | None = None) -> None:
        """With `refuse_as`, asking for the metric is an error even if it applies to another model."""
        super().__init__(reason)
        self.refuse_as = refuse_as


@dataclass(frozen=True)
class Roles:
    task: str
    terms: dict[str, Term]
    # Why a role is absent, where more can be said than that it is.
    lacking: dict[str, NotApplicableError] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    threshold: float | None = None
    n_features: int | None = None
    in_sample: bool = False
    order: tuple[Term, ...] = ()  # where the rows have one: time, then series
    level: float | None = None  # the nominal coverage of the prediction interval
    # Whether any model of the evaluation has a prediction interval. If so, a prediction is a central forecast.
    beside_intervals: bool = False
    timed: bool = False  # whether the distance between two rows' times says how many rows are absent between them

    @property
    def output_columns(self) -> set[str]:
        """The columns that hold what the model said."""
        return {column for role, term in self.terms.items() if role != "target" for column in term.columns}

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
