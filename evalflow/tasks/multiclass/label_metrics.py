"""Precision, recall, F1 and Jaccard's index for many classes: of one class, and averaged."""

from typing import Any

from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Confusion, Summary
from evalflow.engine.terms import Value
from evalflow.metrics.definition import Metric, metric
from evalflow.tasks.classification.agreement import mean_over_classes, mean_recall
from evalflow.tasks.classification.rates import F1, JACCARD, PRECISION, RECALL, Rate, pooled
from evalflow.tasks.multiclass.one_class import position_of_class

_rate: dict[str, Any] = {"tasks": "multiclass", "better": "higher", "range": (0, 1)}


def _family(rate: Rate) -> list[Metric]:
    """One class's rate and its three averages."""
    name = rate.name

    def of_class(data: Summary, class_: str) -> Value:
        index = position_of_class(data, class_)
        counts = Confusion(*(each[..., index] for each in data.confusion))
        return data.share(counts.correct, rate.out_of(counts), rate.if_empty)

    def macro(data: Summary) -> Value:
        counts = data.confusion
        occurs = (counts.actual + counts.predicted)[FULL] > 0
        return mean_over_classes(data, counts.correct, rate.out_of(counts), occurs)

    def weighted(data: Summary) -> Value:
        data.rests_on(data.total(), discrete=True)
        return rate.weighted(data.confusion)

    def micro(data: Summary) -> Value:
        counts = pooled(data.confusion)
        data.rests_on(data.total(), discrete=True)
        return counts.correct / rate.out_of(counts)

    of_class.__doc__ = f"For one class: {rate.meaning}."
    macro.__doc__ = (
        f"Mean {name} over the classes that occur or are predicted. A class whose {name} is undefined counts as 0."
    )
    weighted.__doc__ = (
        f"Mean {name} over the classes, each weighted by its rows. A class whose {name} is undefined counts as 0."
    )
    equal = "accuracy / (2 − accuracy)" if rate is JACCARD else "accuracy"
    micro.__doc__ = f"The {name} of all classes' counts together, which equals {equal}."
    averages = [metric(**_rate, name=f"{name}_{each.__name__}")(each) for each in (macro, weighted, micro)]
    return [metric(**_rate, name=name, undefined=rate.if_empty)(of_class), *averages]


precision, precision_macro, precision_weighted, precision_micro = _family(PRECISION)
recall, recall_macro, recall_weighted, recall_micro = _family(RECALL)
f1, f1_macro, f1_weighted, f1_micro = _family(F1)
jaccard, jaccard_macro, jaccard_weighted, jaccard_micro = _family(JACCARD)


@metric("multiclass", better="higher", range=(0, 1))
def balanced_accuracy(data: Summary) -> Value:
    """Mean recall over the classes that occur in the target."""
    return mean_recall(data)
