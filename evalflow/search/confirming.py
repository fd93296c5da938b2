"""Tests a few slices again from their sums by bucket, which allow for clusters, for time and for few rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from evalflow.core.effective_size import effective_size
from evalflow.engine.grouping import TimeLayout, Unit
from evalflow.engine.terms import Array, Term
from evalflow.intervals.jackknife import Deviations, Spread, widest
from evalflow.search.contrasts import Contrast, contrasts
from evalflow.search.screening import stands_out
from evalflow.search.totals import Totals

_FEWEST_TIME_POINTS = 4  # a slice with fewer shows nothing of how they vary, so the other rows must
_BLOCKS_FOR_ODD_DAYS = 5  # single days vary with tails as long as those of Student's t on so few blocks
# Only the part of a variance that is due to correlation rests on the few blocks (Satterthwaite, 1946). Those can also
# hide correlation, so this share at least is taken to be due to it. The simulations in benchmarks/uncertainty check it.
_LEAST_DUE_TO_CORRELATION = 0.5
# A row's neighbours are the others in its cluster. Where clusters are tiny their number is noisy, so it is bounded.
_MOST_CROWDED = 2  # times the neighbours that the other rows have
_FEWEST_NEIGHBOURS = 0.5  # of each of the other rows


class BucketTotals(NamedTuple):
    """By bucket and slice."""

    unit: Unit
    inside: Totals
    everything: Totals

    @property
    def rest(self) -> Totals:
        return self.everything - self.inside

    def spread(self, replicates: Array, value: Array, part: Totals) -> Spread:
        """By the jackknife over the buckets in which that part has rows."""
        occupied = part.rows > 1e-9  # a repeated row counts as a fraction, so a difference may leave a trace
        in_time = TimeLayout(np.ones(len(value), dtype=bool), np.full((1, len(value)), -1))
        return Deviations.of_replicates(replicates, value, occupied, in_time if self.unit == "time" else None).spread

    def spread_of_ratio(self, part: Totals, term: Term, divisor: Term | None) -> Spread:
        total = _added(part)
        left = total - part
        value = total.weighted(term) / total.weighted(divisor)
        return self.spread(left.weighted(term) / left.weighted(divisor), value, part)


@dataclass(frozen=True)
class Confirmation:
    """Arrays have a value for each slice."""

    kinds: Sequence[BucketTotals]  # of bucket

    @cached_property
    def contrasts(self) -> list[Contrast]:
        return contrasts(_added(self.kinds[0].inside), _added(self.kinds[0].everything))

    @cached_property
    def first_score(self) -> Array:
        """Against the signal's first yardstick."""
        return self._score(self.contrasts[0])

    def scores(self, least: Array) -> Array:
        """The lowest against any yardstick, since a slice must exceed them all. Below `least` it may be too high."""
        first, *others = self.contrasts
        scores = np.where(stands_out(first.inside, first.everything), self.first_score, -np.inf)
        for contrast in others:
            if (scores >= least).any():
                scores = np.minimum(scores, self._score(contrast))
        return scores

    def spread(self, term: Term, divisor: Term | None) -> Spread:
        """Of a ratio of totals within the slice."""
        return widest([kind.spread_of_ratio(kind.inside, term, divisor) for kind in self.kinds])

    def _score(self, contrast: Contrast) -> Array:
        rows = contrast.inside.effective_rows
        scores = [contrast.score, _as_normal(contrast.by_own_variance(contrast.own_variance, rows), rows - 1)]
        for kind, of_rest in zip(self.kinds, self._spreads_of_rest, strict=True):
            if of_rest:
                scores.append(_with_correlation(contrast, kind, of_rest))
        return np.asarray(np.min(scores, axis=0))

    @cached_property
    def _spreads_of_rest(self) -> list[Spread | None]:
        """None where rows are independent."""
        return [
            None if kind.unit == "row" else kind.spread_of_ratio(kind.rest, kind.rest.signal.values, None)
            for kind in self.kinds
        ]


def _with_correlation(contrast: Contrast, kind: BucketTotals, of_rest: Spread) -> Array:
    """The lower of two scores: by the correlation that the other rows show, and by that which the slice shows."""
    rest = contrast.rest
    variance_of_rest = np.square(of_rest.error * rest.weight)
    design_effect = np.fmax(variance_of_rest / rest.squares_about(rest.value / rest.weight), 1)
    inflation = 1 + (np.nan_to_num(design_effect, posinf=1) - 1) * _crowding(contrast, kind)
    score_by_rest = contrast.by_variance(contrast.pooled_variance * inflation)
    by_rest = _as_normal(score_by_rest, _df(of_rest.blocks, inflation))

    inside_left = contrast.inside - kind.inside
    rest_left = rest - kind.rest
    excess_left = inside_left.value - contrast.factor_of(inside_left, rest_left) * rest_left.value
    weight = contrast.inside.weight
    own = kind.spread(excess_left / inside_left.weight, contrast.excess / weight, kind.inside)
    share_apart = (kind.rest.weight * (kind.inside.rows == 0)).sum(axis=0) / rest.weight
    variance = np.square(own.error * weight) + contrast.factor**2 * np.nan_to_num(variance_of_rest) * share_apart
    own_inflation = np.fmax(variance / contrast.own_variance, inflation)
    weights = kind.inside.weight
    blocks = np.minimum(own.blocks, effective_size(weights.sum(axis=0), np.square(weights).sum(axis=0)))
    score = contrast.by_own_variance(variance, np.fmax(contrast.inside.effective_rows / own_inflation, blocks))
    if kind.unit == "cluster":
        return np.asarray(np.minimum(by_rest, _as_normal(score, blocks - 1)))
    by_own = _as_normal(score, _df(blocks, own_inflation))
    by_rest_alone = _as_normal(score_by_rest, _df(np.minimum(of_rest.blocks, _BLOCKS_FOR_ODD_DAYS), inflation))
    return np.where(own.buckets < _FEWEST_TIME_POINTS, by_rest_alone, np.minimum(by_rest, by_own))


def _crowding(contrast: Contrast, kind: BucketTotals) -> Array:
    """How much of the other rows' correlation bears on the slice.

    It is all if the slice takes whole clusters or stretches of time, and none if it takes a row here and there.
    """
    inside = kind.inside.rows
    rest = kind.rest.rows
    factor = contrast.factor * contrast.rest.weight / contrast.inside.weight * contrast.inside.rows / contrast.rest.rows
    is_occupied = kind.everything.rows[:, 0] > 0

    def neighbours(signed_rows: Array, own_pairs: Array) -> Array:
        """For each row, the others in its cluster, or near it in time."""
        pairs = np.square(signed_rows).sum(axis=0) - own_pairs
        if kind.unit == "time":
            in_order = signed_rows[is_occupied]
            pairs += 2 * (in_order[1:] * in_order[:-1]).sum(axis=0)
        else:  # clusters that share a bucket by chance
            pairs -= np.square(signed_rows.sum(axis=0)) / len(signed_rows)
        return np.asarray(pairs / own_pairs)

    of_contrast = neighbours(inside - factor * rest, (inside + factor**2 * rest).sum(axis=0))
    of_rest = np.maximum(neighbours(rest, rest.sum(axis=0)), _FEWEST_NEIGHBOURS)
    return np.asarray(np.clip(of_contrast / of_rest, 0, _MOST_CROWDED))


def _df(blocks: Array, inflation: Array) -> Array:
    return np.asarray((blocks - 1) / np.square(np.fmax(1 - 1 / inflation, _LEAST_DUE_TO_CORRELATION)))


def _as_normal(t: Array, df: Array) -> Array:
    """The normal score with the same tail as Student's t; −∞ where there is none."""
    tail = stdtr(df, -t)
    # A tail too small for a float, by Wallace's (1959) approximation.
    score = np.where(tail > 0, -ndtri(tail), np.sqrt(df * np.log1p(np.square(t) / df)))
    return np.where(np.isnan(score), -np.inf, score)


def _added(by_bucket: Totals) -> Totals:
    return by_bucket.changed(lambda sums: sums.sum(axis=0))
