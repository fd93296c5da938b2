"""The steps of a ROC curve: what is counted as the threshold falls from the highest score to the lowest.

A *step* is some consecutive rows of one slice, in descending order of score. Its threshold is its last row's score.
A step ends at each positive, on both sides of a group of tied scores, and with the slice. The thresholds in between
add only negatives, so no mean over positives and no corner of the curve lies there. For example:

    score            .9  .8  .7 | .6 | .5  .5 | .2
    class             -   -   + |  - |  +   - |  -
    true_positives            1 |  1 |      2 |  2
    false_positives           2 |  3 |      4 |  5
    tied_negatives            0 |  0 |      1 |  0

A formula is written in the terms of `Step`, and `Steps` computes them. step_queries.py reduces them to a metric.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.engine.sorting import to_scores
from evalflow.engine.terms import Array, Term

NEGATIVE = 0  # the places of the classes on an axis of classes
POSITIVE = 1
_NONE = np.zeros(1)  # at every step, by broadcasting


class Step:
    """What is known at one threshold, as terms. Counts are weighted, and include the rows at the threshold."""

    score = Term("step:score")
    true_positives = Term("step:true_positives")
    false_positives = Term("step:false_positives")
    tied_positives = Term("step:tied_positives")  # exactly at the threshold
    tied_negatives = Term("step:tied_negatives")
    positives = Term("step:positives")  # in the whole slice
    negatives = Term("step:negatives")
    slice = Term("step:slice")


def to_cells(slot: Array, positive: Array, slots: int) -> Array:
    """Each row's *cell*: its place in a flattened table by slice, bucket and class. It is sorted with the score."""
    cells: Array = slot.astype(np.uint16 if 2 * slots <= 1 << 16 else np.uint32)
    cells += cells
    cells += positive
    return cells


def without_slices(cells: Array, buckets: int) -> Array:
    """The cells that the rows would have in a single slice."""
    return cells & (2 * buckets - 1)  # a power of two, less one


class SortedRows(NamedTuple):
    """In descending order of score."""

    keys: Array
    cells: Array
    weights: Array | None
    has_ties: bool


class Steps:
    """The steps within one chunk of sorted rows: those of the chunk's first slice, then those of its second, ..."""

    def __init__(self, rows: SortedRows, above: Array, totals: Array, buckets: int):
        """`above` and `totals` are weights by class and slice: of the rows before this chunk, and of all rows.

        `above` is brought up to date in place, for the next chunk.
        """
        self._keys, cells, weights, self.has_ties = rows
        self._totals = totals
        self._order: Array | None = None  # the places in `rows`, once they are grouped by slice
        slice_shift = buckets.bit_length()  # a slice has 2 × buckets cells, which is a power of two

        last_rows = np.array([len(cells) - 1])  # of each slice
        if (slice_count := totals.shape[1]) > 1:
            # A stable sort keeps the order of scores within each slice. Of short integers, it is a radix sort.
            self._order = np.argsort((cells >> slice_shift).astype(np.min_scalar_type(slice_count)), kind="stable")
            cells = self._by_slice(cells)
            weights = None if weights is None else self._by_slice(weights)
            slice_of_row = cells >> slice_shift
            last_rows = np.append(np.flatnonzero(slice_of_row[1:] != slice_of_row[:-1]), last_rows)

        # By row.
        self.cells = cells.astype(np.intp)
        self.weights = weights
        is_positive = (cells.astype(np.uint8) & 1).view(bool)
        self._tied_to_previous = np.zeros(len(cells) + 2, dtype=bool)  # with two places past the last row
        if self.has_ties:
            keys = self._by_slice(self._keys)
            np.equal(keys[1:], keys[:-1], out=self._tied_to_previous[1:-2])
            self._tied_to_previous[last_rows + 1] = False
        is_end = _ends_of_steps(is_positive, self._tied_to_previous, last_rows)
        self.step_and_class = _places_by_step_and_class(is_positive, is_end)
        self._end_rows = np.flatnonzero(is_end)

        # By slice, of those that have rows in this chunk.
        self.slices = self.cells[last_rows] >> slice_shift
        self.lasts = self._end_rows.searchsorted(last_rows)  # each slice's last step
        self.starts = np.append(0, self.lasts[:-1] + 1)  # and its first
        self._lengths = self.lasts + 1 - self.starts

        # By class and step.
        self.count = len(self._end_rows)
        if weights is None and not self.has_ties:
            self._count_untied_rows(is_positive[last_rows], above)
        else:
            negatives, positives = np.bincount(self.step_and_class, weights, 2 * self.count).reshape(-1, 2).T
            # The weight of each step's positives, all of which are at its threshold.
            self.tied_positives = np.ascontiguousarray(positives, dtype=np.float64)
            self._tied_negatives = negatives * self.is_tie if self.has_ties else _NONE
            self._true_positives = self._cumulative(positives, above[POSITIVE])
            self._false_positives = self._cumulative(negatives, above[NEGATIVE])

    def _by_slice(self, of_rows: Array) -> Array:
        return of_rows if self._order is None else of_rows.take(self._order, mode="wrap")  # the quickest mode

    def _count_untied_rows(self, ends_in_positive: Array, above: Array) -> None:
        """The usual case needs no sums: every step has one positive, except perhaps a slice's last."""
        without_positive = self.lasts[~ends_in_positive]
        self.tied_positives = np.ones(self.count)
        self.tied_positives[without_positive] = 0
        self._tied_negatives = _NONE

        self._true_positives = np.arange(1.0, self.count + 1)
        self._true_positives += self.spread(above[POSITIVE, self.slices] - self.starts)
        self._true_positives[without_positive] -= 1

        rows_of_earlier_slices = np.append(0, self._end_rows[self.lasts[:-1]] + 1)
        self._false_positives = self._end_rows.astype(np.float64)
        self._false_positives += self.spread(above[:, self.slices].sum(axis=0) + 1 - rows_of_earlier_slices)
        self._false_positives -= self._true_positives
        above[:, self.slices] = self._false_positives[self.lasts], self._true_positives[self.lasts]

    def _cumulative(self, of_steps: Array, carried: Array) -> Array:
        """Cumulative sums within each slice. They go on from `carried`, which is brought up to date in place."""
        if self.weights is None or len(self.slices) == 1:
            sums = np.cumsum(of_steps).astype(np.float64, copy=False)
            before_slice = np.append(0, sums[self.lasts[:-1]])
        else:  # a heavy slice would leave the next no digits, so before each the sum is taken back to about 0
            sums = np.cumsum(np.insert(of_steps, self.starts, np.append(0, -self.sum_by_slice(of_steps)[:-1])))
            inserted = self.starts + np.arange(len(self.starts))
            before_slice = sums[inserted]
            sums = np.delete(sums, inserted)
        sums += self.spread(carried[self.slices] - before_slice)
        carried[self.slices] = sums[self.lasts]
        return sums

    def spread(self, of_slices: Array) -> Array:
        """A value for each step, from one for each slice in the chunk. That of a lone slice is left to broadcast."""
        return of_slices if len(of_slices) == 1 else np.repeat(of_slices, self._lengths)

    def sum_by_slice(self, of_steps: Array) -> Array:
        return np.asarray(np.add.reduceat(of_steps, self.starts))

    @cached_property
    def is_tie(self) -> Array:
        """Whether the step is a group of tied scores. Only then do its negatives count as tied."""
        return self._tied_to_previous.take(self._end_rows)

    def column(self, name: str) -> Array:
        """The values of the term of `Step` that has this key."""
        match name:
            case Step.score.key:
                rows = self._end_rows if self._order is None else self._order[self._end_rows]
                return to_scores(self._keys.take(rows))
            case Step.true_positives.key:
                return self._true_positives
            case Step.false_positives.key:
                return self._false_positives
            case Step.tied_positives.key:
                return self.tied_positives
            case Step.tied_negatives.key:
                return self._tied_negatives
            case Step.positives.key:
                return self.spread(self._totals[POSITIVE, self.slices])
            case Step.negatives.key:
                return self.spread(self._totals[NEGATIVE, self.slices])
        return self.spread(self.slices)


def _ends_of_steps(is_positive: Array, tied_to_previous: Array, last_rows: Array) -> Array:
    """Whether each row is the last of its step."""
    continues_tie = tied_to_previous[:-2]
    tied_to_next = tied_to_previous[1:-1]
    precedes_tie = tied_to_previous[2:]
    is_end: Array = is_positive | continues_tie | precedes_tie
    is_end &= ~tied_to_next  # no threshold parts equal scores
    is_end[last_rows] = True
    return is_end


def _places_by_step_and_class(is_positive: Array, is_end: Array) -> Array:
    """2 × step + class for each row. The changes from row to row fit in bytes, so only their sum needs a wide array."""
    of_class = is_positive.view(np.int8)
    changes = of_class.copy()
    changes[1:] += is_end[:-1].view(np.int8) * 2 - of_class[:-1]
    return np.cumsum(changes.astype(np.intp))
