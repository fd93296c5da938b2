"""The HTML report in a real browser."""

import math
import re
import shutil
import subprocess

import pytest

from evalflow.reports import render_html, render_markdown, write_reports
from evalflow.result.figures import Arrow, Chart, Diagram, Forest, ForestRow, Rule, Table, Trace
from tests.reports.records import check, every_figure, release, result_of

COLOURS = "each => [getComputedStyle(each).backgroundColor, getComputedStyle(each).color]"


@pytest.fixture
def page_of(tmp_path, show):
    def opened(result, **options):
        write_reports(result, tmp_path)
        return show(tmp_path / "report.html", **options)

    return opened


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("width", [1200, 360])
def test_the_first_screen_gives_the_verdict_without_javascript(page_of, width):
    page = page_of(release(floor=0.86), width=width, java_script_enabled=False)
    assert page.locator("#verdict h2").inner_text() == "Failed"
    first = page.locator(".check").first
    assert first.bounding_box()["y"] + first.bounding_box()["height"] < 800
    assert all(word in first.inner_text().lower() for word in ("failed", "value", "at least 0.86", "margin"))
    assert page.locator("script").count() == 0


def test_long_names_do_not_widen_a_phone(page_of):
    result = release(["a" * 150, "b"], ["old", "new" * 30], floor=1)
    result.evaluations[0].figures = every_figure("wide" * 30)
    assert page_of(result, width=360).evaluate("document.documentElement.scrollWidth") == 360


def test_the_theme_follows_the_reader_but_print_is_light(page_of):
    light = page_of(release(), color_scheme="light").locator("body").evaluate(COLOURS)
    page = page_of(release(), color_scheme="dark")
    assert page.locator("body").evaluate(COLOURS) != light
    assert not page.get_by_text("Reviewed by").is_visible()
    page.emulate_media(media="print")
    assert page.locator("body").evaluate(COLOURS) == light
    assert page.get_by_text("Reviewed by").is_visible()


def test_forests_put_the_worst_slice_first(page_of):
    result = release(list("abcdef"), floor=0)
    page = page_of(result)
    for metric, sign in (("roc_auc", 1), ("log_loss", -1)):
        records = [
            each for each in result.evaluations[0].comparisons if each.metric == metric and "store" in each.slice
        ]
        expected = [f"store={each.slice['store']}" for each in sorted(records, key=lambda each: sign * each.value)]
        labels = page.locator(f"[aria-label='{metric} by slice: new against old'] text.end").all_text_contents()
        assert labels == ["overall", *expected]


def test_a_time_slicing_is_a_line_for_each_model_told_apart_by_dashes(page_of):
    lines = page_of(release()).locator("[aria-label='roc_auc by day'] path.line")
    dashes = lines.evaluate_all("all => all.map(each => getComputedStyle(each).strokeDasharray)")
    assert len(set(dashes)) == 2


def test_points_lie_at_their_ticks(page_of):
    traces = [Trace(name="a", x=[0, 4, 10], y=[100, 300, 500])]
    page = page_of(result_of(figures=[Chart(title="t", x_label="x", y_label="y", traces=traces)]))
    point = page.locator(".plot use").nth(1)
    assert point.text_content() == "a: x 4, y 300"
    assert centre(point)[0] == pytest.approx(centre(page.get_by_text("4", exact=True))[0], abs=2)
    assert centre(point)[1] == pytest.approx(centre(page.get_by_text("300", exact=True))[1], abs=2)
    path, first, last = page.locator(".plot path.line"), *(page.locator(".plot use").nth(at) for at in (0, 2))
    assert centre(path) == pytest.approx([(a + b) / 2 for a, b in zip(centre(first), centre(last), strict=True)], abs=2)


def test_a_diagram_runs_from_causes_to_effects(page_of):
    arrows = [Arrow(source=a, target=b, value=0.5) for a, b in ("am", "bm", "my", "ay", "cy", "bn")]
    arrows += [Arrow(source=a, target=b, value=-0.25, two_headed=True) for a, b in ("ab", "mn")]
    diagram = Diagram(title="d", variables=list("ymnabc"), arrows=arrows, errors=dict.fromkeys("ymn", 0.7))
    page = page_of(result_of(figures=[diagram]))
    at = {name: centre(page.locator(".variable:visible", has_text=name)) for name in diagram.variables}
    assert at["a"][0] == pytest.approx(at["c"][0], abs=1)
    assert at["a"][0] < at["m"][0] < at["y"][0]
    assert min(math.dist(at[a], at[b]) for a in at for b in at if a != b) > 60
    assert page.locator(".diagram:visible [marker-start]").count() == 2
    assert page.locator(".diagram:visible circle").count() == 3


@pytest.mark.parametrize(
    "values", [[], [None], [0, 0], [5], [1e-320, 2e-320], [-1e308, 1e308], [1, math.inf, math.nan]]
)
@pytest.mark.parametrize("scale", ["number", "time", "category"])
def test_any_numbers_can_be_drawn(values, scale):
    x = {
        "number": [1e9] * 3,
        "time": ["1969-12-31", "2024-03-01T10:00:00+02:00", "2100-01-01"],
        "category": ["", "a", "b"],
    }
    marks = ("line", "points", "bars", "steps", "reference")
    traces = [
        Trace(name="a", mark=mark, x=x[scale][: len(values)], y=values, low=values, high=values) for mark in marks
    ]
    estimates = [ForestRow(label="a", value=value, low=value) for value in values]
    figures = [
        Chart(title="t", x_label="x", y_label="y", x_scale=scale, traces=traces),
        Forest(title="f", x_label="x", estimates=estimates),
    ]
    html = render_html(result_of(figures=figures))
    assert html.count("<figure") == 2
    assert "nan%" not in html


def test_two_thousand_slices_stay_small_and_name_every_failure():
    stores = [f"store-{each:04}" for each in range(2000)]
    result = release(stores, [f"model{each}" for each in range(10)], floor=1)
    html, markdown = render_html(result), render_markdown(result)
    assert len(html.encode()) < 3_000_000
    gates = html.partition('id="gates"')[2].partition("</section>")[0].split("<article")[1:]
    assert len(gates) == 9
    assert all(f"store={store}" in gate for gate in gates for store in stores[::7])
    assert len(markdown) < 60_000
    assert markdown.count("2,001 failed") == 18


def test_markdown_fits_a_comment_however_many_evaluations_there_are():
    result = release(floor=1)
    result.evaluations *= 1000
    assert len(render_markdown(result)) < 60_000


def test_a_notebook_shows_the_report_in_a_frame(tmp_path, show):
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{release(floor=0)._repr_html_()}", encoding="utf-8")
    page = show(tmp_path / "notebook.html")
    assert page.frame_locator("iframe").locator("#verdict h2").inner_text() == "Passed"
    assert page.locator("style").count() == 0


def test_a_bounds_label_keeps_clear_of_the_newest_point(page_of):
    trace = Trace(name="new", x=[1, 2, 3], y=[0.9, 0.8, 0.71])
    chart = Chart(title="Trend", x_label="run", y_label="auc", traces=[trace], rules=[Rule(value=0.7, label="min 0.7")])
    page = page_of(result_of(figures=[chart]))
    assert centre(page.locator("text", has_text="min 0.7"))[0] < centre(page.locator("line.rule"))[0]


def test_an_upright_rule_is_named_clear_of_the_lines_and_the_axis_name(page_of):
    trace = Trace(name="new", x=[0, 1], y=[0, 1])
    rules = [Rule(value=0.05, label="in use", axis="x")]
    chart = Chart(title="t", x_label="x", y_label="a long name of the axis", traces=[trace], rules=rules)
    page = page_of(result_of(figures=[chart]))
    axis, rule = (page.locator("text", has_text=each).bounding_box() for each in (chart.y_label, "in use"))
    assert centre(page.locator("text", has_text=chart.y_label))[1] + axis["height"] < rule["y"] + rule["height"]
    assert rule["y"] + rule["height"] <= page.locator("path.line").bounding_box()["y"]


def test_a_phone_says_which_model_is_the_baseline(page_of):
    cells = page_of(release(), width=390).locator(".models tbody tr").first.locator("[data-column]")
    names = cells.evaluate_all("all => all.map(each => getComputedStyle(each, '::after').content)")
    assert names == ['"old (baseline)"', '"new"', '"difference"']


def test_no_heading_of_a_gate_ends_a_printed_page(page_of):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext, from poppler-utils")
    checks = [check(name=f"gate{place}", message="Why. " * 15 * (place % 7 + 1)) for place in range(60)]
    pdf = page_of(result_of(*checks)).pdf(format="A4")
    printed = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout.decode()
    pages = printed.partition("The checks of each gate")[2].split("\f")
    assert len(pages) > 6
    assert [len(re.findall(r"gate\d", page)) for page in pages] == [page.count("MARGIN") for page in pages]


def test_a_phone_shows_the_bound_of_every_listed_check(page_of):
    change = {"kind": "max_degradation", "low": -0.003255, "high": 0.01836, "rows": 3132}
    checks = [check("passed", -0.007551, 0.01, slice={"distance": f"{place}000..2000"}, **change) for place in range(6)]
    page = page_of(result_of(*checks), width=390)
    page.locator(".gate summary").click()
    bounds = [each.bounding_box() for each in page.locator(".listed td", has_text="worse by at most 0.01").all()]
    assert len(bounds) == 6 and all(each["x"] + each["width"] < 390 and each["height"] < 50 for each in bounds)


def test_a_table_says_so_if_it_has_more_columns_than_fit(page_of):
    tables = [Table(title="t", columns=["a column"] * count, rows=[[1000.5] * count]) for count in (2, 12)]
    narrow, wide = page_of(result_of(figures=tables), width=390).locator("figure .scroll").all()
    hint = "each => getComputedStyle(each, '::before').visibility"
    wide.page.wait_for_function(f"each => ({hint})(each) == 'visible'", arg=wide.element_handle())
    assert narrow.evaluate(hint) == "hidden"


def test_a_failed_slice_in_capitals_is_named_within_the_page(page_of):
    rows = [ForestRow(label="HUB=GDANSK", value=1, failed=True)]
    page = page_of(result_of(figures=[Forest(title="f", x_label="x", estimates=rows)]), width=390)
    assert page.locator("text.end").bounding_box()["x"] >= page.locator("figure").bounding_box()["x"] - 1


def test_a_phone_does_not_take_correlated_errors_for_correlated_variables(page_of):
    arrows = [Arrow(source=a, target=b, value=0.5) for a, b in ("am", "bn", "my", "ny")]
    arrows += [Arrow(source=a, target=b, value=0.25, two_headed=True) for a, b in ("ab", "mn")]
    diagram = Diagram(title="d", variables=list("abmny"), arrows=arrows, errors=dict.fromkeys("mny", 0.7))
    page = page_of(result_of(figures=[diagram]), width=390)
    assert page.get_by_text("a ↔ b: 0.25; error of m ↔ error of n: 0.25").is_visible()
