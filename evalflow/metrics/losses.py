"""How well a model did on each row: what `search`, `examples` and the count of flipped rows read of a task."""

import math
from dataclasses import dataclass
from typing import Literal

from evalflow.engine.terms import Term


@dataclass(frozen=True, eq=False)
class Loss:
    """A metric that is the mean of one number for each row."""

    metric: str  # its id
    values: Term
    better: Literal["higher", "lower"] = "lower"
    range: tuple[float, float] = (0, math.inf)
    # How far from the best value the model itself expects the row to be, up to a factor. Where outcomes are less
    # certain, a higher loss is no weakness.
    expected: Term | None = None
    per_chance: Term | None = None  # with two outcomes: how `expected` grows with the chance of the event
    is_right: Term | None = None  # where a row is either right or wrong
    refines: str | None = None  # the metric whose errors it measures more finely, as log_loss does accuracy's
    one_event: Term | float = 0.0  # of a log likelihood: the loss that stands for a factor of e

    @classmethod
    def of_right_and_wrong(cls, metric: str, is_right: Term, chance_of_wrong: Term | None = None) -> "Loss":
        """For a metric that is the share of rows that are right."""
        return cls(metric, is_right, "higher", (0, 1), chance_of_wrong, is_right=is_right)

    @property
    def side(self) -> int:
        """1 where a higher value is worse, and −1 where a lower one is."""
        return 1 if self.better == "lower" else -1

    @property
    def best(self) -> float:
        """Infinite if there is no best value."""
        return self.range[0] if self.better == "lower" else self.range[1]

    @property
    def origin(self) -> float:
        return self.best if math.isfinite(self.best) else 0.0

    @property
    def shortfall(self) -> Term:
        """The higher, the worse. It is 0 at the best value, if there is one."""
        shortfall: Term = self.values - float(self.origin) if self.side > 0 else float(self.origin) - self.values
        return shortfall


@dataclass(frozen=True, eq=False)
class Bias:
    """Two numbers for each row, whose means agree in every slice if the model is unbiased."""

    metric: str  # the id of predicted − observed; with `variance`, of observed / predicted
    observed: Term
    predicted: Term
    # Where events are counted: the variance of their number, if the model is right.
    variance: Term | None = None
    is_probability: bool = False  # so that a row has one event at most
