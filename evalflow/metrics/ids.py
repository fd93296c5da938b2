"""Metric ids: `name` or `name(key=value, ...)`, with one spelling everywhere."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evalflow.errors import ConfigError, suggest
from evalflow.metrics.definition import NAME, REQUIRED, Column, Metric, NumberOrColumn, Parameter

_ID = re.compile(rf"\s*({NAME})\s*(?:\((.*)\))?\s*", re.DOTALL)
# key=value and then a comma or the end. The value is "quoted", 'quoted' or bare; a quote within quotes is doubled.
_ARGUMENT = re.compile(r"""\s*(\w+)\s*=\s*(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)'|([^,()="']*[^,()="'\s]))\s*(?:,|\Z)""")
_PLAIN_TEXT = re.compile(r"""[^,()="'\s]([^,()="']*[^,()="'\s])?""")  # needs no quotes
_WILDCARD_PARAMETERS = ("class", "term", "from", "to")


class _Every:
    """The argument `*`, which stands for each class or term."""

    def __repr__(self) -> str:
        return "*"


EVERY = _Every()


@dataclass(frozen=True)
class MetricId:
    """A metric with the arguments that the user gave, in the metric's own order."""

    metric: Metric
    given: tuple[tuple[Parameter, Any], ...] = ()

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        arguments = ", ".join(f"{parameter.name}={_spell(value)}" for parameter, value in self.given)
        return f"{self.metric.name}({arguments})" if arguments else self.metric.name

    def __hash__(self) -> int:
        return hash(self._text)

    @property
    def arguments(self) -> dict[str, Any]:
        return {parameter.name: value for parameter, value in self.given}

    @property
    def arguments_with_defaults(self) -> dict[str, Any]:
        return {each.name: each.default for each in self.metric.own_parameters} | self.arguments

    @property
    def level(self) -> float | None:
        """The nominal level that the id names, as `coverage(level=0.8)` does. It then holds for every model."""
        return self.arguments.get("level") if self.metric.aims_at_level else None

    @property
    def wildcards(self) -> list[str]:
        return [name for name, value in self.arguments.items() if value is EVERY]

    @property
    def columns(self) -> dict[str, str]:
        """The arguments that name a column, defaults included."""
        values = self.arguments_with_defaults
        return {
            parameter.name: value
            for parameter in self.metric.own_parameters
            if parameter.annotation in (Column, NumberOrColumn) and isinstance(value := values[parameter.name], str)
        }

    @property
    def measured(self) -> "MetricId":
        """What an estimate is of; otherwise itself."""
        return replace(self, metric=self.metric.estimate_of or self.metric)

    def with_arguments(self, values: dict[str, Any]) -> "MetricId":
        return replace(self, given=tuple((each, values.get(each.name, value)) for each, value in self.given))


def split_id(text: str) -> tuple[str, dict[str, str | _Every]]:
    """The name and the arguments of an id, as text."""
    whole = _ID.fullmatch(text)
    if not whole:
        example = ", as in ndcg(k=10) or pass_at(of=correct, k=1)" if "@" in text else ""
        raise ConfigError(f"{text!r} is not a metric id. Write `name` or `name(key=value, ...)`{example}.")
    inside = (whole[2] or "").strip()
    arguments = dict[str, str | _Every]()
    while inside:
        match = _ARGUMENT.match(inside)
        if not match:
            raise ConfigError(
                f"Cannot read {inside!r} in {text!r}. Write `key=value`, and quote a value that holds , ( ) or =."
            )
        key, double_quoted, single_quoted, bare = match.groups()
        if key in arguments:
            raise ConfigError(f"{text!r} gives {key!r} twice. Remove one.")
        if bare is not None:
            arguments[key] = EVERY if bare == "*" else bare
        elif double_quoted is not None:
            arguments[key] = double_quoted.replace('""', '"')
        else:
            arguments[key] = single_quoted.replace("''", "'")
        inside = inside[match.end() :]
    return whole[1], arguments


def bind(metric: Metric, arguments: dict[str, str | _Every], known: Sequence[Parameter]) -> MetricId:
    """Check arguments against the parameters that the metric has in its task."""
    parameters = {each.name: each for each in known}
    for key in arguments:
        if key not in parameters:
            raise ConfigError(f"{metric.name} has no argument {key!r}. {suggest(key, parameters) or 'It takes none.'}")
    for name, parameter in parameters.items():
        if parameter.default is REQUIRED and name not in arguments:
            raise ConfigError(f"{metric.name} needs the argument {name!r}. Write {metric.name}({name}=...).")
    given = [(each, _convert(metric, each, arguments[name])) for name, each in parameters.items() if name in arguments]
    return MetricId(metric, tuple(given))


def _convert(metric: Metric, parameter: Parameter, text: str | _Every) -> Any:
    if isinstance(text, _Every):
        if parameter.name not in _WILDCARD_PARAMETERS and metric.uses != "distributions":
            raise ConfigError(f"{metric.name}: `*` stands only for a class or a term. Give {parameter.name} a value.")
        return text
    if parameter.annotation in (Column, str):
        return text
    may_be_column = parameter.annotation == NumberOrColumn
    try:
        value = TypeAdapter(float if may_be_column else parameter.annotation).validate_python(text)
    except ValidationError as error:
        if may_be_column:
            return text
        rule = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ConfigError(f"{metric.name}: {parameter.name}={text} is not valid. {rule}.") from None
    if isinstance(value, float) and not math.isfinite(value):
        raise ConfigError(f"{metric.name}: {parameter.name}={text} is not valid. Give a finite number.")
    return value


def _spell(value: Any) -> str:
    if isinstance(value, str):
        return value if value != "*" and _PLAIN_TEXT.fullmatch(value) else '"' + value.replace('"', '""') + '"'
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0")
