"""Applies every `fit.` formula to a fit, once for each of its terms, arrows or pairs."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import get_args

from evalflow.errors import PluginError
from evalflow.fitting.fits import Fit, FitFailure, Inferred, Undefined
from evalflow.fitting.interface import FitRequest, FitValue
from evalflow.metrics.definition import REQUIRED, Metric
from evalflow.metrics.ids import EVERY, MetricId

# By the annotation of a formula's first parameter after the fit, the arguments to report it for.
Subjects = Mapping[str, Sequence[tuple[str, ...]]]


# Of more terms or pairs than this, a result holds only those that the config names.
MOST_LISTED = 500


class FitValues:
    """A model's values. Each is worked out when the result or a table first asks for it."""

    def __init__(self, request: FitRequest, kind: type[Fit], fit: Fit | FitFailure) -> None:
        self._fit = fit
        self._named = request.named
        self._metrics = {each.name: each for each in request.metrics if each.uses == "fit" and applies(each, kind)}
        self._known: dict[tuple[str, ...], FitValue] = {}

    def stated(self, subjects: Subjects, listed: Subjects) -> list[FitValue]:
        """For the `listed` subjects, and those of the others that the config names.

        A failed fit has the same ids as a good one, all undefined, so that every gate on them fails by name.
        """
        values = []
        for name, metric in self._metrics.items():
            always = set(_arguments(metric, listed))
            patterns = {tuple(each.arguments.values()) for each in self._named if each.metric.name == name}
            values += [
                self._value(name, *arguments)
                for arguments in _arguments(metric, subjects)
                if arguments in always or (patterns and _is_named(arguments, patterns))
            ]
        return values

    def __call__(self, name: str, *arguments: str) -> FitValue:
        return self._value(f"fit.{name}", *arguments)

    def number(self, name: str, *arguments: str) -> float | None:
        """None also for a value that this fit does not have."""
        return self(name, *arguments).value if f"fit.{name}" in self._metrics else None

    def with_interval(self, *key: str) -> list[float | None]:
        return [self(*key).value, self(*key).low, self(*key).high]

    def _value(self, name: str, *arguments: str) -> FitValue:
        if (name, *arguments) not in self._known:
            metric = self._metrics[name]
            id = MetricId(metric, tuple(zip(metric.own_parameters, arguments, strict=False)))
            self._known[name, *arguments] = _evaluate(id, self._fit)
        return self._known[name, *arguments]


def _is_named(arguments: tuple[str, ...], patterns: set[tuple[object, ...]]) -> bool:
    """Each argument may be named by itself, or by `*`."""
    return not patterns.isdisjoint(itertools.product(*((argument, EVERY) for argument in arguments)))


def applies(metric: Metric, kind: type[Fit]) -> bool:
    wanted = metric.first_annotation
    return wanted is REQUIRED or issubclass(kind, wanted)


def _arguments(metric: Metric, subjects: Subjects) -> Sequence[tuple[str, ...]]:
    required = [each for each in metric.own_parameters if each.default is REQUIRED]
    if not required:
        return [()]
    # `Term` is `Annotated[str, "term"]`, and so on. Without such an annotation, the parameter's name says the same.
    annotated = get_args(required[0].annotation)
    subject = annotated[-1] if annotated else required[0].name
    return subjects.get(subject, [])


def _evaluate(id: MetricId, fit: Fit | FitFailure) -> FitValue:
    if isinstance(fit, FitFailure):
        return FitValue(id, None, undefined=str(fit))
    try:
        found = id.metric(fit, **{parameter.keyword: value for parameter, value in id.given})
        value, low, high, std_error, df = found if isinstance(found, Inferred) else Inferred(float(found))
    except Undefined as reason:
        return FitValue(id, None, undefined=str(reason))
    except Exception as error:
        raise PluginError(f"The metric {id} failed: {type(error).__name__}: {error}") from error
    if not math.isfinite(value):
        return FitValue(id, None, undefined="the value is not a finite number")
    if low is None or high is None or not math.isfinite(high - low):
        return FitValue(id, float(value))
    return FitValue(id, float(value), float(low), float(high), None, std_error, df)
