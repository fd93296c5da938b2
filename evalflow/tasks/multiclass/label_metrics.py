"""Precision, recall and F1 for many classes: of one class, and averaged."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Confusion, Summary
from evalflow.engine.terms import Value
from evalflow.metrics.definition import Metric, metric
from evalflow.tasks.classification.agreement import accuracy, mean_over_classes, mean_recall
from evalflow.tasks.multiclass.one_class import position_of_class

_rate: dict[str, Any] = {"tasks": "multiclass", "better": "higher", "range": (0, 1)}


def _family(name: str, meaning: str, if_empty: str, out_of: Callable[[Confusion], Value]) -> list[Metric]:
    """One class's rate and its three averages. Precision, recall and F1 are each the correct rows `out_of` a total."""

    def of_class(data: Summary, class_: str) -> Value:
        index = position_of_class(data, class_)
        counts = data.confusion
        one = Confusion(*(each[..., index] for each in counts))
        return data.share(one.correct, out_of(one), if_empty)

    def macro(data: Summary) -> Value:
        counts = data.confusion
        occurs = (counts.actual + counts.predicted)[FULL] > 0
        return mean_over_classes(data, counts.correct, out_of(counts), occurs)

    def weighted(data: Summary) -> Value:
        counts = data.confusion
        data.rests_on(data.total(), discrete=True)
        rates = np.nan_to_num(counts.correct / out_of(counts))
        return (rates * counts.actual).sum(axis=-1) / counts.actual.sum(axis=-1)

    def micro(data: Summary) -> Value:
        return accuracy(data)

    of_class.__doc__ = f"For one class: {meaning}."
    macro.__doc__ = (
        f"Mean {name} over the classes that occur or are predicted. A class whose {name} is undefined counts as 0."
    )
    weighted.__doc__ = (
        f"Mean {name} over the classes, each weighted by its rows. A class whose {name} is undefined counts as 0."
    )
    micro.__doc__ = f"The {name} of all classes' counts together, which equals accuracy."
    averages = [metric(**_rate, name=f"{name}_{each.__name__}")(each) for each in (macro, weighted, micro)]
    return [metric(**_rate, name=name, undefined=if_empty)(of_class), *averages]


precision, precision_macro, precision_weighted, precision_micro = _family(
    "precision",
    "the share of rows predicted as it that are of it",
    "the class is never predicted",
    lambda counts: counts.predicted,
)
recall, recall_macro, recall_weighted, recall_micro = _family(
    "recall", "the share of its rows that are predicted as it", "the class has no rows", lambda counts: counts.actual
)
f1, f1_macro, f1_weighted, f1_micro = _family(
    "f1",
    "the harmonic mean of precision and recall",
    "the class has no rows and is never predicted",
    lambda counts: (counts.actual + counts.predicted) / 2,
)


@metric("multiclass", better="higher", range=(0, 1))
def balanced_accuracy(data: Summary) -> Value:
    """Mean recall over the classes that occur in the target."""
    return mean_recall(data)
