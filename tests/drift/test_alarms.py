"""A gate on `drift_p` is quiet on sound rows and days. The first tests are a small part of the simulations."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.uncertainty import drift as studies
from evalflow.errors import DataError
from evalflow.intervals.significance import Significance, allowing_for_their_number
from tests.drift.support import ANY_COLUMN, drift, trips
from tests.helpers import ROOT, findings, record, value

FLIGHTS = pl.read_parquet(ROOT / "configs" / "data" / "flights.parquet")
COLUMNS = ["dep_delay", "distance", "carrier", "dest"]
START = datetime(2030, 1, 1)


@pytest.mark.parametrize("design", [None, "weight", "cluster"])
def test_random_halves_seldom_alarm(design):
    assert studies.on_halves(FLIGHTS, COLUMNS, (200, 200), 80, design) <= 0.05


def test_real_days_seldom_alarm_and_broken_ones_do():
    breakages = {name: studies.BREAKAGES[name] for name in ("30% nulls", "zeroed")}
    found = studies.on_days(FLIGHTS, COLUMNS, 1, 50, breakages=breakages, time="date")
    assert found.pop("sound") <= 0.08
    assert min(found.values()) >= 0.95


def readings(first_day, days, rows_a_day, seed, hours=(0, 24), day_effect=0.3):
    """Each day has its own mean."""
    random = np.random.default_rng(seed)
    day = np.repeat(np.arange(days), rows_a_day)
    seconds = (first_day + day) * 86_400 + random.uniform(*hours, len(day)) * 3_600
    return pl.DataFrame(
        {
            "at": np.datetime64(START, "ms") + (seconds * 1000).astype("timedelta64[ms]"),
            "x": random.normal(random.normal(0, day_effect, days)[day]),
            "shop": random.choice(["a", "b", "c"], len(day)),
        }
    )


@pytest.mark.parametrize(("rows_today", "rows_then"), [(25, 1000), (2000, 30)])
def test_days_of_another_size_alarm_no_more(rows_today, rows_then):
    today, reference = readings(100, 100, rows_today, 1, day_effect=0.1), readings(0, 79, rows_then, 2, day_effect=0.1)
    assert np.mean(studies.alarms(today, reference, {"column": "at", "every": "1d"}, time="at")) <= 0.08


@pytest.mark.parametrize(
    ("today", "reference", "keys", "periods"),
    [
        (readings(300, 1, 50, 1), readings(0, 30, 50, 2), {}, "30 days"),
        (readings(300, 1, 50, 1, (6, 30)), readings(0, 90, 50, 2), {}, "90 days"),
        (readings(300, 1, 50, 1, (9, 17)), readings(0, 30, 50, 2, (9, 17)), {}, "30 days"),
        (readings(300, 1, 50, 1, (9, 10)), readings(0, 3, 500, 2), {}, "72 hours"),
        (readings(300, 7, 20, 1), readings(0, 285, 20, 2), {}, "40 periods of 7 days"),
        (readings(300, 7, 20, 1), readings(0, 60, 20, 2), {}, "60 days"),
        (readings(300, 7, 20, 1), readings(6, 84, 20, 2), {"period": "1w"}, "12 periods"),
    ],
)
def test_a_period_lasts_as_long_as_today(today, reference, keys, periods):
    assert f"the reference's {periods} in 'at'" in " ".join(drift(today, reference, time="at", **keys).method)


@pytest.mark.parametrize(("unit", "periods"), [(86_400, "30 values"), (1, "31 periods")])
def test_time_may_be_a_number(unit, periods):
    rows = (
        each.with_columns(pl.col("at").dt.epoch("s") // unit)
        for each in (readings(40, 1, 300, 1), readings(0, 30, 300, 2))
    )
    assert periods in " ".join(drift(*rows, time="at").method)


def test_too_few_periods_are_an_error_and_so_is_a_bound_that_they_cannot_reach():
    today = readings(40, 1, 100, 1).with_columns(pl.col("x") + 5)
    with pytest.raises(DataError, match=r"too few periods .* 5 days"):
        drift(today, readings(0, 5, 100, 2), time="at")
    assert value(drift(today, readings(0, 5, 100, 2), time="at", metrics=["psi(column=x)"]), "psi(column=x)") > 1
    with pytest.raises(DataError, match=r"could never fail: the reference has 19 periods .* needs 20\."):
        drift(today, readings(0, 19, 100, 2), time="at", gates=[ANY_COLUMN])
    (verdict,) = drift(today, readings(0, 20, 100, 2), time="at", gates=[ANY_COLUMN]).gates
    assert (verdict.status, verdict.value) == ("failed", 1 / 21)


def test_a_scrap_of_a_day_in_the_reference_hides_nothing():
    reference = pl.concat([readings(0, 1, 1, 3).with_columns(x=None), readings(1, 25, 200, 2)], how="vertical_relaxed")
    today = readings(40, 1, 200, 1).with_columns(pl.when(pl.col("shop") != "a").then("x"))
    assert value(drift(today, reference, time="at"), "drift_p") == 1 / 26


def test_a_gate_over_columns_and_slices_needs_no_more_periods_than_one_test():
    today = readings(70, 1, 600, 1, day_effect=0).with_columns(pl.when(pl.col("shop") != "a").then("x"))
    reference = readings(0, 30, 600, 2).with_columns(
        pl.when(pl.col("at") < START + timedelta(3)).then(pl.lit("new")).otherwise("shop").alias("shop")
    )
    today = pl.concat([today, today.tail(5).with_columns(shop=pl.lit("new"))])
    gate = {"metric": "drift_p(column=*)", "min": 0.05, "slices": ["shop"], "on_undefined": "skip"}
    result = drift(today, reference, time="at", gates=[gate])
    assert [(each.metric, each.slice) for each in result.gates if each.status == "failed"] == [
        ("drift_p(column=x)", {"shop": "a"})
    ]
    assert "in 3 periods" in record(result, "drift_p", shop="new").undefined


def test_a_gate_allows_for_all_its_tests_and_the_values_do_not():
    today, reference = (trips(8000, seed).with_columns(group=np.arange(8000) % 40) for seed in (3, 4))
    gate = {"metric": "drift_p(column=*)", "min": 0.05, "slices": ["group"]}
    result = drift(today, reference, columns=["distance", "stops", "carrier"], gates=[gate], metrics=[])
    smallest = min(each.value for each in result.metrics if each.slice)
    assert (smallest < 0.05, result.status) == (True, "passed")
    assert min(each.value for each in result.gates) == pytest.approx(min(120 * smallest, 1))
    assert "rows_taken_as_independent" in findings(result)


def test_joint_ranks_keep_their_level_where_periods_lack_some_tests():
    random, alarms = np.random.default_rng(0), []
    for _ in range(400):
        scores = np.where(random.random((6, 39)) < 0.6, np.nan, random.normal(size=(6, 39)))
        tests = allowing_for_their_number([Significance.ranked(random.normal(), each, None) for each in scores])
        alarms.append(min(each.p for each in tests) <= 0.05)
    assert np.mean(alarms) <= 0.08
