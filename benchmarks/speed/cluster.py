"""Runs on a real Dask cluster on this machine: how long they take, and how many tasks."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

import evalflow
from benchmarks.loopback_cluster import RunningCluster
from benchmarks.speed import inputs
from benchmarks.speed.timing import run_command, time_once, write_config
from benchmarks.tables import print_table
from evalflow.data import distributed
from evalflow.engine import ranking
from evalflow.engine.cluster import Cluster

_STAND_IN_ROWS = 40  # for each part, in place of four million


@contextmanager
def _two_workers():
    from distributed import Client

    with ExitStack() as stack:
        cluster = RunningCluster(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        cluster.add_worker()
        cluster.add_worker()
        client = stack.enter_context(Client(cluster.address))
        client.wait_for_workers(2)
        yield client


def print_times(jobs, folder):
    with _two_workers() as client:

        def bytes_sent():
            return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

        def row(name, job):
            command = run_command(write_config(folder, name, job.write(folder), job.evaluation))
            before = bytes_sent()
            seconds = time_once([*command, "--scheduler", client.scheduler.address]).seconds
            return [name, f"{seconds:.1f}", f"{(bytes_sent() - before) / job.files['rows'].rows:.1f}"]

        header = ["Job", "Seconds", "Bytes a row between workers"]
        print_table("On two workers", header, (row(*each) for each in jobs.items()))


def count_tasks(client, make, evaluation, parts, folder):
    """The tasks of a real run with as many parts and stretches as a huge dataset has, but few rows in each."""
    path = folder / "stand-in.parquet"
    make(parts * _STAND_IN_ROWS, np.random.default_rng(0)).write_parquet(path)
    # Intervals add no task, and their tables for thousands of parts would not fit on one machine.
    config = {"datasets": {"rows": str(path)}, "evaluations": {"e": evaluation | {"intervals": False}}}
    shrinkage = distributed._PART_ROWS / _STAND_IN_ROWS
    true_sizes = ranking._sizes

    def sizes(of_ranking, rows):
        stretch_rows, chunk_rows = true_sizes(of_ranking, round(rows * shrinkage))
        return stretch_rows / shrinkage, chunk_rows

    with (
        patch.object(distributed, "_PART_ROWS", _STAND_IN_ROWS),
        patch.object(ranking, "_sizes", sizes),
        patch.object(Cluster, "map", autospec=True, side_effect=Cluster.map) as submissions,
    ):
        evalflow.run(config, client=client)
    return sum(len(call.args[2]) for call in submissions.call_args_list)


def print_tasks(folder):
    jobs = (inputs.regression, inputs.REGRESSION), (inputs.binary, inputs.BINARY)
    with _two_workers() as client:

        def row(parts):
            counts = [count_tasks(client, *job, parts, folder) for job in jobs]
            return [f"{number:,}" for number in (parts * distributed._PART_ROWS, parts, *counts)]

        print_table("Tasks", ["Rows", "Parts", "Tasks of job R", "Tasks of job B"], map(row, (25, 250, 2500)))
