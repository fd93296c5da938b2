"""Second looks at the rows, which a gate asks for only where the first leaves its verdict in doubt."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from evalflow.engine.terms import Array, Term, apply
from evalflow.intervals.estimates import Estimate
from evalflow.metrics.measurements import Key, Measurements
from evalflow.pipeline.estimating import count_disagreements, estimate
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.stand_ins import noise, right_where
from evalflow.pipeline.views import Views


@dataclass(frozen=True)
class Remeasuring:
    """A `SecondLook` for the gates."""

    plan: EvaluationPlan
    views: Views
    first: Measurements

    def undefined_for_any_model(self, key: Key, slices: Array) -> Array:
        model, _, slicing = key
        roles = self.views.roles.get(model)  # there are none if its fit failed
        stand_in = roles and self.plan.task.ordinary_model(roles, noise())
        if not stand_in:
            return np.zeros(len(slices), dtype=bool)
        views = self.views.of_some_rows(slicing, apply(np.take, slices, self.views.plain[slicing].code))
        if not views.plain[slicing].rows.any():
            return slices
        views = replace(views, roles={model: stand_in})
        found = views.store.settle({key: partial(estimate, views, key, self.plan.registry)})[key]
        return slices & (np.isnan(found.value) if isinstance(found, Estimate) else False)

    def without(self, key: Key, slices: Array, set_aside: Sequence[Array]) -> tuple[Measurements, Array]:
        model, metric, slicing = key
        baseline = self.first.baseline
        groupings = self.views.resampled[slicing]
        is_asked = apply(np.take, slices, groupings[0].code)
        in_buckets = (
            apply(np.take, aside.T.ravel(), each.slot) for aside, each in zip(set_aside, groupings, strict=True)
        )
        is_aside: Term = reduce(or_, in_buckets)
        if metric.metric.uses == "order":  # a series must stay whole, so its rows lose their errors instead
            views = self.views.of_some_rows(slicing, is_asked)
            views = replace(views, roles={name: right_where(roles, is_aside) for name, roles in views.roles.items()})
        else:
            views = self.views.of_some_rows(slicing, is_asked & ~is_aside)

        keys = [(name, metric, slicing) for name in dict.fromkeys([model, baseline]) if name in views.roles]
        jobs: dict[Hashable, Callable[[], Any]] = {
            each: partial(estimate, views, each, self.plan.registry) for each in keys
        }
        jobs["aside"] = partial(views.count, slicing, is_aside)
        if baseline is not None and len(keys) == 2:
            jobs["disagreements"] = partial(count_disagreements, views, slicing, model, baseline)
        found = views.store.settle(jobs)

        estimates = {each: found[each] for each in keys if isinstance(found[each], Estimate)}
        measured = replace(self.first, estimates={**estimates}, disagreements={})
        if "disagreements" in found:
            measured.disagreements[model, slicing] = found["disagreements"]
        return measured, slicing.rows - views.plain[slicing].rows + found["aside"]
