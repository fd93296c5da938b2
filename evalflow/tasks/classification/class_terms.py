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
            if model in rows.class_positions:
                values = in_class_order(values, rows.class_positions[model], absent)
            return ClassTerms(values, values if role == "probabilities" else apply(_softmax, values))
    return None


def in_class_order(values: Term, positions: tuple[int, ...], absent: float) -> Term:
    """`positions` has each class's place among the values. One that they lack has −1, and gets the value `absent`."""
    return apply(_in_class_order, values, np.array(positions), absent)


def _in_class_order(values: Array, positions: Array, absent: float) -> Array:
    if np.array_equal(positions, np.arange(values.shape[1])):
        return values
    ordered = values[:, positions]
    ordered[:, positions < 0] = absent
    return ordered


def _softmax(logits: Array) -> Array:
    powers: Array = np.subtract(logits, logits.max(axis=1, keepdims=True), dtype=np.float64)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
