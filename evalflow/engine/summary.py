"""`Summary`: all that a formula sees of the rows."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evalflow.core.columns import cluster_total_column
from evalflow.engine.grouping import ONE_SLICE, Grouping
from evalflow.engine.reductions import AllValues, CentralMoments, Maximum, shift_powers
from evalflow.engine.remarks import Remarking, Remarks
from evalflow.engine.replicates import FULL, Categories, Replicates, effective_count
from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.step_queries import MeanOverPositives, Peak, PeakState, ScoresAtShares
from evalflow.engine.steps import Step
from evalflow.engine.store import PendingError, ReductionStore
from evalflow.engine.terms import Array, Term, Value, apply

_MOST_IN_SQUARE_TABLE = 4  # classes; with more, three short tables are smaller than the confusion matrix

Shared = TypeVar("Shared")


class Confusion(NamedTuple):
    """Weighted counts with the class as the last axis. In a binary task, class 1 is the positive one."""

    actual: Value
    predicted: Value
    correct: Value


class Summary(RowTerms, Remarking):
    """One model's rows, as a formula sees them: it reduces terms to results.

    A formula treats a result as one number. It is in fact an array by replicate and slice, so the same line of code
    gives every slice and its interval.
    """

    def __init__(self, store: ReductionStore, grouping: Grouping, roles: Roles, threshold: float | None = None) -> None:
        super().__init__(roles if threshold is None else replace(roles, threshold=threshold))
        self.store = store
        self.grouping = grouping
        self.replicates = Replicates(store, grouping)
        self.remarks = Remarks(trials=np.full(grouping.size, np.inf))
        self.shape = self.replicates.shape

    def per_row(self, values: Value) -> Term:
        """A result as a term: each row gets its slice's value. Using it costs one more pass over the rows."""
        return apply(np.take, self.settled(values), self.grouping.code)

    def cluster_total(self, column: Term | None = None) -> Term:
        """For each row, a count over its cluster within its slice: of a column's 1s, or else of the rows.

        The task must have listed the column in `Rows.summed_by_cluster`.
        """
        code = None if self.grouping.code is ONE_SLICE else self.grouping.code.key
        if column is None:
            return Term(cluster_total_column(None, code))
        self.replicates.terms_read.append(column)
        return Term(cluster_total_column(column.key, code))

    def settled(self, values: Value) -> Value:
        """Each slice's value on all its rows, never a placeholder."""
        self.wait()
        return np.array(np.broadcast_to(values, self.shape)[FULL])

    def wait(self) -> None:
        """Go on only once everything asked for so far has been computed."""
        if self.store.waiting:
            raise PendingError

    # Reductions

    @property
    def rows(self) -> Value:
        """The number of rows, whatever their weights."""
        return np.broadcast_to(self.grouping.rows.astype(np.float64), self.shape)

    @property
    def effective_rows(self) -> Value:
        """Kish's effective number of rows: the number of equal weights that would be as informative."""
        if self.grouping.own_weight is None:
            return self.rows
        return np.broadcast_to(effective_count(self.total()), self.shape)

    def total(self, term: Term | None = None) -> Value:
        """The weighted sum of a term; without one, of the weights."""
        return self.replicates.sums(term, Categories(), with_squared=True)[..., 0]

    def mean(self, term: Term) -> Value:
        total = self.replicates.sums(term, Categories(), with_squared=False)[..., 0]
        return total / self.replicates.weights.sum(axis=0)

    def tally(self, category: Term, size: int, term: Term | None = None) -> Value:
        """As `total`, for each category from 0 to `size` − 1, which is the last axis."""
        return self.replicates.sums(term, Categories((category,), size), with_squared=True)

    def tally_of_labels(self) -> Value:
        """The confusion matrix, flattened into the last axis: by target, and within that by prediction."""
        pairs = Categories((self.target, self.prediction), len(self.classes))
        return self.replicates.sums(None, pairs, with_squared=True)

    def moments(self, term: Term, order: int) -> Value:
        """Central moments from the second to `order`, as the first axis."""
        grouping = self.grouping.finer or self.grouping
        shape = grouping.size, grouping.buckets
        state = self.replicates.reduced(
            CentralMoments(grouping.code, grouping.slot, term, grouping.weight, shape, order)
        )
        if state is None:
            return self.replicates.placeholder(before=(order - 1,))
        if self.grouping.finer:
            state = state.pooled()
        sums = np.moveaxis(self.replicates.leave_out(state.sums.transpose(2, 1, 0)), -1, 0)
        return shift_powers(sums / sums[0], -sums[1] / sums[0])[2:]

    def variance(self, term: Term) -> Value:
        """With the sum of weights as the divisor. Exactly 0 for a constant."""
        return np.maximum(self.moments(term, 2)[0], 0)

    def maximum(self, term: Term) -> Value:
        """The largest value of a term. A metric that uses it has no interval."""
        self.remarks.reads_extreme = True
        state = self.replicates.reduced(Maximum(self.grouping.code, term, self.grouping.size))
        return self.replicates.placeholder() if state is None else np.broadcast_to(state, self.shape)

    @property
    def confusion(self) -> Confusion:
        size = len(self.classes)
        if size > _MOST_IN_SQUARE_TABLE:
            hit = self.target == self.prediction
            return Confusion(
                self.tally(self.target, size), self.tally(self.prediction, size), self.tally(self.target, size, hit)
            )
        cells = self.tally_of_labels().reshape(*self.shape, size, size)
        return Confusion(
            np.einsum("...ij->...i", cells), np.einsum("...ij->...j", cells), np.einsum("...ii->...i", cells)
        )

    def mean_over_positives(self, value: Term, score: Term, positive: Term) -> Value:
        """The mean over positive rows of a term of `Step`, each at its own score as the threshold."""
        query = MeanOverPositives(value, with_influence=self.grouping.bucket is not None)
        answer = self.replicates.ranked(score, positive, query)
        if answer is None:
            return self.replicates.placeholder()
        (total, influence_on_total), weights = answer  # the last two are by slice, bucket and class
        class_weights = weights.sum(axis=1, keepdims=True)
        positives = class_weights[..., 1:]
        mean = total / positives[:, 0, 0]
        # The quotient rule: a positive adds to the divisor too, and a negative does not.
        through_divisor = weights * (mean[:, None, None] * [0, 1])
        influence = (influence_on_total - through_divisor) / positives
        # Removing a bucket moves a mean by more than its influence, as the rest of its class is then smaller.
        enlargement = np.where(weights > 0, class_weights / (class_weights - weights), 0)
        moved = (influence * enlargement).sum(axis=2)
        return np.concatenate([[mean, mean], mean - moved.T])[: self.shape[0]]

    def peak(self, value: Term, score: Term, positive: Term | bool = True) -> PeakState:
        """The largest value of a term of `Step` over all thresholds, and the threshold. Neither has an interval."""
        answer = self.replicates.ranked(score, positive, Peak(value))
        return PeakState(*(np.broadcast_to(each, self.shape) for each in (answer[0] if answer else (np.nan, np.nan))))

    def values_at_shares(self, values: Term, shares: Array) -> Array:
        """For each share, the lowest value that has so much of the weight at or below it. Both are by slice."""
        # All rows count as positives, and the scores are the negated values, as a ranking descends.
        answer = self.replicates.ranked(-values, True, ScoresAtShares(shares))
        return np.full(shares.shape, np.nan) if answer is None else np.asarray(-answer.value)

    @property
    def step_rows(self) -> Term:
        """The slice's number of rows, as a term of `Step`."""
        return apply(np.take, self.grouping.rows, Step.slice)

    def values(self, *terms: Term) -> list[Array]:
        """Every row's value of each term. For metrics that declare `needs_all_rows`."""
        states = [self.replicates.reduced(AllValues(term)) for term in terms]
        self.wait()
        for batches in states:
            batches[:] = [np.concatenate(batches) if len(batches) > 1 else batches[0]]
        return [batches[0] for batches in states]

    def once(self, key: Hashable, make: Callable[[], Shared]) -> Shared:
        """Make something from `values` once, such as a sort, for all metrics and models of the evaluation."""
        return self.store.once(key, make)

    def call(self, function: Callable[..., float], arguments: Mapping[str, Any], *, uses: str) -> Any:
        """A plain function of (truth, prediction) arrays and further `arguments`, on each slice and on resamples."""
        from evalflow.engine.plain_functions import call_on_slices

        return call_on_slices(self, function, arguments, uses)

    # For intervals and gates

    @property
    def occupied(self) -> Array:
        """Which buckets hold rows, by bucket and slice."""
        return self.replicates.buckets.occupied

    @property
    def outputs_read(self) -> frozenset[str]:
        """The model's columns that were reduced so far. If there are none, every model gets the same value."""
        read = {term.key: term for term in self.replicates.terms_read}
        return frozenset(self.roles.output_columns.intersection(chain(*(term.columns for term in read.values()))))
