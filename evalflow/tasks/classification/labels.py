"""What the tasks of classes share: a target of labels, and models that give labels."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from evalflow.core.columns import TARGET
from evalflow.data.checks import column_check, is_absent
from evalflow.data.inputs import Input
from evalflow.data.labels import class_index, is_numeric
from evalflow.data.rows import RoleColumns
from evalflow.errors import DataError, listing
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.classification.forms import Confidence

Labels = Mapping[Input, dict[Any, str]]


def target_input(spec: EvaluationSpec) -> Input:
    assert spec.target is not None
    return Input(spec.target.column, "label", spec.target.dataset)


def encode_labels(roles: RoleColumns, columns: Mapping[str, Input], labels: Labels, schema: pl.Schema) -> None:
    """Add role columns of class indices."""
    for name, column in columns.items():
        index = roles.columns[name] = class_index(column, labels[column], roles.classes, schema[column.name])
        missing = roles.no_target if name == TARGET else roles.no_prediction
        missing[column.subject] = index.is_null()


def confidence_inputs(spec: EvaluationSpec) -> dict[str, Input]:
    """By model, where it gives the probability of its predicted label."""
    return {
        name: Input(model.confidence, "number", model.dataset)
        for name, model in spec.models.items()
        if isinstance(model, Confidence)
    }


def checked_confidence(column: Input, least: float, roles: RoleColumns) -> pl.Expr:
    confidence = column.values.cast(pl.Float64)
    is_outside = confidence.is_not_nan() & ~confidence.is_between(least, 1)
    remedy = (
        "A confidence is the probability of the likeliest class. Name that of one fixed class under `probabilities`."
    )
    roles.checks.append(column_check(column, is_outside, f"is outside [{least:g}, 1]", remedy))
    roles.no_prediction[column.subject] = is_absent(column.values)
    return confidence


def refuse_other_coding(column: Input, predicted: list[str], actual: list[str]) -> None:
    """Another coding of the classes, or scores in place of labels, would only look like a poor model."""
    remedy = "Use the same labels in both; name scores under `probabilities`."
    if len(predicted) > 1 and actual and not set(predicted) & set(actual):
        raise DataError(
            f"{column.subject} has the labels {listing(predicted)}, and none is among the target's "
            f"{listing(actual)}. {remedy}"
        )
    fractions = [label for label in predicted if is_numeric(label) and "." in label]
    if fractions and actual and all(is_numeric(label) and "." not in label for label in actual):
        raise DataError(
            f"{column.subject} holds fractions ({listing(fractions)}), but the target's labels are whole numbers. "
            f"{remedy}"
        )
