"""Writes all down as the records of the result."""

from functools import partial

import numpy as np

from evalflow.intervals.differences import Paired
from evalflow.intervals.distributions import no_limits
from evalflow.intervals.quantiles import PairedQuantiles
from evalflow.metrics.measurements import Measurements
from evalflow.pipeline import notes
from evalflow.pipeline.judging import Judged
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.regressions import worst_regressions
from evalflow.pipeline.slicing import Sliced
from evalflow.result.numbers import numbers
from evalflow.result.records import Comparison, Dropped, Evaluation, Examples, MetricInfo, MetricValue, SlicingInfo


def record(judged: Judged, examples: list[Examples]) -> Evaluation:
    searched = judged.searched
    sliced = searched.measured.sliced
    measured = searched.measured.measurements
    diagnosis = sum((part.diagnosis for part in searched.measured.others), searched.measured.diagnosis)
    spec = sliced.plan.spec
    has_intervals = spec.intervals.enabled and sliced.plan.task.has_intervals
    judgement = judged.judgement
    parts = searched.measured.parts
    reference = searched.measured.reference
    has_failed = not judged.selected and any(verdict.status == "failed" for verdict in judgement.verdicts)
    evaluation = Evaluation(
        name=sliced.plan.name,
        task=spec.task,
        status="failed" if has_failed else "passed" if spec.gates else "ungated",
        dataset=spec.dataset,
        reference=spec.reference,
        target=spec.target.column if spec.target else None,
        rows=sliced.rows.count,
        dropped_rows=sliced.rows.dropped,
        unit=sliced.rows.unit,
        models=list(spec.models),
        baseline=spec.baseline,
        confidence=spec.intervals.confidence if has_intervals else None,
        seed=spec.intervals.seed if spec.intervals.enabled else None,
        method=[*notes.method(sliced), *diagnosis.method, *sliced.fitted.method, *searched.method],
        slicings=[
            SlicingInfo(list(each.spec.names), over_time=any(part.every for part in each.spec.columns))
            for each in sliced.slicings[1:]
        ],
        metric_info={
            name: info
            for part in [*parts, *(reference.parts if reference else ())]
            for name, info in metric_info(part.sliced, part.measurements).items()
        },
        metrics=_values_in_order(searched.measured),
        reference_metrics=_values_in_order(reference) if reference else [],
        comparisons=[each for part in parts for each in comparisons(part.sliced, part.measurements)],
        gates=judgement.verdicts,
        dropped=dropped(sliced),
        findings=[*notes.findings(sliced, measured), *judgement.findings, *sliced.fitted.findings, *diagnosis.findings],
        figures=[*judgement.figures, *diagnosis.figures, *sliced.fitted.figures, *notes.quantile_tables(sliced)],
        selected=judged.selected,
        leaderboard=judged.leaderboard,
        flips=searched.measured.flips,
        found=searched.found,
        examples=examples,
    )
    metrics = {str(each): each.metric for part in parts for _, each, _ in part.measurements.estimates}
    evaluation.findings += notes.on_labels(searched.measured)
    evaluation.findings += notes.on_refuted_estimates(searched.measured)
    evaluation.findings += worst_regressions(evaluation, metrics)
    return evaluation


def _values_in_order(measured: Measured) -> list[MetricValue]:
    """That of the config's metrics, whichever rows each rests on."""
    records = [each for part in measured.parts for each in metric_values(part.sliced, part.measurements)]
    if not measured.others:
        return records
    expansions = {asked: each for part in measured.parts for asked, each in part.measurements.expansions.items()}
    ids = [each for asked in measured.sliced.plan.metrics for each in expansions.get(asked, ())]
    places = {str(each): place for place, each in enumerate(ids)}
    return sorted(records, key=lambda each: places.get(each.metric, len(ids)))


def metric_values(sliced: Sliced, measured: Measurements) -> list[MetricValue]:
    alpha = 1 - sliced.plan.spec.intervals.confidence
    records = list[MetricValue]()
    for (model, metric, slicing), estimate in measured.estimates.items():
        low, high = estimate.limits(alpha)
        columns = (
            slicing.slices,
            slicing.rows.tolist(),
            numbers(estimate.value),
            numbers(low),
            numbers(high),
            estimate.undefined,
        )
        records += map(partial(MetricValue, model, str(metric)), *columns)
    return records


def comparisons(sliced: Sliced, measured: Measurements) -> list[Comparison]:
    alpha = 1 - sliced.plan.spec.intervals.confidence
    baseline = measured.baseline
    records = list(sliced.fitted.comparisons)
    tested = {(each.model, each.metric) for each in records}
    for key in measured.estimates:
        model, metric, slicing = key
        name = str(metric)
        if (
            not (model and baseline)
            or model == baseline
            or (model, name) in tested
            or metric in measured.model_blind
            or (baseline, *key[1:]) not in measured.estimates
        ):
            continue
        difference = measured.difference(key)
        # Two fits to the same rows are neither independent nor paired here, so their difference has no interval.
        limits = no_limits(difference.value)
        p_value = np.full(len(difference.value), np.nan)
        if isinstance(difference, Paired | PairedQuantiles):
            limits = difference.limits(alpha)
            p_value = difference.p_value
        columns = map(numbers, (difference.value, *limits, p_value))
        records += [Comparison(model, baseline, name, *row) for row in zip(slicing.slices, *columns, strict=True)]
    return records


def metric_info(sliced: Sliced, measured: Measurements) -> dict[str, MetricInfo]:
    levels = {roles.level for roles in sliced.roles.values() if "lower" in roles.terms}
    shared_level = levels.pop() if len(levels) == 1 else None
    ids = {str(each): each for _, each, _ in measured.estimates}
    named = {str(each) for each in sliced.plan.metrics}
    return {
        name: MetricInfo(
            each.metric.meaning,
            each.metric.better,
            (each.level or shared_level) if each.metric.aims_at_level else each.metric.ideal,
            has_own_table=each.metric.uses == "distributions" and name not in named,
            estimate_of=str(each.measured) if each.metric.estimate_of else None,
        )
        for name, each in ids.items()
    }


def dropped(sliced: Sliced) -> list[Dropped]:
    return [
        Dropped(
            slicing.slices[index],
            *(int(counts[index]) for counts in (slicing.dropped, slicing.no_target, slicing.no_prediction)),
        )
        for slicing in sliced.slicings
        for index in np.flatnonzero(slicing.dropped)
    ]
