"""What a task learns from one dataset's values, and holds every other dataset of the evaluation to."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Encoding:
    classes: tuple[str, ...] = ()  # a class is coded by its position; in a binary task, the negative comes first
    outputs: Mapping[str, str] = field(default_factory=dict)  # by model, what its column was found to hold
