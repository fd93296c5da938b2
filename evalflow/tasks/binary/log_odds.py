"""The scale on which calibration is judged."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, apply
from evalflow.metrics.formulas import EPSILON


def log_odds_of(data: Summary) -> Term:
    """Of the positive class. Probabilities of 0 and 1 are clipped, as in the log loss."""
    clipped = apply(np.clip, data.probability, EPSILON, 1 - EPSILON)
    log_odds: Term = np.log(clipped / (1 - clipped))
    return log_odds
