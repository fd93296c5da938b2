"""A scheduled config that stops loading is recorded, notified by the last good one, and shown."""

import json
import re
import stat
from multiprocessing.connection import Connection

import pytest

from evalflow.cli import execute
from tests.project import evalflow_process, project, stored
from tests.schedule.test_scheduler import YEARLY, dated, once, service, wait_for

BREAKS = {
    "syntax": lambda file: file.write_text(file.read_text() + "\nreport: [oops"),
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_text(""),
    "cut short": lambda file: file.write_text(file.read_text()[:60]),
    "seems renamed": lambda file: file.write_text(f"{YEARLY}name: chu"),
    "schedule": lambda file: file.write_text(file.read_text().replace("0 0 1 1 *", "yearly")),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verdict_on(page):
    return re.search(r"Passed|Failed|Error", page.read_text(encoding="utf-8").partition("<h1>")[2])[0]


@pytest.mark.parametrize("kind", BREAKS)
def test_under_cron(tmp_path, webhook, capsys, kind):
    top = f"{YEARLY}history: kept.sqlite\nnotify: {webhook.url}\n"
    config = project(tmp_path, top=top)
    assert once().returncode == 0
    BREAKS[kind](config)
    assert (once().returncode, once().returncode) == (2, 2)
    assert [notice["title"] for notice in webhook.received] == ["ERROR: churn"]
    assert stored(tmp_path / "out/churn/latest")["status"] == "error"
    assert verdict_on(tmp_path / "out/index.html") == verdict_on(tmp_path / "out/churn/index.html") == "Error"
    execute(["history", str(project(tmp_path, top=top)), "--json"])
    assert [run["status"] for run in json.loads(capsys.readouterr().out)] == ["error", "passed"]


def test_every_tick_of_a_broken_config_is_recorded_and_other_configs_run(tmp_path, webhook):
    config = project(tmp_path, top=f"{YEARLY}notify: {webhook.url}\n")
    assert once().returncode == 0
    config.rename("other.yaml")
    for notices in (1, 2):
        (tmp_path / "out/churn/.last-tick").unlink()
        assert once("other.yaml", "never-there.yaml").returncode == 2
        assert len(webhook.received) == notices
    assert stored(tmp_path / "out/other/latest")["status"] == "passed"


@pytest.mark.parametrize("kind", ["syntax", "deleted"])
def test_in_a_service_that_can_store_nothing_in_private(tmp_path, monkeypatch, webhook, kind):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "data.csv"))
    top = f'schedule: "* * * * * *"\nhistory: kept.sqlite\nnotify: {{url: "{webhook.url}", when: changed}}\n'
    config = project(tmp_path, top=top)
    with service("churn.yaml") as process:
        wait_for(process, "PASSED")
        BREAKS[kind](config)
        wait_for(process, "ERROR")
        assert verdict_on(tmp_path / "out/index.html") == "Error"
        project(tmp_path, top=top)
        wait_for(process, "PASSED")
    assert [notice["title"] for notice in webhook.received] == ["ERROR: churn", "PASSED: churn"]


def test_a_service_that_cannot_start_says_so(tmp_path, webhook):
    config = project(tmp_path, top=f"{YEARLY}notify: {webhook.url}\n")
    once()
    BREAKS["syntax"](config)
    assert evalflow_process("schedule", "churn.yaml", "-o", "out").returncode == 2
    assert (len(webhook.received), verdict_on(tmp_path / "out/index.html")) == (1, "Error")


def test_a_url_from_the_environment_is_never_stored(tmp_path, monkeypatch, webhook, state_folder):
    monkeypatch.setenv("ALERT_URL", webhook.url)
    config = project(tmp_path, top=YEARLY + 'notify: "{{ env.ALERT_URL }}"')
    once()
    config.unlink()
    once()
    assert (len(webhook.received), len(dated(tmp_path)), list(state_folder.iterdir())) == (1, 2, [])
    assert not any(b"t0ps3cret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_literal_url_is_kept_from_the_site_and_from_other_users(tmp_path, webhook, state_folder):
    variables = f"vars: {{password: unrelated, a: '{webhook.url}', b: '{{{{ a }}}}'}}"
    config = project(tmp_path, top=f"{YEARLY}{variables}\nnotify: '{{{{ b }}}}'")
    once()
    config.unlink()
    once()
    (private,) = state_folder.rglob("*.json")
    assert (len(webhook.received), "unrelated" in private.read_text()) == (1, False)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert not any(b"t0ps3cret" in file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file())


def test_a_dead_workers_pipe_may_raise_in_poll_as_on_windows(tmp_path, monkeypatch):
    poll = Connection.poll
    failures = [BrokenPipeError()]

    def poll_as_on_windows(connection):
        if (is_ready := poll(connection)) and failures:
            raise failures.pop()
        return is_ready

    monkeypatch.setattr(Connection, "poll", poll_as_on_windows)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # this process keeps its own handlers
    (tmp_path / "plugin.py").write_text("import os\nos._exit(7)")
    project(tmp_path, top=f"{YEARLY}plugins: plugin.py")
    assert execute(["schedule", "churn.yaml", "--once", "-o", "out"]) == 3
    assert "crashed (exit code 7)" in stored(tmp_path / "out/churn/latest")["error"]
