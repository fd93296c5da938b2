"""Summaries in which a model's scores become labels in some other way than at its one threshold.

A sum over rows is linear in their labels. So a formula of sums can be given for thousands of thresholds in one pass, or
for a threshold that takes only a share of some tied rows, and needs no second copy of itself for either.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from evalflow.engine.grouping import Grouping
from evalflow.engine.reductions import Reduction, Sums
from evalflow.engine.replicates import Replicates
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.sorting import sort_by_key, to_keys
from evalflow.engine.store import ReductionStore
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply

_PREDICTION = Term("relabelled:prediction")  # stands in a formula's terms for the labels; it is no column of the data

Combine = Callable[[Array, Array], Array]  # the sums by cell under two sets of labels, into those that a formula sees


class NotOfSumsError(NotApplicableError):
    def __init__(self) -> None:
        super().__init__("its formula needs more than sums over rows")


def at_thresholds(data: Summary, thresholds: Array) -> Summary:
    """Each slice of the new summary has all rows: the first selects every one, and the others are at the thresholds.

    Those ascend, on the scale of the role `thresholded`. `data` has one slice, and no buckets.
    """
    score = data.roles["thresholded"]
    slices = len(thresholds) + 1
    # The rows are summed by the number of thresholds that they reach, and those sums are then accumulated.
    reached = apply(_count_at_or_below, thresholds, score)
    grouping = replace(data.grouping, code=reached, rows=np.repeat(data.grouping.rows, slices))

    def combine(if_positive: Array, if_negative: Array) -> Array:
        sums = np.cumsum(if_positive.reshape(slices, -1)[::-1], axis=0, dtype=np.float64)[::-1]
        sums[1:] += np.cumsum(if_negative.reshape(slices, -1)[:-1], axis=0)
        return sums.ravel()

    return _Relabelled(data, grouping, (score >= -np.inf, score >= np.inf), combine)


def part_way(data: Summary, other: Summary, share: float) -> Summary:
    """As `data`, which has no buckets, but with this share of each row labelled as in `other`."""

    def combine(own: Array, of_other: Array) -> Array:
        return (1 - share) * own + share * of_other

    return _Relabelled(data, data.grouping, (data.prediction, other.prediction), combine)


class _Relabelled(Summary):
    def __init__(self, data: Summary, grouping: Grouping, labels: tuple[Term, Term], combine: Combine) -> None:
        super().__init__(data.store, grouping, data.roles)
        self.replicates = _CombinedSums(data.store, grouping, labels, combine)

    @property
    def prediction(self) -> Term:
        return _PREDICTION


class _CombinedSums(Replicates):
    def __init__(self, store: ReductionStore, grouping: Grouping, labels: tuple[Term, Term], combine: Combine) -> None:
        super().__init__(store, grouping)
        self._labels = labels
        self._combine = combine

    def reduced(self, reduction: Reduction) -> Array | None:
        if not isinstance(reduction, Sums):
            raise NotOfSumsError
        first, second = (
            self.store.reduced(
                replace(reduction, cell=self._filled(reduction.cell, each), amount=self._filled(reduction.amount, each))
            )
            for each in self._labels
        )
        return None if first is None or second is None else self._combine(first, second)

    def ranked(self, *_: Any) -> NoReturn:
        raise NotOfSumsError

    def _filled(self, part: Any, labels: Term) -> Any:
        """A term, with these labels in the place of the placeholder; or a constant as it is."""
        if not isinstance(part, Term):
            return part
        if part.function is None:
            return labels if part.key == _PREDICTION.key else part
        if part.function is np.take and any(each is self.grouping.code for each in part.arguments):
            raise NotOfSumsError  # a slice's result has gone back into a term
        options = {name: self._filled(each, labels) for name, each in part.options.items()}
        return apply(part.function, *(self._filled(each, labels) for each in part.arguments), **options)


def _count_at_or_below(thresholds: Array, scores: Array) -> Array:
    """Only the scores among the thresholds are placed, which are few once those have closed in on a best one."""
    scores = scores.astype(np.float64, copy=False)
    counts = (scores >= thresholds[-1]) * len(thresholds)
    among = np.flatnonzero((scores >= thresholds[0]) & (scores < thresholds[-1]))
    # To sort them and search for the thresholds is several times as fast as to search for each of them.
    keys, among = sort_by_key([to_keys(-scores[among]), among])
    starts = keys.searchsorted(to_keys(-thresholds))
    counts[among] = np.repeat(np.arange(1, len(thresholds)), np.diff(starts))
    return np.asarray(counts)
