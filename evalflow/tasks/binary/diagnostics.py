"""The charts and findings of a binary task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evalflow.core.wording import number
from evalflow.engine.roles import Tuning
from evalflow.engine.summary import Confusion, Summary
from evalflow.result.figures import Chart, Figure, Heatmap, Table
from evalflow.result.records import Finding
from evalflow.tasks.binary.grade_tables import Grades, declared_grades, declared_table, score_table
from evalflow.tasks.binary.keys import BinarySpec
from evalflow.tasks.binary.operating_points import against_threshold, operating_points
from evalflow.tasks.binary.rule_reports import on_different_rates, on_ties, rule_table
from evalflow.tasks.binary.score_levels import ScoreTally
from evalflow.tasks.charts.binning import FEWEST_ROWS
from evalflow.tasks.classification.calibration_charts import binned_residual_chart, calibration_chart, on_calibration
from evalflow.tasks.classification.label_reports import (
    cells,
    class_counts,
    classification_report,
    on_labels,
    what_is_counted,
)
from evalflow.tasks.classification.score_charts import ScoreHistogram, curves, distributions, on_inversion
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset

_CELL_NAMES = [["true negative", "false positive, Type I error"], ["false negative, Type II error", "true positive"]]


def diagnose(whole: WholeDataset[BinarySpec]) -> Diagnosis:
    plain = {str(model): data for model, data in whole.plain.items()}
    tallies = {model: ScoreTally(data, whole.rows) for model, data in plain.items() if "score" in data.roles.terms}
    scored = {model: each.histogram for model, each in tallies.items()}
    grades = _declared_grades(whole, list(scored))
    counts = {str(model): class_counts(data) for model, data in whole.shared.items() if data.roles.gives_labels}
    whole.any_model.wait()

    classes = whole.rows.classes
    weighted = bool(whole.spec.weight)
    outcomes = {model: each.outcomes for model, each in scored.items() if "probability" in plain[model].roles.terms}
    of_scores: list[Figure] = [*curves(scored)]
    of_probabilities: list[Figure] = []
    if outcomes:
        of_scores.append(distributions({model: scored[model] for model in outcomes}, are_probabilities=True))
        of_probabilities.append(calibration_chart(outcomes, "predicted probability", "share positive"))
        of_probabilities.append(binned_residual_chart(outcomes))
    # Scores that are not probabilities share no scale.
    of_scores += [
        _score_distributions(model, each, plain[model]) for model, each in scored.items() if model not in outcomes
    ]
    deciding = {model: each for model, each in counts.items() if _decides(model, whole)}
    labelled = counts if "prediction" in whole.measured else deciding
    of_labels: list[Figure] = [
        *(against_threshold(model, each.levels, _threshold(plain[model])) for model, each in tallies.items()),
        *_confusion_matrices(labelled, classes, plain, what_is_counted(whole)),
        *(classification_report(model, classes, each, weighted=weighted) for model, each in labelled.items()),
    ]
    by_use = {"score": of_scores, "probability": of_probabilities, "prediction": of_labels}
    figures = [figure for use in sorted(by_use, key=lambda use: use not in whole.gated) for figure in by_use[use]]
    tunings = {model: data.roles.tuning for model, data in plain.items() if data.roles.tuning}
    figures += filter(None, _tables(tallies, grades, tunings, whole))
    findings = [
        *(finding for model, each in scored.items() for finding in on_inversion(model, each, classes[1])),
        *(finding for model, each in deciding.items() for finding in _on_labels(model, classes, each, plain[model])),
        *on_calibration(outcomes, "positive"),
        *on_ties(tunings, whole.spec),
        *on_different_rates(tunings),
    ]
    positives = [*(each.weights[1].sum() for each in scored.values()), *(each.actual[1] for each in counts.values())]
    if whole.spec.positive and not any(positives):
        message = f"No row has the positive label {classes[1]!r}. Check the spelling of `positive`, and the data."
        findings.append(Finding("no_positives", message, prominent=True))
    return Diagnosis(figures, findings)


def _decides(model: str, whole: WholeDataset[BinarySpec]) -> bool:
    """Whether the model's labels matter. One that is gated only on its scores may never be cut at 0.5."""
    gives_only_labels = "score" not in whole.plain[model].roles.terms
    has_a_threshold = whole.spec.threshold_of(model) is not None
    return not whole.gated or gives_only_labels or has_a_threshold or "prediction" in whole.named


def _declared_grades(whole: WholeDataset[BinarySpec], models: list[str]) -> dict[str, Grades]:
    if not whole.spec.grade:
        return {}
    slicing, summaries = whole.by_column[whole.spec.grade]
    return {model: declared_grades(slicing, summaries[model]) for model in models}


def _tables(
    tallies: dict[str, ScoreTally],
    grades: dict[str, Grades],
    tunings: dict[str, Tuning],
    whole: WholeDataset[BinarySpec],
) -> Iterator[Table | None]:
    for model, each in grades.items():
        yield declared_table(model, each, whole.rows, whole.spec)
    if whole.rows.count < 2 * FEWEST_ROWS:  # a table would only list them
        return
    for model, tally in tallies.items():
        yield score_table(model, tally.levels, whole.rows, whole.spec)
    yield rule_table(tunings, whole.spec)
    for model, tally in tallies.items():
        yield operating_points(model, tally.levels, weighted=bool(whole.spec.weight))


def _score_distributions(model: str, scores: ScoreHistogram, data: Summary) -> Chart:
    """In the model's own units."""
    chart = distributions({model: scores}, are_probabilities=False)
    if data.roles.score_sign > 0:
        return chart
    traces = [replace(each, x=[0.0 - float(x) for x in each.x[::-1]], y=each.y[::-1]) for each in chart.traces]
    return replace(chart, traces=traces)


def _on_labels(model: str, classes: Sequence[str], counts: Confusion, data: Summary) -> Iterator[Finding]:
    """A rule gives up accuracy on purpose, for a rate or a cost."""
    for finding in on_labels(model, classes, counts):
        if not (data.roles.tuning and finding.code == "no_better_than_guessing"):
            yield finding


def _threshold(data: Summary) -> float | None:
    return None if "prediction" in data.roles.terms else data.roles.threshold


def _confusion_matrices(
    counts: dict[str, Confusion], classes: Sequence[str], plain: dict[str, Summary], unit: str
) -> Iterator[Heatmap]:
    for model, (actual, _, correct) in counts.items():
        wrong = actual - correct
        threshold = _threshold(plain[model])
        at_threshold = "" if threshold is None else f" at the threshold {number(threshold)}"
        yield Heatmap(
            title=f"Confusion matrix: {model}",
            caption=f"{unit}{at_threshold}. The positive class is {classes[1]}.",
            x_label="predicted",
            y_label="actual",
            columns=list(classes),
            rows=list(classes),
            values=cells(np.array([[correct[0], wrong[0]], [wrong[1], correct[1]]])),
            notes=_CELL_NAMES,
        )
