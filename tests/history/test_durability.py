"""Kills, concurrent runs and a full disk. EVALFLOW_KILLS=200 gives the long form."""

import os
import random
import resource
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import date, timedelta
from xml.etree import ElementTree

import pytest

import evalflow
from evalflow.config.loader import load
from evalflow.core.report_files import FILES
from evalflow.history import History
from evalflow.reports import render_markdown
from tests.project import command, evalflow_process, project

KILLS = int(os.environ.get("EVALFLOW_KILLS", "4"))


@pytest.fixture
def config(tmp_path):
    return project(tmp_path, top="history: history.sqlite")


def day(number):
    return str(date(2030, 1, 1) + timedelta(days=number))


def start(config, number):
    return subprocess.Popen(command("run", config, "-q", "-o", config.parent / "out", "--run-date", day(number)))


def sound_runs(config):
    """The status by run date, after checking that every run in the history is whole."""
    history = History(load(config)[0])
    runs = history.runs()
    values = [point.run for point in history.values("accuracy")]
    for run in runs:
        assert history.record(run.run).status == run.status
        assert values.count(run.run) == (0 if run.status == "error" else 2)
    with closing(sqlite3.connect(history.file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return {run.run_date: run.status for run in runs}


def assert_whole_reports(folder):
    texts = {name: (folder / name).read_text(encoding="utf-8") for name in FILES if (folder / name).exists()}
    if "results.json" in texts:
        result = evalflow.Result.from_json(texts["results.json"])
        last_word = render_markdown(result).split()[-1]
        assert texts.get("report.md", last_word).split()[-1] == last_word
    assert texts.get("report.html", "</html>").rstrip().endswith("</html>")
    assert ElementTree.fromstring(texts.get("junit.xml", "<testsuites/>")).tag == "testsuites"


def last_written(file):
    with suppress(FileNotFoundError):
        return file.stat().st_mtime_ns
    return None


def test_runs_killed_at_random_moments(config):
    chance, began = random.Random(0), time.monotonic()
    assert start(config, 0).wait() == 0
    whole_run, completed, moments = time.monotonic() - began, {day(0)}, Counter()
    journal = config.with_name("history.sqlite-journal")
    for number in range(1, KILLS + 1):
        left_over, process = last_written(journal), start(config, number)
        if number % 2:  # half of the kills aim at the transaction and at the writing of reports that follows it
            while process.poll() is None and last_written(journal) in (None, left_over):
                time.sleep(0.0002)
            time.sleep(0.1 * chance.random() ** 4)
        else:
            time.sleep(chance.uniform(0, 1.2 * whole_run))
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        was_writing, runs = last_written(journal) not in (None, left_over), sound_runs(config)
        if process.returncode == 0:
            completed.add(day(number))
        else:
            moments["during" if was_writing else "after" if day(number) in runs else "before"] += 1
        assert completed <= runs.keys()
        assert_whole_reports(config.parent / "out")
    print(f"Kills, by their moment against the transaction: {dict(moments)}")
    assert start(config, -1).wait() == 0
    assert set(sound_runs(config).values()) == {"passed"}


def test_a_killed_run_leaves_no_earlier_verdict(config):
    out = config.parent / "out"
    assert evalflow.run(config, output=out).status == "passed"
    config.with_name("fatal.py").write_text("import os, signal\nos.kill(os.getpid(), signal.SIGKILL)\n")
    config.write_text(f"{config.read_text()}\nplugins: [fatal.py]\n")
    assert start(config, 1).wait() == -signal.SIGKILL
    assert_whole_reports(out)
    assert evalflow.Result.load(out / "results.json").status == "error"
    assert all("has not finished" in (out / name).read_text(encoding="utf-8") for name in FILES)


def test_eight_runs_at_once_on_a_new_history(config):
    assert [process.wait() for process in [start(config, number) for number in range(8)]] == [0] * 8
    assert sound_runs(config) == {day(number): "passed" for number in range(8)}
    assert_whole_reports(config.parent / "out")


@pytest.mark.parametrize("room", [0, 12_000])
def test_a_full_disk(config, room):
    out = config.parent / "out"
    evalflow.run(config, output=out, run_date=day(0))
    ended = evalflow_process(
        *("run", config, "-o", out, "--run-date", day(1)),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (ended.returncode, "Traceback" in ended.stderr, "unexpectedly" in ended.stderr) == (3, False, False)
    assert sound_runs(config) == {day(0): "passed"}
    assert_whole_reports(out)
    assert not any(b"may ship" in file.read_bytes() or b'"passed"' in file.read_bytes() for file in out.iterdir())
    assert evalflow.run(config, output=out).status == "passed"
