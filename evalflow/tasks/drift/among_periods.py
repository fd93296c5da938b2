"""Whether a column has drifted further than the reference's own periods do.

Each period is held against the other periods, and today against all of them, by the squared Hellinger distance over
the column's bins. So that columns can be ranked together, a distance becomes a score: its logarithm, standardised.
Today and the periods are treated alike, so today's rank among them is a p-value whatever the constants below.
They decide only what is caught, and were chosen on the days of nycflights13.
"""

from collections.abc import Hashable

import numpy as np

from evalflow.engine.terms import Array
from evalflow.errors import counted
from evalflow.intervals.significance import Significance
from evalflow.tasks.drift.distributions import MISSING, Aspect, BinTotals, Distributions, DriftEvidence
from evalflow.tasks.drift.periods import FEWEST_PERIODS

_MOST_BINS = 30  # the commonest levels; the others count as one, or their noise would drown the rest
_UNSEEN = MISSING - 1  # the place of that bin in a table
_TODAY = -1  # and that of today's row
# A period with less than this share of the usual rows, such as a cut-off first day, would be the oddest by noise alone.
_SCRAP = 0.25
# The least standard deviations of a logarithm. Without them, a trifle would stand out in a column that hardly varies.
_LEAST_SPREAD = 0.2
_LEAST_SPREAD_OF_A_BIN = 0.4  # a single bin is often empty in nearly every period
_DIGITS = 12  # what is drawn or ranked is rounded, so that the order in which weights were summed changes nothing


def rank_among_periods(found: Distributions, by_period: BinTotals, subject: Hashable, seed: int) -> DriftEvidence | str:
    """Or why that cannot be done."""
    rows_today = float(found.today.effective_rows)
    rows = by_period.effective_rows[:-1]
    usual_rows = min(rows_today, float(np.median(rows[rows > 0])) if rows.any() else np.inf)
    is_usable = rows >= _SCRAP * usual_rows
    if (usable := int(is_usable.sum())) < FEWEST_PERIODS:
        return f"the reference has this slice in {counted(usable, 'period')}, and {FEWEST_PERIODS} are needed"

    table = _table(found.today.weight, by_period.weight)
    everything = table[:_TODAY].sum(axis=0)
    periods = table[: len(rows)][is_usable]
    others = _shares(np.vstack([np.maximum(everything - periods, 0), everything]))
    noisy = _as_noisy_as_today(_shares(periods), rows[is_usable], rows_today, seed)
    by_aspect = _scores(np.vstack([noisy, _shares(table[_TODAY])]), others, usual_rows, rows_today)

    scores = np.max(list(by_aspect.values()), axis=0)
    of_periods = np.full(len(rows), np.nan)
    of_periods[is_usable] = scores[:_TODAY]
    aspect = max(by_aspect, key=lambda each: by_aspect[each][_TODAY])
    return DriftEvidence(Significance.ranked(float(scores[_TODAY]), of_periods, subject), aspect)


def _table(today: Array, by_period: Array) -> Array:
    """The weight of each period and then of today: in the common bins, the other bins, unseen and missing.

    What is unseen for a period is what no other period has.
    """
    weights = np.vstack([by_period, today])
    present = weights[:, :MISSING]
    is_in_period = present > 0
    is_in_period[_TODAY] = False
    is_in_others = is_in_period.sum(axis=0) > is_in_period
    seen = np.where(is_in_others, present, 0)
    by_size = np.argsort(-seen.sum(axis=0), kind="stable")
    rest = seen[:, by_size[_MOST_BINS:]].sum(axis=1)
    unseen = (present - seen).sum(axis=1)
    return np.column_stack([seen[:, by_size[:_MOST_BINS]], rest, unseen, weights[:, MISSING]])


def _shares(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _as_noisy_as_today(shares: Array, rows: Array, rows_today: float, seed: int) -> Array:
    """Fewer rows stray further by chance. So a period that has more than today is drawn again."""
    is_larger = rows > rows_today * 1.001  # by more than rounding
    # The variance of a share goes as 1 / rows, and a draw of so many adds what is lacking.
    draws = 1 / (1 / rows_today - 1 / rows[is_larger])
    chances = np.round(shares[is_larger], _DIGITS) * (1 - 100 * 10.0**-_DIGITS)  # their sum may not pass 1
    drawn = np.random.default_rng(seed).multinomial(np.ceil(draws.astype(np.float32)).astype(np.int64), chances)
    noisy = shares.copy()
    noisy[is_larger] = _shares(drawn)
    return noisy


def _scores(shares: Array, others: Array, usual_rows: float, rows_today: float) -> dict[Aspect | None, Array]:
    """Of the whole distance, and of the two bins in which a small share already means a breakage."""
    by_bin = (np.sqrt(shares) - np.sqrt(others)) ** 2 / 2
    distances = by_bin.sum(axis=1)
    noise_of_one_row = (np.count_nonzero(others[_TODAY]) - 1) / 8  # chance adds this, divided by the rows
    # In a column whose periods differ widely, such as the weather, some have rare values too.
    between_periods = max(float(np.median(distances)) - noise_of_one_row / usual_rows, 0)
    # If today has more rows than the periods, it gets the noise that it lacks, but no more than most periods show.
    lacking = noise_of_one_row * (1 / usual_rows - 1 / rows_today)
    distances[_TODAY] += min(lacking, np.sort(distances[:_TODAY])[len(distances) // 4])
    half_a_row = 1 / (4 * usual_rows)  # keeps the logarithm of an empty bin finite
    scores: dict[Aspect | None, Array] = {None: _standardised(distances + half_a_row, _LEAST_SPREAD)}
    of_bins: dict[Aspect, Array] = {"missing": by_bin[:, MISSING], "unseen": by_bin[:, _UNSEEN]}
    for aspect, of_bin in of_bins.items():
        if of_bin.any():
            scores[aspect] = _standardised(of_bin + half_a_row + between_periods, _LEAST_SPREAD_OF_A_BIN)
    return scores


def _standardised(distances: Array, least_spread: float) -> Array:
    logarithms = np.log(distances)
    return np.asarray(np.round((logarithms - logarithms.mean()) / max(logarithms.std(), least_spread), 9))
