"""What a verdict depends on beside the measurements: the date, and the earlier runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from evalflow.result.records import Evaluation


class ConfigChange(NamedTuple):
    """Something in the config that has changed what a number means."""

    what: str
    model: str | None = None  # the only model whose numbers it changes
    column: str | None = None  # it changes only the slices by this column, and the metrics that take it


class EarlierRun(NamedTuple):
    evaluation: Evaluation
    changes: list[ConfigChange]  # since it was made


@dataclass(frozen=True)
class Occasion:
    run_date: date
    new_baseline: bool = False
    # The runs that gates compare with, by `against`. A key is absent if the history has no such run.
    earlier: Mapping[str, EarlierRun] = field(default_factory=dict)
    # By model, another evaluation of this run in which it failed. `select` passes over such models.
    failed_elsewhere: Mapping[str, str] = field(default_factory=dict)
