"""`evalflow validate`."""

from pathlib import Path

import click

from evalflow.cli import options
from evalflow.cli.console import say
from evalflow.errors import counted


@click.command()
@options.config
@options.datasets
@options.variables
@options.only
@options.run_date
@click.option("--no-data", is_flag=True, help="Check the config alone, where its data is not at hand.")
def validate(
    config: Path,
    datasets: dict[str, str],
    variables: dict[str, str],
    only: tuple[str, ...],
    run_date: str | None,
    no_data: bool,
) -> None:
    """Check a config and its data's columns, computing nothing."""
    from evalflow.runner.run import Run

    run = Run(source=config, data=datasets, vars=variables, only=only, run_date=run_date)
    evaluations = run.validate(columns=not no_data).values()
    gates = sum(len(spec.gates) for spec in evaluations)
    say(f"{config} is valid: {counted(len(evaluations), 'evaluation')}, {counted(gates, 'gate')}.")
