"""A reviewer finds every check and every slice, on a wide screen, on a phone and on paper."""

import base64
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.core.wording import slice_name
from evalflow.reports import render_html, render_markdown
from evalflow.reports.digits import EvenDigits
from evalflow.reports.terminal import render_terminal
from evalflow.reports.text import shortened
from evalflow.result.figures import Arrow, Diagram, Heatmap, Table
from evalflow.result.records import MetricValue
from tests.reports.firefox import print_with_firefox
from tests.reports.records import check, result_of

MODELS = [f"gradient_boosted_trees_2026_{part}_calibrated_isotonic_final" for part in ("live_v1", "weather_v2", "v3")]
# The text of every element that is wider than the box which holds it.
CUT_OFF = """() => [...document.querySelectorAll('table, svg.diagram')].filter(each => each.checkVisibility()
    && each.getBoundingClientRect().right > document.querySelector('main').getBoundingClientRect().right + 1)
    .map(each => each.textContent.slice(0, 80))"""


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    """204 routes and three long model names, with failed, waived and skipped checks."""
    random = np.random.default_rng(0)
    route = np.repeat(np.arange(204), random.integers(15, 60, 204))
    y = random.random(len(route)) < 0.4
    scores = {name: 1 / (1 + np.exp(1 - 2 * y - random.normal(size=len(y)) * 1.5)) for name in MODELS}
    rows = pl.DataFrame({"y": y, "origin": route // 68, "dest": route % 68, **scores})
    waivers = [
        {"slice": {"origin": 0, "dest": dest}, "reason": "new route", "until": "2999-01-01"} for dest in range(20)
    ]
    gate = {"metric": "roc_auc", "min": 0.8, "slices": [["origin", "dest"]], "min_rows": 25, "waivers": waivers}
    evaluation = {
        "task": "binary",
        "target": "y",
        "baseline": MODELS[0],
        "slices": [["origin", "dest"]],
        "gates": [gate],
    }
    evaluation |= {"models": {name: name for name in MODELS}, "metrics": ["roc_auc", "log_loss"]}
    folder = tmp_path_factory.mktemp("failing")
    config = {"name": 'routes "2026" </style>', "evaluations": {"routes": evaluation}}
    return evalflow.run(config, data={"rows": rows}, output=folder), folder / "report.html"


@pytest.mark.parametrize("printer", ["chromium", "firefox"])
def test_every_check_that_did_not_pass_is_printed(failing, show, tmp_path, printer):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext, from poppler-utils")
    result, file = failing
    pdf = show(file).pdf(format="A4") if printer == "chromium" else base64.b64decode(print_with_firefox(file, tmp_path))
    printed = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout.decode()
    text = re.sub(r"\s", "", re.sub(r".*Page \d+ of \d+|routes.*· Failed ·.*", "", printed))
    of_gates, _, of_evaluation = text.partition("Gate:arule")
    overview, _, of_gates = of_gates.partition("Thechecksofeachgate")
    assert all(model in overview.partition("Gates")[2] for model in MODELS[1:])
    checks = [each for each in result.evaluations[0].gates if each.status != "passed"]
    assert {each.status for each in checks} == {"failed", "waived", "skipped"}
    sections = re.split("roc_aucatleast0.8,byorigin×dest·?", of_gates)[1:]
    for each in checks:
        section = "".join(part for part in sections if part.startswith(each.model))
        assert re.search(re.escape(slice_name(each.slice).replace(" ", "")) + r"(\D|\d\d0\.\d)", section), each
    assert all(f"origin={route // 68},dest={route % 68}" in of_evaluation for route in range(204))
    assert re.search('Sign-off.*routes"2026".*Failed.*Reviewedby', text)
    assert printer == "firefox" or "Page 2 of" in printed
    pages_of_checks = [page for page in printed.split("\f") if "check rows value bound" in page]
    assert len(pages_of_checks) > 6 and all(MODELS[1] in page or MODELS[2] in page for page in pages_of_checks)


def test_all_slices_stand_under_a_heading_that_stays(failing, show):
    result, file = failing
    page = show(file, width=1280)
    page.get_by_text("By origin and dest: 204 slices").click()
    box = page.locator(".tall:has(.heading)")
    assert box.locator(".heading").count() == 204
    assert box.locator("td.failed").count() == sum(each.status == "failed" for each in result.evaluations[0].gates)
    box.evaluate("each => each.scrollTop = 5000")
    assert box.locator("thead th").last.bounding_box()["y"] == pytest.approx(box.bounding_box()["y"], abs=1)
    assert page.evaluate(CUT_OFF) == []
    page.set_viewport_size({"width": 688, "height": 900})  # the text of an A4 page
    page.emulate_media(media="print")
    assert page.evaluate(CUT_OFF) == []


def test_a_phone_keeps_the_meanings_and_the_model(failing, show):
    page = show(failing[1], width=390)
    assert page.locator(".models").get_by_text("The chance that a positive").is_visible()
    page.get_by_text("By origin and dest: 204 slices").click()
    box = page.locator(".tall:has(.heading)")
    box.evaluate("each => each.scrollLeft = 500")
    model = box.locator("td.label").nth(1)
    assert "weather_v2" in model.inner_text() and model.bounding_box()["x"] == box.bounding_box()["x"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_mark_belongs_to_the_bound_that_is_drawn(failing, show):
    page = show(failing[1])
    plot = page.locator(f"svg[aria-label='roc_auc at least 0.8, by origin × dest: {MODELS[1]}']")
    bound = plot.locator(".bound").first.bounding_box()["x"]
    assert plot.locator(".breach").count() == 16 and plot.locator("text.skipped").count() == 2 * 4
    assert all(each.locator("use").last.bounding_box()["x"] < bound for each in plot.locator(".breach").all())
    assert page.locator("svg[aria-label*='by slice'] :is(.breach, .bound)").count() == 0


def test_the_contents_lead_somewhere_and_folds_do_not_hide_failures(failing, show):
    page = show(failing[1])
    targets = page.locator("nav a").evaluate_all("all => all.map(each => each.hash)")
    assert len(targets) > 4 and all(page.locator(target).count() == 1 for target in targets)
    assert re.match(
        r"Also \d+ failed, \d+ waived, \d+ skipped, \d+ passed", page.locator(".gate .fold").first.inner_text()
    )


def test_a_long_path_diagram_and_a_large_matrix_are_legible_on_a_phone(tmp_path, show):
    names = ["education", "income", "savings", "housing", "wellbeing"]
    arrows = [Arrow(source=a, target=b, value=0.25) for at, b in enumerate(names) for a in names[max(at - 2, 0) : at]]
    classes = [f"a class with a long name, number {each} of the ten that there are" for each in range(10)]
    counts = [[1000 + 10 * row + column for column in range(10)] for row in range(10)]
    figures = [
        Diagram(title="d", variables=names, arrows=arrows, errors=dict.fromkeys(names[1:], 0.5)),
        Heatmap(title="h", x_label="predicted", y_label="actual", columns=classes, rows=classes, values=counts),
    ]
    (file := tmp_path / "report.html").write_text(render_html(result_of(figures=figures)), encoding="utf-8")
    page = show(file, width=390)
    coefficients = [each.bounding_box() for each in page.locator(".diagram:visible .count").all()]
    assert len(coefficients) == len(arrows)
    assert all(each["height"] >= 11 and each["x"] + each["width"] < 390 for each in coefficients)
    assert page.locator(".matrix td").all_inner_texts() == [f"{count:,}" for row in counts for count in row]
    assert len(set(page.locator(".matrix tbody th").all_inner_texts())) == 10
    assert page.get_by_text("Share of its row").is_visible()


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        (check("passed", -0.01894, 0.01, kind="max_degradation"), "better by 0.01894"),
        (check("passed", 0.69, 0.8, mode="lenient"), "0.69 misses the bound"),
        (check("passed", 0.0, 0.05, kind="max", metric="ljung_box_p"), "0.0001; bound"),
    ],
)
def test_a_check_is_worded_as_it_was_shown(verdict, words):
    verdict.margin = -0.11 if verdict.mode == "lenient" else 0.03
    result = result_of(verdict)
    assert all(words in render(result) for render in (render_html, render_markdown, render_terminal))


def test_tables_have_no_p_of_0_and_no_row_without_a_value():
    metrics = [MetricValue("new", "acf", {}, 9, None, undefined="too short"), MetricValue("new", "mae", {}, 9, 2.5)]
    table = Table(title="t", columns=["term", "p"], rows=[["x", 0.0]])
    html = render_html(result_of(metrics=metrics, figures=[table]))
    assert "<td>&lt; 0.0001</td>" in html and "Undefined (acf): too short" in html and ">undefined<" not in html
    assert slice_name({"h": "1 day, 0:00:00"}) == "h=1 day"


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([0.317, 0.26371], ["0.3170", "0.2637"]),
        ([0.5, 0.25], ["0.50", "0.25"]),
        ([12000, 7], ["12,000", "7"]),
        ([123.456, 0.00123], ["123.5", "0.0012"]),
    ],
)
def test_numbers_that_are_read_together_share_their_decimals(values, texts):
    assert list(map(EvenDigits(values).number, values)) == texts


@pytest.mark.parametrize("names", [MODELS, ["x" * 40 + end + "y" * 40 for end in "ab"], ["a" * 50, "a" * 51, "b" * 50]])
def test_shortened_names_stay_apart(names):
    short = shortened(names, 20).values()
    assert len(set(short)) == len(names) and max(map(len, short)) <= 20
