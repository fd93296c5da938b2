"""Each guide's commands run as written, in an empty folder, and print what the guide promises."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from evalflow.cli import execute
from tests.helpers import ROOT

GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
STEP = re.compile(r"^```sh\n(.*?)^```\n\n```text\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run(line):
    program, *arguments = shlex.split(line, comments=True)
    return execute(arguments) if program == "evalflow" else subprocess.run(line, shell=True, check=True).returncode


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_reaches_its_result(guide, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")  # a narrower terminal splits the tables
    on_bundled_data, _ = guide.read_text(encoding="utf-8").split("\n## Your own file")
    steps = STEP.findall(on_bundled_data)
    assert len(steps) == on_bundled_data.count("```sh") > 0
    for commands, promised in steps:
        *earlier_codes, last_code = map(run, commands.splitlines())
        printed = capsys.readouterr().out
        assert not any(earlier_codes)
        assert last_code == (1 if promised.startswith("FAILED") else 0), printed
        for line in promised.splitlines():
            assert line == "..." or line in printed, printed
    assert "<svg" in Path("evalflow-report/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("example", sorted(path.stem for path in (ROOT / "configs").glob("*.yaml")))
def test_every_example_is_written_with_its_data(example, tmp_path):
    config = str(tmp_path / "example.yaml")
    assert execute(["init", "--example", example, "--output", config]) == 0
    assert execute(["validate", config]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--example", "credits"], "Did you mean 'credit'?"), (["a.csv", "--example", "credit"], "either a data file")],
)
def test_a_wrong_example_is_refused(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert execute(["init", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
