"""The reports of real runs."""

import json

import jsonschema
import numpy as np
import pytest
from junitparser import JUnitXml

import evalflow
from evalflow.reports import render_html
from evalflow.reports.result import Result
from evalflow.result.stored import json_schema
from tests.helpers import ROOT, evaluate

CHARTS = {
    "flights": [
        "roc_auc worse by at most 0.01, in every slice",
        "log_loss by slice",
        "roc_auc by date",
        "ROC curve",
        "Precision-recall",
        "Calibration",
        "Score distributions",
        "Binned residuals",
        "Metrics against the threshold",
        "Confusion matrix",
    ],
    "credit": ["ROC curve", "Calibration", "Metrics against the threshold"],
    "penguins": ["Confusion matrix", "Top-k accuracy"],
    "multilabel": ["F1 by tag", "Tags in a row", "Change in f1 by tag"],
    "air_time": ["Predicted against actual", "Residuals against predicted", "Residual histogram", "Q-Q plot"],
    "counts": ["Observed and expected counts"],
    "forecast": ["Autocorrelation"],
    "backtest": ["Error by horizon", "Fan chart", "Calibration of the quantiles"],
    "pricing": ["Lorenz curves", "Double lift"],
    "series": ["The series"],
    "ranking": ["nDCG by cutoff", "Recall by cutoff", "Queries that gained and lost"],
    "path": ["Path diagram"],
    "answers": ["pass@k", "Distribution of latency_ms"],
    "monitoring": ["carrier", "estimated.roc_auc on the reference"],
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
            chart = page.locator(f"figure:has(> h4:text-matches('^{title}')) [aria-label]:visible").first
            assert chart.bounding_box()["width"] > 120
            assert chart.locator("title, [title]").count() > 0
    page.set_viewport_size({"width": 688, "height": 900})  # the text of an A4 page
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def test_the_classification_report_does_not_round_a_near_miss_onto_its_bound():
    rows = {"y": [0, 1] * 12_500, "p": ([0, 1] * 12_500)[:19_999] + ([1, 0] * 12_500)[19_999:]}
    gates = [{"metric": "accuracy", "min": 0.8}]
    found = evaluate(rows, task="binary", models={"m": {"label": "p"}}, metrics=["accuracy"], gates=gates)
    html = render_html(Result(name="r", status=found.status, evaluations=[found]))
    assert html.count(">0.79996") >= 2
    assert "0.8000" not in html


def test_the_report_does_not_grow_with_the_rows():
    def size(rows):
        random = np.random.default_rng(0)
        p = random.random(rows)
        found = evaluate({"y": random.random(rows) < p, "p": p}, task="binary", models={"m": "p"})
        return len(render_html(Result(name="r", status=found.status, evaluations=[found])))

    assert size(500_000) < 1.02 * size(12_000)


def table_of(example, title):
    evaluation = evalflow.run(ROOT / "configs" / f"{example}.yaml").evaluations[0]
    table = next(each for each in evaluation.figures if each.title == title)
    return dict(zip(table.columns, map(np.array, zip(*table.rows, strict=True)), strict=True))


def test_the_drift_table_is_ordered_by_a_column_that_it_shows():
    p_values = list(table_of("monitoring", "Columns")["drift_p"])
    assert p_values == sorted(p_values)


def test_a_multilevel_table_has_the_t_of_its_robust_p():
    table = table_of("multilevel", "Coefficients")
    assert table["t"] == pytest.approx(table["coefficient"] / table["robust error"])
    assert (table["robust error"] > table["model's error"]).all()
    assert list(abs(table["t"]) > 2) == list(table["p"] < 0.05) == [True, True, False, False]
