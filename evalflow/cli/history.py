"""`evalflow history`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalflow.cli import options
from evalflow.cli.console import say, say_json, say_table
from evalflow.core import report_files
from evalflow.errors import ConfigError, counted, suggest

if TYPE_CHECKING:
    from evalflow.history.store import History, PastRun
    from evalflow.history.trends import Point


@click.command()
@options.config
@options.variables
@click.option("--metric", metavar="ID", help="List this metric's values on the whole dataset.")
@click.option("--run", type=click.IntRange(1, 2**62), metavar="NUMBER", help="Render this run's reports again.")
@options.output("Where --run writes. Default: evalflow-run-NUMBER.", default=None)
@click.option(
    "--limit", type=click.IntRange(0), default=50, show_default=True, help="The most rows to list; 0 for all."
)
@click.option("--json", "as_json", is_flag=True, help="List as JSON.")
@click.option("--file", type=options.PATH, metavar="FILE", help="The history to read, if the config names none.")
def history(
    config: Path,
    variables: dict[str, str],
    metric: str | None,
    run: int | None,
    output: Path | None,
    limit: int,
    as_json: bool,
    file: Path | None,
) -> None:
    """List a config's past runs, newest first, or render one again."""
    from evalflow.config.loader import Overrides, load_part
    from evalflow.history import History
    from evalflow.reports import write_reports

    if output and not run:
        raise click.UsageError("--output is where --run NUMBER writes. Give that too.")
    loaded = load_part(config, ["history", "report"], Overrides(vars=variables, default_history=file))
    past = History(loaded)
    if run:
        folder = output or Path(f"evalflow-run-{run}")
        write_reports(past.record_with_trends(run), folder, templates=loaded.templates)
        say(f"Report: {folder / report_files.HTML}")
        return
    rows = _values(past, metric) if metric else past.runs()
    shown = rows[: limit or None]
    if as_json:
        say_json([_as_json(row) for row in shown])
    elif not rows:
        say(
            f"{past.file} holds no run of {loaded.config.name}"
            + (" with these variables." if loaded.config.vars else ".")
        )
    else:
        cells = [_cells(row) for row in shown]
        say_table([list(cells[0]), *(list(row.values()) for row in cells)])
        if len(shown) < len(rows):
            say(f"and {counted(len(rows) - len(shown), 'more row')}: pass --limit 0")


def _values(past: "History", metric: str) -> Sequence["Point"]:
    known = {name.replace(" ", ""): name for name in past.metrics()}
    if known and metric.replace(" ", "") not in known:
        raise ConfigError(f"No run in the history has the metric {metric!r}. {suggest(metric, known.values())}")
    return past.values(known.get(metric.replace(" ", ""), metric))


def _as_json(row: "PastRun | Point") -> dict[str, object]:
    return {key: json.loads(value) if key == "bounds" else value for key, value in row._asdict().items()}


def _cells(row: "PastRun | Point") -> dict[str, str]:
    from evalflow.core.wording import interval, number
    from evalflow.history.store import PastRun
    from evalflow.reports.text import clip

    first = {"run": str(row.run), "run date": row.run_date}
    if isinstance(row, PastRun):
        return first | {
            "started (UTC)": row.started[:19].replace("T", " "),
            "status": row.status + (", new baseline" if row.pinned else ""),
            "reason": clip(" ".join(row.reason.split()), 120),
        }
    return first | {
        "evaluation": row.evaluation,
        "model": row.model or "",
        row.metric: number(row.value),
        "interval": interval(row.low, row.high),
    }
