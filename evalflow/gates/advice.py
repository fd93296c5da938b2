"""How many rows would settle a strict gate that cannot tell."""

from collections.abc import Callable
from itertools import count

import numpy as np

from evalflow.engine.terms import Array
from evalflow.gates.claims import Claim

# The answer is sought among the steps 2 ** (step / 64), which lie 1.1% apart.
_STEPS_TO_DOUBLE = 64
_LAST_STEP = 32 * _STEPS_TO_DOUBLE
_ROOT_LAW = -0.5 / _STEPS_TO_DOUBLE  # in log2 of an arm for each step, if it shrinks with the root of the rows
_MOST_GUESSES = 7  # by the secant method, which mostly needs four; bisection then ends any search


@np.errstate(divide="ignore", invalid="ignore")  # a guess that is no number gives way to bisection
def times_the_rows_needed(claim: Claim, with_more_rows: Callable[[Array], Claim], asked: Array, alpha: float) -> Array:
    """For the `asked` slices: how many times its rows would put the gate's own interval on one side.

    The estimate is taken to hold. Infinite where no number of rows would do, and for the other slices.
    """
    margin = np.where(asked, claim.margin, 0)
    too_few = np.where(abs(margin) > 0, 0, _LAST_STEP)
    enough = np.full(len(margin), _LAST_STEP + 1)  # beyond the last, until a step is seen to settle it
    step = np.zeros(len(margin))
    _, excess = _outcome(claim, margin, alpha)
    slope = np.full(len(margin), _ROOT_LAW)
    for attempt in count():
        is_open = enough - too_few > 1
        if not is_open.any():
            break
        guess = np.ceil(step - excess / slope)
        is_sound = np.isfinite(guess) & (slope < 0) & (attempt < _MOST_GUESSES)
        tried = np.where(is_sound, guess, (too_few + enough) // 2).clip(too_few + 1, enough - 1)
        settles, new_excess = _outcome(with_more_rows(2 ** (tried / _STEPS_TO_DOUBLE)), margin, alpha)
        too_few = np.where(is_open & ~settles, tried, too_few)
        enough = np.where(is_open & settles, tried, enough)
        slope = (new_excess - excess) / (tried - step)
        step = tried
        excess = new_excess
    return np.where(enough <= _LAST_STEP, 2 ** (enough / _STEPS_TO_DOUBLE), np.inf)


def _outcome(claim: Claim, margin: Array, alpha: float) -> tuple[Array, Array]:
    """Whether it is settled; and log2 of the deciding arm over the margin, which falls below 0 as it settles."""
    worst = claim.worst_margin(alpha) if (margin > 0).any() else margin
    best = claim.best_margin(alpha) if (margin < 0).any() else margin
    limit = np.where(margin > 0, worst, best)
    return np.where(margin > 0, limit >= 0, limit < 0), np.log2(1 - limit / margin)
