"""May this model ship? Metrics with intervals, gates and reports from one config."""

import importlib
from typing import TYPE_CHECKING

from evalflow.core.version import VERSION
from evalflow.errors import ConfigError, DataError, EvalflowError, PluginError

if TYPE_CHECKING:
    from evalflow.engine.summary import Summary
    from evalflow.exporters.exporter import Exporter
    from evalflow.metrics.definition import array_metric, metric
    from evalflow.reports.result import Result
    from evalflow.runner.comparing import compare
    from evalflow.runner.run import run
    from evalflow.tasks.task import Task

__version__ = VERSION
__all__ = [
    "ConfigError",
    "DataError",
    "EvalflowError",
    "Exporter",
    "PluginError",
    "Result",
    "Summary",
    "Task",
    "array_metric",
    "compare",
    "metric",
    "run",
]

# Imported on first use, so that `evalflow --help` and the scheduler load neither Polars nor NumPy.
_HOMES = {
    "Exporter": "evalflow.exporters.exporter",
    "Result": "evalflow.reports.result",
    "Summary": "evalflow.engine.summary",
    "Task": "evalflow.tasks.task",
    "array_metric": "evalflow.metrics.definition",
    "compare": "evalflow.runner.comparing",
    "metric": "evalflow.metrics.definition",
    "run": "evalflow.runner.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'evalflow' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
