"""How many equal weights are as informative as some unequal ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def effective_size(total: NDArray[Any], sum_of_squares: NDArray[Any]) -> NDArray[Any]:
    """(Σ w)² / Σ w², from the sum of the weights and the sum of their squares (Kish, Survey Sampling, 1965)."""
    return np.asarray(total * (total / sum_of_squares))  # dividing first keeps huge weights from overflowing
