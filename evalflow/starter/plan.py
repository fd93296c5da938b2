"""Guesses a whole evaluation, and keeps the reason for each guess."""

import math
from collections.abc import Mapping
from typing import Any

from evalflow.data.profile import ColumnProfile, words_of
from evalflow.errors import ConfigError, DataError, suggest
from evalflow.starter import roles
from evalflow.starter.survey import Survey
from evalflow.tasks.hints import FirstGate, FoundColumns, Guess, Hints
from evalflow.tasks.task import AnyTask

_BASELINE = {"champion", "baseline", "base", "old", "prod", "production", "current", "previous", "incumbent", "naive"}
_TIME = {"time", "year", "t", "period", "step", "ds", "date"}
_PERIODS = (("1y", 365 * 3), ("1mo", 90), ("1w", 21), ("1d", 2))  # each with the days that the data must span
_SLICE_ROWS = 30  # a smaller slice tells little
_MOST_FEATURES = 10  # keeps the first config short
_ROWS_PER_FEATURE = 10  # the usual rule of thumb against overfitting


def guess_evaluation(survey: Survey, target_name: str | None, tasks: Mapping[str, AnyTask]) -> list[Guess]:
    columns = survey.columns
    target, why = _target(survey, target_name)
    models, used = roles.models_of(target, columns)
    others = [column for column in columns if column is not target and column.name not in used]
    predictions = [column for column in columns if column.name in used]
    time = next((column for column in others if _orders_rows(column)), None)
    features = _features(target, [column for column in others if column is not time], survey.rows)
    found = FoundColumns(target, predictions, models, time, features)
    offered = {name: hints for name, task in tasks.items() if (hints := task.hints(found))}
    task = max(offered, key=lambda name: offered[name].specificity)
    hints = offered[task]

    guesses = [Guess("task", task, hints.reason), Guess("target", target.name, why), *hints.keys]
    if hints.gate:
        guesses += _model_guesses(models) if models else [_fitted_model(hints, features)]
    if missing := _max_missing(target, predictions):
        guesses.append(Guess("max_missing", missing, "cells are empty; their rows will be dropped and counted"))
    if hints.gate:
        slices = _slices(others, survey.rows)
        if slices:
            guesses.append(Guess("slices", slices, "columns that cut the rows into a few groups"))
        gates = _gates(hints.gate, has_baseline=len(models) > 1, has_slices=bool(slices))
        guesses.append(Guess("gates", gates, "a starting point: set the bounds that your release needs"))
    return guesses


def _target(survey: Survey, name: str | None) -> tuple[ColumnProfile, str]:
    for column, error in survey.unreadable.items():
        if column == name or roles.is_named_for_a_role(column):
            raise error
    if name is not None:
        known = {column.name: column for column in survey.columns}
        if name not in known:
            raise ConfigError(f"The data has no column {name!r} with values in it. {suggest(name, known)}")
        return known[name], "as you named it"
    if target := roles.guess_target(survey.columns):
        return target, "the likeliest column of true values"
    raise DataError("No column looks like a target: none holds varying numbers or labels. Name one with --target.")


def _orders_rows(column: ColumnProfile) -> bool:
    return (column.is_time or (column.is_number and column.words <= _TIME)) and column.distinct == len(column.sample)


def _model_guesses(models: dict[str, roles.Model]) -> list[Guess]:
    guesses = [Guess("models", models, "the columns that look like predictions")]
    if len(models) > 1:
        baseline = next((name for name in models if words_of(name) & _BASELINE), next(iter(models)))
        guesses.append(Guess("baseline", baseline, "the model that the others are compared with"))
    return guesses


def _features(target: ColumnProfile, others: list[ColumnProfile], rows: int) -> list[ColumnProfile]:
    usable = [
        column
        for column in others
        if not column.missing and not roles.is_bookkeeping(column) and column.distinct > 1
        if (column.is_number and math.isfinite(column.high - column.low))
        or (_has_large_groups(column) and (target.is_number or target.distinct == 2))
    ]
    return usable[: min(_MOST_FEATURES, max(1, rows // _ROWS_PER_FEATURE))]


def _has_large_groups(column: ColumnProfile) -> bool:
    """Cross-validation cannot score a level that its training rows lack."""
    return column.may_be_classes and column.distinct <= 20 and bool((column.sample.unique_counts() >= 5).all())


def _fitted_model(hints: Hints, features: list[ColumnProfile]) -> Guess:
    if not features or not hints.fitted_model:
        raise DataError("No column looks like a prediction, or like a feature to fit a model on. Check --target.")
    model = {**hints.fitted_model, "features": [column.name for column in features]}
    return Guess("models", {"fitted": model}, "no column looks like a prediction, so a model is cross-validated")


def _max_missing(target: ColumnProfile, predictions: list[ColumnProfile]) -> dict[str, str]:
    shares = {"target": target.missing, "prediction": min(1, sum(column.missing for column in predictions))}
    # The limit on predictions also holds in each gated slice, where the share varies.
    room = {"target": 1, "prediction": 3}
    return {role: f"{min(99, math.ceil(share * 100) * room[role])}%" for role, share in shares.items() if share}


def _slices(others: list[ColumnProfile], rows: int) -> list[Any]:
    most = min(50, rows // _SLICE_ROWS)
    groups = [
        column
        for column in others
        if column.may_be_classes and not roles.is_bookkeeping(column) and not roles.is_named_for_a_role(column.name)
        if 2 <= column.distinct <= (min(most, 6) if column.is_number else most)
    ]
    slices: list[Any] = [column.name for column in sorted(groups, key=lambda column: column.is_number)[:3]]
    time = next((column for column in others if column.is_time), None)
    if most >= 3 and time:
        days = time.high - time.low
        slices += [{"column": time.name, "every": every} for every, least in _PERIODS if days >= least][:1]
    return slices


def _gates(gate: FirstGate, *, has_baseline: bool, has_slices: bool) -> list[dict[str, Any]]:
    def bound(margin: float | str) -> Mapping[str, float | str]:
        return {"max_degradation": margin} if has_baseline else gate.better_than_guessing

    overall = {"metric": gate.metric, **bound(gate.overall_margin), "mode": "strict"}
    by_slice = {
        "metric": gate.metric,
        **bound(gate.slice_margin),
        "slices": "all",
        "mode": "lenient",
        "min_rows": _SLICE_ROWS,
    }
    return [overall, by_slice] if has_slices else [overall]
