"""Applies every `fit.` formula to a fit, once for each of its terms, arrows or pairs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from evalflow.errors import PluginError
from evalflow.fitting.fits import Fit, FitFailure, Inferred, Undefined
from evalflow.fitting.interface import FitValue
from evalflow.metrics.definition import REQUIRED, Metric
from evalflow.metrics.ids import MetricId

# By the annotation of a formula's first parameter after the fit, the arguments to report it for.
Subjects = Mapping[str, Sequence[tuple[str, ...]]]


def fit_values(metrics: Iterable[Metric], kind: type[Fit], fit: Fit | FitFailure, subjects: Subjects) -> list[FitValue]:
    """A failed fit has the same ids as a good one, all undefined, so that every gate on them fails by name."""
    return [
        _evaluate(MetricId(metric, tuple(zip(metric.own_parameters, arguments, strict=False))), fit)
        for metric in metrics
        if metric.uses == "fit" and applies(metric, kind)
        for arguments in _arguments(metric, subjects)
    ]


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


class Lookup:
    """A model's values by name and arguments, for its tables."""

    def __init__(self, values: Iterable[FitValue]) -> None:
        self._values = {
            (each.id.metric.name.removeprefix("fit."), *each.id.arguments.values()): each for each in values
        }

    def __call__(self, *key: str) -> FitValue:
        return self._values[key]

    def number(self, *key: str) -> float | None:
        return self._values[key].value if key in self._values else None

    def with_interval(self, *key: str) -> list[float | None]:
        return [self(*key).value, self(*key).low, self(*key).high]
