"""What a formula says about its value, beyond the number. Arrays have a value for each slice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.terms import Array

# From the number of independent trials and 1 − the confidence: the lowest and the highest value that the data allow.
OneSidedLimits = Callable[[Array, float], tuple[Array, Array]]


class OuterLimits(NamedTuple):
    """Limits that no interval need pass, so long as Student's arm is no longer than `holds_up_to`."""

    low: Array
    high: Array
    holds_up_to: Array


@dataclass
class Remarks:
    reasons: list[tuple[Array, str]] = field(default_factory=list)  # where the value is undefined, and why
    trials: Any = np.inf  # the value is no surer than a proportion of so many rows
    row_step: Any = 0.0  # how far one row moves a value that counts rows
    bias_below: Any = 0.0  # added to the lower arm of the interval
    bias_above: Any = 0.0
    least_arms: tuple[Any, Any] = (0.0, 0.0)  # down and up, at two standard errors
    is_near_normal: bool = False  # as a logistic coefficient is, however few the events
    reads_extreme: bool = False  # leaving out buckets says nothing of how a maximum varies
    outer_limits: OuterLimits | None = None
    limits_if_infinite: OneSidedLimits | None = None
