"""Finds metrics by task and name: the built-in ones, installed plugins, and those that a config lists."""

import importlib
import importlib.metadata
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

from evalflow.errors import ConfigError, PluginError, listing, suggest
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId, bind, split_id

ENTRY_POINT_GROUP = "evalflow.metrics"
FILE_PLUGIN_PREFIX = "evalflow_plugin_"  # of the module that a listed file becomes
_BUILT_IN = Path(__file__).parent / "builtin"


class Registry:
    """The metrics of one run. Each run has its own, so that one config's plugins never reach another."""

    def __init__(self, plugins: Iterable[str] = ()) -> None:
        self._metrics: dict[tuple[str, str], Metric] = {}
        self._origins: dict[Metric, str] = {}
        for file in sorted(_BUILT_IN.glob("[a-z]*.py")):
            self._add_all(importlib.import_module(f"evalflow.metrics.builtin.{file.stem}"), "evalflow")
        for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
            self._add_plugin(f"{entry.name} ({entry.value})", entry.load)
        for plugin in plugins:
            self._add_plugin(plugin, partial(_import_listed, plugin))

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._origins)

    def origin(self, metric: Metric) -> str:
        """`evalflow`, or the plugin that declared the metric."""
        return self._origins[metric]

    def for_task(self, task: str) -> list[Metric]:
        return [metric for metric in self if task in metric.tasks]

    def resolve(self, text: str, task: str) -> MetricId:
        """Read an id. Raises ConfigError if it is no valid metric of this task."""
        name, arguments = split_id(text)
        if metric := self._metrics.get((task, name)):
            return bind(metric, arguments, task)
        usual_first = sorted(self.for_task(task), key=lambda each: each.uses == "fit")
        nearest = suggest(name, (metric.name for metric in usual_first))
        if others := [other for other, known in self._metrics if known == name]:
            raise ConfigError(f"{name!r} is a metric for {listing(others)}, not for {task}. {nearest}")
        raise ConfigError(f"There is no metric {name!r} for {task}. {nearest}")

    def _add_plugin(self, origin: str, load: Callable[[], object]) -> None:
        try:
            found = self._add_all(load(), origin)
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
            raise PluginError(f"The plugin {origin} could not be loaded: {cause}. Mend it or remove it.") from error
        if not found:
            raise PluginError(f"The plugin {origin} declares no metric. Decorate a function with @evalflow.metric.")

    def _add_all(self, holder: object, origin: str) -> int:
        members = vars(holder).values() if isinstance(holder, ModuleType) else [holder]
        metrics = [member for member in members if isinstance(member, Metric)]
        for metric in metrics:
            if origin != "evalflow":
                metric.own_parameters  # noqa: B018 (a broken annotation must fail here, where the plugin is named)
            for task in metric.tasks:
                taken = self._metrics.setdefault((task, metric.name), metric)
                if taken is not metric:
                    raise PluginError(f"{self._origins[taken]} already has a {task} metric named {metric.name!r}")
            self._origins.setdefault(metric, origin)
        return len(metrics)


def _import_listed(plugin: str) -> ModuleType:
    if not plugin.endswith(".py"):
        return importlib.import_module(plugin)
    name = f"{FILE_PLUGIN_PREFIX}{Path(plugin).stem}_{zlib.crc32(plugin.encode()):x}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = plugin
    # From source, since cached bytecode misses an edit within the same second.
    exec(compile(Path(plugin).read_bytes(), plugin, "exec"), vars(module))
    return module
