"""Checks of `select`. A candidate must not be chosen for escaping the gates, or by a metric that ranks nothing."""

from evalflow.config.model_checks import check_applicable, lacks, resolve_metric
from evalflow.errors import listing
from evalflow.metrics.ids import MetricId
from evalflow.plugins.registry import Registry
from evalflow.spec.scope import Scope
from evalflow.spec.sections import EvaluationSpec


def check_selection(spec: EvaluationSpec, registry: Registry, evaluation: Scope) -> None:
    if spec.select is None or not evaluation.inside("models").is_intact:
        return
    scope = evaluation.inside("select")
    if not spec.candidates:
        scope.report("There is no candidate to select. Add models beside the baseline, or remove `select`.")
    elif metric_id := resolve_metric(spec.select, spec, registry, scope):
        _check_ranks_all(metric_id, spec, scope)
        check_applicable(metric_id, spec, registry, spec.candidates, scope)
    blocking = [gate for gate in spec.gates if gate.severity == "error"]
    unjudged = [name for name in spec.candidates if not any(name in (gate.models or [name]) for gate in blocking)]
    if blocking and unjudged:
        scope.report(f"No gate can rule out {listing(unjudged)}. Add each to a gate's `models`, or remove it.")
    if any(gate.against == "last_passed" for gate in spec.gates):
        scope.report("A run that passed may hold candidates that failed, so `last_passed` is no bar. Use `pinned`.")


def _check_ranks_all(metric_id: MetricId, spec: EvaluationSpec, scope: Scope) -> None:
    metric = metric_id.metric
    if metric_id.wildcards:
        scope.report(f"{metric_id} stands for several metrics. Select by one.")
    if not metric.has_direction:
        scope.report(f"{metric.name} has no good direction, so it ranks no model. Select by another metric.")
    first = spec.models[spec.candidates[0]]
    for name in spec.candidates:
        model = spec.models[name]
        if need := lacks(model, metric):
            scope.report(f"{name} cannot be ranked by {metric_id}, which needs {need}. Select by another metric.")
        elif why := model.why_incomparable(str(metric_id), first):
            scope.report(f"{metric_id} of {name!r} cannot be compared with that of {spec.candidates[0]!r}: {why}")
        elif metric.aims_at_level and not (metric_id.level or model.nominal_level(spec.intervals.confidence)):
            scope.report(f"{metric_id} ranks by the distance from a nominal `level`. Give {name} one.")
