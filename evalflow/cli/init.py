"""`evalflow init`."""

import shlex
from pathlib import Path

import click

from evalflow.cli.console import say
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
@click.option("--target", metavar="COLUMN", help="The column of true values, if the guess is wrong.")
@click.option("--format", help="The data's format, where its name does not tell it.")
@click.option("--separator", help="What separates the cells of a CSV.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--encoding", help="The encoding of a text file.")
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--date-format", help="How dates are written, such as %d/%m/%Y.")
def init(data: str | None, output: Path, example: str | None, target: str | None, **dataset: str | None) -> None:
    """Write a commented config that runs, from a data file or a bundled example."""
    from evalflow import starter

    options = {key: value for key, value in dataset.items() if value is not None}
    if data is not None and example is not None:
        raise click.UsageError("An example brings its own data. Give either a data file or --example.")
    if data is not None:
        guesses = starter.write_guess(output, data, target, options)
        say(f"Wrote {output}, with these guesses:")
        for guess in guesses:
            say(f"  {guess}")
    elif target or options:
        raise click.UsageError("These options describe a data file. Name one, as in `evalflow init predictions.csv`.")
    else:
        files = starter.copy_example(output, example or "flights")
        say(f"Wrote {output}, an example that reads {listing(files)}.")
    say(f"Next: evalflow run {shlex.quote(str(output))}")
