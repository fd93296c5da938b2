"""What passes between the stage `tune` and a task whose models get their thresholds from the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from evalflow.engine.roles import Recheck, Tuning
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.metrics.definition import Metric
from evalflow.spec.tree import KeyPath


@dataclass(frozen=True)
class TuningRows:
    """The rows on which a threshold is chosen: the reference's if there is one, or else the evaluated ones."""

    dataset: str
    are_evaluated: bool
    data: Summary  # of all of them, without buckets
    metric: Metric  # the tuner's
    values_on: Callable[[Summary], Array]  # that metric on each slice of a summary; NaN where it is undefined


class Tuner(Protocol):
    """Chooses one model's threshold."""

    @property
    def keys(self) -> KeyPath:
        """Where the evaluation's config asks for it."""

    @property
    def metric(self) -> str:
        """The id of the metric by which it chooses."""

    @property
    def recorded_as(self) -> str:
        """The id of the metric that gives its choice. Both are measured, whatever `metrics` lists."""

    def check(self, metric: Metric) -> None:
        """Raises ConfigError if no threshold can be chosen by this metric."""

    def choose(self, rows: TuningRows) -> Tuning:
        """Like a formula, it is called until it has had all that it asks for."""

    def recheck(self, threshold: float, rows: TuningRows) -> Recheck | None:
        """Of a threshold that was chosen on other rows. None if the rule sets no rate, or these rows have none."""
