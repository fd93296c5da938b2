"""One design for every task: the order, the contents, the direction of pictures, and what fits a page."""

import re
from dataclasses import replace

import pytest

from evalflow.reports import render_html
from evalflow.reports.digits import EvenDigits, even_p
from evalflow.reports.page import details
from evalflow.reports.sections import sections
from evalflow.reports.svg import draw, gauge
from evalflow.reports.tables import from_table, side_by_side
from evalflow.reports.terminal import render_terminal
from evalflow.reports.text import breakable
from evalflow.result.figures import Chart, Forest, ForestRow, Table, Trace
from evalflow.result.records import Comparison, MetricInfo, MetricValue
from tests.reports.records import check, release, result_of


def test_the_contents_list_every_section():
    result = release()
    result.about = {"Owner": "Risk"}
    evaluation = result.evaluations[0]
    evaluation.method = ["How."]
    evaluation.metrics += [
        MetricValue("new", "fit.aic", {}, 9, 1.5),
        MetricValue("new", "roc_auc", {"cv.fold": "1"}, 9, 1),
    ]
    page, _, _ = render_html(result).partition('<footer class="signature">')
    contents, _, rest = page.partition("</nav>")
    headings = [each.replace("release", "Metrics") for each in re.findall(r"<h[23][^>]*>(.*?)</h", rest)]
    links = re.findall(r'<a href="#(.*?)">(.*?)</a>', contents)
    assert {"About", "Fit statistics", "Cross-validation", "Method"} < set(headings)
    assert [words for _, words in links] == headings
    assert all(rest.count(f'id="{target}"') == 1 for target, _ in links)


def test_right_is_better_in_every_picture_of_a_change():
    evaluation = release().evaluations[0]
    (plot,) = (each for each in details(evaluation, []).slice_figures if each.title.startswith("log_loss by slice"))
    loss = next(each for each in evaluation.comparisons if each.metric == "log_loss" and not each.slice)
    overall = plot.estimates[0]
    assert (overall.value, overall.low, overall.high) == (-loss.value, -loss.high, -loss.low)
    worse_by_at_most = check(value=-0.3, bound=0.1, low=-0.4, high=0.0, kind="max_degradation")
    assert gauge(worse_by_at_most) == gauge(check(value=0.3, bound=-0.1, low=0.0, high=0.4, kind="min_improvement"))


def test_a_bound_of_zero_is_not_hidden_by_the_line_at_zero():
    row = ForestRow(label="a", value=1, bound=0)
    at_zero, apart = (draw(Forest(title="t", x_label="x", estimates=[each])) for each in (row, replace(row, bound=-1)))
    assert 'class="rule"' not in at_zero and 'class="rule"' in apart


def test_a_gated_table_comes_first_and_its_columns_are_explained_once():
    metric = "fit.odds_ratio(term=age)"
    fit = Table(title="t", columns=["Term", "Odds ratio"], rows=[["age", 1.2]], section="Fit")
    figures = [Table(title="t", columns=["a"], rows=[[1]]), fit, fit]
    result = result_of(check(metric=metric), figures=figures, metric_info={metric: MetricInfo("The odds' factor.")})
    found = sections(result.evaluations[0])
    assert list(found) == ["Fit", "Diagnostics"]
    assert [each.caption for each in found["Fit"]] == ["Odds ratio: The odds' factor.", ""]


def test_a_table_has_no_empty_column_and_no_two_thresholds_alike():
    rows = [[0.99961, None, 0.03658], [0.99964, None, 0.001245]]
    grid = from_table(Table(title="t", columns=["threshold", "remark", "p"], rows=rows))
    assert [[cell.text for cell in row] for row in [grid.columns, *grid.rows]] == [
        ["threshold", "p"],
        ["0.99961", "0.0366"],
        ["0.99964", "0.0012"],
    ]
    assert even_p(0.049996, beside=0.05) == "0.049996"


def test_p_values_are_not_subtracted():
    metrics = [MetricValue("old", "f_p", {}, 9, 1e-90), MetricValue("new", "f_p", {}, 9, 1e-99)]
    result = result_of(metrics=metrics, comparisons=[Comparison("new", "old", "f_p", {}, -1e-90)], baseline="old")
    assert [cell.text for cell in side_by_side(result.evaluations[0])[0].rows[0]][1:] == ["< 0.0001", "< 0.0001", "–"]


@pytest.mark.parametrize(
    ("value", "low", "high", "text"),
    [(0.0007472, -0.2984016, 0.2942448, "-0.2984 to 0.2942"), (100, 99.61, 100.42, "99.6 to 100.4")],
)
def test_an_interval_keeps_the_digits_that_it_needs(value, low, high, text):
    assert EvenDigits([value]).interval(low, high) == text


def test_a_tiny_mean_gives_its_deviation_no_tail_of_digits():
    assert EvenDigits([-0.0007472]).suited_to([0.5140672]).number(0.5140672) == "0.5141"


def test_long_words_wrap_at_their_joints_and_numbers_do_not():
    assert breakable("a_b distance=1000.5..2000") == ["a_b distance=", "1000.5..2000"]
    assert breakable("x" * 45) == ["x" * 20, "x" * 20, "x" * 5]


def test_the_terminal_keeps_long_names_apart():
    words = ("price", "size", "damage")
    names = [f"recall(class=customer complaint about {word} of the order, in the second line)" for word in words]
    text = render_terminal(result_of(metrics=[MetricValue("new", name, {}, 9, 0.5) for name in names]))
    assert all(f"recall(…{word}" in text for word in words)


def test_every_bar_of_nine_is_named():
    names = [*"ABCDEFGH", "(others)"]
    bars = Trace(name="today", mark="bars", x=names, y=[1.0] * 9)
    drawing = draw(Chart(title="t", x_label="x", y_label="y", x_scale="category", traces=[bars]))
    assert re.findall(r'class="mid">(.*?)<', drawing) == names


def test_slice_tables_with_long_headings_fit_the_paper(tmp_path, show):
    names = [f"f1(class=Ammospermophilus {place})" for place in range(18)]
    metrics = [MetricValue("new", name, {"plot": "a"}, 9, 0.1234, 0.0123, 0.4567) for name in names]
    (file := tmp_path / "report.html").write_text(render_html(result_of(metrics=metrics)), encoding="utf-8")
    page = show(file, width=688)  # the text of an A4 page
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 688
    assert all(name in page.locator(".slices").inner_text() for name in names)
