"""One table gives one result from every source, with a filter, derived columns and periods.

SQLite and Python's own datetime prepare the rows that the config describes. Those rows, evaluated with no filter and no
derived column, give the result that each source must match, for every task and every metric in the registry.
"""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.plugins.registry import Registry
from tests.metrics.test_laws import ids_of
from tests.sources.tables import SOURCES, ask_sqlite, save

ROWS = 240
ZONE = "America/New_York"  # its clocks go back on 1 November 2026, so a month ends beside the change

# Each is true of most rows. They overflow, wrap or round if a source's narrow types are used as they are.
CONDITIONS = [
    "age * 12 >= 120",
    "visits - returns > -150",
    "pct / 100.0 <= 0.7 OR pct > 80",
    "1.0 * returns / visits < 9",
    "share * 100 >= 7",
    "share NOT IN (0.7, 0.1) AND region <> 'west'",
    "region IS NULL OR age BETWEEN 5 AND 110",
]
COLUMNS = {
    "p": "pct / 100.0",
    "rest": "(1 - pct / 100.0) * share",
    "other": "(1 - pct / 100.0) * (1 - share)",
    "mean": "1.0 * visits * age / 1000 + share",
    "low": "1.0 * visits * age / 1000 - 2",
    "high": "1.0 * visits * age / 1000 + 4",
    "amount": "returns * 3 + age",
    "w": "1 + PERCENT_RANK() OVER (ORDER BY visits)",
    "band": "CASE WHEN age * 2 > 130 THEN 'old' ELSE 'young' END",
}
INTERVAL = {"prediction": "mean", "lower": "low", "upper": "high", "level": 0.8, "n_features": 2}
NUMBERS = {"target": "count", "models": {"m": INTERVAL}}
PROBABILITIES = {"probabilities": {"a": "p", "b": "rest", "c": "other"}}
# A new task needs an entry.
SETTINGS = {
    "regression": NUMBERS | {"weight": "w"},
    "count": NUMBERS,
    "forecast": NUMBERS | {"time": "at"},
    "series": {"target": "mean", "time": "at"},
    "binary": {"target": "bought", "models": {"m": "p", "stored": "share"}, "threshold": 0.7, "weight": "w"},
    "multiclass": {"target": "class", "models": {"m": PROBABILITIES}, "weight": "w"},
    "multilabel": {"target": "class", "models": {"m": PROBABILITIES}, "threshold": 0.25, "weight": "w"},
    "ranking": {"target": "bought", "query": ["band", "pct"], "models": {"m": "mean"}, "slices": ["band"]},
    "drift": {"dataset": "d", "reference": "r", "columns": ["age", "p", "amount", "region"], "weight": "w"},
    "scores": {
        "scores": {"p": "lower", "graded": "lower", "passed": "higher"},
        "models": {"m": {"scores": {"p": "mean", "graded": "count", "passed": "bought"}}},
        "cluster": "pct",
    },
    "path": {"models": {"m": {"paths": {"mean": ["p"], "count": ["mean"]}}}},
}


def make_table(random):
    """Rows are three hours apart, but for a few around the repeated hour; they are saved in a random order."""
    change = datetime(2026, 11, 1, 6, tzinfo=UTC)
    hours = [3 * step for step in range(-ROWS // 2 + 3, ROWS // 2 - 3)] + [-0.75, -0.5, -0.25, 0.25, 0.5, 0.75]
    age = random.integers(1, 120, ROWS)
    visits = random.integers(0, 250, ROWS)
    pct = random.choice([7, 10, 35, 57, 70, 85], ROWS)
    table = pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "at": [change + timedelta(hours=float(each)) for each in random.permutation(hours)],
            "age": age,
            "visits": visits,
            "returns": random.integers(0, 250, ROWS),
            "pct": pct,
            "share": random.choice([0.05, 0.07, 0.1, 0.3, 0.57, 0.7, 0.9], ROWS),
            "region": [random.choice(["east", "west", "north", "south", None]) for _ in range(ROWS)],
            "bought": random.random(ROWS) < pct / 100,
            "count": random.poisson(visits * age / 1000) + 1,
            "class": random.choice(["a", "b", "c"], ROWS),
        }
    )
    return table.with_columns(pl.col("at").dt.convert_time_zone(ZONE))


def prepared(table, condition):
    """The rows that pass, with the derived columns, the month on the local clock, and the time in UTC."""
    derived = ", ".join(COLUMNS.values())
    rows = ask_sqlite(table, f"SELECT id, {derived} FROM t WHERE {condition} ORDER BY id")
    found = table.join(pl.DataFrame(rows, ["id", *COLUMNS], orient="row"), on="id", maintain_order="left")
    instants = found["at"].to_list()
    return found.with_columns(
        month=pl.Series([each.astimezone(ZoneInfo(ZONE)).replace(tzinfo=None) for each in instants]),
        at=pl.Series([each.astimezone(UTC).replace(tzinfo=None) for each in instants]),
    )


def measured(task, keys, frame, period):
    """Every value and interval that is defined, by metric, model and slice."""
    evaluation = {"task": task, "id": "id", **SETTINGS[task]}
    if task != "path":
        evaluation = {
            "metrics": ids_of(task, None),
            "slices": ["band", {"column": period, "every": "1mo"}],
        } | evaluation
    config = {"name": "law", "datasets": {"d": keys}, "evaluations": {"e": evaluation}}
    data = {} if frame is None else {"d": frame}
    if "reference" in evaluation:
        data["r"] = prepared(make_table(np.random.default_rng(0)), "age > 0")
    (result,) = evalflow.run(config, data=data).evaluations
    return {
        (each.metric, each.model, *each.slice.values(), part): getattr(each, part)
        for each in result.metrics
        for part in ("value", "low", "high")
        if getattr(each, part) is not None
    }


@cache
def case(task):
    """Each task has its own table and its own three conditions."""
    random = np.random.default_rng(list(task.encode()))
    table = make_table(random)
    condition = " AND ".join(f"({each})" for each in random.choice(CONDITIONS, 3, replace=False))
    return table, condition, measured(task, {}, prepared(table, condition), "month")


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("task", list(Registry().tasks))
def test_one_table_gives_one_result(task, source, tmp_path):
    table, condition, expected = case(task)
    keys, frame = save(table, source, tmp_path)
    found = measured(task, keys | {"filter": condition, "columns": COLUMNS}, frame, "at")
    assert len(expected) > 10
    # A column that is stored as Float32, and is used as it is, differs in its eighth digit.
    is_narrow = source == "parquet" and task == "binary"
    assert found == pytest.approx(expected, rel=1e-5 if is_narrow else 1e-9, abs=1e-6 if is_narrow else 1e-11)
