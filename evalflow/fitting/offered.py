"""Which of the built-in `fit.` values go with which forms of model."""

from collections.abc import Iterable

from evalflow.fitting import metrics, multilevel_metrics
from evalflow.fitting.forms import FittedModel
from evalflow.fitting.values import applies
from evalflow.metrics.definition import Metric
from evalflow.spec.models import ModelSpec


def fit_metrics_for(forms: Iterable[type[ModelSpec]]) -> list[Metric]:
    kinds = [form.fit_kind for form in forms if issubclass(form, FittedModel) and form.fit_kind]
    declared = [*vars(metrics).values(), *vars(multilevel_metrics).values()]
    return [each for each in declared if isinstance(each, Metric) and any(applies(each, kind) for kind in kinds)]
