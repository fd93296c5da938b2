"""What `evalflow.compare` shows the tasks of its arrays, so that each can say how well they suit it."""

from enum import IntEnum
from typing import NamedTuple


class ArrayTraits(NamedTuple):
    target_has_lists: bool = False  # if so, nothing else is looked at
    target_is_numeric: bool = False
    target_has_fractions: bool = False
    distinct_targets: int = 0
    predictions_have_fractions: bool = False
    has_many_class_scores: bool = False  # some model gives a matrix of more than two columns

    @property
    def may_be_classes(self) -> bool:
        return not (self.target_has_lists or self.target_has_fractions)

    @property
    def may_be_quantity(self) -> bool:
        return self.target_has_fractions or (self.target_is_numeric and not self.has_many_class_scores)


class Suitability(IntEnum):
    """The best suited task that has all the metrics is taken; of equals, the first in the registry."""

    NONE = 0
    LAST_RESORT = 1
    POSSIBLE = 2
    LIKELY = 3
    BEST = 4
