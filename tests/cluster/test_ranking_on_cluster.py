import polars as pl
import pytest

import evalflow
from evalflow.data import groups
from evalflow.errors import DataError
from tests.cluster.test_cluster import assert_same, config_of
from tests.ranking.support import RUNS, TWO_MODELS, apart, make_rows

ROWS = make_rows(300)
EVALUATION = {"task": "ranking", "query": "query", "id": "item", "target": "y", "slices": ["region"], "weight": "w"}


@pytest.fixture(autouse=True)
def several_parts(monkeypatch):
    monkeypatch.setattr(groups, "PORTION_BYTES", 50_000)


def test_one_table_equals_the_local_run(client, tmp_path):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    config = config_of({"rows": tmp_path / "rows.parquet"}, EVALUATION | TWO_MODELS)
    assert_same(evalflow.run(config, client=client), evalflow.run(config))


def test_runs_in_files_of_their_own_equal_the_local_run(client, tmp_path):
    judged, runs = apart(ROWS)
    datasets = {"rows": tmp_path / "judged.csv", "old": tmp_path / "old.parquet", "new": tmp_path / "new.run"}
    judged.write_csv(datasets["rows"])
    runs["old"].write_parquet(datasets["old"])
    datasets["new"].write_text(
        "".join(f"{query} Q0 {item} 0 {score} new\n" for query, item, score in runs["new"].rows())
    )
    config = config_of(datasets, EVALUATION | TWO_MODELS | {"models": RUNS})
    assert_same(evalflow.run(config, client=client), evalflow.run(config))

    pl.concat([runs["old"], runs["old"].head(1)]).write_parquet(datasets["old"])
    with pytest.raises(DataError, match=f"repeated in 1 query: .*old.parquet, row {len(runs['old']) + 1}"):
        evalflow.run(config, client=client)
