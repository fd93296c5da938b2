"""Tests of whether probabilities are calibrated: Hosmer and Lemeshow's (1980), and Spiegelhalter's (1986)."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from evalflow.engine.replicates import FULL, SQUARED, effective_count
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value, apply
from evalflow.intervals.distributions import chi_square_p
from evalflow.metrics.definition import Count, metric
from evalflow.metrics.weighted_tests import COUNTS_REMEDY, needs_enough_rows
from evalflow.tasks.binary.log_odds import log_odds_of
from evalflow.tasks.classification.class_weights import class_weights

Groups = Annotated[int, Field(ge=3, le=100)]

_FEW_GROUPS = "the probabilities form fewer than 3 groups, or a group expects no positives or no negatives"
_ALL_HALF = "every probability is 0, 0.5 or 1"
_BANDS = 16  # of the log-odds, one unit wide, within which weights are taken to depend on the outcome alone
_RANK_ROUNDING = 1e-6  # a rank made of summed weights may be a hair above its whole number
# A table of counts has about as many positive rows as negative ones, with about the same probabilities.
_NEAR_HALF = 0.15  # a few grades may lack one outcome
_LITTLE_OF_GAP = 0.25  # of the gap between the classes' mean probabilities, which the weights show in full
_CHANCE_ERRORS = 2  # standard errors
_ROUNDING = 1e-6  # of the gap; where every grade has both outcomes, the rows alone show none at all

_test = partial(metric, "binary", uses="probability", interval=False, exempt=["repeated_rows"])


def _weights_by_group(data: Summary, group: Term, groups: int) -> tuple[Value, Value]:
    """What one negative, and one positive, of each group stands for."""
    if data.grouping.own_weight is None:
        return 1.0, 1.0
    needs_sampling_weights(data)
    totals = data.tally(group * 2 + data.target, groups * 2)
    by_class = totals.reshape(*totals.shape[:2], groups, 2)
    return class_weights(by_class[FULL], by_class[SQUARED])


def needs_sampling_weights(data: Summary) -> None:
    """A table with a row for each grade and outcome is no sample. Its rows tell nothing; its weights tell all."""
    assert data.grouping.own_weight is not None
    needs_enough_rows(data)
    gaps = []
    for each_row in (1.0, 1 / data.grouping.own_weight):  # with the weights, and then without
        sizes = data.tally(data.target, 2, each_row + 0 * data.probability)
        means = data.tally(data.target, 2, each_row * data.probability) / sizes
        gaps.append(abs(means[..., 1] - means[..., 0]))
    weighted_gap, unweighted_gap = gaps
    positive_share = sizes[..., 1] / sizes.sum(axis=-1)  # of the rows, without their weights
    is_paired = (abs(positive_share - 0.5) < _NEAR_HALF) & (unweighted_gap < weighted_gap * _LITTLE_OF_GAP)
    # Within a narrow band of a true sample, both gaps are noise, and either may be the larger.
    noise = np.sqrt(data.variance(data.probability) * (1 / effective_count(data.tally(data.target, 2))).sum(axis=-1))
    is_beyond_chance = (weighted_gap > _CHANCE_ERRORS * noise) | (unweighted_gap < _ROUNDING * weighted_gap)
    is_paired &= is_beyond_chance & (noise > 0)
    data.undefined_where(is_paired, f"the rows pair up by outcome, as in a table of counts; {COUNTS_REMEDY}")


def _quantile_group(data: Summary, groups: int) -> Term:
    """Each row's group, from 0 for the lowest probabilities. Tied rows stay together, so a group may be empty."""
    score = -data.probability  # a ranking descends
    rank = Step.true_positives * data.step_rows / Step.positives  # all rows count as positives here

    def end_of(group: int) -> Value:
        is_reached = rank > (data.step_rows - 1) * group // groups + _RANK_ROUNDING
        return data.peak(apply(np.where, is_reached, Step.score, -np.inf), score).score

    ends = [end_of(group) for group in range(1, groups)]  # all are asked for before `per_row` waits for one
    ends_passed: Term = sum((score < data.per_row(end) for end in ends), start=0 * data.target)
    return ends_passed


def _hosmer_lemeshow(data: Summary, groups: int) -> tuple[Value, Value]:
    """The statistic, and the number of groups that ties leave."""
    group = _quantile_group(data, groups)
    rows = data.tally(group, groups)
    observed = data.tally(group, groups, data.target)
    expected = data.tally(group, groups, data.probability)
    rate = expected / rows
    negative_weight, positive_weight = _weights_by_group(data, group, groups)
    variance = expected * (1 - rate) * (rate * negative_weight + (1 - rate) * positive_weight)
    terms = np.where(rows > 0, (observed - expected) ** 2 / variance, 0)
    found = (rows > 0).sum(axis=-1)
    data.undefined_where(found < 3, "the probabilities form fewer than 3 groups")
    return terms.sum(axis=-1), found


@_test(better="lower", range=(0, None), undefined=_FEW_GROUPS)
def hosmer_lemeshow(data: Summary, groups: Groups = 10) -> Value:
    """The sum of (observed − expected)² / variance over quantile groups of the probability. Ties stay together.

    With weights, the variance is that of the sampling design, which may have drawn the two classes at different rates.
    """
    return _hosmer_lemeshow(data, groups)[0]


@_test(better="higher", range=(0, 1), undefined=_FEW_GROUPS)
def hosmer_lemeshow_p(data: Summary, groups: Groups = 10, df: Count | None = None) -> Value:
    """The p-value of `hosmer_lemeshow`. `df` defaults to the number of groups, less 2 for in-sample predictions."""
    statistic, found = _hosmer_lemeshow(data, groups)
    fitted = 2 if data.roles.in_sample else 0
    return chi_square_p(statistic, df or found - fitted)


@_test(ideal=0, undefined=_ALL_HALF)
def spiegelhalter_z(data: Summary) -> Value:
    """How far the Brier score is from that of a calibrated model, in standard errors."""
    probability = data.probability
    # A row's squared error exceeds its expectation by (target − probability) × slope.
    slope: Term = 1 - 2 * probability
    row_variance = np.square(slope) * probability * (1 - probability)
    if data.grouping.own_weight is None:
        variance = data.total(row_variance)
    else:
        band = np.clip(np.floor(log_odds_of(data)) + _BANDS // 2, 0, _BANDS - 1)
        negative_weight, positive_weight = _weights_by_group(data, band, _BANDS)
        of_negatives = data.tally(band, _BANDS, row_variance * probability) * negative_weight
        of_positives = data.tally(band, _BANDS, row_variance * (1 - probability)) * positive_weight
        variance = np.nansum(of_negatives + of_positives, axis=-1)
    return data.total((data.target - probability) * slope) / np.sqrt(variance)


@_test(better="higher", range=(0, 1), undefined=_ALL_HALF)
def spiegelhalter_p(data: Summary) -> Value:
    """The two-sided p-value of `spiegelhalter_z`."""
    return chi_square_p(np.square(spiegelhalter_z(data)), 1)
