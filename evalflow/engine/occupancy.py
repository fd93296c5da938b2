"""How many units were dealt into buckets at random, from how many buckets they fill."""

from typing import Any

import numpy as np

from evalflow.engine.terms import Array


def units_filling(filled: Any, buckets: int) -> Array:
    """Linear counting (Whang, Vander-Zanden and Taylor, 1990). With every bucket filled, it gives a floor."""
    filled_share = np.minimum(filled, buckets - 0.5) / buckets
    return np.asarray(-buckets * np.log1p(-filled_share))
