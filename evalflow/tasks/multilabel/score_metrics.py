"""Metrics of how well scores order the rows for each tag, and the tags within each row."""

from typing import Any

import numpy as np

from evalflow.engine.by_class import (
    count_in_row,
    mean_over_pooled_positives,
    mean_over_positives_by_class,
    tally_by_class,
)
from evalflow.engine.replicates import FULL, effective_count
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import metric
from evalflow.tasks.classification.scoring import NEGATIVES_BELOW, PRECISION_AT_STEP
from evalflow.tasks.multilabel.counts import EVERY_TAG, NO_TAGS, averaged_tags, one_tag, rests_on_rows
from evalflow.tasks.multilabel.outputs import known_tags

_area: dict[str, Any] = {"tasks": "multilabel", "uses": "score", "better": "higher", "range": (0, 1)}
# A positive counts towards its own precision, which adds this × (1 − the average precision) / the positives. Simulated
# normal scores give 0.1 to 1.4, for 2 to 30 positives that are 1% to 30% of the rows.
_BIAS_OF_PRECISION = 0.6
_NO_POSITIVES = "no row has the tag"
_ONE_CLASS = "no tag has rows both with it and without"


def positives_by_tag(data: Summary, wanted: slice = EVERY_TAG) -> Value:
    return tally_by_class(data, data.target, wanted)


def _negatives(data: Summary, wanted: slice = EVERY_TAG) -> Value:
    return data.total()[..., None] - positives_by_tag(data, wanted)


def areas_by_tag(data: Summary, at_step: Term, wanted: slice = EVERY_TAG) -> Value:
    """Not finite for a tag that lacks the rows which the area needs."""
    return mean_over_positives_by_class(data, at_step, data.score, data.target, wanted)


def _of_one_tag(data: Summary, at_step: Term, wanted: slice) -> Value:
    positives = positives_by_tag(data, wanted)[..., 0]
    data.undefined_where(positives <= 0, _NO_POSITIVES)
    data.rests_on(positives)
    return areas_by_tag(data, at_step, wanted)[..., 0]


def _shares(areas: Value, weights: Value) -> Value:
    """Each tag's share of a mean over those that have a value, which the target alone decides.

    A replicate that leaves out a tag's only rows leaves out the tag, as another sample might.
    """
    counted = weights * (np.isfinite(areas) & np.isfinite(areas[FULL]))
    return counted / counted.sum(axis=-1, keepdims=True)


def _weighted_sum(by_tag: Value, shares: Value) -> Value:
    return np.where(shares == 0, 0, shares * by_tag).sum(axis=-1)


def _mean_over_tags(data: Summary, areas: Value, shares: Value, rows: Array) -> Value:
    """`rows` are those that each tag's area rests on."""
    # A mean of independent proportions is as sure as one proportion of so many trials.
    trials = 1 / _weighted_sum(shares[FULL] / rows, shares[FULL])
    data.rests_on(np.broadcast_to(trials, data.shape))
    rests_on_rows(data, count_in_row(data.target))
    return np.minimum(_weighted_sum(areas, shares), 1)


def _mean_roc_auc(data: Summary, weights: Value) -> Value:
    areas = areas_by_tag(data, NEGATIVES_BELOW)
    rarer = np.fmin(effective_count(positives_by_tag(data)), effective_count(_negatives(data)))
    return _mean_over_tags(data, areas, _shares(areas, weights), rarer)


def _mean_average_precision(data: Summary, weights: Value) -> Value:
    """Each tag's is a little too high where it has few rows. A mean over many tags sheds noise, but keeps that."""
    areas = areas_by_tag(data, PRECISION_AT_STEP)
    shares = _shares(areas, weights)
    positives = effective_count(positives_by_tag(data))
    data.widen(below=_weighted_sum(_BIAS_OF_PRECISION * (1 - areas[FULL]) / positives, shares[FULL]))
    return _mean_over_tags(data, areas, shares, positives)


@metric(**_area, undefined="every row has the tag, or none")
def roc_auc(data: Summary, class_: str) -> Value:
    """For one tag: the chance that a row with it scores above a row without. A tie counts half."""
    wanted = one_tag(data, class_)
    data.rests_on(_negatives(data, wanted)[..., 0])
    return _of_one_tag(data, NEGATIVES_BELOW, wanted)


@metric(**_area, undefined="no row has a tag, or every row has all")
def roc_auc_micro(data: Summary) -> Value:
    """The ROC AUC of all known tags' scores in one ranking."""
    # A model's further tags would add easy negatives, and so raise it.
    known = np.flatnonzero(known_tags(data.roles))
    rests_on_rows(data, count_in_row(data.target))
    rests_on_rows(data, len(known) - count_in_row(data.target))
    return mean_over_pooled_positives(data, NEGATIVES_BELOW, data.score, data.target, known)


@metric(**_area, undefined=_ONE_CLASS)
def roc_auc_macro(data: Summary) -> Value:
    """Mean ROC AUC over the tags that have rows both with them and without."""
    return _mean_roc_auc(data, 1.0)


@metric(**_area, undefined=_ONE_CLASS)
def roc_auc_weighted(data: Summary) -> Value:
    """As `roc_auc_macro`, with each tag weighted by its rows."""
    return _mean_roc_auc(data, positives_by_tag(data))


@metric(**_area, undefined=_NO_POSITIVES)
def average_precision(data: Summary, class_: str) -> Value:
    """For one tag: the mean, over its rows, of the precision at their score."""
    return _of_one_tag(data, PRECISION_AT_STEP, one_tag(data, class_))


@metric(**_area, undefined=NO_TAGS)
def average_precision_micro(data: Summary) -> Value:
    """The average precision of all tags' scores in one ranking."""
    rests_on_rows(data, count_in_row(data.target))
    return mean_over_pooled_positives(data, PRECISION_AT_STEP, data.score, data.target, np.arange(len(data.classes)))


@metric(**_area, undefined=NO_TAGS)
def average_precision_macro(data: Summary) -> Value:
    """The mean over the tags of their average precision, known as mAP."""
    occurs = positives_by_tag(data)[FULL] > 0
    share_that_occur = occurs.sum(axis=-1) / averaged_tags(data, occurs).sum(axis=-1)  # the others count as 0
    return _mean_average_precision(data, 1.0) * share_that_occur


@metric(**_area, undefined=NO_TAGS)
def average_precision_weighted(data: Summary) -> Value:
    """The mean over the tags of their average precision, each weighted by its rows."""
    return _mean_average_precision(data, positives_by_tag(data))


@metric(**_area)
def label_ranking_average_precision(data: Summary) -> Value:
    """For each of a row's tags, the share of the tags that score at least as high that are the row's too.

    It is averaged within each row, and then over the rows. A row without tags counts as 1.
    """
    rests_on_rows(data, count_in_row(data.target) > 0)
    return data.mean(apply(_precision_within_rows, data.score, data.target))


def _precision_within_rows(scores: Array, target: Array) -> Array:
    count, tags = scores.shape
    rows, own = np.nonzero(target)
    at_least_as_high = np.empty(len(rows), dtype=np.intp)
    for start in range(0, len(rows), count):  # so that no more scores are copied at once than the batch has
        part = slice(start, start + count)
        own_scores = scores[rows[part], own[part]]
        at_least_as_high[part] = np.count_nonzero(scores[rows[part]] >= own_scores[:, None], axis=1)

    # In order of row and rank, the row's own tags that score at least as high are those up to the last tied one.
    ordered = np.sort(rows * (tags + 1) + at_least_as_high)
    own_at_least_as_high = ordered.searchsorted(ordered, side="right") - rows.searchsorted(rows)
    precisions = own_at_least_as_high / (ordered - rows * (tags + 1))
    tags_in_row = np.bincount(rows, minlength=count)
    return np.asarray(np.where(tags_in_row > 0, np.bincount(rows, precisions, count) / tags_in_row, 1))
