"""Turns what goes wrong in a plugin's formula into an error that names the plugin."""

from collections.abc import Iterator
from contextlib import contextmanager

from evalflow.engine.roles import NotApplicableError
from evalflow.engine.store import PendingError
from evalflow.errors import EvalflowError, PluginError, listing
from evalflow.metrics.ids import MetricId
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.plugins.registry import BUILT_IN, Registry


@contextmanager
def blaming_plugin(metric_id: MetricId, registry: Registry) -> Iterator[None]:
    """Around a call of the metric's formula."""
    try:
        yield
    except (NotApplicableError, PendingError, EvalflowError):
        raise
    except (Exception, SystemExit) as error:
        if (origin := registry.origin(metric_id.metric)) == BUILT_IN:
            raise
        raise PluginError(
            f"The metric {metric_id} of the plugin {origin} failed: {type(error).__name__}: {error}. Mend it."
        ) from error


@contextmanager
def blaming_plugin_terms(plan: EvaluationPlan) -> Iterator[None]:
    """Around passes over the rows, which compute the terms of all metrics together."""
    try:
        yield
    except (ArithmeticError, TypeError, ValueError, IndexError) as error:
        origins = {each: plan.registry.origin(each.metric) for each in plan.metrics}
        if not (plugins := [f"{each} of {origin}" for each, origin in origins.items() if origin != BUILT_IN]):
            raise
        raise PluginError(
            f"A term of a plugin's metric ({listing(plugins)}) cannot be computed: {error}. Mend its formula."
        ) from error
