from dataclasses import astuple

import polars as pl
import pytest

from tests.search.support import features, labelled, run


def test_found_slices_their_gates_and_examples_equal_the_local_run(client, tmp_path):
    rows = labelled(features(4000), (pl.col("region") == "n") & (pl.col("age") >= 50)).with_row_index("id")
    rows.with_columns(user=pl.col("id") // 4).write_parquet(tmp_path / "rows.parquet")
    gates = [{"metric": "accuracy", "max_degradation": 0, "slices": "found", "mode": "lenient"}]
    keys = {"id": "id", "cluster": "user", "gates": gates, "examples": {"show": ["region"]}}
    remote, local = (run(tmp_path / "rows.parquet", client=each, **keys).evaluations[0] for each in (client, None))
    assert local.found
    assert list(map(astuple, remote.found)) == [pytest.approx(astuple(each)) for each in local.found]
    assert [each.message for each in remote.gates] == [each.message for each in local.gates]
    assert remote.examples == local.examples
