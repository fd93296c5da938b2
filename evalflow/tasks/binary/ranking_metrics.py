"""Metrics of how well scores order the rows."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from evalflow.engine.replicates import FULL
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value, apply
from evalflow.metrics.definition import metric
from evalflow.metrics.formulas import arms_as_slope
from evalflow.tasks.classification.scoring import NEGATIVES_BELOW

_ONE_CLASS = "the target has only one class"
_NO_POSITIVES = "there are no positives"
_RECALL = Step.true_positives / Step.positives
_FALSE_POSITIVE_RATE = Step.false_positives / Step.negatives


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
    precision = Step.true_positives / (Step.true_positives + Step.false_positives)
    return data.mean_over_positives(precision, data.score, data.target == 1)


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_ONE_CLASS)
def ks(data: Summary) -> Value:
    """Kolmogorov-Smirnov: the most by which the true positive rate exceeds the false positive rate at any threshold.

    It is one-sided, so scores that rank the classes the wrong way round get about 0.
    """
    negatives, positives = _class_totals(data)
    threshold = data.peak(_RECALL - _FALSE_POSITIVE_RATE, data.score, data.target == 1).score
    false_positives, true_positives = _selected(data, threshold)
    # The best of many thresholds flatters the model, by an amount that falls as rows^(−2/3) (Chernoff's rate).
    data.widen(below=0.45 * (2 / data.remarks.trials) ** (2 / 3))
    return true_positives / positives - false_positives / negatives


def _selected(data: Summary, threshold: Value) -> tuple[Value, Value]:
    """The false and the true positives at each slice's own threshold."""
    totals = data.tally(data.target, 2, data.score >= data.per_row(threshold))
    return totals[..., 0], totals[..., 1]


def _best_recall(data: Summary, slack: Callable[[Any, Any, Any], Any], spread: Callable[[Any, Any, Any], Any]) -> Value:
    """The highest recall among thresholds whose `slack` is not negative.

    Both functions take (false positives, true positives, negatives), counted in rows; `spread` is the standard error
    of `slack`. Noise in the slack moves the threshold along the curve, and the interval allows for that.
    """
    negatives, positives = _class_totals(data, need_negatives=False)
    rows = data.step_rows / (Step.positives + Step.negatives)
    at_step = Step.false_positives * rows, Step.true_positives * rows, Step.negatives * rows
    low, best, high = (
        data.peak(
            apply(np.where, slack(*at_step) + errors * spread(*at_step) >= -1e-12, _RECALL, -np.inf),
            data.score,
            data.target == 1,
        )
        for errors in (-2, 0, 2)
    )
    false_positives, true_positives = _selected(data, best.score)
    at_best = [each * data.rows / (positives + negatives) for each in (false_positives, true_positives, negatives)]
    recall = true_positives / positives
    noise = np.nan_to_num((slack(*at_best) - slack(*at_best)[FULL]) / spread(*at_best)[FULL])
    below = recall[FULL] - np.maximum(low.value, 0)
    above = np.maximum(high.value, 0) - recall[FULL]
    return recall + noise * arms_as_slope(data, below, above, moves=true_positives[FULL] > 0)


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_NO_POSITIVES)
def recall_at_precision(data: Summary, precision: Annotated[float, Field(gt=0, le=1)]) -> Value:
    """The highest recall of any threshold whose precision is at least `precision`; 0 if there is none."""
    return _best_recall(
        data, lambda fp, tp, _: tp / (tp + fp) - precision, lambda fp, tp, _: _standard_error(precision, tp + fp)
    )


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_ONE_CLASS)
def recall_at_fpr(data: Summary, fpr: Annotated[float, Field(ge=0, lt=1)]) -> Value:
    """The highest recall of any threshold whose false positive rate is at most `fpr`."""
    _class_totals(data)
    return _best_recall(
        data, lambda fp, _, negatives: fpr - fp / negatives, lambda _, __, negatives: _standard_error(fpr, negatives)
    )


def _standard_error(share: float, rows: Any) -> Any:
    return np.sqrt(share * (1 - share) / rows + 1 / rows**2)
