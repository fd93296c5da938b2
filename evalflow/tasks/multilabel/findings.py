"""What a reader should know about the tags."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalflow.core.wording import number, percent, signed
from evalflow.engine.summary import Confusion
from evalflow.engine.terms import Array
from evalflow.errors import counted, listing
from evalflow.metrics.ids import split_id
from evalflow.result.records import Finding
from evalflow.tasks.classification.rates import F1, pooled
from evalflow.tasks.multilabel.changes import TagChanges
from evalflow.tasks.multilabel.figures import commonest_first
from evalflow.tasks.multilabel.keys import MultilabelSpec

_FALSE_ALARMS = 0.01  # the chance that any tag of an equally good model is said to have got worse
_MATERIAL = 0.05  # a loss of F1 that is worth a finding
_ROUNDING = 1e-12  # always giving the same tags must not beat its own F1 by the order of a sum


def _named(tags: Sequence[str], where: Array, weights: Array) -> str:
    """`2 tags (b, a)`, the heaviest first."""
    names = [tags[position] for position in commonest_first(weights) if where[position]]
    return f"{counted(len(names), 'tag')} ({listing(names)})"


def on_target(
    spec: MultilabelSpec, tags: Sequence[str], is_known: Array, support: Array, rows_by_size: Array
) -> Iterator[Finding]:
    if (is_absent := is_known & (support <= 0)).any():
        message = (
            f"No row has {_named(tags, is_absent, support)} of the {is_known.sum():,}. As in scikit-learn, such a tag "
            "counts as 0 in the whole dataset's macro averages, other than that of ROC AUC."
        )
        yield Finding("tags_without_rows", message, prominent=True)
    names = (split_id(text)[0] for text in spec.named_metrics)
    over_rows = list(dict.fromkeys(name for name in names if name.endswith(("_samples", "ranking_average_precision"))))
    if over_rows and rows_by_size[0] > 0:
        message = (
            f"{percent(rows_by_size[0] / rows_by_size.sum())} of the rows have no tag. In {listing(over_rows)} they "
            "count the same for every model, whatever it predicts: as 0 in a `samples` average, and as 1 in a ranking."
        )
        yield Finding("rows_without_tags", message)


def on_model(model: str, tags: Sequence[str], is_known: Array, counts: Confusion, weight: float) -> Iterator[Finding]:
    """`weight` is that of all rows."""
    if (is_foreign := ~is_known & (counts.predicted > 0)).any():
        message = (
            f"{model} predicts {_named(tags, is_foreign, counts.predicted)} that no row of the target has. They count "
            "as false positives. Check their spelling."
        )
        yield Finding("tags_not_in_target", message, model, prominent=True)
    if (is_never_given := (counts.actual > 0) & (counts.predicted <= 0)).any():
        message = f"{model} never predicts {_named(tags, is_never_given, counts.actual)}."
        yield Finding("class_never_predicted", message, model)

    # The best guess that ignores the row gives every row the commonest few tags.
    order = commonest_first(counts.actual)
    given = np.arange(1, len(order) + 1) * weight
    guessing = F1.or_zero(Confusion(counts.actual.sum(), given, np.cumsum(counts.actual[order])))
    best = int(np.argmax(guessing))
    f1 = float(F1.or_zero(pooled(counts)))
    if 0 < guessing[best] < 1 and f1 <= guessing[best] + _ROUNDING:
        message = (
            f"The f1_micro of {model}, {number(f1)}, is no better than the {number(guessing[best])} of giving every "
            f"row {listing(tags[position] for position in order[: best + 1])}."
        )
        yield Finding("no_better_than_guessing", message, model)


def on_changes(model: str, baseline: str, tags: Sequence[str], changes: TagChanges) -> Iterator[Finding]:
    """Only where a loss is both beyond chance and large enough to matter."""
    _, high = changes.limits(2 * _FALSE_ALARMS / len(changes.positions))  # one-sided, and shared among the tags
    is_worse = (high < 0) & (changes.difference <= -_MATERIAL)
    worse = [at for at in np.argsort(changes.difference, kind="stable") if is_worse[at]]
    if worse:
        losses = listing(f"{tags[changes.positions[at]]} ({signed(changes.difference[at])})" for at in worse)
        message = f"The f1 of {model} is clearly below that of {baseline} on {counted(len(worse), 'tag')}: {losses}."
        yield Finding("tags_worse", message, model)
