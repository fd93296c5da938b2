"""Metrics of a binary confusion matrix."""

from typing import NamedTuple

import numpy as np

from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value, apply
from evalflow.errors import ConfigError
from evalflow.metrics.definition import NumberOrColumn, Positive, metric
from evalflow.tasks.classification.agreement import mean_recall

_NO_POSITIVES = "there are no positives"
_NO_NEGATIVES = "there are no negatives"
_NONE_SELECTED = "no row is predicted positive"
_ALL_SELECTED = "no row is predicted negative"
_NEITHER = "no row is positive or predicted so"


class Counts(NamedTuple):
    tn: Value
    fp: Value
    fn: Value
    tp: Value


def counts(data: Summary) -> Counts:
    return Counts(*np.moveaxis(data.tally_of_labels(), -1, 0))


@metric("binary", better="higher", range=(0, 1), undefined=_NONE_SELECTED)
def precision(data: Summary) -> Value:
    """The share of predicted positives that are positive."""
    _, fp, _, tp = counts(data)
    return data.share(tp, tp + fp, _NONE_SELECTED)


@metric("binary", better="higher", range=(0, 1), undefined=_NO_POSITIVES)
def recall(data: Summary) -> Value:
    """The share of positives that are predicted positive (sensitivity)."""
    _, _, fn, tp = counts(data)
    return data.share(tp, tp + fn, _NO_POSITIVES)


@metric("binary", better="higher", range=(0, 1), undefined=_NO_NEGATIVES)
def specificity(data: Summary) -> Value:
    """The share of negatives that are predicted negative."""
    tn, fp, _, _ = counts(data)
    return data.share(tn, tn + fp, _NO_NEGATIVES)


@metric("binary", better="higher", range=(0, 1), undefined=_ALL_SELECTED)
def npv(data: Summary) -> Value:
    """The share of predicted negatives that are negative."""
    tn, _, fn, _ = counts(data)
    return data.share(tn, tn + fn, _ALL_SELECTED)


@metric("binary", better="higher", range=(0, 1), undefined=_NEITHER)
def fbeta(data: Summary, beta: Positive) -> Value:
    """The harmonic mean of precision and recall, with recall counting beta² times as much."""
    _, fp, fn, tp = counts(data)
    hits = (1 + beta**2) * tp
    data.rests_on(tp + fp + fn, discrete=True)
    return hits / (hits + beta**2 * fn + fp)


@metric("binary", better="higher", range=(0, 1), undefined=_NEITHER)
def f1(data: Summary) -> Value:
    """The harmonic mean of precision and recall."""
    return fbeta(data, beta=1)


@metric("binary", better="higher", range=(0, 1), undefined=_NEITHER)
def jaccard(data: Summary) -> Value:
    """Of the rows that are positive or predicted so, the share that are both (intersection over union)."""
    _, fp, fn, tp = counts(data)
    return data.share(tp, tp + fp + fn, _NEITHER)


@metric("binary", better="lower", range=(0, 1), undefined=_NO_NEGATIVES)
def false_positive_rate(data: Summary) -> Value:
    """The share of negatives that are predicted positive (Type I errors)."""
    return 1 - specificity(data)


@metric("binary", better="lower", range=(0, 1), undefined=_NO_POSITIVES)
def false_negative_rate(data: Summary) -> Value:
    """The share of positives that are predicted negative (Type II errors)."""
    return 1 - recall(data)


@metric("binary", range=(0, 1))
def selection_rate(data: Summary) -> Value:
    """The share of rows that are predicted positive."""
    return data.share(data.total(data.prediction == 1), data.total())


@metric("binary", range=(0, 1))
def negative_rate(data: Summary) -> Value:
    """The share of rows that are predicted negative, such as the loans that are approved: 1 − selection_rate."""
    return 1 - selection_rate(data)


@metric("binary", uses="score", interval=False)
def threshold(data: Summary) -> Value:
    """The score at which the model's labels change, in its own units. With a rule, the one that was chosen."""
    if "score" not in data.roles.terms:
        raise NotApplicableError("the model gives labels, not scores")
    data.prediction  # noqa: B018 (refuses scores that have no threshold)
    return np.full(data.shape, data.roles.threshold)


def _count(data: Summary, rows: Value) -> Value:
    data.rests_on(data.total(), discrete=True, scale=data.total())
    return rows


@metric("binary", better="higher", range=(0, None))
def true_positives(data: Summary) -> Value:
    """Positives that are predicted positive. With weights, the sum of theirs."""
    return _count(data, counts(data).tp)


@metric("binary", better="higher", range=(0, None))
def true_negatives(data: Summary) -> Value:
    """Negatives that are predicted negative. With weights, the sum of theirs."""
    return _count(data, counts(data).tn)


@metric("binary", better="lower", range=(0, None))
def false_positives(data: Summary) -> Value:
    """Negatives that are predicted positive. With weights, the sum of theirs."""
    return _count(data, counts(data).fp)


@metric("binary", better="lower", range=(0, None))
def false_negatives(data: Summary) -> Value:
    """Positives that are predicted negative. With weights, the sum of theirs."""
    return _count(data, counts(data).fn)


@metric("binary", better="lower")
def cost(
    data: Summary,
    fp: NumberOrColumn = 0.0,
    fn: NumberOrColumn = 0.0,
    tp: NumberOrColumn = 0.0,
    tn: NumberOrColumn = 0.0,
) -> Value:
    """The mean cost of a row. Each outcome costs a number, or the row's value in a column."""
    if not any(isinstance(each, Term) or each for each in (fp, fn, tp, tn)):
        raise NotApplicableError("nothing has a cost; write for example cost(fp=1, fn=5)", refuse_as=ConfigError)
    actual = data.target == 1
    predicted = data.prediction == 1
    right = apply(np.where, actual, tp, tn)
    wrong = apply(np.where, actual, fn, fp)
    data.rests_on(data.total(), discrete=True, scale=_typical_stake(data, wrong - right))
    return data.mean(apply(np.where, actual == predicted, right, wrong))


def _typical_stake(data: Summary, stake: Term) -> Value:
    """What one more error adds to the variance for what it adds to the mean: the costlier errors count for more."""
    return np.nan_to_num(data.mean(abs(stake) ** 3) / data.mean(np.square(stake)))


@metric("binary", better="higher", range=(0, 1), undefined="the target has only one class")
def balanced_accuracy(data: Summary) -> Value:
    """Mean recall over the classes that occur in the target."""
    data.undefined_where(data.confusion.actual.min(axis=-1) == 0, "the target has only one class")
    return mean_recall(data)
