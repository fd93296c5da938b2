"""Guesses an evaluation but for its gates, and keeps the reason for each guess."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evalflow.data.profile import ColumnProfile
from evalflow.data.vocabulary import says
from evalflow.errors import ConfigError, EvalflowError, listing, suggest
from evalflow.starter import roles
from evalflow.starter.baseline import find_baseline
from evalflow.starter.blanks import allowed_blanks
from evalflow.starter.fitted import find_features, fitted_model
from evalflow.starter.layout import MOST_MODELS, RowLayout, find_layout
from evalflow.starter.places import places_to_look
from evalflow.starter.survey import Survey
from evalflow.starter.target import find_target, named_column
from evalflow.starter.unjudged import on_unjudged_columns
from evalflow.tasks.hints import Choices, FoundColumns, Guess, Hints, Plan
from evalflow.tasks.task import AnyTask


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
    no_target = settled if isinstance(settled, EvalflowError) else None  # raised only if every task needs one
    target, of_target = (None, None) if isinstance(settled, EvalflowError) else settled
    layout = find_layout(survey, target)
    found = _found(survey, target, layout, choices)
    task, hints = _task(found, tasks, no_target)
    plan = hints.plan()

    guesses = [Guess("task", task, hints.reason)]
    if of_target and "target" in tasks[task].keys:
        guesses.append(of_target)
    guesses += plan.keys
    if not plan.has_own_layout:
        guesses += layout.keys()
    if (weights := found.saying("weight")) and not any(guess.key == "weight" for guess in guesses):
        guesses.append(Guess("weight", weights[0].name, "by its name"))
    notes = [f"left out {name!r}: {error}" for name, error in survey.unreadable.items()]
    if plan.floors:
        notes += on_unjudged_columns(survey, found, plan, is_long=bool(layout.long))
        guesses += _models(plan, found, layout, notes)
    outputs = [column for column in survey.columns if _is_named_in(column, plan, found)]
    guesses += filter(None, [allowed_blanks(outputs, found)])
    if plan.floors:
        keys = {guess.key: guess.value for guess in guesses}
        guesses += places_to_look(found, layout, plan, keys, may_search=tasks[task].has_losses)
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
        features=find_features(target, others, survey.rows) if target else [],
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
    if len(names) > (1 if layout.long else MOST_MODELS):
        raise ConfigError(f"{listing(names)} all look like predictions. Name those to judge with --model.")
    if not names:
        guesses = [fitted_model(plan, found.features)]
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
