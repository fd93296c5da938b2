"""Task `multiclass`: one of several classes is predicted, as a label or with probabilities."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from evalflow.core.columns import TARGET, model_column
from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.labels import (
    MAX_CLASSES,
    in_order,
    read_labels,
    refuse_case_twins,
    without_empty_spellings,
)
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import DataError, listing
from evalflow.metrics.losses import Loss
from evalflow.tasks.array_traits import ArrayTraits, Suitability
from evalflow.tasks.classification import agreement
from evalflow.tasks.classification.class_scores import ClassScores
from evalflow.tasks.classification.class_terms import class_terms
from evalflow.tasks.classification.forms import Confidence
from evalflow.tasks.classification.labels import (
    checked_confidence,
    confidence_inputs,
    encode_labels,
    refuse_other_coding,
    target_input,
)
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.multiclass import label_metrics, losses, probability_metrics
from evalflow.tasks.multiclass.keys import MODEL_FORMS, MOST_NUMBERED_CLASSES, MulticlassSpec
from evalflow.tasks.multiclass.label_sets import refuse_label_sets
from evalflow.tasks.task import Task

if TYPE_CHECKING:
    from evalflow.tasks.calibration import Calibrator
    from evalflow.tasks.hints import FoundColumns, Hints


class Multiclass(Task[MulticlassSpec]):
    name = "multiclass"
    spec = MulticlassSpec
    model_forms = MODEL_FORMS
    metrics = (agreement, label_metrics, probability_metrics)
    default_metrics = ("accuracy", "balanced_accuracy", "f1_macro", "precision_macro", "recall_macro", "log_loss")
    may_lack_target = True
    has_estimates = True

    def inputs(self, spec: MulticlassSpec, columns_of: ColumnLister) -> list[Input]:
        return [
            *_label_inputs(spec).values(),
            *(column for each in _scores(spec, columns_of) for column in each.inputs),
            *confidence_inputs(spec).values(),
        ]

    def role_columns(
        self, spec: MulticlassSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        columns = _label_inputs(spec)
        scores = _scores(spec, columns_of)
        found = read_labels(table, list(columns.values()))
        named = [label for each in scores for label in each.classes]
        labels = without_empty_spellings(found, columns[TARGET], table, named=named)
        actual = in_order(labels[columns[TARGET]].values())
        scores = [each.settled(table, actual or (known.classes if known else ())) for each in scores]
        classes = in_order(
            [
                *(label for found in labels.values() for label in found.values()),
                *(label for each in scores for label in each.classes),
            ]
        )
        if spec.class_order:
            classes = _in_declared_order(classes, spec.class_order)
        if known:  # its classes keep their positions, and any that only these rows have come after
            classes = list(dict.fromkeys([*known.classes, *classes]))
        for column in columns.values():
            refuse_label_sets(column, in_order(labels[column].values()), classes)
        refuse_case_twins(classes, "the target and the models")
        if len(classes) > MAX_CLASSES:
            raise DataError(f"The target and the models have {len(classes):,} classes; the most is {MAX_CLASSES:,}.")
        for column in columns.values():
            refuse_other_coding(column, in_order(labels[column].values()), actual)
        roles = RoleColumns(classes=tuple(classes))
        encode_labels(roles, columns, labels, table.schema)
        for each in scores:
            each.encode(roles, table, actual)
        for name, column in confidence_inputs(spec).items():
            roles.columns[model_column(name, "confidence")] = checked_confidence(column, 0, roles)
        return roles

    def roles(self, spec: MulticlassSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        assert model is not None
        terms = {"target": Term(TARGET)}
        if scored := class_terms(rows, model):
            terms |= {"class_scores": scored.scores, "probabilities": scored.probabilities}
            terms["prediction"] = _predicted(rows, model, scored.scores)
        if (label := model_column(model, "label")) in rows.table.schema:
            terms["prediction"] = Term(label)
        if (confidence := model_column(model, "confidence")) in rows.table.schema:
            terms["confidence"] = Term(confidence)
        only_labels = NotApplicableError("the model gives labels, not probabilities")
        lacking = dict.fromkeys(("probabilities", "class_scores"), only_labels)
        return Roles(terms, lacking, rows.classes, gives_labels_as_named=True)

    def ordinary_model(self, roles: Roles, noise: Term) -> Roles:
        outputs = {"prediction": roles["target"]}
        if "probabilities" in roles.terms:
            outputs["probabilities"] = apply(np.ones_like, roles["probabilities"]) / len(roles.classes)
        return roles.with_terms(outputs)

    def losses(self, spec: MulticlassSpec, rows: Rows, data: RowTerms) -> list[Loss]:
        return losses.losses(data)

    def calibrator(self, roles: Roles) -> "Calibrator":
        from evalflow.tasks.classification.calibration import calibrator

        return calibrator(roles)

    def diagnose(self, whole: WholeDataset[MulticlassSpec]) -> Diagnosis:
        from evalflow.tasks.multiclass.diagnostics import diagnose

        return diagnose(whole)

    def suits_arrays(self, arrays: ArrayTraits) -> Suitability:
        if not arrays.may_be_classes:
            return Suitability.NONE
        if not arrays.may_be_quantity or arrays.distinct_targets <= 2:
            return Suitability.LIKELY
        if arrays.predictions_have_fractions:
            return Suitability.NONE
        return Suitability.LAST_RESORT if arrays.distinct_targets > MOST_NUMBERED_CLASSES else Suitability.LIKELY

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.multiclass.hints import hints

        return hints(found)


def _in_declared_order(classes: list[str], order: list[str]) -> list[str]:
    if unlisted := in_order(set(classes).difference(order)):
        raise DataError(
            f"The target or a model has {listing(map(repr, unlisted))}, which `class_order` does not list. Add every "
            "class to it, or mend the labels."
        )
    present = set(classes)
    return [label for label in order if label in present]


def _label_inputs(spec: MulticlassSpec) -> dict[str, Input]:
    return {TARGET: target_input(spec)} | {
        model_column(name, "label"): Input(
            model.columns.get("label") or model.columns[model.form], "label", model.joined_dataset
        )
        for name, model in spec.models.items()
        if model.gives_only_labels or isinstance(model, Confidence)
    }


def _scores(spec: MulticlassSpec, columns_of: ColumnLister) -> list[ClassScores]:
    return [scores for name in spec.models if (scores := ClassScores.of(name, spec, columns_of))]


def _predicted(rows: Rows, model: str, scores: Term) -> Term:
    """The class with the highest score. Of tied ones, the first in the model's list, or else in sorted order."""
    (column,) = scores.columns
    positions = np.array(rows.class_positions.get(model, ()))
    if scores.function is None or rows.table.schema[column] != pl.Array:
        return apply(_first_highest, scores)
    # A list is searched in its own order. Classes that it lacks have the position −1, and sort first.
    class_at = np.argsort(positions)[(positions < 0).sum() :]
    return apply(np.take, class_at, apply(_first_highest, Term(column)))


def _first_highest(scores: Array) -> Array:
    if scores.flags.c_contiguous:
        return np.asarray(scores.argmax(axis=1))
    # argmax would first copy the columns into rows; this reads them as they lie.
    classes = scores.shape[1]
    countdown = np.arange(classes, 0, -1, dtype=np.min_scalar_type(classes))
    is_highest = scores == scores.max(axis=1, keepdims=True)
    first_in_countdown = (is_highest * countdown).max(axis=1)
    return np.asarray(classes - first_in_countdown.astype(np.intp))
