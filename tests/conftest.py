import os

import polars as pl
import pytest
from hypothesis import settings

from tests.helpers import evaluate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every system program, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("EVALFLOW_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _no_step_summary(monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture(params=["frame", "csv"], name="evaluate")
def evaluate_from_each_source(request, tmp_path):
    """`evaluate`, once on the rows as frames and once on them saved as CSV files."""

    def saved(name, rows):
        pl.DataFrame(rows, strict=False).write_csv(path := tmp_path / f"{name}.csv")
        return path

    def from_csv(rows, *, others=None, **evaluation):
        others = {name: saved(name, each) for name, each in (others or {}).items()}
        return evaluate(saved("main", rows), others=others, **evaluation)

    return from_csv if request.param == "csv" else evaluate
