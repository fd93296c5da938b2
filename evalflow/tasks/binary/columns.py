"""From a binary evaluation's columns to its target and each model's labels or scores."""

from dataclasses import replace

import polars as pl

from evalflow.core.columns import TARGET, model_column
from evalflow.data.checks import column_check, finite, is_absent
from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.labels import canonical, in_order, read_labels, without_empty_spellings
from evalflow.data.rows import RoleColumns
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, listing
from evalflow.sources.dataset import Kind
from evalflow.tasks.binary.keys import BinarySpec
from evalflow.tasks.binary.two_classes import settle_classes, usual_pair
from evalflow.tasks.classification.class_scores import ClassScores
from evalflow.tasks.classification.forms import Confidence
from evalflow.tasks.classification.labels import checked_confidence, confidence_inputs, encode_labels, target_input
from evalflow.tasks.classification.output_kinds import LABELS, NATURAL_THRESHOLD, PROBABILITIES
from evalflow.tasks.classification.own_classes import refuse_top_scores
from evalflow.tasks.encoding import Encoding

_KIND_BY_FORM: dict[str, Kind] = {"prediction": "auto", "score": "number", "label": "label"}


def inputs(spec: BinarySpec, columns_of: ColumnLister) -> list[Input]:
    found = [target_input(spec)]
    for output in _outputs(spec, columns_of).values():
        found += output.inputs if isinstance(output, ClassScores) else [output]
    return [*found, *confidence_inputs(spec).values()]


def role_columns(spec: BinarySpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None) -> RoleColumns:
    outputs = _outputs(spec, columns_of)
    target = target_input(spec)
    of_labels = {TARGET: target} | {
        model_column(name, "label"): output
        for name, output in outputs.items()
        if isinstance(output, Input) and (output.kind == "label" or not table.schema[output.name].is_numeric())
    }
    positive = known.classes[1] if known else spec.positive and canonical(spec.positive)
    found = read_labels(table, list(of_labels.values()))
    found = without_empty_spellings(found, target, table, named=[positive] if positive else [], most_classes=2)
    witness = next((column for column in found if found[column]), target)  # a model's labels, if no row has a target
    classes, labels = settle_classes(witness, positive, found)

    roles = RoleColumns(classes=classes)
    encode_labels(roles, of_labels, labels, table.schema)
    actual = in_order(labels[target].values())
    for name, output in outputs.items():
        score = _settle_class_scores(output, roles, table, actual) if isinstance(output, ClassScores) else output
        if score is not None and model_column(name, "label") not in of_labels:
            _add_score(name, score, roles, table.schema)
            _check_score(score, spec.models[name].form, known.outputs.get(name) if known else None, roles)
            if spec.models[name].form == "prediction" and known is None:
                _refuse_confidence(score, roles, table)
    for name, column in confidence_inputs(spec).items():
        confidence = checked_confidence(column, NATURAL_THRESHOLD, roles)
        is_positive = roles.columns[model_column(name, "label")] == 1
        roles.columns[model_column(name, "score")] = pl.when(is_positive).then(confidence).otherwise(1 - confidence)
    return roles


def _refuse_confidence(column: Input, roles: RoleColumns, table: LazyTable) -> None:
    score = column.values.cast(pl.Float64).fill_nan(None)
    message = (
        f"{column.subject} is never below 0.5, though far fewer rows are positive than that would mean. It seems to "
        "hold the probability of each row's predicted label. Write `{label: column, confidence: column}`; or "
        "`{score: column}` if it does rise with the positive class."
    )
    is_top = score.is_between(NATURAL_THRESHOLD, 1)
    refuse_top_scores(table, score, is_top, roles.columns[TARGET] == 1, message)


def _outputs(spec: BinarySpec, columns_of: ColumnLister) -> dict[str, Input | ClassScores]:
    """Of the models that are not fitted here."""
    outputs: dict[str, Input | ClassScores] = {}
    for name, model in spec.models.items():
        if scores := ClassScores.of(name, spec, columns_of):
            outputs[name] = scores
        elif isinstance(model, Confidence):
            outputs[name] = Input(model.label, "label", model.dataset)
        elif not model.is_fitted:
            outputs[name] = Input(model.columns[model.form], _KIND_BY_FORM[model.form], model.joined_dataset)
    return outputs


def _add_score(name: str, column: Input, roles: RoleColumns, schema: pl.Schema) -> None:
    roles.columns[model_column(name, "score")] = column.values.cast(pl.Float64)
    if schema[column.name] == pl.Float32:
        roles.columns[model_column(name, "float32")] = column.values
    roles.no_prediction[column.subject] = is_absent(column.values)


def _check_score(column: Input, form: str, learned: str | None, roles: RoleColumns) -> None:
    """`learned` is what the model's column held in the dataset that the encoding comes from."""
    roles.checks.append(finite(column))
    is_number = column.values.is_not_nan()
    if form == "probabilities" or (learned == PROBABILITIES and form != "score"):
        outside = is_number & ~column.values.is_between(0, 1)
        remedy = "Name other scores under `score`."
        if form != "probabilities":
            remedy = (
                "It holds probabilities in the reference dataset. If they are other scores, write `{score: column}`."
            )
        roles.checks.append(column_check(column, outside, "is outside [0, 1]", remedy))
    if learned == LABELS:
        is_other = is_number & (column.values != 0) & (column.values != 1)
        remedy = "It holds labels in the reference dataset. Give the same kind of output in both."
        roles.checks.append(column_check(column, is_other, "is neither 0 nor 1", remedy))


def _settle_class_scores(scores: ClassScores, roles: RoleColumns, table: LazyTable, actual: list[str]) -> Input | None:
    """The positive class's column, if that is all that the model gives."""
    if (
        scores.is_list
        and not table.schema[scores.columns[0].name].is_nested()
        and not (scores.classes or scores.listed)
    ):
        return scores.columns[0]
    scores = scores.settled(table, roles.classes)
    if scores.classes == roles.classes[1:] and not scores.own:
        return scores.columns[0]
    if set(scores.classes) == {"0", "1"} and (pair := usual_pair(roles.classes)):
        scores = replace(scores, classes=tuple(pair[int(label)] for label in scores.classes))
    others = [label for label in scores.classes if label != roles.classes[1]]
    if len(others) != 1 or len(scores.classes) != 2:
        raise DataError(
            f"Model {scores.model!r} has {scores.role} for {listing(scores.classes)}, but the classes are "
            f"{listing(roles.classes)}. Set `classes` to the two labels, in the order of the model's numbers."
        )
    if roles.classes[0] not in actual:  # this data has no negative to tell its label
        roles.classes = others[0], roles.classes[1]
    scores.encode(roles, table, actual)
    return None
