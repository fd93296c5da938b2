"""Evaluations that share a dataset read it once, and each gives what it would alone."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow import sources
from evalflow.data import id_hashes, matching, sharing, table
from evalflow.errors import DataError
from evalflow.sources import database, delimited, excel, json_records, scanned_files, scans, text

MODELS = 6


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    scores = {f"p{index}": random.random(200).round(6) for index in range(MODELS)}
    frame = pl.DataFrame({"y": random.integers(2, size=200), "w": random.integers(3, size=200), **scores})
    return frame.with_columns(id=pl.format("u{}", pl.int_range(200)), shop=pl.format("s{}", pl.int_range(200) % 3))


@pytest.fixture
def calls(monkeypatch):
    """`calls.of(module, name)` counts the calls of a function from then on."""

    class Calls(Counter):
        def of(self, owner, name):
            function = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda *given, **named: self.update([name]) or function(*given, **named))

    return Calls()


def binary(model, **keys):
    given = {"dataset": "rows", "task": "binary", "target": "y", "models": {"m": model}, "slices": ["shop"]}
    return given | {"metrics": ["brier"]} | keys


def config_of(datasets, evaluations):
    return {"datasets": datasets, "evaluations": {f"e{index}": each for index, each in enumerate(evaluations)}}


def assert_as_alone(result, config):
    for each in result.evaluations:
        (alone,) = evalflow.run(config, only=each.name).evaluations
        assert (each.metrics, each.rows, each.findings) == (alone.metrics, alone.rows, alone.findings)


def saved(rows, kind, folder):
    path = folder / f"rows.{kind}"
    if kind == "db":
        with closing(sqlite3.connect(path)) as connection:
            rows.to_pandas().to_sql("scores", connection, index=False)
        return {"database": f"sqlite:///{path}", "query": "SELECT * FROM scores"}
    {"csv": rows.write_csv, "jsonl": rows.write_ndjson, "xlsx": rows.write_excel, "parquet": rows.write_parquet}[kind](
        path
    )
    return {"path": str(path)}


@pytest.mark.parametrize(
    ("kind", "owner", "reader"),
    [
        ("csv", text, "open_bytes"),
        ("jsonl", text, "open_bytes"),
        ("xlsx", excel, "open_bytes"),
        ("db", database, "_execute"),
        ("parquet", scans, "scan_stored"),
    ],
)
def test_more_evaluations_take_no_more_reads(rows, tmp_path, calls, kind, owner, reader):
    datasets = {"rows": saved(rows, kind, tmp_path)}
    calls.of(owner, reader)
    calls.of(sources, "_read")
    if kind != "db":
        calls.of(
            {"csv": delimited, "jsonl": json_records, "xlsx": excel, "parquet": scanned_files}[kind], "fingerprint"
        )
    counts = []
    for count in 2, MODELS:
        # A pattern makes each of them ask for the dataset's columns too.
        evaluations = [binary(f"p{index}") for index in range(count)]
        config = config_of(datasets, [*evaluations, *[binary("p0", search="all")] * (count // 2)])
        calls.clear()
        result = evalflow.run(config)
        counts.append(dict(calls))
    assert counts[0] == counts[1]
    assert counts[0]["_read"] == 1
    assert_as_alone(result, config)


def test_a_parquet_file_is_not_scanned_again(rows):
    scanned = []
    frame = rows.lazy().map_batches(lambda batch: scanned.append(1) or batch, projection_pushdown=False)
    counts = []
    for count in 2, MODELS:
        scanned.clear()
        evalflow.run({"evaluations": config_of({}, [binary("p0")] * count)["evaluations"]}, data={"rows": frame})
        counts.append(len(scanned))
    assert counts[0] == counts[1] > 0


def test_the_same_rows_are_surveyed_checked_and_joined_once(rows, tmp_path, calls):
    rows.reverse().write_csv(tmp_path / "other.csv")
    datasets = {"rows": saved(rows, "csv", tmp_path), "other": str(tmp_path / "other.csv")}
    for owner, name in (table, "_collect"), (matching, "match"), (id_hashes, "hash_ids"):
        calls.of(owner, name)
    keys = {"id": "id", "metrics": ["roc_auc"], "intervals": False}
    counts = []
    for count in 1, 3:
        joined = [binary({"score": f"p{index}", "dataset": "other"}, **keys) for index in range(2)]
        config = config_of(datasets, [*joined, binary({"score": "p0"}, **keys)] * count)
        calls.clear()
        result = evalflow.run(config)
        counts.append(dict(calls))
    assert counts[0] == counts[1]
    assert counts[0]["match"] == 1
    assert_as_alone(result, config)


@pytest.mark.parametrize("budget", [0, sharing.MEMORY_BYTES], ids=["on disk", "in memory"])
def test_no_evaluation_takes_over_what_holds_only_for_another(rows, tmp_path, monkeypatch, budget):
    monkeypatch.setattr(sharing, "MEMORY_BYTES", budget)
    rows = rows.with_columns(gaps=pl.when(pl.col("p1") > 0.2).then("p0"), n=pl.int_range(200))
    rows.with_columns(y=1 - pl.col("y"), n=pl.col("n").reverse()).write_csv(tmp_path / "labels.csv")
    datasets = {"rows": saved(rows, "csv", tmp_path), "labels": str(tmp_path / "labels.csv")}
    late = [{"column": "y", "dataset": "labels", "key": key} for key in ("id", "n")]
    evaluations = [
        binary("p0"),
        binary("p0", weight="w"),
        binary("p0", frequency="w"),
        binary("p0", positive="0"),
        binary("gaps", max_missing={"prediction": 0.5}),
        *(binary("p0", slices=[{"column": "p1", "bins": [edge]}, "w"]) for edge in (0.3, 0.6)),
        *(binary("p0", target=target, slices=["y"]) for target in ("y", *late)),
    ]
    config = config_of(datasets, evaluations)
    assert_as_alone(evalflow.run(config), config)


def test_evaluations_may_find_their_columns_in_different_sheets(rows, tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for model in "p0", "p1":
            rows.select("y", "shop", model).write_excel(book, model)
    config = config_of({"rows": str(tmp_path / "book.xlsx")}, [binary("p0"), binary("p1")])
    assert_as_alone(evalflow.run(config), config)


def test_a_later_evaluations_fault_is_reported(rows, tmp_path):
    config = config_of({"rows": saved(rows, "csv", tmp_path)}, [binary("p0"), binary("p9")])
    with pytest.raises(DataError, match="has no column 'p9'"):
        evalflow.run(config)


def test_a_dataset_is_let_go_after_its_last_evaluation(rows, tmp_path, monkeypatch):
    held, keep_only = [], sharing.SharedDatasets.keep_only

    def watched(self, names):
        keep_only(self, names)
        held.append([name for name in "ab" if self.are_held([name])])

    monkeypatch.setattr(sharing.SharedDatasets, "keep_only", watched)
    dataset = saved(rows, "csv", tmp_path)
    evalflow.run(config_of({"a": dataset, "b": dataset}, [binary("p0", dataset=name) for name in "abab"]))
    assert held == [["a"], ["a", "b"], ["b"], []]


def regression(model, **keys):
    return {"dataset": "rows", "task": "regression", "target": "y", "models": {"m": model}, "metrics": ["mae"], **keys}


@pytest.mark.parametrize("models", ["pq", "qp"])
def test_another_evaluations_columns_do_not_choose_the_sheet(tmp_path, models):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        pl.DataFrame({"y": [1, 2, 3], "p": [9, 9, 9]}).write_excel(book, "test")
        pl.DataFrame({"y": [1, 2, 3], "p": [1, 2, 3], "q": [2, 3, 4]}).write_excel(book, "train")
    with pytest.raises(DataError, match="Several sheets"):
        evalflow.run(config_of({"rows": str(tmp_path / "book.xlsx")}, map(regression, models)))


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_another_evaluations_columns_do_not_choose_the_header(tmp_path, kind):
    # For `q`, all above the second header is a title. For `p` it is rows, among which that header is no number.
    lines = [("y", "p", "old"), ("1", "9", "0"), ("2", "9", "0"), ("y", "p", "q"), ("1", "1", "2"), ("2", "2", "3")]
    path = tmp_path / f"rows.{kind}"
    frame = pl.DataFrame(lines, orient="row")
    (frame.write_csv if kind == "csv" else frame.write_excel)(path, include_header=False)
    with pytest.raises(DataError, match="is not a number"):
        evalflow.run(config_of({"rows": str(path)}, map(regression, "qp")))


def test_a_workbooks_numbers_keep_their_spelling_as_slices(tmp_path):
    rows = pl.DataFrame({"y": [1, 2, 3, 4], "p": [1, 2, 3, 5], "dose": [1.125, 1.125, 2.5, 2.5]})
    config = config_of({"rows": saved(rows, "xlsx", tmp_path)}, [regression("dose"), regression("p", slices=["dose"])])
    assert {each.slice.get("dose") for each in evalflow.run(config).evaluations[1].metrics} == {None, "1.125", "2.5"}


def test_a_json_object_stays_whole_where_a_field_of_it_is_read_too(tmp_path):
    run = [{"size": 1, "kind": kind} for kind in "aabb"]
    rows = pl.DataFrame({"y": [1, 2, 3, 4], "p": [1, 2, 5, 6], "run": run})
    evaluations = [regression("p", slices=["run"]), regression("run.size")]
    by_run, of_field = evalflow.run(config_of({"rows": saved(rows, "jsonl", tmp_path)}, evaluations)).evaluations
    errors = {json.loads(each.slice["run"])["kind"]: each.value for each in by_run.metrics if each.slice}
    assert errors == {"a": 0, "b": 2}
    assert of_field.metrics[0].value == 1.5
