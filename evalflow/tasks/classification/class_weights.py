"""What a row of each class stands for, where a sample drew the two classes at different rates."""

import numpy as np

from evalflow.engine.terms import Array

_PRIOR_ROWS = 3  # a group's few positives are helped out by so many that weigh what the other groups suggest


def class_weights(totals: Array, squares: Array) -> tuple[Array, Array]:
    """The weight of one negative and of one positive in each group, for a variance under the sampling design.

    The arguments are the sums of the weights and of their squares; their last two axes are the group and the class.
    A group's residuals, which sum w (y − p), have the variance Σ p (1 − p) (p w₀ + (1 − p) w₁) over the population.
    """
    of_group = (squares.sum(axis=-1) / totals.sum(axis=-1))[..., None]
    # How much more, or less, each class weighs than its groups do. Without rows of the class, no more.
    ratio = np.nansum(squares, axis=-2, keepdims=True) / np.nansum(totals * of_group, axis=-2, keepdims=True)
    prior = of_group * np.where(np.isfinite(ratio), ratio, 1)
    weights = (squares + _PRIOR_ROWS * prior**2) / (totals + _PRIOR_ROWS * prior)
    return weights[..., 0], weights[..., 1]
