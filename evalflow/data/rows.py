"""The checked rows of one evaluation, with columns named by their role."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from evalflow.core.columns import FREQUENCY, ID_HASH, NO_PREDICTION, NO_TARGET, PERIOD, ROW, TIME
from evalflow.core.fibonacci_hashing import FIBONACCI_FACTOR
from evalflow.data.checks import Check
from evalflow.data.table import LazyTable
from evalflow.result.records import Finding


def frequency_among(columns: Container[str]) -> pl.Expr | None:
    """How many rows each one stands for; None if that is always 1."""
    return pl.col(FREQUENCY) if FREQUENCY in columns else None


def counted_rows(frequency: pl.Expr | None, where: pl.Expr | None = None) -> pl.Expr:
    """The number of rows that meet a condition, if each stands for `frequency` of them."""
    if frequency is None:
        return (pl.len() if where is None else where.sum()).cast(pl.Int64)
    counts = frequency if where is None else frequency * where
    return counts.sum().round().cast(pl.Int64, strict=False)


@dataclass
class RoleColumns:
    """How a task turns the columns that it asked for into role columns, such as the target."""

    columns: dict[str, pl.Expr] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    # By the name to give in messages: where the value is missing.
    no_target: dict[str, pl.Expr] = field(default_factory=dict)
    no_prediction: dict[str, pl.Expr] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    # For a model's class probabilities: the position of each class among them, or −1.
    class_positions: dict[str, tuple[int, ...]] = field(default_factory=dict)
    cluster_name: str | None = None  # where the task has found the clusters, and the config names none


@dataclass(frozen=True)
class Rows:
    """Rows of weight 0 are gone. Rows that lack a value are still in `everything`, so that slices can count them."""

    everything: LazyTable
    count: int  # of complete rows
    dropped: int
    source_rows: int  # in the dataset, before any filter
    locate: Callable[[int], str]
    classes: tuple[str, ...]
    class_positions: dict[str, tuple[int, ...]]
    ranges: dict[str, tuple[float, float]]  # of the target and each model's numbers
    cluster_name: str | None = None  # the column(s) that say which rows are not independent
    unused_labels: int = 0  # ids of the labels' dataset that have no row here
    unlabelled: int = 0  # of the dropped rows, those that still serve the metrics that need no target
    has_target: bool = True  # if not, a row is complete without one
    unscored: int = 0  # complete rows that only train, in a cross-validation
    copies: int = 1  # how often each complete row appears: the repeats of a cross-validation
    pieces: int | None = None  # into which a row with a large frequency is cut
    row_stride: int = 1  # where frequencies were repeated, ROW // this is the position in the dataset
    width: int = 1  # the most numbers in one cell, where cells are lists
    summed_by_cluster: tuple[str, ...] = ()  # columns of 0 and 1 that formulas count with `cluster_total`
    findings: tuple[Finding, ...] = ()  # made while reading
    method: tuple[str, ...] = ()  # sentences for the report, likewise

    @property
    def unit(self) -> str:
        return self.everything.unit

    @property
    def before_filter(self) -> int:
        """The dataset's rows; or, with frequencies, at least those that the evaluated ones stand for."""
        return max(self.source_rows, self.count + self.dropped)

    @property
    def stored(self) -> int:
        """About how many complete rows `table` holds."""
        return min(self.count, self.source_rows * self.pieces) if self.pieces else self.count * self.copies

    @property
    def identity(self) -> str:
        """The column that tells rows apart: by their id if they have one, and so in any order."""
        return ID_HASH if ID_HASH in self.everything.schema else ROW

    def in_sample_of(self, size: int, unit: pl.Expr | None = None) -> pl.Expr:
        """Holds for at most about so many rows. A hash picks them, since every nth row of a panel may be alike.

        Rows with the same whole number in `unit` are picked together.
        """
        one_in = self.stored // size + 1
        identity = pl.col(self.identity) if unit is None else unit
        return identity.cast(pl.UInt64) * FIBONACCI_FACTOR <= (2**64 - 1) // one_in

    @property
    def time_columns(self) -> list[str]:
        """The columns along which neighbouring rows may be alike."""
        return [name for name in self.everything.schema if name == TIME or name.startswith(PERIOD)]

    def regardless_of_target(self) -> "Rows":
        """All rows that have their predictions."""
        if not self.unlabelled:
            return replace(self, has_target=False)
        return replace(
            self,
            everything=self.everything.pipe(lambda part: part.with_columns(pl.lit(False).alias(NO_TARGET))),
            count=self.count + self.unlabelled,
            dropped=self.dropped - self.unlabelled,
            unlabelled=0,
            has_target=False,
        )

    def with_classes(self, classes: tuple[str, ...]) -> "Rows":
        """`classes` has these rows' own in their positions, and then any that only another dataset holds."""
        absent = (-1,) * (len(classes) - len(self.classes))
        positions = {model: (*own, *absent) for model, own in self.class_positions.items()}
        return replace(self, classes=classes, class_positions=positions)

    def time_as_number(self, column: str) -> pl.Expr:
        """Floats, in the order of the times. NaN stands for a row of no period."""
        return pl.col(column).to_physical().cast(pl.Float64).fill_null(float("nan"))

    @cached_property
    def table(self) -> LazyTable:
        """The complete rows."""
        return self.everything.filter(~pl.col(NO_TARGET) & ~pl.col(NO_PREDICTION)) if self.dropped else self.everything

    @property
    def frame(self) -> pl.LazyFrame:
        """The complete rows, on this machine."""
        frame: pl.LazyFrame = pl.concat(self.table.parts)
        return frame
