"""The commands of docs/monitoring.md, run on the bundled flights."""

import shlex
from datetime import UTC, date, datetime, timedelta

import polars as pl

import evalflow
from tests.helpers import ROOT
from tests.project import evalflow_process
from tests.test_docs import blocks

GUIDE = ROOT / "docs" / "monitoring.md"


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

    commands = [shlex.split(line, comments=True) for block in blocks(GUIDE, "sh") for line in block.splitlines()]
    finished = [evalflow_process(*command[1:]) for command in commands]
    assert [each.returncode for each in finished] == [0, 0, 1], [each.stdout + each.stderr for each in finished]
    (notice,) = webhook.received
    (promised,) = blocks(GUIDE, "text")
    assert f"{notice['title']}\n{notice['message']}".replace("\r", "").startswith(promised)
    assert "Alarm for the live data" in (tmp_path / "reports/index.html").read_text(encoding="utf-8")


def test_the_example_alarms_as_its_comment_says():
    result = evalflow.run(ROOT / "configs/monitoring.yaml", vars={"unit": 1.609}, run_date="2013-12-04")
    assert [each.metric for each in result.evaluations[0].gates if each.status != "passed"] == ["drift_p"]
    assert "What changed: distance" in result.evaluations[0].gates[0].message
