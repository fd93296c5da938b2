"""What formulas ask of the steps of a ROC curve: a mean over the positives, a peak, or quantiles.

For each stretch of scores, ranking.py calls a query's `start`, and then `add` with each chunk's steps and the values of
the query's `terms` at them. At the end, `join` makes one answer of the stretches' states, highest scores first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.derivatives import derivative, is_number
from evalflow.engine.steps import NEGATIVE, POSITIVE, Step, Steps
from evalflow.engine.terms import Array, Term, apply

# The three counts that a row adds its weight to, for a negative and for a positive. The order is that of `_Slopes`.
_COUNTS_OF_NEGATIVES = Step.false_positives, Step.tied_negatives, Step.negatives
_COUNTS_OF_POSITIVES = Step.true_positives, Step.tied_positives, Step.positives


class _Slopes(NamedTuple):
    """The derivatives of a term by one class's counts: an array by step, or a number where it is constant."""

    by_cumulative: Any  # the count at or above the threshold
    by_tied: Any  # the count at the threshold
    by_total: Any  # the count in the whole slice


class MeanState(NamedTuple):
    """One stretch's part of a `MeanOverPositives`, whose numbering of the four effects is used here."""

    total: Array  # by slice
    influence: Array  # by slice, bucket and class: all but the two sums below, which `join` adds
    cumulative_effect: Array  # by class and slice: effect 2, summed over the stretch's steps
    total_effect: Array  # by class and slice: effect 4, likewise


@dataclass(frozen=True, eq=False)
class MeanOverPositives:
    """The sum of a term over the positives, and each bucket's influence on that sum. `Summary` divides both.

    The sum is Σ p(s) f(s) over the steps s, where p is the weight of a step's positives and f is the term. A row's
    influence is its weight times the derivative of the sum by that weight. For a row in step r, that has four effects:

    1. A positive adds to p(r), which gives f(r).
    2. The row adds to its class's cumulative count at step r and at each later step: Σ p(s) ∂f/∂cumulative, s ≥ r.
    3. It adds to its class's tied count at step r: p(r) ∂f/∂tied.
    4. It adds to its class's total at every step: Σ p(s) ∂f/∂total.

    For ROC AUC, f = 1 − (false positives − tied negatives / 2) / negatives. A positive has effect 1 alone: the share of
    negatives that it beats. A negative's effects 2 to 4 come to positives / negatives × (the share of positives that
    beat it − AUC). Those two shares are the placements of DeLong, DeLong and Clarke-Pearson (1988).
    """

    value: Term
    with_influence: bool

    @cached_property
    def terms(self) -> Sequence[Any]:
        """The term, then its slopes for the negatives, then those for the positives."""
        if not self.with_influence:
            return (self.value,)
        counts = *_COUNTS_OF_NEGATIVES, *_COUNTS_OF_POSITIVES
        return self.value, *(derivative(self.value, count.key) for count in counts)

    def start(self, slices: int, buckets: int) -> MeanState:
        return MeanState(
            total=np.zeros(slices),
            influence=np.zeros((slices, buckets, 2)),
            cumulative_effect=np.zeros((2, slices)),
            total_effect=np.zeros((2, slices)),
        )

    def add(self, state: MeanState, steps: Steps, value: Array, *slopes: Any) -> None:
        state.total[steps.slices] += steps.sum_by_slice(steps.tied_positives * value)
        if not self.with_influence:
            return
        effects = np.empty((steps.count, 2))  # by step and class, for one unit of weight
        effects[:, NEGATIVE] = _effects(state, steps, NEGATIVE, 0.0, _Slopes(*slopes[:3]))
        effects[:, POSITIVE] = _effects(state, steps, POSITIVE, value, _Slopes(*slopes[3:]))
        of_rows = effects.take(steps.step_and_class, mode="wrap")  # the quickest mode; no place is out of range
        if steps.weights is not None:
            of_rows *= steps.weights
        np.add.at(state.influence.reshape(-1), steps.cells, of_rows)

    def join(self, states: Sequence[MeanState], weights: Sequence[Array]) -> tuple[Array, Array]:
        """The sum by slice, and the influences. Those and each stretch's `weights` are by slice, bucket and class."""
        influence = np.zeros_like(states[0].influence)
        # Common to a stretch's rows are effect 4 of all stretches, and effect 2 of their own and all later ones.
        common = sum(state.total_effect for state in states)
        for state, of_stretch in zip(reversed(states), reversed(weights), strict=True):
            common = common + state.cumulative_effect
            influence += state.influence + of_stretch * np.transpose(common)[:, None, :]
        return np.sum([state.total for state in states], axis=0), influence


def _effects(state: MeanState, steps: Steps, of_class: int, effects: Any, slopes: _Slopes) -> Any:
    """Adds effects 2 and 3 of one class at each step to `effects`, which is effect 1. Sums for `join` go to `state`."""
    positives = steps.tied_positives
    if not _is_zero(slopes.by_cumulative):
        # Effect 2 sums over the steps from this one on, which are yet to be read. That is the sum over all steps, which
        # `join` adds, less the sum over the earlier steps, which is taken away here.
        less_earlier = positives * slopes.by_cumulative
        if len(steps.slices) > 1 and not np.isfinite(less_earlier.sum()):
            # A slice of one class has no value, and the running sum would carry that into the slices after it.
            np.nan_to_num(less_earlier, copy=False, posinf=0, neginf=0)
        less_earlier -= steps.cumulative(less_earlier, state.cumulative_effect[of_class])
        effects = less_earlier if _is_zero(effects) else less_earlier + effects
    if not _is_zero(slopes.by_tied):
        if of_class == POSITIVE:
            effects = effects + positives * slopes.by_tied
        elif steps.has_ties:
            effects = effects + positives * slopes.by_tied * steps.is_tie
    if not _is_zero(slopes.by_total):
        state.total_effect[of_class, steps.slices] += steps.sum_by_slice(positives * slopes.by_total)
    return effects


def _is_zero(value: Any) -> bool:
    """Whether it is the plain number 0, for which the work can be skipped."""
    return not isinstance(value, np.ndarray) and is_number(value, 0)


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
        return PeakState(value=np.full(slices, -np.inf), score=np.full(slices, np.inf))

    def add(self, state: PeakState, steps: Steps, value: Array, score: Array) -> None:
        best = np.fmax.reduceat(value, steps.starts)
        is_better = best > state.value[steps.slices]  # on a draw the earlier chunk stays, as its scores are higher
        if is_better.any():
            scores_at_best = np.where(value == steps.spread(best), score, -np.inf)
            highest = np.maximum.reduceat(scores_at_best, steps.starts)
            state.value[steps.slices[is_better]] = best[is_better]
            state.score[steps.slices[is_better]] = highest[is_better]

    def join(self, states: Sequence[PeakState], weights: Sequence[Array]) -> PeakState:
        values, scores = np.array(states).transpose(1, 0, 2)  # each by stretch and slice
        first_best = values.argmax(axis=0)
        slices = np.arange(values.shape[1])
        return PeakState(values[first_best, slices], scores[first_best, slices])


@dataclass(frozen=True, eq=False)
class ScoresAtShares:
    """For each of many shares of a slice's positives, the highest threshold that has so much at or above it."""

    shares: Array  # by slice, and any number for each

    @property
    def value(self) -> Term:
        """It tells two such queries apart."""
        return apply(np.take, self.shares, Step.slice, axis=0)

    @property
    def terms(self) -> Sequence[Any]:
        return Step.true_positives, Step.positives, Step.score

    def start(self, slices: int, buckets: int) -> Array:
        return np.full(self.shares.shape, np.nan)

    def add(self, state: Array, steps: Steps, reached: Array, positives: Array, score: Array) -> None:
        # Complex numbers sort by their real part and then by the imaginary one, so one search serves all slices.
        in_order = steps.spread(steps.slices) + 1j * reached
        totals = np.broadcast_to(positives, steps.count)[steps.starts]
        first = in_order.searchsorted(steps.slices[:, None] + 1j * (self.shares[steps.slices] * totals[:, None]))
        is_reached = first < np.append(steps.starts[1:], steps.count)[:, None]
        state[steps.slices] = np.fmax(state[steps.slices], np.where(is_reached, score.take(first, mode="clip"), np.nan))

    def join(self, states: Sequence[Array], weights: Sequence[Array]) -> Array:
        return reduce(np.fmax, states)


StepQuery = MeanOverPositives | Peak | ScoresAtShares
