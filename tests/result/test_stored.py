import json
import math

import jsonschema
import numpy as np
import polars as pl
import pytest

from evalflow.errors import DataError
from evalflow.reports import write_reports
from evalflow.reports.result import Result
from evalflow.result.records import MetricValue
from evalflow.result.stored import json_schema
from tests.helpers import ROOT
from tests.reports.records import result_of, saying

PUBLISHED = ROOT / "docs" / "results.schema.json"


def test_the_published_schema_is_current():
    """docs/architecture.md gives the command that renews it."""
    assert json.loads(PUBLISHED.read_text(encoding="utf-8")) == json_schema()


def test_results_follow_the_schema():
    content = json.loads(saying("text").to_json())
    jsonschema.validate(content, json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**content, "status": "fine"}, json_schema())


def test_reports_are_the_same_from_the_file_alone(tmp_path):
    write_reports(saying("Zürich"), tmp_path / "first")
    write_reports(Result.load(tmp_path / "first"), tmp_path / "again")
    for name in ("report.html", "report.md", "junit.xml"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()


def test_json_is_strict_and_takes_numpy_numbers():
    record = MetricValue("m", "mae", {}, np.int64(3), np.float32(0.5), math.nan, math.inf)
    content = json.loads(result_of(metrics=[record]).to_json(), parse_constant=pytest.fail)
    [written] = content["evaluations"][0]["metrics"]
    assert [written[key] for key in ("rows", "value", "low", "high")] == [3, 0.5, None, None]


def test_fields_from_a_later_release_are_ignored():
    assert Result.from_json('{"schema_version": 1, "name": "a", "status": "passed", "new": 1}').status == "passed"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"schema_version": 2}', "schema_version 2.*Upgrade"),
        ('{"schema_version": 1, "name": "a", "sta', "not valid JSON"),
        ("[1]", "not an evalflow result"),
        ('{"schema_version": 1, "name": "a", "status": "passed", "evaluations": [{}]}', r"evaluations\.0\.name"),
    ],
)
def test_other_files_are_refused(text, message, tmp_path):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(DataError, match=rf"other\.json.*{message}"):
        Result.load(tmp_path / "other.json")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .*results\.json"):
        Result.load(tmp_path)


def test_tables_keep_their_types_even_when_empty():
    result = result_of(metrics=[MetricValue(None, "acf", {"store": None}, 3, 1)])
    assert result.metrics.rows() == [("release", None, "acf", "store=(missing)", 3, 1.0, None, None, None)]
    assert (result.gates.height, result.gates.schema["margin"]) == (0, pl.Float64)
    assert result.comparisons.schema["baseline"] == pl.String
