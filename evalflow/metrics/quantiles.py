"""Values that are read off the sorted rows, such as a median. Leaving out a bucket tells little about them."""

import numpy as np

from evalflow.engine.remarks import OrderStatistics
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value

_ROUNDING = 1e-11  # of a share of the weight: a level this near the share below a value falls between two values
_ALL_ROWS = 1 - 1e-9  # the highest share to ask for, since a rounded sum may never quite reach 1
# Order statistics that are kept on each side of a quantile. With the most, an arm is too long by about 2%.
_MOST_RANKS = 128
_FEWEST_RANKS = 16
_RANKS_OF_ALL_SLICES = 1 << 18  # so that they take no more memory than a table of buckets


def quantile(data: Summary, values: Term, level: float, *, midway: bool = False) -> Value:
    """The lowest value that has this share of the weight at or below it.

    With `midway`, it is the mean of two values where the level falls between them. Its limits are order statistics; see
    intervals/quantiles.py.
    """
    rows = data.grouping.rows
    share_error = np.sqrt(level * (1 - level) / rows)
    ranks = _ranks_around(level, rows)
    nearby = level + np.outer(share_error, [0, 0, -2, 2]) + [-_ROUNDING, _ROUNDING, 0, 0]
    shares = np.hstack([nearby, ranks / rows[:, None] - _ROUNDING])
    found = data.values_at_shares(values, np.clip(np.nan_to_num(shares), 0, _ALL_ROWS))
    reaching, exceeding, low, high = found[:, :4].T
    value = (reaching + exceeding) / 2 if midway else reaching
    ranked = found[:, 4:]
    ranked = np.where(ranks < 1, -np.inf, np.where(ranks > rows[:, None], np.inf, ranked))

    share_below = data.share(data.total(values <= data.per_row(value)), data.total())
    # For a formula that builds on the quantile: a replicate moves the share below it by some standard errors, and so
    # the quantile by as many slopes (Woodruff, 1952).
    moved = (share_below[FULL] - share_below) / share_error
    slope = arms_as_slope(data, value - low, high - value, moves=share_below[FULL] < 1)
    data.remarks.order_statistics = OrderStatistics(level, value, ranks, ranked, share_below)
    return value + moved * slope


def _ranks_around(level: float, rows: Array) -> Array:
    """By slice, rising ranks from 0 to rows + 1: every one near the quantile's, and fewer further out."""
    count = np.clip(_RANKS_OF_ALL_SLICES // len(rows), _FEWEST_RANKS, _MOST_RANKS)
    rows = rows[:, None]
    middle = np.maximum(np.ceil((level - _ROUNDING) * rows), 1)
    deviation = np.sqrt(level * (1 - level) * rows + 1)

    def offsets(furthest: Array) -> Array:
        """Evenly spaced within a standard deviation, and by a fixed ratio beyond."""
        steps = np.arange(1, min(count, furthest.max()) + 1)
        spaced = deviation * np.sinh(np.arcsinh(furthest / deviation) * steps / count)
        return np.asarray(np.minimum(np.maximum(np.round(spaced), steps), furthest))

    return np.hstack(
        [0 * rows, middle - offsets(middle - 1)[:, ::-1], middle, middle + offsets(rows - middle), rows + 1]
    )


def arms_as_slope(data: Summary, below: Value, above: Value, *, moves: Array) -> Value:
    """The change for one standard error, from those for two in each direction, which the interval must span too."""
    data.span(below=below, above=above)
    return (below + above) / 4 * moves
