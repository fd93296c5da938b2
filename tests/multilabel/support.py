"""Tagged rows in every layout, and each metric as scikit-learn computes it."""

from functools import partial

import numpy as np
import polars as pl
from scipy import special
from sklearn import metrics as sk

from tests.helpers import evaluate

TAGS = ["art", "film noir", "law", "war"]
RATES = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score, "jaccard": sk.jaccard_score}
AREAS = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}


def _of_tag(oracle, position):
    return lambda y, output, **weights: oracle(y[:, position], output[:, position], **weights)


def _family(name, oracle, averages):
    ids = {f"{name}_{average}": partial(oracle, average=average) for average in averages}
    return ids | {f"{name}(class={TAGS[1]})": _of_tag(oracle, 1)}


OF_LABELS = {"hamming_loss": sk.hamming_loss, "subset_accuracy": sk.accuracy_score}
for _name, _rate in RATES.items():
    OF_LABELS |= _family(_name, partial(_rate, zero_division=0), ("micro", "macro", "weighted", "samples"))
OF_SCORES = {"label_ranking_average_precision": sk.label_ranking_average_precision_score}
for _name, _area in AREAS.items():
    OF_SCORES |= _family(_name, _area, ("micro", "macro", "weighted"))


def draw(rows=200, tags=4, seed=0, ties=False):
    """The tags and their probabilities, as matrices. Some rows have no tag, and some have all."""
    random = np.random.default_rng(seed)
    y = random.normal(size=(rows, tags)) + random.normal(size=(rows, 1)) > np.linspace(0, 1.2, tags)
    p = special.expit(random.normal(2 * y - 1.2))
    return y, p.round(1) if ties else p


def as_lists(indicators, tags=TAGS):
    return [[tag for tag, is_set in zip(tags, row, strict=True) if is_set] for row in indicators]


def as_columns(prefix, matrix, tags=TAGS):
    return {f"{prefix}_{tag}": matrix[:, index] for index, tag in enumerate(tags)}


def tagged(rows, model="p", **keys):
    """One model, unless `models` is given."""
    return evaluate(rows, **{"task": "multilabel", "models": {"m": model}, **keys})


def values_of(result, model="m", **slice):
    return {each.metric: each.value for each in result.metrics if (each.model, each.slice) == (model, slice)}


def saved(folder, **columns):
    pl.DataFrame(columns).write_csv(path := folder / "rows.csv")
    return path
