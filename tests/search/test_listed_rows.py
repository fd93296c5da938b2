"""`examples`, and that no output holds a row without it."""

import json
import math
import sqlite3
import zlib
from contextlib import closing

import polars as pl
import pytest

import evalflow
from evalflow.cli.console import echo
from evalflow.reports import render_all
from evalflow.reports.terminal import render_terminal
from tests.search.support import TWO, run, searched

HOSTILE = "<script>x</script> | `a` [b](c) @team \x1b[31m\n::error::private ##[error]"
ROWS = pl.DataFrame(
    {
        "id": ["a", "b", "c", "d", "e"],
        "text": ["fine", HOSTILE, "007", None, "mended"],
        "y": [1, 1, 0, 0, 1],
        "old": [0.9, 0.8, 0.4, 0.7, 0.2],
        "new": [0.9, 0.1, 0.6, 0.8, 0.7],
    }
)
KEYS = {"search": None, "examples": {"rows": 2, "show": ["text"]}}


def listed(evaluation):
    return {each.kind: [row[0] for row in each.rows] for each in evaluation.examples}


def test_the_worst_and_the_flipped_rows_are_listed_most_extreme_first():
    evaluation = searched(ROWS, id="id", **KEYS)
    assert listed(evaluation) == {"worst": ["b", "d"], "to_wrong": ["b", "c"], "to_right": ["e"]}
    flipped = evaluation.examples[1]
    assert dict(zip(flipped.columns, flipped.rows[1], strict=True)) == {
        "id": "c",
        "text": "007",
        "y": "0",
        "old": "0",
        "probability of old": 0.4,
        "log_loss of old": pytest.approx(-math.log(0.6)),
        "new": "1",
        "probability of new": 0.6,
        "log_loss of new": pytest.approx(-math.log(0.4)),
    }


def test_without_ids_a_row_is_named_by_its_line_and_listed_once(tmp_path):
    ROWS.drop("text").with_columns(n=50).write_csv(tmp_path / "rows.csv")
    evaluation = searched(tmp_path / "rows.csv", task="regression", frequency="n", search=None, examples={"rows": 2})
    lines = {
        kind: [place.rpartition("rows.csv, ")[2] for place in places] for kind, places in listed(evaluation).items()
    }
    assert lines == {"worst": ["line 3", "line 5"], "worsened": ["line 3", "line 4"]}


def test_long_data_shows_each_models_own_text():
    rows = ROWS.unpivot(["old", "new"], index=["id", "y"], variable_name="model")
    rows = rows.with_columns(text=pl.format("{} on {}", "model", "id"))
    worst = searched(rows, id="id", long="model", models={"*": "value"}, **KEYS).examples[0]
    assert dict(zip(worst.columns, worst.rows[0], strict=True)).items() >= {
        ("text of old", "old on b"),
        ("text of new", "new on b"),
    }


def test_text_stays_text(capsys):
    result = run(ROWS, id="id", **KEYS)
    files = render_all(result, None)
    assert json.loads(files["results.json"])["evaluations"][0]["examples"][0]["rows"][0][1] == HOSTILE
    assert "private" not in files["junit.xml"]
    for text in (files["report.html"], files["report.md"]):
        assert "private" in text
        assert "<script>" not in text
    assert "\\| &#96;a&#96; \\[b\\](c) `@team`" in files["report.md"]
    echo(render_terminal(result))
    assert r"\x1b[31m\n:\x3aerror::private #\x23[error]" in capsys.readouterr().out


def test_without_examples_no_output_holds_a_row():
    result = run(pl.concat([ROWS] * 20).with_columns(pl.format("private {}", pl.int_range(100)).alias("text")))
    assert not any("private" in text for text in (render_terminal(result), *render_all(result, None).values()))


def test_the_history_keeps_no_row(tmp_path):
    evaluation = {"task": "binary", "target": "y", **TWO, "examples": KEYS["examples"]}
    config = {"name": "kept", "history": str(tmp_path / "history.sqlite"), "evaluations": {"e": evaluation}}
    assert evalflow.run(config, data={"rows": ROWS}).evaluations[0].examples
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as database:
        (stored,) = database.execute("SELECT zlib_json FROM results").fetchone()
    assert b"private" not in zlib.decompress(stored)
