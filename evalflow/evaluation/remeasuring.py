"""Second looks at the rows, which a gate asks for only where the first leaves its verdict in doubt."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from evalflow.engine.terms import Array, Term, apply
from evalflow.evaluation.estimating import Key, count_disagreements, estimate
from evalflow.evaluation.measuring import Measurements
from evalflow.evaluation.stand_ins import ordinary_model, right_where
from evalflow.evaluation.views import Views
from evalflow.intervals.estimates import Estimate
from evalflow.metrics.registry import Registry


@dataclass(frozen=True)
class Remeasuring:
    views: Views
    baseline: str | None
    registry: Registry

    def undefined_for_any_model(self, key: Key, slices: Array) -> Array:
        """Of the slices that are asked about, those whose target, not the model, leaves the metric undefined."""
        model, _, slicing = key
        if model not in self.views.roles:  # its fit failed
            return np.zeros(len(slices), dtype=bool)
        views = self.views.of_some_rows(slicing, apply(np.take, slices, self.views.plain[slicing].code))
        if not views.plain[slicing].rows.any():
            return slices
        views = replace(views, roles={model: ordinary_model(views.roles[model])})
        found = views.store.settle({key: partial(estimate, views, key, self.registry)})[key]
        return slices & (np.isnan(found.value) if isinstance(found, Estimate) else False)

    def without(self, key: Key, slices: Array, set_aside: Sequence[Array]) -> tuple[Measurements, Array]:
        """A model and the baseline on some slices, without some buckets; and how many rows those buckets hold.

        `set_aside` has an array by bucket and slice for each kind of bucket.
        """
        model, metric, slicing = key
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

        keys = [(name, metric, slicing) for name in dict.fromkeys([model, self.baseline]) if name in views.roles]
        jobs: dict[Hashable, Callable[[], Any]] = {each: partial(estimate, views, each, self.registry) for each in keys}
        jobs["aside"] = partial(views.count, slicing, is_aside)
        if self.baseline is not None and len(keys) == 2:
            jobs["disagreements"] = partial(count_disagreements, views, slicing, model, self.baseline)
        found = views.store.settle(jobs)

        measured = Measurements(
            self.baseline, {each: found[each] for each in keys if isinstance(found[each], Estimate)}
        )
        if "disagreements" in found:
            measured.disagreements[model, slicing] = found["disagreements"]
        return measured, slicing.rows - views.plain[slicing].rows + found["aside"]
