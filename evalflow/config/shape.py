"""Checks the tree against the sections that it should be, and words pydantic's findings for users."""

import re
from collections.abc import Collection, Iterable, Mapping
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalflow.errors import did_you_mean, suggest
from evalflow.spec.scope import Scope
from evalflow.spec.section import Section
from evalflow.spec.sections import Config, DatasetSpec, EvaluationSpec, GateSpec
from evalflow.spec.tree import KeyPath

Kind = TypeVar("Kind", bound=Section)

_PLACE_OF_SECTION: dict[type[Section], str] = {
    EvaluationSpec: "in an evaluation",
    GateSpec: "in a gate",
    DatasetSpec: "in a dataset",
    Config: "at the top level",
}
_EXPECTED = {
    "float": "a number",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "a name or some text",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping of keys and values",
    "model": "a mapping of keys and values",
}


def validate(kind: type[Kind], scope: Scope, known: Mapping[str, Mapping[str, Section]] | None = None) -> Kind | None:
    """The section without its faulty parts, which are reported, so that the rest can still be checked.

    None if it cannot do without them. `known` has, for some of its keys, their entries as already validated.
    """
    node = scope.node
    is_first_pass = True
    while True:
        values = node.to_python()
        for name, entries in (known or {}).items():
            if isinstance(values, dict) and isinstance(values.get(name), dict):
                values[name] = {entry: entries[entry] for entry in values[name]}
        try:
            return kind.model_validate(values)
        except ValidationError as error:
            faults = error.errors()
        if is_first_pass:  # what later passes find only follows from taking things out
            _report(faults, kind, scope)
        trails = [node.trail(details["loc"]) for details in faults]
        if not all(trails):
            return None
        for trail in trails:
            parent = trail[-2][1] if len(trail) > 1 else node
            parent.remove(trail[-1][1])
        is_first_pass = False


def _report(faults: list[ErrorDetails], kind: type[Section], scope: Scope) -> None:
    with_unknown_keys = {details["loc"][:-1] for details in faults if details["type"] == "extra_forbidden"}
    for details in faults:
        place = scope.inside(*details["loc"])
        is_absence = details["type"] in ("missing", "too_short")
        is_explained = not place.is_intact or details["loc"][:-1] in with_unknown_keys
        if not (is_absence and is_explained):
            place.report(_message(details, kind))


def _message(details: ErrorDetails, section: type[Section]) -> str:
    fault = details["type"]
    path = details["loc"]
    context = details.get("ctx", {})
    found = describe(details["input"])
    if fault == "extra_forbidden":
        return unknown_key(str(path[-1]), _kind_at(section, path[:-1]).model_fields)
    if fault == "missing":
        return f"The key {path[-1]!r} is missing. Add it." if isinstance(path[-1], str) else "Expected a pair: [a, b]."
    if fault == "value_error":
        return str(context["error"])
    if fault == "literal_error":
        return not_among(details["input"], get_args(_kind_at(section, path)))
    if fault == "too_short":
        return f"Expected {context['min_length']} or more entries, found {context['actual_length']}."
    if fault == "float_parsing" and (percentage := re.fullmatch(r"(\d+\.?\d*) *%", details["input"])):
        return f"Expected a number, found {found}. Ratios are fractions here. Write {float(percentage[1]) / 100:g}."
    if expected := _EXPECTED.get(fault.partition("_")[0]):
        return f"Expected {expected}, found {found}."
    return f"{details['msg'].replace('Input should be', 'Expected a value')}, found {found}."


def unknown_key(key: str, known: Collection[str]) -> str:
    right_place = next((place for section, place in _PLACE_OF_SECTION.items() if key in section.model_fields), None)
    if right_place and not did_you_mean(key, known):
        return f"Unknown key {key!r}. It belongs {right_place}: check its indentation."
    return f"Unknown key {key!r}. {suggest(key, known, most=20)}"


def not_among(found: object, choices: Iterable[object]) -> str:
    *others, last = choices
    expected = f"{', '.join(map(repr, others))} or {last!r}" if others else repr(last)
    hint = did_you_mean(str(found), map(str, [*others, last]))
    return f"Expected {expected}, found {describe(found)}. {hint}"


def describe(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value in (None, "") else repr(value)


def _kind_at(section: type[Section], path: KeyPath) -> Any:
    kind: Any = section
    for key in path:
        kind = get_args(kind)[-1] if get_origin(kind) else kind.model_fields[key].annotation
        while get_origin(kind) in (Annotated, Union, UnionType):
            kind = get_args(kind)[0]
    return kind
