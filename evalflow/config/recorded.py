"""A config as a run recorded it, read again so that it can be compared with today's."""

import hashlib
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from evalflow.config.by_task import Tasks, validate_config
from evalflow.config.expand import Expander
from evalflow.config.loader import Loaded
from evalflow.config.reader import Reader
from evalflow.config.redaction import INCLUDED
from evalflow.errors import ConfigError
from evalflow.spec.locations import MASK, is_secret_name
from evalflow.spec.scope import Scope
from evalflow.spec.secret_places import names_in, values_in
from evalflow.spec.secrets import Secrets
from evalflow.spec.sections import Config
from evalflow.spec.tree import KeyPath, Node, Problems, within

MASKED = "evalflow_masked"  # in place of the mask, which YAML would take for an alias where it has no quotes
_DEFINING_KEYS = (
    "query",
    "parameters",
    "filter",
    "columns",
    "missing",
    "timezone",
    "sheet",
    "list_separator",
    "decimal",
    "date_format",
)
_DEFINING_PLACES = ("evaluations", *(f"datasets.*.{key}" for key in _DEFINING_KEYS))
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.+Z-]+)?")


@dataclass(frozen=True)
class Recorded:
    config: Config  # its datasets and evaluations, without gates
    unknown: Collection[KeyPath]  # where a value stood that cannot be had any more


def read_recorded(
    text: str, variables: Mapping[str, str], run_date: date, environment: Mapping[str, str], tasks: Tasks
) -> Recorded | None:
    """Filled in with today's variables and run date, so that what only moves with the date comes out as today's does.

    `environment` is what `digests_of_environment` gave at the time. None if the text is not a config.
    """
    problems = Problems()
    reader = Reader(problems)
    try:
        root = reader.parse(text.partition(INCLUDED)[0].replace(MASK, MASKED), Path())
        if not isinstance(root.value, dict):
            return None
        root.value = {key: node for key, node in root.entries() if key in ("datasets", "evaluations")}
        root.value["name"] = Node("recorded")
        for _, evaluation in root.value.get("evaluations", Node({})).entries():
            if gates := evaluation.child("gates"):
                evaluation.remove(gates)
        written = dict(values_in(root.to_python()))
        expander = Expander(reader, problems, Secrets(), run_date, Path())
        expander.set_variables(None, variables)
        expander.expand(root)
        config = validate_config(Scope(root, problems), tasks)  # which takes out what is no longer valid
    except ConfigError:
        return None
    kept = dict(values_in(root.to_python()))
    altered = {name for name, digest in environment.items() if digest != _digest(name)}
    unknown = [path for path, value in written.items() if path not in kept or _environment_in(value) & altered]
    return Recorded(config, unknown)


def digests_of_environment(loaded: Loaded) -> dict[str, str]:
    """Of each variable that helps to define what is measured. Neither a secret does, nor a date, which moves on."""
    names = {
        name
        for path, value in values_in(loaded.written)
        if within(path, *_DEFINING_PLACES) and not is_secret_name(str(path[-1]))
        for name in _environment_in(value)
    }
    return {name: _digest(name) for name in sorted(names) if not is_secret_name(name)}


def _environment_in(value: str | None) -> set[str]:
    return {name.removeprefix("env.") for name in names_in(value or "") if name.startswith("env.")}


def _digest(name: str) -> str:
    value = _DATE.sub("a date", os.environ.get(name, ""))
    return hashlib.sha256(os.fsencode(f"{name}={value}")).hexdigest()[:16]
