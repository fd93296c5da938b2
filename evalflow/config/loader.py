"""Loads a config: read, expand, load its plugins, check the shape, settle paths, check the meaning."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from evalflow.config.by_task import Tasks, validate_config
from evalflow.config.expand import Expander
from evalflow.config.exports import take_exporters
from evalflow.config.reader import Reader
from evalflow.config.redaction import INCLUDED, as_yaml, redact
from evalflow.config.settling import with_datasets_named, with_metrics_spelled
from evalflow.errors import ConfigError, EvalflowError
from evalflow.exporters.exporter import Exporter
from evalflow.result.records import PluginInfo
from evalflow.spec import paths
from evalflow.spec.forms import listed
from evalflow.spec.locations import MASK
from evalflow.spec.scope import Scope
from evalflow.spec.secrets import Secrets
from evalflow.spec.sections import Config
from evalflow.spec.tree import MAX_BYTES, Node, Problems, from_python

if TYPE_CHECKING:
    from evalflow.plugins.registry import Registry

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]
# Variables are filled in on this day to identify a history, so that one made from `run_date` starts no new one daily.
_ANY_DAY = date(2000, 1, 1)
_WHERE_DATA_IS = ("path", "database", "query", "parameters")


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What the command line or the caller adds to a config."""

    run_date: date = field(default_factory=date.today)
    vars: Mapping[str, str] = field(default_factory=dict)
    paths: Mapping[str, str] = field(default_factory=dict)  # by dataset, from the working folder
    frames: Collection[str] = ()  # the datasets that are handed over in Python
    default_history: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Loaded:
    config: Config
    file: Path | None
    text: str  # as written, with included files, without credentials
    shown_vars: dict[str, str]  # without secrets
    written: Mapping[str, Any] = field(repr=False)  # with its templates unfilled, and with its secrets
    secrets: Secrets
    history_key: str  # the same for runs that may be compared: one name, one set of values for `vars`
    exporters: Sequence[Exporter] = ()
    plugins: Sequence[PluginInfo] = ()

    def locate(self, path: str) -> Path:
        """As seen from the config's folder."""
        return Path(paths.locate(path, (self.file.parent if self.file else Path()).absolute()))

    @property
    def templates(self) -> Path | None:
        return Path(self.config.report.templates) if self.config.report.templates else None


def load(source: ConfigSource, overrides: Overrides | None = None) -> tuple[Loaded, "Registry"]:
    """A checked config, and the tasks and metrics that it may use. Raises one ConfigError that lists every problem."""
    # These load every task, which the scheduler's own process does without.
    from evalflow.config.checks import check_config
    from evalflow.plugins.registry import Registry

    overrides = overrides or Overrides()
    with _loading(source, overrides) as loading:
        loading.replace_datasets()
        loading.expand()
        registry = Registry(loading.plugins)
        exporters = take_exporters(loading.scope, registry.exporters)
        loaded = replace(loading.validate(registry.tasks), exporters=exporters, plugins=registry.plugins)
        config = with_datasets_named(loaded.config)
        check_config(config, registry, loading.scope, supplied=[*overrides.paths, *overrides.frames])
    return replace(loaded, config=with_metrics_spelled(config, registry)), registry


def load_part(source: ConfigSource, keys: Collection[str], overrides: Overrides | None = None) -> Loaded:
    """The name, the variables and these top-level keys alone, whatever state the rest of the config is in."""
    with _loading(source, overrides or Overrides()) as loading:
        loading.keep_only({"name", "vars", *keys})
        loading.expand()
        return loading.validate({})


class DeclaredNames(NamedTuple):
    """What the options of a command may name."""

    variables: set[str]
    datasets: set[str]
    evaluations: set[str]


def declared_names(source: ConfigSource, variables: Mapping[str, str]) -> DeclaredNames | None:
    """None if the config cannot be read."""
    with suppress(EvalflowError):
        return _Loading(source, Overrides(vars=variables), Problems(), Secrets()).declared_names()
    return None


@contextmanager
def _loading(source: ConfigSource, overrides: Overrides) -> Iterator["_Loading"]:
    """Leaving the block raises the problems found, with secrets hidden."""
    problems = Problems()
    secrets = Secrets()
    try:
        loading = _Loading(source, overrides, problems, secrets)
        try:
            yield loading
        except EvalflowError:
            problems.raise_if_any()  # they came first, and may be its cause
            raise
        problems.raise_if_any()
    except EvalflowError as error:
        secrets.scrub(error)
        raise


class _Loading:
    """One config on its way in."""

    def __init__(self, source: ConfigSource, overrides: Overrides, problems: Problems, secrets: Secrets) -> None:
        self._source = source
        self._overrides = overrides
        self._problems = problems
        self._secrets = secrets
        self._reader = Reader(problems)
        self._file = None if isinstance(source, Mapping) else Path(source)
        self._folder = (self._file.parent if self._file else Path()).absolute()
        self._root = self._reader.read(self._file) if self._file else from_python(source)
        if not isinstance(self._root.value, dict):
            problems.add(self._root.place, (), "Expected a mapping with the keys `datasets` and `evaluations`.")
            problems.raise_if_any()
        self._written = self._root.to_python()
        secrets.note_config(self._written)
        self._is_whole = True
        self.scope = Scope(self._root, problems)

    def keep_only(self, keys: Collection[str]) -> None:
        starts = [node.place.line for node in self._root.value.values()]
        for (key, node), end in zip(self._root.entries(), [*starts[1:], MAX_BYTES], strict=False):
            if key not in keys:
                del self._root.value[key]
                self._problems.forget(range(node.place.line, end))
        self._is_whole = False

    def replace_datasets(self) -> None:
        """A dataset that comes from elsewhere keeps its filter, its derived columns and its settings."""
        datasets = self._root.value.setdefault("datasets", Node({}, self._root.place))
        if not isinstance(datasets.value, dict):
            return
        for name in (*self._overrides.paths, *self._overrides.frames):
            written = datasets.value.get(name, Node({}))
            kept = {key: node for key, node in written.entries() if key not in _WHERE_DATA_IS and isinstance(key, str)}
            if self._overrides.paths.get(name) == "":
                raise ConfigError(f"The path given for the dataset {name!r} is empty. Name a file.")
            if name in self._overrides.paths:
                self._secrets.note(("datasets", name, "path"), self._overrides.paths[name])
                kept["path"] = Node(paths.locate_data(self._overrides.paths[name], Path.cwd()), literal=True)
            datasets.value[name] = Node(kept, written.place)

    def expand(self) -> None:
        """Fills in the variables and the included files."""
        default_name = self._file.stem if self._file else "evaluation"
        self._root.value.setdefault("name", Node(default_name, literal=True))
        declared = self._root.value.pop("vars", None)
        expander = self._expander(declared, self._overrides.run_date, self._problems)
        expander.expand(self._root)
        expander.hide_credentials_in_titles()
        if self._is_whole and not self._problems:
            expander.check_used(declared, self._overrides.vars)
        if "name" not in self._root.value:
            self._problems.raise_if_any()
        self._variables = expander.variables
        self._variables_on_any_day = self._expander(declared, _ANY_DAY, Problems()).variables

    def declared_names(self) -> DeclaredNames:
        variables = self._root.value.pop("vars", None)
        expander = self._expander(variables, self._overrides.run_date, self._problems)
        expander.expand(self._root)
        datasets, evaluations = (
            {name for name, _ in self.scope.entries_of(key)} for key in ("datasets", "evaluations")
        )
        return DeclaredNames(expander.known_variables(variables), datasets, evaluations)

    @cached_property
    def plugins(self) -> list[str]:
        """They say what the rest may hold, so they are read first. A fault in their list is told with the rest."""
        node = self._root.child("plugins")
        if node is None:
            return []
        found = []
        for index, written in enumerate(listed(node.to_python())):
            with self.scope.catching("plugins", index):
                if written and isinstance(written, str):
                    found.append(self._plugin(written))
        return found

    def validate(self, tasks: Tasks) -> Loaded:
        plugins = self.plugins
        config = self._with_paths_located(validate_config(self.scope, tasks))
        config = config.model_copy(update={"vars": self._variables, "plugins": plugins})
        identity = [config.name, self._variables_on_any_day]
        return Loaded(
            config=config,
            file=self._file,
            # In a config that may be faulty, a credential may stand where none is looked for.
            text=self._text() if self._is_whole else "",
            shown_vars=self._shown_variables(config.vars),
            written=self._written,
            secrets=self._secrets,
            history_key=hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32],
        )

    def _expander(self, declared: Node | None, run_date: date, problems: Problems) -> Expander:
        expander = Expander(self._reader, problems, self._secrets, run_date, self._folder)
        expander.set_variables(declared, self._overrides.vars)
        return expander

    def _with_paths_located(self, config: Config) -> Config:
        datasets = dict(config.datasets)
        for name, dataset in config.datasets.items():
            with self.scope.inside("datasets", name).catching("path"):
                located = [paths.locate_data(path, self._folder) for path in dataset.path]
                database = dataset.database and paths.locate_database(dataset.database, self._folder)
                datasets[name] = dataset.model_copy(update={"path": located, "database": database})
        report = config.report
        with self.scope.catching("report", "templates"):
            report = report.model_copy(update={"templates": report.templates and self._existing(report.templates)})
        history = config.history or self._overrides.default_history
        with self.scope.catching("history"):
            history = paths.locate(config.history, self._folder) if config.history else history
        return config.model_copy(update={"datasets": datasets, "report": report, "history": history and str(history)})

    def _plugin(self, written: str) -> str:
        """A module that lies beside the config is found there, whatever Python's search path."""
        file = written if written.endswith(".py") else f"{written}.py"
        return self._existing(file) if file == written or os.path.lexists(self._folder / file) else written

    def _existing(self, text: str) -> str:
        path = paths.locate(text, self._folder)
        if not os.path.lexists(path):
            raise ConfigError(f"{path} does not exist. A path is relative to the config file.")
        return path

    def _shown_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """In a config that may be faulty, a variable that it does not know may be a misspelt password."""
        declared = self._written.get("vars") or ()
        return {
            name: self._secrets.hide(value)
            if self._is_whole or name in declared or self._secrets.is_mentioned(name)
            else MASK
            for name, value in variables.items()
        }

    def _text(self) -> str:
        texts = {file: redact(text, self._secrets) for file, text in self._reader.texts.items()}
        if isinstance(self._source, Mapping):
            own = redact(as_yaml(self._source), self._secrets)
        else:
            own = texts.pop(str(self._file))
        return own + "".join(f"{INCLUDED}{Path(file).name}\n{text}" for file, text in texts.items())
