"""Decides which slices a result keeps. Gates have judged them all by then, and every verdict is kept."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalflow.core.columns import FOLD
from evalflow.data.slicing import Slicing, find_slices
from evalflow.engine.terms import Array
from evalflow.metrics.ids import MetricId
from evalflow.pipeline.by_slice import Differences, Values
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.slicing import MOST_UNLISTED
from evalflow.result.records import Evaluation, MetricInfo, Slice
from evalflow.spec.sections import SlicingSpec

MOST_LISTED = 10_000  # slices, up to which a listed slicing is kept whole: some 40 MB for two models
_WORST = 20  # of each model and metric: as many as a forest plot shows
_FEW = 5  # of the best, and of those without a value
_SHARED_EXTREMES = 100  # about so many of all these keep every metric, so that the size is not quadratic in the metrics
_BREACHES = ("failed", "warned", "waived")


@dataclass
class Abridged:
    """A slicing of which the result keeps only a part."""

    spec: SlicingSpec
    slices: list[Slice]
    whole_metrics: set[MetricId]  # that are kept for every slice all the same
    complete: Array  # the positions of the slices that keep every metric
    extremes: dict[Values | Differences, list[Array]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class Kept:
    """Each method gives positions among the slices, in rising order."""

    abridged: list[Abridged]

    def of(self, measure: Values | Differences) -> Array:
        abridged = self._abridged(measure.slicing)
        if not abridged or measure.metric in abridged.whole_metrics:
            return np.arange(len(measure.slicing.slices))
        return np.unique(np.concatenate([abridged.complete, *abridged.extremes[measure]]))

    def on_reference(self, values: list[Values]) -> Iterable[Array]:
        """For each of them. The reference's slices are its own, so they are matched by name."""
        matched: dict[Slicing, Array] = {}
        for each in values:
            abridged = self._abridged(each.slicing)
            if not abridged or each.metric in abridged.whole_metrics:
                yield np.arange(len(each.slicing.slices))
                continue
            if each.slicing not in matched:
                matched[each.slicing] = _positions([abridged.slices[at] for at in abridged.complete], each.slicing)
            yield matched[each.slicing]

    def with_dropped_rows(self, slicing: Slicing) -> Array:
        positions = np.flatnonzero(slicing.dropped)
        if not (abridged := self._abridged(slicing)):
            return positions
        most_dropped = _highest(slicing.dropped, _WORST)
        return np.asarray(np.intersect1d(positions, np.concatenate([abridged.complete, most_dropped])))

    def _abridged(self, slicing: Slicing) -> Abridged | None:
        return next((each for each in self.abridged if each.spec == slicing.spec), None)


def choose_slices(
    measured: Measured, measures: Sequence[Values | Differences], evaluation: Evaluation, also: list[Slice]
) -> Kept:
    """`evaluation` has its verdicts. `also` are slices that a finding names."""
    plan = measured.sliced.plan
    named_metrics = {
        each
        for part in measured.parts
        for asked, expanded in part.measurements.expansions.items()
        if plan.metrics.get(asked)
        for metric in expanded
        for each in (metric, metric.measured)
    }
    breached = [each.slice for each in evaluation.gates if each.status in _BREACHES]
    abridged = []
    for slicing in measured.sliced.slicings:
        if _is_kept_whole(slicing, plan):
            continue
        whole_metrics = named_metrics if _is_listed(slicing.spec, plan) else set()
        own = [each for each in measures if each.slicing.spec == slicing.spec]
        if all(each.metric in whole_metrics for each in own):
            continue
        named = _positions([*_named_slices(slicing.spec, plan), *breached, *also], slicing)
        without_extremes = Abridged(slicing.spec, slicing.slices, whole_metrics, named)
        abridged.append(_with_extremes(without_extremes, own, evaluation))
    return Kept(abridged)


def _is_kept_whole(slicing: Slicing, plan: EvaluationPlan) -> bool:
    spec = slicing.spec
    is_a_timeline = len(spec.columns) == 1 and spec.columns[0].every
    if plan.spec.keep_slices == "all" or is_a_timeline or FOLD in spec.names:  # the reports draw on all of these
        return True
    return len(slicing.slices) <= (MOST_LISTED if _is_listed(spec, plan) else MOST_UNLISTED)


def _is_listed(spec: SlicingSpec, plan: EvaluationPlan) -> bool:
    """Whether the config asks for all of its slices. `series` alone does not, nor does a gate on one slice."""
    gated = [each for gate in plan.spec.gates if not gate.slices.one for each in plan.slicings_of(gate)]
    return spec in [*plan.spec.slices, *gated, *plan.own_slicings.values()]


def _named_slices(spec: SlicingSpec, plan: EvaluationPlan) -> Iterable[Slice]:
    for gate in plan.spec.gates:
        yield gate.slices.one or {}
        yield from (waiver.slice for waiver in gate.waivers)
        if isinstance(anchor := gate.relative_to, dict):
            yield {column: value for column, value in anchor.items() if column in spec.names}
        elif anchor is not None:
            yield {spec.names[0]: anchor}


def _positions(wanted: list[Slice], slicing: Slicing) -> Array:
    """Of those that are among its slices."""
    columns = set(slicing.spec.names)
    wanted = [each for each in wanted if each.keys() == columns]
    found = find_slices(wanted, slicing.slices) if wanted else np.empty(0, dtype=np.intp)
    return np.unique(found[found >= 0])


def _with_extremes(abridged: Abridged, measures: list[Values | Differences], evaluation: Evaluation) -> Abridged:
    shared = [abridged.complete]
    each_shares = max(_SHARED_EXTREMES // len(measures), 1)
    for place, measure in enumerate(measures):
        badness = _badness(measure, evaluation.metric_info[str(measure.metric)])
        worst = _highest(badness, _WORST)
        best = _highest(-badness, _FEW)
        undefined = np.flatnonzero(np.isnan(badness))[:_FEW]
        behind_it = (measure.own, measure.baseline) if isinstance(measure, Differences) else ()
        for owner in (measure, *behind_it):
            abridged.extremes[owner] += [worst, best, undefined]
        if place < _SHARED_EXTREMES:
            shared += [worst[:each_shares], best[:1], undefined[:1]]
    abridged.complete = np.unique(np.concatenate(shared))
    return abridged


def _badness(measure: Values | Differences, info: MetricInfo) -> Array:
    value = np.where(np.isfinite(measure.value), measure.value, np.nan)
    return np.asarray(info.badness(value, is_difference=isinstance(measure, Differences)))


def _highest(values: Array, count: int) -> Array:
    """Their positions, the highest first, and the earlier of equal ones. NaN is never among them."""
    positions = np.flatnonzero(~np.isnan(values))
    if len(positions) > count:
        positions = positions[values[positions] >= np.partition(values[positions], -count)[-count]]
    return np.asarray(positions[np.argsort(-values[positions], kind="stable")[:count]])
