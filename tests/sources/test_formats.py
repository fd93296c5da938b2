import gzip
import json
import pickle
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from evalflow.errors import DataError
from evalflow.sources import column_names, file_contents, files, is_scanned_lazily
from evalflow.spec.sections import DatasetSpec

ROWS = {
    "y": ["yes", "no", "no"],
    "p": [0.12345678901234, 1e-12, 1.0],
    "zip": ["010", "NA", None],
    "day": [date(2026, 1, day) for day in (1, 2, 3)],
}
FRAME = pl.DataFrame(ROWS)
KINDS = {"y": "label", "p": "auto", "zip": "text", "day": "time"}
WRITERS = {
    "data.parquet": FRAME.write_parquet,
    "data.arrow": FRAME.write_ipc,
    "stream.arrow": FRAME.write_ipc_stream,
    "data.xlsx": FRAME.write_excel,
    "data.jsonl": FRAME.write_ndjson,
    "data.json": FRAME.write_json,
    "lines.json": FRAME.write_ndjson,
    "DATA.CSV": FRAME.write_csv,
    "data.tsv.gz": lambda path: path.write_bytes(gzip.compress(FRAME.write_csv(separator="\t").encode())),
    "delta": FRAME.write_delta,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(read, opened, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert read(path, KINDS) == ROWS
    assert column_names("scored", DatasetSpec(path=[str(path)], columns={"q": "1 - p"})) == [*ROWS, "q"]
    dataset = opened(path, KINDS)
    assert pickle.loads(pickle.dumps(dataset.frame)).slice(1, 1).collect().row(0)[:3] == (1, "no", 1e-12)
    assert dataset.describe().rows == 3
    assert opened(path, {}).rows == 3


@pytest.mark.parametrize("name", ["data.parquet", "data.arrow", "data.xlsx", "data.jsonl", "data.json", "data.tsv.gz"])
def test_a_file_that_was_cut_short_is_a_data_error(read, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-25])
    with pytest.raises(DataError, match=f"{name}.*cut short"):
        read(path, KINDS)


def test_damage_inside_parquet_shows_as_a_data_error_when_collected(read, tmp_path):
    path = tmp_path / "data.parquet"
    pl.DataFrame({"p": pl.int_range(50_000, eager=True) / 7}).write_parquet(path)
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(200) + content[204:])
    with pytest.raises(DataError, match="cannot be read"):
        read(path, {"p": "number"})


@pytest.mark.parametrize("suffix", ["parquet", "csv", "ndjson"])
def test_partitioned_folders(read, opened, tmp_path, suffix):
    for zip_code, part, frame in [
        ("010", 10, pl.DataFrame({"y": [2], "p": [0.5]})),
        ("010", 2, pl.DataFrame({"p": [1], "y": [1], "extra": ["x"]})),
        ("a%20b", 1, pl.DataFrame({"y": [3, 4], "p": [0.25, 0.75]})),
    ]:
        (tmp_path / f"zip={zip_code}").mkdir(exist_ok=True)
        getattr(frame, f"write_{suffix}")(tmp_path / f"zip={zip_code}" / f"part-{part}.{suffix}")
    for litter in ("_SUCCESS", ".part-1.crc", "README.txt"):
        (tmp_path / litter).write_text("x")
    kinds = {"y": "number", "p": "number", "zip": "text"}
    rows = {"y": [1, 2, 3, 4], "p": [1, 0.5, 0.25, 0.75], "zip": ["010", "010", "a b", "a b"]}
    for path in (tmp_path, tmp_path / "**" / f"*.{suffix}", tmp_path / "zip=*", [tmp_path / "zip=010", tmp_path]):
        assert read(path, kinds) == rows
    assert f"part-1.{suffix}, " in opened(tmp_path, kinds).locate(3)
    spec = DatasetSpec(path=[str(tmp_path)])
    assert (len(files.find_files(spec).paths), is_scanned_lazily(spec)) == (3, suffix == "parquet")
    with pytest.raises(DataError, match=rf"part-10.{suffix} has no column 'extra'"):
        read(tmp_path, {"extra": "text"})


def test_an_existing_name_is_never_a_pattern(read, saved, tmp_path):
    saved("y\n1\n", "p1.csv")
    assert read(saved("y\n2\n", "p[1].csv"), {"y": "number"}) == {"y": [2]}
    saved("y\n3\n", "run [2]/p.csv")
    assert read(tmp_path / "run [2]" / "*.csv", {"y": "number"}) == {"y": [3]}
    pl.DataFrame({"y": [4]}).write_parquet(tmp_path / "p[1].parquet")
    assert read(tmp_path / "p[1].parquet", {"y": "number"}) == {"y": [4]}


def test_paths_that_give_no_table(read, saved, tmp_path):
    saved("y\n1\n", "scores.csv")
    FRAME.write_parquet(tmp_path / "other.parquet")
    for path, message in [
        (tmp_path / "score.csv", "no data file at .*score.csv. Did you mean 'scores.csv'"),
        (tmp_path / "*.jsonl", "no data file"),
        (tmp_path, "must share a format"),
        (saved("y\n1\n", "scores.dat"), "Set `format`"),
    ]:
        with pytest.raises(DataError, match=message):
            read(path, {"y": "text"})
    assert read(tmp_path / "scores.dat", {"y": "text"}, format="csv") == {"y": ["1"]}


@pytest.mark.parametrize(("limit", "method"), [(1000, "sha256"), (1, "sampled-sha256")])
def test_fingerprints_follow_the_content(opened, saved, monkeypatch, limit, method):
    monkeypatch.setattr(file_contents, "_HASHED_IN_FULL", limit)
    contents = {"a.csv": "y\n1\n", "b.csv": "y\n1\n", "c.csv": "y\n2\n"}
    a, b, c = (opened(saved(content, name), {}).describe().fingerprint for name, content in contents.items())
    assert a == b != c
    assert a.startswith(f"{method}:")


LOG = [
    {"request": {"region": "north"}, "out": {"p": [0.1, 0.9], "top": 1}},
    {"request": None, "out": {"p": [1, 0], "top": "0.5"}},
]
LOG_KINDS = {"request.region": "text", "out.p": "vector", "out.top": "number"}
LOG_ROWS = {"request.region": ["north", None], "out.p": [[0.1, 0.9], [1, 0]], "out.top": [1, 0.5]}


def test_nested_fields(read, saved):
    lines = "\n".join(map(json.dumps, LOG))
    assert read(saved(lines, "log.jsonl"), LOG_KINDS) == LOG_ROWS
    assert read(saved(lines.replace("\n", "\n\n"), "log.jsonl"), LOG_KINDS) == LOG_ROWS
    assert read(saved(json.dumps({"model": "a", "rows": LOG}, indent=2), "log.json"), LOG_KINDS) == LOG_ROWS
    assert read(pl.read_ndjson(lines.encode(), infer_schema_length=None), LOG_KINDS) == LOG_ROWS
    assert read(saved(lines, "log.jsonl"), {"out.top": "number"}, filter="request.region = 'north'") == {"out.top": [1]}


@pytest.mark.parametrize(
    "document",
    [
        {"y": [1, 2], "p": [3, None]},
        {"y": {"0": 1, "1": 2}, "p": {"0": 3}},
        {"columns": ["y", "p"], "index": [0, 1], "data": [[1, 3], [2, None]]},
    ],
)
def test_json_saved_by_column(read, saved, document):
    assert read(saved(json.dumps(document), "d.json"), {"y": "number", "p": "number"}) == {"y": [1, 2], "p": [3, None]}


def test_json_lines_with_a_late_key_and_pythons_nan(read, saved):
    path = saved('{"y": 1}\n' * 1000 + '{"y": Infinity, "late": 2.5}\n', "log.jsonl")
    found = read(path, {"y": "number", "late": "number"})
    assert (found["y"][-2:], found["late"][-2:]) == ([1, float("inf")], [None, 2.5])


def test_a_broken_json_line_is_located(read, saved):
    with pytest.raises(DataError, match=r"log.jsonl, line 3 \(and 1 more line\): '\{oops' is not a JSON object"):
        read(saved('{"y": 1}\n\n{oops\n[1]\n', "log.jsonl"), {"y": "number"})


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 1, row)
        return tmp_path / "book.xlsx"

    return save


def test_the_table_is_found_in_a_workbook(read, workbook):
    path = workbook(notes=[["Read me"]], empty=[], data=[[], ["Scores"], [], ["Y ", "p"], [1, "0,5"], [], [0, "2"]])
    assert read(path, {"y": "label", "p": "number"}) == {"y": ["1", "0"], "p": [0.5, 2]}


def test_a_workbook_tells_real_numbers_from_text_that_looks_like_them(read, workbook):
    path = workbook(data=[[], ["Title"], ["real", "text", "other"], [1.234, "75.896", "0,5"], [2, "12", "1,5"]])
    assert read(path, {"real": "number"}) == {"real": [1.234, 2]}
    with pytest.raises(DataError, match=r"'75\.896' is ambiguous"):
        read(path, {"text": "number"})
    assert read(path, {"real": "number", "text": "auto"}, decimal=",") == {"real": [1.234, 2], "text": [75896, 12]}


def test_json_text_with_decimal_commas_casts_doubt_on_points(read, saved):
    with pytest.raises(DataError, match="ambiguous"):
        read(saved('{"y": "75.896", "p": "0,5"}', "d.jsonl"), {"y": "number", "p": "number"})


def test_late_text_in_a_workbook_is_not_lost(read, workbook):
    path = workbook(data=[[], ["y"], *[[1]] * 1500, ["unknown"]])
    assert read(path, {"y": "label"})["y"][-1] == "unknown"
    with pytest.raises(DataError, match="sheet 'data', row 1503, column 'y': 'unknown' is not a number"):
        read(path, {"y": "number"})


def test_two_sheets_that_fit_need_the_sheet_key(read, workbook):
    path = workbook(train=[["y"], [1]], test=[["y"], [2]])
    with pytest.raises(DataError, match=r"train, test. Set `sheet`"):
        read(path, {"y": "number"})
    assert read(path, {"y": "number"}, sheet="test") == {"y": [2]}
    with pytest.raises(DataError, match="Did you mean 'test'"):
        read(path, {"y": "number"}, sheet="tests")
