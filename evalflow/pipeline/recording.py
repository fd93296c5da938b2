"""Writes all down as the records of the result."""

from collections.abc import Iterable, Iterator

from evalflow.engine.terms import Array
from evalflow.metrics.measurements import Measurements
from evalflow.pipeline import notes
from evalflow.pipeline.by_slice import Differences, Values, differences_of, values_of
from evalflow.pipeline.judging import Judged
from evalflow.pipeline.keeping import Kept, choose_slices
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.regressions import worst_regression
from evalflow.pipeline.slice_summaries import on_summaries, summary_of
from evalflow.pipeline.slicing import Sliced
from evalflow.result.records import Dropped, Evaluation, Examples, MetricInfo, MetricValue, SlicingInfo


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
        gates=judgement.verdicts,
        findings=[*notes.findings(sliced, measured), *judgement.findings, *sliced.fitted.findings, *diagnosis.findings],
        figures=[*judgement.figures, *diagnosis.figures, *sliced.fitted.figures, *notes.quantile_tables(sliced)],
        selected=judged.selected,
        leaderboard=judged.leaderboard,
        flips=searched.measured.flips,
        found=searched.found,
        examples=examples,
    )
    evaluation.findings += notes.on_labels(searched.measured)
    evaluation.findings += notes.on_refuted_estimates(searched.measured)
    _add_slices(evaluation, searched.measured)
    return evaluation


def _add_slices(evaluation: Evaluation, measured: Measured) -> None:
    """The records of the slices that are kept, and a summary wherever some are not."""
    values = values_of(measured)
    differences = list(differences_of(measured, values))
    measures: list[Values | Differences] = [*values, *differences]
    regression = worst_regression(differences, evaluation)
    kept = choose_slices(measured, measures, evaluation, [regression.slice] if regression else [])
    positions = {each: kept.of(each) for each in measures}

    evaluation.metrics = _records(values, map(positions.__getitem__, values))
    if measured.reference:
        on_reference = values_of(measured.reference)
        evaluation.reference_metrics = _records(on_reference, kept.on_reference(on_reference))
    evaluation.comparisons = [each for part in measured.parts for each in part.sliced.fitted.comparisons]
    evaluation.comparisons += [record for each in differences for record in each.records(positions[each])]
    evaluation.dropped = list(_dropped(measured.sliced, kept))
    evaluation.summaries = [
        summary_of(each, evaluation.metric_info[str(each.metric)], len(positions[each]))
        for each in measures
        if len(positions[each]) < len(each.value)
    ]
    evaluation.findings += [regression.finding] if regression else []
    evaluation.findings += on_summaries(evaluation)


def _records(values: list[Values], positions: Iterable[Array]) -> list[MetricValue]:
    return [record for each, kept in zip(values, positions, strict=True) for record in each.records(kept)]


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


def _dropped(sliced: Sliced, kept: Kept) -> Iterator[Dropped]:
    for slicing in sliced.slicings:
        for index in kept.with_dropped_rows(slicing):
            counts = (int(each[index]) for each in (slicing.dropped, slicing.no_target, slicing.no_prediction))
            yield Dropped(slicing.slices[index], *counts)
