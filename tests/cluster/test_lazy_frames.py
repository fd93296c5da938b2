"""A lazy frame whose rows come in another order whenever it is computed."""

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.data import loading

ROWS = pl.DataFrame({"id": np.arange(1000), "y": np.arange(1000.0) ** 2})
MAE = {"dataset": "rows", "task": "regression", "target": "y", "metrics": ["mae"]}


def restless(frame):
    random = np.random.default_rng(0)
    return frame.lazy().map_batches(
        lambda rows: rows[random.permutation(len(rows))], projection_pushdown=False, slice_pushdown=False
    )


def test_no_row_is_lost_or_doubled_among_the_parts(client):
    config = {"evaluations": {"e": MAE | {"models": {"m": "p"}}}}
    result = evalflow.run(config, data={"rows": restless(ROWS.with_columns(p=0.0))}, client=client)
    assert result.metrics["value"].to_list() == [pytest.approx(999 * 1999 / 6)]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_joined_columns_stay_with_their_rows(client, monkeypatch, on_cluster):
    monkeypatch.setattr(loading, "_KEPT_IF_PLAIN", 0)  # as if the rows were many
    config = {"evaluations": {"e": MAE | {"id": "id", "models": {"m": {"dataset": "other", "prediction": "p"}}}}}
    data = {"rows": restless(ROWS), "other": ROWS.select("id", p=pl.col("y") + 1)}
    result = evalflow.run(config, data=data, client=client if on_cluster else None)
    assert result.metrics["value"].to_list() == [1]
