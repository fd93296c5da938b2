"""One evaluation, from its config to its record: rows, fits, measurements, gates, diagnostics."""

import numpy as np

from evalflow.config.model import EvaluationSpec
from evalflow.context import Context
from evalflow.data import sources
from evalflow.evaluation import notes, records
from evalflow.evaluation.asked import check_inputs
from evalflow.evaluation.measuring import measure
from evalflow.evaluation.remeasuring import Remeasuring
from evalflow.evaluation.subject import prepare
from evalflow.evaluation.views import open_views
from evalflow.gates.judging import judge
from evalflow.result.records import Evaluation, SlicingInfo


def evaluate(name: str, spec: EvaluationSpec, context: Context) -> Evaluation:
    # Undefined values travel as NaN until they are recorded, so NumPy's warnings about them say nothing new.
    with sources.reading(spec.dataset, context.config.datasets[spec.dataset]), np.errstate(all="ignore"):
        context.progress(f"{name}: reading", None)
        subject = prepare(spec, context)
        views = open_views(subject, context, lambda done: context.progress(f"{name}: measuring", done))
        measured, diagnosis = measure(subject, views, context)
        remeasuring = Remeasuring(views, spec.baseline, context.registry)
        verdicts, gate_findings = judge(name, subject, measured, remeasuring, context)
        metrics, comparisons = records.metric_values(subject, measured), records.comparisons(subject, measured)
    fitted, intervals = subject.fitted, spec.intervals
    failed = any(verdict.status == "failed" for verdict in verdicts)
    return Evaluation(
        name=name,
        task=spec.task,
        status="failed" if failed else "passed" if spec.gates else "ungated",
        dataset=spec.dataset,
        target=spec.target.column if spec.target else None,
        rows=subject.rows.count,
        dropped_rows=subject.rows.dropped,
        models=list(spec.models),
        baseline=spec.baseline,
        confidence=intervals.confidence if intervals.enabled else None,
        seed=intervals.seed if intervals.enabled else None,
        method=[*notes.method(subject), *fitted.method],
        slicings=[
            SlicingInfo(list(each.spec.names), over_time=any(part.every for part in each.spec.columns))
            for each in subject.slicings[1:]
        ],
        metric_info=records.metric_info(subject, measured),
        metrics=metrics,
        comparisons=comparisons,
        gates=verdicts,
        dropped=records.dropped(subject),
        findings=[*notes.findings(subject, measured), *gate_findings, *fitted.findings, *diagnosis.findings],
        figures=[*diagnosis.figures, *fitted.figures],
    )


def check_columns(name: str, spec: EvaluationSpec, context: Context) -> None:
    """Raises if a dataset lacks a column that the evaluation names. Reads no rows."""
    with sources.reading(spec.dataset, context.config.datasets[spec.dataset]):
        check_inputs(spec, context)
