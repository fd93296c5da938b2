import re

import pytest
from junitparser import JUnitXml

from evalflow.cli import execute
from tests.project import CONFIG, project, stored


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Three configs with one name: one passes, one fails, and one has lost its data."""
    monkeypatch.chdir(tmp_path)
    for name, wrong in ("good", 4), ("bad", 20), ("lost", 4):
        (tmp_path / name).mkdir()
        project(tmp_path / name, wrong=wrong)
    (tmp_path / "lost" / "data.csv").unlink()
    return tmp_path


def run(*folders, options=()):
    return execute(["run", *(f"{folder}/churn.yaml" for folder in folders), "-o", "out", *options])


def test_all_run_and_the_worst_gives_the_exit_code(repository, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(repository / "summary.md"))
    assert run("lost", "bad", "good", "good") == 3
    out = repository / "out"
    links = re.findall(r'href="([^"]+)/report.html"', (out / "index.html").read_text())
    assert [stored(out / link)["status"] for link in links] == ["error", "failed", "passed"]
    summary = (out / "report.md").read_text()
    assert "1 ended in an error, 1 failed, 1 passed" in summary and "accuracy is 0.5 " in summary
    assert (repository / "summary.md").read_text().strip() == summary.strip()
    junit = JUnitXml.fromfile(str(out / "junit.xml"))
    assert (junit.tests, junit.failures) == (3, 2)
    assert run("bad", "good") == 1


def test_an_earlier_single_verdict_does_not_stand(repository):
    assert run("good") == 0
    assert run("good", "bad") == 1
    assert not (repository / "out" / "results.json").exists() and not (repository / "out" / "report.html").exists()


def test_an_option_goes_to_the_configs_that_know_it(repository, capsys):
    text = CONFIG.replace("release", "other")
    project(repository / "bad", text, gate="{metric: accuracy, min: '{{ floor }}'}", top="vars: {floor: 0.8}", wrong=20)
    assert run("good", "bad", options=["--var", "floor=0.5"]) == 0
    assert stored(repository / "out" / "good-churn")["provenance"]["vars"] == {}
    assert run("good", "bad", options=["--only", "release"]) == 0
    assert run("good", "bad", options=["--var", "flor=0.5"]) == 2
    assert "Did you mean 'floor'" in capsys.readouterr().err
    assert not (repository / "out" / "index.html").exists()


def test_validate_tells_of_each(repository, capsys):
    assert execute(["validate", "lost/churn.yaml", "good/churn.yaml"]) == 3
    printed = capsys.readouterr()
    assert "good/churn.yaml is valid" in printed.out and "lost/churn.yaml is not valid" in printed.err


def test_validate_points_from_a_data_file_to_init(repository, capsys):
    assert execute(["validate", "good/data.csv"]) == 2
    assert "evalflow init good/data.csv" in capsys.readouterr().err
