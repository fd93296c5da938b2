"""Gives a threshold to each model that has a rule for one."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from evalflow.data.sameness import are_the_same
from evalflow.engine.roles import NotApplicableError, Tuning
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.errors import ConfigError, DataError
from evalflow.pipeline.estimating import blaming_plugin, blaming_plugin_terms, values_on
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.summariser import open_summariser
from evalflow.tasks.tuning import Tuner, TuningRows


def tune(sliced: Sliced, scratch: Path) -> Sliced:
    plan = sliced.plan
    tuners = {model: tuner for model, tuner in plan.task.tuners(plan.spec).items() if model in sliced.roles}
    if not tuners:
        return sliced
    if sliced.reference and are_the_same(sliced.rows, sliced.reference.rows):
        raise DataError(
            f"The reference {plan.spec.reference!r} holds the same rows as dataset {plan.spec.dataset!r}, and a "
            "threshold that is chosen on the evaluated rows flatters them. Check the `path` and the `filter` of both."
        )
    source = sliced.reference or sliced
    # A rule that reads no target must not rest on the rows whose labels happened to come first.
    on_all_rows = {model: tuner for model, tuner in tuners.items() if _reads_unlabelled_rows(tuner, source)}
    on_labelled_rows = {model: tuner for model, tuner in tuners.items() if model not in on_all_rows}
    tunings = _choose(on_labelled_rows, source, scratch, plan) if on_labelled_rows else {}
    if on_all_rows:
        tunings |= _choose(on_all_rows, source.regardless_of_target(), scratch, plan)
    return _with_thresholds(sliced, tunings)


def _reads_unlabelled_rows(tuner: Tuner, source: Sliced) -> bool:
    plan = source.plan
    metric = plan.registry.resolve_for(tuner.metric, plan.spec)
    return bool(source.rows.unlabelled) and plan.takes_unlabelled_rows(metric)


def _choose(tuners: Mapping[str, Tuner], source: Sliced, scratch: Path, plan: EvaluationPlan) -> dict[str, Tuning]:
    summariser = open_summariser(source, scratch, partial(plan.progress, f"{plan.name}: choosing thresholds"))

    def choose(model: str, tuner: Tuner) -> Tuning:
        metric_id = plan.registry.resolve_for(tuner.metric, plan.spec)

        def metric_on(data: Summary) -> Array:
            with blaming_plugin(metric_id, plan.registry):
                return values_on(data, metric_id)

        (data,) = summariser.summaries(model, source.whole, resampled=False)
        rows = TuningRows(source.plan.spec.dataset, not source.plan.is_reference, data, metric_id.metric, metric_on)
        try:
            return tuner.choose(rows)
        except NotApplicableError as reason:
            message = f"No threshold of model {model!r} can be chosen by {metric_id} on {rows.dataset!r}: {reason}."
            raise (reason.refuse_as or ConfigError)(message) from None

    with blaming_plugin_terms(plan):
        return summariser.store.settle({model: partial(choose, model, tuner) for model, tuner in tuners.items()})


def _with_thresholds(sliced: Sliced, tunings: Mapping[str, Tuning]) -> Sliced:
    roles = dict(sliced.roles)
    for model, tuning in tunings.items():
        roles[model] = replace(roles[model], threshold=tuning.threshold, tuning=tuning)
    return replace(sliced, roles=roles, reference=sliced.reference and _with_thresholds(sliced.reference, tunings))
