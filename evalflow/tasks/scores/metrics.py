"""Metrics of scores. Each points the way of the score that `of` names."""

import numpy as np

from evalflow.core.columns import model_column
from evalflow.engine.occupancy import units_filling
from evalflow.engine.replicates import FULL, effective_count
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.intervals.distributions import score_limits
from evalflow.metrics import quantiles
from evalflow.metrics.definition import SHARED, Count, Share, metric
from evalflow.tasks.scores.keys import role_of
from evalflow.tasks.scores.scales import score_roles, score_values

_FEW_DISAGREEMENTS = 10  # of a judge with the grades; fewer do not show how large the next one would be
# Where no miss was seen, a score interval leaves room for four. The judge's own noise widens it too, so three suffice.
_RULE_OF_THREE = 3 / 4
_MOST_DEVIATIONS = 5  # of the judge's score, that one miss may span; or another model's outlier would set the scale


@metric(SHARED, better="argument")
def mean(data: Summary, of: str) -> Value:
    """The mean of a score.

    Of one that is 0 or 1, it is the share of 1s, with a binomial interval.
    """
    values = score_values(data, of)
    scale = score_roles(data).scales[of]
    data.lies_within(*scale.range)
    if not (scale.is_partial or scale.is_binary):
        return data.mean(values)
    scored = data.total(is_graded(values) if scale.is_partial else None)
    total = data.total(or_zero(values) if scale.is_partial else values)
    data.undefined_where(scored <= 0, f"no row has a {of}")
    data.rests_on(scored, discrete=scale.is_binary)
    return total / scored


@metric(SHARED, better="argument")
def quantile(data: Summary, of: str, q: Share) -> Value:
    """The lowest value of a score that has at least the share `q` of the rows at or below it.

    Its interval holds in the tail: where the rows are too few to bound it, it has no limit on that side.
    """
    return quantiles.quantile(data, score_values(data, of), q)


@metric(SHARED, better="argument", range=(0, 1), exempt=["repeated_rows"])
def pass_at(data: Summary, of: str, k: Count) -> Value:
    """The chance that at least one of `k` samples has a score of 1, averaged over the clusters.

    It is the unbiased estimate from all of a cluster's samples (Chen and others, 2021). A slice takes only its own.
    """
    samples = data.cluster_total()
    passes = data.cluster_total(Term(model_column(score_roles(data).model, role_of(of))))
    cluster = data.settings["cluster"]
    data.undefined_where(data.total(samples < k) > 0, f"some {cluster!r} has fewer than {k} samples in this slice")
    # Each sample carries an equal part of its cluster, so every cluster counts once.
    return data.share(data.total(apply(_chance_of_a_pass, samples, passes, k) / samples), data.total(1 / samples))


def _chance_of_a_pass(samples: Array, passes: Array, k: int) -> Array:
    """1 − C(samples − passes, k) / C(samples, k), as a product that cannot overflow."""
    all_fail = np.ones(len(samples))
    for drawn in range(k):
        all_fail *= np.maximum(samples - passes - drawn, 0) / np.maximum(samples - drawn, 1)
    return 1 - all_fail


@metric(SHARED, better="argument")
def corrected_mean(data: Summary, of: str, by: str) -> Value:
    """The mean of the true grades `by`, which only a random part of the rows has, with the help of a judge's score.

    It is the judge's mean on all rows, plus the mean of `by` − `of` on the graded ones: prediction-powered inference
    (Angelopoulos and others, 2023). It has no bias, however poor the judge is.
    """
    judge = score_values(data, of)
    grades = score_values(data, by)
    graded = data.total(is_graded(grades))
    graded_buckets = np.count_nonzero(data.replicates.sums_by_bucket()[-1][..., 0], axis=0)
    data.undefined_where(graded <= 0, f"no row has a {by}")
    data.rests_on(graded)

    misses = or_zero(grades - judge)
    correction = data.total(misses) / graded
    _allow_for_unseen_misses(data, misses, graded, graded_buckets, scores=(of, by))
    return data.mean(judge) + correction


def is_graded(grades: Term) -> Term:
    graded: Term = ~np.isnan(grades)
    return graded


def or_zero(values: Term) -> Term:
    return apply(np.where, is_graded(values), values, 0.0)


def _allow_for_unseen_misses(
    data: Summary, misses: Term, graded: Value, buckets: Array, scores: tuple[str, str]
) -> None:
    """A judge that agrees with nearly every grade may still miss on other rows, by as much as the whole scale.

    So the interval is at least the score interval of so few misses.
    """
    scales = [score_roles(data).scales[score] for score in scores]
    is_binary = all(scale.is_binary for scale in scales)
    width: Value = 1
    if not is_binary:
        widest = max(scale.highest for scale in scales) - min(scale.lowest for scale in scales)
        width = np.fmin(widest, _MOST_DEVIATIONS * np.sqrt(data.variance(score_values(data, scores[0]))[FULL]))
    correction, mean_square, share_missed = (
        (data.total(term) / graded)[FULL] for term in (misses, np.square(misses), misses != 0)
    )
    trials = effective_count(graded)
    error = np.sqrt(np.maximum(mean_square - correction**2, 0) / trials)
    is_seldom = is_binary | (share_missed * trials < np.minimum(_FEW_DISAGREEMENTS, trials / 2))
    if data.grouping.unit == "cluster":  # where no miss was seen, the next may be a whole cluster's
        trials = np.where(share_missed > 0, trials, np.fmin(trials, units_filling(buckets, data.grouping.buckets)))
    low, high = score_limits(correction, error, _RULE_OF_THREE * width / trials, np.asarray(2.0))
    data.span(below=np.where(is_seldom, correction - low, 0), above=np.where(is_seldom, high - correction, 0))
    data.remarks.is_near_normal = is_binary  # 0 and 1 have no long tail
