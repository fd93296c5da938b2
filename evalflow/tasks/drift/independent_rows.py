"""Whether a column has drifted, if rows are independent.

No one test sees every breakage: Kolmogorov and Smirnov's is blind to nulls, and to a few wild values. So a column gets
several, and its p-value is the smallest times their number (Bonferroni). With weights, each test takes the number of
equal rows that would be as informative for what it looks at.
"""

from collections.abc import Iterator

import numpy as np

from evalflow.engine.terms import Array
from evalflow.intervals.significance import Significance
from evalflow.tasks.drift.distributions import MISSING, Aspect, BinTotals, Distributions, DriftEvidence
from evalflow.tasks.drift.tails import fisher_p, pearson_p

_MOST_TESTED_BINS = 100  # the commonest; each further one would weaken the tests of the others
_LEAST_EXPECTED = 10  # rows in a bin, for the far tail of the chi-square distribution to hold
_RARE = 2.5  # rows; a level that was seen once or twice might as well have gone unseen


def evidence_of_rows(found: Distributions) -> DriftEvidence:
    p_values = list(_p_values(found))
    if not p_values:
        return DriftEvidence(Significance(1.0))
    p, aspect = min(p_values, key=lambda each: each[0])
    return DriftEvidence(Significance(min(p * len(p_values), 1.0)), aspect)


def _p_values(found: Distributions) -> Iterator[tuple[float, Aspect]]:
    if found.today.weight[MISSING] or found.reference.weight[MISSING]:
        yield float(_of_each_share(found.today, found.reference, np.array([MISSING]))[0]), "missing"
    today = found.today.present
    reference = found.reference.present
    if not (today.weight.any() and reference.weight.any()):
        return
    # Today's and the reference's rows count alike here, so that the choice of bins favours no outcome.
    pooled = today.shares * today.effective_rows + reference.shares * reference.effective_rows
    filled = np.count_nonzero(pooled)
    if filled < 2:
        return

    tested = np.argsort(-pooled, kind="stable")[: min(filled, _MOST_TESTED_BINS)]
    of_bins = _of_each_share(today, reference, tested)
    is_unseen = found.is_unseen[tested[of_bins.argmin()]]
    # Of two bins, the one's test is the other's.
    yield float(of_bins.min()) * (len(tested) if filled > 2 else 1), "unseen" if is_unseen else "shape"
    if found.numbers:
        yield _kolmogorov_smirnov(found.numbers.largest_gap, today, reference), "shape"
    elif filled > 2:
        yield _of_new_levels(today, reference), "unseen"
    if (p := _pearson(today, reference, pooled)) is not None:
        yield p, "shape"


def _of_each_share(today: BinTotals, reference: BinTotals, bins: Array) -> Array:
    """Fisher's two-sided test for each of these bins, against all the others."""
    effect = _design_effect(today, reference)[bins]
    own_rows = today.effective_rows / effect
    other_rows = reference.effective_rows / effect
    own = today.shares[bins] * own_rows
    other = reference.shares[bins] * other_rows
    more = fisher_p(own, own_rows, other, other_rows)
    # A bin may end on one of the reference's own rows, which is then no sign of how likely the bin is.
    fewer = fisher_p(np.maximum(other - 1, 0), other_rows, own, own_rows)
    return np.asarray(2 * np.minimum(more, fewer))


def _variance_of_share(share: Array, share_of_squares: Array) -> Array:
    """Of a weighted share, times the effective number of rows. With equal weights it is share × (1 − share)."""
    return np.asarray((1 - share) ** 2 * share_of_squares + share**2 * (1 - share_of_squares))


def _design_effect(today: BinTotals, reference: BinTotals) -> Array:
    """By bin: how much less the rows tell of its share than Kish's number says, because its own rows are heavy."""
    effect = np.ones(len(today.weight))
    for totals in (today, reference):
        share = totals.shares
        variance = _variance_of_share(share, totals.squares / totals.squares.sum())
        effect = np.fmax(effect, np.where(share < 1, variance / (share * (1 - share)), 1))
    return effect


def _kolmogorov_smirnov(gap: float, today: BinTotals, reference: BinTotals) -> float:
    """The first term of the limiting distribution, which is never less than the whole."""
    variance = 0.0
    for totals in (today, reference):
        at_edges = _variance_of_share(np.cumsum(totals.shares), np.cumsum(totals.squares) / totals.squares.sum())
        variance += max(float(at_edges.max()), 0.25) / float(totals.effective_rows)
    return float(2 * np.exp(-(gap**2) / (2 * variance)))


def _of_new_levels(today: BinTotals, reference: BinTotals) -> float:
    """Whether more rows have a new level than the reference's rare levels lead one to expect (Good and Turing)."""
    is_new = reference.weight == 0
    is_rare = reference.rows_in_each < _RARE
    own = today.weight[is_new].sum() / today.weight.sum()
    other = reference.weight[is_rare].sum() / reference.weight.sum()
    effect = _design_effect(*(each.joined(is_rare.astype(np.intp)) for each in (today, reference)))[-1]
    own_rows = today.effective_rows / effect
    other_rows = reference.effective_rows / effect
    return float(fisher_p(own * own_rows, own_rows, other * other_rows, other_rows))


def _pearson(today: BinTotals, reference: BinTotals, pooled: Array) -> float | None:
    """For a change that is spread over many bins. Small bins are left out. None if fewer than three remain."""
    share = pooled / pooled.sum()
    is_large = share * min(today.effective_rows, reference.effective_rows) >= _LEAST_EXPECTED
    if (bins := np.count_nonzero(is_large)) < 3:
        return None
    variance = share * _design_effect(today, reference) * (1 / today.effective_rows + 1 / reference.effective_rows)
    statistic = np.sum((today.shares - reference.shares)[is_large] ** 2 / variance[is_large])
    # Bins that hold all rows lose a degree of freedom, as their shares add up to 1.
    return pearson_p(float(statistic), int(bins) - int(bins == np.count_nonzero(share)))
