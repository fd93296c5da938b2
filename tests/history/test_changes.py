"""A gate against an earlier run fails once the config has changed what the number means, and only then."""

import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest

import evalflow
from tests.helpers import ROOT
from tests.project import write_data

CONFIG = """\
vars: {since: "{{ run_date - days(400) }}"}
datasets:
  holdout:
    path: data.csv
    filter: "id >= 0 AND kept AND '{{ since }}' < '{{ run_date }}'"
    columns: {kept: id < 99, truth: y, same: y, half: new / 2, score: half * 2, one: 1, unused: 1, part: id % 2}
  spare: data.csv
evaluations:
  release:
    task: binary
    dataset: holdout
    target: truth
    models: {live: score}
    metrics: [accuracy]
    slices: [part]
    gates:
      - {metric: accuracy, max_degradation: 0.9, against: pinned}
history: history.sqlite
"""
QUERY = """\
    database: sqlite:///rows.db
    query: "SELECT * FROM t WHERE id >= CAST(:first AS INT) AND '{{ run_date }}' > '2000'"
    parameters: {first: 0, token: abc}"""
FROM_DATABASE = CONFIG.replace("    path: data.csv", QUERY)
KEY = "    metrics:"


@pytest.fixture
def after(tmp_path):
    """Pins `text`, and gives the next day's result of `edited`."""
    rows = pl.read_csv(write_data(tmp_path / "data.csv"))
    shutil.copy(tmp_path / "data.csv", tmp_path / "next.csv")
    with closing(sqlite3.connect(tmp_path / "rows.db")) as database, database:
        database.execute(f"CREATE TABLE t ({', '.join(rows.columns)})")
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows.rows())
    config = tmp_path / "c.yaml"

    def run(text, edited, between=lambda: None, **options):
        config.write_text(text)
        assert evalflow.run(config, run_date="2030-01-01", new_baseline=True).status == "passed"
        config.write_text(edited)
        between()
        return evalflow.run(config, run_date="2030-01-02", **options)

    return run


def edited(text, old, new):
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (KEY, f"    threshold: 0.3\n{KEY}", "`threshold`"),
        ("live: score", "live: {prediction: score, threshold: 0.3}", "`threshold`"),
        ("id >= 0", "id >= 4", "`filter`"),
        ("target: truth", "target: same", "`target`"),
        (KEY, f"    positive: 0\n{KEY}", "`positive`"),
        (KEY, f"    weight: one\n{KEY}", "`weight`"),
        (KEY, f"    frequency: one\n{KEY}", "`frequency`"),
        ("truth: y", "truth: 1 - y", "derived column 'truth'"),
        ("half: new / 2", "half: old / 2", "derived column 'half'"),
        ("kept: id < 99", "kept: id < 30", "derived column 'kept'"),
        ("path: data.csv", "path: data.csv\n    missing: [x]", "`missing`"),
        ("    path: data.csv", QUERY, "`query`"),
    ],
)
@pytest.mark.parametrize("against", ["pinned", "last_passed"])
def test_a_change_of_meaning_fails_until_a_new_baseline(after, tmp_path, against, old, new, named):
    text = CONFIG.replace("pinned", f"{against}, mode: lenient, on_undefined: skip")
    result = after(text, edited(text, old, new))
    (message,) = result.gates["message"]
    assert (result.status, named in message, "--new-baseline" in message) == ("failed", True, True)
    assert evalflow.run(tmp_path / "c.yaml", run_date="2030-01-03").status == "failed"
    evalflow.run(tmp_path / "c.yaml", run_date="2030-01-04", new_baseline=True)
    assert evalflow.run(tmp_path / "c.yaml", run_date="2030-01-05").status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (">= CAST", "> CAST", "`query`"),
        ("first: 0", "first: 4", "`parameters`"),
        ("token: abc", "token: xyz", None),
        ("SELECT * FROM", "select *   /* all */ from", None),
    ],
)
def test_a_query(after, old, new, named):
    result = after(FROM_DATABASE, edited(FROM_DATABASE, old, new))
    assert result.status == ("failed" if named else "passed")
    assert not named or named in result.gates["message"][0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("history:", "# a comment\nhistory:"),
        ("path: data.csv", "path: next.csv"),
        ("holdout", "renamed"),
        ("id >= 0 AND", "id>=0 and"),
        ("unused: 1", "unused: 2, added: 3"),
        ("part: id % 2", "part: id % 3"),
        ("target: truth", "target: {column: truth}"),
        ("live: score", "live: old"),
        ("    models: {live: score}", "    id: id\n    models: {live: {dataset: spare, prediction: old}}"),
        ("live: score", "live: score, next: {prediction: old, threshold: 0.3}"),
        (KEY, f"    threshold: 0.50\n    positive: 1\n    cluster: id\n    id: id\n{KEY}"),
        ("[accuracy]", "[accuracy, f1]"),
        ("[part]", "[part, region]"),
        ("    gates:", "    gates:\n      - {metric: recall, min: 0.1}"),
    ],
)
def test_other_changes_are_none(after, old, new):
    text = CONFIG.replace("against:", "models: live, against:")
    assert after(text, edited(text, old, new)).status == "passed"


def test_data_from_elsewhere_is_no_change(after, tmp_path):
    assert after(FROM_DATABASE, FROM_DATABASE, data={"holdout": tmp_path / "next.csv"}).status == "passed"


def test_another_dataset_is_a_change(after):
    text = CONFIG.replace("truth\n", "y\n").replace("live: score", "live: new").replace("    slices: [part]\n", "")
    assert "`dataset`" in after(text, edited(text, "dataset: holdout", "dataset: spare")).gates["message"][0]


def test_a_derived_column_that_is_sliced_by_fails_its_slices(after):
    text = CONFIG.replace("against:", "slices: all, against:")
    gates = after(text, edited(text, "id % 2", "(id + 1) % 2")).gates
    assert dict(gates.select("slice", "status").rows()) == {"overall": "passed", "part=0": "failed", "part=1": "failed"}


@pytest.mark.parametrize(
    ("old", "new", "values", "status"),
    [
        (KEY, f'    threshold: "{{{{ env.EVALFLOW_X }}}}"\n{KEY}', ("0.5", "0.3"), "failed"),
        (KEY, f'    threshold: "{{{{ env.EVALFLOW_X }}}}"\n{KEY}', ("0.3", "0.3"), "passed"),
        ("id >= 0", "region = '{{ env.EVALFLOW_X }}'", ("eu", "us"), "failed"),
        ("id >= 0", "'{{ env.EVALFLOW_X }}' > '2000'", ("2030-01-01", "2030-01-02"), "passed"),
        ("path: data.csv", 'path: "{{ env.EVALFLOW_X }}"', ("data.csv", "next.csv"), "passed"),
    ],
)
def test_a_change_through_the_environment(after, monkeypatch, old, new, values, status):
    monkeypatch.setenv("EVALFLOW_X", values[0])
    text = edited(CONFIG, old, new)
    assert after(text, text, lambda: monkeypatch.setenv("EVALFLOW_X", values[1])).status == status


def test_a_config_in_python(tmp_path):
    def run(threshold, **options):
        gates = [{"metric": "accuracy", "max_degradation": 0.5, "against": "pinned"}]
        spec = {"task": "binary", "target": "y", "models": {"m": "new"}, "threshold": threshold, "gates": gates}
        config = {"evaluations": {"e": spec}, "history": tmp_path / "history.sqlite"}
        return evalflow.run(config, data={"rows": pl.read_csv(write_data(tmp_path / "data.csv"))}, **options).status

    assert [run(0.4, new_baseline=True), run(0.4), run(0.6)] == ["passed", "passed", "failed"]


def test_a_run_that_the_first_release_stored_is_checked_too(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/formats/1", tmp_path / "stored")
    config = folder / "stored.yaml"
    config.write_text(edited(config.read_text(), "    baseline:", "    threshold: 0.3\n    baseline:"))
    result = evalflow.run(config, data={"holdout": write_data(folder / "data.csv", wrong=2)}, only="release")
    assert (result.status, "`threshold`" in result.evaluations[0].gates[1].message) == ("failed", True)
