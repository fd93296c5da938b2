"""`evalflow validate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalflow.cli import options
from evalflow.cli.console import complain, say
from evalflow.errors import EvalflowError, counted

if TYPE_CHECKING:
    from evalflow.runner.run import Run


@click.command()
@options.configs
@options.datasets
@options.variables
@options.only
@options.run_date
@click.option("--no-data", is_flag=True, help="Check the config alone, where its data is not at hand.")
def validate(
    configs: list[Path],
    datasets: dict[str, str],
    variables: dict[str, str],
    only: tuple[str, ...],
    run_date: str | None,
    no_data: bool,
) -> int:
    """Check configs and their data's columns, computing nothing."""
    from evalflow.runner.run import Run
    from evalflow.runner.several import one_run_each
    from evalflow.sources.file_formats import names_data

    if data := [path for path in configs if names_data(str(path), is_declared=False)]:
        raise click.UsageError(f"{data[0]} is a data file, and no config. `evalflow init {data[0]}` writes one.")
    run = Run(source=configs[0], data=datasets, vars=variables, only=only, run_date=run_date)
    if len(configs) == 1:
        _validate(run, columns=not no_data)
        return 0
    codes = [0]
    for each in one_run_each(configs, run).values():
        try:
            _validate(each, columns=not no_data)
        except EvalflowError as error:
            complain(f"{each.source} is not valid.\n{error}")
            codes.append(error.exit_code)
    return max(codes)


def _validate(run: "Run", *, columns: bool) -> None:
    evaluations = run.validate(columns=columns).values()
    gates = sum(len(spec.gates) for spec in evaluations)
    say(f"{run.source} is valid: {counted(len(evaluations), 'evaluation')}, {counted(gates, 'gate')}.")
