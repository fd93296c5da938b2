"""Whether a config asks if a model may ship, or watches one that is live."""

from evalflow.config.loader import Loaded
from evalflow.metrics.general import age_days
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.plugins.registry import Registry
from evalflow.result.records import Purpose
from evalflow.spec.secret_places import names_in, values_in

_DATES = {"run_date", "yesterday"}


def purpose_of(loaded: Loaded, registry: Registry) -> Purpose:
    """Of the whole config, so that `--only` does not change it."""
    config = loaded.config
    if config.purpose:
        return config.purpose
    plans = [EvaluationPlan(name, spec, registry) for name, spec in config.evaluations.items()]
    if any(plan.spec.select for plan in plans):
        return "release"
    if config.schedule:
        return "monitoring"
    if any(plan.spec.baseline and plan.spec.candidates for plan in plans):
        return "release"
    return "monitoring" if _reads_by_date(loaded) or any(map(_watches_live_rows, plans)) else "release"


def _reads_by_date(loaded: Loaded) -> bool:
    texts = (text for _, text in values_in([loaded.written.get(key) for key in ("datasets", "vars")]))
    return any(_DATES & names_in(text or "") for text in texts)


def _watches_live_rows(plan: EvaluationPlan) -> bool:
    lacks_target = plan.task.awaits_target(plan.spec) and not plan.spec.target
    metrics = [each.metric for each in plan.metrics]
    return lacks_target or any(each.estimate_of or each is age_days or each.uses == "distributions" for each in metrics)
