"""Metrics of how well scores order the rows."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from evalflow.engine.replicates import FULL
from evalflow.engine.step_queries import PeakState
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value, apply
from evalflow.metrics.definition import metric
from evalflow.metrics.quantiles import arms_as_slope
from evalflow.tasks.classification.scoring import NEGATIVES_BELOW, PRECISION_AT_STEP

_ONE_CLASS = "the target has only one class"
_NO_POSITIVES = "there are no positives"
_RECALL = Step.true_positives / Step.positives
_FALSE_POSITIVE_RATE = Step.false_positives / Step.negatives
_KS_BIAS = 0.45  # simulated normal scores give 0.41 to 0.49, for a true ks from 0.1 to 0.7 and 500 rows in each class
# Where scores say nothing, ks / √(1 / positives + 1 / negatives) is the maximum of a Brownian bridge (Smirnov, 1939).
_MEAN_OF_NOISE = np.sqrt(np.pi / 8)
_MOST_OF_NOISE = 1.36  # its 97.5% quantile
_ROUNDING = 1e-12  # a precision of exactly 0.8 must meet `precision=0.8`


def _class_totals(data: Summary, *, need_negatives: bool = True) -> tuple[Value, Value]:
    totals = data.tally(data.target, 2)
    negatives = totals[..., 0]
    positives = totals[..., 1]
    data.undefined_where(positives <= 0, _NO_POSITIVES)
    data.rests_on(positives)
    if need_negatives:
        data.undefined_where(negatives <= 0, "there are no negatives")
        data.rests_on(negatives)
    return negatives, positives


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_ONE_CLASS)
def roc_auc(data: Summary) -> Value:
    """The chance that a positive scores above a negative. A tie counts half."""
    _class_totals(data)
    return data.mean_over_positives(NEGATIVES_BELOW, data.score, data.target == 1)


@metric("binary", uses="score", better="higher", range=(-1, 1), undefined=_ONE_CLASS)
def gini(data: Summary) -> Value:
    """2 × roc_auc − 1."""
    return 2 * roc_auc(data) - 1


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_NO_POSITIVES)
def average_precision(data: Summary) -> Value:
    """The mean, over positives, of the precision at their score: the area under the precision-recall steps."""
    _class_totals(data, need_negatives=False)
    return data.mean_over_positives(PRECISION_AT_STEP, data.score, data.target == 1)


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_ONE_CLASS)
def ks(data: Summary) -> Value:
    """Kolmogorov-Smirnov: the most by which the true positive rate exceeds the false positive rate at any threshold.

    It is one-sided, so scores that rank the classes the wrong way round get about 0.
    """
    negatives, positives = _class_totals(data)
    threshold = data.peak(_RECALL - _FALSE_POSITIVE_RATE, data.score, data.target == 1).score
    false_positives, true_positives = _selected(data, threshold)
    value = true_positives / positives - false_positives / negatives
    data.widen(below=_bias_of_ks(value, data.remarks.trials))
    return value


def _bias_of_ks(value: Value, rarer_rows: Value) -> Value:
    """The best of many thresholds flatters the model, by an amount that falls as rows^(−2/3) (Chernoff's rate).

    The weaker the model, the flatter its peak, and the more thresholds compete. The bias is largest for pure noise.
    """
    variance = 2 / rarer_rows  # at least 1 / positives + 1 / negatives
    lowest_plausible = np.maximum(value - _MOST_OF_NOISE * np.sqrt(variance), 0)
    at_a_peak = _KS_BIAS * variance ** (2 / 3) / np.cbrt(lowest_plausible)
    return np.minimum(at_a_peak, _MEAN_OF_NOISE * np.sqrt(variance))


def _selected(data: Summary, threshold: Value) -> tuple[Value, Value]:
    """The false and the true positives at each slice's own threshold."""
    totals = data.tally(data.target, 2, data.score >= data.per_row(threshold))
    return totals[..., 0], totals[..., 1]


class _Rows(NamedTuple):
    """At a threshold, with the weights scaled to sum to the number of rows. They are terms of `Step`, or results."""

    false_positives: Any
    true_positives: Any
    negatives: Any


def _best_recall(data: Summary, slack: Callable[[_Rows], Any], standard_error: Callable[[_Rows], Any]) -> Value:
    """The highest recall among thresholds that keep a constraint, which they do if their `slack` is not negative.

    The slack's `standard_error` moves the threshold along the curve, and the interval allows for that.
    """
    negatives, positives = _class_totals(data, need_negatives=False)
    to_rows = data.step_rows / (Step.positives + Step.negatives)
    at_step = _Rows(Step.false_positives * to_rows, Step.true_positives * to_rows, Step.negatives * to_rows)

    def best_if_eased_by(standard_errors: int) -> PeakState:
        is_allowed = slack(at_step) + standard_errors * standard_error(at_step) >= -_ROUNDING
        return data.peak(apply(np.where, is_allowed, _RECALL, -np.inf), data.score, data.target == 1)

    low = best_if_eased_by(-2)
    best = best_if_eased_by(0)
    high = best_if_eased_by(2)
    false_positives, true_positives = _selected(data, best.score)
    recall = true_positives / positives
    below = recall[FULL] - np.maximum(low.value, 0)
    above = np.maximum(high.value, 0) - recall[FULL]
    slope = arms_as_slope(data, below, above, moves=true_positives[FULL] > 0)

    # A replicate moves the slack by some standard errors, and so the recall by as many slopes.
    weights = false_positives, true_positives, negatives
    at_best = _Rows(*(weight * data.rows / (positives + negatives) for weight in weights))
    moved = np.nan_to_num((slack(at_best) - slack(at_best)[FULL]) / standard_error(at_best)[FULL])
    return recall + moved * slope


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_NO_POSITIVES)
def recall_at_precision(data: Summary, precision: Annotated[float, Field(gt=0, le=1)]) -> Value:
    """The highest recall of any threshold whose precision is at least `precision`; 0 if there is none."""
    return _best_recall(
        data,
        slack=lambda at: at.true_positives / (at.true_positives + at.false_positives) - precision,
        standard_error=lambda at: _standard_error(precision, at.true_positives + at.false_positives),
    )


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_ONE_CLASS)
def recall_at_fpr(data: Summary, fpr: Annotated[float, Field(ge=0, lt=1)]) -> Value:
    """The highest recall of any threshold whose false positive rate is at most `fpr`."""
    _class_totals(data)
    return _best_recall(
        data,
        slack=lambda at: fpr - at.false_positives / at.negatives,
        standard_error=lambda at: _standard_error(fpr, at.negatives),
    )


def _standard_error(share: float, rows: Any) -> Any:
    """The binomial one, but never less than what one row is worth."""
    return np.sqrt(share * (1 - share) / rows + 1 / rows**2)
