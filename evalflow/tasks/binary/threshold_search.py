"""Finds the threshold that a rule asks for, among all of a model's distinct scores, in bounded memory.

Every distinct score is tried, if they are few enough. Otherwise a sample of them is, and then more and more of those
around the most promising, until all around the chosen one have been tried.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from evalflow.engine.distinct import DistinctSample
from evalflow.engine.relabelled import NotOfSumsError, at_thresholds
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, apply


class Effort(NamedTuple):
    tried: int  # thresholds in one round, at most
    followed: int  # of which so many have their surroundings tried in the next


# A metric of sums costs one pass for any number of thresholds. This takes two rounds for 10 million scores.
_OF_SUMS = Effort(tried=1 << 16, followed=64)
_ONE_BY_ONE = Effort(tried=256, followed=16)  # any other metric is computed anew for each


class Curve(NamedTuple):
    """A metric at the thresholds that were tried. They ascend with the risk, and the last, infinity, selects no row."""

    thresholds: Array
    values: Array


class Preference(NamedTuple):
    chosen: int | None  # the place on the curve; None if no threshold will do
    promise: Array  # by threshold: the higher, the likelier that a better one lies beside it


def search_thresholds(
    data: Summary, values_on: Callable[[Summary], Array], prefer: Callable[[Array], Preference]
) -> Curve:
    """The curve has every distinct score on both sides of the one that `prefer` chooses from its values."""

    def all_at_once(thresholds: Array) -> Array:
        return values_on(at_thresholds(data, thresholds))[1:]

    def one_by_one(thresholds: Array) -> Array:
        own_units = (thresholds * data.roles.score_sign).tolist()
        summaries = [Summary(data.store, data.grouping, data.roles, each) for each in own_units]
        return np.concatenate(data.store.side_by_side([partial(values_on, each) for each in summaries]))

    with suppress(NotOfSumsError):
        return _close_in(data, all_at_once, prefer, _OF_SUMS)
    return _close_in(data, one_by_one, prefer, _ONE_BY_ONE)


def _close_in(
    data: Summary, values_at: Callable[[Array], Array], prefer: Callable[[Array], Preference], effort: Effort
) -> Curve:
    def measured(thresholds: Array) -> Array:
        values = values_at(thresholds) if len(thresholds) else np.empty(0)
        data.wait()
        return values

    nothing = np.array([np.inf])
    curve = Curve(np.empty(0), np.empty(0))
    followed = nothing
    while True:
        found = _scores_beside(data, followed, curve.thresholds, effort.tried + 1)
        new = found if len(curve.thresholds) else np.append(found, nothing)
        key = "thresholds", id(data.roles), new.tobytes()  # this is called again after each pass
        curve = _joined(curve, Curve(new, data.once(key, partial(measured, new))))
        chosen, promise = prefer(curve.values)
        is_exhausted = len(found) <= effort.tried
        if is_exhausted and (chosen is None or curve.thresholds[chosen] in np.append(found, followed)):
            return curve
        most_promising = np.argsort(np.nan_to_num(promise, nan=-np.inf), kind="stable")[-effort.followed :]
        followed = curve.thresholds[np.union1d(most_promising, most_promising[-1] if chosen is None else chosen)]


def _scores_beside(data: Summary, followed: Array, tried: Array, most: int) -> Array:
    """Distinct scores that lie between a followed threshold and the tried ones next to it."""
    score = data.roles["thresholded"]
    keep = score > -np.inf
    if len(tried):
        places = tried.searchsorted(followed)
        gaps = np.union1d(places, places + 1)  # each lies below the threshold of that place
        ends = np.concatenate([[-np.inf], tried, [np.inf]])
        keep = apply(_is_within, score, ends[gaps], ends[gaps + 1])
    state = data.store.reduced(DistinctSample(score, keep, most))
    data.wait()
    return DistinctSample.values_of(state)


def _is_within(scores: Array, lows: Array, highs: Array) -> Array:
    """Strictly within one of some ranges, which ascend."""
    scores = scores.astype(np.float64, copy=False)
    is_within = (scores > lows[0]) & (scores < highs[-1])
    near = scores[is_within]
    is_within[is_within] = near > lows[highs.searchsorted(near, side="right")]
    return np.asarray(is_within)


def _joined(first: Curve, second: Curve) -> Curve:
    thresholds, values = np.concatenate([first, second], axis=1)
    order = np.argsort(thresholds, kind="stable")
    return Curve(thresholds[order], values[order])
