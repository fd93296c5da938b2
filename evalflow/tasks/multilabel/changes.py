"""How each tag's F1 differs from the baseline's. An average over many tags can hide that a few have broken."""

from dataclasses import dataclass

import numpy as np

from evalflow.engine.replicates import FULL, LEFT_OUT, effective_count
from evalflow.engine.summary import Confusion, Summary
from evalflow.engine.terms import Array
from evalflow.intervals.distributions import Limits, critical, score_limits
from evalflow.intervals.jackknife import Deviations
from evalflow.tasks.classification.rates import F1

FEWEST_TAG_ROWS = 10  # that have a tag; with fewer, its F1 jumps about too much to be worth a look


@dataclass(frozen=True)
class TagChanges:
    """Of the tags that have enough rows."""

    positions: Array
    difference: Array
    error: Array
    df: Array
    one_row_effect: Array

    def limits(self, alpha: float) -> Limits:
        return score_limits(self.difference, self.error, self.one_row_effect, critical(alpha, self.df))


def changes_in_f1(counts: Confusion, baseline: Confusion, data: Summary) -> TagChanges | None:
    """The counts are by replicate, of the whole dataset. None without intervals, or if every tag is rare."""
    positions = np.flatnonzero(effective_count(counts.actual)[0] >= FEWEST_TAG_ROWS)
    if data.grouping.bucket is None or not len(positions):
        return None
    differences = (F1.or_zero(counts) - F1.or_zero(baseline))[:, 0, positions]
    spreads = [
        Deviations.of_replicates(each[LEFT_OUT], each[FULL], data.occupied, data.grouping.time_layout).spread
        for each in differences.T[..., None]
    ]
    trials = np.fmin(effective_count(F1.out_of(counts)), effective_count(F1.out_of(baseline)))[0]
    return TagChanges(
        positions=positions,
        difference=differences[FULL],
        error=np.concatenate([each.error for each in spreads]),
        df=np.concatenate([np.maximum(each.blocks - 1, 1) for each in spreads]),
        one_row_effect=1 / trials[positions],
    )
