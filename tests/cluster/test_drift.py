import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalflow
from tests.drift.support import ANY_COLUMN, trips


@pytest.mark.parametrize("keys", [{"time": "day", "weight": "w", "slices": ["origin"]}, {"cluster": "user"}])
def test_drift_equals_the_local_run(client, keys, tmp_path):
    def made(rows, seed, days):
        random = np.random.default_rng(seed)
        more = {"day": random.integers(days, size=rows), "w": random.lognormal(size=rows)}
        return trips(rows, seed).with_columns(**more, user=random.integers(900, size=rows))

    made(6000, 0, 30).write_parquet(tmp_path / "reference.parquet")
    today = made(600, 1, 1).with_columns(pl.when(pl.col("stops") < 5).then("distance")).drop("stops")
    for index, part in enumerate(today.iter_slices(300)):
        part.write_csv(tmp_path / f"today-{index}.csv")
    evaluation = {"task": "drift", "reference": "usual", "columns": ["distance", "stops", "carrier"], **keys}
    config = {
        "name": "drift",
        "datasets": {"today": str(tmp_path / "today-*.csv"), "usual": str(tmp_path / "reference.parquet")},
        "evaluations": {"e": evaluation | {"gates": [ANY_COLUMN]}},
    }
    result, local = evalflow.run(config, client=client), evalflow.run(config)
    assert_frame_equal(result.metrics, local.metrics, rel_tol=1e-9)
    assert_frame_equal(result.gates, local.gates)
    assert "distance is missing" in result.gates["message"].item()
