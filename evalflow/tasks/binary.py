"""Task `binary`: one of two classes is predicted, as a label or with a score for the positive one."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from evalflow.config.model import EvaluationSpec, ModelSpec
from evalflow.data.checks import Check, column_check, finite, is_absent
from evalflow.data.inputs import Input
from evalflow.data.labels import canonical, in_order, is_numeric, read_labels, refuse_case_twins
from evalflow.data.rows import TARGET, Encoding, Rows, model_column
from evalflow.data.table import Table
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import ConfigError, DataError, listing
from evalflow.result.wording import number
from evalflow.tasks.class_scores import ClassScores, class_terms
from evalflow.tasks.classification import EMPTY_SPELLINGS, Labels, encode_labels, target_input, without_empty_spellings
from evalflow.tasks.task import ColumnLister, Task, supplied_models

_USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))  # the negative first


class Binary(Task):
    defaults = ("roc_auc", "average_precision", "log_loss", "brier", "accuracy", "precision", "recall", "f1")

    def inputs(self, spec: EvaluationSpec, columns_of: ColumnLister) -> list[Input]:
        outputs = [_output(name, spec, columns_of) for name in supplied_models(spec)]
        return [
            target_input(spec),
            *(c for each in outputs for c in (each.columns if isinstance(each, ClassScores) else [each])),
        ]

    def encode(self, spec: EvaluationSpec, columns_of: ColumnLister, table: Table) -> Encoding:
        outputs = {name: _output(name, spec, columns_of) for name in supplied_models(spec)}
        columns = {TARGET: target_input(spec)} | {
            model_column(name, "label"): each
            for name, each in outputs.items()
            if isinstance(each, Input) and (each.kind == "label" or not table.schema[each.name].is_numeric())
        }
        classes, labels = _classes(spec, read_labels(table, list(columns.values())))
        encoding = Encoding(classes=classes)
        encode_labels(encoding, columns, labels, table.schema)
        for name, output in outputs.items():
            if isinstance(output, ClassScores):
                output = _settle_class_scores(output, encoding, table, in_order(labels[columns[TARGET]].values()))
            if output is not None and model_column(name, "label") not in columns:
                _encode_score(name, spec.models[name], output, encoding)
        return encoding

    def roles(self, spec: EvaluationSpec, rows: Rows, model: str | None) -> Roles:
        assert model is not None
        threshold = next((each for each in (spec.models[model].threshold, spec.threshold) if each is not None), None)
        terms, score = {"target": Term(TARGET)}, model_column(model, "score")
        lacking = dict.fromkeys(("score", "probability"), NotApplicableError("the model gives labels, not scores"))
        if scored := class_terms(rows, model):
            terms["score"] = terms["probability"] = apply(_of_positive, scored[1])
        elif score not in rows.table.schema:
            terms["prediction"] = Term(model_column(model, "label"))
        elif spec.models[model].logits:
            terms |= {"score": Term(score), "probability": 1 / (1 + np.exp(-Term(score)))}
        else:
            terms["score"], (low, high) = Term(score), rows.ranges[score]
            if threshold is None:
                _refuse_labels_as_scores(model, rows)
            if low >= 0 and high <= 1:
                terms["probability"] = terms["score"]
            else:
                reason = (
                    f"its scores run from {number(low, beside=0)} to {number(high, beside=1)}, so they are not "
                    "probabilities; name the column under `logits` if it holds log-odds"
                )
                lacking["probability"] = NotApplicableError(reason, refuse_as=DataError)
        if threshold is None and "probability" in terms:
            threshold = 0.5
        return Roles(spec.task, terms, lacking, rows.classes, threshold)


def _of_positive(probabilities: Array) -> Array:
    return probabilities[:, 1].astype(np.float64)


def _output(name: str, spec: EvaluationSpec, columns_of: ColumnLister) -> Input | ClassScores:
    model = spec.models[name]
    if scores := ClassScores.of(name, spec, columns_of):
        return scores
    return Input(model.label or model.prediction or "", "label" if model.label else "auto", model.dataset)


def _settle_class_scores(scores: ClassScores, encoding: Encoding, table: Table, actual: list[str]) -> Input | None:
    """The positive class's column, if that is all that the model gives."""
    if scores.is_list and not table.schema[scores.columns[0].name].is_nested():
        return scores.columns[0]
    scores = scores.settled(table, encoding.classes)
    if scores.classes == encoding.classes[1:]:
        return scores.columns[0]
    if scores.is_list and scores.classes == ("0", "1") and encoding.classes in _USUAL_PAIRS:
        scores = replace(scores, classes=encoding.classes)
    others = [label for label in scores.classes if label != encoding.classes[1]]
    if len(others) != 1 or len(scores.classes) != 2:
        raise DataError(
            f"Model {scores.model!r} has {scores.role} for {listing(scores.classes)}, but the classes are "
            f"{listing(encoding.classes)}. Set `classes` to the two labels, in the order of the model's numbers."
        )
    if encoding.classes[0] not in actual:  # this data has no negative to tell its label
        encoding.classes = others[0], encoding.classes[1]
    scores.encode(encoding, table.schema, actual)
    return None


def _encode_score(name: str, model: ModelSpec, column: Input, encoding: Encoding) -> None:
    encoding.columns[model_column(name, "score")] = column.values.cast(pl.Float64)
    encoding.no_prediction[column.subject] = is_absent(column.values)
    encoding.checks.append(finite(column))
    if model.probabilities:
        outside = ~column.values.is_between(0, 1) & column.values.is_not_nan()
        encoding.checks.append(
            column_check(column, outside, "is outside [0, 1]", "Name other scores under `prediction`.")
        )


def _classes(spec: EvaluationSpec, labels: Labels) -> tuple[tuple[str, str], Labels]:
    """(Negative, positive), and the labels of each column as these two."""
    target, positive = target_input(spec), spec.positive and canonical(spec.positive)
    if positive not in EMPTY_SPELLINGS:
        labels = without_empty_spellings(labels)
    actual = in_order(labels[target].values())
    refuse_case_twins(actual, f"column {target.column!r}")
    if len(actual) > 2:
        raise DataError(
            f"{target.subject} has {len(actual):,} labels ({listing(actual)}), but a binary task has two. Use "
            "`task: multiclass`, or mend the labels."
        )
    usual = _usual_pair(actual)
    if not positive:
        if usual is None:
            raise ConfigError(f"{target.subject} has the labels {listing(actual)}. Set `positive` to the positive one.")
        positive = usual[1]
    elif usual and positive not in usual and (spelled := _usual_pair([positive])):  # `positive: true` for 1
        positive = usual[spelled.index(positive)]
    if positive not in actual and (len(actual) == 2 or positive.casefold() in map(str.casefold, actual)):
        raise ConfigError(
            f"`positive` is {positive!r}, but {target.column!r} has the labels {listing(actual)}. Name one of them."
        )

    known = _usual_pair([*actual, positive]) if len(actual) < 2 else usual
    labels = {column: _respelled(found, known) if column != target else found for column, found in labels.items()}
    negatives = in_order(label for found in labels.values() for label in found.values() if label != positive)
    if len(negatives) > 1:
        column = next(c for c, found in labels.items() if set(found.values()) - {*actual, positive})
        raise DataError(
            f"{column.subject} has the labels {listing(in_order(labels[column].values()))}, but the target's are "
            f"{listing(in_order([*actual, positive]))}. Use the same labels in both; a column of scores may hold only "
            "numbers."
        )
    default = next((label for label in known or () if label != positive), f"not {positive}")
    return (negatives[0] if negatives else default, positive), labels


def _usual_pair(labels: Collection[str]) -> tuple[str, str] | None:
    return next((pair for pair in _USUAL_PAIRS if set(labels) <= set(pair)), None)


def _respelled(found: dict[object, str], pair: tuple[str, str] | None) -> dict[object, str]:
    """Predicted true and false, as a target of 0 and 1 spells them."""
    own = _usual_pair(found.values())
    if pair is None or own is None or set(found.values()) <= set(pair):
        return found
    return {value: pair[own.index(label)] for value, label in found.items()}


def _refuse_labels_as_scores(model: str, rows: Rows) -> None:
    """Predicted 1s and 2s, read as scores, would all be positive; with `positive: 0`, 0s and 1s would be inverted."""
    if rows.classes == ("0", "1") or not all(map(is_numeric, rows.classes)):
        return
    column, labels = model_column(model, "score"), [float(label) for label in rows.classes]
    is_other = ~pl.col(column).is_in(labels)
    if set(rows.ranges[column]) <= set(labels) and not Check(is_other, "", "", "").explain(rows.table, str):
        raise ConfigError(
            f"Model {model!r} holds only the target's labels ({listing(rows.classes)}), but a numeric column is read "
            "as a score. Write `{label: column}` if these are predicted labels, or set `threshold:` if they are scores."
        )


TASK = Binary()
