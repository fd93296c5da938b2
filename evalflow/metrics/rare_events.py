"""Counts that are nearly all 0. Their rows vary little, but a few more events would move every metric a long way."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value

MOST_UNSEEN = 3.7  # the exact upper 95% limit of a Poisson count of 0


def one_event(data: Summary) -> Value:
    """How far one more event moves the target's mean."""
    if "exposure" in data.roles.terms:
        return data.mean(1 / data.roles["exposure"]) / data.rows
    return 1 / data.effective_rows


def unseen_mean(data: Summary) -> Value:
    """How much the events that the sample may have missed would add to the target's mean; 0 unless it is a count.

    From four rows with events up, their own spread shows that.
    """
    if not data.roles.counts_events:
        return 0.0
    seen = data.mean(data.target > 0) * data.effective_rows
    return np.maximum(MOST_UNSEEN - seen, 0) * one_event(data)
