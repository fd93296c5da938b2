"""What has changed in a config since an earlier run, that changes what that run's numbers mean.

Where the data lies is no such change, nor which column holds a model: new rows and a new model are what a gate against
an earlier run is there to judge. Neither are gates, metrics, slices and intervals, which only ask more of the numbers.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from evalflow.config.by_task import Tasks
from evalflow.config.loader import Loaded
from evalflow.config.recorded import MASKED, Recorded, read_recorded
from evalflow.fitting.forms import FittedModel
from evalflow.gates.occasion import ConfigChange
from evalflow.result.records import RunRecord
from evalflow.spec.locations import is_secret_name
from evalflow.spec.secret_places import values_in
from evalflow.spec.sections import EVERY_MODEL, DatasetSpec, EvaluationSpec
from evalflow.spec.sql import FILLED_IN
from evalflow.spec.tree import KeyPath
from evalflow.tasks.task import AnyTask

_SQL_WORD = re.compile(r"""--[^\n]*|/\*.*?\*/|('(?:[^']|'')*'|"(?:[^"]|"")*"|\w+|[^\s;])""", re.DOTALL)
_SQL_KEYWORDS = re.compile(
    "select|distinct|from|where|join|left|inner|on|as|group|order|by|having|limit|with|union|all"
    "|and|or|not|in|is|null|like|between|case|when|then|else|end|true|false",
    re.IGNORECASE,
)


def changes_since(
    earlier: RunRecord, evaluation: str, loaded: Loaded, tasks: Tasks, run_date: date
) -> list[ConfigChange]:
    """Both configs are read from their recorded texts, so that neither masks nor `--dataset` set them apart."""
    stored = next(each for each in earlier.evaluations if each.name == evaluation)
    spec = loaded.config.evaluations[evaluation]
    variables = loaded.config.vars
    then = read_recorded(earlier.provenance.config, variables, run_date, earlier.provenance.environment, tasks)
    now = read_recorded(loaded.text, variables, run_date, {}, tasks)
    if then and now and evaluation in then.config.evaluations and evaluation in now.config.evaluations:
        before = _Definition(then, evaluation, stored.dataset, stored.models, tasks)
        after = _Definition(now, evaluation, spec.dataset, stored.models, tasks)
        return list(dict.fromkeys(_differences(before, after)))
    # Without its config, the run's result still tells this much.
    same = {"task": stored.task == spec.task, "target": stored.target == (spec.target and spec.target.column)}
    return [ConfigChange(f"`{key}`") for key, is_same in same.items() if not is_same]


@dataclass(frozen=True)
class _Setting:
    value: Any
    is_known: bool = True

    def differs_from(self, earlier: "_Setting") -> bool:
        if not (self.is_known and earlier.is_known):
            return True
        # Earlier releases also masked words that only looked like a password, and what they were is lost.
        is_lost = MASKED in str(earlier.value) and MASKED not in str(self.value)
        return self.value != earlier.value and not is_lost


@dataclass(frozen=True)
class _Definition:
    """What one config makes of one evaluation's numbers."""

    recorded: Recorded
    evaluation: str
    dataset: str
    models: list[str]  # that `*` stands for
    tasks: Tasks

    @cached_property
    def spec(self) -> EvaluationSpec:
        return self.recorded.config.evaluations[self.evaluation].with_every_model(self.models)

    @property
    def task(self) -> AnyTask:
        return self.tasks[self.spec.task]

    def settings(self) -> dict[str, _Setting]:
        spec = self.spec
        values = {
            "task": spec.task,
            "target": spec.target and (spec.target.column, spec.target.key),
            **self.task.settings(spec),
            "weight": spec.weight,
            "frequency": spec.frequency,
            "exposure": spec.exposure,
            # For other tasks, these only widen intervals.
            "time": spec.time if self.task.is_ordered else None,
            "series": spec.series if self.task.is_ordered else None,
        }
        return {key: self._setting(value, ("evaluations", self.evaluation, key)) for key, value in values.items()}

    def model_settings(self, name: str) -> dict[str, _Setting]:
        model = self.spec.models[name]
        here = ("evaluations", self.evaluation)
        values = self.task.model_settings(self.spec, name) | {key: getattr(model, key) for key in model.defining_keys}
        folds = self.spec.cross_validation.model_dump(exclude={"seed", "repeats"})
        values["cross_validation"] = folds if model.is_fitted else None
        places = here, (*here, "models", name), (*here, "models", EVERY_MODEL)
        return {key: self._setting(value, *((*place, key) for place in places)) for key, value in values.items()}

    def dataset_settings(self, name: str) -> dict[str, _Setting]:
        dataset = self.dataset_spec(name)
        parameters = {key: value for key, value in dataset.parameters.items() if not is_secret_name(key)}
        filled_into_query = [value for key, value in parameters.items() if key.startswith(FILLED_IN)]
        values = {
            "query": (_words(dataset.query), filled_into_query),
            "parameters": {key: value for key, value in parameters.items() if not key.startswith(FILLED_IN)},
            "filter": _words(dataset.filter),
            "missing": dataset.missing and set(dataset.missing),
            "timezone": dataset.timezone,
            "sheet": dataset.sheet,
            "list_separator": dataset.list_separator,
            "decimal": dataset.decimal or ".",
            "date_format": dataset.date_format,
        }
        return {key: self._setting(value, ("datasets", name, key)) for key, value in values.items()}

    def derivation(self, dataset: str, column: str) -> _Setting:
        return self._setting(
            _words(self.dataset_spec(dataset).columns.get(column)), ("datasets", dataset, "columns", column)
        )

    def dataset_spec(self, name: str) -> DatasetSpec:
        """One that is handed over in Python need not be declared."""
        return self.recorded.config.datasets.get(name) or DatasetSpec.model_construct()

    def datasets(self) -> dict[tuple[str, str | None], str]:
        """The name of the dataset in each role, with the model that the role is for."""
        spec = self.spec
        named: dict[tuple[str, str | None], str | None] = {
            ("rows", None): self.dataset,
            ("target", None): spec.target.dataset if spec.target else None,
        }
        for name, model in spec.models.items():
            named["predictions", name] = model.joined_dataset
            named["training", name] = spec.cross_validation.train if model.is_fitted else None
        return {role: name or self.dataset for role, name in named.items()}

    def columns_of(self, model: str | None, dataset: str) -> list[str]:
        """The columns that one model reads, or without one, those that bear on all. A pattern stands for several."""
        if model is not None:
            named = [value for _, value in values_in(self.spec.models[model].model_dump(exclude={"params"})) if value]
            declared = self.spec.models[model]
            named += [each.column for each in declared.wanted] if isinstance(declared, FittedModel) else []
            return [part for each in named for part in (each, *each.split(":"))]
        in_order = [self.spec.time, *self.spec.series] if self.task.is_ordered else []
        target = [self.spec.target.column, *self.spec.target.key] if self.spec.target else []
        roles = [*target, *in_order, self.spec.weight, self.spec.frequency, self.spec.exposure]
        roles += [value for _, value in values_in(self.task.settings(self.spec))]  # the task's own keys may name some
        return [*filter(None, roles), *_names(self.dataset_spec(dataset).filter)]

    def sources(self, dataset: str, columns: Iterable[str], among: set[str]) -> set[str]:
        """Those of `among` that are these columns, or that these are derived from."""
        derived = self.dataset_spec(dataset).columns
        found: set[str] = set()
        waiting = list(columns)
        while waiting:
            wanted = waiting.pop()
            for name in among - found:
                if name == wanted or ("{class}" in wanted and fnmatchcase(name, wanted.replace("{class}", "*"))):
                    found.add(name)
                    waiting += _names(derived.get(name))
        return found

    def _setting(self, value: Any, *places: KeyPath) -> _Setting:
        is_unknown = any(path[: len(place)] == place for path in self.recorded.unknown for place in places)
        return _Setting(value, is_known=not is_unknown)


def _differences(before: _Definition, after: _Definition) -> Iterator[ConfigChange]:
    yield from _changed(before.settings(), after.settings())
    for name in after.spec.models:
        if name in before.spec.models:
            yield from _changed(before.model_settings(name), after.model_settings(name), name)
    if before.dataset != after.dataset and before.dataset in after.recorded.config.datasets:  # and not only renamed
        yield ConfigChange("`dataset`")
    earlier_datasets = before.datasets()
    for role, new in after.datasets().items():
        purpose, model = role
        old = earlier_datasets.get(role)
        has_moved = purpose == "predictions" and (old == before.dataset) != (new == after.dataset)
        if old and not has_moved:  # a new model may come in a dataset of its own
            yield from _changed(before.dataset_settings(old), after.dataset_settings(new), model)
            yield from _changed_columns(before, old, after, new, model)
    yield from _changes_of_reference(before, after)


def _changes_of_reference(before: _Definition, after: _Definition) -> Iterator[ConfigChange]:
    """No number of a run without a reference rested on one, so to add or remove it is no change."""
    old = before.spec.reference
    new = after.spec.reference
    if not (old and new):
        return
    if old != new and old in after.recorded.config.datasets:  # and not only renamed
        yield ConfigChange("`reference`")
    changes = [*_changed(before.dataset_settings(old), after.dataset_settings(new))]
    for model in (None, *(name for name in after.spec.models if name in before.spec.models)):
        changes += _changed_columns(before, old, after, new, model)
    for change in changes:
        yield change._replace(what=f"{change.what} of the `reference`")


def _changed(
    before: dict[str, _Setting], after: dict[str, _Setting], model: str | None = None
) -> Iterator[ConfigChange]:
    return (
        ConfigChange(f"`{key}`", model)
        for key, setting in (dict.fromkeys(before, _Setting(None)) | after).items()
        if setting.differs_from(before.get(key, _Setting(None)))
    )


def _changed_columns(
    before: _Definition, old: str, after: _Definition, new: str, model: str | None
) -> Iterator[ConfigChange]:
    derived = {*before.dataset_spec(old).columns, *after.dataset_spec(new).columns}
    changed = {name for name in derived if after.derivation(new, name).differs_from(before.derivation(old, name))}
    used_before = before.sources(old, before.columns_of(model, old), derived)
    used_after = after.sources(new, after.columns_of(model, new), derived)
    for name in sorted(changed & used_before & used_after):
        yield ConfigChange(f"derived column {name!r}", model)
    for column in sorted(derived):  # any of them may be sliced by, or be a metric's argument
        for name in sorted(changed & after.sources(new, [column], derived)):
            yield ConfigChange(f"derived column {name!r}", model, column)


def _words(sql: str | None) -> list[str]:
    """SQL without its layout, its comments and the case of its keywords."""
    words = filter(None, _SQL_WORD.findall(sql or ""))
    return [word.lower() if _SQL_KEYWORDS.fullmatch(word) else word for word in words]


def _names(sql: str | None) -> list[str]:
    return [word.strip('"') for word in _SQL_WORD.findall(sql or "")]
