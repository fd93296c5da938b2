import io
import re
import sys

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from evalflow.cli.console import echo
from evalflow.errors import EvalflowError
from evalflow.reports import render_html, render_markdown, write_reports
from evalflow.reports.result import Result
from evalflow.reports.terminal import render_terminal
from evalflow.reports.verdict import summarise
from evalflow.result.records import Comparison, Finding, MetricValue
from tests.reports.records import INFO, check, release, result_of

NORTH = {"region": "north"}


@pytest.mark.parametrize(
    ("checks", "reason"),
    [
        ([check()], "new may ship: the gate passed."),
        ([check(model=None), check(name="b", model=None)], "Both gates passed."),
        ([check("failed")], "Do not ship new: the gate failed, on roc_auc."),
        (
            [check(model="other"), check("failed", slice=NORTH), check("failed", slice={"region": None})],
            "Do not ship new: 1 of 2 gates failed, on roc_auc (region=north and 1 more slice).",
        ),
        (
            [check(), check("skipped", slice=NORTH), check("warned", name="b")],
            "new may ship: no gate blocks, and 1 of 2 passed in full. 1 check warned, 1 check skipped.",
        ),
        ([], "No gates are set, so nothing was checked. This report describes, and does not approve."),
    ],
)
def test_the_reason(checks, reason):
    assert summarise(result_of(*checks)).reason == reason


def test_a_pass_names_the_evaluations_that_no_gate_covers():
    result = result_of(check())
    result.evaluations += result_of(name="drift").evaluations
    assert summarise(result).reason.endswith("No gates cover drift.")


def test_every_output_leads_with_the_verdict_and_shows_the_findings(capsys):
    findings = [Finding("a", "They are identical.", prominent=True), Finding("b", "It is miscalibrated.")]
    result = result_of(check(name="fine"), check("failed", 0.7, message="Too low."), findings=findings)
    echo(render_terminal(result))
    terminal, markdown = capsys.readouterr().out, render_markdown(result)
    assert terminal.startswith("FAILED")
    assert markdown.startswith("## ❌ Failed")
    for output in (terminal, markdown, render_html(result).partition("<body>")[2]):
        places = [output.index(text) for text in ("They are identical.", "Too low.", "fine", "It is miscalibrated.")]
        assert places == sorted(places)


@pytest.mark.parametrize("where", [{}, NORTH, {"day": "2024-01-01"}])
def test_a_near_miss_is_nowhere_rounded_onto_its_bound(where, capsys):
    result = release(["north"], days=1, column="region")
    evaluation = result.evaluations[0]
    evaluation.comparisons = []
    evaluation.metrics = [MetricValue("new", "roc_auc", where, 9, 0.7999612)]
    evaluation.gates = [check("failed", 0.7999612, 0.8, slice=where, message="It is 0.79996.")]
    echo(render_terminal(result))
    for output in (capsys.readouterr().out, render_markdown(result), render_html(result)):
        assert "0.79996" in output
        assert "0.8000" not in output


def test_a_difference_is_not_rounded_onto_its_bound():
    result = result_of(
        check("failed", 0.0100004321, 0.01, kind="max_degradation"),
        baseline="old",
        metric_info=INFO,
        metrics=[MetricValue("new", "roc_auc", {}, 9, 0.7)],
        comparisons=[Comparison("new", "old", "roc_auc", {}, -0.0100004321)],
    )
    assert "| -0.0100004 |" in render_markdown(result)


@pytest.mark.parametrize(
    ("metric", "low", "high", "word"),
    [
        ("roc_auc", 0.01, 0.03, "better"),
        ("log_loss", 0.01, 0.03, "worse"),
        ("roc_auc", -0.03, -0.01, "worse"),
        ("roc_auc", -0.01, 0.03, "unclear"),
        ("bias", 0.01, 0.03, "higher"),
    ],
)
def test_a_difference_is_judged_in_its_metrics_direction(metric, low, high, word):
    result = result_of(
        baseline="old",
        metric_info=INFO,
        metrics=[MetricValue("new", metric, {}, 9, 0.7)],
        comparisons=[Comparison("new", "old", metric, {}, (low + high) / 2, low, high)],
    )
    assert f"({low} to {high}) {word} |" in render_markdown(result)


def test_folds_are_told_from_the_pooled_value():
    values = [({}, 0.960396), ({"cv.fold": "1"}, -2.0), ({"cv.fold": "2"}, -4.0)]
    result = result_of(models=["ols"], metrics=[MetricValue("ols", "r2", where, 2, value) for where, value in values])
    text = " ".join(re.sub("<[^>]+>", " ", render_html(result)).split())
    assert "pooled 2 rows 0.9604 mean of folds -3.0000 ± 1.4142" in text
    assert "Each fold slice r2 cv.fold=1 2 rows -2 cv.fold=2 2 rows -4" in text


def test_fit_statistics_have_their_own_table_with_the_likelihood_ratio_test():
    values = [("old", "fit.chi2", 70.5), ("new", "fit.chi2", 7.5), ("new", "fit.coefficient(term=x)", 2.0)]
    result = result_of(
        baseline="old",
        metrics=[MetricValue(model, metric, {}, 9, value) for model, metric, value in values],
        comparisons=[Comparison("new", "old", "fit.chi2", {}, -63.0, p_value=1e-9)],
    )
    assert "| fit.chi2 | 70.5 | 7.5 | -63 (p &lt; 0.001) |\n\n</details>" in render_markdown(result)


def test_junit_tells_the_checks_of_one_gate_apart(tmp_path):
    recalls = [check(name="recall(class=*)", metric=f"recall(class={each})") for each in "ab"]
    write_reports(result_of(*recalls, check(kind="max_gap"), check(kind="max_gap")), tmp_path)
    [suite] = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert len({case.name for case in suite}) == 4


def test_junit_has_a_case_for_each_check(tmp_path):
    statuses = ["passed", "failed", "warned", "skipped", "waived"]
    write_reports(result_of(*(check(each, slice={"s": each}) for each in statuses)), tmp_path)
    junit = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert (junit.tests, junit.failures, junit.errors, junit.skipped) == (5, 1, 0, 2)
    [suite] = junit
    assert [case.name for case in suite] == [f"floor [s={each}]" for each in statuses]
    assert [list(map(type, case.result)) for case in suite] == [[], [Failure], [], [Skipped], [Skipped]]


def test_an_error_replaces_an_earlier_verdict(tmp_path):
    write_reports(result_of(check()), tmp_path)
    write_reports(Result(name="churn", status="error", error="No such file."), tmp_path, templates=tmp_path / "absent")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["junit.xml", "report.html", "report.md", "results.json"]
    for file in tmp_path.iterdir():
        assert "No such file." in file.read_text(encoding="utf-8")
        assert "may ship" not in file.read_text(encoding="utf-8")
    [[case]] = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert list(map(type, case.result)) == [Error]


def test_a_folder_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / "taken").write_text("a file")
    with pytest.raises(EvalflowError, match=r"Cannot write .*taken"):
        write_reports(result_of(check()), tmp_path / "taken")


def test_the_terminal_summary_survives_an_ascii_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    echo(render_terminal(result_of(check("failed", slice={"city": "Zürich"}))))
    assert rb"city=Z\xfcrich" in sys.stdout.buffer.getvalue()


def test_many_models_fit_the_terminals_width(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    echo(render_terminal(release([], [f"model{each}" for each in range(10)], floor=0)))
    lines = capsys.readouterr().out.partition("release")[2].splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(f"model{each}" in "".join(lines) for each in range(10)) == 10


def test_a_slice_that_fails_as_undefined_is_in_the_forest_plot():
    values = [MetricValue("new", "roc_auc", {"g": g}, 50, value) for g, value in (("a", 0.9), ("b", None), ("c", None))]
    result = result_of(
        check(slice={"g": "a"}), check("failed", None, slice={"g": "b"}), metrics=values, metric_info=INFO
    )
    page = render_html(result)
    assert all(text in page for text in ("✕ g=b</text>", "undefined</text>", "2 checks, the worst first"))


def test_the_variables_stand_above_the_verdicts_reason():
    result = result_of(check())
    result.provenance.vars = {"region": "north"}
    assert "region = north" in render_html(result).partition("</header>")[0]
    assert render_markdown(result).splitlines()[2] == "With region = north."


def test_a_reason_that_ends_in_a_question_gets_no_full_stop():
    values = [MetricValue("new", "roc_auc", {}, 50, None, undefined="Did you mean 'low'?")]
    assert "Did you mean 'low'?\n" in render_markdown(result_of(metrics=values))
