"""Prints the tables of docs/performance.md: `python -m benchmarks.speed`."""

import tempfile
from pathlib import Path

import click

from benchmarks.speed import cluster, shape_timing
from benchmarks.speed.comparing import KEPT_APART, print_jobs
from benchmarks.speed.jobs import JOBS, LEAST_SPEED_UP, MOST_TIME_OF

_ON_CLUSTER = ("B", "R", "F", "J", "B-100M", "R-100M")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*JOBS, "shapes", "growth", "cluster", "tasks"]))
@click.option(
    "--folder", type=Path, default=Path(tempfile.gettempdir()) / "evalflow-benchmarks", help="Keeps the inputs."
)
@click.option("--repeats", default=5, show_default=True)
@click.option(
    "--python",
    "pythons",
    type=(click.Choice(KEPT_APART), str),
    multiple=True,
    help="A peer that needs older libraries, and the interpreter that has it. Without one, the peer is left out.",
)
def main(names, folder, repeats, pythons):
    """Run the named jobs; by default, all that have a target."""
    folder.mkdir(exist_ok=True)
    if jobs := [name for name in names or [*LEAST_SPEED_UP, *MOST_TIME_OF] if name in JOBS]:
        print_jobs(jobs, folder, repeats, dict(pythons))
    if "shapes" in names:
        shape_timing.print_shapes(folder)
    if "growth" in names:
        shape_timing.print_growth(folder)
    if "cluster" in names:
        cluster.print_times({name: JOBS[name] for name in _ON_CLUSTER}, folder)
    if "tasks" in names:
        cluster.print_tasks(folder)


if __name__ == "__main__":
    main()
