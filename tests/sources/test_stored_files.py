"""Which files a path stands for, what their folders add, and what happens when they change or differ."""

import gzip
import json
import os
import struct
import subprocess
import sys
import uuid
import zlib
from datetime import UTC, date, datetime

import deltalake
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalflow
from evalflow.core.batches import all_batches
from evalflow.errors import DataError
from evalflow.pipeline import stages
from evalflow.sources import column_names, staging
from evalflow.spec.sections import DatasetSpec
from tests.helpers import evaluate, value

Y = {"y": "number"}
WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "arrows": pl.DataFrame.write_ipc_stream,
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
}
MAE = {"task": "regression", "target": "y", "models": {"m": "p"}, "metrics": ["mae"]}


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[path.suffix[1:]](pl.DataFrame(columns), path)
    return path


@pytest.fixture
def table(tmp_path):
    """A Delta table whose first row, 10, was overwritten with 1."""
    for y in (10, 1):
        rows = pl.DataFrame({"y": [y], "day": ["a"]})
        rows.write_delta(tmp_path / "lake" / "table", mode="overwrite", delta_write_options={"partition_by": "day"})
    return tmp_path / "lake" / "table"


@pytest.mark.parametrize("path", ["lake", "lake/*", "lake/table/day=a", "lake/t*/*", "lake/**/*.parquet", "link"])
def test_the_files_of_a_delta_table_are_not_read_as_parquet(read, table, tmp_path, path):
    (tmp_path / "link").symlink_to(table / "day=a")
    with pytest.raises(DataError, match=f"Delta table {table},.*`filter`"):
        read(tmp_path / path, Y)


def test_a_delta_table_is_read_only_as_a_whole(read, table, tmp_path):
    assert read(table, Y, filter="day = 'a'") == {"y": [1]}
    beside = write(tmp_path / "lake" / "plain.parquet", y=[2])
    assert read(beside, Y) == {"y": [2]}
    for path, options in [([table, beside], {}), (table, {"format": "parquet"}), (list(table.glob("day=a/*")), {})]:
        with pytest.raises(DataError, match="Delta table"):
            read(path, Y, **options)


@pytest.mark.parametrize(
    ("kind", "log"), [("Iceberg", "metadata/snap-1-a.avro"), ("Hudi", ".hoodie/hoodie.properties")]
)
def test_other_tables_that_keep_deleted_rows_are_refused(read, saved, tmp_path, kind, log):
    write(tmp_path / "data" / "a.parquet", y=[1])
    saved("{}", "metadata/about.json")
    assert read(tmp_path / "data", Y) == {"y": [1]}
    saved("x", log)
    with pytest.raises(DataError, match=f"{kind} table"):
        read(tmp_path / "data", Y)


def test_delta_column_mapping_is_named(tmp_path):
    rows = pa.table({"y": [1], "p": [1]})
    deltalake.write_deltalake(tmp_path, rows)
    protocol = {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text(json.dumps(protocol))
    with pytest.raises(DataError, match=r"column mapping.*Copy its rows"):
        evaluate(tmp_path, **MAE)


def test_rows_in_a_deletion_vector_are_not_read(read, tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table({"y": range(6)}))
    actions = map(json.loads, (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    (added,) = (action["add"] for action in actions if "add" in action)
    # By Delta's protocol: a magic number, then one Roaring bitmap, with one container that holds rows 1 and 4.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 4)
    file = tmp_path / "deleted.bin"
    file.write_bytes(struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    commit = [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector | {"cardinality": 2}}},
    ]
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, commit)))
    assert read(tmp_path, Y) == {"y": [0, 2, 3, 5]}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("path", ["data", "data/*/*", "data/day=1/a.SUFFIX"])
def test_folders_above_the_path_are_no_columns(read, tmp_path, suffix, path):
    project = tmp_path / "p=0.5" / "region=all"
    write(project / "data" / "day=1" / f"a.{suffix}", p=[0.25])
    path = project / path.replace("SUFFIX", suffix)
    assert read(path, {"p": "number"}) == {"p": [0.25]}
    assert column_names("scored", DatasetSpec(path=[str(path)])) == (["p"] if path.suffix else ["p", "day"])
    with pytest.raises(DataError, match="no column 'region'"):
        read(path, {"region": "text"})


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("key", ["p", "P"])
def test_a_files_own_column_wins_over_its_folder(read, tmp_path, suffix, key):
    write(tmp_path / f"{key}=0.5" / "day=1" / f"a.{suffix}", p=[0.25], y=[1])
    write(tmp_path / f"{key}=0.75" / "day=__HIVE_DEFAULT_PARTITION__" / f"a.{suffix}", y=[2])
    assert read(tmp_path, {"p": "number", "day": "text"}) == {"p": [0.25, 0.75], "day": ["1", None]}


@pytest.mark.parametrize("suffix", WRITERS)
def test_listed_partitions_keep_the_folders_that_tell_them_apart(read, tmp_path, suffix):
    files = [write(tmp_path / f"day={day}" / f"a.{suffix}", y=[day]) for day in (1, 2)]
    for paths in (files, [file.parent for file in files]):
        assert read(paths, {"day": "number"}) == {"day": [1, 2]}


def test_a_pattern_in_a_project_with_brackets_in_its_name(tmp_path):
    project = tmp_path / "run [1]" / "p=9"
    write(project / "a.parquet", y=[1.0])
    config = {"datasets": {"d": "*.parquet"}, "evaluations": {"e": MAE}}
    (project / "c.yaml").write_text(json.dumps(config))
    with pytest.raises(DataError, match="no column 'p'"):
        evalflow.run(project / "c.yaml")


@pytest.mark.parametrize(("suffix", "nothing"), [("csv", b""), ("jsonl", b""), ("csv.gz", gzip.compress(b"", mtime=0))])
@pytest.mark.parametrize("folder", ["", "day=1/"])
def test_sparks_empty_parts_count_only_if_the_job_succeeded(read, saved, tmp_path, suffix, nothing, folder):
    saved(nothing, f"{folder}part-00000.{suffix}")
    saved('{"y": 1}' if suffix == "jsonl" else "y\n1\n", f"{folder}part-00001.{suffix}")
    with pytest.raises(DataError, match=f"part-00000.{suffix} is empty"):
        read(tmp_path, Y)
    saved("", "_SUCCESS")
    assert read(tmp_path, Y) == read(tmp_path / f"{folder}*.{suffix}", Y) == {"y": [1]}


def test_an_empty_parquet_part_is_damage_even_if_the_job_succeeded(read, saved, tmp_path):
    write(tmp_path / "part-0.parquet", y=[1])
    saved("", "part-1.parquet")
    saved("", "_SUCCESS")
    with pytest.raises(DataError, match=r"part-1\.parquet is empty"):
        read(tmp_path, Y)


def after_first_call(monkeypatch, module, function, change):
    original = getattr(module, function)

    def then_change(*arguments, **keywords):
        monkeypatch.setattr(module, function, original)
        outcome = original(*arguments, **keywords)
        change()
        return outcome

    monkeypatch.setattr(module, function, then_change)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("how", ["rename", "rewrite", "remove"])
def test_a_file_that_changes_between_evaluations_is_refused_unless_it_has_been_parsed(
    tmp_path, monkeypatch, suffix, how
):
    path = write(tmp_path / f"a.{suffix}", y=[1.0, 2.0], p=[1.0, 3.0])
    other = write(tmp_path / f"b.{suffix}", y=[1.0, 2.0], p=[1.0, 9.0])
    changes = {
        "rename": lambda: other.replace(path),
        "rewrite": lambda: path.write_bytes(other.read_bytes()),
        "remove": path.unlink,
    }
    after_first_call(monkeypatch, stages, "measure_all", changes[how])
    config = {"datasets": {"d": str(path)}, "evaluations": {"first": MAE, "second": MAE}}
    if suffix in ("csv", "jsonl"):  # both evaluations have the rows as they were
        assert [value(each, "mae") for each in evalflow.run(config).evaluations] == [0.5, 0.5]
        return
    with pytest.raises(DataError, match=f"a.{suffix} was .* during the run"):
        evalflow.run(config)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize("how", ["cut short", "replaced"])
def test_a_file_that_changes_between_passes_is_refused(tmp_path, monkeypatch, suffix, how):
    monkeypatch.setattr("evalflow.data.loading._KEPT_IF_PLAIN", 0)
    rows = np.random.default_rng(0).random(50_000)
    path = write(tmp_path / f"a.{suffix}", y=rows, p=rows / 2)
    other = write(tmp_path / f"b.{suffix}", y=rows / 2, p=rows)
    change = (lambda: os.truncate(path, 5000)) if how == "cut short" else (lambda: other.replace(path))
    after_first_call(monkeypatch, stages, "cut_into_slices", change)
    with pytest.raises(DataError, match=f"a.{suffix} was .*{how}.* during the run"):
        evaluate(path, **MAE)


@pytest.mark.parametrize("kind", ["delta", "parquet", "csv"])
def test_rows_that_arrive_during_the_run_are_left_for_the_next(tmp_path, monkeypatch, kind):
    def add(part, p):
        if kind == "delta":
            pl.DataFrame({"y": [0.0], "p": [p]}).write_delta(tmp_path, mode="append")
        else:
            write(tmp_path / f"{part}.{kind}", y=[0.0], p=[p])

    add("a", 1.0)
    after_first_call(monkeypatch, stages, "measure_all", lambda: add("b", 9.0))
    result = evalflow.run({"datasets": {"d": str(tmp_path)}, "evaluations": {"first": MAE, "second": MAE}})
    assert [value(each, "mae") for each in result.evaluations] == [1, 1]


def test_a_pass_that_stops_early_is_an_error(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"y": np.random.default_rng(0).random(50_000)}).write_parquet(path, row_group_size=5000)
    frame = pl.scan_parquet(path)
    for rows in (7000, 10_000):
        assert pl.concat(all_batches(frame, rows)).equals(frame.collect())
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(pl.exceptions.ComputeError):
        list(all_batches(frame, 7000))


def test_uuids_are_read_as_people_write_them(read, tmp_path):
    ids = [uuid.UUID(int=7), None, uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")]
    pq.write_table(pa.table({"id": pa.array([each and each.bytes for each in ids], pa.uuid())}), tmp_path / "a.parquet")
    assert read(tmp_path, {"id": "text"}) == {"id": [each and str(each) for each in ids]}


@pytest.mark.parametrize("frequency", ["M", "2M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-MON", "W-SAT", "D"])
@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_pandas_periods_keep_their_names(read, tmp_path, frequency, save):
    periods = pd.PeriodIndex(["1969-02-03", "2026-01-01", "2026-12-31", None], freq=frequency)
    path = tmp_path / ("a.parquet" if save is pd.DataFrame.to_parquet else "a.feather")
    save(pd.DataFrame({"period": periods}), path)
    found = read(path, {"period": "text"})["period"]
    assert [each and str(each) for each in found] == [*map(str, periods[:3]), None]


def test_pandas_hours_and_intervals(read, tmp_path):
    hours = pd.period_range("2026-01-01 05:00", periods=2, freq="h")
    bands = pd.interval_range(0, 2, closed="left")
    pd.DataFrame({"hour": hours, "band": bands, "tick": hours.asfreq("ns")}).to_parquet(tmp_path / "a.parquet")
    expected = {"hour": list(hours.to_timestamp()), "band": list(map(str, bands))}
    assert read(tmp_path, {"hour": "time", "band": "text"}) == expected
    with pytest.raises(DataError, match="column 'tick' holds pandas periods"):
        read(tmp_path, {"tick": "time"})


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize("other", [pl.Enum(["c", "a"]), pl.Categorical, pl.String])
def test_parts_with_different_levels(read, tmp_path, suffix, other):
    write(tmp_path / f"1.{suffix}", grade=pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])))
    write(tmp_path / f"2.{suffix}", grade=pl.Series(["c", "a"], dtype=other))
    assert read(tmp_path, {"grade": "text"}) == {"grade": ["a", "b", "c", "a"]}


def test_parts_in_different_zones(tmp_path):
    instant = pl.Series([datetime(2026, 1, 31, 23, 30, tzinfo=UTC)])

    def months(zone, **dataset):
        write(tmp_path / "1.parquet", y=[1], p=[1], at=instant)
        write(tmp_path / "2.parquet", y=[1], p=[1], at=instant.dt.cast_time_unit("ns").dt.convert_time_zone(zone))
        sliced = MAE | {"slices": [{"column": "at", "every": "1mo"}]}
        result = evalflow.run({"datasets": {"d": {"path": str(tmp_path), **dataset}}, "evaluations": {"e": sliced}})
        return [each.slice["at"][:7] for each in result.evaluations[0].metrics if each.slice]

    with pytest.raises(DataError, match=r"UTC.*1\.parquet.*Berlin.*2\.parquet.*`timezone`"):
        months("Europe/Berlin")
    assert months("Europe/Berlin", timezone="Europe/Berlin") == ["2026-02"]
    assert months("Europe/Berlin", timezone="UTC") == months("Etc/UTC") == ["2026-01"]


@pytest.mark.parametrize("other", [datetime(2026, 1, 1, tzinfo=UTC), 20260101])
def test_parts_whose_times_cannot_be_joined(read, tmp_path, other):
    write(tmp_path / "1.parquet", at=[date(2026, 1, 1)])
    write(tmp_path / "2.parquet", at=[other])
    with pytest.raises(DataError, match="with the same types"):
        read(tmp_path, {"at": "time"})


def test_a_zone_that_polars_lacks_is_named(read, tmp_path):
    pd.DataFrame({"at": pd.to_datetime(["2026-01-01 00:00+05:30"])}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(DataError, match=r"zone '\+05:30'.*named zone"):
        read(tmp_path, {"at": "time"})


def test_more_rows_than_polars_can_count(read, tmp_path):
    write(tmp_path / "0.parquet", y=pl.repeat(True, 20_000_000, eager=True))
    for part in range(1, 215):
        (tmp_path / f"{part}.parquet").hardlink_to(tmp_path / "0.parquet")
    with pytest.raises(DataError, match=r"over 4,294,967,295 rows.*polars\[rt64\]"):
        read(tmp_path, Y)


def test_staged_rows_lie_in_files_without_a_name(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "IN_MEMORY_BYTES", 1)
    store = staging.RowStore(tmp_path)
    for row in range(150):
        store.add(pl.DataFrame({"y": [row]}))
    assert store.frame().collect()["y"].to_list() == list(range(150))
    assert not list(tmp_path.iterdir())


# The limit on the size of a file fails a write just as a full disk does.
WITHOUT_ROOM = """
import resource, sys
from evalflow.cli import main
from evalflow.sources import staging
from evalflow.engine import scan
staging.IN_MEMORY_BYTES = scan.SORT_MEMORY = 1
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
main()
"""


@pytest.mark.parametrize("suffix", ["csv", "parquet"], ids=["staging", "sorting"])
def test_a_full_temporary_folder_is_named(tmp_path, suffix):
    scores = np.random.default_rng(0).random(50_000)
    write(tmp_path / f"a.{suffix}", y=np.arange(50_000) % 2, p=scores)
    config = {"datasets": {"d": f"a.{suffix}"}, "evaluations": {"e": MAE | {"task": "binary", "metrics": ["roc_auc"]}}}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    command = [sys.executable, "-c", WITHOUT_ROOM, "run", "c.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert done.returncode == 3
    assert "Cannot write a temporary file" in done.stderr
    assert "TMPDIR" in done.stderr
