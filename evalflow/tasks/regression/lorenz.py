"""How well predictions order the rows by their amounts."""

import numpy as np

from evalflow.engine.ranked_amounts import total_by_rank
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value
from evalflow.metrics.definition import metric
from evalflow.metrics.formulas import target_variance


@metric("regression", better="higher", range=(-1, 1), undefined="the target is constant")
def gini(data: Summary) -> Value:
    """The normalised Gini index: 1 if the predictions order the rows as the target does, and 0 for a random order.

    It is the area between the diagonal and the Lorenz curve of the target, with rows ordered by their prediction, over
    that area with rows ordered by the target. Tied predictions give the mean over their orders.
    """
    target_variance(data)  # marks a constant target as undefined
    data.rests_on(data.total(data.target != 0))
    ratio = total_by_rank(data, data.target, data.prediction) / total_by_rank(data, data.target, data.target)
    return np.clip(ratio, -1, 1)
