"""From the tree as written to the tree as meant: without `x-` keys, with variables filled in and includes expanded."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalflow.config.included_waivers import attach_waivers
from evalflow.config.reader import Reader
from evalflow.errors import ConfigError, suggest
from evalflow.spec.paths import locate
from evalflow.spec.secrets import Secrets
from evalflow.spec.tree import PARAMS, KeyPath, Node, Problems, at, within

if TYPE_CHECKING:
    from evalflow.config.templating import Templates

_GATES = "evaluations.*.gates"
_SLICE_VALUES = (f"{_GATES}.*.slices.*", f"{_GATES}.*.waivers.*.slice.*")
# Mappings whose keys are the user's own words (columns, classes), which may well start with `x-`.
_OWN_WORDS = (
    *(pattern.removesuffix(".*") for pattern in _SLICE_VALUES),
    "report.about",
    "export",
    *(f"datasets.*.{key}" for key in ("columns", "storage_options", "parameters")),
    *(f"evaluations.*.models.*.{key}" for key in ("params", "probabilities", "logits", "paths")),
)
_SHOWN = (
    "name",
    "report.title",
    "report.about.*",
    "evaluations.*.models.*.version",
    f"{_GATES}.*.name",
    f"{_GATES}.*.waivers.*.reason",
)
_RESERVED = ("run_date", "env")
_CONSTANTS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False, "None": None}
_NO_GATES = "There are no gates here. Add one, or remove `gates` to run ungated."


class Expander:
    def __init__(self, reader: Reader, problems: Problems, secrets: Secrets, run_date: date, folder: Path) -> None:
        self.variables: dict[str, str] = {}
        self._reader = reader
        self._problems = problems
        self._secrets = secrets
        self._run_date = run_date
        self._folder = folder
        self._filled_titles: list[Node] = []
        self._used: set[str] = set()

    @cached_property
    def _templates(self) -> "Templates":
        from evalflow.config.templating import Templates

        return Templates(self.variables, self._run_date, self._secrets, self._used)

    def set_variables(self, declared: Node | None, given: Mapping[str, str]) -> None:
        """A variable may use the ones above it. One that is declared with no value must be given."""
        for name, value in given.items():
            self._set(name, value)
        if declared is None:
            return
        if not isinstance(declared.value, dict):
            self._problems.add(declared.place, ("vars",), "Expected a mapping such as {region: eu}.")
            return
        for key, node in declared.entries():
            name = str(key)
            try:
                if name in _RESERVED:
                    raise ConfigError(f"{name} is built in. Choose another name.")
                if name not in given and not name.startswith("x-"):
                    self._set(name, self._variable(name, node))
            except ConfigError as error:
                self._problems.add(node.place, ("vars", name), str(error))

    def _variable(self, name: str, node: Node) -> str:
        if not isinstance(node.value, str):
            raise ConfigError(f"Expected one value. Write it here, or pass --var {name}=VALUE.")
        return self._templates.fill(node.value, ("vars", name)) if _is_template(node) else node.value

    def _set(self, name: str, value: str) -> None:
        self.variables[name] = value
        self._secrets.note(("vars", name), value)

    def known_variables(self, declared: Node | None) -> set[str]:
        """Those that the config declares, or has used so far."""
        names = {str(name) for name, _ in declared.entries()} if declared else set()
        return self._used | names

    def check_used(self, declared: Node | None, given: Mapping[str, str]) -> None:
        """A misspelt `--var` would otherwise leave the default in force."""
        known = self.known_variables(declared)
        for name in given:
            if name in _RESERVED:
                raise ConfigError(f"{name} is built in, and is no variable to set. For the date, use --run-date.")
            if name not in known:
                raise ConfigError(f"The config has no variable {name!r}. {suggest(name, sorted(known))}".strip())

    def expand(self, node: Node, path: KeyPath = (), including: tuple[Path, ...] = ()) -> None:
        if at(path, _GATES) and isinstance(node.value, dict) and node.value:
            node.value = [Node(node.value, node.place)]
        for key, child in node.entries():
            try:
                if self._is_ignored(path, key, child):
                    del node.value[key]
                elif child.value is None and child.damaged:  # the reader has told why
                    node.remove(child)
                else:
                    self._expand_value(node, child, (*path, key), including)
            except ConfigError as error:
                self._problems.add(child.place, (*path, key), str(error))
                node.remove(child)
        if at(path, _GATES) and isinstance(node.value, list):
            node.value = [gate for entry in node.value for gate in self._gates_of(entry, path, including)]

    def _is_ignored(self, path: KeyPath, key: str | int, child: Node) -> bool:
        if not str(key).startswith("x-") or within(path, *_OWN_WORDS):
            return False
        if at(path, "evaluations.*.models") and not child.anchored:
            raise ConfigError("Keys that start with x- are ignored, so this model would escape its gates. Rename it.")
        return True

    def _expand_value(self, parent: Node, node: Node, path: KeyPath, including: tuple[Path, ...]) -> None:
        if at(path, _GATES) and not node.value:
            raise ConfigError(_NO_GATES)
        if node.value is None and self._secrets.mask_key(str(path[-1])) != str(path[-1]):
            raise ConfigError("This has no value. If it is the end of the value before it, put quotes around that.")
        if node.value is None and not (within(path, f"{PARAMS}.*") or at(path, *_SLICE_VALUES)):
            raise ConfigError("This has no value. Give it one, or remove it.")
        if _is_template(node):
            node.value = self._fill(parent, node.value, path)
            node.plain = True
            self._secrets.note(path, node.value)
            if at(path, *_SHOWN):
                self._filled_titles.append(node)
        elif not isinstance(node.value, str):
            self.expand(node, path, including)
        if within(path, f"{PARAMS}.*"):
            node.value = _typed(node)

    def _fill(self, parent: Node, text: str, path: KeyPath) -> str:
        if at(path, "datasets.*.filter", "datasets.*.columns.*"):
            return self._templates.fill_sql(text, path)
        if at(path, "datasets.*.query"):
            values: dict[str, str] = {}
            query = self._templates.fill_sql(text, path, values)
            bound = parent.value.setdefault("parameters", Node({}, parent.place))
            if isinstance(bound.value, dict):
                bound.value |= {name: Node(value, parent.place, literal=True) for name, value in values.items()}
            return query
        return self._templates.fill(text, path)

    def hide_credentials_in_titles(self) -> None:
        """For when all is expanded: a title may stand above the place that makes a value a credential."""
        for node in self._filled_titles:
            node.value = self._secrets.hide_credentials(node.value)

    def _gates_of(self, entry: Node, path: KeyPath, including: tuple[Path, ...]) -> list[Node]:
        include = entry.child("include")
        if not include:
            return [entry]
        try:
            if entry.value.keys() - {"include", "waivers"} or not isinstance(include.value, str):
                raise ConfigError("Write {include: FILE} as an entry of its own, with one file and at most `waivers`.")
            folder = Path(include.place.file).parent if include.place.file else self._folder
            gates = self._included(Path(locate(include.value, folder)), path, including)
            attach_waivers(entry.child("waivers"), gates, path, self._problems)
            return gates
        except ConfigError as error:
            self._problems.add(include.place, path, str(error))
            return []

    def _included(self, file: Path, path: KeyPath, including: tuple[Path, ...]) -> list[Node]:
        if file.resolve() in including:
            raise ConfigError(f"{file} includes itself. Remove this entry.")
        gates = self._reader.read(file)
        self._secrets.note_part(gates.to_python(), path)
        if isinstance(gates.value, dict) and [key for key in gates.value if not key.startswith("x-")] == ["gates"]:
            gates = gates.value["gates"]
        if not isinstance(gates.value, list) or not gates.value:
            raise ConfigError(f"{file} holds no list of gates. Write one gate on each line: `- {{metric: ...}}`.")
        self.expand(gates, path, (*including, file.resolve()))
        return list(gates.value)


def _is_template(node: Node) -> bool:
    return isinstance(node.value, str) and not node.literal and ("{{" in node.value or "{%" in node.value)


def _typed(node: Node) -> Any:
    """An estimator's argument: no key says what type it has, so unquoted numbers and truth values are taken as such."""
    if not (node.plain and isinstance(node.value, str)):
        return node.value
    if re.fullmatch(r"[-+]?[0-9][0-9_]*", node.value):
        return int(node.value.replace("_", ""))
    if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", node.value):
        return float(node.value)
    if re.fullmatch(r"[-+]?\.(inf|nan)", node.value):
        return float(node.value.replace(".", ""))
    return _CONSTANTS.get(node.value, node.value)
