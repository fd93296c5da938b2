"""Picks one class out of many."""

import numpy as np

from evalflow.data.labels import canonical
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.errors import suggest


def position_of_class(data: Summary, label: str) -> int:
    """For an unknown label, the metric is undefined and any position will do."""
    if canonical(label) in data.classes:
        return data.classes.index(canonical(label))
    data.undefined_where(np.array(True), f"there is no class {label!r}. {suggest(label, data.classes)}".rstrip("."))
    return 0


def of_class(scores: Term, index: Term | int) -> Term:
    """Each row's score for one class, or for a class of its own."""
    return apply(_pick, scores, index)


def _pick(scores: Value, index: Array | int) -> Value:
    rows = slice(None) if isinstance(index, int) else np.arange(len(scores))
    return scores[rows, index].astype(np.float64)
