"""What a binary model's column holds, as its values show, and so which terms it offers to formulas."""

from dataclasses import replace

import numpy as np
import polars as pl

from evalflow.core.columns import TARGET, model_column
from evalflow.core.wording import number
from evalflow.data.labels import is_numeric
from evalflow.data.rows import Rows
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import ConfigError, DataError
from evalflow.metrics.ids import split_id
from evalflow.tasks.binary.keys import BinarySpec, ThresholdRule
from evalflow.tasks.classification.class_terms import class_terms
from evalflow.tasks.classification.output_kinds import LABELS, LOG_ODDS, NATURAL_THRESHOLD, PROBABILITIES, SCORES
from evalflow.tasks.encoding import Encoding

_CLASSES_AS_NUMBERS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("false", "true"): ("0", "1"),
    ("true", "false"): ("1", "0"),
    ("no", "yes"): ("0", "1"),
    ("yes", "no"): ("1", "0"),
}


def kind_of(model: str, spec: BinarySpec, rows: Rows) -> str:
    form = spec.models[model].form
    column = model_column(model, "score")
    if form == "logits":
        _refuse_probabilities_as_log_odds(model, rows)
        return LOG_ODDS
    if column not in rows.table.schema:
        return _kind_without_scores(model, rows)
    if form in ("prediction", "probabilities") and _holds_zeros_and_ones(model, rows):
        return LABELS
    lowest, highest = rows.ranges[column]
    return PROBABILITIES if lowest >= 0 and highest <= 1 else SCORES


def roles_of(model: str, spec: BinarySpec, rows: Rows, encoding: Encoding) -> Roles:
    kinds = {name: encoding.outputs.get(name) or _kind_without_scores(name, rows) for name in spec.models}
    roles = Roles({"target": Term(TARGET)}, classes=rows.classes)
    if kinds[model] == LABELS:
        if spec.score_sign(model) < 0:
            raise ConfigError(
                f"Model {model!r} gives labels, which have no direction. Remove `higher`, or write `{{score: column}}`."
            )
        _refuse_idle_threshold(model, spec, all_give_labels=set(kinds.values()) == {LABELS})
        return _with_labels(roles, model, rows)
    if kinds[model] == PROBABILITIES and spec.reference and spec.models[model].form == "score":
        kinds[model] = kind_of(model, spec, rows)  # the reference's may lie within [0, 1] by chance
    given = spec.threshold_of(model)
    threshold = None if isinstance(given, ThresholdRule) else given  # a rule's is yet to be chosen
    if kinds[model] == LOG_ODDS:
        _refuse_thresholds_in_log_odds(model, threshold, spec)
    terms = _score_terms(model, kinds[model], rows)
    sign = spec.score_sign(model)
    roles = replace(roles, terms=roles.terms | (terms if sign > 0 else _turned_round(terms)), score_sign=sign)
    if kinds[model] != SCORES:
        return replace(roles, threshold=NATURAL_THRESHOLD if threshold is None else threshold)
    low, high = rows.ranges[model_column(model, "score")]
    reason = (
        f"its scores run from {number(low, beside=0)} to {number(high, beside=1)}, so they are not probabilities; "
        "name the column under `logits` if it holds log-odds"
    )
    return replace(roles, threshold=threshold, lacking={"probability": NotApplicableError(reason, refuse_as=DataError)})


def _kind_without_scores(model: str, rows: Rows) -> str:
    """A model that is fitted here, or has no column of scores, gives labels or a probability for each class."""
    return LABELS if model_column(model, "label") in rows.table.schema else PROBABILITIES


def _holds_zeros_and_ones(model: str, rows: Rows) -> bool:
    """Any other two whole numbers could be labels or scores, and are refused."""
    values = _two_whole_numbers(model_column(model, "score"), rows)
    if not values:
        return False
    as_numbers = _CLASSES_AS_NUMBERS.get(rows.classes, rows.classes)
    labels = [float(label) for label in as_numbers if is_numeric(label)]
    # As scores, predicted 1s and 2s would all be positive; with `positive: 0`, 0s and 1s would be inverted.
    is_target_coding = labels != [0, 1] and values <= set(labels)
    if values <= {0, 1} and not is_target_coding:
        return True
    if len(values) == 1 and not is_target_coding:
        return False
    held = " and ".join(f"{value:g}" for value in sorted(values))
    if is_target_coding:
        held += ", like the target"
    raise ConfigError(
        f"Model {model!r} holds only {held}, but a numeric column is read as "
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


def labels_cannot_follow(model: str) -> str:
    return (
        f"Model {model!r} gives labels, so it cannot follow a rule for its threshold. Name its column of scores, as "
        "`{score: column}`, or set the rule on each model that has scores."
    )


def _refuse_idle_threshold(model: str, spec: BinarySpec, *, all_give_labels: bool) -> None:
    """The evaluation's threshold is for those of its models that give scores."""
    if model in spec.rules:
        raise ConfigError(labels_cannot_follow(model))
    if spec.own_threshold(model) is not None:
        whose = "its `threshold`"
    elif spec.threshold is not None and all_give_labels:
        whose = "the evaluation's `threshold`"
    else:
        return
    raise ConfigError(
        f"Model {model!r} gives labels, so {whose} would be ignored. Remove that, or name a column of scores: "
        "`{score: column}`."
    )


def _score_terms(model: str, kind: str, rows: Rows) -> dict[str, Term]:
    """What is `thresholded` keeps its own precision: widened, a float32 0.7 would be below the threshold 0.7."""
    if scored := class_terms(rows, model):
        probability = apply(_of_positive, scored.probabilities, np.float64)
        return {
            "score": probability,
            "probability": probability,
            "thresholded": apply(_of_positive, scored.probabilities, None),
        }
    score = Term(model_column(model, "score"))
    narrow = model_column(model, "float32")
    if kind == LOG_ODDS:
        probability = 1 / (1 + np.exp(-score))
        return {"score": score, "probability": probability, "thresholded": probability}
    terms = {"score": score, "thresholded": Term(narrow) if narrow in rows.table.schema else score}
    if (label := model_column(model, "label")) in rows.table.schema:  # a confidence of 0.5 keeps its label
        terms["thresholded"] = apply(np.where, (Term(label) == 0) & (score == 0.5), np.nextafter(0.5, 0), score)
    return terms | {"probability": score} if kind == PROBABILITIES else terms


def _turned_round(terms: dict[str, Term]) -> dict[str, Term]:
    """The terms of scores that point to the negative class. Within [0, 1], they are that class's probabilities."""
    return {role: 1 - term if role == "probability" else -term for role, term in terms.items()}


def _of_positive(probabilities: Array, dtype: type | None) -> Array:
    return np.array(probabilities[:, 1], dtype=dtype)


def _refuse_thresholds_in_log_odds(model: str, threshold: float | None, spec: BinarySpec) -> None:
    """`threshold: 0` is natural for logits, and would make every row positive."""
    for each in threshold, *(split_id(text)[1].get("threshold") for text in spec.named_metrics):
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
