"""Checks the tree against the model, and words pydantic's findings for users."""

import re
from collections.abc import Iterable
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalflow.config.model import Config, DatasetSpec, EvaluationSpec, GateSpec, Section
from evalflow.config.tree import KeyPath, Node, Problems
from evalflow.errors import suggest

_HOMES: dict[type[Section], str] = {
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


def validate(root: Node, problems: Problems) -> Config:
    """The config without its faulty parts, which are reported, so that the rest can still be checked."""
    is_first_pass = True
    while True:
        try:
            return Config.model_validate(root.to_python())
        except ValidationError as error:
            faults = [(details, root.trail(details["loc"])) for details in error.errors()]
        misspelt = {details["loc"][:-1] for details, _ in faults if details["type"] == "extra_forbidden"}
        for details, trail in faults if is_first_pass else ():
            node = trail[-1][1] if trail else root
            is_absence = details["type"] in ("missing", "too_short")
            if not (is_absence and (node.damaged or details["loc"][:-1] in misspelt)):
                problems.add(node.place, tuple(key for key, _ in trail), _message(details))
        for _, trail in faults:
            if not trail:
                problems.raise_if_any()
            (trail[-2][1] if len(trail) > 1 else root).remove(trail[-1][1])
        is_first_pass = False


def _message(details: ErrorDetails) -> str:
    kind, path, context = details["type"], details["loc"], details.get("ctx", {})
    found = _describe(details["input"])
    if kind == "extra_forbidden":
        return f"Unknown key {path[-1]!r}. {_key_advice(str(path[-1]), _kind_at(path[:-1]).model_fields)}"
    if kind == "missing":
        return f"The key {path[-1]!r} is missing. Add it." if isinstance(path[-1], str) else "Expected a pair: [a, b]."
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        nearest = suggest(str(details["input"]), get_args(_kind_at(path)))
        return f"Expected {context['expected']}, found {found}. {nearest if nearest.startswith('Did') else ''}"
    if kind == "too_short":
        return f"Expected {context['min_length']} or more entries, found {context['actual_length']}."
    if kind == "float_parsing" and (percentage := re.fullmatch(r"(\d+\.?\d*) *%", details["input"])):
        return f"Expected a number, found {found}. Ratios are fractions here. Write {float(percentage[1]) / 100:g}."
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        return f"Expected {expected}, found {found}."
    return f"{details['msg'].replace('Input should be', 'Expected a value')}, found {found}."


def _key_advice(key: str, known: Iterable[str]) -> str:
    nearest = suggest(key, known, most=20)
    home = next((place for section, place in _HOMES.items() if key in section.model_fields), None)
    return f"It belongs {home}: check its indentation." if home and not nearest.startswith("Did") else nearest


def _describe(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value in (None, "") else repr(value)


def _kind_at(path: KeyPath) -> Any:
    kind: Any = Config
    for key in path:
        kind = get_args(kind)[-1] if get_origin(kind) else kind.model_fields[key].annotation
        while get_origin(kind) in (Annotated, Union, UnionType):
            kind = get_args(kind)[0]
    return kind
