"""A model's probabilities or logits as terms, with a column for each class in the evaluation's order."""

from typing import NamedTuple

import numpy as np

from evalflow.core.columns import model_column
from evalflow.data.rows import Rows
from evalflow.engine.terms import Array, Term, apply


class ClassTerms(NamedTuple):
    scores: Term  # as the model gave them, which is what ranks the classes
    probabilities: Term


def class_terms(rows: Rows, model: str) -> ClassTerms | None:
    """None if the model has no number for each class."""
    for role, absent in ("probabilities", 0.0), ("logits", -np.inf):
        if (column := model_column(model, role)) in rows.table.schema:
            values = Term(column)
            positions = rows.class_positions.get(model)
            if positions not in (None, tuple(range(len(rows.classes)))):
                values = apply(_in_class_order, values, np.array(positions), absent)
            return ClassTerms(values, values if role == "probabilities" else apply(_softmax, values))
    return None


def _in_class_order(values: Array, positions: Array, absent: float) -> Array:
    """A class that the model lacks has the position −1, and gets the value `absent`."""
    ordered = values[:, positions]
    ordered[:, positions < 0] = absent
    return ordered


def _softmax(logits: Array) -> Array:
    powers: Array = np.subtract(logits, logits.max(axis=1, keepdims=True), dtype=np.float64)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
