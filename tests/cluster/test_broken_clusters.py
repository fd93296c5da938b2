"""A cluster that cannot finish a run says why, and soon."""

import importlib
import logging
import os
import signal
import socket
from contextlib import ExitStack

import polars as pl
import pytest
from distributed import Client

import evalflow
from benchmarks.loopback_cluster import RunningCluster
from evalflow.engine import cluster as engine
from evalflow.errors import DataError, EvalflowError

MAE = {"task": "regression", "target": "y", "models": {"m": "p"}, "metrics": ["mae"]}


@pytest.fixture
def config(tmp_path):
    pl.DataFrame({"y": [1.0, 2.0], "p": [1.0, 3.0]}).write_parquet(tmp_path / "rows.parquet")
    return {"datasets": {"rows": str(tmp_path / "rows.parquet")}, "evaluations": {"e": MAE}}


@pytest.mark.parametrize(
    ("victim", "sent", "message"),
    [
        ("scheduler", signal.SIGSTOP, "scheduler stopped answering"),
        ("scheduler", signal.SIGKILL, "scheduler stopped answering"),
        ("worker", signal.SIGKILL, "lost all its workers"),
    ],
)
def test_a_cluster_that_dies_during_the_run(config, tmp_path, monkeypatch, victim, sent, message):
    monkeypatch.setattr(engine, "SILENT_SECONDS", 2)
    monkeypatch.setattr(engine, "DESERTED_SECONDS", 1)
    gather = engine.Cluster.gather
    with ExitStack() as stack:
        cluster = RunningCluster(stack, tmp_path)
        processes = {"worker": cluster.add_worker().pid}
        with Client(cluster.address, set_as_default=False) as client:
            processes["scheduler"] = client.run_on_scheduler(os.getpid)
            client.wait_for_workers(1, timeout=120)

        def strike_then_gather(self, handles):
            os.kill(processes[victim], sent)
            return gather(self, handles)

        monkeypatch.setattr(engine.Cluster, "gather", strike_then_gather)
        with pytest.raises(EvalflowError, match=message):
            evalflow.run(config, client=cluster.address)


def test_a_scheduler_that_is_frozen_from_the_start(config, monkeypatch):
    monkeypatch.setattr(engine, "SILENT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(EvalflowError, match="No Dask scheduler"):
        evalflow.run(config, client=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize(
    ("where", "name"), [("polars:__version__", "Polars"), ("evalflow.core.version:VERSION", "evalflow")]
)
def test_a_worker_with_another_version_is_refused_before_any_work(client, config, monkeypatch, where, name):
    module, attribute = where.split(":")

    def claim(version):
        setattr(importlib.import_module(module), attribute, version)

    monkeypatch.setattr(engine.Cluster, "map", None)
    worker = next(iter(client.nthreads()))
    client.run(claim, "0.0.1", workers=[worker])
    try:
        with pytest.raises(EvalflowError, match=f"{worker} has {name} 0.0.1"):
            evalflow.run(config, client=client)
    finally:
        client.run(claim, getattr(importlib.import_module(module), attribute))


def test_a_worker_without_this_evalflow_is_refused(client, config):
    def hide():
        import sys

        sys.modules["hidden"] = sys.modules["evalflow.engine.versions"]
        sys.modules["evalflow.engine.versions"] = None

    def restore():
        import sys

        sys.modules["evalflow.engine.versions"] = sys.modules.pop("hidden")

    evalflow.run(config, client=client)
    client.run(hide)
    try:
        with pytest.raises(EvalflowError, match="cannot load this version of evalflow"):
            evalflow.run(config, client=client)
    finally:
        client.run(restore)


def test_a_run_leaves_dasks_logger_as_it_was(cluster, client, config, caplog):
    caplog.set_level(logging.INFO, "distributed")
    evalflow.run(config, client=cluster.address)
    assert logging.getLogger("distributed").level == logging.INFO


def test_workers_see_the_same_partition_folders(client, tmp_path):
    folder = tmp_path / "above=1" / "rows"
    for day in (1, 2, 3):
        (folder / f"p={day}").mkdir(parents=True)
        (folder / f"p={day}" / "a.csv").write_text("y\n0\n")
    config = {"datasets": {"rows": str(folder)}, "evaluations": {"e": MAE}}
    assert evalflow.run(config, client=client).metrics["value"].to_list() == [2]
    with pytest.raises(DataError, match="no column 'above'"):
        evalflow.run(config | {"evaluations": {"e": MAE | {"slices": ["above"]}}}, client=client)


def test_workers_agree_on_the_decimal_mark(client, tmp_path):
    (tmp_path / "a.tsv").write_text("y\tp\n0\t0,5\n")
    (tmp_path / "b.tsv").write_text("y\tp\n0\t1.250\n")
    config = {"datasets": {"rows": str(tmp_path)}, "evaluations": {"e": MAE}}
    for runs_on in (None, client):
        assert evalflow.run(config, client=runs_on).metrics["value"].to_list() == [(0.5 + 1250) / 2]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_window_sees_the_rows_of_every_file(client, tmp_path, suffix):
    for part in range(4):
        getattr(pl.DataFrame({"y": [0], "score": [part]}), f"write_{suffix}")(tmp_path / f"{part}.{suffix}")
    dataset = {"path": str(tmp_path), "columns": {"p": "RANK() OVER (ORDER BY score)"}}
    result = evalflow.run({"datasets": {"rows": dataset}, "evaluations": {"e": MAE}}, client=client)
    assert result.metrics["value"].to_list() == [(1 + 2 + 3 + 4) / 4]
