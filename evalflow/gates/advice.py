"""How many rows would settle a strict gate that cannot tell."""

from collections.abc import Callable

import numpy as np

from evalflow.engine.terms import Array
from evalflow.gates.claims import Claim

_MOST_TIMES = 2.0**32
_BISECTIONS = 11  # leave the answer within 1.1%


def times_the_rows_needed(claim_with_more_rows: Callable[[Array], Claim], margin: Array, alpha: float) -> Array:
    """By slice, how many times its rows would put the gate's own interval on one side, if the estimate held."""

    def is_settled(times: Array) -> Array:
        claim = claim_with_more_rows(times)
        is_proved = claim.worst_margin(alpha) >= 0 if (margin > 0).any() else False
        is_breached = claim.best_margin(alpha) < 0 if (margin < 0).any() else False
        return np.where(margin > 0, is_proved, is_breached)

    too_few = np.ones(len(margin))
    enough = np.full(len(margin), _MOST_TIMES)
    can_settle = is_settled(enough)
    for _ in range(_BISECTIONS):
        between = np.sqrt(too_few * enough)
        settles = is_settled(between)
        too_few = np.where(settles, too_few, between)
        enough = np.where(settles, between, enough)
    return np.where(can_settle, enough, np.inf)
