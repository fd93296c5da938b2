import re

import pytest

from evalflow.errors import ConfigError
from evalflow.reports import write_reports
from tests.helpers import ROOT
from tests.reports.records import check, release, result_of


def written(tmp_path, result=None, **templates):
    folder = tmp_path / "templates"
    folder.mkdir()
    for suffix, text in templates.items():
        (folder / f"report.{suffix}").write_text(text, encoding="utf-8-sig")
    write_reports(result_of(check()) if result is None else result, tmp_path / "out", templates=folder)
    return [(tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.html", "report.md")]


def test_blocks_are_extended_and_replaced(tmp_path):
    html, markdown = written(
        tmp_path,
        html='{% extends "evalflow/report.html" %}{% block provenance %}{% endblock %}'
        "{% block models %}<p>Owner of {{ evaluation.name }}</p>{{ super() }}{% endblock %}",
        result=release(),
    )
    assert html.index("Owner of release") < html.index('class="models"')
    assert "Provenance" not in html
    assert "Provenance" in markdown


def test_a_whole_template_is_replaced_and_still_escapes(tmp_path):
    result = result_of(check(), name="<a|b>")
    html, markdown = written(tmp_path, result, **dict.fromkeys(("html", "md"), "{{ result.evaluations[0].name }}"))
    assert (html, markdown) == ("&lt;a|b&gt;", r"&lt;a\|b&gt;")


def test_the_examples_in_the_docs_work(tmp_path):
    page = (ROOT / "docs" / "templates.md").read_text(encoding="utf-8")
    html, markdown = re.findall(r"```jinja\n(.*?)```", page, re.DOTALL)
    html, markdown = written(tmp_path, release(floor=1), html=html, md=markdown)
    assert "Model Risk" in html
    assert "release has 100 rows." in html
    assert "runbook" in markdown


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("fine\n{% if %}", r"report\.html, line 2"),
        ("fine\n\n{{ reslt.name }}", r"report\.html, line 3.*reslt"),
        ('{% include "logo.html" %}', "no template 'logo.html'"),
        ('{% extends "report.html" %}', "extends itself"),
    ],
)
def test_a_broken_template_is_a_config_error_and_writes_nothing(tmp_path, template, message):
    with pytest.raises(ConfigError, match=message):
        written(tmp_path, html=template)
    assert not (tmp_path / "out").exists()


def test_a_folder_without_templates_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"holds no report\.html"):
        written(tmp_path)
