"""What the metrics of probabilities share, for two classes and for many."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from evalflow.engine.replicates import FULL, SQUARED
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value, apply
from evalflow.metrics.definition import Metric, Parameter
from evalflow.metrics.formulas import EPSILON

Bins = Annotated[int, Field(ge=1, le=100)]
# Rows of which so many were due are missed by one sample in 20 (Hanley and Lippman-Hand, 1983).
RULE_OF_THREE = 3
# At a positive's score, the share of negatives that it beats. Its mean over the positives is the ROC AUC.
NEGATIVES_BELOW = 1 - (Step.false_positives - Step.tied_negatives / 2) / Step.negatives
# Its mean over the positives is the average precision.
PRECISION_AT_STEP = Step.true_positives / (Step.true_positives + Step.false_positives)
_THRESHOLD = Parameter("threshold", "threshold", float, None)


def with_threshold(metric: Metric) -> Sequence[Parameter]:
    """Every metric on predicted labels also takes the threshold that makes them."""
    own = metric.own_parameters
    takes_threshold = metric.uses == "prediction" and all(each.name != "threshold" for each in own)
    return (*own, _THRESHOLD) if takes_threshold else own


def mean_log_loss(data: Summary, of_true_class: Term, rare_rows: Value = np.inf) -> Value:
    loss = -data.mean(np.log(apply(np.clip, of_true_class, EPSILON, 1 - EPSILON)))
    data.rests_on_events(1 / data.effective_rows)  # the total of a difference is a log likelihood ratio
    return allow_for_unseen_rows(data, loss, np.log(data.rows + 1), rare_rows)


def allow_for_unseen_rows(data: Summary, loss: Value, loss_of_one: Value, rare_rows: Value = np.inf) -> Value:
    """A sample can miss rows that were due by the rule of three, and they would carry the largest losses.

    They are confident errors, where the losses seen add up to less than three such; or the rows of a rare class.
    """
    rows = data.effective_rows
    seen = np.minimum(loss * rows, rare_rows)
    data.widen(above=np.maximum(RULE_OF_THREE - seen, 0) * loss_of_one / rows)
    return loss


def calibration_error(data: Summary, probability: Term, stored: Term, outcome: Term, bins: int) -> Value:
    """`stored` is the probability in the data's own precision, which decides its bin."""
    bin_ = apply(_bin_of, stored, bins)
    weights = data.tally(bin_, bins)
    misses = data.tally(bin_, bins, outcome - probability)
    # What a calibrated model would show: each bin's miss is about normal, with the variance of its outcomes.
    variances = data.tally(bin_, bins, np.square(outcome - probability))[SQUARED]
    by_chance = np.sqrt(2 / np.pi * variances)  # the mean size of a normal variable
    data.widen(below=by_chance.sum(axis=-1) / weights[FULL].sum(axis=-1))
    data.rests_on(data.total())
    return abs(misses).sum(axis=-1) / weights.sum(axis=-1)


def _bin_of(probability: Value, bins: int) -> Value:
    """A value on an edge stays below it, though a float32 0.1 is a hair above 0.1, and 0.28 × 25 a hair above 7."""
    lowered = probability.astype(np.float64) * (1 - float(np.finfo(probability.dtype).eps))
    return np.clip(np.ceil(lowered * bins - 1e-9) - 1, 0, bins - 1)
