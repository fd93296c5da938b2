"""Second looks at the rows, which a gate asks for only where the first leaves its verdict in doubt."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from evalflow.engine.store import ReductionStore
from evalflow.engine.terms import Array, Term, apply
from evalflow.intervals.estimates import Estimate
from evalflow.metrics.measurements import Key, Measurements
from evalflow.pipeline.disagreements import count_disagreements, disagreement_jobs
from evalflow.pipeline.estimating import estimate
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.stand_ins import noise, right_where
from evalflow.pipeline.summariser import Summariser


@dataclass(frozen=True)
class Remeasuring:
    """A `SecondLook` for the gates."""

    plan: EvaluationPlan
    summariser: Summariser
    first: Measurements

    def undefined_for_any_model(self, key: Key, slices: Array) -> Array:
        model, _, slicing = key
        roles = self.summariser.roles.get(model)  # there are none if its fit failed
        stand_in = roles and "target" not in roles.lacking and self.plan.task.ordinary_model(roles, noise())
        if not stand_in:
            return np.zeros(len(slices), dtype=bool)
        if not slicing.rows[slices].any():
            return slices
        summariser = self.summariser.of_some_rows(slicing, apply(np.take, slices, self.summariser.plain[slicing].code))
        summariser = replace(summariser, roles={model: stand_in})
        found = summariser.store.settle({key: partial(estimate, summariser, key, self.plan.registry)})[key]
        return slices & (np.isnan(found.value) if isinstance(found, Estimate) else False)

    def paired_with(self, leader: str) -> Measurements:
        """The whole dataset's measurements, with another model in the place of the baseline."""
        whole = self.first.whole
        jobs = disagreement_jobs(self.summariser, leader, [whole])
        return replace(self.first, baseline=leader, disagreements=self.summariser.store.settle(jobs))

    def without(self, key: Key, slices: Array, set_aside: Sequence[Array]) -> tuple[Measurements, Array]:
        model, metric, slicing = key
        baseline = self.first.baseline
        groupings = self.summariser.resampled[slicing]
        is_asked = apply(np.take, slices, groupings[0].code)
        in_buckets = (
            apply(np.take, aside.T.ravel(), each.slot) for aside, each in zip(set_aside, groupings, strict=True)
        )
        is_aside: Term = reduce(or_, in_buckets)
        if metric.metric.uses == "order":  # a series must stay whole, so its rows lose their errors instead
            mended = {name: right_where(own, is_aside, self.plan.task) for name, own in self.summariser.roles.items()}
            summariser = replace(self.summariser, store=ReductionStore(self.summariser.store.source), roles=mended)
        else:
            summariser = self.summariser.of_some_rows(slicing, is_asked & ~is_aside)

        keys = [(name, metric, slicing) for name in dict.fromkeys([model, baseline]) if name in summariser.roles]
        jobs: dict[Hashable, Callable[[], Any]] = {
            each: partial(estimate, summariser, each, self.plan.registry) for each in keys
        }
        jobs["aside"] = partial(summariser.count, slicing, is_aside)
        if baseline is not None and len(keys) == 2:
            jobs["disagreements"] = partial(count_disagreements, summariser, slicing, model, baseline)
        found = summariser.store.settle(jobs)

        estimates = {each: found[each] for each in keys if isinstance(found[each], Estimate)}
        measured = replace(self.first, estimates={**estimates}, disagreements={})
        if "disagreements" in found:
            measured.disagreements[model, slicing] = found["disagreements"]
        return measured, slicing.rows - summariser.plain[slicing].rows + found["aside"]
