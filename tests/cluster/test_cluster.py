import json
import os
import pickle
import signal
import socket
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import evalflow
from benchmarks.speed import inputs
from evalflow.data import distributed
from evalflow.engine import cluster as engine
from evalflow.engine import ranking
from evalflow.engine.stretches import cut_runs
from evalflow.errors import ConfigError, DataError

PLUGIN = """
import evalflow
from evalflow.engine.terms import apply

def cube(values):
    return values ** 3

@evalflow.metric("binary", uses="probability", better="lower", range=(0, 1))
def cubed_error(data):
    "Mean of |probability - target| cubed."
    return data.mean(apply(cube, abs(data.probability - data.target)))
"""


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    frame = inputs.binary(300_000, random).with_row_index("id")
    return frame.with_columns(w=random.lognormal(size=len(frame)), user=pl.format("user {}", pl.col("id") // 7))


def config_of(datasets, evaluation, **more):
    return {
        "datasets": {name: str(path) for name, path in datasets.items()},
        "evaluations": {"e": {"dataset": "rows", **evaluation}},
        **more,
    }


def assert_same(result, local):
    for table in ("metrics", "comparisons"):
        assert_frame_equal(getattr(result, table), getattr(local, table), rel_tol=1e-9, abs_tol=1e-12)
    assert len(result.metrics) > 0
    assert result.gates["status"].to_list() == local.gates["status"].to_list()


def test_ranks_slices_weights_joins_and_plugins_equal_the_local_run(client, rows, tmp_path):
    rows.drop("candidate").write_parquet(tmp_path / "rows.parquet")
    rows.select("id", "candidate").reverse().write_parquet(tmp_path / "other.parquet")
    (tmp_path / "plugin.py").write_text(PLUGIN)
    evaluation = inputs.BINARY | {
        "id": "id",
        "weight": "w",
        "cluster": "user",
        "models": {"champion": "champion", "candidate": {"prediction": "candidate", "dataset": "other"}},
        "metrics": [*inputs.BINARY_METRICS, "ks", "cubed_error"],
        "gates": [{"metric": "roc_auc", "max_degradation": 0, "slices": "all", "mode": "strict"}],
    }
    datasets = {name: tmp_path / f"{name}.parquet" for name in ("rows", "other")}
    config = config_of(datasets, evaluation, plugins=[str(tmp_path / "plugin.py")])
    assert_same(evalflow.run(config, client=client), evalflow.run(config))


@pytest.mark.parametrize(
    ("make", "evaluation"), [(inputs.regression, inputs.REGRESSION), (inputs.multiclass, inputs.MULTICLASS)]
)
def test_frames_and_other_tasks(client, make, evaluation):
    config, data = {"evaluations": {"e": evaluation}}, {"rows": make(20_000, np.random.default_rng(1))}
    assert_same(evalflow.run(config, data=data, client=client), evalflow.run(config, data=data))


def test_workers_share_out_text_files_and_errors_name_the_line(client, rows, tmp_path):
    parts = list(rows.head(5000).iter_slices(1000))
    for index, part in enumerate(parts):
        part.write_csv(tmp_path / f"{index}.csv")
    config = config_of({"rows": tmp_path / "*.csv"}, inputs.BINARY)
    assert_same(evalflow.run(config, client=client), evalflow.run(config))

    parts[3].with_columns(candidate=pl.when(pl.col("id") != 3010).then("candidate")).write_csv(tmp_path / "3.csv")
    with pytest.raises(DataError, match=r"3\.csv, line 12"):
        evalflow.run(config, client=client)


def test_no_rows_gather_on_the_client(client, rows, tmp_path, monkeypatch):

    gathered, gather = [], engine.Cluster.gather
    monkeypatch.setattr(
        engine.Cluster, "gather", lambda *arguments: gathered.append(gather(*arguments)) or gathered[-1]
    )
    sizes = []
    for count in (150_000, 300_000):
        rows.head(count).write_parquet(tmp_path / "rows.parquet")
        evalflow.run(
            config_of({"rows": tmp_path / "rows.parquet"}, inputs.BINARY | {"intervals": False}), client=client
        )
        sizes.append(len(pickle.dumps(gathered)))
        gathered.clear()
    assert 0 < sizes[1] - sizes[0] < 150_000  # less than a byte for each further row


def test_many_parts_are_exchanged_in_rounds_with_the_same_result(client, rows, tmp_path, monkeypatch):
    rows.head(4000).write_parquet(tmp_path / "rows.parquet")
    config = config_of({"rows": tmp_path / "rows.parquet"}, inputs.BINARY | {"models": {"champion": "champion"}})
    config["evaluations"]["e"].pop("baseline")
    local = evalflow.run(config)
    tasks, submit = [], engine.Cluster.map
    monkeypatch.setattr(engine.Cluster, "map", lambda *each: tasks.extend(each[2]) or submit(*each))
    monkeypatch.setattr(distributed, "_PART_ROWS", 200)
    monkeypatch.setattr(ranking, "_sizes", lambda *_: (100, 1000))
    assert_same(evalflow.run(config, client=client), local)
    assert 20 * 10 < len(tasks) < 20 * 30  # the 20 parts by their 40 stretches would be 800


def test_killing_a_worker_changes_nothing(cluster, client, rows, tmp_path, monkeypatch):
    rows.write_parquet(tmp_path / "rows.parquet")
    config = config_of({"rows": tmp_path / "rows.parquet"}, inputs.BINARY)
    cluster.add_worker()
    client.wait_for_workers(3, timeout=120)
    killed, submit = [], engine.Cluster.map

    def kill_a_holder_of_sorted_runs(self, function, calls):
        if function is cut_runs and not killed:
            (holder, *_), *_ = client.who_has([calls[0][0]]).values()
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return submit(self, function, calls)

    monkeypatch.setattr(engine.Cluster, "map", kill_a_holder_of_sorted_runs)
    assert_same(evalflow.run(config, client=client), evalflow.run(config))
    assert killed


def test_a_fitted_model_is_refused_before_any_evaluation_starts(client, tmp_path):
    fitted = {"task": "regression", "target": "y", "models": {"line": {"fit": "ols", "features": ["x"]}}}
    config = {
        "datasets": {"rows": str(tmp_path / "absent.csv")},
        "evaluations": {"first": inputs.BINARY, "second": fitted},
    }
    with pytest.raises(ConfigError, match="fitted model 'line'"):
        evalflow.run(config, client=client)


def run_command(folder, rows, address):
    rows.head(2000).write_parquet(folder / "rows.parquet")
    (folder / "c.yaml").write_text(yaml.safe_dump(config_of({"rows": "rows.parquet"}, inputs.BINARY)))
    command = [sys.executable, "-m", "evalflow", "run", "c.yaml", "--scheduler", address]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)


def test_the_command_line_takes_an_address(cluster, client, rows, tmp_path):
    done = run_command(tmp_path, rows, cluster.address)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads((tmp_path / "evalflow-report" / "results.json").read_text())["evaluations"][0]["rows"] == 2000


def test_an_unreachable_scheduler_is_a_clear_error(rows, tmp_path):
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        done = run_command(tmp_path, rows, f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
    assert done.returncode == 3
    assert "No Dask scheduler answers" in done.stderr
    assert "Traceback" not in done.stderr
