"""Values that are read off the sorted rows, such as a median. Leaving out a bucket tells little about them."""

from typing import Any

import numpy as np

from evalflow.engine.remarks import OuterLimits
from evalflow.engine.replicates import FULL
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply

_FAR_ERRORS = 5  # standard errors; enough for a lenient gate of thousands of checks
_ROUNDING = 1e-13  # of a share of the weight: a level this near the share below a value falls between two values
_ALL_ROWS = 1 - 1e-9  # the highest share to ask for, since a rounded sum may never quite reach 1


def quantile(data: Summary, values: Term, level: float) -> Value:
    """A weighted quantile; the mean of two values where the level falls between them.

    The interval is Woodruff's (1952): that of the share of rows below the quantile, read back as values.
    """

    def value_at(share: Any) -> Value:
        """The lowest value that has this share of the weight at or below it."""
        # All rows count as positives, and the scores are the negated values, as a ranking descends.
        is_reached = Step.true_positives >= share * Step.positives
        return -data.peak(apply(np.where, is_reached, Step.score, -np.inf), -values).score

    def share_error(rows: Any) -> Any:
        return np.sqrt(level * (1 - level) / rows)

    def value_off_by(standard_errors: float) -> Value:
        return value_at(np.minimum(level + standard_errors * share_error(data.step_rows), _ALL_ROWS))

    value = (value_at(level - _ROUNDING) + value_at(level + _ROUNDING)) / 2
    low = value_off_by(-2)
    high = value_off_by(2)
    lowest = value_off_by(-_FAR_ERRORS)
    highest = value_off_by(_FAR_ERRORS)

    # A replicate moves the share below the quantile by some standard errors, and so the quantile by as many slopes.
    share_below = data.mean(values <= data.per_row(value))
    moved = (share_below[FULL] - share_below) / share_error(data.rows)
    slope = arms_as_slope(data, value - low, high - value, moves=share_below[FULL] < 1)

    # Beside a gap in the values, the slope is huge. The quantiles further out still hold the value in.
    far = _FAR_ERRORS * share_error(data.rows[FULL])
    data.remarks.outer_limits = OuterLimits(
        low=np.where(far >= level, -np.inf, lowest[FULL]),
        high=np.where(far >= 1 - level, np.inf, highest[FULL]),
        holds_up_to=_FAR_ERRORS * slope[FULL],
    )
    return value + moved * slope


def arms_as_slope(data: Summary, below: Value, above: Value, *, moves: Array) -> Value:
    """The change for one standard error, from those for two in each direction, which the interval must span too."""
    data.span(below=below, above=above)
    return (below + above) / 4 * moves
