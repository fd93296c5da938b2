"""The steps of a ROC curve, and the two things that formulas ask of them: a mean and a peak."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.derivatives import derivative, is_number
from evalflow.engine.runs import to_scores
from evalflow.engine.terms import Array, Term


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


class Steps:
    """The steps within a block of rows sorted by key. Axes are (class, ...), the negatives first.

    A step ends at each positive, around each group of tied scores, and where a slice ends. The thresholds in between
    add only negatives, so no mean over positives and no corner of the curve lies there.
    """

    def __init__(self, keys: Array, tags: Array, weights: Array | None, above: Array, totals: Array, buckets: int):
        """`tags` are slot × 2 + class. `above` and `totals` are each slice's weight before this block, and in all."""
        slices, ties = totals.shape[1], keys[1:] == keys[:-1]
        self._keys, self._order, last_rows = keys, None, np.array([len(keys) - 1])
        self.has_ties = bool(ties.any())
        if slices > 1:
            codes = (tags >> buckets.bit_length()).astype(np.min_scalar_type(slices))
            self._order = np.argsort(codes, kind="stable")
            tags, weights = tags.take(self._order), None if weights is None else weights.take(self._order)
            codes = tags >> buckets.bit_length()
            last_rows = np.append(np.flatnonzero(codes[1:] != codes[:-1]), last_rows)
            if self.has_ties:
                keys = keys.take(self._order)
                ties = keys[1:] == keys[:-1]
                ties[last_rows[:-1]] = False
        self.tags, self.weights, self._totals = tags.astype(np.intp), weights, totals
        positive = (tags & 1).astype(bool)

        self._tied_to_previous = np.concatenate([[False], ties, [False, False]])
        ends = positive | self._tied_to_previous[:-2] | self._tied_to_previous[2:]
        ends &= ~self._tied_to_previous[1:-1]
        ends[last_rows] = True
        self._end_rows = np.flatnonzero(ends)
        self.count = len(self._end_rows)
        # Each row's place in a table of step by class: twice the ends before it, plus its class.
        moves = np.diff(positive.view(np.int8), prepend=np.int8(0))
        moves[1:] += ends[:-1].view(np.int8) * 2
        self.cells = moves.astype(np.intp)
        np.cumsum(self.cells, out=self.cells)
        self.added = np.bincount(self.cells, weights, 2 * self.count).reshape(-1, 2).T

        self.slices = self.tags[last_rows] >> buckets.bit_length()
        stops = self._end_rows.searchsorted(last_rows) + 1
        self.lengths = np.diff(stops, prepend=0)
        self.starts = stops - self.lengths
        self.reached = [self.running(self.added[side], above[side]) for side in (0, 1)]

    def running(self, amounts: Array, carried: Array) -> Array:
        """Cumulative sums within each slice, which continue from `carried` and bring it up to date."""
        sums = np.cumsum(amounts).astype(np.float64, copy=False)
        before = np.concatenate([[0], sums[self.starts[1:] - 1]])
        sums += self.spread(carried[self.slices] - before)
        carried[self.slices] = sums[self.starts + self.lengths - 1]
        return sums

    def spread(self, of_slices: Array) -> Array:
        """A value for each step, from one for each slice in the block."""
        return of_slices if len(of_slices) == 1 else np.repeat(of_slices, self.lengths)

    def sum_by_slice(self, amounts: Array) -> Array:
        return np.asarray(np.add.reduceat(amounts, self.starts))

    @cached_property
    def positives(self) -> Array:
        return np.ascontiguousarray(self.added[1], dtype=np.float64)

    @cached_property
    def is_tie(self) -> Array:
        return self._tied_to_previous.take(self._end_rows)

    def column(self, name: str) -> Array:
        match name.removeprefix("step:"):
            case "score":
                return to_scores(
                    self._keys.take(self._end_rows if self._order is None else self._order[self._end_rows])
                )
            case "true_positives" | "false_positives" as kind:
                return self.reached[kind == "true_positives"]
            case "positives" | "negatives" as kind:
                return self.spread(self._totals[int(kind == "positives"), self.slices])
            case "tied_positives":
                return self.positives
            case "tied_negatives":
                return np.asarray(self.added[0] * self.is_tie if self.has_ties else [0.0])
        return self.spread(self.slices)


class MeanState(NamedTuple):
    total: Array  # of the term, over each slice's positives
    influence: Array  # the change in `total` from each bucket's rows, by (slice, bucket, class), less what is owed
    owed: Array  # by class and slice: the change for each unit of weight here, or above
    general: Array  # by class and slice: the change for each unit of weight anywhere


@dataclass(frozen=True, eq=False)
class MeanOverPositives:
    """The sum of a term over the positives, with each bucket's influence on it: for ROC AUC, DeLong's placements."""

    value: Term
    with_influence: bool

    @cached_property
    def terms(self) -> Sequence[Any]:
        by = (
            Step.false_positives,
            Step.true_positives,
            Step.tied_negatives,
            Step.tied_positives,
            Step.negatives,
            Step.positives,
        )
        return self.value, *(derivative(self.value, each.key) for each in by if self.with_influence)

    def start(self, slices: int, buckets: int) -> MeanState:
        return MeanState(np.zeros(slices), np.zeros((slices, buckets, 2)), np.zeros((2, slices)), np.zeros((2, slices)))

    def add(self, state: MeanState, steps: Steps, value: Array, *slopes: Any) -> None:
        state.total[steps.slices] += steps.sum_by_slice(steps.positives * value)
        if not self.with_influence:
            return
        influence = np.empty((steps.count, 2))
        for side in (0, 1):
            own: Any = value if side else 0.0
            by_reached, by_tied, by_total = slopes[side::2]
            if _varies(by_reached):
                # A row moves its own step and all below: that is all steps (owed), less those above.
                moved = steps.positives * by_reached
                moved -= steps.running(moved, state.owed[side])
                own = moved + own if side else moved
            if _varies(by_tied) and (side or steps.has_ties):
                own = own + steps.positives * by_tied * (side or steps.is_tie)
            if _varies(by_total):
                state.general[side, steps.slices] += steps.sum_by_slice(steps.positives * by_total)
            influence[:, side] = own
        of_rows = influence.take(steps.cells, mode="wrap")  # the quickest mode; no cell is out of range
        if steps.weights is not None:
            of_rows *= steps.weights
        state.influence.reshape(-1)[:] += np.bincount(steps.tags, of_rows, state.influence.size)

    def join(self, states: Sequence[MeanState], tables: Sequence[Array]) -> tuple[Array, Array]:
        """The total and the influences, from those of consecutive stretches and their tables of weight."""
        owed, influence = sum(state.general for state in states), np.zeros_like(states[0].influence)
        for state, table in zip(reversed(states), reversed(tables), strict=True):
            owed = owed + state.owed
            influence += state.influence + table * np.transpose(owed)[:, None, :]
        return np.sum([state.total for state in states], axis=0), influence


def _varies(slope: Any) -> bool:
    return isinstance(slope, np.ndarray) or not is_number(slope, 0)


class PeakState(NamedTuple):
    value: Array
    score: Array


@dataclass(frozen=True, eq=False)
class Peak:
    """The largest value of a term in each slice, and the highest threshold that gives it."""

    value: Term

    @property
    def terms(self) -> Sequence[Any]:
        return self.value, Step.score

    def start(self, slices: int, buckets: int) -> PeakState:
        return PeakState(np.full(slices, -np.inf), np.full(slices, np.inf))

    def add(self, state: PeakState, steps: Steps, value: Array, score: Array) -> None:
        best = np.fmax.reduceat(value, steps.starts)
        better = best > state.value[steps.slices]
        if better.any():
            at_best = np.maximum.reduceat(np.where(value == steps.spread(best), score, -np.inf), steps.starts)
            state.value[steps.slices[better]], state.score[steps.slices[better]] = best[better], at_best[better]

    def join(self, states: Sequence[PeakState], tables: Sequence[Array]) -> PeakState:
        values, scores = np.array(states).transpose(1, 0, 2)
        best = values.argmax(axis=0), np.arange(values.shape[1])
        return PeakState(values[best], scores[best])


StepQuery = MeanOverPositives | Peak
