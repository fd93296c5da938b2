"""`evalflow run`."""

import os
from contextlib import suppress
from pathlib import Path

import click

from evalflow.cli import options
from evalflow.cli.console import complain, echo, progress, say
from evalflow.cli.start_up import defer_unused_parts_of_numpy
from evalflow.core import report_files


class _RunCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A mistyped command line is an error too, and must not leave an earlier verdict standing."""
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            lenient = self.make_context(None, args, resilient_parsing=True, ignore_unknown_options=True)
            if lenient.params.get("config") and lenient.params.get("output"):
                report_files.withdraw(lenient.params["output"])
            raise


@click.command(cls=_RunCommand)
@options.config
@options.output("Where to write results.json, report.html, report.md and junit.xml.")
@options.datasets
@options.variables
@options.only
@options.run_date
@click.option("--new-baseline", is_flag=True, help="Pin this run in the history, for gates with `against`.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--quiet", "-q", is_flag=True, help="Print only errors.")
def run(
    config: Path,
    output: Path,
    datasets: dict[str, str],
    variables: dict[str, str],
    only: tuple[str, ...],
    run_date: str | None,
    new_baseline: bool,
    scheduler: str | None,
    quiet: bool,
) -> int:
    """Evaluate a config, judge its gates and write the reports."""
    try:
        defer_unused_parts_of_numpy()
        from evalflow.reports.terminal import render_terminal
        from evalflow.runner.run import Run
    except BaseException:
        report_files.withdraw(output)
        raise
    this = Run(
        source=config,
        output=output,
        data=datasets,
        vars=variables,
        only=only,
        run_date=run_date,
        new_baseline=new_baseline,
        client=scheduler,
    )
    try:
        with progress(quiet=quiet) as this.progress:
            result = this.execute()
    finally:
        _add_step_summary(this.files.written.get(report_files.MARKDOWN))
    if not quiet:
        with suppress(OSError):  # whoever closed the pipe has read enough, and the verdict stands
            echo(render_terminal(result))
            say(f"\nReport: {output / 'report.html'}")
    return int(result.status == "failed")


def _add_step_summary(report: str | None) -> None:
    if report and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        try:
            with Path(summary).open("ab") as stream:
                stream.write(report.encode(errors="backslashreplace") + b"\n")
        except OSError as error:
            complain(f"The report was not added to GITHUB_STEP_SUMMARY: {error}.", kind="Warning")
