"""Metrics of any task."""

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value
from evalflow.metrics.definition import SHARED, metric


@metric(SHARED, range=(0, None), uses="nothing", interval=False, exempt=["repeated_rows"])
def rows(data: Summary) -> Value:
    """The number of rows evaluated, whatever their weights."""
    return data.rows
