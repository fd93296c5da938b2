"""Turns sums by bucket into replicates: the sum of all rows, and the sums with each bucket left out in turn."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evalflow.core.effective_size import effective_size
from evalflow.engine.grouping import Grouping
from evalflow.engine.margins import split_cells
from evalflow.engine.reductions import Reduction, Sums
from evalflow.engine.step_queries import StepQuery
from evalflow.engine.store import ReductionStore
from evalflow.engine.terms import Array, Term, Value, apply

# The first axis of every result.
FULL = 0  # all rows
# All rows, with squared weights, for effective numbers of rows. Only `total` and `tally` fill it in, and it survives
# only sums of their results. That is why `share` and `rests_on` take totals, not ratios.
SQUARED = 1
LEFT_OUT = slice(2, None)  # each bucket left out in turn


class Categories(NamedTuple):
    """How a sum is split along its last axis."""

    codes: tuple[Term, ...] = ()  # each row's category, from 0; with two of them, every pair is a category
    size: int = 1  # of each
    # Where a row may be in several categories: the code lists each row's, and this gives the row of each item.
    rows: Term | None = None
    wanted: slice = slice(None)  # the others are summed in the same pass, but get no replicates


class BucketWeights:
    """By bucket and slice. Every estimate keeps them, so all metrics and models of a grouping share one copy."""

    def __init__(self, weights: Value) -> None:
        self.weights = _read_only(weights)

    @cached_property
    def occupied(self) -> Array:
        return _read_only(self.weights > 0)

    @cached_property
    def scale_up(self) -> Array:
        """The factor that makes a sum without the bucket stand for the whole slice."""
        whole = self.weights.sum(axis=0)
        return np.ascontiguousarray(whole / (whole - self.weights))


class Replicates:
    """Asks the store for one grouping's sums, and notes what was asked. A sum that is not there yet is NaN."""

    def __init__(self, store: ReductionStore, grouping: Grouping) -> None:
        self.store = store
        self.grouping = grouping
        self.shape = (2 + (0 if grouping.bucket is None else grouping.buckets), grouping.size)  # replicates by slices
        self.terms_read: list[Term] = []
        self._sums_read: list[tuple[Term | None, Categories]] = []

    def reduced(self, reduction: Reduction) -> Any:
        self.terms_read += [term for term in reduction.terms if term is not None]
        return self.store.reduced(reduction)

    def ranked(self, score: Term, positive: Term | bool, query: StepQuery) -> Any:
        self.terms_read += [term for term in (score, positive) if isinstance(term, Term)]
        return self.store.ranked(score, positive, self.grouping, query)

    @cached_property
    def buckets(self) -> BucketWeights:
        own = BucketWeights(self.totals_by_bucket(None))
        if self.store.waiting or self.grouping.bucket is None:  # a placeholder, or too small to be worth sharing
            return own
        return self.store.once((BucketWeights, self.grouping), lambda: own)

    @property
    def weights(self) -> Value:
        """By bucket and slice."""
        return self.buckets.weights

    def totals_by_bucket(self, term: Term | None) -> Value:
        """The weighted sum of a term, by bucket and slice."""
        return self._by_bucket(term, Categories(), self.grouping.weight, self.grouping.buckets)[..., 0]

    def sums(self, term: Term | None, categories: Categories, *, with_squared: bool) -> Value:
        """The weighted sum of a term, by replicate, slice and category."""
        self._sums_read.append((term, categories))
        table = self._by_bucket(term, categories, self.grouping.weight, self.grouping.buckets)
        buckets = self.buckets
        squared_weight = self.grouping.squared_weight if with_squared else None
        squared = None if squared_weight is None else self._by_bucket(term, categories, squared_weight, 1)
        if self.store.waiting:
            return self.placeholder(after=table.shape[-1:])
        sums = self.leave_out(table)
        if self.grouping.bucket is not None:
            sums[LEFT_OUT] *= buckets.scale_up[..., None]
        if squared is not None:
            sums[SQUARED] = squared[0]
        return sums

    def leave_out(self, by_bucket: Value) -> Value:
        sums = np.empty((self.shape[0], *by_bucket.shape[1:]))
        sums[FULL] = sums[SQUARED] = by_bucket.sum(axis=0)
        if self.grouping.bucket is not None:
            np.subtract(sums[FULL], by_bucket, out=sums[LEFT_OUT])
        return sums

    def placeholder(self, before: tuple[int, ...] = (), after: tuple[int, ...] = ()) -> Value:
        return np.broadcast_to(np.nan, (*before, *self.shape, *after))

    def sums_by_bucket(self) -> list[Array]:
        """Each sum that was read, by bucket, slice and category."""
        return [self._by_bucket(*each, self.grouping.weight, self.grouping.buckets) for each in self._sums_read]

    def fewest_buckets(self) -> Array:
        """By slice: of the sums that were read and are not 0, the fewest buckets that make one up."""
        fewest = self.buckets.occupied.sum(axis=0)
        for table in self.sums_by_bucket():
            buckets = np.count_nonzero(table, axis=0)
            fewest = np.minimum(fewest, np.where(buckets > 0, buckets, fewest[:, None]).min(axis=1))
        return np.asarray(fewest)

    def _by_bucket(self, term: Term | None, categories: Categories, weight: Term | None, buckets: int) -> Value:
        """Sums by bucket, slice and category."""
        grouping = self.grouping.finer or self.grouping
        size = categories.size ** len(categories.codes)
        cell = grouping.slot if buckets > 1 else grouping.code
        amount = term
        if weight is not None:
            amount = weight if term is None else term * weight
        if categories.rows is not None:
            cell = apply(_at, cell, categories.rows)
            amount = None if amount is None else apply(_at, amount, categories.rows)
        for place, code in enumerate(categories.codes):
            index = apply(_as_index, code, categories.size)
            is_only_axis = place == 0 and grouping.size * buckets == 1
            cell = index if is_only_axis else apply(split_cells, cell, index, categories.size)
        state = self.reduced(Sums(cell, amount, grouping.size * buckets * size))
        if state is None:
            return np.broadcast_to(np.nan, (buckets, self.grouping.size, size))[..., categories.wanted]
        table = state.reshape(grouping.size, buckets, size).transpose(1, 0, 2)[..., categories.wanted] / grouping.copies
        return table.sum(axis=1, keepdims=True) if self.grouping.finer else table


def effective_count(total: Value) -> Value:
    """Kish's effective number of the rows in a total."""
    return effective_size(total[FULL], total[SQUARED])


def _read_only(shared: Array) -> Array:
    shared.flags.writeable = False
    return shared


def _at(values: Array, rows: Array) -> Array:
    return values.take(rows)


def _as_index(category: Array, size: int) -> Array:
    index = category.astype(np.intp, copy=False)
    if index.view(np.uintp).max(initial=0) >= size:  # it would be counted in another slice
        raise ValueError(f"a category of tally() is not between 0 and {size - 1}")
    return index
