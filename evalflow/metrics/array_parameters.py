"""Which further arguments of a plain function of arrays become the parameters of its id."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

_ARRAYS = 2  # the truth and the prediction
_PLAIN_DEFAULTS = (type(None), bool, int, float, str)  # such as can be typed in an id
# Libraries seldom annotate, and a default of 0 or None does not say that 1.5 or `quadratic` is wrong.
_NUMBER = Annotated[int | float, Field(union_mode="left_to_right")]
_NUMBER_OR_TEXT = Annotated[int | float | str, Field(union_mode="left_to_right")]


def further_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """As keywords. `sample_weight` is not among them, nor those that a `functools.partial` has fixed."""
    try:
        declared = list(inspect.signature(function).parameters.values())
    except ValueError:  # a compiled function may have no signature
        return []
    with suppress(Exception):  # its annotations may name what only a type checker imports
        declared = list(inspect.signature(function, eval_str=True).parameters.values())
    fixed = {"sample_weight", *getattr(function, "keywords", ())}
    return [
        each.replace(kind=each.KEYWORD_ONLY, annotation=_annotation(each))
        for each in declared[_ARRAYS:]
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        and each.name not in fixed
        and (each.default is each.empty or isinstance(each.default, _PLAIN_DEFAULTS))
    ]


def _annotation(parameter: inspect.Parameter) -> Any:
    if parameter.annotation is not parameter.empty and not isinstance(parameter.annotation, str):
        return parameter.annotation
    if parameter.default in (None, "warn"):  # scikit-learn's zero_division is "warn" or a number
        return _NUMBER_OR_TEXT
    return type(parameter.default) if isinstance(parameter.default, bool | str) else _NUMBER
