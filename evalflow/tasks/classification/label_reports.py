"""What predicted labels show, in a binary or a multiclass task."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalflow.core.wording import percent
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Confusion, Summary
from evalflow.engine.terms import Array
from evalflow.errors import listing
from evalflow.result.figures import Table
from evalflow.result.numbers import numbers
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.diagnosis import WholeDataset

_ROUNDING = 1e-12  # always guessing one class must not beat its own accuracy by the order of a sum


def class_counts(data: Summary) -> Confusion:
    return Confusion(*(each[FULL, 0] for each in data.confusion))


def cells(counts: Array) -> list[list[float]]:
    listed: list[list[float]] = np.maximum(counts, 0).astype(np.float64).tolist()
    return listed


def what_is_counted(whole: WholeDataset[EvaluationSpec]) -> str:
    unit = "Sums of weights" if whole.spec.weight else "Rows"
    repeats = whole.rows.copies
    return f"{unit} (means of {repeats} repeats)" if repeats > 1 else unit


def classification_report(model: str, classes: Sequence[str], counts: Confusion, *, weighted: bool) -> Table:
    actual, predicted, correct = counts
    present = actual + predicted > 0
    precision = correct / predicted
    recall = correct / actual
    f1 = 2 * correct / (actual + predicted)
    scores = np.array([precision, recall, f1])[:, present]
    support = actual[present]
    defined = np.nan_to_num(scores)
    averages = [defined.mean(axis=1), defined @ support / support.sum()]
    names = [
        *(name for name, shown in zip(classes, present, strict=True) if shown),
        "macro average",
        "weighted average",
    ]
    values = np.column_stack([np.vstack([scores.T, *averages]), np.append(support, [support.sum()] * 2)])
    return Table(
        title=f"Classification report: {model}",
        caption="A dash is undefined, and counts as 0 in the averages." if np.isnan(scores).any() else "",
        columns=["class", "precision", "recall", "f1", "weight" if weighted else "rows"],
        rows=[[name, *numbers(row)] for name, row in zip(names, values, strict=True)],
    )


def on_labels(model: str, classes: Sequence[str], counts: Confusion) -> Iterator[Finding]:
    total = counts.actual.sum()
    commonest = int(np.argmax(counts.actual))
    accuracy = counts.correct.sum() / total
    guessing = counts.actual[commonest] / total
    if np.count_nonzero(counts.actual) > 1 and accuracy <= guessing + _ROUNDING:
        message = (
            f"The accuracy of {model}, {percent(accuracy)}, is no better than the {percent(guessing)} of always "
            f"guessing the commonest class, {classes[commonest]}."
        )
        yield Finding("no_better_than_guessing", message, model)
    if never := [classes[int(index)] for index in np.flatnonzero((counts.actual > 0) & (counts.predicted <= 0))]:
        subject = f"The class {never[0]} was" if len(never) == 1 else f"The classes {listing(never)} were"
        yield Finding("class_never_predicted", f"{subject} never predicted by {model}.", model)
