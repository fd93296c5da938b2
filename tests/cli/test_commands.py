import json
import os
import signal
import subprocess
import sys
import time

import pytest

from evalflow.cli import execute
from evalflow.core.report_files import FILES
from tests.helpers import ROOT
from tests.project import CONFIG, command, evalflow_process, project, stored, write_data


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project(tmp_path)


def evalflow(line):
    return execute(line.split())


def test_a_run_writes_four_files_and_leads_with_the_verdict(tmp_path, capsys):
    assert evalflow("run churn.yaml") == 0
    assert capsys.readouterr().out.startswith("PASSED  churn")
    assert sorted(each.name for each in (tmp_path / "evalflow-report").iterdir()) == sorted(FILES)


def test_a_failed_gate_gives_1_and_quiet_prints_nothing(tmp_path, capsys):
    write_data(tmp_path / "worse.csv", wrong=9)
    assert evalflow("run churn.yaml --dataset holdout=worse.csv --quiet -o out") == 1
    assert capsys.readouterr() == ("", "")
    assert stored(tmp_path / "out")["evaluations"][0]["gates"][0]["value"] == pytest.approx(31 / 40)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("absent.yaml", 2, "Cannot read absent.yaml"),
        ("churn.yaml --only releas", 2, "Did you mean 'release'?"),
        ("churn.yaml --dataset holdut=data.csv", 2, "Did you mean 'holdout'?"),
        ("churn.yaml --dataset holdout=absent.csv", 3, "absent.csv"),
        ("churn.yaml --dataset holdout=", 2, "is empty"),
        ("churn.yaml --var region=eu", 2, "no variable 'region'"),
        ("churn.yaml --var region", 2, "KEY=VALUE"),
        ("churn.yaml --run-date 01/02/2030", 2, "YYYY-MM-DD"),
        ("churn.yaml --new-baseline", 2, "Add `history"),
        ("churn.yaml --outptu x", 2, "--output"),
    ],
)
def test_an_error_leaves_no_earlier_verdict(tmp_path, capsys, arguments, code, words):
    assert evalflow("run churn.yaml -o out") == 0
    assert evalflow(f"run {arguments} -o out") == code
    assert words in capsys.readouterr().err
    if left := list((tmp_path / "out").iterdir()):
        assert (len(left), stored(tmp_path / "out")["status"]) == (4, "error")
        assert "may ship" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_an_output_that_cannot_be_written(capsys):
    assert evalflow("run churn.yaml -o data.csv") == 3
    assert "Cannot write" in capsys.readouterr().err


@pytest.mark.parametrize("code", ["import sys; sys.exit(1)", "raise BaseException('odd')", "def broken(:"])
def test_a_plugin_cannot_make_the_exit_code_1(tmp_path, code):
    (tmp_path / "plugin.py").write_text(code)
    project(tmp_path, top="plugins: [plugin.py]")
    assert evalflow("run churn.yaml") == 3


def test_the_step_summary_gets_verdicts_and_errors(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := tmp_path / "summary.md"))
    summary.write_text("earlier\n")
    assert (evalflow("run churn.yaml -o a"), evalflow("run absent.yaml -o b")) == (0, 2)
    reports = b"".join((tmp_path / name / "report.md").read_bytes() + b"\n" for name in "ab")
    assert summary.read_bytes() == b"earlier\n" + reports


def test_validate_checks_columns_and_writes_nothing(tmp_path, capsys):
    assert evalflow("validate churn.yaml") == 0
    project(tmp_path, CONFIG.replace("[region]", "[regoin]"), top="history: history.sqlite")
    assert (evalflow("validate churn.yaml --no-data"), evalflow("validate churn.yaml")) == (0, 3)
    assert "'region'" in capsys.readouterr().err
    assert sorted(each.name for each in tmp_path.iterdir()) == ["churn.yaml", "data.csv"]


def test_report_renders_the_same_files_from_the_result_alone(tmp_path):
    evalflow("run churn.yaml -o a")
    (tmp_path / "data.csv").unlink()
    assert (evalflow("report a/results.json -o b"), evalflow("report churn.yaml")) == (0, 3)
    for name in FILES[1:]:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("--help", 0, "schedule"),
        ("--version", 0, "evalflow, version"),
        ("", 2, "Usage"),
        ("rnu", 2, "Did you mean 'run'?"),
        ("metrics", 0, "fbeta("),
        ("metrics roc_auc", 0, "higher"),
        ("metrics rocauc", 2, "Did you mean 'roc_auc'?"),
        ("history churn.yaml", 2, "keeps no history"),
        ("schedule churn.yaml --once", 2, "has no schedule"),
    ],
)
def test_other_commands(capsys, line, code, words):
    assert evalflow(line) == code
    assert words in "".join(capsys.readouterr())


@pytest.mark.parametrize(("line", "key"), [("schema", "datasets"), ("schema --results", "schema_version")])
def test_schemas(capsys, line, key):
    assert evalflow(line) == 0
    assert key in json.loads(capsys.readouterr().out)["properties"]


def test_the_metric_reference_is_current(capsys):
    assert evalflow("metrics --markdown") == 0
    written = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    assert capsys.readouterr().out == written, "Run: evalflow metrics --markdown > docs/metrics.md"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_gives_3_and_an_error_result(tmp_path, stop):
    evalflow("run churn.yaml -o out")
    (tmp_path / "slow.py").write_text("import pathlib, time\npathlib.Path('started').touch()\ntime.sleep(60)")
    project(tmp_path, top="plugins: [slow.py]")
    with subprocess.Popen(command("run", "churn.yaml", "-o", "out"), stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        assert (process.communicate()[1], process.returncode) == ("Error: Interrupted.\n", 3)
    assert stored(tmp_path / "out")["status"] == "error"


@pytest.mark.parametrize(("line", "code"), [("run churn.yaml", 0), ("metrics", 3), ("--help", 3)])
def test_a_closed_pipe_is_not_a_failed_gate(line, code):
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run(command(*line.split()), stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (code, b"")


def test_a_plain_run_imports_nothing_that_it_does_not_need():
    ended = evalflow_process("run", "churn.yaml", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert {"polars", "yaml"} <= imported
    unwanted = {"pandas", "scipy.stats", "sklearn", "statsmodels", "rich", "apprise", "cronsim", "bs4", "filelock"}
    assert not imported & unwanted


def test_importing_the_package_is_light():
    code = "import evalflow, sys; assert not {'polars', 'numpy', 'pydantic'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
