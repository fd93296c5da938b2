"""A schedule waits for late data, and records one run however many tries it takes."""

import os
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import evalflow
from evalflow.config.loader import Overrides, load, load_part
from evalflow.errors import DataError, NotArrivedError
from evalflow.history import History
from evalflow.schedule import waiting
from tests.project import CONFIG, project, stored, write_data
from tests.schedule.test_scheduler import once, service, wait_for


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def retrying(for_minutes, every_minutes=0.001):
    return f'schedule: {{cron: "0 0 1 1 *", retry: {{every_minutes: {every_minutes}, for_minutes: {for_minutes}}}}}\n'


def statuses():
    loaded = load_part(
        "churn.yaml", ["history"], Overrides(default_history=Path("out/churn/history.sqlite").absolute())
    )
    return [each.status for each in History(loaded).runs()]


def pages(tmp_path):
    return [(tmp_path / each).read_text(encoding="utf-8") for each in ("out/index.html", "out/churn/index.html")]


def test_a_late_file_gives_one_run_and_one_notice(tmp_path, webhook):
    project(tmp_path, top=f"{retrying(5)}notify: {{url: '{webhook.url}', when: always}}")
    (tmp_path / "data.csv").unlink()
    with service("churn.yaml", "--once") as process:
        wait_for(process, "WAITING")
        assert all("Waiting for data until" in page and "no data file" in page for page in pages(tmp_path))
        write_data(tmp_path / "next.csv").rename(tmp_path / "data.csv")
        assert process.wait() == 0
    assert (statuses(), [each["title"] for each in webhook.received]) == (["passed"], ["PASSED: churn"])
    assert not any("Waiting" in page for page in pages(tmp_path))


def test_a_stale_file_is_waited_for_and_then_fails_once(tmp_path, webhook):
    text = CONFIG.replace("    slices: [region]", "    time: day").replace("data.csv", "old.csv")
    project(tmp_path, text, top=f"{retrying(5, 5)}notify: {webhook.url}", gate="{metric: age_days, max: 1}")
    pl.read_csv("data.csv").with_columns(day=date(2001, 1, 1)).write_csv("old.csv")
    with service("churn.yaml", "--once") as process:
        wait_for(process, "WAITING")
        assert "WAITING" in once().stdout  # a second call from cron leaves the waiting to the first
        process.terminate()
        assert process.wait(timeout=60) == 3
    assert webhook.received == []

    file = tmp_path / "out/churn/.waiting.json"
    wait = waiting.Wait.model_validate_json(file.read_bytes())
    file.write_text(wait.model_copy(update={"until": datetime.now(UTC) - timedelta(seconds=1)}).model_dump_json())
    assert once().returncode == 1
    assert (statuses(), len(webhook.received)) == (["failed"], 1)
    assert webhook.received[0]["message"].startswith("Alarm for candidate: the gate failed, on age_days.")


def test_data_that_never_comes_is_one_error_and_other_errors_do_not_wait(tmp_path):
    project(tmp_path, top=retrying(0.02))
    (tmp_path / "data.csv").write_text("id,y,old,new,region\n")
    finished = once()
    assert (finished.returncode, finished.stdout.count(" ERROR: "), statuses()) == (3, 1, ["error"])

    (tmp_path / "out/churn/.last-tick").unlink()
    project(tmp_path, CONFIG.replace("target: y", "target: z"), top=retrying(60))
    assert "WAITING" not in once().stdout
    assert "no column 'z'" in stored(tmp_path / "out/churn/latest")["error"]


@pytest.mark.parametrize(
    ("name", "damage", "is_late"),
    [
        ("data.csv", lambda whole: b"", True),
        ("data.csv", lambda whole: whole[:-9], True),
        ("data.csv", lambda whole: whole.replace(b"\n3,", b"\n"), False),
        ("data.parquet", lambda whole: whole[:-9], True),
        ("data.jsonl", lambda whole: whole[:-9], True),
    ],
)
def test_a_half_written_file_is_late_and_a_wrong_one_is_not(name, damage, is_late, tmp_path):
    config = project(tmp_path, CONFIG.replace("data.csv", name))
    rows = pl.read_csv("data.csv")
    rows.write_parquet("data.parquet"), rows.write_ndjson("data.jsonl")
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(DataError) as raised:
        evalflow.run(config)
    assert isinstance(raised.value, NotArrivedError) == is_late


def test_a_file_that_still_grows_is_late(tmp_path, monkeypatch):
    loaded, _ = load(project(tmp_path))
    monkeypatch.setattr(waiting, "_QUIET_SECONDS", 1000)
    monkeypatch.setattr(time, "sleep", lambda _seconds: None)
    waiting.refuse_growing_files(loaded)
    monkeypatch.setattr(time, "sleep", lambda _seconds: os.utime("data.csv", (0, 0)))
    with pytest.raises(NotArrivedError, match="still being written"):
        waiting.refuse_growing_files(loaded)
