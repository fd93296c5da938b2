import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.data import distributed
from evalflow.engine.cluster import Cluster
from evalflow.errors import DataError
from evalflow.pipeline import stages
from tests.cluster.test_cluster import assert_same

MODEL = {"id": "id", "target": "y", "models": {"m": {"prediction": "p", "dataset": "other"}}}
LABELS = {"target": {"column": "p", "dataset": "other", "key": "user"}, "models": {"m": "y"}}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"n": np.arange(2000), "y": random.normal(size=2000), "p": random.normal(size=2000)})
    return frame.with_columns(id=pl.format("row {}", "n"), user=pl.format("user {}", pl.col("n") // 4))


def config_of(folder, own, other, evaluation, **keys):
    own.write_parquet(folder / "own.parquet")
    other.write_parquet(folder / "other.parquet")
    datasets = {"own": {"path": str(folder / "own.parquet"), **keys}, "other": str(folder / "other.parquet")}
    return {"datasets": datasets, "evaluations": {"e": {"dataset": "own", "task": "regression", **evaluation}}}


@pytest.mark.parametrize("keys", [{}, {"filter": "n > 1200"}], ids=["all", "an empty part"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_second_model(client, rows, tmp_path, shuffle, keys):
    config = config_of(tmp_path, rows, rows.sample(fraction=1, shuffle=shuffle, seed=0), MODEL, **keys)
    assert_same(evalflow.run(config, client=client), evalflow.run(config))


def test_shared_labels_of_which_some_have_not_come(client, rows, tmp_path):
    labels = rows.unique("user", maintain_order=True).reverse().head(450)
    config = config_of(tmp_path, rows, labels, LABELS | {"id": "id", "max_missing": {"target": 0.2}})
    result = evalflow.run(config, client=client)
    assert_same(result, evalflow.run(config))
    assert result.evaluations[0].dropped_rows == 200


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ([*range(2000)], [*range(2000), *range(0, 2000, 150)]),
        ([*range(2000)], [*range(1990, 9, -1)]),
        ([*range(1990)], [*range(2000)]),
        ([*range(2000), 3], [*range(2000), 3]),
    ],
    ids=["repeated", "unmatched", "unmatched in the other", "repeated in both"],
)
def test_refusals_are_word_for_word_those_of_one_machine(client, rows, tmp_path, own, other):
    config = config_of(tmp_path, rows[own], rows[other], MODEL)
    with pytest.raises(DataError, match=r"repeated|unmatched") as local:
        evalflow.run(config)
    with pytest.raises(DataError) as remote:
        evalflow.run(config, client=client)
    assert str(remote.value) == str(local.value)


def test_loading_takes_tasks_in_line_with_the_parts(client, rows, tmp_path, monkeypatch):
    config = config_of(tmp_path, rows, rows.reverse(), MODEL)
    tasks, submit = [], Cluster.map
    monkeypatch.setattr(Cluster, "map", lambda self, step, calls: tasks.append(len(calls)) or submit(self, step, calls))

    def stop(_loaded):
        raise DataError("loaded")

    monkeypatch.setattr(stages, "predict", stop)
    by_parts = {}
    for parts in 8, 20:
        monkeypatch.setattr(distributed, "_PART_ROWS", len(rows) // parts)
        tasks.clear()
        with pytest.raises(DataError, match="loaded"):
            evalflow.run(config, client=client)
        by_parts[parts] = sum(tasks) / parts
    assert by_parts[20] < 1.5 * by_parts[8]  # if every part met every other, it would be 2.5 times
