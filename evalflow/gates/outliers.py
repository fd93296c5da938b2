"""Keeps a few extreme rows from hiding what all the others show.

One huge error raises a model's loss, but widens its interval even more, so that a clear breach is no longer shown. One
huge error of the baseline hides a clear lead in the same way. Such rows only add to the conclusion. So their
buckets are set aside, a few more in each round, and the claim is judged on the rest.

This is a rule of thumb, not a theorem: the data choose what is set aside. That the gates keep their error rates rests
on the simulations in benchmarks/uncertainty, all of which include it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evalflow.engine.terms import Array
from evalflow.gates.cases import Case
from evalflow.gates.claims import Claim
from evalflow.gates.modes import ErrorRates
from evalflow.intervals.estimates import Estimate

# These choose only where to look: the rows that are left still have to show the claim by their own interval.
_OUTLYING = 4  # robust standard deviations; normal data has no such bucket, so ordinary verdicts take no second look
_NORMAL_MAD = 0.6745  # the median absolute deviation of a standard normal
_BEYOND_ONE_ROW = 1.5  # times one row's effect; exact limits already allow for one row
_COMPARABLE = 4  # outliers within this factor of the strongest are set aside in the same round
_FEWEST_LEFT = 4  # buckets; fewer show nothing
_MOST_ROUNDS = 18  # enough to double up to half of 1,024 buckets, and then halve the rest

# From the slices to measure and the buckets to set aside: the case on the other rows, and the rows set aside.
Without = Callable[[Array, Sequence[Array]], tuple[Case, Array]]


class Shown(NamedTuple):
    """By slice. Where nothing more is shown, `rows_aside` is 0."""

    rows_aside: Array
    margin_limit: Array  # the end of the margin's interval that decides
    low: Array
    high: Array


def look_past_outliers(
    case: Case, position: int, in_doubt: Array, without: Without, rates: ErrorRates, *, to_prove: bool
) -> Shown:
    """Tries to prove the claim at `position`, or else to show its breach, in the slices that are `in_doubt`."""
    side = 1 if to_prove else -1  # of the bound, where the estimate lies

    def deciding_limit(claim: Claim) -> Array:
        return claim.worst_margin(rates.interval) if to_prove else claim.best_margin(rates.each_check)

    claim = case.claims[position]
    first_margin = claim.margin
    shown = Shown(np.zeros(len(in_doubt)), *np.full((3, len(in_doubt)), np.nan))
    set_aside: list[Array] = []
    for round_ in range(_MOST_ROUNDS):
        in_doubt = in_doubt & (side * claim.margin > 0)
        if not in_doubt.any():
            break
        arm = abs(deciding_limit(claim) - claim.margin)
        picked = [
            _outlying(side * pull, occupied, arm, _one_row_effect(case, claim), at_least=2**round_) & in_doubt
            for pull, occupied in _pulls(case, claim)
        ]
        in_doubt = in_doubt & np.any([each.any(axis=0) for each in picked], axis=0)
        if not in_doubt.any():
            break
        set_aside = [new | old for new, old in zip(picked, set_aside or picked, strict=True)]
        case, rows_aside = without(in_doubt, set_aside)
        claim = case.claims[position]

        # A total shrinks whichever rows leave. Only a move toward the bound makes the rest a fair witness.
        in_doubt = in_doubt & (side * claim.margin <= side * first_margin)
        limit = deciding_limit(claim)
        is_decided = (limit >= 0) & ~claim.unvarying if to_prove else limit < 0
        is_shown = in_doubt & is_decided
        for kept, found in zip(shown, (rows_aside, limit, *claim.limits(rates.interval)), strict=True):
            kept[is_shown] = found[is_shown]
        in_doubt = in_doubt & ~is_shown
    return shown


def _pulls(case: Case, claim: Claim) -> list[tuple[Array, Array]]:
    """For each kind of bucket: how much each one adds to the margin, and which ones hold rows."""
    if not isinstance(case.own, Estimate) or not case.own.resampling:
        return []
    if case.metric.metric.uses == "order" and case.own.resampling.is_bounded:
        return []  # a series with some errors taken out has another autocorrelation, and a shorter memory
    pulls = []
    for kind, own in enumerate(case.own.resampling.deviations):
        pull = -claim.slope * own.by_bucket
        if isinstance(case.reference, Estimate) and case.reference.resampling and np.any(claim.baseline_slope):
            pull = pull - claim.baseline_slope * case.reference.resampling.deviations[kind].by_bucket
        pulls.append((pull, own.occupied))
    return pulls


def _one_row_effect(case: Case, claim: Claim) -> Array:
    assert isinstance(case.own, Estimate) and case.own.resampling
    return np.asarray(case.own.resampling.one_row_effect * (np.abs(claim.slope) + np.abs(claim.baseline_slope)))


def _outlying(pull: Array, occupied: Array, arm: Array, one_row_effect: Array, at_least: int) -> Array:
    """The buckets to set aside next, by bucket and slice."""
    buckets = occupied.sum(axis=0)
    pull = np.where(occupied & np.isfinite(pull), pull, np.nan)
    order = np.argsort(-pull, axis=0)  # the strongest first, and empty buckets last
    ranked = np.take_along_axis(pull, order, axis=0)
    middle = (buckets // 2)[None]
    median = np.take_along_axis(ranked, middle, axis=0)[0]
    robust_sd = np.take_along_axis(np.sort(abs(pull - median), axis=0), middle, axis=0)[0] / _NORMAL_MAD
    strongest = ranked[0]

    # A bucket weakens Student's limit once it has more than 1 / t² of the variance, and a quarter of that is worth a
    # look. Since arm = t × error and share = (strongest / error)², the product below is t × √share.
    share_of_variance = 1 / np.nansum(np.square(pull / strongest), axis=0)
    weakens_limit = share_of_variance * arm / strongest > 0.5
    is_outlier = (ranked - median > _OUTLYING * robust_sd) & (ranked > _BEYOND_ONE_ROW * one_row_effect)
    count = np.maximum((is_outlier & (ranked > strongest / _COMPARABLE)).sum(axis=0), at_least)
    count = np.minimum(count, np.minimum(buckets // 2, buckets - _FEWEST_LEFT))
    is_picked = (np.arange(len(pull))[:, None] < count) & (ranked > 0) & is_outlier[0] & weakens_limit
    picked: Array = np.empty_like(is_picked)
    np.put_along_axis(picked, order, is_picked, axis=0)
    return picked
