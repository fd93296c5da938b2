"""`evalflow report`."""

from pathlib import Path

import click

from evalflow.cli import options
from evalflow.cli.console import say
from evalflow.core import report_files


@click.command()
@click.argument("results", type=options.PATH)
@options.output("Where to write the reports. Default: beside RESULTS.", default=None)
@click.option("--templates", type=options.PATH, metavar="DIR", help="Templates that extend the bundled ones.")
def report(results: Path, output: Path | None, templates: Path | None) -> None:
    """Render the reports again from a results.json alone."""
    from evalflow.reports import write_reports
    from evalflow.reports.result import Result

    folder = output or (results if results.is_dir() else results.parent)
    write_reports(Result.load(results), folder, templates=templates)
    say(f"Report: {folder / report_files.HTML}")
