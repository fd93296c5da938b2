"""`Summary`: all that a formula sees of the rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.grouping import Grouping
from evalflow.engine.reductions import AllValues, CentralMoments, Maximum, Reduction, Sums, shift_powers
from evalflow.engine.remarks import Remarks
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.steps import MeanOverPositives, Peak, PeakState, Step, StepQuery
from evalflow.engine.store import PendingError, SummaryStore
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.errors import ConfigError

# The first axis of every result: all rows; all rows with squared weights; then each bucket left out in turn.
FULL, SQUARED, LEFT_OUT = 0, 1, slice(2, None)


class Confusion(NamedTuple):
    """Weighted counts with the class as the last axis. In a binary task, class 1 is the positive one."""

    actual: Value
    predicted: Value
    correct: Value


class Summary:
    """One model's rows, as a formula sees them.

    The attributes are terms, and the methods reduce terms to arrays. A formula treats such an array as one number:
    its axes (replicate, slice) give every slice and its interval from the same line of code.
    """

    def __init__(self, store: SummaryStore, grouping: Grouping, roles: Roles, threshold: float | None = None) -> None:
        self._store, self.grouping = store, grouping
        self.roles = roles if threshold is None else replace(roles, threshold=threshold)
        self.remarks = Remarks(trials=np.full(grouping.size, np.inf))
        self._shape = (2 + (0 if grouping.bucket is None else grouping.buckets), grouping.size)
        self._terms_read: list[Term] = []

    # Terms

    @property
    def target(self) -> Term:
        """A number; 1 or 0 in a binary task; the class's index in a multiclass one."""
        return self.roles["target"]

    @property
    def prediction(self) -> Term:
        """As `target`. A binary score becomes a prediction at the threshold."""
        if "prediction" in self.roles.terms or "score" not in self.roles.terms:
            return self.roles["prediction"]
        if self.roles.threshold is None:
            reason = "its scores are not within [0, 1], so 0.5 is no natural threshold; set `threshold`"
            raise NotApplicableError(reason, refuse_as=ConfigError)
        predicted: Term = self.roles["thresholded"] >= self.roles.threshold
        return predicted

    @property
    def error(self) -> Term:
        """Prediction − target."""
        error: Term = self.prediction - self.target
        return error

    @property
    def score(self) -> Term:
        return self.roles["score"]

    @property
    def probability(self) -> Term:
        """Of the positive class."""
        return self.roles["probability"]

    @property
    def probabilities(self) -> Term:
        """Rows by classes."""
        return self.roles["probabilities"]

    @property
    def lower(self) -> Term:
        """The lower end of the model's prediction interval."""
        return self.roles["lower"]

    @property
    def upper(self) -> Term:
        """The upper end of the model's prediction interval."""
        return self.roles["upper"]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.roles.classes

    def per_row(self, values: Value) -> Term:
        """A result as a term: each row gets its slice's value. Using it costs one more pass over the rows."""
        return apply(np.take, self.settled(values), self.grouping.code)

    def settled(self, values: Value) -> Value:
        """Each slice's value on all its rows, never a placeholder."""
        self.wait()
        return np.array(np.broadcast_to(values, self._shape)[FULL])

    def wait(self) -> None:
        """Go on only once everything asked for so far has been computed."""
        if self._store.waiting:
            raise PendingError

    # Reductions

    @property
    def rows(self) -> Value:
        """The number of rows, whatever their weights."""
        return np.broadcast_to(self.grouping.rows.astype(np.float64), self._shape)

    @property
    def effective_rows(self) -> Value:
        """Kish's effective number of rows: the number of equal weights that would be as informative."""
        if self.grouping.own_weight is None:
            return self.rows
        return np.broadcast_to(self._effective(self.total()), self._shape)

    def total(self, term: Term | None = None) -> Value:
        """The weighted sum of a term; without one, of the weights."""
        return self._sums(term, None, 1, squares=True)[..., 0]

    def mean(self, term: Term) -> Value:
        return self._sums(term, None, 1, squares=False)[..., 0] / self._weights.sum(axis=0)

    def tally(self, category: Term, size: int, term: Term | None = None) -> Value:
        """As `total`, for each category from 0 to `size` − 1, which is the last axis."""
        return self._sums(term, category, size, squares=True)

    def moments(self, term: Term, order: int) -> Value:
        """Central moments from the second to `order`, as the first axis."""
        grouping = self.grouping.finer or self.grouping
        shape = grouping.size, grouping.buckets
        state = self._reduced(CentralMoments(grouping.code, grouping.slot, term, grouping.weight, shape, order))
        if state is None:
            return self._placeholder(before=(order - 1,))
        if self.grouping.finer:
            state = state.pooled()
        sums = np.moveaxis(self._leave_out(state.sums.transpose(2, 1, 0)), -1, 0)
        return shift_powers(sums / sums[0], -sums[1] / sums[0])[2:]

    def variance(self, term: Term) -> Value:
        """With the sum of weights as the divisor. Exactly 0 for a constant."""
        return np.maximum(self.moments(term, 2)[0], 0)

    def maximum(self, term: Term) -> Value:
        """The largest value of a term. A metric that uses it has no interval."""
        self.remarks.reads_extreme = True
        state = self._reduced(Maximum(self.grouping.code, term, self.grouping.size))
        return self._placeholder() if state is None else np.broadcast_to(state, self._shape)

    @property
    def confusion(self) -> Confusion:
        size = len(self.classes)
        if size > 4:  # three short tables in place of a square one
            hit = self.target == self.prediction
            return Confusion(
                self.tally(self.target, size), self.tally(self.prediction, size), self.tally(self.target, size, hit)
            )
        cells = self.tally(self.target * size + self.prediction, size * size).reshape(*self._shape, size, size)
        return Confusion(
            np.einsum("...ij->...i", cells), np.einsum("...ij->...j", cells), np.einsum("...ii->...i", cells)
        )

    def mean_over_positives(self, value: Term, score: Term, positive: Term) -> Value:
        """The mean over positive rows of a term of `Step`, each at its own score as the threshold."""
        query = MeanOverPositives(value, with_influence=self.grouping.bucket is not None)
        answer = self._ranked(score, positive, query)
        if answer is None:
            return self._placeholder()
        (total, influence), weights = answer
        of_class = weights.sum(axis=1, keepdims=True)
        mean = total / of_class[:, 0, 1]
        influence = (influence - weights * (mean[:, None, None] * [0, 1])) / of_class[..., 1:]
        # Removing a bucket moves a mean by more than its influence, as the rest of its class is then smaller.
        moved = (influence * np.where(weights > 0, of_class / (of_class - weights), 0)).sum(axis=2)
        return np.concatenate([[mean, mean], mean - moved.T])[: self._shape[0]]

    def peak(self, value: Term, score: Term, positive: Term | bool = True) -> PeakState:
        """The largest value of a term of `Step` over all thresholds, and the threshold. Neither has an interval."""
        answer = self._ranked(score, positive, Peak(value))
        return PeakState(*(np.broadcast_to(each, self._shape) for each in (answer[0] if answer else (np.nan, np.nan))))

    @property
    def step_rows(self) -> Term:
        """The slice's number of rows, as a term of `Step`."""
        return apply(np.take, self.grouping.rows, Step.slice)

    def values(self, *terms: Term) -> list[Array]:
        """Every row's value of each term. For metrics that declare `needs_all_rows`."""
        states = [self._reduced(AllValues(term)) for term in terms]
        self.wait()
        for batches in states:
            batches[:] = [np.concatenate(batches) if len(batches) > 1 else batches[0]]
        return [batches[0] for batches in states]

    def call(self, function: Callable[..., float], *, uses: str) -> Any:
        """A plain function of (truth, prediction) arrays, on each slice and on resamples of it."""
        from evalflow.engine.plain_functions import call_on_slices

        return call_on_slices(self, function, uses)

    # Remarks on the value

    def undefined_where(self, condition: Array, reason: str) -> None:
        self.remarks.reasons.append((self._on_all_rows(condition), reason))

    def share(self, part: Value, whole: Value, if_empty: str = "there are no rows") -> Value:
        """`part / whole` for totals that count rows. Its interval stays honest at 0, at 1 and with few rows."""
        self.undefined_where(whole <= 0, if_empty)
        self.rests_on(whole, discrete=True)
        return part / whole

    def rests_on(self, total: Value, *, discrete: bool = False, scale: Any = 1.0) -> None:
        """The value is no surer than a proportion of the rows in `total`.

        If it is `discrete`, one more of them judged wrongly moves it by about `scale` / their number.
        """
        trials = self._effective(total)
        self.remarks.trials = np.fmin(self.remarks.trials, trials)
        if discrete:
            self.remarks.row_step = np.fmax(self.remarks.row_step, self._on_all_rows(scale / trials))

    def span(self, *, below: Value, above: Value) -> None:
        """At two standard errors the interval reaches at least this far, whatever the replicates show."""
        self.remarks.least_arms = self._on_all_rows(below), self._on_all_rows(above)

    def widen(self, *, below: Any = 0.0, above: Any = 0.0) -> None:
        """Lengthen the interval's arms, for a bias that resampling cannot see. Of several, the largest counts."""
        self.remarks.bias_below = np.fmax(self.remarks.bias_below, self._on_all_rows(below))
        self.remarks.bias_above = np.fmax(self.remarks.bias_above, self._on_all_rows(above))

    def _on_all_rows(self, values: Value) -> Array:
        return np.asarray(np.broadcast_to(values, self._shape)[FULL])

    # What the formula has read

    @property
    def reads_model(self) -> bool:
        """Whether any reduction so far was of a model's output. If none was, every model gets the same value."""
        outputs = self.roles.output_columns
        return any(term.columns & outputs for term in reversed(self._terms_read))

    def _reduced(self, reduction: Reduction) -> Any:
        self._terms_read += [term for term in reduction.terms if term is not None]
        return self._store.reduced(reduction)

    def _ranked(self, score: Term, positive: Term | bool, query: StepQuery) -> Any:
        self._terms_read += [term for term in (score, positive) if isinstance(term, Term)]
        return self._store.ranked(score, positive, self.grouping, query)

    # Buckets

    @property
    def occupied(self) -> Array:
        """Which buckets hold rows, by bucket and slice."""
        return self._weights > 0

    @property
    def heavy_buckets(self) -> Array:
        """About how many buckets would carry the variance for their weights alone."""
        squares = np.square(self._weights / self._weights.sum(axis=0))
        return np.asarray(np.square(squares.sum(axis=0)) / np.square(squares).sum(axis=0))

    @cached_property
    def _weights(self) -> Value:
        return self._table(None, None, 1, self.grouping.weight, self.grouping.buckets)[..., 0]

    def _table(self, term: Term | None, category: Term | None, size: int, weight: Term | None, buckets: int) -> Value:
        """Sums by bucket, slice and category."""
        grouping = self.grouping.finer or self.grouping
        cell = grouping.slot if buckets > 1 else grouping.code
        if category is not None:
            index = apply(_as_index, category, size)
            cell = index if grouping.size * buckets == 1 else cell * size + index
        amount = term if weight is None else weight if term is None else term * weight
        state = self._reduced(Sums(cell, amount, grouping.size * buckets * size))
        if state is None:
            return np.broadcast_to(np.nan, (buckets, self.grouping.size, size))
        table = state.reshape(grouping.size, buckets, size).transpose(1, 0, 2) / grouping.copies
        return table.sum(axis=1, keepdims=True) if self.grouping.finer else table

    def _sums(self, term: Term | None, category: Term | None, size: int, *, squares: bool) -> Value:
        weight = self.grouping.weight
        table, weights = self._table(term, category, size, weight, self.grouping.buckets), self._weights
        squared_weight = self.grouping.squared_weight if squares else None
        squared = None if squared_weight is None else self._table(term, category, size, squared_weight, 1)
        if self._store.waiting:
            return self._placeholder(after=(size,))
        sums, whole = self._leave_out(table), weights.sum(axis=0)
        if self.grouping.bucket is not None:  # every replicate stands for the whole slice
            sums[LEFT_OUT] *= (whole / (whole - weights))[..., None]
        if squared is not None:
            sums[SQUARED] = squared[0]
        return sums

    def _leave_out(self, table: Value) -> Value:
        sums = np.empty((self._shape[0], *table.shape[1:]))
        sums[FULL] = sums[SQUARED] = table.sum(axis=0)
        if self.grouping.bucket is not None:
            np.subtract(sums[FULL], table, out=sums[LEFT_OUT])
        return sums

    def _effective(self, total: Value) -> Value:
        return total[FULL] * (total[FULL] / total[SQUARED])

    def _placeholder(self, before: tuple[int, ...] = (), after: tuple[int, ...] = ()) -> Value:
        return np.broadcast_to(np.nan, (*before, *self._shape, *after))


def _as_index(category: Array, size: int) -> Array:
    index = category.astype(np.intp, copy=False)
    if index.view(np.uintp).max() >= size:  # it would be counted in another slice
        raise ValueError(f"a category of tally() is not between 0 and {size - 1}")
    return index
