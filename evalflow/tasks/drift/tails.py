"""Upper bounds on two tail areas, which are close where the tail is small. Only small p-values decide anything.

Each tail is a series whose terms shrink faster than geometrically. SciPy's hypergeometric tail takes only whole counts,
which weights do not give, and importing SciPy would double a small run's time.
"""

import math

import numpy as np

from evalflow.engine.terms import Array

_log_gamma = np.frompyfunc(math.lgamma, 1, 1)


def fisher_p(hits: Array, rows: Array, other_hits: Array, other_rows: Array) -> Array:
    """The chance that so many or more of all the hits fall among the first rows."""
    counts = np.array([rows, other_rows, rows + other_rows])
    chosen = np.array([hits, other_hits, hits + other_hits])
    log_factorials = _log_gamma(np.array([counts, chosen, np.maximum(counts - chosen, 0)]) + 1).astype(np.float64)
    own, other, both = log_factorials[0] - log_factorials[1] - log_factorials[2]  # the binomial coefficients
    first_term = np.exp(own + other - both)
    ratio = (rows - hits) * other_hits / ((hits + 1) * (other_rows - other_hits + 1))
    return np.where(ratio < 1, np.minimum(first_term / (1 - ratio), 1), 1.0)


def pearson_p(statistic: float, df: int) -> float:
    """The chi-square tail, for 2 or more degrees of freedom."""
    if statistic <= df:
        return 1.0
    first_term = math.exp((df / 2 - 1) * math.log(statistic / 2) - statistic / 2 - math.lgamma(df / 2))
    ratio = (df - 2) / statistic
    return min(first_term / (1 - ratio), 1.0)
