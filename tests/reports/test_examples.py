"""The reports of real runs."""

import json

import jsonschema
import pytest
from junitparser import JUnitXml

import evalflow
from evalflow.result import json_schema
from tests.helpers import ROOT

CHARTS = {
    "flights": [
        "roc_auc by slice",
        "roc_auc by date",
        "ROC curve",
        "Precision-recall",
        "Calibration",
        "Score distributions",
        "Binned residuals",
        "Metrics against the threshold",
        "Confusion matrix",
    ],
    "penguins": ["Confusion matrix", "Top-k accuracy"],
    "air_time": ["Predicted against actual", "Residuals against predicted", "Residual histogram", "Q-Q plot"],
    "counts": ["Observed and expected counts"],
    "forecast": ["Autocorrelation"],
    "series": ["The series"],
    "path": ["Path diagram"],
}


@pytest.mark.parametrize("name", CHARTS)
def test_each_task_shows_its_verdict_and_charts(name, tmp_path, show):
    result = evalflow.run(ROOT / "configs" / f"{name}.yaml", output=tmp_path)
    jsonschema.validate(json.loads((tmp_path / "results.json").read_bytes()), json_schema())
    assert JUnitXml.fromfile(str(tmp_path / "junit.xml")).tests == len(result.gates)
    assert (tmp_path / "report.html").stat().st_size < 400_000
    for width in (1200, 360):
        page = show(tmp_path / "report.html", width=width)
        assert page.locator("#verdict h2").inner_text().lower() == result.status
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for title in CHARTS[name]:
            chart = page.locator(f"svg[aria-label^='{title}']").first
            assert chart.bounding_box()["width"] > 120
            assert chart.locator("title").count() > 0
