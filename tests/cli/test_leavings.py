"""What runs leave behind when they meet each other, or are killed."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import evalflow
from evalflow.core.report_files import FILES
from evalflow.reports import write_reports
from tests.project import CONFIG, command, evalflow_process, project

# With no memory to spare, the rows have gone to disk before the metric hangs.
HANGS = """\
import pathlib, time
import evalflow
from evalflow.sources import staging
staging.IN_MEMORY_BYTES = 0

@evalflow.array_metric("binary")
def hangs(target, score):
    pathlib.Path("hanging").touch()
    time.sleep(120)
"""


def test_a_failed_result_is_false(tmp_path):
    assert evalflow.run(project(tmp_path))
    assert evalflow.run(project(tmp_path, CONFIG.partition("    gates:")[0]))
    assert not evalflow.run(project(tmp_path, wrong=10))
    assert not evalflow.Result(name="stored", status="error")


def test_two_runs_into_one_folder_leave_the_files_of_one(tmp_path, monkeypatch):
    first = evalflow.run(project(tmp_path, top="name: first"))
    second = evalflow.run(project(tmp_path, top="name: second", wrong=10))
    replace = Path.replace
    others = []

    def replace_and_let_the_other_in(draft, path):
        replace(draft, path)
        if not others:
            others.append(pool.submit(write_reports, second, tmp_path / "out"))
            with suppress(TimeoutError):  # it must wait its turn
                others[0].result(timeout=1)

    monkeypatch.setattr(Path, "replace", replace_and_let_the_other_in)
    with ThreadPoolExecutor() as pool:
        write_reports(first, tmp_path / "out")
    monkeypatch.undo()
    write_reports(second, tmp_path / "alone")
    for name in FILES:
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plugin.py").write_text(HANGS)
    top = "plugins: plugin.py\nschedule: {cron: '0 0 1 1 *', timeout_minutes: 0.1}"
    project(tmp_path, CONFIG.replace("[accuracy]", "[hangs]"), top=top)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_a_killed_run_leaves_nothing_in_the_temporary_folder(temporary):
    with subprocess.Popen(command("run", "churn.yaml")) as process:
        while not Path("hanging").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert list(temporary.iterdir()) == []


def test_a_run_that_is_stopped_for_its_time_leaves_nothing_there(temporary):
    assert "was stopped" in evalflow_process("schedule", "churn.yaml", "--once").stdout
    assert list(temporary.iterdir()) == []
