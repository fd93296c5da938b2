"""Loads a config: read, expand, check the shape, settle paths, check the meaning."""

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from evalflow.config import paths, shape
from evalflow.config.checks import check_config
from evalflow.config.expand import Expander
from evalflow.config.model import Config
from evalflow.config.reader import Reader
from evalflow.config.scope import Scope
from evalflow.config.secrets import Secrets
from evalflow.config.tree import MAX_BYTES, Node, Problems, from_python
from evalflow.errors import ConfigError, EvalflowError
from evalflow.metrics.registry import Registry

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
    secrets: Secrets
    history_key: str  # the same for runs that may be compared: one name, one set of values for `vars`

    @property
    def templates(self) -> Path | None:
        return Path(self.config.report.templates) if self.config.report.templates else None


def load(source: ConfigSource, overrides: Overrides | None = None) -> tuple[Loaded, Registry]:
    """A checked config, and the metrics that it may use. Raises one ConfigError that lists every problem."""
    overrides = overrides or Overrides()
    loading = _Loading(source, overrides)
    with loading:
        loading.replace_datasets()
        loaded = loading.finish()
        registry = Registry(loaded.config.plugins)
        check_config(loaded.config, registry, loading.scope, supplied=[*overrides.paths, *overrides.frames])
    return loaded, registry


def load_part(source: ConfigSource, keys: Collection[str], overrides: Overrides | None = None) -> Loaded:
    """The name, the variables and these top-level keys alone, whatever state the rest of the config is in."""
    loading = _Loading(source, overrides or Overrides())
    with loading:
        loading.keep_only({"name", "vars", *keys})
        return loading.finish()


class _Loading:
    """One config on its way in. Leaving its `with` block raises the problems found, with secrets hidden."""

    def __init__(self, source: ConfigSource, overrides: Overrides) -> None:
        self._overrides, self._problems, self._secrets = overrides, Problems(), Secrets()
        self._reader = Reader(self._problems)
        self._file = None if isinstance(source, Mapping) else Path(source)
        self._folder = (self._file.parent if self._file else Path()).absolute()
        self._root = self._reader.read(self._file) if self._file else from_python(source)
        if not isinstance(self._root.value, dict):
            self._problems.add(self._root.place, (), "Expected a mapping with the keys `datasets` and `evaluations`.")
            self._problems.raise_if_any()
        self._secrets.note_tree(self._root)
        self._source = source
        self._is_whole = True
        self.scope = Scope(self._root, self._problems)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and not isinstance(error, EvalflowError):
            return
        try:
            self._problems.raise_if_any()
        except ConfigError as listed:
            error = listed
        if error:
            raise type(error)(self._secrets.hide(str(error))) from error.__cause__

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
                kept["path"] = Node(paths.locate_data(self._overrides.paths[name], Path.cwd()), literal=True)
            datasets.value[name] = Node(kept, written.place)

    def finish(self) -> Loaded:
        default_name = self._file.stem if self._file else "evaluation"
        self._root.value.setdefault("name", Node(default_name, literal=True))
        declared = self._root.value.pop("vars", None)
        expander = self._expander(declared, self._overrides.run_date, self._problems)
        expander.expand(self._root)
        if self._is_whole and not self._problems:
            expander.check_used(declared, self._overrides.vars)
        if "name" not in self._root.value:
            self._problems.raise_if_any()
        config = shape.validate(self._root, self._problems)
        config.vars = expander.variables
        self._settle_paths(config)
        identity = [config.name, self._expander(declared, _ANY_DAY, Problems()).variables]
        return Loaded(
            config=config,
            file=self._file,
            # In a config that may be faulty, a credential may stand where none is looked for.
            text=self._secrets.hide_credentials(self._text()) if self._is_whole else "",
            secrets=self._secrets,
            history_key=hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32],
        )

    def _expander(self, declared: Node | None, run_date: date, problems: Problems) -> Expander:
        expander = Expander(self._reader, problems, self._secrets, run_date, self._folder)
        expander.set_variables(declared, self._overrides.vars)
        return expander

    def _settle_paths(self, config: Config) -> None:
        for name, dataset in config.datasets.items():
            with self.scope.inside("datasets", name).catching("path"):
                dataset.path = [paths.locate_data(path, self._folder) for path in dataset.path]
                dataset.database = dataset.database and paths.locate_database(dataset.database, self._folder)
        written, config.plugins = config.plugins, []
        for index, plugin in enumerate(written):
            with self.scope.catching("plugins", index):
                config.plugins.append(self._plugin(plugin))
        with self.scope.catching("report", "templates"):
            config.report.templates = config.report.templates and self._existing(config.report.templates)
        default = self._overrides.default_history
        with self.scope.catching("history"):
            config.history = paths.locate(config.history, self._folder) if config.history else None
        if default and not config.history:
            config.history = str(default)

    def _plugin(self, written: str) -> str:
        """A module that lies beside the config is found there, whatever Python's search path."""
        file = written if written.endswith(".py") else f"{written}.py"
        return self._existing(file) if file == written or os.path.lexists(self._folder / file) else written

    def _existing(self, text: str) -> str:
        path = paths.locate(text, self._folder)
        if not os.path.lexists(path):
            raise ConfigError(f"{path} does not exist. A path is relative to the config file.")
        return path

    def _text(self) -> str:
        texts = list(self._reader.texts.items())
        own = texts.pop(0)[1] if self._file else _as_yaml(self._source)
        return own + "".join(f"\n---\n# Included: {Path(file).name}\n{text}" for file, text in texts)


def _as_yaml(written: object) -> str:
    simple = json.loads(json.dumps(written, default=str, skipkeys=True))
    return yaml.safe_dump(simple, sort_keys=False, allow_unicode=True, default_flow_style=None, width=10_000)
