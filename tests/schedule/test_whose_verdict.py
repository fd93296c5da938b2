"""The site shows a pass only for the scheduled config itself, on its own data, and only while it is current."""

import json
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
import yaml

import evalflow
from evalflow.errors import ConfigError
from evalflow.schedule.job import Job
from evalflow.schedule.site import renew_site
from tests.project import CONFIG, evalflow_process, project, write_data
from tests.schedule.test_scheduler import once
from tests.schedule.test_site import TICK, TOP, checked_rows

OUT = Path("out")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def project_in(folder, text=CONFIG, **options):
    Path(folder).mkdir(parents=True, exist_ok=True)
    return project(Path(folder), text, **{"top": TOP, **options})


def git(folder, line):
    settings = "-c user.name=test -c user.email=test@example.org -c commit.gpgsign=false"
    subprocess.run(["git", *settings.split(), *line.split()], cwd=folder, check=True, capture_output=True)


def committed(folder):
    for step in ("init -q", "add .", f"commit -q -m {folder}"):
        git(folder, step)


def overview():
    """Each row's text, by its folder."""
    rows = [line for line in (OUT / "index.html").read_text(encoding="utf-8").splitlines() if "<tr><td>" in line]
    return {row.split('"')[1].partition("/")[0]: row for row in rows}


def test_a_second_config_of_one_name_is_refused():
    calls = [
        evalflow_process("schedule", project_in(folder, wrong=wrong), "--once", "-o", OUT)
        for folder, wrong in (("churn", 4), ("fraud", 10), ("churn", 4))
    ]
    assert [call.returncode for call in calls] == [0, 2, 0]
    assert "`name:`" in calls[1].stderr
    project_in("churn", top=f"{TOP}name: renamed")
    assert evalflow_process("schedule", "fraud/churn.yaml", "--once", "-o", OUT).returncode == 1
    assert checked_rows(OUT / "index.html") == [("failed", TICK)]


@pytest.mark.parametrize("kind", ["other gate", "other target, unseen", "two repositories", "one repository", "broken"])
def test_other_ways_to_share_a_name(kind):
    first = project_in("a")
    Job.load(first, OUT, {})
    if kind == "other gate":
        second = project_in("b", gate="{metric: accuracy, min: 0.99}")
    elif kind == "other target, unseen":
        second = project_in("b", CONFIG.replace("target: y", "target: fraud"))
        first.unlink()
    else:
        second = project_in("b", wrong=10)
    if kind == "broken":
        first.write_text("[")
    for folder in {"two repositories": "ab", "one repository": "."}.get(kind, ""):
        committed(folder)
    with pytest.raises(ConfigError, match="own `name:`"):
        Job.load(second, OUT, {})


@pytest.mark.parametrize("kind", ["moved", "copied", "cloned", "shallow clones", "renamed"])
def test_the_same_config_in_another_place_keeps_its_folder(tmp_path, kind):
    first = project_in("a")
    if "clone" in kind:
        committed("a")
    if kind == "shallow clones":
        git(".", f"clone -q --depth 1 {tmp_path.as_uri()}/a earlier")
        git("a", "commit -q --allow-empty -m later")
        first = Path("earlier/churn.yaml")
    folder = Job.load(first, OUT, {}).folder
    if "clone" in kind:
        git(".", f"clone -q --depth 1 {tmp_path.as_uri()}/a b")
    elif kind == "renamed":
        project_in("a", top=f"{TOP}name: other")
    else:
        (shutil.move if kind == "moved" else shutil.copytree)("a", "b")
    if kind != "copied":
        project_in("b", gate="{metric: accuracy, min: 0.7}", wrong=5)
    assert Job.load(Path("b/churn.yaml"), OUT, {}).folder == folder


def test_a_trial_replaces_the_tick_only_by_failing(tmp_path):
    def shown_after(source, **options):
        evalflow.run(source, run_date=TICK, **options)
        renew_site(Job.load(config, OUT, {}))
        return checked_rows(OUT / "index.html")[0][0]

    config = project(tmp_path, top=TOP, wrong=10)
    assert once().returncode == 1
    good = write_data(tmp_path / "good.csv")
    lax = tmp_path / "try.yaml"
    lax.write_text(config.read_text().replace("0.8", "0.1") + "name: churn")
    assert shown_after(config, data={"holdout": good}) == "failed"
    assert shown_after(config, data={"holdout": pl.read_csv(good)}) == "failed"
    assert shown_after(lax) == "failed"
    assert shown_after(yaml.safe_load(lax.read_text())) == "failed"
    page = (OUT / "churn/index.html").read_text(encoding="utf-8")
    assert (page.count("other data for holdout"), page.count("another config")) == (2, 2)
    write_data(tmp_path / "data.csv")
    assert shown_after("./churn.yaml") == "passed"
    assert shown_after(config, data={"holdout": write_data(tmp_path / "bad.csv", wrong=10)}) == "failed"
    assert shown_after(lax) == "failed"


@pytest.mark.parametrize(("old", "new"), [("vars: {region: eu}", "vars: {region: us}"), ("name: a", "name: b")])
def test_a_record_that_is_no_longer_produced_says_so(tmp_path, old, new):
    project(tmp_path, top=TOP + old)
    once()
    (earlier,) = overview()
    project(tmp_path, top=TOP + new, wrong=10)
    once()
    rows = overview()
    retired = rows.pop(earlier)
    (current,) = rows.values()
    assert ("No longer produced" in retired, "Passed" in retired, "may ship" in retired) == (True, False, False)
    assert "Failed" in current
    assert ("region=eu" in retired and "region=us" in current) == ("vars" in old)
    assert "No longer produced" in (OUT / earlier / "index.html").read_text(encoding="utf-8")
    project(tmp_path, top=TOP + old)
    once()
    assert "Passed" in overview()[earlier]


def test_one_command_may_fill_several_folders_until_one_is_overdue(tmp_path, monkeypatch):
    project(tmp_path, top=TOP + "vars: {region: '{{ env.EVALFLOW_X }}'}")
    for region in ("eu", "us"):
        monkeypatch.setenv("EVALFLOW_X", region)
        once()
    assert ["Passed" in row for row in overview().values()] == [True, True]
    for file in OUT.glob("*/.state.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"overdue_after": "2001-01-01T00:00:00Z"}))
    once()
    found = sorted(("region=eu" in row, "Overdue" in row, "Passed" in row) for row in overview().values())
    assert found == [(False, False, True), (True, True, False)]
