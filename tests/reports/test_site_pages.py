"""The scheduled site in a real browser, after ten days of backfills."""

from datetime import UTC, datetime, timedelta

import pytest

import evalflow
from tests.project import evalflow_process, project

TODAY = datetime.now(UTC).date()
STATUSES = ["passed"] * 4 + ["error"] + ["passed"] * 3 + ["failed"] * 3  # the last is the tick's
DAYS = [(TODAY - timedelta(days=back)).isoformat() for back in range(10, -1, -1)]
DASHES = "all => all.map(each => getComputedStyle(each).strokeDasharray)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    top = f'schedule: "0 0 {TODAY.day} {TODAY.month} *"\nhistory: kept.sqlite\n'
    for day, status in zip(DAYS[:-1], STATUSES, strict=False):
        config = project(folder, top=top, wrong=10 if status == "failed" else 4)
        if status == "error":
            (folder / "data.csv").unlink()
        try:
            evalflow.run(config, run_date=day)
        except evalflow.DataError:
            assert status == "error"
    assert evalflow_process("schedule", config, "--once", "-o", folder / "out").returncode == 1
    return folder / "out" / "churn" / "index.html"


def test_every_run_opens_and_leads_back(site, browser):
    page = browser.new_page()
    page.goto(site.as_uri())
    for day, status in zip(DAYS, STATUSES, strict=True):
        page.locator(".runs").get_by_role("link", name=day).click()
        assert page.locator("#verdict h2").inner_text() == status.capitalize()
        assert day in page.locator(".masthead").inner_text()
        page.get_by_role("link", name="All runs").click()
        assert page.url == site.as_uri()
    page.get_by_role("link", name="Latest report").click()
    assert page.get_by_role("link", name="All runs").count() == 1
    page.close()


def test_a_phones_first_screen_says_what_is_wrong_since_when_and_why(site, show):
    page = show(site, width=390)
    words = ("Failed", f"Wrong since {DAYS[-3]}", f"Last well on {DAYS[-4]}", "accuracy is 0.75", "next run is due")
    for each in words:
        box = page.get_by_text(each).first.bounding_box()
        assert box["y"] + box["height"] < 700, each
    assert page.locator(".runs").bounding_box()["y"] < page.locator("figure").first.bounding_box()["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_trends_look_as_in_reports_with_gaps_and_marks(site, show):
    chart, in_report = (
        show(file).locator("svg[aria-label=accuracy]") for file in (site, site.parent / "latest" / "report.html")
    )
    lines = chart.locator("path.line")
    assert lines.evaluate_all(DASHES) == in_report.locator("path.line").evaluate_all(DASHES)
    assert [each.get_attribute("d").count("M") for each in lines.all()] == [2, 2]
    flags = chart.locator("g:has(> .flag) > title").all_text_contents()
    assert sorted(flags) == [f"{DAYS[4]}: the run ended in an error", *(f"{day}: a gate failed" for day in DAYS[-3:])]
    assert chart.locator("line.axis").count() - 1 >= 4


def test_trends_say_what_they_are_of_and_what_a_cross_marks(site):
    for file in (site, site.parent / "latest" / "report.html"):
        text = file.read_text(encoding="utf-8")
        assert text.count("values on the whole dataset") == text.count("a date on which any gate failed") == 1
