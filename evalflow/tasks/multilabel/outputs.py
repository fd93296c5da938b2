"""What a model's numbers are, as their values show, and so which terms it offers to formulas.

Every term has a value for each row and tag.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalflow.core.columns import TARGET, model_column
from evalflow.data.rows import Rows
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import ConfigError
from evalflow.tasks.classification.class_terms import in_class_order
from evalflow.tasks.classification.output_kinds import LABELS, NATURAL_THRESHOLD, PROBABILITIES, SCORES
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.multilabel.keys import MultilabelSpec

_FIRST_ROWS = 100  # cheap to look at, and enough to show a fraction in nearly any column of scores

Predicate = Callable[[pl.Expr], pl.Expr]


@dataclass(frozen=True)
class TagRoles(Roles):
    is_known: tuple[bool, ...] = ()  # by tag: whether it is declared or the target's, and not only some model's


def is_known(rows: Rows) -> tuple[bool, ...]:
    return tuple(position >= 0 for position in rows.class_positions[TARGET])


def known_tags(roles: Roles) -> Array:
    assert isinstance(roles, TagRoles)
    return np.array(roles.is_known)


def is_no_probability(values: pl.Expr) -> pl.Expr:
    return (values < 0) | ((values > 1) & values.is_not_nan())  # to Polars, NaN is above every number


def kind_of(model: str, spec: MultilabelSpec, rows: Rows) -> str:
    declared = spec.models[model]
    if declared.gives_only_labels:
        return LABELS
    column = model_column(model, declared.form)
    if declared.form == "score":
        return SCORES if _any_number(column, is_no_probability, rows) else PROBABILITIES
    return PROBABILITIES if _any_number(column, lambda values: (values != 0) & (values != 1), rows) else LABELS


def _any_number(column: str, condition: Predicate, rows: Rows) -> bool:
    """The first rows mostly show one, which spares a pass over all."""
    numbers = rows.table.select(column)
    if numbers.schema[column] == pl.Struct:
        numbers = numbers.pipe(lambda part: part.unnest(column))
        holds = pl.any_horizontal(condition(pl.all()))
    else:
        holds = pl.col(column).arr.eval(condition(pl.element())).arr.any()
    for table in numbers.pipe(lambda part: part.head(_FIRST_ROWS)), numbers:
        (found,) = table.ask(lambda part: part.select(holds.any()))
        if found.to_series().any():
            return True
    return False


def roles_of(model: str, spec: MultilabelSpec, rows: Rows, encoding: Encoding) -> Roles:
    roles = TagRoles({"target": _indicators(TARGET, rows)}, classes=rows.classes, is_known=is_known(rows))
    declared = spec.models[model]
    if declared.gives_only_labels:
        no_scores = NotApplicableError("the model gives labels, not scores")
        return _with_labels(roles, _indicators(model_column(model, "label"), rows), no_scores)

    column = model_column(model, declared.form)
    score = in_class_order(Term(column), rows.class_positions[column], -np.inf)  # never predicted, and ranked last
    threshold = spec.threshold_of(model)
    terms = roles.terms | {"score": score, "thresholded": score}
    if encoding.outputs[model] == SCORES:
        lacking = {"probabilities": NotApplicableError("its scores are not within [0, 1]")}
        return replace(roles, terms=terms, lacking=lacking, threshold=threshold)
    threshold = NATURAL_THRESHOLD if threshold is None else threshold
    if encoding.outputs[model] == LABELS:
        # Labels rank rows worse than the scores behind them do, so a worse model would seem to beat this one.
        reason = (
            "its probabilities are all 0 or 1, so they are labels; name its scores, or write `score` if these are its "
            "scores, or `label` if it has none"
        )
        return _with_labels(roles, score >= threshold, NotApplicableError(reason, refuse_as=ConfigError))
    terms["probabilities"] = in_class_order(Term(column), rows.class_positions[column], 0.0)
    return replace(roles, terms=terms, threshold=threshold)


def _with_labels(roles: Roles, prediction: Term, no_scores: NotApplicableError) -> Roles:
    lacking = dict.fromkeys(("score", "probabilities"), no_scores)
    return replace(roles, terms=roles.terms | {"prediction": prediction}, lacking=lacking)


def _indicators(column: str, rows: Rows) -> Term:
    if rows.table.schema[column] == pl.List:
        return apply(_from_positions, Term(column), len(rows.classes))
    return in_class_order(apply(_as_truth, Term(column)), rows.class_positions[column], 0.0)


def _from_positions(lists: pl.Series, tags: int) -> Array:
    """A tag that a list repeats counts once."""
    starts_of_rows = np.repeat(np.arange(len(lists)) * tags, lists.list.len().to_numpy())
    indicators = np.zeros(len(lists) * tags, dtype=bool)
    indicators[starts_of_rows + lists.explode(empty_as_null=False).to_numpy()] = True
    return indicators.reshape(len(lists), tags)


def _as_truth(flags: Array) -> Array:
    return flags.view(bool)
