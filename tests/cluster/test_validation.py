import polars as pl
import pytest

import evalflow
from tests.cluster.test_cluster import assert_same
from tests.validation.test_grades import loans


@pytest.mark.parametrize("rule", [{"selection_rate": 0.3}, {"best": "cost(fp=1, fn=amount)"}])
def test_rules_quantiles_and_tables_are_the_same_on_a_cluster(rule, client, tmp_path):
    datasets = {}
    for seed, name in enumerate(["rows", "earlier"] if "best" in rule else ["rows"]):
        rows = loans(120_000, seed=seed).with_columns(points=(1000 * (1 - pl.col("p"))).round())
        rows.write_parquet(tmp_path / f"{name}.parquet", row_group_size=20_000)
        datasets[name] = str(tmp_path / f"{name}.parquet")
    evaluation = {
        "task": "binary",
        "target": "y",
        "weight": "w",
        "models": {"old": {"score": "points", "higher": "negative"}, "new": "p"},
        "baseline": "old",
        "threshold": rule,
        "metrics": ["recall", "lift"],
        "slices": [{"column": "amount", "quantiles": 4}],
        "grade": "amount",
        **({"reference": "earlier"} if "best" in rule else {}),
    }
    config = {"datasets": datasets, "evaluations": {"e": evaluation}}
    local, remote = evalflow.run(config), evalflow.run(config, client=client)
    assert_same(remote, local)
    own, others = (
        [row for f in each.evaluations[0].figures if f.kind == "table" for row in f.rows] for each in (local, remote)
    )
    assert others == [pytest.approx(row) for row in own]
