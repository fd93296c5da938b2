"""`evalflow run`."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalflow.cli import options
from evalflow.cli.console import complain, echo, progress, say
from evalflow.cli.guess_options import given, guess_options, guessed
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
@guess_options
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
    **about_data: Any,
) -> int:
    """Evaluate a config, judge its gates and write the reports.

    Several configs give one exit code, a folder each, and an index. A data file in place of a config is judged as
    `evalflow init` would set it up. Only then do the options from --target on apply.
    """
    try:
        defer_unused_parts_of_numpy()
        from evalflow.runner.run import Run

        source = _source(configs, about_data, quiet=quiet)
    except BaseException:
        _withdraw(output, configs)
        raise
    this = Run(
        source=source,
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


def _source(configs: list[Path], about_data: dict[str, Any], *, quiet: bool) -> Path | dict[str, Any]:
    """The first config, or the one that a data file suggests."""
    from evalflow.sources.file_formats import names_data

    data = [path for path in configs if names_data(str(path), is_declared=bool(about_data["format"]))]
    if not data:
        if unused := given(about_data):
            option = "--" + next(iter(unused)).replace("_", "-")
            raise click.UsageError(f"{option} is for a data file. With a config, set it there.")
        return configs[0]
    if len(configs) > 1:
        raise click.UsageError(f"{data[0]} is a data file, and must stand alone. Quote a pattern, or name its folder.")
    # As a path, s3://bucket has lost a slash.
    config = guessed(re.sub(r"^(\w\w+):/(?!/)", r"\1://", data[0].as_posix()), about_data)
    _tell("No config was given, so these are guesses. `evalflow init` writes them down.", quiet=quiet)
    for line in config.lines:
        _tell(f"  {line}", quiet=quiet)
    _tell("", quiet=quiet)
    return {"name": re.sub(r"[^\w-]+", "_", data[0].stem) or "data", **config.as_dict()}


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
