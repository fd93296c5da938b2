import numpy as np
import polars as pl

import evalflow
from tests.cluster.test_cluster import assert_same, config_of


def test_long_scores_in_no_order_equal_the_local_run(client, tmp_path):
    random = np.random.default_rng(0)
    rows = 24_000
    place = np.arange(rows) // 2
    judge = random.random(rows) < 0.6
    frame = pl.DataFrame(
        {
            "question": [f"q{each}" for each in place // 6],
            "sample": place % 6,
            "heat": place % 2,
            "model": np.tile(["a", "b"], rows // 2),
            "judge": judge,
            "human": np.where(place % 7 == 0, judge ^ (random.random(rows) < 0.1), np.nan),
            "latency": random.lognormal(size=rows),
        }
    )
    frame.sample(fraction=1, shuffle=True, seed=0).write_parquet(path := tmp_path / "rows.parquet")
    evaluation = {
        "task": "scores",
        "scores": {"judge": "higher", "human": "higher", "latency": "lower"},
        "id": ["question", "sample"],
        "cluster": "question",
        "long": "model",
        "baseline": "a",
        "slices": ["heat"],
        "metrics": ["pass_at(of=judge, k=2)", "corrected_mean(of=judge, by=human)", "quantile(of=latency, q=0.99)"],
    }
    config = config_of({"rows": path}, evaluation)
    assert_same(evalflow.run(config, client=client), evalflow.run(config))
