import polars as pl

import evalflow
from tests.cluster.test_cluster import assert_same
from tests.reference.test_estimates import scored


def test_estimates_and_the_reference_equal_the_local_run(client, tmp_path):
    today = scored(3000, 1, days=2).with_columns(y=pl.when(pl.col("id") % 3 == 0).then("y"))
    for name, rows in ("today", today), ("usual", scored(6000)):
        (tmp_path / name).mkdir()
        for index, part in enumerate(rows.iter_slices(1500)):
            part.write_parquet(tmp_path / name / f"{index}.parquet")
    evaluation = {
        "task": "binary",
        "reference": "usual",
        "target": "y",
        "models": {"m": "p"},
        "weight": "w",
        "time": "day",
        "slices": ["g"],
        "metrics": ["estimated.roc_auc", "selection_rate", "age_days"],
        "gates": [{"metric": "estimated.f1", "against": "reference", "max_degradation": 0.1, "slices": "all"}],
    }
    config = {"datasets": {name: tmp_path / name for name in ("today", "usual")}, "evaluations": {"e": evaluation}}
    result, local = (evalflow.run(config, client=each, run_date="2030-01-05") for each in (client, None))
    assert_same(result, local)
