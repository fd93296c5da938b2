"""Pieces that the formulas of several tasks share."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value

EPSILON = float(np.finfo(np.float64).eps)
SUBTRACTION_ROUNDING = 4 * EPSILON  # relative; a few last bits of the target and the prediction


def residual(data: Summary) -> Term:
    """Target − prediction; where there is no model, the series itself."""
    return data.target - data.prediction if data.roles.outputs else data.target


def target_variance(data: Summary) -> Value:
    variance = data.variance(data.target)
    data.undefined_where(variance == 0, "the target is constant")
    return variance
