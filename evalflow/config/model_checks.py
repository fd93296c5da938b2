"""Checks of an evaluation's models, and of what its metrics ask of them."""

from evalflow.config.reference_checks import why_unavailable
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
from evalflow.plugins.registry import Registry
from evalflow.spec.models import ModelSpec
from evalflow.spec.paths import is_url
from evalflow.spec.scope import Scope
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.task import AnyTask


def check_models(spec: EvaluationSpec, task: AnyTask, scope: Scope) -> None:
    for name, model in spec.models.items():
        scope.inside("models", name).report_all(model.problems(spec))
        if model.artifact and is_url(model.artifact):
            message = "Only a local file or folder can be hashed. Fetch it, or give the address as `version`."
            scope.inside("models", name).report(message, "artifact")
        if spec.baseline in spec.models and name != spec.baseline and _is_the_baseline(name, spec, task):
            scope.inside("models", name).report(
                f"{name} and the baseline {spec.baseline} name the same column, so every comparison would pass. "
                "Give each its own."
            )


def _is_the_baseline(name: str, spec: EvaluationSpec, task: AnyTask) -> bool:
    """Another threshold, or another prediction interval, makes two models of one column."""

    def identity(name: str) -> tuple[object, ...]:
        model = spec.models[name]
        columns = [column.casefold() for column in model.columns.values()]  # they are found in any letter case
        rows = name if name in spec.long_models else None
        return columns, model.joined_dataset, rows, task.model_settings(spec, name)

    return bool(spec.models[name].columns) and identity(name) == identity(spec.baseline or "")


def lacks(model: ModelSpec, metric: Metric) -> str | None:
    """What the model would need for this metric, where the config alone shows that it has not got it."""
    if model.gives_only_labels and metric.uses in ("score", "probability"):
        return "scores or probabilities, not only labels"
    if metric.uses == "fit" and not model.has_fit_values:
        return "a model that is fitted here, with `fit`"
    return None


def check_applicable(
    metric_id: MetricId, spec: EvaluationSpec, registry: Registry, models: list[str], scope: Scope
) -> None:
    for name in models:
        if why := registry.tasks[spec.task].why_inapplicable(spec, name, metric_id.measured):
            scope.report(f"{metric_id} does not apply to model {name!r}: {why}.")
            return


def resolve_metric(text: str, spec: EvaluationSpec, registry: Registry, scope: Scope) -> MetricId | None:
    """The metric's id, or None after reporting why this evaluation cannot have it."""
    with scope.catching():
        metric_id = registry.resolve_for(text, spec)
        needs = [lacks(model, metric_id.metric) for model in spec.models.values()]
        if needs and all(needs):
            scope.report(f"{metric_id} needs {needs[0]}. No model here has that: remove the metric, or change one.")
            return None
        if lack := why_unavailable(metric_id, spec, registry.tasks[spec.task]):
            scope.report_absence(lack)
        return metric_id
    return None
