"""`map_groups` against the same function on all rows at once."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalflow.core.columns import ROW
from evalflow.core.workers import Threads
from evalflow.data import groups, shuffling
from evalflow.data.groups import CountedTable, map_groups
from evalflow.data.table import LazyTable
from evalflow.sources import staging

KEY = ["name", "number"]


class CountingWorkers(Threads):
    """Takes a cluster's path on this machine."""

    remote = True
    tasks = 0

    def map(self, function, calls):
        self.tasks += len(calls)
        return [function(*arguments) for arguments in calls]


def make_rows(order, count=1500, seed=0):
    random = np.random.default_rng(seed)
    group = np.minimum(random.integers(0, 150, count), 110)  # the last group spans several parts
    frame = pl.DataFrame({"group": group, "x": random.normal(size=count)}).select(
        name=pl.when(pl.col("group") % 9 > 0).then(pl.format("name {}", pl.col("group") % 9)).cast(pl.Categorical),
        number=pl.col("group") // 9,
        x="x",
        text=pl.format("a text that is not inlined {}", "x"),
    )
    together = frame.sort(KEY)
    frame = {"shuffled": frame, "together": together, "one astray": pl.concat([together[1:], together[:1]])}[order]
    return frame.with_row_index(ROW).cast({ROW: pl.Int64})


def in_parts(frame, workers, count):
    ends = [len(frame) * index // count for index in range(count + 1)]
    parts = [frame[start:stop].lazy() for start, stop in pairwise(ends)]
    return CountedTable(LazyTable(workers.map(pl.LazyFrame.lazy, [(part,) for part in parts]), workers), len(frame))


def collected(table):
    return table.ask(lambda part: part)[0]


def collapse(frame):
    return frame.group_by(KEY).agg(pl.col(ROW).first(), pl.col("text").last(), all="x")


def window(frame):
    return frame.with_columns(before=pl.col("x").shift().over(KEY))


def join(frame, other):
    return frame.join(other.group_by(KEY).agg(last=pl.col("x").last()), on=KEY, how="left", nulls_equal=True)


@pytest.fixture(params=["one portion", "in memory", "on disk", "cluster"])
def workers(request, monkeypatch):
    if request.param != "one portion":
        monkeypatch.setattr(groups, "PORTION_BYTES", 9000)
    if request.param == "on disk":
        monkeypatch.setattr(shuffling, "MEMORY_BYTES", 20_000)
        monkeypatch.setattr(staging, "IN_MEMORY_BYTES", 20_000)
    return CountingWorkers() if request.param == "cluster" else Threads()


@pytest.mark.parametrize("order", ["shuffled", "together", "one astray"])
@pytest.mark.parametrize("function", [collapse, window])
def test_the_result_is_that_of_all_rows_at_once(workers, order, function, tmp_path):
    rows = make_rows(order)
    result = map_groups(function, KEY, [in_parts(rows, workers, 11)], tmp_path)
    assert_frame_equal(collected(result), function(rows).sort(ROW))


def test_several_tables_are_dealt_alike(workers, tmp_path):
    rows = make_rows("together")
    other = make_rows("shuffled", count=90, seed=1).select(reversed(rows.columns))
    result = map_groups(join, KEY, [in_parts(rows, workers, 3), in_parts(other, workers, 2)], tmp_path)
    assert_frame_equal(collected(result), join(rows, other).sort(ROW))


def test_a_filter_may_leave_no_rows(workers, tmp_path):
    rows = make_rows("shuffled")
    table = CountedTable(in_parts(rows, workers, 3).table.filter(pl.col("x") > 99), len(rows))
    assert_frame_equal(collected(map_groups(window, KEY, [table], tmp_path)), window(rows).clear())


def test_tasks_grow_about_in_line_with_the_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "PORTION_BYTES", 1)
    monkeypatch.setattr(groups, "_MANY_PORTIONS", 1)
    tasks = {}
    for order in ("shuffled", "together"):
        workers = CountingWorkers()
        rows = make_rows(order)
        result = map_groups(collapse, KEY, [in_parts(rows, workers, 64)], tmp_path)
        tasks[order] = workers.tasks
        assert_frame_equal(collected(result), collapse(rows).sort(ROW))
    assert tasks["shuffled"] < 45 * 64  # two shuffles in one round each would take 128 for each part
    assert tasks["together"] <= 6 * 64
