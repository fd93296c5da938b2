import re
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from evalflow.core.report_files import FILES
from tests.project import command, evalflow_process, project, stored, write_data

YEARLY = 'schedule: {cron: "0 0 1 1 *", timezone: Pacific/Kiritimati}\n'
# A plugin's code runs as its config is loaded. This one acts only in a worker.
PLUGIN = """\
import multiprocessing, os, pathlib, time
import evalflow
if multiprocessing.parent_process():
    pathlib.Path("started").touch()
    {}
one = evalflow.metric("binary", name="one")(lambda data: 1)
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def service(*arguments):
    with subprocess.Popen(command("schedule", *arguments, "-o", "out"), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(process, word):
    assert any(f" {word}: " in line for line in process.stdout)


def once(*arguments):
    return evalflow_process("schedule", "churn.yaml", *arguments, "--once", "-o", "out")


def dated(tmp_path):
    return sorted((tmp_path / "out/churn").glob("2*"))


def with_plugin(tmp_path, action, top=YEARLY):
    (tmp_path / "plugin.py").write_text(PLUGIN.format(action))
    project(tmp_path, top=f"{top}plugins: plugin.py")


def test_successive_reports_a_missing_file_and_a_notice(tmp_path, webhook):
    project(tmp_path, top=f'schedule: "* * * * * *"\nnotify: {webhook.url}')
    with service("churn.yaml") as process:
        wait_for(process, "PASSED")
        (tmp_path / "data.csv").unlink()
        wait_for(process, "ERROR")
        write_data(tmp_path / "next.csv", wrong=10).rename(tmp_path / "data.csv")
        wait_for(process, "FAILED")
        process.terminate()
        assert process.wait() == 0
    folders = dated(tmp_path)
    assert list(dict.fromkeys(stored(each)["status"] for each in folders)) == ["passed", "error", "failed"]
    assert list(dict.fromkeys(each["title"] for each in webhook.received)) == ["ERROR: churn", "FAILED: churn"]
    for name in FILES:
        assert (tmp_path / "out/churn/latest" / name).read_bytes() == (folders[-1] / name).read_bytes()
    page = (tmp_path / "out/churn/index.html").read_text(encoding="utf-8")
    assert re.findall(r'href="(2[^/]*)/report.html"', page) == [each.name for each in reversed(folders)]
    assert 'href="churn/index.html"' in (tmp_path / "out/index.html").read_text(encoding="utf-8")


def test_once_catches_up_with_one_run_and_deletes_only_when_asked(tmp_path):
    year = datetime.now(ZoneInfo("Pacific/Kiritimati")).year
    project(tmp_path, top=YEARLY, wrong=10)
    for name in ("2001-01-01T000000+1400", "2002-01-01T000000+1400", "2003 notes"):
        (tmp_path / "out/churn" / name).mkdir(parents=True)
    state = tmp_path / "out/churn/.last-tick"
    state.write_text(datetime(2002, 1, 1, tzinfo=UTC).isoformat())
    assert (once().returncode, once().returncode, len(dated(tmp_path))) == (1, 0, 4)
    assert stored(dated(tmp_path)[-1])["provenance"]["run_date"] == f"{year}-01-01"
    project(tmp_path, top=YEARLY.replace("}", ", keep: 2}"))
    state.unlink()
    assert once().returncode == 0
    assert [each.name[:5] for each in dated(tmp_path)] == ["2002-", "2003 ", f"{year}-"]


@pytest.mark.parametrize(
    ("action", "limit", "words"),
    [("os.kill(os.getpid(), 9)", "", "crashed (signal 9"), ("time.sleep(60)", ", timeout_minutes: 0.02", "stopped")],
)
def test_a_crashed_or_hung_run_is_recorded(tmp_path, webhook, action, limit, words):
    with_plugin(tmp_path, action, YEARLY.replace("}", limit + "}") + f"notify: {webhook.url}\n")
    assert once().returncode == 3
    assert words in stored(tmp_path / "out/churn/latest")["error"]
    assert words in (tmp_path / "out/churn/index.html").read_text(encoding="utf-8")
    assert [words in notice["message"] for notice in webhook.received] == [True]


def test_runs_never_overlap_and_an_interrupted_one_is_made_again(tmp_path):
    with_plugin(tmp_path, "time.sleep(60)")
    with service("churn.yaml") as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.02)
        assert "SKIPPED" in once().stdout
        process.terminate()
        assert process.wait() == 0
    assert "interrupted" in stored(tmp_path / "out/churn/latest")["error"]
    project(tmp_path, top=YEARLY)
    assert (once().returncode, stored(tmp_path / "out/churn/latest")["status"]) == (0, "passed")


def test_a_broken_config_stops_a_service_and_is_recorded_under_cron(tmp_path):
    project(tmp_path, top=YEARLY, gate="{metric: accuracy, min: 80}")
    assert evalflow_process("schedule", "churn.yaml").returncode == 2
    assert (once().returncode, stored(tmp_path / "out/churn/latest")["status"]) == (2, "error")


def test_each_config_and_set_of_variables_has_its_own_folder(tmp_path):
    project(tmp_path, top=f"{YEARLY}vars: {{region: eu}}")
    (tmp_path / "other.yaml").write_text((tmp_path / "churn.yaml").read_text())
    assert [once("other.yaml").returncode, once("--var", "region=us").returncode] == [0, 0]
    results = [stored(each) for each in (tmp_path / "out").glob("*/latest")]
    runs = sorted((each["name"], each["provenance"]["vars"]["region"]) for each in results)
    assert runs == [("churn", "eu"), ("churn", "us"), ("other", "eu")]
    assert "same name" in once("churn.yaml").stderr


def test_an_error_of_several_lines_is_one_line_in_the_indexes(tmp_path):
    with_plugin(tmp_path, r"raise ValueError('first\nsecond')")
    assert once().returncode == 3
    for index in ("out/index.html", "out/churn/index.html"):
        assert "first second" in (tmp_path / index).read_text(encoding="utf-8")
