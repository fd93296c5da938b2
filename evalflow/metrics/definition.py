"""What is known about a metric, and the decorators that declare one."""

import inspect
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args, get_type_hints

from pydantic import Field

from evalflow.core.wording import is_p_value
from evalflow.engine.guarded import Guarded, guard
from evalflow.errors import PluginError, suggest
from evalflow.metrics.array_parameters import further_parameters
from evalflow.result.records import ESTIMATED

if TYPE_CHECKING:
    from evalflow.engine.summary import Summary

Better = Literal["higher", "lower"]
# What a metric reads of a model. `prediction` is its value or its predicted label; `order` is its rows in time order;
# `fit` is the fit itself, for models fitted here; `distributions` are those of both datasets, in the task's `compare`.
Uses = Literal["prediction", "score", "probability", "order", "fit", "distributions", "nothing"]
# What the tests hold every built-in metric to, unless it is `exempt`.
Law = Literal["row_order", "repeated_rows", "slice_alone", "merged_halves"]

SHARED = ()  # as the tasks of a metric: it serves those that list it under `metrics`

Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
# The name of a numeric column. The formula receives its values.
Column = Annotated[Any, "column"]
NumberOrColumn = Annotated[Any, "number or column"]

NAME = r"[A-Za-z_][\w.]*"
REQUIRED = inspect.Parameter.empty


class Parameter(NamedTuple):
    name: str  # as users write it: `class`
    keyword: str  # as Python needs it: `class_`
    annotation: Any
    default: Any


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    formula: Callable[..., Any]
    tasks: tuple[str, ...]
    help: str
    better: Better | None
    ideal: float | None
    range: tuple[float, float]
    uses: Uses
    undefined: str
    interval: bool
    biased: bool
    exempt: tuple[Law, ...]
    needs_all_rows: bool
    by_series: bool
    aims_at_level: bool = False  # its ideal is the nominal level of each model's prediction interval
    points_by_argument: bool = False  # its task gives it a direction for each id; see `Task.adapt_metric`
    estimate_of: "Metric | None" = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """One formula may build on another."""
        if args and isinstance(data := args[0], Guarded):
            return data.call_plainly(self.formula, data.summary, *args[1:], **kwargs)
        return self.formula(*args, **kwargs)

    @property
    def meaning(self) -> str:
        return " ".join(self.help.partition("\n\n")[0].split())

    @property
    def has_direction(self) -> bool:
        """Whether one value can be better than another."""
        return self.better is not None or self.ideal is not None or self.aims_at_level

    @cached_property
    def pointing(self) -> dict[Better, "Metric"]:
        """The same metric with each direction. They are made once, since a metric equals only itself."""
        return {better: replace(self, better=better) for better in get_args(Better)}

    @cached_property
    def estimated(self) -> "Metric":
        """It has the same formula, which is then run on targets that a calibration supplies."""
        help = f"An estimate, made without labels. {self.help}"
        return replace(self, name=ESTIMATED + self.name, help=help, estimate_of=self)

    @property
    def is_of_summary(self) -> bool:
        """Whether the engine calls its formula. A fit, or a task's `compare`, calls the others."""
        return self.uses not in ("fit", "distributions")

    @property
    def is_p_value(self) -> bool:
        return is_p_value(self.name)

    @cached_property
    def first_annotation(self) -> Any:
        """For a `fit.` value: the kind of fit that it is for."""
        return next(iter(inspect.signature(self.formula, eval_str=True).parameters.values())).annotation

    @cached_property
    def own_parameters(self) -> tuple[Parameter, ...]:
        declared = list(inspect.signature(self.formula).parameters.values())[1:]
        return tuple(
            Parameter(each.name.rstrip("_"), each.name, _annotation_of(each, self.formula), each.default)
            for each in declared
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        )


def _annotation_of(parameter: inspect.Parameter, formula: Callable[..., Any]) -> Any:
    if isinstance(parameter.annotation, str):  # only this one: `Summary` may be imported for type checkers alone
        holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
        return get_type_hints(holder, inspect.unwrap(formula).__globals__, include_extras=True)["it"]
    if parameter.annotation is not REQUIRED:
        return parameter.annotation
    return float if parameter.default in (REQUIRED, None) else type(parameter.default)


def metric(
    tasks: str | Iterable[str],
    *,
    better: Better | Literal["argument"] | None = None,
    ideal: float | Literal["level"] | None = None,
    range: tuple[float | None, float | None] = (None, None),
    uses: Uses = "prediction",
    name: str | None = None,
    undefined: str = "",
    interval: bool = True,
    biased: bool = False,
    exempt: Iterable[Law] = (),
    needs_all_rows: bool = False,
    by_series: bool = False,
) -> Callable[[Callable[..., Any]], Metric]:
    """Declare a formula over a `Summary` as a metric. Its docstring is its help, its other arguments its parameters.

    `undefined` says when it has no value. `interval=False` is for test statistics and extremes. A `biased` metric is
    refused in strict and lenient gates. `exempt` lists the laws that it does not obey. One that `needs_all_rows` in
    one place cannot run on a cluster. One that is `by_series` is also given for each series, unasked.
    """
    if callable(tasks):
        raise PluginError('@metric needs the tasks that it is for, as in @metric("regression", better="lower")')
    if better and ideal is not None:
        raise PluginError("@metric takes `better` or `ideal`, not both")
    if isinstance(ideal, str) and ideal != "level":
        raise PluginError(f'@metric takes a number or "level" as `ideal`, not {ideal!r}')
    task_names = (tasks,) if isinstance(tasks, str) else tuple(tasks)
    laws = tuple(exempt)
    direction = None if better == "argument" else better
    words: list[tuple[str, Any]] = [(law, Law) for law in laws]
    words += [(uses, Uses), (direction or "lower", Better)]
    for word, choices in words:
        if word not in get_args(choices):
            raise PluginError(f"@metric does not know {word!r}. {suggest(word, get_args(choices))}")

    def declare(formula: Callable[..., Any]) -> Metric:
        low, high = range
        called = name or formula.__name__
        if not re.fullmatch(NAME, called):
            raise PluginError(f"{called!r} cannot be typed as a metric's id. Give a `name` of letters, digits and _")
        if called.startswith(ESTIMATED):
            raise PluginError(f"{ESTIMATED!r} marks the estimate of another metric. Give {called} another name")
        first_parameter = next(iter(inspect.signature(formula).parameters), "")
        if first_parameter in ("y", "y_true", "truth"):
            raise PluginError(f"{called} seems to be a function of arrays. Declare it with @array_metric")
        is_built_in = str(formula.__module__).startswith("evalflow.")
        return Metric(
            name=called,
            formula=formula if is_built_in or uses == "fit" else guard(formula),
            tasks=task_names,
            help=inspect.getdoc(formula) or "",
            better=direction,
            ideal=None if ideal == "level" else ideal,
            range=(-math.inf if low is None else low, math.inf if high is None else high),
            uses=uses,
            undefined=undefined,
            interval=interval,
            biased=biased,
            exempt=laws,
            needs_all_rows=needs_all_rows or uses == "fit" or (uses == "order" and not is_built_in),
            by_series=by_series or uses == "order",
            aims_at_level=ideal == "level",
            points_by_argument=better == "argument",
        )

    return declare


def array_metric(tasks: str | Iterable[str], **facts: Any) -> Callable[[Callable[..., float]], Metric]:
    """Declare a plain function of (truth, prediction) arrays as a metric. Takes the keywords of `metric`.

    The function's further arguments are its parameters.
    """
    as_metric = metric(tasks, needs_all_rows=True, **facts)

    def declare(function: Callable[..., float]) -> Metric:
        def formula(data: "Summary", /, **arguments: Any) -> Any:
            return data.call(function, arguments, uses=facts.get("uses", "prediction"))

        summary = inspect.Parameter("_summary", inspect.Parameter.POSITIONAL_ONLY)
        vars(formula)["__signature__"] = inspect.Signature([summary, *further_parameters(function)])
        named = getattr(function, "func", function)  # a functools.partial has no name of its own
        formula.__name__ = named.__name__
        formula.__doc__ = (inspect.getdoc(named) or "").partition("\n\n")[0]
        return as_metric(formula)

    return declare
