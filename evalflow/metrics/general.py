"""Metrics of any task."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value, apply
from evalflow.metrics.definition import SHARED, metric

_ALL_LATER = "every row is dated after the run date"


@metric(SHARED, range=(0, None), uses="nothing", interval=False, exempt=["repeated_rows"])
def rows(data: Summary) -> Value:
    """The number of rows evaluated, whatever their weights. Those that await their target count only in monitoring."""
    return data.rows


@metric(SHARED, better="lower", range=(0, None), uses="nothing", interval=False, undefined=_ALL_LATER)
def age_days(data: Summary) -> Value:
    """The days from the date of the latest row to the run date. It needs `time`.

    Rows dated after the run date are passed over, so that one mistyped year cannot hide a stale file.
    """
    age = data.roles["age"]
    return 0 - data.maximum(apply(np.where, age >= 0, -age, -np.inf))
