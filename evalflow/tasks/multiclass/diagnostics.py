"""The charts and findings of a multiclass task."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalflow.core.wording import percent
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Confusion, Summary
from evalflow.engine.terms import Array, apply
from evalflow.result.figures import Chart, Figure, Heatmap, Table, Trace
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts.binning import rounded
from evalflow.tasks.classification.calibration_charts import calibration_chart, on_calibration
from evalflow.tasks.classification.label_reports import (
    cells,
    class_counts,
    classification_report,
    on_labels,
    what_is_counted,
)
from evalflow.tasks.classification.score_charts import ScoreHistogram
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.multiclass.one_class import of_class
from evalflow.tasks.multiclass.probability_metrics import top_k_credit

_MOST_CELLS = 1 << 20  # of a confusion matrix: 8 MiB, which every batch fills anew
_MOST_DRAWN = 20  # classes in a confusion matrix
_MOST_READABLE = 6  # with more classes, the most confused pairs are listed
_PAIRS = 12  # a table that is read at a glance
_LARGEST_K = 10  # in the chart; each k is one more sum over the rows
_LARGEST_USUAL_K = 5  # few products show more choices than this
_MATERIAL = 0.02  # a gain in top-k accuracy that is worth a finding
_TIMES_FIRST_CHOICE = 5  # that gain must be so many times the gain in accuracy, or the first choice has improved too


class _Matrix(NamedTuple):
    """Rows of the confusion matrix, by the index of their actual class."""

    actual: Array
    counts: Array


def diagnose(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    plain = {str(model): data for model, data in whole.plain.items()}
    scored = {model: data for model, data in plain.items() if "class_scores" in data.roles.terms}
    counts = {str(model): class_counts(data) for model, data in whole.shared.items()}
    top_k = {model: _top_k(data) for model, data in scored.items()}
    confidence = {
        model: ScoreHistogram(
            data, of_class(data.probabilities, data.prediction), data.prediction == data.target, (0, 1)
        )
        for model, data in scored.items()
    }
    matrices = {model: _matrix(data, counts[model]) for model, data in plain.items()}
    whole.any_model.wait()

    classes = whole.rows.classes
    spec = whole.spec
    outcomes = {model: each.outcomes for model, each in confidence.items()}
    weighted = bool(spec.weight)
    unit = what_is_counted(whole)
    figures: list[Figure] = [_heatmap(model, classes, each, unit) for model, each in matrices.items()]
    if scored:
        figures += [
            _top_k_chart(top_k),
            calibration_chart(outcomes, "probability of the predicted class", "share right"),
        ]
    if len(classes) > _MOST_READABLE:
        figures += [_confused_pairs(model, classes, each, weighted=weighted) for model, each in matrices.items()]
    figures += [classification_report(model, classes, each, weighted=weighted) for model, each in counts.items()]
    findings = [
        *(finding for model, each in counts.items() for finding in on_labels(model, classes, each)),
        *_on_top_k(top_k, spec.baseline),
        *on_calibration(outcomes, "predicted correctly"),
    ]
    return Diagnosis(figures, findings)


def _matrix(data: Summary, counts: Confusion) -> _Matrix:
    """Whole if that is small enough. Otherwise a second pass gives the rows with the most errors."""
    size = len(data.classes)
    if size * size <= _MOST_CELLS:
        table = data.tally_of_labels()
        return _Matrix(np.arange(size), table[FULL, 0].reshape(size, size))
    data.wait()
    worst = np.sort(np.argsort(counts.correct - counts.actual, kind="stable")[: _MOST_CELLS // size])
    row_of = np.full(size, len(worst))  # all other classes share a last row, which is dropped
    row_of[worst] = np.arange(len(worst))
    table = data.tally(apply(np.take, row_of, data.target) * size + data.prediction, (len(worst) + 1) * size)
    return _Matrix(worst, table[FULL, 0].reshape(-1, size)[:-1])


def _errors(matrix: _Matrix) -> Array:
    errors = matrix.counts.copy()
    errors[np.arange(len(errors)), matrix.actual] = 0
    return errors


def _heatmap(model: str, classes: Sequence[str], matrix: _Matrix, unit: str) -> Heatmap:
    rows = np.sort(np.argsort(-_errors(matrix).sum(axis=1), kind="stable")[:_MOST_DRAWN])
    names = [classes[index] for index in matrix.actual[rows]]
    counts = matrix.counts[rows]
    columns = names
    values = counts[:, matrix.actual[rows]]
    caption = f"{unit}, shaded by their share of the actual class."
    if len(rows) < len(classes):
        others = np.delete(counts, matrix.actual[rows], axis=1).sum(axis=1)
        columns = [*names, "(others)"]
        values = np.column_stack([values, others])
        caption += f" These are the {len(rows)} of {len(classes):,} classes with the most errors."
    return Heatmap(
        title=f"Confusion matrix: {model}",
        caption=caption,
        x_label="predicted",
        y_label="actual",
        columns=columns,
        rows=names,
        values=cells(values),
    )


def _confused_pairs(model: str, classes: Sequence[str], matrix: _Matrix, *, weighted: bool) -> Table:
    errors = _errors(matrix)
    totals = matrix.counts.sum(axis=1)
    rows, columns = np.nonzero(errors)
    most = np.argsort(-errors[rows, columns], kind="stable")[:_PAIRS]
    is_whole = len(matrix.actual) == len(classes)
    return Table(
        title=f"Most confused pairs: {model}",
        caption="" if is_whole else f"Among the {len(matrix.actual):,} classes with the most errors.",
        columns=["actual", "predicted", "weight" if weighted else "rows", "share of the actual class"],
        rows=[
            [
                classes[matrix.actual[row]],
                classes[column],
                float(errors[row, column]),
                errors[row, column] / totals[row],
            ]
            for row, column in zip(rows[most], columns[most], strict=True)
        ],
    )


def _top_k(data: Summary) -> Array:
    """For k from 1. Where k takes in every class, it is 1."""
    size = len(data.classes)
    values = [data.mean(top_k_credit(data, k))[FULL, 0] for k in range(1, min(size, _LARGEST_K + 1))]
    return np.append(values, 1.0)[:_LARGEST_K]


def _top_k_chart(top_k: dict[str, Array]) -> Chart:
    return Chart(
        title="Top-k accuracy",
        caption="The share of rows whose class is among the k highest.",
        x_label="k",
        y_label="top-k accuracy",
        traces=[
            Trace(name=model, model=model, x=[k + 1.0 for k in range(len(each))], y=rounded(each))
            for model, each in top_k.items()
        ],
    )


def _on_top_k(top_k: dict[str, Array], baseline: str | None) -> Iterator[Finding]:
    if baseline is None or baseline not in top_k:
        return
    before = top_k[baseline]
    for model, after in top_k.items():
        gains = (after - before)[:_LARGEST_USUAL_K]
        best = int(np.argmax(gains))
        if gains[best] >= _MATERIAL and gains[0] <= gains[best] / _TIMES_FIRST_CHOICE:
            message = (
                f"The top-{best + 1} accuracy of {model} improved on {baseline}, from {percent(before[best])} to "
                f"{percent(after[best])}, while its first choice went from {percent(before[0])} to "
                f"{percent(after[0])}: it ranks the right class higher without picking it more often."
            )
            yield Finding("top_k_only", message, model)
