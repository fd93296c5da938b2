"""The checked rows of one evaluation, with columns named by their role."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from evalflow.data.checks import Check
from evalflow.data.table import Table

TARGET, WEIGHT, CLUSTER, TIME = "role:target", "role:weight", "role:cluster", "role:time"
SERIES = "role:series"  # the position of the row's series, for formulas
# Present only if some rows lack a value.
NO_TARGET, NO_PREDICTION = "role:no target", "role:no prediction"


def model_column(model: str, role: str) -> str:
    return f"model:{model}:{role}"


@dataclass
class Encoding:
    """How a task turns the columns that it asked for into roles."""

    columns: dict[str, pl.Expr] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    # By the name to give in messages: where the value is missing.
    no_target: dict[str, pl.Expr] = field(default_factory=dict)
    no_prediction: dict[str, pl.Expr] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    # For a model's class probabilities: the position of each class among them, or −1.
    class_positions: dict[str, tuple[int, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Rows:
    """Rows of weight 0 are gone. Rows that lack a value are still in `everything`, so that slices can count them."""

    everything: Table
    count: int  # of complete rows
    dropped: int
    source_rows: int  # in the dataset, before any filter
    locate: Callable[[int], str]
    classes: tuple[str, ...]
    class_positions: dict[str, tuple[int, ...]]
    ranges: dict[str, tuple[float, float]]  # of the target and each model's numbers
    unused_labels: int = 0  # ids of the labels' dataset that have no row here
    unscored: int = 0  # complete rows that only train, in a cross-validation
    copies: int = 1  # how often each complete row appears: the repeats of a cross-validation

    @cached_property
    def table(self) -> Table:
        """The complete rows."""
        return self.everything.filter(~pl.col(NO_TARGET) & ~pl.col(NO_PREDICTION)) if self.dropped else self.everything

    @property
    def frame(self) -> pl.LazyFrame:
        """The complete rows, on this machine."""
        frame: pl.LazyFrame = pl.concat(self.table.parts)
        return frame
