"""Finds tasks, metrics and exporters by name: the built-in ones, installed plugins, and those that a config lists."""

import importlib
import importlib.metadata
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from evalflow.core.plugin_files import import_listed, source_fingerprint
from evalflow.errors import ConfigError, PluginError, listing, suggest
from evalflow.exporters.exporter import Exporter
from evalflow.metrics import general
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId, bind, split_id
from evalflow.plugins.reserved import is_reserved
from evalflow.plugins.synonyms import ids_meant_by
from evalflow.result.records import ESTIMATED, PluginInfo
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.task import AnyTask, Task

ENTRY_POINT_GROUPS = ("evalflow.tasks", "evalflow.metrics", "evalflow.exporters")
BUILT_IN = "evalflow"  # the origin of what comes with the program
# The modules, by the task's name. This order is that of messages and of the docs.
_BUILT_IN_TASKS = {
    "regression": "evalflow.tasks.regression.task",
    "binary": "evalflow.tasks.binary.task",
    "multiclass": "evalflow.tasks.multiclass.task",
    "multilabel": "evalflow.tasks.multilabel.task",
    "count": "evalflow.tasks.count.task",
    "forecast": "evalflow.tasks.forecast.task",
    "series": "evalflow.tasks.series.task",
    "scores": "evalflow.tasks.scores.task",
    "path": "evalflow.tasks.path.task",
    "ranking": "evalflow.tasks.ranking.task",
    "drift": "evalflow.tasks.drift.task",
}
_BUILT_IN_EXPORTERS = ("evalflow.exporters.mlflow",)


class _Loader(NamedTuple):
    origin: str  # as messages name the plugin
    load: Callable[[], object]
    version: str | None = None

    @classmethod
    def of_entry_point(cls, entry: importlib.metadata.EntryPoint) -> "_Loader":
        version = f"{entry.dist.name} {entry.dist.version}" if entry.dist else None
        return cls(f"{entry.name} ({entry.value})", entry.load, version)


class _Tasks(Mapping[str, AnyTask]):
    """A built-in task is imported when it is first asked for, so that a run's start-up does not grow with each."""

    def __init__(self, load: Callable[[str], None]) -> None:
        self._load = load
        self.loaded: dict[str, AnyTask] = {}

    def __getitem__(self, name: str) -> AnyTask:
        if name in _BUILT_IN_TASKS and name not in self.loaded:
            self._load(_BUILT_IN_TASKS[name])
        return self.loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*(_BUILT_IN_TASKS | self.loaded)])

    def __len__(self) -> int:
        return len(_BUILT_IN_TASKS | self.loaded)


class Registry:
    """The plugins of one run. Each run has its own, so that one config's plugins never reach another."""

    def __init__(self, listed: Iterable[str] = ()) -> None:
        self.tasks = _Tasks(self._load_built_in)
        self._metrics: dict[tuple[str, str], Metric] = {}  # by task and name
        self._origins: dict[Metric | AnyTask | type[Exporter], str] = {}
        self.exporters: dict[str, type[Exporter]] = {}
        self.plugins: list[PluginInfo] = []  # all but the built-in ones, for the provenance

        loaders: list[_Loader] = []
        installed = importlib.metadata.entry_points()
        for group in ENTRY_POINT_GROUPS:
            loaders += map(_Loader.of_entry_point, installed.select(group=group))
        loaders += [_Loader(plugin, partial(import_listed, plugin)) for plugin in listed]

        for module in _BUILT_IN_EXPORTERS:
            self._load_built_in(module)
        if loaders:  # a plugin may clash with any built-in task, or take over its metrics
            for module in _BUILT_IN_TASKS.values():
                self._load_built_in(module)

        # Tasks come first, since one plugin's metric may be for another's task.
        declared = [(loader.origin, self._load_classes(loader)) for loader in loaders]
        for origin, members in declared:
            with _blaming(origin):
                for metric in _metrics_among(members):
                    for task in metric.tasks:
                        self._add_metric(metric, task, origin)

    def __iter__(self) -> Iterator[Metric]:
        return iter(dict.fromkeys(metric for task in self.tasks for metric in self.for_task(task)))

    def origin(self, metric: Metric) -> str:
        """`evalflow`, or the plugin that declared the metric."""
        return self._origins[metric.estimate_of or metric]

    def for_task(self, task: str) -> list[Metric]:
        if task not in self.tasks:  # asking loads it
            return []
        return [metric for (name, _), metric in self._metrics.items() if name == task]

    def resolve(self, text: str, task: str) -> MetricId:
        """Read an id. Raises ConfigError if it is no valid metric of this task."""
        name, arguments = split_id(text)
        if name.startswith(ESTIMATED):
            return self._estimate_of(self.resolve(text.replace(ESTIMATED, "", 1), task), task)
        if metric := self._find(task, name):
            metric_id = bind(metric, arguments, self.tasks[task].parameters_of(metric))
            self.tasks[task].check_arguments(metric_id)
            return metric_id
        usual_first = sorted(self.for_task(task), key=lambda each: each.uses == "fit")
        nearest = suggest(name, (metric.name for metric in usual_first))
        if meant := [each for each in ids_meant_by(name) if self._find(task, each)]:
            nearest = f"Did you mean {meant[0]!r}?"
        if others := [other for other in self.tasks if self._find(other, name)]:
            raise ConfigError(f"{name!r} is a metric for {listing(others)}, not for {task}. {nearest}")
        raise ConfigError(f"There is no metric {name!r} for {task}. {nearest}")

    def resolve_for(self, text: str, spec: EvaluationSpec) -> MetricId:
        """As `resolve`, with what the evaluation's other keys say of its arguments."""
        declared = self.resolve(text, spec.task)
        adapted = self.tasks[spec.task].adapt_metric(spec, declared)
        self._origins[adapted.metric] = self.origin(declared.metric)
        return adapted

    def _find(self, task: str, name: str) -> Metric | None:
        return self._metrics.get((task, name)) if task in self.tasks else None

    def _estimate_of(self, measured: MetricId, task: str) -> MetricId:
        if not self.tasks[task].has_estimates:
            others = listing(name for name, other in self.tasks.items() if other.has_estimates)
            raise ConfigError(f"Metrics are estimated for {others}, not for {task}. Write {measured}.")
        if measured.metric.estimate_of:
            raise ConfigError(f"{ESTIMATED!r} is given twice. Write {measured}.")
        return replace(measured, metric=measured.metric.estimated)

    def _load_built_in(self, module: str) -> None:
        self._load_classes(_Loader(BUILT_IN, partial(importlib.import_module, module)))

    def _load_classes(self, loader: _Loader) -> list[Any]:
        """Adds the plugin's tasks and exporters, and gives all that it holds."""
        origin = loader.origin
        with _blaming(origin):
            holder = loader.load()
            members = _members(holder)
            tasks = [each for each in members if _declares(holder, each, Task)]
            exporters = [each for each in members if _declares(holder, each, Exporter)]
            for kind in tasks:
                self._add_task(kind(), origin)
            for kind in exporters:
                self._add_exporter(kind, origin)
            if origin != BUILT_IN:
                self.plugins.append(PluginInfo(origin, loader.version, source_fingerprint(_module_of(holder))))
        if not (tasks or exporters or _metrics_among(members)):
            raise PluginError(
                f"The plugin {origin} declares no metric and no task or exporter. Decorate a function with "
                "@evalflow.metric, or write a subclass of evalflow.Task or evalflow.Exporter that has a `name`."
            )
        return members

    def _add_exporter(self, kind: type[Exporter], origin: str) -> None:
        taken = self.exporters.setdefault(kind.name, kind)
        if taken is not kind:
            raise PluginError(f"{self._origins[taken]} already has an exporter named {kind.name!r}")
        self._origins.setdefault(kind, origin)

    def _add_task(self, task: AnyTask, origin: str) -> None:
        taken = self.tasks.loaded.setdefault(task.name, task)
        if type(taken) is not type(task):
            raise PluginError(f"{self._origins[taken]} already has a task named {task.name!r}")
        self._origins.setdefault(taken, origin)
        for holder in (*task.metrics, general):
            for metric in _metrics_among(_members(holder)):
                self._add_metric(metric, task.name, origin)

    def _add_metric(self, metric: Metric, task: str, origin: str) -> None:
        if task not in self.tasks:
            raise PluginError(f"@metric does not know {task!r}. {suggest(task, self.tasks)}".rstrip("."))
        if origin != BUILT_IN:
            metric.own_parameters  # noqa: B018 (a broken annotation must fail here, where the plugin is named)
        taken = self._metrics.get((task, metric.name), metric)
        gives_way = origin != BUILT_IN and self._origins.get(taken) == BUILT_IN and not is_reserved(metric.name)
        if taken is not metric and not gives_way:
            raise PluginError(f"{self._origins[taken]} already has a {task} metric named {metric.name!r}")
        self._metrics[task, metric.name] = metric
        self._origins.setdefault(metric, origin)


@contextmanager
def _blaming(origin: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
        raise PluginError(f"The plugin {origin} could not be loaded: {cause}. Mend it or remove it.") from error


def _members(holder: object) -> list[Any]:
    return list(vars(holder).values()) if isinstance(holder, ModuleType) else [holder]


def _module_of(holder: object) -> ModuleType | None:
    """An entry point may name one metric or class."""
    if isinstance(holder, ModuleType):
        return holder
    return inspect.getmodule(holder.formula if isinstance(holder, Metric) else holder)


def _metrics_among(members: list[Any]) -> list[Metric]:
    return [member for member in members if isinstance(member, Metric)]


def _declares(holder: object, member: object, base: type) -> bool:
    """A built-in class that a module only imports, to build on it, is not that module's."""
    if not (isinstance(member, type) and issubclass(member, base) and "name" in vars(member)):
        return False
    is_built_in = member.__module__ in (*_BUILT_IN_TASKS.values(), *_BUILT_IN_EXPORTERS)
    return not is_built_in or member.__module__ == getattr(holder, "__name__", None)
