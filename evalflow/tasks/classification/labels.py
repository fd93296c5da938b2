"""What the binary and multiclass tasks share: a target of labels, and models that give labels."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from evalflow.core.columns import TARGET
from evalflow.data.inputs import Input
from evalflow.data.labels import class_index
from evalflow.data.rows import RoleColumns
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
