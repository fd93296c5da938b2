"""Feeds that stop in part must alarm, and columns of entities must not."""

import numpy as np
import polars as pl
import pytest

from tests.drift.support import ANY_COLUMN, drift, trips, values_of
from tests.helpers import findings

ROW = pl.int_range(pl.len())
DAY = pl.date(2030, 1, 1) + pl.duration(days=ROW // 200)
REFERENCE = trips(8000, 0).with_columns(day=DAY)
TODAY = trips(200, 1).with_columns(day=pl.date(2030, 3, 1))


def failed_slices(today, reference, gate=ANY_COLUMN, **keys):
    result = drift(today, reference, columns=["distance"], slices=["origin"], gates=[gate | {"slices": "all"}], **keys)
    return [each.slice for each in result.gates if each.status == "failed"]


@pytest.mark.parametrize("keys", [{}, {"time": "day"}])
@pytest.mark.parametrize("gate", [ANY_COLUMN, {"metric": "rows", "min": 10}])
def test_a_slice_that_has_stopped_fails(gate, keys):
    assert failed_slices(TODAY.filter(origin="EWR"), REFERENCE, gate, **keys) == [{"origin": "JFK"}]


def test_a_rare_slice_or_one_of_some_days_is_not_missed():
    def with_third_origin(where):
        return REFERENCE.with_columns(origin=pl.when(where).then(pl.lit("LGA")).otherwise("origin"))

    assert failed_slices(TODAY, with_third_origin(ROW % 100 == 0)) == []
    at_weekends = (pl.col("day").dt.weekday() > 5) & (ROW % 4 > 0)
    assert failed_slices(TODAY, with_third_origin(at_weekends), time="day") == []


@pytest.mark.parametrize("name", ["user_id", "note", "day"])
def test_a_column_that_all_leaves_out_may_not_vanish(name):
    def wider(rows, first):
        return rows.with_columns(user_id=ROW + first, note=pl.format("one of the many notes on trip {}", ROW + first))

    today, reference = wider(TODAY, 10_000), wider(REFERENCE, 0)
    assert drift(today, reference, gates=[ANY_COLUMN]).status == "passed"
    for broken in (today.drop(name), today.with_columns(pl.lit(None).alias(name))):
        result = drift(broken, reference, gates=[ANY_COLUMN])
        assert (result.status, name in result.gates[0].message) == ("failed", True)
        assert drift(broken, reference, gates=[ANY_COLUMN], ignore=[name]).status == "passed"


def test_psi_of_every_column_leaves_out_one_of_entities_which_drift_p_still_watches():
    def with_planes(rows):
        return rows.with_columns(plane=pl.Series(np.random.default_rng(len(rows)).integers(1500, size=len(rows))))

    today, reference = (with_planes(each).with_columns(plane=pl.format("N{}", "plane")) for each in (TODAY, REFERENCE))
    gates = [ANY_COLUMN, {"metric": "psi(column=*)", "max": 0.25}]
    result = drift(today, reference, gates=gates)
    assert result.status == "passed"
    assert "plane" in findings(result)["columns_partly_compared"].message
    assert drift(today.with_columns(pl.col("plane").str.to_lowercase()), reference, gates=gates).status == "failed"
    assert values_of(drift(today, reference, columns=["plane"]))["psi(column=plane)"] > 1
