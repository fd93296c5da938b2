"""What tests of fit need where rows have unequal sampling weights."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array

# A variance that comes from the weights themselves is too rough below this many effective rows.
_FEWEST_ROWS = 30
_PRIOR_ROWS = 3  # a group's few positives are helped out by so many that weigh what the other groups suggest
_COUNTS = "if each row stands for so many rows, name the column under `frequency`, not `weight`"


def needs_enough_rows(data: Summary) -> None:
    reason = f"with unequal weights it needs {_FEWEST_ROWS} effective rows; {_COUNTS}"
    data.undefined_where(_has_unequal_weights(data) & (data.effective_rows < _FEWEST_ROWS), reason)


def refuse_counts_as_weights(data: Summary) -> None:
    """A table with a row for each grade and outcome is no sample. Its rows tell nothing; its weights tell all."""
    assert data.grouping.own_weight is not None
    gaps = []
    for each_row in (1.0, 1 / data.grouping.own_weight):
        sizes = data.tally(data.target, 2, each_row + 0 * data.probability)
        means = data.tally(data.target, 2, each_row * data.probability) / sizes
        gaps.append(abs(means[..., 1] - means[..., 0]))
    weighted_gap, unweighted_gap = gaps
    # Such a table has about as many positive rows as negative ones, with about the same probabilities.
    is_paired = (abs(sizes[..., 1] / sizes.sum(axis=-1) - 0.5) < 0.15) & (unweighted_gap < weighted_gap / 4)
    data.undefined_where(is_paired, f"the rows pair up by outcome, as in a table of counts; {_COUNTS}")


def _has_unequal_weights(data: Summary) -> Array:
    return np.asarray(data.effective_rows < data.rows * (1 - 1e-9))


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
