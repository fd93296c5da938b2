"""Guesses an evaluation but for its gates, and keeps the reason for each guess."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evalflow.data.profile import ColumnProfile
from evalflow.data.vocabulary import says
from evalflow.errors import ConfigError, DataError, EvalflowError, listing, suggest
from evalflow.starter import roles
from evalflow.starter.baseline import find_baseline
from evalflow.starter.blanks import allowed_blanks
from evalflow.starter.gates import SLICE_ROWS
from evalflow.starter.layout import RowLayout, find_layout
from evalflow.starter.survey import Survey
from evalflow.starter.target import find_target, named_column
from evalflow.starter.unjudged import on_unjudged_columns
from evalflow.tasks.hints import Choices, FoundColumns, Guess, Hints, Plan
from evalflow.tasks.task import AnyTask

_PERIODS = (("1y", 365 * 3), ("1mo", 90), ("1w", 21), ("1d", 2))  # each with the days that the data must span
_MOST_FEATURES = 10  # keeps the first config short
_ROWS_PER_FEATURE = 10  # the usual rule of thumb against overfitting
_MOST_MODELS = 50
_FEWEST_SEARCHED_ROWS = 500  # in fewer, a search can confirm next to nothing
_MOST_SEARCHED_COLUMNS = 100  # more would make a first run slow


@dataclass(frozen=True)
class Draft:
    plan: Plan
    guesses: dict[str, Guess]  # by key
    notes: list[str]


def guess_evaluation(survey: Survey, choices: Choices, tasks: Mapping[str, AnyTask]) -> Draft:
    for name, error in survey.unreadable.items():
        if says(name, "target", "label", "prediction", "score") and not (choices.target and choices.model):
            raise error
    settled = _target(survey, choices)
    target, guesses = (None, []) if isinstance(settled, EvalflowError) else (settled[0], [settled[1]])
    layout = find_layout(survey, target)
    found = _found(survey, target, layout, choices)
    task, hints = _task(found, tasks, settled if isinstance(settled, EvalflowError) else None)
    plan = hints.plan()
    if "target" not in tasks[task].keys:
        guesses = []
    guesses = [Guess("task", task, hints.reason), *guesses, *plan.keys, *([] if plan.has_own_layout else layout.keys())]
    guesses += [
        Guess("weight", column.name, "by its name")
        for column in found.saying("weight")[:1]
        if not any(guess.key == "weight" for guess in guesses)
    ]
    notes = [f"left out {name!r}: {error}" for name, error in survey.unreadable.items()]
    if plan.floors:
        notes += on_unjudged_columns(survey, found, plan, is_long=bool(layout.long))
        guesses += _models(plan, found, layout, notes)
    outputs = [column for column in survey.columns if _is_named_in(column, plan, found)]
    guesses += filter(None, [allowed_blanks(outputs, found)])
    if plan.floors:
        guesses += _places_to_look(found, layout, plan, guesses, may_search=tasks[task].has_losses)
    return Draft(plan, {guess.key: guess for guess in guesses}, notes)


def _target(survey: Survey, choices: Choices) -> tuple[ColumnProfile, Guess] | EvalflowError:
    if choices.judgements or choices.score:
        return ConfigError("--judgements is for items that are ranked for a query, and no column names the query.")
    if choices.target is None:
        return find_target([column for column in survey.columns if column.name not in choices.model])
    return named_column(survey, choices.target), Guess("target", choices.target, "as you named it")


def _found(survey: Survey, target: ColumnProfile | None, layout: RowLayout, choices: Choices) -> FoundColumns:
    columns = [column for column in survey.columns if column not in (target, layout.long)]
    named = [named_column(survey, name) for name in choices.model]
    groups = roles.class_columns(target, named or columns) if target else {}
    grouped = {column for group in groups.values() for column in group.values()}
    columns = [column for column in columns if column not in grouped]
    predictions = [column for column in named if column not in grouped]
    if target and not named:
        likely = roles.predictions_of(target, columns)
        predictions = [column for column in likely if not groups or roles.is_named_as_prediction(column)]
    others = [column for column in columns if column not in predictions]
    return FoundColumns(
        target=target,
        predictions=predictions,
        class_columns=groups,
        others=others,
        features=_features(target, others, survey.rows) if target else [],
        time=layout.time,
        rows=layout.rows,
        identifies=layout.identifies,
        choices=choices,
    )


def _task(found: FoundColumns, tasks: Mapping[str, AnyTask], no_target: EvalflowError | None) -> tuple[str, Hints]:
    wanted = found.choices.task
    if wanted and wanted not in tasks:
        raise ConfigError(f"There is no task {wanted!r}. {suggest(wanted, tasks)}")
    offered = {name: hints for name, task in tasks.items() if wanted in (None, name) and (hints := task.hints(found))}
    if not offered:
        raise no_target or ConfigError(
            f"The columns do not fit {f'the task {wanted}' if wanted else 'any task'}. Check --target, --model and "
            "--task."
        )
    return max(offered.items(), key=lambda offer: offer[1].specificity)


def _models(plan: Plan, found: FoundColumns, layout: RowLayout, notes: list[str]) -> list[Guess]:
    names = list(plan.models)
    if len(names) > (1 if layout.long else _MOST_MODELS):
        raise ConfigError(f"{listing(names)} all look like predictions. Name those to judge with --model.")
    if not names:
        guesses = [_fitted_model(plan, found.features)]
    elif layout.long:
        guesses = [
            Guess("long", layout.long.name, "each case has a row for each model"),
            Guess("models", {"*": plan.models[names[0]]}, f"each {layout.long.name!r}"),
        ]
        names = sorted(layout.long.labels)
    else:
        guesses = [Guess("models", dict(plan.models), "the columns that look like predictions")]
    if baseline := find_baseline(names, found.choices.baseline):
        return [*guesses, baseline]
    if len(names) > 1:
        notes.append(
            f"No baseline: the names do not tell which of {listing(names)} is in use, so each is judged by itself "
            "and none is compared. Name one with --baseline."
        )
    return guesses


def _is_named_in(column: ColumnProfile, plan: Plan, found: FoundColumns) -> bool:
    """Whether a model reads it. An item with no score is only not retrieved, which needs no allowance."""

    def names(value: Any) -> bool:
        return any(map(names, value.values())) if isinstance(value, Mapping) else value == column.name

    is_grouped = any(column in group.values() for group in found.class_columns.values())
    return bool(column.missing) and not plan.guessing_model and (is_grouped or names(plan.models))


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


def _fitted_model(plan: Plan, features: list[ColumnProfile]) -> Guess:
    if not features or not plan.fitted_model:
        raise DataError(
            "No column looks like a prediction, or like a feature to fit a model on. Check --target, or name one "
            "with --model."
        )
    model = {**plan.fitted_model, "features": [column.name for column in features]}
    return Guess(
        "models",
        {"fitted": model},
        "no column looks like a prediction, so a model is cross-validated; --model names one",
    )


def _places_to_look(
    found: FoundColumns, layout: RowLayout, plan: Plan, guesses: list[Guess], *, may_search: bool
) -> list[Guess]:
    keys = {guess.key: guess.value for guess in guesses}
    used = set(plan.used)
    free = [
        column
        for column in found.others
        if column not in used and column.distinct > 1 and not (roles.is_bookkeeping(column) or column.is_list)
        if not column.says("target", "label", "prediction", "diagnostic", "lower", "upper")
        and column.name != keys.get("cluster")
    ]
    most = min(50, found.rows // SLICE_ROWS)
    groups = [
        column
        for column in free
        if column.may_be_classes and column.distinct <= (min(most, 6) if column.is_number else most)
    ]
    groups = list(filter(layout.is_same_for_all_models, groups))
    sliced = sorted(
        (column for column in groups if not _follows_target(column, found)), key=lambda column: column.is_number
    )[:3]
    slices: list[Any] = [column.name for column in sliced]
    if most >= 3 and found.time and found.time.is_time and "time" in keys:
        days = found.time.high - found.time.low
        slices += [{"column": found.time.name, "every": every} for every, least in _PERIODS if days >= least][:1]
    places = [Guess("slices", slices, "columns that cut the rows into a few groups")] if slices else []
    searched = [
        column
        for column in free
        if column not in sliced and column not in layout.ids
        if (column.is_fractional or column.is_number or 0 < column.distinct * 10 <= found.rows)
    ]
    if (
        may_search
        and plan.models
        and found.rows >= _FEWEST_SEARCHED_ROWS
        and len(found.others) <= _MOST_SEARCHED_COLUMNS
        and any(map(layout.is_same_for_all_models, searched))
    ):
        places.append(Guess("search", "all", "the other columns may show where a model does badly"))
    return places


def _follows_target(column: ColumnProfile, found: FoundColumns) -> bool:
    """Its slices would each have one class."""
    target = found.target
    if not (target and target.may_be_classes):
        return False
    return column.sample.alias("slice").to_frame().with_columns(target=target.sample).n_unique() <= column.distinct
