"""What formulas ask of the steps of a ROC curve: a mean over the positives, a peak, or quantiles.

For each stretch of scores, ranking.py calls a query's `start`, and then `add` with each chunk's steps and an evaluator
of the query's `terms` there. At the end, `join` makes one answer of the stretches' states, highest scores first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.derivatives import derivative, is_number, plus, times
from evalflow.engine.reductions import sums_by_cell
from evalflow.engine.steps import NEGATIVE, POSITIVE, Step, Steps
from evalflow.engine.terms import Array, Term, TermEvaluator, apply

_SAME_AT_EVERY_STEP = {Step.positives.key, Step.negatives.key, Step.slice.key}  # of a slice


class _Effects(NamedTuple):
    """What a row of one class does to the sum: terms, or the number 0. See `MeanOverPositives` for the numbering."""

    at_own_step: Any  # those that need no sum over steps
    if_tied: Any  # effect 3 of a negative, which counts as tied only in a group of tied scores
    by_cumulative: Any  # the slope of effect 2, unless that is in `at_own_step`
    by_total: Any  # the slope of effect 4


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

    @property
    def terms(self) -> Sequence[Term]:
        effects = chain(*self._effects) if self.with_influence else ()
        return self.value, *(each for each in effects if isinstance(each, Term))

    @cached_property
    def _effects(self) -> tuple[_Effects, _Effects]:
        """Of a negative, and of a positive."""
        of_negative = self._through_counts(Step.false_positives, Step.tied_negatives, Step.negatives)
        of_positive = self._through_counts(Step.true_positives, Step.tied_positives, Step.positives)
        at_own_step = reduce(plus, [self.value, of_positive.at_own_step, of_positive.if_tied])
        return of_negative, of_positive._replace(at_own_step=at_own_step, if_tied=0)

    def _through_counts(self, cumulative: Term, tied: Term, total: Term) -> _Effects:
        by_cumulative, by_tied, by_total = (derivative(self.value, count.key) for count in (cumulative, tied, total))
        effects = _Effects(0, times(by_tied, Step.tied_positives), by_cumulative, by_total)
        if isinstance(by_cumulative, Term) and not by_cumulative.columns <= _SAME_AT_EVERY_STEP:
            return effects
        # With a constant slope, as that of ROC AUC is, effect 2 needs only the positives from this step on.
        positives_from_here = Step.positives - Step.true_positives + Step.tied_positives
        return effects._replace(at_own_step=times(by_cumulative, positives_from_here), by_cumulative=0)

    def start(self, slices: int, buckets: int) -> MeanState:
        return MeanState(
            total=np.zeros(slices),
            influence=np.zeros((slices, buckets, 2)),
            cumulative_effect=np.zeros((2, slices)),
            total_effect=np.zeros((2, slices)),
        )

    def add(self, state: MeanState, steps: Steps, at_steps: TermEvaluator) -> None:
        def values_of(term: Any) -> Any:
            return at_steps[term] if isinstance(term, Term) else term

        state.total[steps.slices] += steps.sum_by_slice(steps.tied_positives * at_steps[self.value])
        if not self.with_influence:
            return
        # By step and class, for one unit of weight.
        if any(isinstance(each.by_cumulative, Term) for each in self._effects):
            effects = _cumulative_effects(state, steps, [values_of(each.by_cumulative) for each in self._effects])
        else:
            effects = np.zeros((steps.count, 2))
        for of_class, own in enumerate(self._effects):
            if not is_number(own.at_own_step, 0):
                effects[:, of_class] += values_of(own.at_own_step)
            if steps.has_ties and not is_number(own.if_tied, 0):
                effects[:, of_class] += values_of(own.if_tied) * steps.is_tie
            if not is_number(own.by_total, 0):
                of_steps = steps.tied_positives * values_of(own.by_total)
                state.total_effect[of_class, steps.slices] += steps.sum_by_slice(of_steps)
        of_rows = effects.take(steps.step_and_class, mode="wrap")  # the quickest mode; no place is out of range
        if steps.weights is not None:
            of_rows *= steps.weights
        state.influence.reshape(-1)[:] += sums_by_cell(steps.cells, of_rows, state.influence.size)

    def join(self, states: Sequence[MeanState], weights: Sequence[Array]) -> tuple[Array, Array]:
        """The sum by slice, and the influences. Those and each stretch's `weights` are by slice, bucket and class."""
        influence = np.zeros_like(states[0].influence)
        # Common to a stretch's rows are effect 4 of all stretches, and effect 2 of their own and all later ones.
        common = sum(state.total_effect for state in states)
        for state, of_stretch in zip(reversed(states), reversed(weights), strict=True):
            common = common + state.cumulative_effect
            influence += state.influence + of_stretch * np.transpose(common)[:, None, :]
        return np.sum([state.total for state in states], axis=0), influence


def _cumulative_effects(state: MeanState, steps: Steps, slopes: Sequence[Any]) -> Array:
    """Effect 2, by step and class. The later chunks are yet to be read, so it lacks the sum over the whole stretch."""
    effects = np.empty((steps.count, 2))
    for of_class, slope in enumerate(slopes):
        np.multiply(steps.tied_positives, slope, out=effects[:, of_class])
    both = effects.view(np.complex128).ravel()  # a running sum of complex numbers does two in the time of one
    in_chunk = steps.sum_by_slice(both)
    if len(steps.slices) > 1 and not np.isfinite(in_chunk).all():
        # A slice of one class has no value, and the running sum would carry that into other slices.
        np.nan_to_num(effects, copy=False, posinf=0, neginf=0)
        in_chunk = steps.sum_by_slice(both)
    before = state.cumulative_effect[NEGATIVE, steps.slices] + 1j * state.cumulative_effect[POSITIVE, steps.slices]
    after = before + in_chunk
    state.cumulative_effect[:, steps.slices] = after.real, after.imag
    # The sum runs backwards. It must enter each slice at −after, and has left the next one at −before.
    both[steps.lasts] += np.append(before[1:], 0) - after
    sums = np.empty_like(effects)  # in place, it would make the other threads wait
    np.cumsum(both[::-1], out=sums.view(np.complex128).ravel()[::-1])
    return sums


class PeakState(NamedTuple):
    value: Array
    score: Array


@dataclass(frozen=True, eq=False)
class Peak:
    """The largest value of a term in each slice, and the highest threshold that gives it."""

    value: Term

    @property
    def terms(self) -> Sequence[Term]:
        return self.value, Step.score

    def start(self, slices: int, buckets: int) -> PeakState:
        return PeakState(value=np.full(slices, -np.inf), score=np.full(slices, np.inf))

    def add(self, state: PeakState, steps: Steps, at_steps: TermEvaluator) -> None:
        value = at_steps[self.value]
        best = np.fmax.reduceat(value, steps.starts)
        is_better = best > state.value[steps.slices]  # on a draw the earlier chunk stays, as its scores are higher
        if is_better.any():
            scores_at_best = np.where(value == steps.spread(best), at_steps[Step.score], -np.inf)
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
    def terms(self) -> Sequence[Term]:
        return Step.true_positives, Step.positives, Step.score

    def start(self, slices: int, buckets: int) -> Array:
        return np.full(self.shares.shape, np.nan)

    def add(self, state: Array, steps: Steps, at_steps: TermEvaluator) -> None:
        reached, positives, score = (at_steps[term] for term in self.terms)
        # Complex numbers sort by their real part and then by the imaginary one, so one search serves all slices.
        in_order = steps.spread(steps.slices) + 1j * reached
        totals = np.broadcast_to(positives, steps.count)[steps.starts]
        first = in_order.searchsorted(steps.slices[:, None] + 1j * (self.shares[steps.slices] * totals[:, None]))
        is_reached = first <= steps.lasts[:, None]
        state[steps.slices] = np.fmax(state[steps.slices], np.where(is_reached, score.take(first, mode="clip"), np.nan))

    def join(self, states: Sequence[Array], weights: Sequence[Array]) -> Array:
        return reduce(np.fmax, states)


StepQuery = MeanOverPositives | Peak | ScoresAtShares
