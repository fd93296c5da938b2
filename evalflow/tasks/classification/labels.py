"""What the tasks of classes share: a target of labels, and models that give labels."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from evalflow.core.columns import TARGET
from evalflow.data.inputs import Input
from evalflow.data.labels import class_index, is_numeric
from evalflow.data.rows import RoleColumns
from evalflow.errors import DataError, listing
from evalflow.spec.sections import EvaluationSpec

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
