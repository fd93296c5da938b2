"""Prints the tables of docs/performance.md: `python -m benchmarks.speed`."""

import json
import math
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.loopback_cluster import RunningCluster
from benchmarks.speed import inputs, shapes
from benchmarks.speed.timing import run_command, time_in_turns, time_once, write_config
from benchmarks.tables import print_table

PEERS = Path(__file__).with_name("peers.py")


class Job(NamedTuple):
    file: str
    make: object
    rows: int
    evaluation: dict
    peers: tuple = ()
    tolerance: float = 1e-9


_BINARY_PEERS = ("binary_polars_ds", "binary_rapidstats", "binary_scikit_learn")
JOBS = {
    "B": Job("binary-10M.parquet", inputs.binary, 10**7, inputs.BINARY, _BINARY_PEERS),
    "B-csv": Job("binary-10M.csv", inputs.binary, 10**7, inputs.BINARY, _BINARY_PEERS[:2]),
    "I": Job("binary-1M.parquet", inputs.binary, 10**6, inputs.BINARY, ("interval_rapidstats",)),
    "R": Job("regression-10M.parquet", inputs.regression, 10**7, inputs.REGRESSION, ("regression_scikit_learn",)),
    # scikit-learn works in float32 here, and breaks top-k ties its own way.
    "M": Job("multiclass-1M.parquet", inputs.multiclass, 10**6, inputs.MULTICLASS, ("multiclass_scikit_learn",), 1e-5),
    "S": Job("binary-12K.csv", inputs.binary, 12_000, inputs.BINARY, ("small_evidently",)),
    "B-100M": Job("binary-100M.parquet", inputs.binary, 10**8, inputs.BINARY),
    "R-100M": Job("regression-100M.parquet", inputs.regression, 10**8, inputs.REGRESSION),
}


def check_agreement(results, peer, output, tolerance):
    records = json.loads(results.read_text())["evaluations"][0]["metrics"]
    ours = {(each["model"], each["metric"], "".join(each["slice"].values())): each["value"] for each in records}
    for *key, value in json.loads(output.splitlines()[-1]):
        if not math.isclose(ours[tuple(key)], value, rel_tol=tolerance):
            raise SystemExit(f"{peer} gives {value} for {key}, and evalflow {ours[tuple(key)]}")


def run_job(name, job, folder, repeats, evidently):
    data = inputs.write(folder / job.file, job.make, job.rows)
    config = write_config(folder, name, {"rows": data}, job.evaluation)
    pythons = {peer: evidently if "evidently" in peer else sys.executable for peer in job.peers}
    peers = {peer: [python, PEERS, peer, data] for peer, python in pythons.items() if python}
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


def on_cluster(folder):
    from distributed import Client

    with ExitStack() as stack:
        cluster = RunningCluster(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        cluster.add_worker(), cluster.add_worker()
        client = stack.enter_context(Client(cluster.address))
        client.wait_for_workers(2)

        def bytes_sent():
            return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

        for name, job in ((name, JOBS[name]) for name in ("B", "R", "B-100M", "R-100M")):
            data = inputs.write(folder / job.file, job.make, job.rows)
            command, before = run_command(write_config(folder, name, {"rows": data}, job.evaluation)), bytes_sent()
            seconds = time_once([*command, "--scheduler", cluster.address]).seconds
            yield [name, f"{seconds:.1f}", f"{(bytes_sent() - before) / job.rows:.1f}"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*JOBS, "shapes", "cluster"]))
@click.option(
    "--folder", type=Path, default=Path(tempfile.gettempdir()) / "evalflow-benchmarks", help="Keeps the inputs."
)
@click.option("--repeats", default=5, show_default=True)
@click.option("--evidently", metavar="PYTHON", help="An interpreter that has Evidently, which needs pandas < 3.")
def main(names, folder, repeats, evidently):
    """Run the named jobs; by default, all that have peers."""
    folder.mkdir(exist_ok=True)
    if jobs := {name: job for name, job in JOBS.items() if name in names or (not names and job.peers)}:
        header = ["Job", "Tool", "Seconds", "Peak MiB", "evalflow is faster by", "and uses of its memory"]
        print_table(
            "Jobs", header, (row for each in jobs.items() for row in run_job(*each, folder, repeats, evidently))
        )
    if "shapes" in names:
        shapes.print_timings(folder)
    if "cluster" in names:
        print_table("On two workers", ["Job", "Seconds", "Bytes a row between workers"], on_cluster(folder))


if __name__ == "__main__":
    main()
