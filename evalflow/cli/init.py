"""`evalflow init`."""

import shlex
from pathlib import Path
from typing import Any

import click

from evalflow.cli.console import say
from evalflow.cli.guess_options import given, guess_options, guessed
from evalflow.errors import listing


@click.command()
@click.argument("data", required=False)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="evalflow.yaml",
    show_default=True,
    help="The config to write. An existing file is never replaced.",
)
@click.option("--example", metavar="NAME", help="The bundled example to write, such as credit. Default: flights.")
@guess_options
def init(data: str | None, output: Path, example: str | None, **options: Any) -> None:
    """Write a commented config that runs, from a data file or a bundled example."""
    from evalflow import starter

    if data is not None and example is not None:
        raise click.UsageError("An example brings its own data. Give either a data file or --example.")
    if data is not None:
        starter.refuse_to_overwrite(output)
        config = guessed(data, options)
        starter.write_guess(output, config)
        say(f"Wrote {output}, with these guesses:")
        for line in config.lines:
            say(f"  {line}")
    elif given(options):
        raise click.UsageError("These options describe a data file. Name one, as in `evalflow init predictions.csv`.")
    else:
        files = starter.copy_example(output, example or "flights")
        say(f"Wrote {output}, an example that reads {listing(files)}.")
    say(f"Next: evalflow run {shlex.quote(str(output))}")
