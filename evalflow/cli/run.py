"""`evalflow run`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalflow.cli import options
from evalflow.cli.console import complain, echo, progress, say
from evalflow.cli.start_up import defer_unused_parts_of_numpy
from evalflow.core import report_files
from evalflow.errors import EvalflowError

if TYPE_CHECKING:
    from evalflow.reports.result import Result
    from evalflow.runner.run import Run


class _RunCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A mistyped command line is an error too, and must not leave an earlier verdict standing."""
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            lenient = self.make_context(None, args, resilient_parsing=True, ignore_unknown_options=True)
            if lenient.params.get("configs") and lenient.params.get("output"):
                _withdraw(lenient.params["output"], lenient.params["configs"])
            raise


@click.command(cls=_RunCommand)
@options.configs
@options.output("Where to write results.json, report.html, report.md and junit.xml.")
@options.datasets
@options.variables
@options.only
@options.run_date
@click.option("--new-baseline", is_flag=True, help="Pin this run in the history, for gates with `against`.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--quiet", "-q", is_flag=True, help="Print only errors.")
def run(
    configs: list[Path],
    output: Path,
    datasets: dict[str, str],
    variables: dict[str, str],
    only: tuple[str, ...],
    run_date: str | None,
    new_baseline: bool,
    scheduler: str | None,
    quiet: bool,
) -> int:
    """Evaluate a config, judge its gates and write the reports.

    Several configs give one exit code, a folder each, and an index.
    """
    try:
        defer_unused_parts_of_numpy()
        from evalflow.runner.run import Run
    except BaseException:
        _withdraw(output, configs)
        raise
    this = Run(
        source=configs[0],
        output=output,
        data=datasets,
        vars=variables,
        only=only,
        run_date=run_date,
        new_baseline=new_baseline,
        client=scheduler,
    )
    if len(configs) > 1:
        return _run_several(configs, this, output, quiet=quiet)
    try:
        result = _execute(this, quiet=quiet)
    finally:
        _add_step_summary(this.files.written.get(report_files.MARKDOWN))
    _tell(f"\nReport: {output / report_files.HTML}", quiet=quiet)
    return int(result.status == "failed")


def _execute(run: "Run", *, quiet: bool) -> "Result":
    from evalflow.reports.terminal import render_terminal

    with progress(quiet=quiet) as run.progress:
        result = run.execute()
    if not quiet:
        with suppress(OSError):  # whoever closed the pipe has read enough, and the verdict stands
            echo(render_terminal(result))
    return result


def _run_several(configs: list[Path], shared: "Run", output: Path, *, quiet: bool) -> int:
    """One config's error does not stop the others. The exit code is the highest."""
    from evalflow.reports.several import overall, write_index
    from evalflow.runner.several import one_run_each

    _withdraw(output, configs)
    runs = one_run_each(configs, shared)
    for each in runs.values():  # if the command is stopped halfway, no earlier verdict stands in for one of its own
        each.files.withdraw()
    results = {}
    codes = []
    for folder, each in runs.items():
        try:
            results[folder] = _execute(each, quiet=quiet)
            codes.append(int(results[folder].status == "failed"))
        except EvalflowError as error:
            complain(f"{each.source} could not be run.\n{error}")
            assert each.error_result is not None
            results[folder] = each.error_result
            codes.append(error.exit_code)
        _tell("", quiet=quiet)
    _add_step_summary(write_index(results, output))
    status, reason = overall(results)
    _tell(f"{status.upper()}  {reason}\nReports: {output / report_files.INDEX}", quiet=quiet)
    return max(codes)


def _withdraw(output: Path, configs: list[Path]) -> None:
    report_files.withdraw(output)
    if len(configs) > 1:
        report_files.withdraw(output, (report_files.INDEX,))


def _tell(text: str, *, quiet: bool) -> None:
    if not quiet:
        with suppress(OSError):
            say(text)


def _add_step_summary(report: str | None) -> None:
    if report and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        try:
            with Path(summary).open("ab") as stream:
                stream.write(report.encode(errors="backslashreplace") + b"\n")
        except OSError as error:
            complain(f"The report was not added to GITHUB_STEP_SUMMARY: {error}.", kind="Warning")
