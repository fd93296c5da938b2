"""Precision, recall, F1 and Jaccard's index, for classes and for tags. Each is the correct rows out of some total."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.summary import Confusion
from evalflow.engine.terms import Term, Value


class RowCounts(NamedTuple):
    """As `Confusion`, of the tags within each row."""

    actual: Term
    predicted: Term
    correct: Term


class Rate(NamedTuple):
    name: str
    meaning: str  # for one class
    if_empty: str  # why one class may have no value
    out_of: Callable[[Confusion | RowCounts], Any]  # a result or a term, as the counts are

    def or_zero(self, counts: Confusion | RowCounts) -> Any:
        """With 0 for 0 / 0, so that a model gains nothing by predicting nothing."""
        return np.nan_to_num(counts.correct / self.out_of(counts))

    def weighted(self, counts: Confusion) -> Value:
        """The mean over the classes, each weighted by its rows."""
        return (self.or_zero(counts) * counts.actual).sum(axis=-1) / counts.actual.sum(axis=-1)


_NEITHER = "the class has no rows and is never predicted"

PRECISION = Rate(
    name="precision",
    meaning="the share of rows predicted as it that are of it",
    if_empty="the class is never predicted",
    out_of=lambda counts: counts.predicted,
)
RECALL = Rate(
    name="recall",
    meaning="the share of its rows that are predicted as it",
    if_empty="the class has no rows",
    out_of=lambda counts: counts.actual,
)
F1 = Rate(
    name="f1",
    meaning="the harmonic mean of precision and recall",
    if_empty=_NEITHER,
    out_of=lambda counts: (counts.actual + counts.predicted) / 2,
)
JACCARD = Rate(
    name="jaccard",
    meaning="of the rows that are of it or predicted as it, the share that are both",
    if_empty=_NEITHER,
    out_of=lambda counts: counts.actual + counts.predicted - counts.correct,
)


def pooled(counts: Confusion) -> Confusion:
    """All classes' counts together, which a micro average is the rate of."""
    return Confusion(*(each.sum(axis=-1) for each in counts))
