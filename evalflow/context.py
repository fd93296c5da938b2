"""What the evaluations of one run share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from evalflow.config.model import Config
from evalflow.metrics.registry import Registry
from evalflow.result.records import DatasetInfo, RunRecord


class Change(NamedTuple):
    """Something in the config that has changed what a number means."""

    what: str
    model: str | None = None  # the only model whose numbers it changes
    column: str | None = None  # it changes only the slices by this column, and the metrics that take it


class EarlierRun(NamedTuple):
    record: RunRecord
    changes: list[Change]  # since it was made


@dataclass(kw_only=True)
class Context:
    config: Config
    registry: Registry
    run_date: date
    scratch: Path  # where temporary files go; they must have no name, so that a killed run leaves none
    frames: Mapping[str, object] = field(default_factory=dict)  # datasets handed over in Python
    # The earlier runs that gates compare with, by `against`. A key is absent if the history has no such run.
    references: Mapping[str, EarlierRun] = field(default_factory=dict)
    new_baseline: bool = False
    client: Any = None  # a Dask client, to run on a cluster
    progress: Callable[[str, float | None], None] = lambda _step, _share_done: None
    datasets_read: dict[str, DatasetInfo] = field(default_factory=dict)
