"""Metrics of predicted quantiles and intervals.

Quantiles are scored as they are given. Sorting crossed ones can only lower the sum of their pinball losses
(Chernozhukov, Fernández-Val and Galichon, 2010), so crossing never earns a better score.
"""

import numpy as np

from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.metrics.definition import Share, metric
from evalflow.metrics.ids import MetricId
from evalflow.metrics.rare_events import MOST_UNSEEN
from evalflow.tasks.regression.outputs import common_interval, common_quantiles, interval_at, level_of, quantile_at


@metric("regression", ideal="level", range=(0, 1))
def coverage(data: Summary, level: Share | None = None) -> Value:
    """The share of targets within the central prediction interval of that `level`, ends included.

    A model with one interval needs no `level`. In a comparison, nearer to the level is better. A row whose ends are
    crossed is not covered.
    """
    lower, upper = interval_at(data.roles, level)
    inside = (lower <= data.target) & (data.target <= upper)
    return data.share(data.total(inside), data.total())


@metric("regression", better="lower", range=(0, None))
def interval_width(data: Summary, level: Share | None = None) -> Value:
    """Mean of |upper − lower| for the central prediction interval of that `level`.

    An interval that is too narrow scores well, so gate `coverage` too, or `interval_score` instead.
    """
    lower, upper = common_interval(data.roles, level)
    return data.mean(abs(upper - lower))


@metric("regression", better="lower", range=(0, None))
def interval_score(data: Summary, level: Share | None = None) -> Value:
    """Winkler's score: the interval's mean width, plus 2 / (1 − `level`) for each unit that the target lies outside."""
    lower, upper = common_interval(data.roles, level)
    share_outside = 1 - level_of(data.roles, level)
    outside = np.maximum(lower - data.target, 0) + np.maximum(data.target - upper, 0)
    # A sample with hardly a miss does not show what one costs. With normal errors, that is about width / √share.
    trials = data.roles.independent_rows(data) if data.roles.independent_rows else data.effective_rows
    unseen_misses = np.maximum(MOST_UNSEEN / trials - data.mean(outside > 0), 0)
    data.widen(above=unseen_misses * interval_width(data, level) / np.sqrt(share_outside))
    return data.mean(upper - lower + 2 / share_outside * outside)


@metric("regression", better="lower", range=(0, None))
def pinball(data: Summary, quantile: Share = 0.5) -> Value:
    """Mean loss of a predicted quantile: `quantile` for each unit too low, 1 − `quantile` for each too high.

    It scores that quantile's column; `lower` and `upper` at the level 0.8 are the quantiles 0.1 and 0.9. The prediction
    stands for any quantile where no model has quantiles or an interval, and otherwise for the median only.
    """
    return data.mean(pinball_of_rows(data, quantile, quantile_at(data.roles, quantile)))


@metric("regression", better="lower", range=(0, None))
def crps(data: Summary) -> Value:
    """The continuous ranked probability score, from the quantiles: twice the mean of their pinball losses.

    It is in the target's units. All models must give the same quantiles.
    """
    return data.mean(crps_of_rows(data))


@metric("regression", better="lower", range=(0, None), undefined="every target is 0")
def weighted_quantile_loss(data: Summary, quantile: Share | None = None) -> Value:
    """2 Σ pinball loss / Σ |target|, as in GluonTS: of one `quantile`, or else the mean over the model's quantiles."""
    loss = crps(data) if quantile is None else 2 * pinball(data, quantile)
    return loss / data.mean(abs(data.target))


def check_applies(metric_id: MetricId, roles: Roles) -> None:
    """Raises NotApplicableError if the model lacks the quantiles that the metric reads."""
    asked = metric_id.metric
    level = metric_id.arguments.get("level")
    share = metric_id.arguments.get("quantile")
    if asked is coverage and level:
        interval_at(roles, level)
    elif asked in (interval_width, interval_score):
        common_interval(roles, level)
    elif asked in (pinball, weighted_quantile_loss) and share:
        quantile_at(roles, share)
    elif asked in (crps, weighted_quantile_loss):
        common_quantiles(roles)


def crps_of_rows(data: RowTerms) -> Term:
    losses = [pinball_of_rows(data, share, predicted) for share, predicted in common_quantiles(data.roles).items()]
    crps: Term = _total(losses) * (2 / len(losses))
    return crps


def pinball_of_rows(data: RowTerms, share: float, predicted: Term) -> Term:
    return apply(_tilted, predicted - data.target, share)


def _tilted(error: Array, share: float) -> Array:
    return np.asarray(np.maximum(-share * error, (1 - share) * error))


def _total(terms: list[Term]) -> Term:
    """By halves: a chain of additions would be a term as deep as there are quantiles."""
    half = len(terms) // 2
    return _total(terms[:half]) + _total(terms[half:]) if half else terms[0]
