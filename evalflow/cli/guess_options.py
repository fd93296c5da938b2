"""The options by which `init` and `run DATA` are told what a file cannot tell."""

from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from evalflow.cli.options import pairs

if TYPE_CHECKING:
    from evalflow.starter.guessing import GuessedConfig


def _directions(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    directions = pairs(context, option, given)
    if not set(directions.values()) <= {"higher", "lower"}:
        raise click.BadParameter("Write NAME=higher or NAME=lower.")
    return directions


def _header(_context: click.Context, _option: click.Parameter, given: str | None) -> str | list[str] | None:
    return given if given in (None, "true", "false") else [name.strip() for name in str(given).split(",")]


_OPTIONS = [
    click.option("--target", metavar="COLUMN", help="The column of true values."),
    click.option("--baseline", metavar="MODEL", help="The model in use, which the others are compared with."),
    click.option("--model", multiple=True, metavar="COLUMN", help="A column of predictions. Repeatable."),
    click.option("--task", help="The task, such as regression or ranking."),
    click.option("--positive", metavar="LABEL", help="The positive class."),
    click.option(
        "--higher", type=click.Choice(["positive", "negative"]), help="The class that a high score points to."
    ),
    click.option(
        "--score",
        multiple=True,
        metavar="NAME=higher|lower",
        callback=_directions,
        help="A score of each row, with its good direction. Repeatable.",
    ),
    click.option("--predicts", type=click.Choice(["rate", "total"]), help="What predictions are, beside an exposure."),
    click.option("--judgements", metavar="FILE", help="The relevance of ranked items, such as a qrels file."),
    click.option("--max-missing", metavar="SHARE", help="The share of rows that may lack a prediction, such as 2%."),
    click.option("--filter", metavar="SQL", help="The rows to judge."),
    click.option("--header", metavar="NAMES", callback=_header, help="For a file without one: a,b,c or false."),
    click.option("--missing", multiple=True, metavar="TEXT", help="How a missing value is spelled. Repeatable."),
    click.option("--format", help="The data's format, where its name does not tell it."),
    click.option("--separator", help="What separates the cells of a CSV."),
    click.option("--list-separator", help="What separates the labels within a cell."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", help="The encoding of a text file."),
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--date-format", help="How dates are written, such as %d/%m/%Y."),
]


def guess_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value not in (None, (), {})}


def guessed(data: str, options: dict[str, Any]) -> "GuessedConfig":
    from evalflow.starter.guessing import guess_config
    from evalflow.tasks.hints import Choices

    of_roles = {field.name for field in fields(Choices)}
    choices = Choices(**{key: value for key, value in given(options).items() if key in of_roles})
    dataset = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in given(options).items()
        if key not in of_roles
    }
    return guess_config(data, choices, dataset)
