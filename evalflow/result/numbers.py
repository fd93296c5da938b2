"""Arrays as the lists that results hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def numbers(values: NDArray[Any]) -> list[float | None]:
    """None stands for a number that is not finite."""
    listed: list[float | None] = np.where(np.isfinite(values), values + 0.0, np.array(None)).tolist()
    return listed
