from xml.etree import ElementTree

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from evalflow.cli.console import echo
from evalflow.reports import render_junit, render_markdown, write_reports
from evalflow.reports.result import Result
from evalflow.reports.svg.marks import text_width
from evalflow.reports.terminal import render_terminal
from tests.reports.records import saying

PLAIN = ["a|b", "<script>", "{{ 7*7 }}", "=1+1", "[x](y)", "@team", '"><img src=x>', "]]>&amp;", "`a` *b* _c_ ~~d~~"]
PLAIN += ["a\\|b\\", "# h", "</details>", "#12 :tada:", "- item", "12. x", "`@a`", "$x$", "[red]x[/red]", "Zürich 東京"]
CONTROLS = {"a\x00b": r"a\x00b", "\x1b[31mred": r"\x1b[31mred", "a\r\n# b": r"a\r\n# b", "a\u202eb": r"a\u202eb"}
each_text = pytest.mark.parametrize(("text", "shown"), [*((text, text) for text in PLAIN), *CONTROLS.items()])


def tokens(markdown):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [token for block in blocks for token in (block, *(block.children or ()))]


def harmless_twin(text):
    """Letters that are as wide, since a plot's layout depends on the width of its labels."""
    by_width = {text_width(letter): letter for letter in "xX字"}
    return "".join(by_width[text_width(each)] for each in text)


@each_text
def test_html_and_svg(text, shown, tmp_path, show):
    # Hover titles and the places where a word may wrap depend on the letters.
    elements = "[...document.querySelectorAll(':not(title, wbr)')].map(each => each.tagName)"
    write_reports(saying(text), tmp_path / "odd")
    write_reports(saying(harmless_twin(shown)), tmp_path / "plain")
    page, plain = (show(tmp_path / name / "report.html") for name in ("odd", "plain"))
    assert page.evaluate(elements) == plain.evaluate(elements)
    assert page.locator("h1").text_content() == shown
    assert f"{shown}={shown}" in page.locator(".where b").all_text_contents()
    assert page.locator(".diagram .variable").first.text_content() == shown


@each_text
def test_markdown(text, shown):
    found, plain = tokens(render_markdown(saying(text))), tokens(render_markdown(saying("plain")))

    def structure(all_tokens):
        return [each.type for each in all_tokens if each.type not in ("text", "code_inline")]

    assert structure(found) == structure(plain)
    lines = ["".join(child.content for child in each.children) for each in found if each.children]
    assert f"{shown}={shown}" in lines
    assert not any("@" in each.content or "#12" in each.content for each in found if each.type == "text")


@each_text
def test_junit(text, shown):
    [suite] = JUnitXml.fromstring(render_junit(saying(text)).encode())
    assert suite.name == shown
    assert f"{shown} [{shown}={shown}]" in [case.name for case in suite]


@each_text
def test_terminal(text, shown, capsys):
    echo(render_terminal(saying(text)))
    output = capsys.readouterr().out
    assert f"{shown}={shown}" in output
    assert all(line.isprintable() for line in output.split("\n"))


def test_an_error_message_cannot_leave_its_block():
    result = Result(name="churn", status="error", error="bad value\n```\n<b>@team</b>\x07")
    [block] = [each for each in tokens(render_markdown(result)) if each.type == "fence"]
    assert block.content == "bad value\n```\n<b>@team</b>\\x07\n"
    assert ElementTree.fromstring(render_junit(result)).find(".//error").text == block.content.rstrip()
