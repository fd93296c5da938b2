"""Metrics of the predicted tags."""

from typing import Any

import numpy as np

from evalflow.engine.replicates import FULL
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value
from evalflow.metrics.definition import Metric, metric
from evalflow.tasks.classification.agreement import mean_over_classes
from evalflow.tasks.classification.rates import F1, JACCARD, PRECISION, RECALL, Rate, pooled
from evalflow.tasks.multilabel.counts import NO_TAGS, averaged_tags, by_row, by_tag, one_tag, rests_on_rows
from evalflow.tasks.multilabel.outputs import known_tags

_rate: dict[str, Any] = {"tasks": "multilabel", "better": "higher", "range": (0, 1)}
_NEITHER = "no row has a tag or is given one"


def _family(rate: Rate, meaning: str, if_empty: str) -> list[Metric]:
    """One tag's rate and its four averages. `if_empty` says why the rate of all tags together may have no value."""
    name = rate.name
    if_tag_is_empty = if_empty.replace("a tag", "the tag").replace("one", "it")

    def of_tag(data: Summary, class_: str) -> Value:
        counts = pooled(by_tag(data, one_tag(data, class_)))
        return data.share(counts.correct, rate.out_of(counts), if_tag_is_empty)

    def micro(data: Summary) -> Value:
        counts = pooled(by_tag(data))
        rests_on_rows(data, rate.out_of(by_row(data)), discrete=True)
        return counts.correct / rate.out_of(counts)

    def macro(data: Summary) -> Value:
        counts = by_tag(data)
        rests_on_rows(data, rate.out_of(by_row(data)), discrete=True)
        occurs = (counts.actual + counts.predicted)[FULL] > 0
        return mean_over_classes(data, counts.correct, rate.out_of(counts), averaged_tags(data, occurs))

    def weighted(data: Summary) -> Value:
        rests_on_rows(data, by_row(data).actual, discrete=True)
        return rate.weighted(by_tag(data))

    def samples(data: Summary) -> Value:
        data.gives_partial_credit()
        return data.share(data.total(rate.or_zero(by_row(data))), data.total())

    as_zero = f"whose {name} is undefined counts as 0."
    of_tag.__doc__ = f"For one tag: {meaning}."
    micro.__doc__ = f"The {name} of all tags' counts together."
    macro.__doc__ = f"Mean {name} over the tags. A tag {as_zero}"
    weighted.__doc__ = f"Mean {name} over the tags, each weighted by its rows. A tag {as_zero}"
    samples.__doc__ = f"Mean over the rows of the {name} of their tags. A row {as_zero}"
    reasons = {micro: if_empty, macro: _NEITHER, weighted: NO_TAGS, samples: ""}
    averages = [metric(**_rate, name=f"{name}_{each.__name__}", undefined=why)(each) for each, why in reasons.items()]
    return [metric(**_rate, name=name, undefined=if_tag_is_empty)(of_tag), *averages]


precision, precision_micro, precision_macro, precision_weighted, precision_samples = _family(
    PRECISION, "the share of rows that are given it that have it", "no row is given a tag"
)
recall, recall_micro, recall_macro, recall_weighted, recall_samples = _family(
    RECALL, "the share of rows that have it that are given it", NO_TAGS
)
f1, f1_micro, f1_macro, f1_weighted, f1_samples = _family(F1, F1.meaning, _NEITHER)
jaccard, jaccard_micro, jaccard_macro, jaccard_weighted, jaccard_samples = _family(
    JACCARD, "of the rows that have it or are given it, the share that are both", _NEITHER
)


def wrong_tags(data: RowTerms) -> Term:
    """The number of a row's tags that are missed or falsely given."""
    counts = by_row(data)
    wrong: Term = counts.actual + counts.predicted - 2 * counts.correct
    return wrong


@metric("multilabel", better="lower", range=(0, 1))
def hamming_loss(data: Summary) -> Value:
    """The mean number of a row's tags that are missed or falsely given, as a share of the known tags.

    Tags that only a model has count as errors, and do not enlarge the divisor.
    """
    tags = known_tags(data.roles).sum()
    counts = by_row(data)
    at_stake = counts.actual + counts.predicted  # in a row that goes wholly wrong
    typical_stake = np.nan_to_num(data.mean(at_stake**2) / data.mean(at_stake))
    data.rests_on(data.total(), discrete=True, scale=np.clip(typical_stake, 1, tags) / tags)
    data.gives_partial_credit()
    return np.minimum(data.mean(wrong_tags(data)) / tags, 1)


@metric("multilabel", better="higher", range=(0, 1))
def subset_accuracy(data: Summary) -> Value:
    """The share of rows that are given exactly their tags."""
    return data.share(data.total(wrong_tags(data) == 0), data.total())
