"""Checks of what an evaluation may do with a `reference` dataset, and without a target."""

from contextlib import suppress

from evalflow.errors import ConfigError, listing
from evalflow.metrics import general
from evalflow.metrics.ids import MetricId
from evalflow.metrics.needs import ignores_weights, reads_target
from evalflow.plugins.registry import Registry
from evalflow.spec.scope import Scope
from evalflow.spec.sections import EvaluationSpec, GateSpec
from evalflow.tasks.task import AnyTask


def check_reference(spec: EvaluationSpec, scope: Scope) -> None:
    if spec.reference == spec.dataset:
        scope.report("This is the dataset that is evaluated. Name another, such as a validation set.", "reference")
    if spec.reference and spec.fits_models and not spec.cross_validation.train:
        scope.report_absence(
            "A fitted model must be one and the same on both datasets. Say which rows to fit it to, with "
            "`cross_validation: {train: DATASET}`.",
            "reference",
        )


def check_without_target(spec: EvaluationSpec, registry: Registry, scope: Scope) -> None:
    task = registry.tasks[spec.task]
    if spec.target or not task.awaits_target(spec):
        return
    needing = []
    for text in dict.fromkeys(spec.named_metrics):
        with suppress(ConfigError):  # a faulty id is reported where it stands
            if reads_target(registry.resolve_for(text, spec), task.settings(spec)):
                needing.append(text)
    if needing:
        scope.inside("target").report_absence(
            f"The task {task.name} needs `target` for {listing(needing)}. Add it, or keep to metrics that need none."
        )


def check_against_reference(gate: GateSpec, metric_id: MetricId, spec: EvaluationSpec, scope: Scope) -> None:
    if gate.against != "reference":
        return
    if metric_id.metric.uses == "fit":
        scope.report(f"{metric_id} is of the one fit, so it is the same on both datasets. Use min or max.", "against")
    if metric_id.metric is general.age_days:
        scope.report("The reference is older by design, so this could never fail. Use max.", "against")
    if not spec.models and not scope.root.damaged:
        scope.report("`against: reference` compares a model on two datasets, and there is none. Use min or max.")
    if not spec.reference:
        scope.report_absence("Say which dataset to compare with: add `reference` to the evaluation.", "against")


def why_unavailable(metric_id: MetricId, spec: EvaluationSpec, task: AnyTask) -> str | None:
    """What the evaluation lacks for this metric, if anything."""
    if metric_id.metric is general.age_days and not spec.time:
        return f"{metric_id} needs `time`, the column that dates the rows. Add it."
    return _why_no_estimate(metric_id, spec, task) if metric_id.metric.estimate_of else None


def _why_no_estimate(metric_id: MetricId, spec: EvaluationSpec, task: AnyTask) -> str | None:
    measured = metric_id.measured
    metric = measured.metric
    settings = task.settings(spec)
    if reads_target(measured, settings) is False:
        return f"{measured} needs no target, so there is nothing to estimate. Write {measured}."
    unsound = {
        "it is a value of a fit": not metric.is_of_summary,
        "it takes whole rows, and is no formula of sums or ranks": metric.needs_all_rows,
        "it is a test or an extreme, and no average": not metric.interval or ignores_weights(measured, settings),
        "noise is part of its value, and an expected value has none": metric.biased,
    }
    if cause := next((text for text, applies in unsound.items() if applies), None):
        return f"{measured} cannot be estimated: {cause}. Measure it when the labels come."
    if not spec.reference:
        return f"{metric_id} is learned from labelled rows. Name a dataset of those under `reference`."
    if spec.fits_models:
        return f"{metric_id} is for live models, not for those fitted here. Give each model's predictions as a column."
    if spec.exposure:
        return f"{metric_id} does not allow for `exposure`, on which a rate's error depends. Evaluate the totals."
    return None
