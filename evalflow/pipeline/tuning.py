"""Gives a threshold to each model that has a rule for one."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from evalflow.data.sameness import refuse_same_rows
from evalflow.engine.roles import NotApplicableError, Recheck, Tuning
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.errors import ConfigError
from evalflow.pipeline.estimating import values_on
from evalflow.pipeline.plugin_faults import blaming_plugin, blaming_plugin_terms
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.summariser import open_summariser
from evalflow.tasks.tuning import Tuner, TuningRows

T = TypeVar("T")
_Question = Callable[[str, Tuner, TuningRows], T]  # about one model, by its name


def tune(sliced: Sliced, scratch: Path) -> Sliced:
    plan = sliced.plan
    tuners = {model: tuner for model, tuner in plan.task.tuners(plan.spec).items() if model in sliced.roles}
    if not tuners:
        return sliced
    if sliced.reference:
        consequence = "and a threshold that is chosen on the evaluated rows flatters them"
        refuse_same_rows(plan.spec, sliced.rows, sliced.reference.rows, consequence)
    tunings = _ask_each(_choose, tuners, sliced.reference or sliced, scratch)
    tuned = _with_thresholds(sliced, tunings)
    compares_models = len(tuners) > 1 and (plan.spec.baseline or plan.spec.select)
    if not (sliced.reference and compares_models):
        return tuned
    rechecks = _ask_each(partial(_recheck, tunings), tuners, tuned, scratch)
    apart = {model: replace(tunings[model], apart=each) for model, each in _at_different_rates(rechecks).items()}
    return replace(_with_thresholds(tuned, apart), reference=tuned.reference)


def _choose(model: str, tuner: Tuner, rows: TuningRows) -> Tuning:
    try:
        return tuner.choose(rows)
    except NotApplicableError as reason:
        message = f"No threshold of model {model!r} can be chosen by {tuner.metric} on {rows.dataset!r}: {reason}."
        raise (reason.refuse_as or ConfigError)(message) from None


def _recheck(tunings: Mapping[str, Tuning], model: str, tuner: Tuner, rows: TuningRows) -> Recheck | None:
    try:
        return tuner.recheck(tunings[model].threshold, rows) if rows.data.grouping.rows.any() else None
    except NotApplicableError:  # as where the targets are yet to come
        return None


def _at_different_rates(rechecks: Mapping[str, Recheck | None]) -> dict[str, Recheck]:
    """All the models of each rule under which two are apart. A shift that moves all alike favours none."""
    known = {model: each for model, each in rechecks.items() if each}
    rules = {
        one.rule
        for one, other in combinations(known.values(), 2)
        if one.rule == other.rule and abs(one.reached - other.reached) > max(one.tolerance, other.tolerance)
    }
    return {model: each for model, each in known.items() if each.rule in rules}


def _ask_each(question: _Question[T], tuners: Mapping[str, Tuner], source: Sliced, scratch: Path) -> dict[str, T]:
    # A rule that reads no target must not rest on the rows whose labels happened to come first.
    on_all_rows = {model: tuner for model, tuner in tuners.items() if _reads_unlabelled_rows(tuner, source)}
    on_labelled_rows = {model: tuner for model, tuner in tuners.items() if model not in on_all_rows}
    answers = _ask_on(question, on_labelled_rows, source, scratch) if on_labelled_rows else {}
    if on_all_rows:
        answers |= _ask_on(question, on_all_rows, source.regardless_of_target(), scratch)
    return answers


def _reads_unlabelled_rows(tuner: Tuner, source: Sliced) -> bool:
    plan = source.plan
    metric = plan.registry.resolve_for(tuner.metric, plan.spec)
    return bool(source.rows.unlabelled) and plan.takes_unlabelled_rows(metric)


def _ask_on(question: _Question[T], tuners: Mapping[str, Tuner], source: Sliced, scratch: Path) -> dict[str, T]:
    plan = source.plan
    summariser = open_summariser(source, scratch, partial(plan.progress, f"{plan.name}: choosing thresholds"))

    def ask(model: str, tuner: Tuner) -> T:
        metric_id = plan.registry.resolve_for(tuner.metric, plan.spec)

        def metric_on(data: Summary) -> Array:
            with blaming_plugin(metric_id, plan.registry):
                return values_on(data, metric_id)

        (data,) = summariser.summaries(model, source.whole, resampled=False)
        rows = TuningRows(plan.spec.dataset, not plan.is_reference, data, metric_id.metric, metric_on)
        return question(model, tuner, rows)

    with blaming_plugin_terms(plan):
        return summariser.store.settle({model: partial(ask, model, tuner) for model, tuner in tuners.items()})


def _with_thresholds(sliced: Sliced, tunings: Mapping[str, Tuning]) -> Sliced:
    roles = dict(sliced.roles)
    for model, tuning in tunings.items():
        roles[model] = replace(roles[model], threshold=tuning.threshold, tuning=tuning)
    return replace(sliced, roles=roles, reference=sliced.reference and _with_thresholds(sliced.reference, tunings))
