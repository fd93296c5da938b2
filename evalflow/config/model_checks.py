"""Checks of an evaluation's models, and of what its metrics ask of them."""

from typing import NamedTuple

from evalflow.config.model import EvaluationSpec, ModelSpec
from evalflow.config.scope import Scope
from evalflow.errors import ConfigError, listing
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
from evalflow.metrics.registry import Registry


class _Form(NamedTuple):
    tasks: tuple[str, ...]
    keys: tuple[str, ...]


_CLASSES = ("binary", "multiclass")
_NUMBERS = ("regression", "count", "forecast")
_SUPPLIED = ("dataset", "n_features")
_FITTED = ("features", "categorical")
_FORMS = {
    "prediction": _Form(_NUMBERS + _CLASSES, (*_SUPPLIED, "threshold", "lower", "upper", "level")),
    "score": _Form(("binary",), (*_SUPPLIED, "threshold")),
    "label": _Form(_CLASSES, _SUPPLIED),
    "probabilities": _Form(_CLASSES, (*_SUPPLIED, "threshold", "classes")),
    "logits": _Form(_CLASSES, (*_SUPPLIED, "threshold", "classes")),
    "fit: ols": _Form(_NUMBERS, (*_FITTED, "errors")),
    "fit: logistic": _Form(("binary",), (*_FITTED, "errors", "threshold")),
    "fit: poisson": _Form(_NUMBERS, (*_FITTED, "errors", "exposure")),
    "fit: multilevel": _Form(_NUMBERS, (*_FITTED, "group", "random_slopes", "errors")),
    "estimator": _Form(_NUMBERS + _CLASSES, (*_FITTED, "params", "threshold")),
    "paths": _Form(("path",), ("covariances", "errors")),
}
_FORM_KEYS = tuple(dict.fromkeys(form.partition(":")[0] for form in _FORMS))
_ONLY_FOR = {"threshold": ("binary",), "lower": _NUMBERS, "upper": _NUMBERS, "level": _NUMBERS}
_NEEDS = {"lower": "upper", "upper": "lower", "level": "lower", "estimator": "features", "fit: multilevel": "group"}


def check_models(spec: EvaluationSpec, scope: Scope) -> None:
    baseline = spec.models.get(spec.baseline or "")
    for name, model in spec.models.items():
        _check_form(model, spec.task, scope.inside("models", name))
        if model.is_fitted:
            _check_categorical(model, scope.inside("models", name))
        elif baseline and name != spec.baseline and _is_same(model, baseline, spec):
            scope.inside("models", name).report(
                f"{name} and the baseline {spec.baseline} name the same column, so every comparison would pass. "
                "Give each its own."
            )
    if any(model.is_fitted for model in spec.models.values()):
        from evalflow.fitting.checks import problems

        for message, keys in problems(spec):
            scope.report(message, *keys)


def _is_same(one: ModelSpec, other: ModelSpec, spec: EvaluationSpec) -> bool:
    """Another threshold, or another prediction interval, makes two models of one column."""

    def identity(model: ModelSpec) -> tuple[object, ...]:
        output = model.prediction or model.score or model.label or model.probabilities or model.logits
        threshold = next(each for each in (model.threshold, spec.threshold, 0.5) if each is not None)
        # Columns are found in any letter case.
        columns = [each and str(each).casefold() for each in (output, model.lower, model.upper)]
        return *columns, model.dataset, threshold

    return identity(one)[0] is not None and identity(one) == identity(other)


def _check_form(model: ModelSpec, task: str, scope: Scope) -> None:
    given = [key for key in ModelSpec.model_fields if key in model.model_fields_set]
    forms = [key for key in given if key in _FORM_KEYS]
    choices = listing((f"`{form}`" for form, facts in _FORMS.items() if task in facts.tasks), most=len(_FORMS))
    if not forms:
        scope.report_absence(f"Say what the model is, with one of {choices}.")
        return
    if len(forms) > 1:
        scope.report(f"A model has `{forms[0]}` or `{forms[1]}`, not both. Keep one.", forms[1])
        return
    form = f"fit: {model.fit}" if model.fit else forms[0]
    if task not in _FORMS[form].tasks and choices:
        scope.report(f"`{form}` does not fit the task {task}. Use one of {choices}.", forms[0])
    for key in given:
        if key not in (*forms, *_FORMS[form].keys):
            scope.report(f"`{key}` does not go with `{form}`. Remove it.", key)
        elif task not in _ONLY_FOR.get(key, (task,)):
            scope.report(f"`{key}` is for {listing(_ONLY_FOR[key])}, not for {task}. Remove it.", key)
    for key, needed in _NEEDS.items():
        if key in (form, *given) and not getattr(model, needed):
            scope.report_absence(f"`{key}` needs `{needed}`. Add it.")
    if model.classes and len(set(model.classes)) < len(model.classes):
        scope.report("A class is listed twice. Name each once.", "classes")
    by_class = model.probabilities or model.logits
    if model.classes and isinstance(by_class, dict) and set(model.classes) != set(by_class):
        scope.report(f"`classes` differs from the classes that `{form}` names. Remove it.", "classes")
    if model.level in (0, 1):
        scope.report("Expected a level above 0 and below 1, such as 0.8.", "level")


def _check_categorical(model: ModelSpec, scope: Scope) -> None:
    columns = [column for term in (*model.features, *model.random_slopes) for column in (term, *term.split(":"))]
    for index, column in enumerate(model.categorical):
        scope.inside("categorical", index).refer(column, columns, "feature", scope)


def lacks(model: ModelSpec, metric: Metric, task: str) -> str | None:
    """What the model would need for this metric, where the config alone shows that it has not got it."""
    only_labels = model.label is not None or (task == "multiclass" and model.prediction is not None)
    if only_labels and metric.uses in ("score", "probability"):
        return "scores or probabilities, not only labels"
    if metric.uses == "fit" and model.fit is None and model.paths is None:
        return "a model that is fitted here, with `fit`"
    return None


def nominal_level(spec: EvaluationSpec, name: str | None) -> float | None:
    """The share of targets that the model's prediction interval is meant to hold, where that is known."""
    if name is None:
        return None
    model = spec.models[name]
    return spec.intervals.confidence if model.fit == "ols" else model.level


def _check_arguments(metric_id: MetricId) -> None:
    values = {each.name: each.default for each in metric_id.metric.own_parameters} | metric_id.arguments
    lags, fitted = values.get("lags"), values.get("fitted")
    if isinstance(lags, int) and isinstance(fitted, int) and fitted >= lags:
        raise ConfigError(f"{metric_id} has no degrees of freedom. Raise `lags` above {fitted}.")
    if metric_id.metric.name == "mase" and {"season", "scale"} <= metric_id.arguments.keys():
        raise ConfigError(f"In {metric_id}, `scale` gives the naive error, so `season` would be ignored. Keep one.")


def resolve_metric(text: str, spec: EvaluationSpec, registry: Registry, scope: Scope) -> MetricId | None:
    """The metric's id, or None after reporting why this evaluation cannot have it."""
    with scope.catching():
        metric_id = registry.resolve(text, spec.task)
        _check_arguments(metric_id)
        needs = [lacks(model, metric_id.metric, spec.task) for model in spec.models.values()]
        if needs and all(needs):
            scope.report(f"{metric_id} needs {needs[0]}. No model here has that: remove the metric, or change one.")
            return None
        return metric_id
    return None
