"""A row, its verdict and its link are one run, whatever is run by hand beside the schedule."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import unquote

import pytest

import evalflow
from tests.project import CONFIG, project, stored
from tests.schedule.test_scheduler import dated, once

TOP = 'schedule: "0 0 1 1 *"\nhistory: kept.sqlite\n'
OTHER = "  other: {task: binary, target: y, models: {m: new}, metrics: [f1], gates: [{metric: f1, min: 0.1}]}\n"
YEAR = datetime.now(UTC).year
TICK, LATER, EARLIER = f"{YEAR}-01-01", f"{YEAR + 1}-06-01", f"{YEAR - 1}-06-01"
WRONG = {"passed": 4, "failed": 10}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(page):
    """The verdict and the run date of each row, and the folder that it links to, if any."""
    rows = re.findall(r"<tr><td>.*", page.read_text(encoding="utf-8"))
    links = [re.search(r'href="([^"]*)/report.html"', row) for row in rows]
    return [
        (re.search("Passed|Failed|Error", row)[0].lower(), re.search(r">(\d{4}-\d\d-\d\d)<", row)[1], link and link[1])
        for row, link in zip(rows, links, strict=True)
    ]


def checked_rows(page):
    rows = rows_of(page)
    for status, day, folder in rows:
        if folder:
            result = stored(page.parent / unquote(folder))
            assert (result["status"], result["provenance"]["run_date"]) == (status, day)
    return [row[:2] for row in rows]


@pytest.mark.parametrize(
    ("tick", "by_hand", "options", "shown"),
    [
        ("failed", "passed", {"run_date": LATER}, ("failed", TICK)),
        ("failed", "passed", {"run_date": TICK}, ("passed", TICK)),
        ("failed", "passed", {"run_date": TICK, "only": "other"}, ("failed", TICK)),
        ("passed", "failed", {"run_date": TICK}, ("failed", TICK)),
        ("passed", "failed", {"run_date": TICK, "only": "release"}, ("failed", TICK)),
        ("passed", "failed", {"run_date": LATER}, ("failed", LATER)),
        ("passed", "failed", {"run_date": EARLIER, "output": "elsewhere/latest"}, ("passed", TICK)),
        ("passed", "failed", {"run_date": EARLIER, "output": "out/churn/latest"}, ("passed", TICK)),
        ("passed", "failed", {"run_date": EARLIER, "output": f"elsewhere/{TICK}T000000Z"}, ("passed", TICK)),
    ],
)
def test_a_run_by_hand_after_the_tick(tmp_path, tick, by_hand, options, shown):
    project(tmp_path, CONFIG + OTHER, top=TOP, wrong=WRONG[tick])
    once()
    evalflow.run(project(tmp_path, CONFIG + OTHER, top=TOP, wrong=WRONG[by_hand]), **options)
    assert "Nothing is due" in once().stdout
    assert checked_rows(tmp_path / "out/index.html") == [shown]
    assert sorted(checked_rows(tmp_path / "out/churn/index.html")) == sorted(
        [(tick, TICK), (by_hand, options["run_date"])]
    )
    assert (tick, TICK, dated(tmp_path)[0].name) in rows_of(tmp_path / "out/churn/index.html")


def test_a_run_by_hand_with_a_later_date_before_the_tick(tmp_path):
    evalflow.run(project(tmp_path, top=TOP), run_date=LATER)
    project(tmp_path, top=TOP, wrong=10)
    assert once().returncode == 1
    assert checked_rows(tmp_path / "out/index.html") == [("failed", TICK)]
    assert checked_rows(tmp_path / "out/churn/index.html") == [("passed", LATER), ("failed", TICK)]


def test_a_backfill_into_the_site_is_linked(tmp_path):
    config = project(tmp_path, top=TOP)
    once()
    evalflow.run(config, run_date=EARLIER, output="out/churn/back fill")
    once()
    assert rows_of(tmp_path / "out/churn/index.html")[1] == ("passed", EARLIER, "back%20fill")


def test_a_tick_that_the_history_could_not_keep_is_shown(tmp_path):
    evalflow.run(project(tmp_path, top=TOP), run_date=EARLIER)
    with closing(sqlite3.connect("kept.sqlite")) as database:
        database.execute("CREATE TRIGGER no_room BEFORE INSERT ON runs BEGIN SELECT RAISE(ABORT, 'no room'); END")
    assert once().returncode == 3
    assert checked_rows(tmp_path / "out/index.html") == [("error", TICK)]


def test_a_history_that_cannot_be_read_leaves_no_verdict_standing(tmp_path):
    project(tmp_path, top=TOP)
    once()
    (tmp_path / "kept.sqlite").write_text("something else")
    once()
    assert [status for status, _ in checked_rows(tmp_path / "out/index.html")] == ["error"]
