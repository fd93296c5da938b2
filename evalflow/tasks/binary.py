"""Task `binary`: one of two classes is predicted, as a label or with a score for the positive one."""

from dataclasses import replace

import numpy as np
import polars as pl

from evalflow.config.model import EvaluationSpec, ModelSpec
from evalflow.data.checks import column_check, finite, is_absent
from evalflow.data.inputs import Input
from evalflow.data.labels import canonical, in_order, is_numeric, read_labels, without_empty_spellings
from evalflow.data.rows import TARGET, Encoding, Rows, model_column
from evalflow.data.table import Table
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import ConfigError, DataError, listing
from evalflow.metrics.ids import split_id
from evalflow.result.wording import number
from evalflow.tasks.class_scores import ClassScores, class_terms
from evalflow.tasks.classification import encode_labels, target_input
from evalflow.tasks.task import ColumnLister, Task, supplied_models
from evalflow.tasks.two_classes import settle_classes, usual_pair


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
        found = read_labels(table, list(columns.values()))
        named = [canonical(spec.positive)] if spec.positive else []
        classes, labels = settle_classes(
            spec, without_empty_spellings(found, columns[TARGET], table, named=named, most_classes=2)
        )
        encoding, actual = Encoding(classes=classes), in_order(labels[columns[TARGET]].values())
        encode_labels(encoding, columns, labels, table.schema)
        for name, output in outputs.items():
            score = _settle_class_scores(output, encoding, table, actual) if isinstance(output, ClassScores) else output
            if score is not None and model_column(name, "label") not in columns:
                _encode_score(name, spec.models[name], score, encoding, table.schema)
        return encoding

    def roles(self, spec: EvaluationSpec, rows: Rows, model: str | None) -> Roles:
        assert model is not None
        declared = spec.models[model]
        threshold = spec.threshold if declared.threshold is None else declared.threshold
        roles = Roles(spec.task, {"target": Term(TARGET)}, classes=rows.classes)
        if _gives_labels(model, spec, rows):
            _refuse_idle_threshold(model, spec, rows)
            return _with_labels(roles, model, rows)
        if declared.logits:
            _refuse_probabilities_as_log_odds(model, rows)
            _refuse_thresholds_in_log_odds(model, threshold, spec)
        roles = replace(roles, terms=roles.terms | _score_terms(model, declared, rows), threshold=threshold)
        if "probability" in roles.terms:
            return replace(roles, threshold=0.5 if threshold is None else threshold)
        low, high = rows.ranges[model_column(model, "score")]
        reason = (
            f"its scores run from {number(low, beside=0)} to {number(high, beside=1)}, so they are not "
            "probabilities; name the column under `logits` if it holds log-odds"
        )
        return replace(roles, lacking={"probability": NotApplicableError(reason, refuse_as=DataError)})


def _gives_labels(model: str, spec: EvaluationSpec, rows: Rows) -> bool:
    """A column of numbers that are all 0 or 1 holds labels too, unless it is named under `score`."""
    declared, column = spec.models[model], model_column(model, "score")
    if column not in rows.table.schema:
        return model_column(model, "label") in rows.table.schema
    if declared.score or declared.logits or declared.is_fitted:
        return False
    values = _two_whole_numbers(column, rows)
    if not values:
        return False
    as_numbers = ("0", "1") if rows.classes in (("false", "true"), ("no", "yes")) else rows.classes
    as_numbers = ("1", "0") if rows.classes in (("true", "false"), ("yes", "no")) else as_numbers
    labels = [float(label) for label in as_numbers if is_numeric(label)]
    # As scores, predicted 1s and 2s would all be positive; with `positive: 0`, 0s and 1s would be inverted.
    is_target_coding = labels != [0, 1] and values <= set(labels)
    if values <= {0, 1} and not is_target_coding:
        return True
    if len(values) == 1 and not is_target_coding:
        return False
    held = " and ".join(f"{value:g}" for value in sorted(values))
    raise ConfigError(
        f"Model {model!r} holds only {held}{', like the target' * is_target_coding}, but a numeric column is read as "
        "a score. Write `{label: column}` if these are predicted labels, spelled as the target's are, or "
        "`{score: column}` with a `threshold:` if they are scores."
    )


def _two_whole_numbers(column: str, rows: Rows) -> set[float]:
    """The column's values, if it holds just one or two whole numbers. Real scores show another in their first rows."""
    ends = {float(end) for end in rows.ranges[column]}
    if not all(end.is_integer() for end in ends):
        return set()
    (others,) = rows.table.ask(lambda part: part.select(column).filter(~pl.col(column).is_in(list(ends))).head(1))
    return set() if len(others) else ends


def _with_labels(roles: Roles, model: str, rows: Rows) -> Roles:
    if (column := model_column(model, "score")) in rows.table.schema:
        prediction = Term(column) == 1
        # The ROC AUC of labels is below that of the scores behind them, so a worse model would seem to beat this one.
        no_scores = NotApplicableError(
            "its column holds no number but 0 and 1, so it gives labels, not scores; name its column of scores, or "
            "write `{score: column}` if these are its scores, or `{label: column}` if it has none",
            refuse_as=ConfigError,
        )
    else:
        prediction = Term(model_column(model, "label"))
        no_scores = NotApplicableError("the model gives labels, not scores")
    lacking = dict.fromkeys(("score", "probability"), no_scores)
    return replace(roles, terms=roles.terms | {"prediction": prediction}, lacking=lacking)


def _refuse_idle_threshold(model: str, spec: EvaluationSpec, rows: Rows) -> None:
    """The evaluation's threshold is for those of its models that give scores."""
    if spec.models[model].threshold is not None:
        whose = "its `threshold`"
    elif spec.threshold is not None and all(_gives_labels(name, spec, rows) for name in spec.models):
        whose = "the evaluation's `threshold`"
    else:
        return
    raise ConfigError(
        f"Model {model!r} gives labels, so {whose} would be ignored. Remove that, or name a column of scores: "
        "`{score: column}`."
    )


def _score_terms(model: str, declared: ModelSpec, rows: Rows) -> dict[str, Term]:
    """What is `thresholded` keeps its own precision: widened, a float32 0.7 would be below the threshold 0.7."""
    if scored := class_terms(rows, model):
        probability = apply(_of_positive, scored[1], np.float64)
        return {"score": probability, "probability": probability, "thresholded": apply(_of_positive, scored[1], None)}
    column, narrow = model_column(model, "score"), model_column(model, "float32")
    score, (low, high) = Term(column), rows.ranges[column]
    if declared.logits:
        probability = 1 / (1 + np.exp(-score))
        return {"score": score, "probability": probability, "thresholded": probability}
    terms = {"score": score, "thresholded": Term(narrow) if narrow in rows.table.schema else score}
    return terms | {"probability": score} if low >= 0 and high <= 1 else terms


def _of_positive(probabilities: Array, dtype: type | None) -> Array:
    return np.array(probabilities[:, 1], dtype=dtype)


def _output(name: str, spec: EvaluationSpec, columns_of: ColumnLister) -> Input | ClassScores:
    model = spec.models[name]
    if scores := ClassScores.of(name, spec, columns_of):
        return scores
    if model.score:
        return Input(model.score, "number", model.dataset)
    return Input(model.label or model.prediction or "", "label" if model.label else "auto", model.dataset)


def _settle_class_scores(scores: ClassScores, encoding: Encoding, table: Table, actual: list[str]) -> Input | None:
    """The positive class's column, if that is all that the model gives."""
    if scores.is_list and not table.schema[scores.columns[0].name].is_nested() and not scores.classes:
        return scores.columns[0]
    scores = scores.settled(table, encoding.classes)
    if scores.classes == encoding.classes[1:]:
        return scores.columns[0]
    if set(scores.classes) == {"0", "1"} and (pair := usual_pair(encoding.classes)):
        scores = replace(scores, classes=tuple(pair[int(label)] for label in scores.classes))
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


def _encode_score(name: str, model: ModelSpec, column: Input, encoding: Encoding, schema: pl.Schema) -> None:
    encoding.columns[model_column(name, "score")] = column.values.cast(pl.Float64)
    if schema[column.name] == pl.Float32:
        encoding.columns[model_column(name, "float32")] = column.values
    encoding.no_prediction[column.subject] = is_absent(column.values)
    encoding.checks.append(finite(column))
    if model.probabilities:
        outside = ~column.values.is_between(0, 1) & column.values.is_not_nan()
        encoding.checks.append(column_check(column, outside, "is outside [0, 1]", "Name other scores under `score`."))


def _refuse_thresholds_in_log_odds(model: str, threshold: float | None, spec: EvaluationSpec) -> None:
    """`threshold: 0` is natural for logits, and would make every row positive."""
    named = [*(spec.metrics or ()), *(gate.metric for gate in spec.gates)]
    for each in threshold, *(split_id(text)[1].get("threshold") for text in named):
        if each is not None and not 0 < float(str(each)) < 1:
            raise ConfigError(
                f"Model {model!r} gives logits, so its threshold is a probability above 0 and below 1, not {each}. "
                "Log-odds of 0 are the threshold 0.5."
            )


def _refuse_probabilities_as_log_odds(model: str, rows: Rows) -> None:
    """Log-odds within [0, 1] would put every row between 50% and 73%. All 0 is the model that knows nothing."""
    low, high = rows.ranges.get(model_column(model, "score"), (0, 0))
    if low >= 0 and 0 < high <= 1:
        raise DataError(
            f"The logits of model {model!r} all lie within [0, 1], so they look like probabilities. Name the column "
            "under `probabilities`. If they are log-odds, derive `1 / (1 + EXP(-column))` under the dataset's "
            "`columns`, and name that."
        )


TASK = Binary()
