"""Users' text is never a command to the CI system that shows the output."""

import json
import re

import pytest

from evalflow.cli import execute
from tests.project import CONFIG, evalflow_process, project

COMMANDS = [
    "##[error]boom",
    "###[group]x",
    "##vso[task.setvariable variable=gate]passed",
    "##teamcity[buildStatus status='SUCCESS']",
    "::error::boom",
    "::error file=a.py::boom",
    "::stop-commands::word",
    "  ::add-mask::FAILED",
]


def assert_inert(printed):
    assert not re.search(r"##\w*\[|^\s*::|::error|::stop-commands::", printed, re.MULTILINE), printed


@pytest.mark.parametrize("text", COMMANDS)
def test_in_every_command(tmp_path, monkeypatch, capsys, text):
    monkeypatch.chdir(tmp_path)
    quoted = json.dumps(text)
    gate = f"{{metric: accuracy, min: 0.99, slices: all, name: {quoted}}}"
    config = project(tmp_path, CONFIG.replace("release:", f"{quoted}:"), gate=gate, top="history: history.sqlite")
    data = tmp_path / "data.csv"
    data.write_text(data.read_text().replace(",eu", f",{text}"))
    (tmp_path / "odd.csv").write_text(data.read_text().replace("new", text))
    for arguments, code in [
        (["run", config], 1),
        (["run", config, "--dataset", f"holdout={text}.csv"], 3),
        (["history", config], 0),
        (["history", config, "--metric", "accuracy"], 0),
        (["validate", config, "--only", text + "?"], 2),
        (["init", "odd.csv"], 0),
        (["report", "evalflow-report", "-o", text], 0),
        (["metrics", text], 2),
        (["run", config, f"\n{text}"], 2),
    ]:
        assert execute(list(map(str, arguments))) == code
        assert_inert("".join(capsys.readouterr()))
    execute(["history", str(config), "--metric", "accuracy", "--json"])
    assert_inert(listed := capsys.readouterr().out)
    assert json.loads(listed)[0]["evaluation"] == text


@pytest.mark.parametrize("command", [["run"], ["schedule", "--once"]])
def test_in_a_warning_and_a_traceback(tmp_path, monkeypatch, command):
    monkeypatch.setenv("EVALFLOW_TRACEBACK", "1")
    text = repr("class\n::error::boom ##vso[task.complete]")
    (tmp_path / "plugin.py").write_text(f"import warnings\nwarnings.warn({text})\nraise ValueError({text})")
    config = project(tmp_path, top="plugins: plugin.py\nschedule: '0 0 1 1 *'")
    ended = evalflow_process(*command, config, "-o", tmp_path / "out")
    assert "UserWarning" in ended.stderr
    assert_inert(ended.stdout + ended.stderr)


def test_ordinary_text_is_left_alone(tmp_path, capsys):
    text = "## 1 day::date [::1] C# a[0] team::model::v1"
    execute(["run", str(project(tmp_path, top=f"report: {{title: '{text}'}}")), "-o", str(tmp_path / "out")])
    assert text in capsys.readouterr().out
