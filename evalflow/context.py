"""What the evaluations of one run share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from evalflow.config.model import Config
from evalflow.metrics.registry import Registry
from evalflow.result.records import DatasetInfo, RunRecord


@dataclass(kw_only=True)
class Context:
    config: Config
    registry: Registry
    run_date: date
    scratch: Path  # a temporary folder, removed when the run ends
    frames: Mapping[str, object] = field(default_factory=dict)  # datasets handed over in Python
    # The earlier runs that gates compare with, by `against`. A key is absent if the history has no such run.
    references: Mapping[str, RunRecord] = field(default_factory=dict)
    new_baseline: bool = False
    client: Any = None  # a Dask client, to run on a cluster
    progress: Callable[[str, float | None], None] = lambda _step, _share_done: None
    datasets_read: dict[str, DatasetInfo] = field(default_factory=dict)
