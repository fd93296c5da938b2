import shutil
import subprocess
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow.csv
import pytest

import evalflow
from evalflow.core.git import git_commit
from tests.project import CONFIG, project, stored, write_data


@pytest.mark.parametrize("read", [pl.read_csv, pl.scan_csv, pd.read_csv, pyarrow.csv.read_csv, str])
def test_data_replaces_the_file_and_keeps_the_filter(tmp_path, monkeypatch, read):
    monkeypatch.chdir(tmp_path)
    config = project(tmp_path, CONFIG.replace("data.csv", '{path: "{{ env.EVALFLOW_NOT_SET }}", filter: id < 20}'))
    result = evalflow.run(config, data={"holdout": read(write_data(tmp_path / "other.csv", wrong=5))})
    assert isinstance(result, evalflow.Result)
    assert (result.status, result.gates["value"].to_list()) == ("failed", [15 / 20])
    assert sorted(each.name for each in tmp_path.iterdir()) == ["churn.yaml", "data.csv", "other.csv"]


def test_errors_raise_and_are_written(tmp_path):
    with pytest.raises(evalflow.DataError, match="cannot be read as a table"):
        evalflow.run(project(tmp_path), data={"holdout": object()}, output=tmp_path / "out")
    assert stored(tmp_path / "out")["status"] == "error"
    with pytest.raises(evalflow.ConfigError, match="Write data="):
        evalflow.run(project(tmp_path), data=pl.DataFrame({"y": [1]}))


def test_the_worst_evaluation_decides(tmp_path):
    others = "  watch: {task: binary, target: y, models: {m: new}}\n"
    others += "  hard: {task: binary, target: y, models: {m: new}, gates: [{metric: accuracy, min: 1}]}\n"
    config = project(tmp_path, CONFIG + others)
    statuses = [evalflow.run(config, only=only).status for only in ((), ["watch", "release"], "watch")]
    assert statuses == ["failed", "passed", "ungated"]


def test_provenance(tmp_path):
    config = project(tmp_path, top="vars: {region: eu}")
    provenance = evalflow.run(config, vars={"region": 7}, run_date=datetime(2030, 1, 2, 3)).provenance
    assert (provenance.run_date, provenance.vars) == ("2030-01-02", {"region": "7"})
    assert (provenance.config, provenance.versions["polars"]) == (config.read_text(), pl.__version__)
    assert [(each.name, each.rows) for each in provenance.datasets] == [("holdout", 40)]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_commit_is_the_one_that_git_names(tmp_path):
    def git(line):
        settings = "-c user.name=test -c user.email=test@example.org -c commit.gpgsign=false"
        return subprocess.check_output(["git", *settings.split(), *line.split()], cwd=repository, text=True).strip()

    repository = tmp_path / "repository"
    (repository / "configs").mkdir(parents=True)
    git("init -q")
    assert git_commit(repository) is None
    for step in ("commit -q --allow-empty -m one", "pack-refs --all", "worktree add -q ../tree", "switch -q --detach"):
        git(step)
        assert git_commit(repository / "configs") == git("rev-parse HEAD")
    assert git_commit(tmp_path / "tree") == git("rev-parse HEAD")


def test_only_the_used_columns_of_a_pandas_frame_matter():
    def mae(model, **keys):
        evaluation = {"task": "regression", "target": "y", "models": {"m": model}, "metrics": ["mae"], **keys}
        return evalflow.run({"evaluations": {"e": evaluation}}, data={"rows": frame}).metrics["value"][0]

    columns = {"y": [1.0, 2.0, 3.0], "P ": [2.0, 4.0, float("nan")], "mixed": [1, "a", 2.5], 7: [object()] * 3}
    frame = pd.DataFrame(columns | {"reply": [{"p": 1.0}, {"p": 2.0}, {"p": 6.0}]})
    frame = pd.concat([frame, frame[[7]]], axis=1)
    assert (mae("p", max_missing={"prediction": "50%"}), mae("reply.p")) == (1.5, 1)
    with pytest.raises(evalflow.DataError, match=r"column 'mixed' cannot be read.*one type"):
        mae("mixed")
    with pytest.raises(evalflow.DataError, match="more than one column named '7'"):
        mae("7")
    with pytest.raises(evalflow.EvalflowError, match="Did you mean 'mixed'"):
        mae("mixd")


def test_pandas_intervals_periods_and_a_named_index():
    days = pd.DatetimeIndex(["2025-01-05", "2025-02-05", "2025-04-05"], name="day")
    frame = pd.DataFrame({"y": [1.0, 2.0, 3.0], "p": [2.0, 4.0, 6.0], "quarter": days.to_period("Q")}, index=days)
    frame["age"] = pd.cut([30, 50, 200], [0, 40, 100])
    evaluation = {"task": "regression", "target": "y", "models": {"m": "p"}, "metrics": ["mae"], "time": "day"}
    result = evalflow.run({"evaluations": {"e": evaluation | {"slices": ["age", "quarter"]}}}, data={"rows": frame})
    found = {tuple(each.slice.values()): each.value for each in result.evaluations[0].metrics if each.metric == "mae"}
    assert found == {(): 2, ("(0, 40]",): 1, ("(40, 100]",): 2, (None,): 3, ("2025Q1",): 1.5, ("2025Q2",): 3}
    assert "day" not in frame.columns
