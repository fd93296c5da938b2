"""Guesses a whole evaluation, and keeps the reason for each guess."""

import math
from dataclasses import dataclass
from typing import Any

from evalflow.errors import ConfigError, DataError, suggest
from evalflow.starter import roles
from evalflow.starter.profile import Profile, Survey, words_of
from evalflow.tasks.two_classes import usual_pair

_BASELINE = {"champion", "baseline", "base", "old", "prod", "production", "current", "previous", "incumbent", "naive"}
_TIME = {"time", "year", "t", "period", "step", "ds", "date"}
_PERIODS = (("1y", 365 * 3), ("1mo", 90), ("1w", 21), ("1d", 2))  # each with the days that the data must span
_SLICE_ROWS = 30
_MOST_FEATURES = 10


@dataclass(frozen=True)
class Guess:
    key: str
    value: Any
    reason: str


def guess_evaluation(survey: Survey, target_name: str | None) -> list[Guess]:
    columns = survey.columns
    target, why = _target(survey, target_name)
    models, used = roles.models_of(target, columns)
    others = [column for column in columns if column is not target and column.name not in used]
    predictions = [column for column in columns if column.name in used]
    time = next((column for column in others if _orders_rows(column)), None)
    features = _features(target, [column for column in others if column is not time], survey.rows)
    task = _task(target, predictions, time, has_features=bool(features))
    guesses = [task, Guess("target", target.name, why)]
    if task.value == "binary" and not (target.distinct == 2 and usual_pair(target.labels)):
        guesses.append(_positive(target, predictions))
    if time and task.value in ("forecast", "series"):
        guesses.append(Guess("time", time.name, "each row has its own"))
    if task.value != "series":
        guesses += _model_guesses(models) if models else [_fitted_model(task.value, features)]
    if missing := _max_missing(target, predictions):
        guesses.append(Guess("max_missing", missing, "cells are empty; their rows will be dropped and counted"))
    slices = [] if task.value == "series" else _slices(others, survey.rows)
    if slices:
        guesses.append(Guess("slices", slices, "columns that cut the rows into a few groups"))
    if task.value != "series":
        gates = _gates(task.value, target, models, predictions, has_slices=bool(slices))
        guesses.append(Guess("gates", gates, "a starting point: set the bounds that your release needs"))
    return guesses


def _target(survey: Survey, name: str | None) -> tuple[Profile, str]:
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


def _orders_rows(column: Profile) -> bool:
    return (column.is_time or (column.is_number and column.words <= _TIME)) and column.distinct == len(column.sample)


def _task(target: Profile, predictions: list[Profile], time: Profile | None, *, has_features: bool) -> Guess:
    if target.is_number and not predictions and not has_features:
        return Guess("task", "series", "there is one column of numbers and no prediction")
    if target.may_be_classes and target.distinct <= 2:
        return Guess("task", "binary", "the target has two values")
    if not target.is_number or (target.may_be_classes and predictions and _give_classes(predictions, target)):
        return Guess("task", "multiclass", f"the target has {target.distinct:,} labels")
    if time and predictions:
        return Guess("task", "forecast", "the target is a number that is followed over time")
    if _is_count(target, predictions):
        return Guess("task", "count", "the target is a whole number from 0 up")
    return Guess("task", "regression", "the target is a number")


def _give_classes(predictions: list[Profile], target: Profile) -> bool:
    """Whether a target of whole numbers is predicted with a score for each of them, or with one of them."""
    has_scores = any(column.is_list for column in predictions) or len(predictions) >= target.distinct
    has_few = target.distinct <= min(20, len(target.sample) / 2)
    return has_scores or (has_few and all(column.may_be_classes for column in predictions))


def _is_count(target: Profile, predictions: list[Profile]) -> bool:
    are_means = all(column.is_fractional and column.low > 0 for column in predictions)
    return not target.is_fractional and target.low == 0 and are_means and bool(predictions)


def _positive(target: Profile, predictions: list[Profile]) -> Guess:
    if len(predictions) != 2 or not roles.sums_to_one(predictions):
        for score in filter(lambda column: column.is_fractional, predictions):
            label = max(sorted(target.labels), key=lambda label: roles.correlation(target, score, label))
            return Guess("positive", label, "the label with the higher scores")
    sample = target.sampled_labels()
    return Guess("positive", min(sorted(target.labels), key=lambda label: (sample == label).sum()), "the rarer label")


def _model_guesses(models: dict[str, roles.Model]) -> list[Guess]:
    guesses = [Guess("models", models, "the columns that look like predictions")]
    if len(models) > 1:
        baseline = next((name for name in models if words_of(name) & _BASELINE), next(iter(models)))
        guesses.append(Guess("baseline", baseline, "the model that the others are compared with"))
    return guesses


def _features(target: Profile, others: list[Profile], rows: int) -> list[Profile]:
    usable = [
        column
        for column in others
        if not column.missing and not roles.is_bookkeeping(column) and column.distinct > 1
        if (column.is_number and math.isfinite(column.high - column.low))
        or (_has_large_groups(column) and (target.is_number or target.distinct == 2))
    ]
    return usable[: min(_MOST_FEATURES, max(1, rows // 10))]


def _has_large_groups(column: Profile) -> bool:
    """Cross-validation cannot score a level that its training rows lack."""
    return column.may_be_classes and column.distinct <= 20 and bool((column.sample.unique_counts() >= 5).all())


def _fitted_model(task: str, features: list[Profile]) -> Guess:
    if not features:
        raise DataError("No column looks like a prediction, or like a feature to fit a model on. Check --target.")
    estimator = {"estimator": "sklearn.ensemble.RandomForestClassifier"}
    kind = estimator if task == "multiclass" else {"fit": "logistic" if task == "binary" else "ols"}
    model = {**kind, "features": [column.name for column in features]}
    return Guess("models", {"fitted": model}, "no column looks like a prediction, so a model is cross-validated")


def _max_missing(target: Profile, predictions: list[Profile]) -> dict[str, str]:
    shares = {"target": target.missing, "prediction": min(1, sum(column.missing for column in predictions))}
    # The limit on predictions also holds in each gated slice, where the share varies.
    room = {"target": 1, "prediction": 3}
    return {role: f"{min(99, math.ceil(share * 100) * room[role])}%" for role, share in shares.items() if share}


def _slices(others: list[Profile], rows: int) -> list[Any]:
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


def _gates(
    task: str, target: Profile, models: dict[str, roles.Model], predictions: list[Profile], *, has_slices: bool
) -> list[dict[str, Any]]:
    """No worse than the baseline; without one, better than guessing."""
    if task in ("binary", "multiclass"):
        has_scores = task == "binary" and not any(
            column.may_be_classes for column in predictions if column.name in models
        )
        metric = "roc_auc" if has_scores else "balanced_accuracy"
        floor = {"min": 0.5 if has_scores else round(1 / target.distinct, 3)}
        margins: tuple[Any, Any] = 0.01, 0.02
    else:
        metric, floor = "rmse", {"max": float(f"{target.sample.std(0):.3g}")}
        margins = "2%", "5%"
    overall, by_slice = ({"max_degradation": margin} if len(models) > 1 else floor for margin in margins)
    gates = [{"metric": metric, **overall, "mode": "strict"}]
    if has_slices:
        gates.append({"metric": metric, **by_slice, "slices": "all", "mode": "lenient", "min_rows": _SLICE_ROWS})
    return gates
