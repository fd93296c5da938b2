"""Files that earlier releases wrote must still open."""

import shutil

import polars as pl
import pytest

import evalflow
from evalflow.cli import execute
from evalflow.history.database import FORMAT_VERSION
from evalflow.result.records import SCHEMA_VERSION
from tests.helpers import ROOT, value
from tests.project import stored, write_data


@pytest.fixture(params=range(1, max(FORMAT_VERSION, SCHEMA_VERSION) + 1))
def folder(request, tmp_path):
    """Its runs: pinned with 2 of 40 rows wrong; an error; failed with 10 wrong, which is also its results.json."""
    return shutil.copytree(ROOT / "tests/fixtures/formats" / str(request.param), tmp_path / "stored")


def test_a_stored_result_opens_and_renders(folder):
    result = evalflow.Result.load(folder / "results.json")
    assert (result.status, value(result.evaluations[0], "accuracy", "candidate")) == ("failed", 30 / 40)
    assert execute(["report", str(folder / "results.json")]) == 0
    assert "Do not ship candidate" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("run", "status"), [("1", "passed"), ("2", "error"), ("3", "failed")])
def test_a_stored_run_renders(folder, run, status):
    assert execute(["history", str(folder / "stored.yaml"), "--run", run, "-o", str(folder / "again")]) == 0
    assert stored(folder / "again")["status"] == status


def test_a_stored_history_is_carried_on(folder):
    rows = pl.read_csv(write_data(folder / "data.csv", wrong=3))
    result = evalflow.run(folder / "stored.yaml", data={"holdout": rows}, run_date="2030-01-04")
    assert (result.status, result.evaluations[0].gates[1].value) == ("passed", pytest.approx(1 / 40))
    assert result.evaluations[0].trends[0].traces[1].y == pytest.approx([38 / 40, None, 30 / 40, 37 / 40])
