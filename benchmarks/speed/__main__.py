"""Prints the tables of docs/performance.md: `python -m benchmarks.speed`."""

import json
import math
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.speed import cluster, drift, fits, forecast, inputs, joins, ranking, search, shape_timing, tags
from benchmarks.speed.job import File, Job
from benchmarks.speed.timing import run_command, time_in_turns, write_config
from benchmarks.tables import print_table

_BINARY_PEERS = ("binary_polars_ds", "binary_rapidstats", "binary_scikit_learn")
# These need older versions of pandas or scikit-learn, and so an interpreter of their own.
_KEPT_APART = ("evidently", "deepchecks", "nannyml")
_ON_CLUSTER = ("B", "R", "B-100M", "R-100M")


def _binary(file, rows, peers=()):
    return Job({"rows": File(file, inputs.binary, rows)}, inputs.BINARY, peers)


def _regression(file, rows, peers=()):
    return Job({"rows": File(file, inputs.regression, rows)}, inputs.REGRESSION, peers)


JOBS = {
    "B": _binary("binary-10M.parquet", 10**7, _BINARY_PEERS),
    "B-csv": _binary("binary-10M.csv", 10**7, _BINARY_PEERS[:2]),
    "I": _binary("binary-1M.parquet", 10**6, ("interval_rapidstats",)),
    "R": _regression("regression-10M.parquet", 10**7, ("regression_scikit_learn",)),
    "M": Job(
        {"rows": File("multiclass-1M.parquet", inputs.multiclass, 10**6)},
        inputs.MULTICLASS,
        ("multiclass_scikit_learn",),
        tolerance=1e-5,  # scikit-learn works in float32 here, and breaks top-k ties its own way
    ),
    "S": _binary("binary-12K.csv", 12_000, ("small_evidently",)),
    **forecast.JOBS,
    **ranking.JOBS,
    **tags.JOBS,
    **search.JOBS,
    **drift.JOBS,
    **fits.JOBS,
    **joins.JOBS,
    "B-100M": _binary("binary-100M.parquet", 10**8),
    "R-100M": _regression("regression-100M.parquet", 10**8),
}


def check_agreement(results, peer, output, tolerance):
    records = json.loads(results.read_text())["evaluations"][0]["metrics"]
    ours = {(each["model"], each["metric"], "".join(each["slice"].values())): each["value"] for each in records}
    for *key, value in json.loads(output.splitlines()[-1]):
        if not math.isclose(ours[tuple(key)], value, rel_tol=tolerance):
            raise SystemExit(f"{peer} gives {value} for {key}, and evalflow {ours[tuple(key)]}")


def run_job(name, job, folder, repeats, pythons):
    paths = job.write(folder)
    config = write_config(folder, name, paths, job.evaluation)
    peers = {}
    for peer in job.peers:
        tool = peer.partition("_")[2]
        if tool in pythons or tool not in _KEPT_APART:
            peers[peer] = job.peer_command(pythons.get(tool, sys.executable), peer, paths)
    timings = time_in_turns({"evalflow": run_command(config), **peers}, repeats)
    ours = timings.pop("evalflow")
    yield [name, "evalflow", f"{ours.seconds:.2f}", f"{ours.mebibytes:,.0f}", "", ""]
    for peer, theirs in timings.items():
        check_agreement(config.with_suffix("") / "results.json", peer, theirs.output, job.tolerance)
        ratios = f"{theirs.seconds / ours.seconds:.1f}x", f"{ours.mebibytes / theirs.mebibytes:.0%}"
        yield [
            "",
            peer.partition("_")[2].replace("_", "-"),
            f"{theirs.seconds:.2f}",
            f"{theirs.mebibytes:,.0f}",
            *ratios,
        ]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*JOBS, "shapes", "growth", "cluster", "tasks"]))
@click.option(
    "--folder", type=Path, default=Path(tempfile.gettempdir()) / "evalflow-benchmarks", help="Keeps the inputs."
)
@click.option("--repeats", default=5, show_default=True)
@click.option(
    "--python",
    "pythons",
    type=(click.Choice(_KEPT_APART), str),
    multiple=True,
    help="A peer that needs older libraries, and the interpreter that has it. Without one, the peer is left out.",
)
def main(names, folder, repeats, pythons):
    """Run the named jobs; by default, all that have peers."""
    folder.mkdir(exist_ok=True)
    if jobs := {name: job for name, job in JOBS.items() if name in names or (not names and job.peers)}:
        header = ["Job", "Tool", "Seconds", "Peak MiB", "evalflow is faster by", "and uses of its memory"]
        print_table(
            "Jobs", header, (row for each in jobs.items() for row in run_job(*each, folder, repeats, dict(pythons)))
        )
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
