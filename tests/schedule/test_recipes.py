"""The recipes in the docs, as far as they can be tried without the services themselves."""

import re
from datetime import UTC, datetime
from types import SimpleNamespace

import jinja2
import pytest

from evalflow.cli import execute
from tests.helpers import ROOT
from tests.project import project

PAGE = (ROOT / "docs/scheduling.md").read_text(encoding="utf-8")
NOTICES = (ROOT / "docs/notices.md").read_text(encoding="utf-8")


def test_the_url_that_teams_gives_is_accepted(tmp_path):
    start, middle = re.search(r"\| Teams \|.*`(.*)…(.*)…`", NOTICES).groups()
    url = f"{start}default1.2a.environment{middle}workflows/1a/triggers/manual/paths/invoke?api-version=1&sv=1.0&sig=2b"
    assert execute(["validate", str(project(tmp_path, top=f"notify: '{url}'"))]) == 0


@pytest.mark.parametrize(
    ("logical_date", "day"), [(datetime(2030, 1, 2, tzinfo=UTC), "2030-01-02"), (None, "2030-03-04")]
)
def test_an_airflow_run_needs_no_logical_date(logical_date, day):
    template = jinja2.Template(re.search('^DAY = "(.*)"', PAGE, re.MULTILINE)[1], undefined=jinja2.StrictUndefined)
    run = SimpleNamespace(logical_date=logical_date, run_after=datetime(2030, 3, 4, tzinfo=UTC))
    assert template.render(dag_run=run) == day
