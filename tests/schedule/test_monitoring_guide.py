"""The monitoring guide's part on one's own files, run on the bundled flights. test_guides.py runs the rest."""

import shlex
from datetime import UTC, date, datetime, timedelta

import polars as pl

from tests.helpers import ROOT
from tests.project import evalflow_process
from tests.test_docs import blocks

GUIDE = ROOT / "docs" / "guides" / "monitor-a-live-model.md"


def test_from_two_files_to_a_notice(tmp_path, monkeypatch, webhook):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALERT_URL", webhook.url)
    flights = pl.read_parquet(ROOT / "configs/data/flights.parquet").drop("arr_delay", "p_champion")
    flights = flights.rename({"p_candidate": "score"})
    flights.filter(pl.col("date") < date(2013, 12, 1)).write_parquet("reference.parquet")
    sound = flights.filter(pl.col("date") >= date(2013, 12, 3)).head(100).drop("late")
    broken = sound.with_columns(pl.when(pl.int_range(100) >= 30).then("distance"))
    today = datetime.now(UTC).date()
    days = {date(2030, 1, 14): sound} | {today - timedelta(ago): broken for ago in range(3)}
    (tmp_path / "scored").mkdir()
    for day, rows in days.items():
        rows.with_columns(date=day).write_csv(f"scored/{day}.csv")
    (tmp_path / "monitor.yaml").write_text(*blocks(GUIDE, "yaml"))

    commands = [shlex.split(line, comments=True) for line in blocks(GUIDE, "sh")[-1].splitlines()]
    finished = [evalflow_process(*command[1:]) for command in commands]
    assert [each.returncode for each in finished] == [0, 0, 1], [each.stdout + each.stderr for each in finished]
    (notice,) = webhook.received
    promised = blocks(GUIDE, "text")[-1]
    assert f"{notice['title']}\n{notice['message']}".replace("\r", "").startswith(promised)
    assert "Alarm for the live data" in (tmp_path / "reports/index.html").read_text(encoding="utf-8")
