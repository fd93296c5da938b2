import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalflow.core.columns import ROW
from evalflow.data import groups
from evalflow.engine.cluster import Cluster
from tests.groups.test_groups import KEY, collected, in_parts, make_rows


@pytest.mark.parametrize("order", ["shuffled", "together"])
def test_whole_groups_meet_on_real_workers(client, order, tmp_path, monkeypatch):
    def collapse(frame):
        return frame.group_by(KEY).agg(pl.col(ROW).first(), "x")

    monkeypatch.setattr(groups, "PORTION_BYTES", 9000)
    rows = make_rows(order)
    result = groups.map_groups(collapse, KEY, [in_parts(rows, Cluster(client), 3)], tmp_path)
    assert_frame_equal(collected(result), collapse(rows).sort(ROW))
