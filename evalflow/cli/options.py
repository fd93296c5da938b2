"""The arguments and options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalflow.core import report_files

PATH = click.Path(path_type=Path, readable=False)


def pairs(_context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, equals, value in (each.partition("=") for each in given):
        if not name or not equals:
            raise click.BadParameter(f"Write {option.metavar}.")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice. Keep one.")
        pairs[name] = value
    return pairs


def output(help: str, default: str | None = report_files.DEFAULT_FOLDER) -> Callable[[Any], Any]:
    return click.option("--output", "-o", type=PATH, default=default, show_default=True, metavar="DIR", help=help)


def _each_once(_context: click.Context, _argument: click.Parameter, given: tuple[Path, ...]) -> list[Path]:
    """Two patterns may well match one file."""
    return list({os.path.abspath(each): each for each in given}.values())  # noqa: PTH100 (links stay as they are)


config = click.argument("config", type=PATH)
configs = click.argument("configs", metavar="CONFIG...", type=PATH, nargs=-1, required=True, callback=_each_once)
variables = click.option(
    "--var", "variables", multiple=True, metavar="KEY=VALUE", callback=pairs, help="Set a variable. Repeatable."
)
datasets = click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME=PATH", callback=pairs, help="Read a dataset from this path."
)
only = click.option("--only", multiple=True, metavar="EVALUATION", help="Leave the other evaluations out. Repeatable.")
run_date = click.option(
    "--run-date", metavar="DATE", help="The date that the run is for, as YYYY-MM-DD. Default: today."
)
