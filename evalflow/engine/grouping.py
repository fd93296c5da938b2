"""How rows fall into slices, and within a slice into the buckets that intervals are made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from evalflow.core.columns import ROW
from evalflow.engine.terms import Array, Term, apply

ONE_SLICE = apply(np.zeros_like, Term(ROW))  # the `code` that puts all rows in one slice

# What a bucket is made of: independent rows, whole clusters, or a stretch of time.
Unit = Literal["row", "cluster", "time"]


class TimeLayout(NamedTuple):
    """How buckets lie in time. Neighbouring buckets are neighbours in time, unless the slice is a single time point."""

    lasts_a_while: Array  # by slice
    # By bucket and slice: its time point, from 0, in a slice that is cut within its few time points; elsewhere −1.
    time_point: Array


@dataclass(frozen=True, eq=False)
class Grouping:
    """One slicing with one kind of bucket. Every sum is a table of slices by buckets."""

    code: Term  # the row's slice, from 0
    bucket: Term | None  # None: no intervals, so one bucket
    buckets: int  # a power of two
    rows: Array  # of each slice
    weight: Term | None = None  # all that the row counts for, its frequency included
    frequency: Term | None = None  # the independent rows that it stands for
    unit: Unit = "row"
    time_layout: TimeLayout | None = None  # where the unit is time
    copies: int = 1  # how often each row appears: the repeats of a cross-validation
    is_found: bool = False  # its one slice is not the whole dataset, but one that the search found
    # Another grouping with the same buckets. The whole dataset's sums are then that one's, added up.
    finer: "Grouping | None" = None
    by_cluster: "Grouping | None" = None  # for a test, which has no buckets of its own but must allow for clusters

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def own_weight(self) -> Term | None:
        """The weight of each one of the rows that a row stands for."""
        if self.weight is self.frequency:
            return None
        return self.weight if self.frequency is None else self.weight / self.frequency

    @property
    def squared_weight(self) -> Term | None:
        """The sum of their squared weights; None where that is the weight itself."""
        return None if self.own_weight is None else self.weight * self.own_weight

    @cached_property
    def slot(self) -> Term:
        """The row's place in the flattened table of slices by buckets."""
        if self.bucket is None:
            return self.code
        slot: Term = self.bucket if self.size == 1 else self.code * self.buckets + self.bucket
        return slot
